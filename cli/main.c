#include <locale.h>
#include <signal.h>
#include <sodium.h>
#include <sys/prctl.h>

#include "cli/commands/commands.h"

const Command *const COMMANDS[] = {
    &INIT_COMMAND,        &SYNC_COMMAND,         &UP_COMMAND,        &APPLY_COMMAND,
    &RUN_COMMAND,         &RETRY_COMMAND,        &CANCEL_COMMAND,    &SCHEDULE_COMMAND,
    &PAUSE_COMMAND,       &RESUME_COMMAND,       &STATUS_COMMAND,    &RUNS_COMMAND,
    &WORKERS_COMMAND,     &CHECKPOINT_COMMAND,   &SQL_COMMAND,       &CHECK_COMMAND,
    &PREVIEW_COMMAND,     &DEAD_LETTERS_COMMAND, &VERIFY_COMMAND,    &QUERY_COMMAND,
    &WRITE_COMMAND,       &REMOVE_ALL_COMMAND,   &CONNECTOR_COMMAND, &PLUGIN_COMMAND,
    &COORDINATOR_COMMAND, &WORKER_COMMAND,       &MIGRATE_COMMAND,   &KEYGEN_COMMAND,
    &REKEY_COMMAND,       &SLOT_COMMAND,         &REFERENCE_COMMAND, NULL,
};

static void print_help(FILE *stream)
{
    fputs("Tidemark keeps PostgreSQL tables in step with databases, APIs, files and streams.\n\n"
          "Usage: tidemark COMMAND [OPTION…]\n\n",
          stream);
    for (const Command *const *command = COMMANDS; *command; command++)
        if ((*command)->help)
            fprintf(stream, "  %-12s %s\n", (*command)->name, (*command)->help);
    fputs("\nEvery command has --help. To begin: tidemark init && tidemark sync\n", stream);
}

static int dispatch(char **argv)
{
    json_auto_t *known = json_array();
    for (const Command *const *command = COMMANDS; *command; command++) {
        if (strcmp((*command)->name, argv[0]) == 0)
            return command_execute(*command, argv);
        if ((*command)->help)
            json_array_append_new(known, json_string((*command)->name));
    }
    g_autofree char *hint = settings_suggest(argv[0], known);
    fprintf(stderr, "tidemark: there is no command \"%s\". %s\n", argv[0], hint);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* all our text is, and GLib would otherwise recode --help */
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_NAME, "tidemark"); /* a child is otherwise "exe" to ps */
    if (sodium_init() < 0)
        return EXIT_FAILED;

    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (g_strv_contains(SETTING_CHOICES("--help", "-h", "help"), argv[1]))
        print_help(stdout);
    else if (g_strv_contains(SETTING_CHOICES("--version", "version"), argv[1]))
        puts("tidemark " TIDEMARK_VERSION);
    else
        return dispatch(argv + 1);
    return EXIT_SUCCESS;
}
