/* The commands that look after Tidemark's database. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "cli/commands/commands.h"
#include "cli/local/postgres_server.h"
#include "common/base/process.h"
#include "coordinator/store/migrate.h"

enum { MIGRATION_TIMEOUT_MS = 10 * 60 * 1000 };

static bool migrate_database(const Database *database, int *applied, GError **error)
{
    g_autoptr(Db) db =
        db_open(database->coordinator_url, (DbUse){"tidemark migrate", MIGRATION_TIMEOUT_MS, .writes = true}, error);
    return db ? migrate(db, applied, error) : fail_while(error, "connecting to Tidemark's database");
}

static bool run_migrate(Invocation *invocation, GError **error)
{
    g_autoptr(Database) database = database_open(invocation->home, true, error);
    int applied;
    if (!database || !migrate_database(database, &applied, error))
        return false;
    fputs(applied ? "Migrated schema tidemark.\n" : "Schema tidemark is up to date.\n", stderr);
    return true;
}

const Command MIGRATE_COMMAND = {
    .name = "migrate",
    .help = "Creates or upgrades schema tidemark.",
    .options = OPTIONS(OPTION_FILE),
    .run = run_migrate,
};

/* The password goes by the environment, since any user can read a process's arguments. */
static char *split_password(const char *url, char ***environment)
{
    GString *rest = g_string_new(NULL);
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        if (option->val && option->envvar) {
            *environment = g_environ_setenv(*environment, option->envvar, option->val, true);
        } else if (option->val && strcmp(option->dispchar, "*") != 0) {
            g_autofree char *escaped = g_uri_escape_string(option->val, NULL, false);
            g_string_append_printf(rest, "%s%s=%s", rest->len ? "&" : "postgres://?", option->keyword, escaped);
        }
    }
    PQconninfoFree(options);
    return g_string_free(rest, false);
}

static void prepare_psql(void *data)
{
    process_release_stop_signals();
    signal(SIGPIPE, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static bool run_psql(Invocation *invocation, GError **error)
{
    g_autoptr(Database) database = database_open(invocation->home, true, error);
    g_autofree char *psql = database ? server_find_program("psql", NULL, error) : NULL;
    int applied;
    if (!psql || (database->folder && !migrate_database(database, &applied, error)) ||
        !invocation_may_go_on(invocation, error))
        return false;

    g_auto(GStrv) environment = g_get_environ();
    g_autofree char *rest = split_password(database->user_url, &environment);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, psql, *rest ? "--dbname" : NULL, rest, NULL);
    json_each (arg, invocation->args)
        g_strv_builder_add(builder, json_string_value(arg));
    g_auto(GStrv) argv = g_strv_builder_end(builder);

    int status;
    if (!g_spawn_sync(NULL, argv, environment, G_SPAWN_CHILD_INHERITS_STDIN, prepare_psql, NULL, NULL, NULL, &status,
                      error))
        return false;
    invocation->status = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILED;
    return true;
}

const Command SQL_COMMAND = {
    .name = "sql",
    .usage = "[PSQL ARGS]",
    .help = "Runs psql on Tidemark's database, and exits as it does.",
    .options = OPTIONS(),
    .max_args = -1,
    .passes_options = true,
    .run = run_psql,
};
