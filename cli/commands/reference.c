/* tidemark reference, which `make docs` and `make install` run. */
#include "cli/reference/reference.h"

#include "cli/commands/commands.h"

static const struct {
    const char *name;
    void (*print)(void);
} PAGES[] = {
    {"settings", markdown_print_settings},
    {"commands", markdown_print_commands},
    {"rpc", markdown_print_rpc},
    {"monitoring", markdown_print_monitoring},
    {"man", man_print},
    {"bash", completion_print_bash},
    {"zsh", completion_print_zsh},
};

static bool reference(Invocation *invocation, GError **error)
{
    const char *name = json_string_value(json_array_get(invocation->args, 0));
    for (size_t i = 0; i < G_N_ELEMENTS(PAGES); i++) {
        if (strcmp(PAGES[i].name, name) == 0) {
            PAGES[i].print();
            return true;
        }
    }
    return fail(error, ERROR_CONFIG, "usage: tidemark reference %s", REFERENCE_COMMAND.usage);
}

const Command REFERENCE_COMMAND = {
    .name = "reference",
    .usage = "settings|commands|rpc|monitoring|man|bash|zsh",
    .options = OPTIONS(),
    .min_args = 1,
    .max_args = 1,
    .run = reference,
};
