#include "worker/connectors/postgres/settings.h"

#include "common/base/watermark.h"
#include "common/config/collection.h"
#include "common/db/db.h"

const Setting POSTGRES_CONNECTION_SETTINGS[] = {
    {"url", SETTING_TEXT, .required = true, .help = "A libpq connection string, as postgres://user:password@host/db."},
    {},
};

static const Setting WINDOW_SETTINGS[] = {
    {"lookback", SETTING_TEXT,
     .help = "With `scan: watermark`, how far before the checkpoint to start: a duration for a time (default 10m), "
             "a count for a number (default 0, on a standby 1000)."},
    {"format", SETTING_TEXT, .choices = SETTING_CHOICES("number"),
     .help = "Says that a numeric watermark is a counter, though it is large enough to be a Unix time."},
    {},
};

const Setting POSTGRES_COLLECTION_SETTINGS[] = {
    {"table", SETTING_TEXT, .identity = true, .help = "The table or view to read, as `name` or `schema.name`."},
    {"query", SETTING_TEXT, .identity = true, .help = "A SELECT to read instead. It runs read-only."},
    {"exclude", SETTING_NAMES, .help = "Columns that are never read."},
    {"batch_rows", SETTING_INTEGER, .default_value = "100000", .min = 1, .help = "About how many rows go in a batch."},
    {"scan", SETTING_TEXT, .choices = SETTING_CHOICES("xmin", "watermark"),
     .help = "How changed rows are found. `xmin`, the default for a table, misses nothing and scans the table. "
             "`watermark`, the only way for a view or a query, can use an index. Beside either, "
             "`watermark: log` names a column."},
    {"visible_rows", SETTING_BOOLEAN,
     .help = "Says that the rows which row security lets the role see are all that is wanted. While a policy applies, "
             "every run reads all of them."},
    {"publication", SETTING_TEXT,
     .help = "With `watermark: log`, a publication that the tables' owner has made. Tidemark then makes none, and "
             "does not change it."},
    {"log_bytes_per_run", SETTING_INTEGER, .default_value = "1073741824", .min = 1024,
     .help = "With `watermark: log`, how much of a long backlog one run lands. The next follows at once."},
    {"log_alert_bytes", SETTING_INTEGER, .default_value = "1073741824", .min = 1,
     .help = "With `watermark: log`, how much log the replication slot may hold at the source before `status` and the "
             "webhook warn."},
    {"window", SETTING_GROUP, .members = WINDOW_SETTINGS},
    {},
};

const Setting POSTGRES_TARGET_SETTINGS[] = {
    {"table", SETTING_TEXT, .required = true, .help = "In `live.into`, the table to write."},
    {"batch_rows", SETTING_INTEGER, .default_value = "1000", .min = 1, .max = 100000,
     .help = "How many rows go in a transaction."},
    {},
};

static PostgresScan decode_scan(const json_t *collection)
{
    if (json_text_is(collection, "scan", "xmin"))
        return POSTGRES_SCAN_XMIN;
    if (json_text_is(collection, "scan", "watermark"))
        return POSTGRES_SCAN_WATERMARK;
    return POSTGRES_SCAN_DEFAULT;
}

/* Returns the list ["xmin"], which lasts as long as the process. */
static const json_t *list_only_xmin(void)
{
    static json_t *list;
    if (!list)
        list = json_pack("[s]", "xmin");
    return list;
}

PostgresSettings postgres_settings_from_json(const json_t *collection)
{
    const json_t *window = json_get(collection, "window");
    bool follows_log = settings_ask_for_log(collection);
    return (PostgresSettings){
        .table = json_text(collection, "table"),
        .query = json_text(collection, "query"),
        .excluded = json_get(collection, "exclude"),
        .watermarks = follows_log ? list_only_xmin() : json_get(collection, "watermark"),
        .follows_log = follows_log,
        .publication = json_text(collection, "publication"),
        .log_bytes_per_run = json_int(collection, "log_bytes_per_run"),
        .batch_rows = json_int(collection, "batch_rows"),
        .scan = decode_scan(collection),
        .accepts_row_security = json_flag(collection, "visible_rows"),
        .lookback = json_text(window, "lookback"),
        .watermark_is_counter = json_text_is(window, "format", "number"),
    };
}

const char *postgres_settings_name_relation(const PostgresSettings *settings)
{
    return settings->query ? "query" : "table";
}

bool postgres_settings_check_connection(const json_t *connection, json_t *secrets, GError **error)
{
    if (!db_url_secrets(json_text(connection, "url"), secrets))
        return fail_setting(error, "url",
                            "must be as postgres://user:password@host:port/database. "
                            "In a password, write @ as %%40, / as %%2F and %% as %%25");
    return true;
}

bool postgres_settings_check_collection(const json_t *collection, json_t *secrets, GError **error)
{
    PostgresSettings settings = postgres_settings_from_json(collection);
    if (settings.table && settings.query)
        return fail_setting(error, "query", "cannot stand beside table. Remove one of the two");
    if (!settings.table && !settings.query)
        return fail_setting(error, "table", "is missing. Name a table or a view, or give a query");
    if (settings.follows_log && json_text_is(collection, "land", "each"))
        return fail_setting(error, "land",
                            "cannot be each with watermark: log, which lands whole transactions of all tables. Remove "
                            "it, or use watermark: xmin");

    Lookback lookback;
    return lookback_parse(settings.lookback, &lookback, error);
}
