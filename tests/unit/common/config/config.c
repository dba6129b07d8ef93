#include "common/config/config.h"

#include "common/base/redact.h"
#include "tests/unit/unit.h"
#include "worker/connectors/registry.h"

#define TEN "0123456789"

static json_t *parse_file(const char *text, const json_t *secrets, GError **error)
{
    json_auto_t *file = json_of(text);
    return config_parse(file, &(ConfigContext){connector_specs(), secrets}, error);
}

/* The entry of `orders`, in a file with the connections `api` and `db`. */
static json_t *parse_orders(const char *defaults, const char *settings, GError **error)
{
    g_autofree char *text = g_strdup_printf("{'connections': {'api': {'type': 'rest', 'url': 'http://127.0.0.1'},"
                                            "                 'db': {'type': 'postgres', 'url': 'dbname=shop'}},"
                                            " 'defaults': {%s}, 'collections': {'orders': {%s}}}",
                                            defaults, settings);
    json_auto_t *config = parse_file(text, NULL, error);
    return json_incref(json_get(json_get(config, "collections"), "orders"));
}

TEST(a_collection_needs_only_a_source_and_a_table)
{
    json_auto_t *entry = parse_orders("", "'source': 'db', 'table': 't'", NULL);
    assert_json(json_get(entry, "settings"),
                "{'source': 'db', 'table': 't', 'target': 'local', 'max_rejected': '0', 'bad_characters': 'reject',"
                "'into': [{'stages': [], 'setting': 'into', 'schema': 'public', 'table': 'orders'}],"
                " 'allow_shrink': false, 'concurrency': 4, 'retries': 5, 'timeout': 3600000, 'batch_rows': 100000,"
                " 'log_bytes_per_run': 1073741824, 'log_alert_bytes': 1073741824,"
                " 'window': {}, 'schedule': {'zone': 'UTC'}, 'full_schedule': {'zone': 'UTC'}, 'priority': 0,"
                " 'keep_runs': 1000, 'staging': 'local',"
                " 'live': {'outlet': {'table': 't', 'batch_rows': 1000, 'delivery': 'at_least_once'}}}");
}

static const struct {
    const char *defaults, *settings, *name, *expected;
} INHERITED[] = {
    {"'source': 'api', 'retries': 1", "", "retries", "1"},
    {"'source': 'api', 'retries': 1", "'retries': 2", "retries", "2"},
    {"'watermark': ['a', 'b']", "'source': 'api', 'watermark': 'c'", "watermark", "['c']"},
    {"'watermark': 'a'", "'source': 'api', 'watermark': null", "watermark", NULL},
    {"'into': {'schema': 'raw'}", "'source': 'api', 'into': {'table': 'T'}", "into",
     "[{'stages': [], 'setting': 'into', 'schema': 'raw', 'table': 'T'}]"},
    {"'into': {'schema': 'raw'}", "'source': 'api', 'into': {'table': 's.t'}", "into",
     "[{'stages': [], 'setting': 'into', 'schema': 's', 'table': 't'}]"},
    /* What only another connector takes is passed over. */
    {"'batch_rows': 10", "'source': 'api'", "batch_rows", NULL},
    {"'window': {'step': '1d', 'lookback': '1h'}", "'source': 'db', 'table': 't'", "window", "{'lookback': '1h'}"},
};

TEST_EACH(defaults_apply_where_a_collection_is_silent, INHERITED)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *entry = parse_orders(row->defaults, row->settings, &error);
    assert_no_error(error);
    assert_json(json_get(json_get(entry, "settings"), row->name), row->expected);
}

static const struct {
    const char *settings, *message;
} WRONG_COLLECTIONS[] = {
    {"", "source must name the connection to read. Known here: local, api, db"},
    {"'source': 'apy'", "source names no connection. Did you mean \"api\"?"},
    {"'source': 'db'", "table is missing. Name a table or a view, or give a query"},
    {"'source': 'db', 'table': 't', 'query': 'q'", "query cannot stand beside table. Remove one of the two"},
    {"'source': 'api', 'watermrak': 'a'", "watermrak is not a known setting. Did you mean \"watermark\"?"},
    {"'source': 'api', 'target': 'api'",
     "into.request is missing. The request that writes a row, which is its body. With `create`, it only updates."},
    {"'source': 'api', 'target': 'api', 'staging': 'api', 'into': {'request': {}}",
     "staging is a rest connection, but must be PostgreSQL"},
    {"'source': 'api', 'watermark': 'a', 'into': {'mode': 'replace'}",
     "into.mode is replace, which needs a complete read. Remove it, or watermark"},
    {"'source': 'api', 'into': {'table': 'a.b.c'}", "into.table must be table or schema.table"},
    {"'source': 'api', 'into': {'table': 'a.b', 'schema': 'c'}",
     "into.schema is already part of into.table. Remove one of the two"},
    {"'source': 'api', 'into': {'table': 'tidemark.run'}",
     "into is in the schema tidemark, which is reserved. Choose another"},
    {"'source': 'api', 'into': {'table': '" TEN TEN TEN TEN TEN TEN "0123'}",
     "into.table has a name longer than PostgreSQL's 63 bytes"},
};

TEST_EACH(a_wrong_collection_is_refused_with_its_path, WRONG_COLLECTIONS)
{
    g_autoptr(GError) error = NULL;
    ck_assert(!parse_orders("", row->settings, &error));
    g_autofree char *message = g_strconcat("collections.orders.", row->message, NULL);
    assert_error(error, ERROR_CONFIG, message);
}

static const struct {
    const char *file, *message;
} WRONG_FILES[] = {
    {"{'colections': {}}", "colections is not a known setting. Did you mean \"collections\"?"},
    {"{'collections': {'a': null}}", "collections.a must be a map of settings"},
    {"{'collections': {'a*': {}}}",
     "collections.a* must be a name of up to 63 bytes, from letters, digits, spaces and _ . -"},
    {"{'connections': {'local': {}}}", "connections.local is Tidemark's own database. Choose another name"},
    {"{'connections': {'a': {}}}",
     "connections.a.type is missing. Known here: postgres, rest, weld, files, odbc, kafka, singer, airbyte"},
    {"{'connections': {'a': {'type': 'postgresql'}}}", "connections.a.type names no connector that is built in, or in "
                                                       "a worker's connector folder. Did you mean \"postgres\"?"},
    {"{'connections': {'a': {'type': 'rest'}}}",
     "connections.a.url is missing. The base address. No request leaves its origin."},
    {"{'connections': {'a': {'type': 'rest', 'url': 'http://me:CANARY@127.0.0.1'}}}",
     "connections.a.url must not hold a user or a password. Put credentials under auth"},
    {"{'connections': {'a': {'type': 'postgres', 'url': 'postgres://me:CAN@ARY@127.0.0.1/shop'}}}",
     "connections.a.url must be as postgres://user:password@host:port/database. In a password, write @ as %40, "
     "/ as %2F and % as %25"},
};

TEST_EACH(a_wrong_file_is_refused_with_its_path, WRONG_FILES)
{
    g_autoptr(GError) error = NULL;
    ck_assert(!parse_file(row->file, NULL, &error));
    assert_error(error, ERROR_CONFIG, row->message);
}

static const struct {
    const char *change;
    bool keeps_identity;
} CHANGES[] = {
    {"'retries': 0, 'timeout': '5m', 'window': {'lookback': '1h'}, 'request': {'headers': {'a': 'b'}}", true},
    {"'key': ['id'], 'target': 'local', 'into': {'table': 'public.orders'}", true},
    {"'key': 'code'", false},
    {"'watermark': 'at'", false},
    {"'target': 'db'", false},
    {"'into': {'schema': 'raw'}", false},
    {"'request': {'query': {'state': 'open'}}", false},
};

TEST_EACH(identity_changes_only_with_the_meaning_of_the_checkpoint, CHANGES)
{
    json_auto_t *before = parse_orders("'source': 'api', 'key': 'id'", "", NULL);
    json_auto_t *after = parse_orders("'source': 'api', 'key': 'id'", row->change, NULL);
    ck_assert(before && after);
    ck_assert_int_eq(json_equal(json_get(before, "identity"), json_get(after, "identity")), row->keeps_identity);
}

static const char *const WITH_SECRETS[] = {
    "{'type': 'postgres', 'url': 'postgres://me:CAN%41RY@127.0.0.1/shop'}",
    "{'type': 'postgres', 'url': 'dbname=shop password=CANARY'}",
    "{'type': 'rest', 'url': 'http://127.0.0.1/?v=2000&api_key=CANARY'}",
    "{'type': 'rest', 'url': 'http://127.0.0.1', 'auth': {'bearer': 'CANARY'}}",
    "{'type': 'rest', 'url': 'http://127.0.0.1', 'auth': {'header': {'X-Id': 'CANARY'}}}",
    "{'type': 'rest', 'url': 'http://127.0.0.1', 'headers': {'Cookie': 'CANARY', 'Accept': 'text/csv'}}",
};

TEST_EACH(the_secret_of_a_connection_is_collected_and_redacted, WITH_SECRETS)
{
    g_autofree char *text = g_strdup_printf("{'connections': {'a': %s}}", *row);
    json_auto_t *config = parse_file(text, NULL, NULL);
    assert_json(json_get(json_get(json_get(config, "connections"), "a"), "secrets"), "['CANARY']");
    assert_made(redact("a CANARY"), "a ***");
}

TEST(a_further_secret_goes_only_with_the_entries_that_hold_it)
{
    json_auto_t *secrets = json_of("['CANARY']");
    json_auto_t *config = parse_file("{'connections': {'a': {'type': 'rest', 'url': 'http://127.0.0.1/CANARY'},"
                                     "                 'b': {'type': 'rest', 'url': 'http://127.0.0.1'}}}",
                                     secrets, NULL);
    assert_json(json_get(json_get(json_get(config, "connections"), "a"), "secrets"), "['CANARY']");
    assert_json(json_get(json_get(json_get(config, "connections"), "b"), "secrets"), "[]");
}

static const struct {
    const char *patterns, *selected, *message;
} SELECTIONS[] = {
    {"[]", "['orders', 'order_lines', 'users']"},
    {"['users', 'order*', 'orders']", "['users', 'orders', 'order_lines']"},
    {"['orders', 'user']", NULL, "no collection matches \"user\". Did you mean \"users\"?"},
};

TEST_EACH(patterns_select_each_collection_once, SELECTIONS)
{
    json_auto_t *known = json_of("['orders', 'order_lines', 'users']");
    json_auto_t *patterns = json_of(row->patterns);
    g_autoptr(GError) error = NULL;
    json_auto_t *selected = config_select(known, patterns, &error);
    assert_json(selected, row->selected);
    assert_error(error, ERROR_CONFIG, row->message);
}

TEST(a_text_in_a_body_is_secret_under_any_name_that_says_so)
{
    json_auto_t *entry = parse_orders("",
                                      "'source': 'api', 'request': {'body': {'code': 'first', 'api_keys': ['second'],"
                                      " 'credentials': {'value': 'Bearer third'}, 'filter': {'zip_code': 'plain'}}}",
                                      NULL);
    assert_json(json_get(entry, "secrets"), "['first', 'second', 'Bearer third', 'third']");
}
