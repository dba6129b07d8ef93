/* Reference material, written to standard output from the tables that the program itself runs on.
 * A command or an option with no help is left out. */
#pragma once

#include "common/config/setting.h"

/* The generated part of each page of docs/. */
void markdown_print_settings(void);
void markdown_print_commands(void);
void markdown_print_rpc(void);
void markdown_print_monitoring(void);

/* tidemark(1). */
void man_print(void);

void completion_print_bash(void);
void completion_print_zsh(void);

/* Whether the option may also be given as -f. */
static inline bool option_is_file(const Setting *option)
{
    return g_strcmp0(option->name, "file") == 0;
}
