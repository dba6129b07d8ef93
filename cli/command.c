#include "cli/command.h"

#include <unistd.h>

#include "cli/option.h"
#include "common/base/log.h"
#include "common/base/process.h"

bool command_is_public(const Command *command)
{
    return command->help != NULL;
}

bool command_fail_usage(const Command *command, GError **error)
{
    const char *usage = command->usage ?: "[OPTION…]";
    return fail(error, ERROR_CONFIG, "usage: tidemark %s %s", command->name, usage);
}

static bool takes_argument_count(const Command *command, int count)
{
    if (count < command->min_args)
        return false;
    return command->max_args == ARGS_UNLIMITED || count <= command->max_args;
}

/* Fills in the invocation's `options` and `args` from `argv`, which begins with the command's name. */
static bool parse_command_line(const Command *command, char **argv, Invocation *invocation, GError **error)
{
    for (char **word = argv; *word; word++)
        if (!g_utf8_validate(*word, -1, NULL))
            return fail(error, ERROR_CONFIG, "an argument is not UTF-8");

    g_autoptr(GOptionContext) parser = g_option_context_new(command->usage);
    g_option_context_set_summary(parser, command->help);
    g_option_context_set_ignore_unknown_options(parser, command->passes_options);

    invocation->options = option_parse_all(parser, command->options, argv, &invocation->args, error);
    if (!invocation->options)
        return false;

    if (!takes_argument_count(command, (int)json_array_size(invocation->args)))
        return command_fail_usage(command, error);
    return true;
}

static bool parse_and_run(const Command *command, char **argv, Invocation *invocation, GError **error)
{
    if (!parse_command_line(command, argv, invocation, error))
        return false;

    /* A command that has no --file still has a home, in the current folder. */
    const char *config_path = json_text(invocation->options, "file") ?: DEFAULT_CONFIG_FILE;
    invocation->home = home_new(config_path);

    command->run(invocation, error);
    if (*error)
        return false;

    /* Output is buffered, so a full disk or a closed pipe may show only now. */
    if (fflush(stdout) != 0)
        return fail(error, ERROR_PERMANENT, "cannot write to standard output");
    return true;
}

/* Stops the processes that the command started for itself, and frees all that the invocation holds. */
static void clear_invocation(Invocation *invocation)
{
    g_clear_pointer(&invocation->cluster, cluster_close);
    g_clear_pointer(&invocation->document, document_free);
    g_clear_pointer(&invocation->home, home_free);
    json_decref(invocation->options);
    json_decref(invocation->args);
    close(invocation->stop_fd);
}

int command_execute(const Command *command, char **argv)
{
    /* GLib puts the program's name in the usage line of --help. */
    g_autofree char *program_name = g_strconcat("tidemark ", command->name, NULL);
    g_set_prgname(program_name);
    log_init(command->name);

    Invocation invocation = {.stop_fd = process_catch_stop_signals()};
    g_autoptr(GError) error = NULL;
    if (!parse_and_run(command, argv, &invocation, &error))
        invocation_report(&invocation, NULL, error);

    clear_invocation(&invocation);
    return invocation.status;
}
