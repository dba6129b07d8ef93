/* tidemark init. */
#include <errno.h>

#include "cli/commands/commands.h"
#include "common/config/config.h"
#include "common/db/db.h"
#include "common/protocol/file_request.h"
#include "worker/connectors/registry.h"

static const char STARTER[] =
    "# Run this with `tidemark sync`, then look with `tidemark sql -c 'TABLE example'`.\n"
    "\n"
    "connections:\n"
    "  # shop:\n"
    "  #   type: postgres\n"
    "  #   url: \"${env.SHOP_URL}\"        # postgres://user:password@host/database\n"
    "  # tracker:\n"
    "  #   type: rest\n"
    "  #   url: https://tracker.example.com/api\n"
    "  #   auth: {bearer: \"${env.TRACKER_TOKEN}\"}\n"
    "\n"
    "collections:\n"
    "  example:\n"
    "    source: local                   # Tidemark's own database\n"
    "    query: SELECT n AS id, n * n AS square FROM generate_series(1, 10) n\n"
    "    key: [id]\n"
    "  # app:\n"
    "  #   source: shop\n"
    "  #   tables: [\"sales.*\"]          # many tables, as of one moment\n"
    "  #   watermark: xmin\n"
    "  # orders:\n"
    "  #   source: shop\n"
    "  #   table: public.orders\n"
    "  #   watermark: updated_at         # or xmin; without it, every run reads everything\n"
    "  #   into: {missing: keep}         # keeps deleted rows; without it, the copy is a mirror\n"
    "  #   schedule: \"*/5 * * * *\"       # kept by `tidemark up`\n"
    "  # tickets:\n"
    "  #   source: tracker\n"
    "  #   request: {path: /tickets, query: {after: \"${page}\"}}\n"
    "  #   records: body.items\n"
    "  #   page: {next: body.next}\n"
    "  #   key: [id]\n";

static const char ABOUT_DELETES[] =
    "# Each copy is a mirror: a row that is deleted at the source leaves it on the next run.\n"
    "# To keep such rows, give the collection `into: {missing: keep}`. With `missing: mark`, they\n"
    "# stay with the time in the column _tidemark_deleted_at.\n";

static const char ABOUT_WATERMARK[] =
    "# Each run reads every row. If some tables have a column that every change sets, name it as\n"
    "# in `watermark: updated_at`, and only their changed rows are read.\n";

static const char ABOUT_LOG[] =
    "# With `watermark: xmin`, each run scans the tables for changes. This server's log can be\n"
    "# followed instead: write `watermark: log`, and run `tidemark check app` to see what that\n"
    "# needs. It makes a replication slot, which keeps log on the server's disk between runs.\n";

static const char CONNECTION[] = "source";
static const char SET[] = "app";
static const char URL_VARIABLE[] = "SOURCE_URL";
static const char TOKEN_VARIABLE[] = "WELD_TOKEN";

/* The settings of a connection to `url`, which is a Weld connector's if it is an HTTP address, and ODBC's if it is a
 * list of attributes that names a driver or a DSN. */
static json_t *describe_connection(const char *url)
{
    if (g_regex_match_simple("^https?://", url, G_REGEX_CASELESS, 0))
        return json_pack("{ss ss ss*}", "type", "weld", "url", url, "token", environment_value(TOKEN_VARIABLE));
    if (g_regex_match_simple("(^|;)\\s*(Driver|DSN)\\s*=", url, G_REGEX_CASELESS, 0))
        return json_pack("{ss ss}", "type", "odbc", "url", url);
    return json_pack("{ss ss}", "type", "postgres", "url", url);
}

/* Returns the connection's settings as the file is to have them, with a variable in place of each that has a secret.
 * `secrets` are those that were found in them. */
static json_t *hide_secrets(json_t *connection, const Names *secrets)
{
    json_t *written = json_copy(connection);
    const json_t *token = json_get(connection, "token");
    if (token)
        json_object_set_new(written, "token", json_sprintf("${env.%s}", TOKEN_VARIABLE));

    /* Any secret but the token is a part of the address. */
    json_each (secret, secrets) {
        if (json_equal(secret, token))
            continue;
        json_object_set_new(written, "url", json_sprintf("${env.%s}", URL_VARIABLE));
        fprintf(stderr, "The address has a secret in it, so the file reads it from the variable %s.\n", URL_VARIABLE);
        break;
    }
    return written;
}

/* Appends one entry of a section. The values are written as JSON, which is YAML too, so that a source's text cannot
 * mean anything there. */
static void append_entry(GString *text, const char *name, const json_t *settings)
{
    g_string_append_printf(text, "  %s:\n", name);

    json_each_member (setting, value, settings) {
        g_autofree char *json = json_dumps(value, JSON_ENCODE_ANY);
        g_string_append_printf(text, "    %s: %s\n", setting, json);
    }
}

/* Returns a new glob for a table that the connector has discovered. A character that would mean something in a glob or
 * in the file becomes a ?. Not even JSON's quotes would keep ${env.NAME} from being replaced. */
static char *make_glob(const json_t *table)
{
    char *glob = g_strdup(json_text(table, "path") ?: json_text(table, "label"));
    return g_strdelimit(glob, "*$!", '?');
}

/* Returns a new object with the settings that the connector suggests for a table, but for those that a set derives. */
static json_t *suggest_settings(const json_t *table)
{
    json_t *settings = json_copy(json_get(table, "settings"));
    json_object_del(settings, "table");
    json_object_del(settings, "into");
    return settings;
}

static bool is_copied(const json_t *table)
{
    return !json_flag(table, "is_unreadable") && !json_flag(table, "is_internal");
}

/* Returns a new object with the suggested settings that all tables agree on, or NULL if there is no table to copy. */
static json_t *find_shared_settings(const json_t *tables)
{
    json_t *shared = NULL;
    json_each (table, tables) {
        if (!is_copied(table))
            continue;
        if (!shared)
            shared = suggest_settings(table);

        json_auto_t *so_far = json_copy(shared);
        json_each_member (name, value, so_far)
            if (!json_equal(value, json_get(json_get(table, "settings"), name)))
                json_object_del(shared, name);
    }
    return shared;
}

/* Returns the setting `tables`, which takes in every table that can be read. */
static Names *choose_globs(const json_t *tables)
{
    bool needs_schemas = false;
    Names *globs = json_array();
    json_each (table, tables) {
        needs_schemas |= !json_equal(json_get(table, "label"), json_get(table, "name"));
        if (!json_flag(table, "is_unreadable") || json_flag(table, "is_internal"))
            continue;

        g_autofree char *glob = make_glob(table);
        json_array_append_new(globs, json_sprintf("!%s", glob));
    }

    size_t unreadable = json_array_size(globs);
    if (unreadable > 0)
        fprintf(stderr, "The file leaves out %zu of the tables, which this user may not read.\n", unreadable);
    json_array_insert_new(globs, 0, json_string(needs_schemas ? "*.*" : "*"));
    return globs;
}

/* Returns the setting `overrides`, with what is suggested for some tables beyond the `shared` settings. */
static json_t *choose_overrides(const json_t *tables, const json_t *shared)
{
    json_t *overrides = json_object();
    json_each (table, tables) {
        json_auto_t *own = suggest_settings(table);
        json_each_member (name, value, shared)
            json_object_del(own, name);

        g_autofree char *glob = make_glob(table);
        if (is_copied(table) && json_object_size(own) > 0)
            json_object_set(overrides, glob, own);
    }
    return overrides;
}

/* Appends one table set for all of the tables that the connector has discovered. */
static bool append_set(GString *text, const json_t *tables, GError **error)
{
    json_auto_t *shared = find_shared_settings(tables);
    if (!shared)
        return fail(error, ERROR_PERMANENT,
                    "the source has no table that this user may read. Check the address, and "
                    "the user's privileges");

    json_auto_t *settings = json_pack("{ss so}", "source", CONNECTION, "tables", choose_globs(tables));
    json_object_update(settings, shared);
    json_auto_t *overrides = choose_overrides(tables, shared);
    if (json_object_size(overrides) > 0)
        json_object_set(settings, "overrides", overrides);

    g_autofree char *json = json_format(settings);
    if (strstr(json, "${"))
        return fail(error, ERROR_PERMANENT, "the source has a name with \"${\" in it, which the file cannot hold");
    append_entry(text, SET, settings);
    return true;
}

/* Returns the text of a file that copies every table at `url`. */
static char *describe_source(const Invocation *invocation, const char *url, GError **error)
{
    json_auto_t *connection = describe_connection(url);
    json_auto_t *file = json_pack("{s{sO}}", "connections", CONNECTION, connection);
    json_auto_t *config = config_parse(file, &(ConfigContext){.specs = connector_specs()}, error);
    if (!config)
        return NULL;
    g_autoptr(TaskRequest) request = task_request_from_config(config, TASK_DISCOVER, CONNECTION, NULL, error);
    if (!request)
        return NULL;
    json_auto_t *found = run_task_here(invocation, request, error);
    if (!found)
        return NULL;

    g_autoptr(GString) text = g_string_new("connections:\n");
    json_auto_t *written = hide_secrets(connection, request->run->secrets);
    append_entry(text, CONNECTION, written);
    g_string_append_c(text, '\n');

    if (!json_text_is(connection, "type", "weld"))
        g_string_append(text, ABOUT_DELETES);
    if (json_text_is(connection, "type", "odbc"))
        g_string_append(text, ABOUT_WATERMARK);
    if (json_flag(found, "has_log")) {
        g_string_append(text, ABOUT_LOG);
        fputs("The server's log could be followed in place of scanning its tables. The file says how.\n", stderr);
    }
    g_string_append(text, "collections:\n");
    if (!append_set(text, json_get(found, "tables"), error))
        return NULL;
    return g_strdup(text->str);
}

/* Fails if the file exists by now. */
static bool write_new_file(const char *path, const char *text, GError **error)
{
    FILE *file = fopen(path, "wxe");
    if (!file)
        return fail(error, ERROR_PERMANENT, "cannot write %s: %s", path, g_strerror(errno));

    bool is_written = fputs(text, file) >= 0;
    if (fclose(file) != 0 || !is_written)
        return fail(error, ERROR_PERMANENT, "cannot write %s: %s", path, g_strerror(errno));
    return true;
}

static bool init(Invocation *invocation, GError **error)
{
    const char *path = json_text(invocation->options, "file");
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return fail(error, ERROR_CONFIG, "%s already exists. Edit it, or name another with -f", path);

    const char *url = json_text(invocation->options, "from");
    g_autofree char *text = url ? describe_source(invocation, url, error) : g_strdup(STARTER);
    if (!text)
        return false;
    if (!write_new_file(path, text, error))
        return false;

    fprintf(stderr, "Wrote %s. Run it with: tidemark sync\n", path);
    return true;
}

const Command INIT_COMMAND = {
    .name = "init",
    .help = "Writes a tidemark.yaml that works as it is.",
    .options =
        OPTIONS(OPTION_FILE,
                {"from", SETTING_TEXT,
                 .help = "The address of a PostgreSQL database, an ODBC connection string, or the "
                         "address of a Weld connector whose token is in WELD_TOKEN. Its tables become one table set."}),
    .run = init,
};
