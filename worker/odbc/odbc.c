#include "worker/odbc/odbc.h"

#include "common/redact.h"
#include "common/watermark.h"
#include "common/zone.h"
#include "worker/odbc/plan.h"
#include "worker/odbc/session.h"
#include "worker/odbc/write.h"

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
    {"batch_rows", SETTING_INTEGER, .fallback = "20000", .min = 1,
     .help = "About how many rows go in a batch. Many drivers hold a batch in memory."},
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

static char *ping(Source *source, GError **error)
{
    g_autoptr(Odbc) odbc = odbc_open(json_text(source->connection, "url"), error);
    return odbc ? g_strdup(odbc_product(odbc)) : NULL;
}

/* PostgreSQL would drop the rest with no complaint. */
static bool has_excess(const char *kind, const GString *value)
{
    bool is_date = strcmp(kind, "date") == 0;
    size_t size = strlen(is_date ? "2000-01-01" : "2000-01-01 00:00");
    if (value->len <= size || (!is_date && strcmp(kind, "timestamp") != 0))
        return false;
    size_t digits = is_date ? 0 : MIN(strspn(value->str + size, ":.0123456789"), strlen(":00.000000"));
    return value->str[size + digits + strspn(value->str + size + digits, " TZ+:.0")];
}

static bool append_field(GString *line, GString *value, const char *kind, const char *name, GError **error)
{
    static const char HEX[] = "0123456789abcdef", SPECIAL[] = "\\\t\n\r", LETTERS[] = "\\tnr";
    bool is_bytes = strcmp(kind, "bytea") == 0;
    if (value->len == 1 && (unsigned char)*value->str <= 1 && strcmp(kind, "boolean") == 0) /* as MariaDB gives a bit */
        *value->str += '0';
    if (!is_bytes && (strlen(value->str) != value->len || strcmp(value->str, ODBC_NUL_MARK) == 0))
        return fail(error, ERROR_DATA,
                    "column \"%s\" has a NUL character, which PostgreSQL cannot store. Replace it, in a query", name);
    if (has_excess(kind, value))
        return fail(error, ERROR_DATA,
                    "column \"%s\" is a %s, which cannot hold \"%.60s\". Cast it to text, in a query", name, kind,
                    value->str);
    g_string_append(line, is_bytes ? "\\\\x" : "");
    for (const unsigned char *at = (unsigned char *)value->str, *end = at + value->len; at < end; at++) {
        const char *special = is_bytes || (*at >= ' ' && *at != '\\') ? NULL : strchr(SPECIAL, *at);
        if (is_bytes || special)
            g_string_append_c(g_string_append_c(line, is_bytes ? HEX[*at >> 4] : '\\'),
                              is_bytes ? HEX[*at & 15] : LETTERS[special - SPECIAL]);
        else
            g_string_append_c(line, (char)*at);
    }
    return true;
}

static bool emit_row(Odbc *odbc, Batch *batch, GString *line, GString *value, GError **error)
{
    const json_t *places = json_get(batch->context, "watermarks");
    g_autoptr(GPtrArray) watermarks = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(watermarks, (int)json_array_size(places));
    g_string_truncate(line, 0);
    json_each (kind, json_get(batch->context, "kinds")) {
        bool is_bytes = strcmp(json_string_value(kind), "bytea") == 0, is_null;
        if (!odbc_get(odbc, kind_index, is_bytes, value, &is_null, error))
            return false;
        g_string_append(g_string_append(line, kind_index ? "\t" : ""), is_null ? "\\N" : "");
        if (!is_null &&
            !append_field(line, value, json_string_value(kind),
                          json_string_value(json_array_get(json_get(batch->context, "names"), kind_index)), error))
            return false;
        json_each (place, is_null ? NULL : places)
            if (json_integer_value(place) == (json_int_t)kind_index)
                watermarks->pdata[place_index] = g_strdup(value->str);
    }
    return batch->emit(batch, &(Row){line->str, line->len, (const char *const *)watermarks->pdata}, error);
}

static bool read_batch(Source *source, Batch *batch, GError **error)
{
    g_autoptr(Odbc) odbc = odbc_open(json_text(source->connection, "url"), error);
    g_autofree char *sql =
        g_strconcat(json_text(batch->context, "select"), " WHERE ", json_text(batch->spec, "where"), NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GString) value = g_string_new(NULL);
    bool is_sound = odbc && odbc_run(odbc, sql, json_get(batch->spec, "texts"), error);
    for (bool has_row = true; is_sound && has_row;)
        is_sound = odbc_fetch(odbc, &has_row, error) && (!has_row || emit_row(odbc, batch, line, value, error));
    return is_sound || fail_while(error, "reading from %s", source->name);
}

const Connector ODBC_CONNECTOR = {
    .spec = {"odbc", "A table or a query in any database that has an ODBC driver.", CONNECTION, COLLECTION,
             check_connection, check_collection,
             .capabilities = "read batches watermark filter count evaluate write remove remove_all",
             .target_settings = ODBC_TARGET_SETTINGS},
    .strategy = {.batches = odbc_plan, .fold = connector_fold_watermarks},
    .ping = ping,
    .read = read_batch,
    .write = odbc_write,
    .remove_all = odbc_remove_all,
};
