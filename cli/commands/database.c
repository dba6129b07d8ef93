/* tidemark migrate and sql: the commands that work on Tidemark's database directly, with no coordinator. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "cli/commands/commands.h"
#include "cli/local/postgres_server.h"
#include "common/base/process.h"
#include "coordinator/store/migrate.h"

enum { MIGRATION_TIMEOUT_MS = 10 * 60 * 1000 };

/* Brings schema tidemark up to date, and sets `*applied_count` to the number of files that were applied. */
static bool migrate_database(const Database *database, int *applied_count, GError **error)
{
    DbUse use = {.tag = "tidemark migrate", .timeout_ms = MIGRATION_TIMEOUT_MS, .writes = true};
    g_autoptr(Db) db = db_open(database->coordinator_url, use, error);
    if (!db)
        return fail_while(error, "connecting to Tidemark's database");

    return migrate(db, applied_count, error);
}

static bool execute_migrate(Invocation *invocation, GError **error)
{
    g_autoptr(Database) database = database_open(invocation->home, true, error);
    if (!database)
        return false;

    int applied_count = 0;
    if (!migrate_database(database, &applied_count, error))
        return false;

    if (applied_count > 0)
        fputs("Migrated schema tidemark.\n", stderr);
    else
        fputs("Schema tidemark is up to date.\n", stderr);
    return true;
}

const Command MIGRATE_COMMAND = {
    .name = "migrate",
    .help = "Creates or upgrades schema tidemark.",
    .options = OPTIONS(OPTION_FILE),
    .run = execute_migrate,
};

/* Adds keyword=value to a connection URL that is made only of such parameters. `url` is empty before the first. */
static void append_url_parameter(GString *url, const char *keyword, const char *value)
{
    if (url->len == 0)
        g_string_append(url, "postgres://?");
    else
        g_string_append_c(url, '&');

    g_autofree char *escaped_value = g_uri_escape_string(value, NULL, false);
    g_string_append_printf(url, "%s=%s", keyword, escaped_value);
}

/* Prepares to pass the valid connection URL `url` to psql without its password among the arguments, which any user can
 * read. Every parameter for which libpq has a variable, such as PGPASSWORD or PGHOST, is set in `*environment`.
 *
 * Returns a new URL with the remaining parameters, or an empty text if there are none. A secret parameter that has no
 * variable is left out altogether. */
static char *move_url_to_environment(const char *url, char ***environment)
{
    GString *remaining_url = g_string_new(NULL);
    PQconninfoOption *parameters = PQconninfoParse(url, NULL);

    for (const PQconninfoOption *parameter = parameters; parameter->keyword; parameter++) {
        if (!parameter->val)
            continue;

        bool is_secret = strcmp(parameter->dispchar, "*") == 0;
        if (parameter->envvar)
            *environment = g_environ_setenv(*environment, parameter->envvar, parameter->val, true);
        else if (!is_secret)
            append_url_parameter(remaining_url, parameter->keyword, parameter->val);
    }

    PQconninfoFree(parameters);
    return g_string_free(remaining_url, false);
}

/* Returns psql's command line: its path, `url` unless that is empty, and the array `user_args`. */
static char **build_psql_argv(const char *psql_path, const char *url, const json_t *user_args)
{
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_strv_builder_add(argv, psql_path);
    if (*url)
        g_strv_builder_add_many(argv, "--dbname", url, NULL);

    json_each (arg, user_args)
        g_strv_builder_add(argv, json_string_value(arg));
    return g_strv_builder_end(argv);
}

/* Runs in the child, between fork and exec. It gives psql the usual handling of signals, which this program has
 * changed, and has psql stopped if this process dies. */
static void prepare_psql(void *context)
{
    process_release_stop_signals();
    signal(SIGPIPE, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

/* Runs psql on the database at `url`, waits for it, and takes its exit status for the command's own. psql is a child
 * and does not replace this process, which must stay to stop a private database. Fails only if psql cannot start. */
static bool run_psql(Invocation *invocation, const char *psql_path, const char *url, GError **error)
{
    g_auto(GStrv) environment = g_get_environ();
    g_autofree char *remaining_url = move_url_to_environment(url, &environment);
    g_auto(GStrv) argv = build_psql_argv(psql_path, remaining_url, invocation->args);

    int wait_status = 0;
    if (!g_spawn_sync(NULL, argv, environment, G_SPAWN_CHILD_INHERITS_STDIN, prepare_psql, NULL, NULL, NULL,
                      &wait_status, error))
        return false;

    if (WIFEXITED(wait_status))
        invocation->status = WEXITSTATUS(wait_status);
    else
        invocation->status = EXIT_FAILED;
    return true;
}

static bool execute_sql(Invocation *invocation, GError **error)
{
    const bool may_create = true;
    g_autoptr(Database) database = database_open(invocation->home, may_create, error);
    if (!database)
        return false;
    g_autofree char *psql_path = postgres_server_find_program("psql", NULL, error);
    if (!psql_path)
        return false;

    /* A private database may have been created just now, and is to have its tables. A database that the user has named
     * is not changed by merely looking at it. */
    bool is_private = database->folder != NULL;
    if (is_private) {
        int applied_count = 0;
        if (!migrate_database(database, &applied_count, error))
            return false;
    }

    if (!invocation_check_not_interrupted(invocation, error))
        return false;
    return run_psql(invocation, psql_path, database->user_url, error);
}

const Command SQL_COMMAND = {
    .name = "sql",
    .usage = "[PSQL ARGS]",
    .help = "Runs psql on Tidemark's database, and exits as it does.",
    .options = OPTIONS(),
    .max_args = ARGS_UNLIMITED,
    .passes_options = true,
    .run = execute_sql,
};
