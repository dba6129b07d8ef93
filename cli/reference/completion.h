/* The completion scripts for bash and zsh, which `make install` generates from the table of commands.
 *
 * They complete commands, verbs such as the `list` of `tidemark connector list`, options, and the options' values.
 * Hidden commands and options are left out. Each function prints its script on standard output. */
#pragma once

void completion_print_bash(void);
void completion_print_zsh(void);
