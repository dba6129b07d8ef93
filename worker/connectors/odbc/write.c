#include "worker/connectors/odbc/write.h"

#include "common/base/error.h"
#include "common/base/watermark.h"
#include "common/db/sql.h"
#include "worker/connectors/odbc/catalog.h"
#include "worker/format/json/raw_json.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

const Setting ODBC_TARGET_SETTINGS[] = {
    {"table", SETTING_TEXT, .required = true, .identity = true, .help = "The table to write, which must exist."},
    {"batch_rows", SETTING_INTEGER, .default_value = "1000", .min = 1, .max = 100000,
     .help = "How many rows go in a transaction."},
    {},
};

/* The table that a delivery is written to. */
typedef struct {
    Odbc *odbc;
    const WriteRequest *delivery;
    const char *table;     /* quoted */
    const json_t *key;     /* column names */
    const json_t *columns; /* from index_columns() */
} Sink;

/* {name, in lower case: column}. Empty for SQLite, which keeps whatever it is given. */
static json_t *index_columns(const Odbc *odbc, const OdbcRelation *relation)
{
    json_t *index = json_object();
    if (odbc_dialect(odbc) == DIALECT_SQLITE)
        return index;

    json_each (column, relation->columns) {
        g_autofree char *name = g_utf8_casefold(json_text(column, "name"), -1);
        json_object_set(index, name, column);
    }
    return index;
}

static const json_t *find_column(const Sink *sink, const char *name)
{
    g_autofree char *folded = g_utf8_casefold(name, -1);
    return json_get(sink->columns, folded);
}

/* `text` is the field's JSON. */
static json_t *to_parameter(const Sink *sink, const char *name, const char *text)
{
    g_autofree char *value = raw_json_unquote(text);
    if (!value)
        return json_null();
    if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0)
        return json_string(*text == 't' ? "1" : "0");

    const char *type = json_text(sink->delivery->types, name) ?: "";
    if (strcmp(type, "bytea") == 0)
        return json_pack("[s]", value + strlen("\\x"));

    /* Drivers take a time with neither a T nor an offset, and ours are in UTC. */
    if (g_str_has_prefix(type, "timestamp")) {
        g_strdelimit(value, "T", ' ');
        value[strcspn(value, "+")] = '\0';
    }
    json_t *time = json_flag(find_column(sink, name), "is_time") ? odbc_time_parameter(value) : NULL;
    return time ?: json_string(value);
}

typedef enum { FIELDS_IN_KEY, FIELDS_OUTSIDE_KEY, FIELDS_ALL } FieldChoice;

static bool is_chosen(const Sink *sink, const char *name, FieldChoice choice)
{
    return choice == FIELDS_ALL || json_has_text(sink->key, name) == (choice == FIELDS_IN_KEY);
}

/* `pattern` for each of the chosen fields of a row, with {{name}} filled in. */
static char *list_fields(const Sink *sink, const json_t *members, FieldChoice choice, const char *pattern,
                         const char *separator)
{
    GString *list = g_string_new(NULL);
    json_each_member (name, text, members) {
        if (!is_chosen(sink, name, choice))
            continue;
        g_autofree char *quoted = odbc_quote_name(sink->odbc, name);
        g_autofree char *item = sql_template(pattern, "name", quoted);
        sql_append(list, separator, "%s", item);
    }
    return g_string_free(list, false);
}

static json_t *list_values(const Sink *sink, const json_t *members, FieldChoice choice)
{
    json_t *values = json_array();
    json_each_member (name, text, members)
        if (is_chosen(sink, name, choice))
            json_array_append_new(values, to_parameter(sink, name, json_string_value(text)));
    return values;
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

/* Even a strict session drops the spaces at the end of a text that is too long. */
static bool would_cut(const json_t *column, const char *value)
{
    int64_t length = json_int(column, "length");
    return length > 0 && g_str_has_suffix(value, " ") && g_utf8_strlen(value, -1) > length;
}

/* Refuses the values that a database would change with no complaint. */
static bool check_values(const Sink *sink, const json_t *members, GError **error)
{
    json_each_member (name, text, members) {
        const json_t *column = find_column(sink, name);
        g_autofree char *value = raw_json_unquote(json_string_value(text));
        if (!column || !value)
            continue;
        if (would_round(column, value))
            return fail(error, ERROR_DATA, "the column %s would round %s", name, value);
        if (would_cut(column, value))
            return fail(error, ERROR_DATA, "its text is too long for the column %s", name);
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

static bool find_row(const Sink *sink, const json_t *members, bool *exists, GError **error)
{
    g_autofree char *key = list_fields(sink, members, FIELDS_IN_KEY, "{{name}}", ", ");
    g_autofree char *match = list_fields(sink, members, FIELDS_IN_KEY, "{{name}} = ?", " AND ");
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s WHERE %s", key, sink->table, match);
    json_auto_t *values = list_values(sink, members, FIELDS_IN_KEY);
    if (!odbc_run(sink->odbc, sql, values, error))
        return false;
    if (!odbc_fetch(sink->odbc, exists, error))
        return false;
    return !*exists || check_found_key(sink->odbc, values, error);
}

static bool delete_row(const Sink *sink, const json_t *members, GError **error)
{
    g_autofree char *match = list_fields(sink, members, FIELDS_IN_KEY, "{{name}} = ?", " AND ");
    g_autofree char *sql = g_strdup_printf("DELETE FROM %s WHERE %s", sink->table, match);
    json_auto_t *values = list_values(sink, members, FIELDS_IN_KEY);
    return odbc_run(sink->odbc, sql, values, error);
}

static bool update_row(const Sink *sink, const json_t *members, GError **error)
{
    json_auto_t *values = list_values(sink, members, FIELDS_OUTSIDE_KEY);
    if (!json_array_size(values))
        return true;
    json_auto_t *key_values = list_values(sink, members, FIELDS_IN_KEY);
    json_array_extend(values, key_values);

    g_autofree char *changes = list_fields(sink, members, FIELDS_OUTSIDE_KEY, "{{name}} = ?", ", ");
    g_autofree char *match = list_fields(sink, members, FIELDS_IN_KEY, "{{name}} = ?", " AND ");
    g_autofree char *sql = g_strdup_printf("UPDATE %s SET %s WHERE %s", sink->table, changes, match);
    return odbc_run(sink->odbc, sql, values, error);
}

static bool insert_row(const Sink *sink, const json_t *members, GError **error)
{
    g_autofree char *names = list_fields(sink, members, FIELDS_ALL, "{{name}}", ", ");
    g_autofree char *marks = list_fields(sink, members, FIELDS_ALL, "?", ", ");
    g_autofree char *sql = g_strdup_printf("INSERT INTO %s (%s) VALUES (%s)", sink->table, names, marks);
    json_auto_t *values = list_values(sink, members, FIELDS_ALL);
    return odbc_run(sink->odbc, sql, values, error);
}

static bool write_row(const Sink *sink, const json_t *members, GError **error)
{
    if (!check_values(sink, members, error))
        return false;
    json_each (field, sink->key)
        if (!json_get(members, json_string_value(field)))
            return fail(error, ERROR_DATA, "it has no value for its key, %s", json_string_value(field));

    /* The count of an UPDATE would not do: some databases leave out the rows that it did not change. */
    bool exists = false;
    if (json_array_size(sink->key) && !find_row(sink, members, &exists, error))
        return false;

    if (sink->delivery->removes)
        return delete_row(sink, members, error);
    return exists ? update_row(sink, members, error) : insert_row(sink, members, error);
}

bool odbc_write(ConnectorContext *source, WriteRequest *delivery, GError **error)
{
    delivery->is_untouched = true;
    g_autoptr(Odbc) odbc = odbc_open(json_text(source->connection, "url"), error);
    if (!odbc)
        return false;
    g_autoptr(OdbcRelation) relation = catalog_describe_target(odbc, json_text(delivery->outlet, "table"), error);
    if (!relation)
        return false;

    json_auto_t *columns = index_columns(odbc, relation);
    Sink sink = {.odbc = odbc,
                 .delivery = delivery,
                 .table = relation->from,
                 .key = delivery->key ?: relation->primary_key,
                 .columns = columns};
    if (delivery->removes && !json_array_size(sink.key))
        return fail_setting(error, "key", "is needed, to remove a row");

    odbc_begin(odbc);
    for (size_t i = 0; i < delivery->count; i++) {
        json_auto_t *members = raw_json_split(delivery->parcels[i].record);
        g_autoptr(GError) problem = NULL;
        if (write_row(&sink, members, &problem))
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

bool odbc_remove_all(ConnectorContext *source, const json_t *outlet, GError **error)
{
    g_autoptr(Odbc) odbc = odbc_open(json_text(source->connection, "url"), error);
    if (!odbc)
        return false;
    g_autoptr(OdbcRelation) relation = catalog_describe_target(odbc, json_text(outlet, "table"), error);
    if (!relation)
        return false;

    g_autofree char *sql = g_strconcat("DELETE FROM ", relation->from, NULL);
    return odbc_run(odbc, sql, NULL, error);
}
