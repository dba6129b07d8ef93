/* The man page tidemark(1), which `make install` generates from the table of commands. */
#pragma once

/* Prints the page on standard output, in roff. Hidden commands and options are left out. */
void man_print(void);
