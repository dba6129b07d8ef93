#include "worker/connectors/odbc/odbc.h"

#include "common/base/redact.h"
#include "common/base/watermark.h"
#include "common/base/zone.h"
#include "worker/connectors/odbc/plan.h"
#include "worker/connectors/odbc/read.h"
#include "worker/connectors/odbc/session.h"
#include "worker/connectors/odbc/write.h"

static const Setting CONNECTION[] = {
    {"url", SETTING_TEXT, .required = true,
     .help = "An ODBC connection string, as `Driver=…;Server=…;UID=…;PWD=…` or `DSN=…`."},
    {},
};

static const Setting WINDOW[] = {
    {"lookback", SETTING_TEXT,
     .help = "How far before the checkpoint to start: a duration for a time (default 10m), a count for a number "
             "(default 1000)."},
    {"zone", SETTING_TEXT,
     .help = "The time zone of the watermark. Without it, the checkpoint stays 12 hours behind UTC."},
    {"format", SETTING_TEXT, .choices = SETTING_CHOICES("number"),
     .help = "Says that a numeric watermark is a counter, though it is large enough to be a Unix time."},
    {},
};

static const Setting COLLECTION[] = {
    {"table", SETTING_TEXT, .identity = true, .help = "The table or view to read, as `name` or `schema.name`."},
    {"query", SETTING_TEXT, .identity = true, .help = "A SELECT to read instead."},
    {"exclude", SETTING_NAMES, .help = "Columns that are never read."},
    {"batch_rows", SETTING_INTEGER, .default_value = "20000", .min = 1,
     .help = "About how many rows one statement reads. Many drivers hold them all in memory."},
    {"window", SETTING_GROUP, .members = WINDOW},
    {},
};

static bool check_connection(const json_t *connection, json_t *secrets, GError **error)
{
    json_auto_t *attributes = odbc_parse_url(json_text(connection, "url"));
    json_each_member (key, value, attributes)
        if (strstr(key, "PWD") || redact_name_is_sensitive(key))
            json_array_append(secrets, value);
    return json_get(attributes, "DRIVER") || json_get(attributes, "DSN") ||
           fail_setting(error, "url", "must have Driver=… or DSN=…");
}

static bool check_collection(const json_t *collection, json_t *secrets, GError **error)
{
    const json_t *window = json_get(collection, "window");
    if (!json_get(collection, "table") == !json_get(collection, "query"))
        return fail_setting(error, "table", "or query must be given, and not both");
    g_autoptr(GTimeZone) zone = zone_find(json_text(window, "zone") ?: "UTC", "window.zone", error);
    return zone && lookback_parse(json_text(window, "lookback"), &(Lookback){0}, error);
}

static char *ping(ConnectorContext *source, GError **error)
{
    g_autoptr(Odbc) odbc = odbc_open(json_text(source->connection, "url"), error);
    return odbc ? g_strdup(odbc_product(odbc)) : NULL;
}

const Connector ODBC_CONNECTOR = {
    .spec = {"odbc", "A table or a query in any database that has an ODBC driver.", CONNECTION, COLLECTION,
             check_connection, check_collection,
             .capabilities = CAN_READ | CAN_BATCHES | CAN_WATERMARK | CAN_FILTER | CAN_COUNT | CAN_EVALUATE |
                             CAN_WRITE | CAN_REMOVE | CAN_REMOVE_ALL,
             .target_settings = ODBC_TARGET_SETTINGS},
    .inspect = &(const InspectOps){.ping = ping},
    .read = &(const ReadOps){.batches = odbc_plan, .read = odbc_read, .fold = connector_fold_watermarks},
    .write = &(const WriteOps){.write = odbc_write, .remove_all = odbc_remove_all},
};
