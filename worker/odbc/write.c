#include "worker/odbc/write.h"

#include "common/error.h"
#include "common/sql.h"
#include "common/watermark.h"
#include "worker/format/json_text.h"
#include "worker/odbc/session.h"

#include <float.h>
#include <stdlib.h>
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

/* {name, in lower case: column}. Empty for SQLite, which keeps whatever it is given. */
static json_t *index_columns(Odbc *odbc, const char *table, GError **error)
{
    g_autofree char *sql = g_strdup_printf("SELECT * FROM %s WHERE 1 = 0", table);
    json_auto_t *columns = odbc_run(odbc, sql, NULL, error) ? odbc_describe(odbc, error) : NULL;
    json_t *index = columns ? json_object() : NULL;
    json_each (column, strcmp(odbc_product(odbc), "SQLite") != 0 ? columns : NULL) {
        g_autofree char *name = g_utf8_casefold(json_text(column, "name"), -1);
        json_object_set(index, name, column);
    }
    return index;
}

static bool would_round(const json_t *column, const char *value)
{
    if (json_text_is(column, "type", "date"))
        return g_regex_match_simple("^.{10}.*[1-9]", value, 0, 0);
    if (json_text_is(column, "type", "real")) {
        for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
            g_autofree char *kept = g_strdup_printf("%.*g", digits, strtof(value, NULL));
            if (strtod(kept, NULL) == strtod(value, NULL))
                return false;
        }
        return true;
    }
    const char *point = strchr(value, '.'),
               *exponent = watermark_kind(value) == WATERMARK_TIME ? NULL : strpbrk(value, "eE");
    int64_t digits = point ? (int64_t)strspn(point + 1, "0123456789") : 0;
    while (digits && point[digits] == '0')
        digits--;
    return json_int(column, "scale") >= 0 &&
           digits - (exponent ? strtol(exponent + 1, NULL, 10) : 0) > json_int(column, "scale");
}

/* Databases round such a value with no complaint. */
static bool check_values(const json_t *columns, const json_t *members, GError **error)
{
    json_each_member (name, text, members) {
        g_autofree char *folded = g_utf8_casefold(name, -1);
        g_autofree char *value = json_text_unquote(json_string_value(text));
        if (value && json_get(columns, folded) && would_round(json_get(columns, folded), value))
            return fail(error, ERROR_DATA, "the column %s would round %s", name, value);
    }
    return true;
}

/* A collation may find the row of another key, as AB for ab. */
static bool check_found_key(Odbc *odbc, const json_t *values, GError **error)
{
    json_auto_t *described = odbc_describe(odbc, error);
    g_autoptr(GString) found = g_string_new(NULL);
    json_each (value, described ? values : NULL) {
        if (!json_flag(json_array_get(described, value_index), "is_varchar") || !json_is_string(value))
            continue;
        if (!odbc_get(odbc, value_index, false, found, &(bool){0}, error))
            return false;
        if (strcmp(found->str, json_string_value(value)) != 0)
            return fail(error, ERROR_DATA, "the table takes its key \"%s\" for \"%s\"", json_string_value(value),
                        found->str);
    }
    return described != NULL;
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
    g_autoptr(GString) sql = g_string_new("SELECT ");
    list_fields(sql, odbc, delivery, members, key, true, "{{name}}", ", ", NULL);
    g_string_append_printf(sql, " FROM %s%s", table, where->str);
    bool exists = false;
    if (json_array_size(key) && (!odbc_run(odbc, sql->str, key_values, error) || !odbc_fetch(odbc, &exists, error) ||
                                 (exists && !check_found_key(odbc, key_values, error))))
        return false;
    g_string_printf(sql, "DELETE FROM %s%s", table, where->str);
    if (delivery->removes)
        return odbc_run(odbc, sql->str, key_values, error);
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
    json_auto_t *columns = table ? index_columns(odbc, table, error) : NULL;
    if (!columns)
        return false;
    if (delivery->removes && !json_array_size(key))
        return fail_setting(error, "key", "is needed, to remove a row");
    odbc_begin(odbc);
    for (size_t i = 0; i < delivery->count; i++) {
        json_auto_t *members = json_text_split(delivery->parcels[i].record);
        g_autoptr(GError) problem = NULL;
        if (check_values(columns, members, &problem) && write_row(odbc, table, delivery, key, members, &problem))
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
