/* A command is one table row. That row gives its options, its --help and its entry in the reference. */
#pragma once

#include "cli/invocation.h"

typedef struct {
    const char *name;
    const char *usage; /* its arguments, beside options */
    const char *help;  /* NULL for a command that only Tidemark itself runs */
    const Setting *options;
    int min_args, max_args; /* -1 is no limit */
    bool passes_options;    /* those that it does not know are arguments */
    bool (*run)(Invocation *invocation, GError **error);
} Command;

/* clang-format off */
#define OPTIONS(...) ((const Setting[]){__VA_ARGS__ __VA_OPT__(,) {}})
#define OPTION_JSON {"json", SETTING_BOOLEAN, .help = "Print JSON."}
#define OPTION_LIMIT {"limit", SETTING_INTEGER, .default_value = "20", .min = 1, .max = 10000, .help = "How many to list."}
#define OPTION_FILE {"file", SETTING_TEXT, .default_value = "tidemark.yaml", \
                     .help = "The configuration file, beside which local state is kept."}
/* clang-format on */

/* Runs a command on the arguments from its own name on, and returns the exit status. */
int command_execute(const Command *command, char **argv);

/* What stands for an option's value, as in --help. NULL for a flag. */
const char *option_placeholder(const Setting *option);
