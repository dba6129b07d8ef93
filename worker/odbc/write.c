#include "worker/odbc/write.h"

#include "common/error.h"
#include "common/sql.h"
#include "worker/format/json_text.h"
#include "worker/odbc/session.h"

#include <string.h>

const Setting ODBC_TARGET_SETTINGS[] = {
    {"table", SETTING_TEXT, .required = true, .identity = true, .help = "The table to write, which must exist."},
    {"batch_rows", SETTING_INTEGER, .fallback = "1000", .min = 1, .max = 100000,
     .help = "How many rows go in a transaction."},
    {},
};

/* Drivers take a time with neither a T nor an offset, and ours are in UTC. */
static json_t *to_parameter(const char *text, const char *type)
{
    g_autofree char *value = json_text_unquote(text);
    if (!value)
        return json_null();
    if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0)
        return json_string(*text == 't' ? "1" : "0");
    if (g_strcmp0(type, "bytea") == 0)
        return json_pack("[s]", value + strlen("\\x"));
    if (g_str_has_prefix(type ?: "", "timestamp"))
        return json_stringn(g_strdelimit(value, "T", ' '), strcspn(value, "+"));
    return json_string(value);
}

/* Appends `pattern` for each of the row's fields that is in the key, or else for each that is not, and adds its value.
 */
static void list_fields(GString *sql, const Odbc *odbc, const Delivery *delivery, const json_t *members,
                        const json_t *key, bool in_key, const char *pattern, const char *separator, json_t *values)
{
    const char *gap = "";
    json_each_member (name, text, members) {
        if (json_has_text(key, name) != in_key)
            continue;
        g_autofree char *quoted = odbc_quote_name(odbc, name);
        g_autofree char *item = sql_fill(pattern, "name", quoted);
        g_string_append(g_string_append(sql, gap), item);
        json_array_append_new(values, to_parameter(json_string_value(text), json_text(delivery->types, name)));
        gap = separator;
    }
}

/* {column, in lower case: the digits that it keeps after the point}. SQLite keeps whatever it is given. */
static json_t *list_scales(Odbc *odbc, const char *table, GError **error)
{
    g_autofree char *sql = g_strdup_printf("SELECT * FROM %s WHERE 1 = 0", table);
    json_auto_t *columns = odbc_run(odbc, sql, NULL, error) ? odbc_describe(odbc, error) : NULL;
    json_t *scales = columns ? json_object() : NULL;
    json_each (column, strcmp(odbc_product(odbc), "SQLite") != 0 ? columns : NULL) {
        g_autofree char *name = g_utf8_casefold(json_text(column, "name"), -1);
        if (g_strv_contains(SETTING_CHOICES("bigint", "numeric", "timestamp"), json_text(column, "type")))
            json_object_set(scales, name, json_get(column, "scale"));
    }
    return scales;
}

/* Databases round such a value with no complaint. */
static bool check_scales(const json_t *scales, const json_t *members, GError **error)
{
    json_each_member (name, text, members) {
        g_autofree char *folded = g_utf8_casefold(name, -1);
        const char *point = json_get(scales, folded) ? strchr(json_string_value(text), '.') : NULL;
        int64_t digits = point ? (int64_t)strspn(point + 1, "0123456789") : 0;
        while (digits && point[digits] == '0')
            digits--;
        if (digits > json_int(scales, folded))
            return fail(error, ERROR_DATA, "the column %s would round %s", name, json_string_value(text));
    }
    return true;
}

/* The count of an UPDATE would not do: some databases leave out the rows that it did not change. */
static bool write_row(Odbc *odbc, const char *table, const Delivery *delivery, const json_t *key, const json_t *members,
                      GError **error)
{
    json_each (field, key)
        if (!json_get(members, json_string_value(field)))
            return fail(error, ERROR_DATA, "it has no value for its key, %s", json_string_value(field));
    json_auto_t *key_values = json_array();
    json_auto_t *values = json_array();
    g_autoptr(GString) where = g_string_new(" WHERE ");
    list_fields(where, odbc, delivery, members, key, true, "{{name}} = ?", " AND ", key_values);
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "%s FROM %s%s", delivery->removes ? "DELETE" : "SELECT 1", table, where->str);
    bool exists = false;
    if (json_array_size(key) &&
        (!odbc_run(odbc, sql->str, key_values, error) || delivery->removes || !odbc_fetch(odbc, &exists, error)))
        return !*error;
    if (exists) {
        g_string_printf(sql, "UPDATE %s SET ", table);
        list_fields(sql, odbc, delivery, members, key, false, "{{name}} = ?", ", ", values);
        return !json_array_size(values) || (json_array_extend(values, key_values) == 0 &&
                                            odbc_run(odbc, g_string_append(sql, where->str)->str, values, error));
    }
    g_string_printf(sql, "INSERT INTO %s (", table);
    list_fields(sql, odbc, delivery, members, NULL, false, "{{name}}", ", ", NULL);
    list_fields(g_string_append(sql, ") VALUES ("), odbc, delivery, members, NULL, false, "?", ", ", values);
    return odbc_run(odbc, g_string_append_c(sql, ')')->str, values, error);
}

bool odbc_write(Source *source, Delivery *delivery, GError **error)
{
    delivery->is_untouched = true;
    g_autoptr(Odbc) odbc = odbc_open(json_text(source->connection, "url"), error);
    json_auto_t *own_key = json_array();
    g_autofree char *table = odbc ? odbc_find_table(odbc, json_text(delivery->outlet, "table"), own_key, error) : NULL;
    const json_t *key = delivery->key ?: own_key;
    json_auto_t *scales = table ? list_scales(odbc, table, error) : NULL;
    if (!scales ||
        (delivery->removes && !json_array_size(key) && !fail_setting(error, "key", "is needed, to remove a row")))
        return false;
    odbc_begin(odbc);
    for (size_t i = 0; i < delivery->count; i++) {
        json_auto_t *members = json_text_split(delivery->parcels[i].record);
        g_autoptr(GError) problem = NULL;
        if (check_scales(scales, members, &problem) && write_row(odbc, table, delivery, key, members, &problem))
            continue;
        if (!error_is(problem, ERROR_DATA)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
        delivery->parcels[i].refusal = g_strdup(problem->message);
    }
    delivery->is_untouched = false;
    return odbc_commit(odbc, error);
}

bool odbc_remove_all(Source *source, const json_t *outlet, GError **error)
{
    g_autoptr(Odbc) odbc = odbc_open(json_text(source->connection, "url"), error);
    g_autofree char *table = odbc ? odbc_find_table(odbc, json_text(outlet, "table"), NULL, error) : NULL;
    g_autofree char *sql = g_strconcat("DELETE FROM ", table, NULL);
    return table && odbc_run(odbc, sql, NULL, error);
}
