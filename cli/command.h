/* What a command is, and what happens around every command.
 *
 * A command is one constant Command. That one description drives the parsing of its arguments, its --help, its entry
 * in the manual and its shell completion. main() finds the command and calls command_execute(), which builds an
 * Invocation, calls the command's function, reports its error and stops whatever it started. */
#pragma once

#include "cli/invocation.h"

/* The configuration file of a command that is given no --file. */
#define DEFAULT_CONFIG_FILE "tidemark.yaml"

/* The `max_args` of a command that takes any number of arguments. */
enum { ARGS_UNLIMITED = -1 };

typedef struct {
    const char *name;

    /* The arguments that are not options, as --help shows them. NULL if it takes none. */
    const char *usage;

    /* What the command does. NULL hides a command that only Tidemark or its Makefile runs. */
    const char *help;

    /* Ends with an empty row. An option with no help is hidden. */
    const Setting *options;

    /* How many arguments it takes, not counting options. */
    int min_args;
    int max_args;

    /* An option that the command does not know counts as an argument, so that it can be passed to another program. */
    bool passes_options;

    /* Does the work. `error` is never NULL. The exit status follows from `*error` and from `invocation->status`. */
    bool (*run)(Invocation *invocation, GError **error);
} Command;

/* clang-format off */
/* A short table of options, written in place, with its empty last row. */
#define OPTIONS(...) ((const Setting[]){__VA_ARGS__ __VA_OPT__(,) {}})
/* clang-format on */

/* Runs a command, and returns the program's exit status. `argv` begins with the command's own name, and ends with
 * NULL. Errors are printed, not returned. */
int command_execute(const Command *command, char **argv);

/* Whether --help, the manual and completion show the command. */
bool command_is_public(const Command *command);

/* Sets an ERROR_CONFIG that shows the command's usage, and returns false. */
bool command_fail_usage(const Command *command, GError **error);
