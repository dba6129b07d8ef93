/* Prints the reference sections of docs/ on standard output, as Markdown. `make docs` appends each to its page.
 *
 * They come from the tables that the program itself runs on, so they cannot fall out of step with it. A command, a
 * connector or a setting that has no help is left out. */
#pragma once

/* For docs/settings.md: the settings that all connections and collections have, and then each built-in connector's. */
void markdown_print_settings(void);

/* For docs/commands.md: each command with its options. */
void markdown_print_commands(void);

/* For docs/rpc.md: each method with its parameters and an example. */
void markdown_print_rpc(void);

/* For docs/monitoring.md: the metrics. */
void markdown_print_monitoring(void);
