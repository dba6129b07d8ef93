#include "worker/connectors/odbc/settings.h"

#include "common/base/redact.h"
#include "common/base/zone.h"
#include "worker/connectors/odbc/url.h"

const Setting ODBC_CONNECTION_SETTINGS[] = {
    {"url", SETTING_TEXT, .required = true,
     .help = "An ODBC connection string, as `Driver=…;Server=…;UID=…;PWD=…` or `DSN=…`."},
    {},
};

static const Setting WINDOW_SETTINGS[] = {
    {"lookback", SETTING_TEXT,
     .help = "How far before the checkpoint to start: a duration for a time (default 10m), a count for a number "
             "(default 1000)."},
    {"zone", SETTING_TEXT,
     .help = "The time zone of the watermark. Without it, the checkpoint stays 12 hours behind UTC."},
    {"format", SETTING_TEXT, .choices = SETTING_CHOICES("number"),
     .help = "Says that a numeric watermark is a counter, though it is large enough to be a Unix time."},
    {},
};

const Setting ODBC_COLLECTION_SETTINGS[] = {
    {"table", SETTING_TEXT, .identity = true, .help = "The table or view to read, as `name` or `schema.name`."},
    {"query", SETTING_TEXT, .identity = true, .help = "A SELECT to read instead."},
    {"exclude", SETTING_NAMES, .help = "Columns that are never read."},
    {"batch_rows", SETTING_INTEGER, .default_value = "20000", .min = 1,
     .help = "About how many rows one statement reads. Many drivers hold them all in memory."},
    {"window", SETTING_GROUP, .members = WINDOW_SETTINGS},
    {},
};

const Setting ODBC_TARGET_SETTINGS[] = {
    {"table", SETTING_TEXT, .required = true, .identity = true, .help = "The table to write, which must exist."},
    {"batch_rows", SETTING_INTEGER, .default_value = "1000", .min = 1, .max = 100000,
     .help = "How many rows go in a transaction."},
    {},
};

const char *odbc_settings_url(const json_t *connection)
{
    return json_text(connection, "url");
}

static OdbcSettings decode_settings(const json_t *collection)
{
    const json_t *window = json_get(collection, "window");
    return (OdbcSettings){
        .table = json_text(collection, "table"),
        .query = json_text(collection, "query"),
        .excluded = json_get(collection, "exclude"),
        .watermarks = json_get(collection, "watermark"),
        .declared_columns = json_get(collection, "columns"),
        .batch_rows = json_int(collection, "batch_rows"),
        .timeout_ms = json_int(collection, "timeout"),
        .replaces_bad_characters = json_text_is(collection, "bad_characters", "replace"),
        .lookback = json_text(window, "lookback"),
        .zone = json_text(window, "zone"),
        .watermark_is_counter = json_text_is(window, "format", "number"),
    };
}

OdbcSettings odbc_settings_from_collection(const Collection *collection)
{
    OdbcSettings settings = decode_settings(collection->settings);
    settings.key = collection_source_key(collection);
    return settings;
}

const char *odbc_settings_name_relation(const OdbcSettings *settings)
{
    return settings->query ? "query" : "table";
}

Lookback odbc_settings_lookback(const OdbcSettings *settings)
{
    /* odbc_settings_check_collection() has made sure that this succeeds. */
    Lookback lookback;
    lookback_parse(settings->lookback, &lookback, NULL);
    return lookback;
}

GTimeZone *odbc_settings_zone(const OdbcSettings *settings, GError **error)
{
    return zone_new(settings->zone ?: "UTC", "window.zone", error);
}

bool odbc_settings_check_connection(const json_t *connection, json_t *secrets, GError **error)
{
    json_auto_t *attributes = odbc_url_parse(odbc_settings_url(connection));
    json_each_member (key, value, attributes) {
        if (strstr(key, "PWD") || redact_name_is_sensitive(key))
            json_array_append(secrets, value);
    }

    if (!json_get(attributes, "DRIVER") && !json_get(attributes, "DSN"))
        return fail_setting(error, "url", "must have Driver=… or DSN=…");
    return true;
}

bool odbc_settings_check_collection(const json_t *collection, json_t *secrets, GError **error)
{
    OdbcSettings settings = decode_settings(collection);
    bool has_both = settings.table && settings.query;
    bool has_neither = !settings.table && !settings.query;
    if (has_both || has_neither)
        return fail_setting(error, "table", "or query must be given, and not both");

    g_autoptr(GTimeZone) zone = odbc_settings_zone(&settings, error);
    if (!zone)
        return false;

    Lookback lookback;
    return lookback_parse(settings.lookback, &lookback, error);
}
