/* tidemark init. */
#include <errno.h>

#include "cli/commands/commands.h"
#include "common/config/config.h"
#include "common/db/db.h"
#include "common/db/sql.h"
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
    "# To keep such rows, give a collection `into: {missing: keep}`. With `missing: mark`, they\n"
    "# stay with the time in the column _tidemark_deleted_at.\n";

static const char CONNECTION[] = "source";
static const char URL_VARIABLE[] = "SOURCE_URL";
static const char TOKEN_VARIABLE[] = "WELD_TOKEN";

/* The settings of a connection to `url`, which is a Weld connector's if it is an HTTP address. */
static json_t *describe_connection(const char *url)
{
    if (g_regex_match_simple("^https?://", url, G_REGEX_CASELESS, 0))
        return json_pack("{ss ss ss*}", "type", "weld", "url", url, "token", environment_value(TOKEN_VARIABLE));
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

/* The length of as many whole characters of `text` as fit in `max_bytes`. */
static int fit_characters(const char *text, size_t max_bytes)
{
    const char *end;
    g_utf8_validate_len(text, strnlen(text, max_bytes), &end);
    return (int)(end - text);
}

/* Makes a valid collection name of a table's label. If that is among the keys of `taken`, it gets a number. */
static char *name_collection(const char *label, const json_t *taken)
{
    enum { SUFFIX_BYTES = 8 };
    g_autoptr(GRegex) unfit = g_regex_new("^\\W|[^\\w .-]", 0, 0, NULL);
    g_autofree char *name = g_regex_replace_literal(unfit, *label ? label : "_", -1, 0, "_", 0, NULL);

    char *chosen = g_strndup(name, (size_t)fit_characters(name, SQL_MAX_NAME_BYTES));
    for (int number = 2; json_get(taken, chosen); number++) {
        g_free(chosen);
        chosen = g_strdup_printf("%.*s_%d", fit_characters(name, SQL_MAX_NAME_BYTES - SUFFIX_BYTES), name, number);
    }
    return chosen;
}

/* Appends one entry of a section. The values are written as JSON, which is YAML too, so that a source's text cannot
 * mean anything there. */
static void append_entry(GString *text, const char *name, const json_t *settings)
{
    g_autofree char *quoted = json_quote(name);
    bool is_plain = g_regex_match_simple("^[A-Za-z_][\\w.]*\\z", name, 0, 0);
    g_string_append_printf(text, "  %s:\n", is_plain ? name : quoted);

    json_each_member (setting, value, settings) {
        g_autofree char *json = json_dumps(value, JSON_ENCODE_ANY);
        g_string_append_printf(text, "    %s: %s\n", setting, json);
    }
}

/* Appends a collection for each of the tables that the connector has discovered. */
static bool append_collections(GString *text, const json_t *tables, GError **error)
{
    json_auto_t *collections = json_object();
    json_each (table, tables) {
        g_autofree char *name = name_collection(json_text(table, "label"), collections);
        json_t *settings = json_pack("{ss}", "source", CONNECTION);
        json_object_update(settings, json_get(table, "settings"));
        json_object_set_new(collections, name, settings);

        /* Not even JSON's quotes would keep ${env.NAME} from being replaced. */
        g_autofree char *json = json_format(settings);
        if (strstr(json, "${"))
            return fail(error, ERROR_PERMANENT,
                        "the source has a table with \"${\" in its name, which the file cannot hold");
        append_entry(text, name, settings);
    }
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

    if (json_text_is(connection, "type", "postgres"))
        g_string_append(text, ABOUT_DELETES);
    g_string_append(text, "collections:\n");
    if (!append_collections(text, json_get(found, "tables"), error))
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
    .options = OPTIONS(OPTION_FILE, {"from", SETTING_TEXT,
                                     .help = "The address of a PostgreSQL database, or of a Weld connector whose token "
                                             "is in WELD_TOKEN. Each of its tables becomes a collection."}),
    .run = init,
};
