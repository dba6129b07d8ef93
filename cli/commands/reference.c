/* tidemark reference: prints generated documentation. The command is hidden, and only `make docs` and `make install`
 * run it. */
#include "cli/commands/commands.h"
#include "cli/reference/completion.h"
#include "cli/reference/man.h"
#include "cli/reference/markdown.h"

static const struct {
    const char *name;
    void (*print)(void);
} PAGES[] = {
    {.name = "settings", .print = markdown_print_settings},
    {.name = "commands", .print = markdown_print_commands},
    {.name = "rpc", .print = markdown_print_rpc},
    {.name = "monitoring", .print = markdown_print_monitoring},
    {.name = "man", .print = man_print},
    {.name = "bash", .print = completion_print_bash},
    {.name = "zsh", .print = completion_print_zsh},
};

static bool execute_reference(Invocation *invocation, GError **error)
{
    const char *name = invocation_arg(invocation, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(PAGES); i++) {
        if (strcmp(PAGES[i].name, name) == 0) {
            PAGES[i].print();
            return true;
        }
    }
    return command_fail_usage(&REFERENCE_COMMAND, error);
}

const Command REFERENCE_COMMAND = {
    .name = "reference",
    .usage = "settings|commands|rpc|monitoring|man|bash|zsh",
    .options = OPTIONS(),
    .min_args = 1,
    .max_args = 1,
    .run = execute_reference,
};
