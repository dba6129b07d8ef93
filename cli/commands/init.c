/* tidemark init. */
#include <errno.h>

#include "cli/commands/commands.h"
#include "common/db/db.h"
#include "common/db/sql.h"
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

static const char CONNECTION[] = "source", URL_VARIABLE[] = "SOURCE_URL", TOKEN_VARIABLE[] = "WELD_TOKEN";

/* The connection to look at, and in `*written` the same with its secrets as variables. */
static json_t *describe_connection(const char *url, json_t **written)
{
    bool is_weld = g_regex_match_simple("^https?://", url, G_REGEX_CASELESS, 0);
    const char *token = is_weld ? variable(TOKEN_VARIABLE) : NULL;
    json_t *connection = json_pack("{ss ss ss*}", "type", is_weld ? "weld" : "postgres", "url", url, "token", token);
    *written = json_copy(connection);
    if (token)
        json_object_set_new(*written, "token", json_sprintf("${env.%s}", TOKEN_VARIABLE));
    return connection;
}

static char *name_collection(const char *found, const json_t *taken)
{
    g_autoptr(GRegex) unfit = g_regex_new("^\\W|[^\\w .-]", 0, 0, NULL);
    g_autofree char *name = g_regex_replace_literal(unfit, *found ? found : "_", -1, 0, "_", 0, NULL);
    const char *end;
    g_utf8_validate_len(name, strnlen(name, SQL_MAX_NAME_BYTES), &end);
    char *chosen = g_strndup(name, (size_t)(end - name));
    g_utf8_validate_len(name, strnlen(name, SQL_MAX_NAME_BYTES - 8), &end);
    for (int number = 2; json_get(taken, chosen); number++) {
        g_free(chosen);
        chosen = g_strdup_printf("%.*s_%d", (int)(end - name), name, number);
    }
    return chosen;
}

/* JSON is YAML too, and keeps a source's text from meaning anything. Only ${env.} could, so that is refused. */
static bool append_entry(GString *text, const char *name, const json_t *settings, bool is_ours, GError **error)
{
    json_auto_t *key = json_string(name);
    g_autofree char *quoted = json_format(key);
    g_string_append_printf(text, "  %s:\n", g_regex_match_simple("^[A-Za-z_][\\w.]*\\z", name, 0, 0) ? name : quoted);
    json_each_member (setting, value, settings) {
        g_autofree char *json = json_dumps(value, JSON_ENCODE_ANY);
        if (!is_ours && strstr(json, "${"))
            return fail(error, ERROR_PERMANENT,
                        "the source has a table with \"${\" in its name, which the file cannot hold");
        g_string_append_printf(text, "    %s: %s\n", setting, json);
    }
    return true;
}

static char *describe_source(const Invocation *invocation, const char *url, GError **error)
{
    json_auto_t *written = NULL;
    json_auto_t *file = json_pack("{s{so}}", "connections", CONNECTION, describe_connection(url, &written));
    json_auto_t *config = config_parse(file, &(ConfigContext){connector_specs()}, error);
    json_auto_t *order = config ? config_order(config, "discover", CONNECTION, NULL, error) : NULL;
    json_auto_t *found = order ? run_task_here(invocation, order, error) : NULL;
    if (!found)
        return NULL;
    json_each (secret, json_get(order, "secrets"))
        if (!json_equal(secret, json_get(json_get(json_get(order, "source"), "settings"), "token")))
            json_object_set_new(written, "url", json_sprintf("${env.%s}", URL_VARIABLE));
    if (!json_text_is(written, "url", url))
        fprintf(stderr, "The address has a secret in it, so the file reads it from the variable %s.\n", URL_VARIABLE);

    g_autoptr(GString) text = g_string_new("connections:\n");
    append_entry(text, CONNECTION, written, true, NULL);
    g_string_append_c(text, '\n');
    if (json_text_is(written, "type", "postgres"))
        g_string_append(text, ABOUT_DELETES);
    g_string_append(text, "collections:\n");
    json_auto_t *taken = json_object();
    json_each (table, json_get(found, "tables")) {
        g_autofree char *name = name_collection(json_text(table, "label"), taken);
        json_object_set_new(taken, name, json_pack("{ss}", "source", CONNECTION));
        json_object_update(json_get(taken, name), json_get(table, "settings"));
        if (!append_entry(text, name, json_get(taken, name), false, error))
            return NULL;
    }
    return g_strdup(text->str);
}

static bool init(Invocation *invocation, GError **error)
{
    const char *path = json_text(invocation->options, "file"), *url = json_text(invocation->options, "from");
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return fail(error, ERROR_CONFIG, "%s already exists. Edit it, or name another with -f", path);
    g_autofree char *text = url ? describe_source(invocation, url, error) : g_strdup(STARTER);
    if (!text)
        return false;
    FILE *file = fopen(path, "wxe");
    bool written = file && fputs(text, file) >= 0;
    if (!file || fclose(file) != 0 || !written)
        return fail(error, ERROR_PERMANENT, "cannot write %s: %s", path, g_strerror(errno));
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
