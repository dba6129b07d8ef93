/* A row is handled here as its `fields`: an object {name: the JSON text of its value}, from raw_json_split(). Values
 * stay texts, so that no number passes through a double. */
#include "worker/connectors/odbc/write.h"

#include "common/db/sql.h"
#include "worker/connectors/odbc/catalog.h"
#include "worker/connectors/odbc/parameter.h"
#include "worker/connectors/odbc/settings.h"
#include "worker/connectors/odbc/write_check.h"
#include "worker/format/json/raw_json.h"

/* What the rows of one request are written with. */
typedef struct {
    Odbc *odbc;
    const char *table;         /* quoted */
    const json_t *key;         /* the names of the fields by which rows are matched; it may be empty */
    const json_t *field_types; /* {field: the PostgreSQL type that its values had}; NULL for a live write */
    GHashTable *columns;       /* from map_columns() */
    bool removes;
} TableWriter;

/* Which of a row's fields a part of a statement is about. */
typedef enum { FIELDS_IN_KEY, FIELDS_OUTSIDE_KEY, FIELDS_ALL } FieldChoice;

/* Returns a new map from each column's name, with its case folded, to its OdbcColumn, which it borrows from
 * `relation`. It is empty for SQLite, which keeps whatever it is given, so that nothing needs to be checked or
 * converted for a column. */
static GHashTable *map_columns(const Odbc *odbc, const OdbcRelation *relation)
{
    GHashTable *columns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (odbc_dialect(odbc) == DIALECT_SQLITE)
        return columns;

    for (unsigned i = 0; i < relation->columns->len; i++) {
        OdbcColumn *column = g_ptr_array_index(relation->columns, i);
        g_hash_table_insert(columns, g_utf8_casefold(column->name, -1), column);
    }
    return columns;
}

/* Returns the column that the field `name` is written to, in any letter case, or NULL if none is known. */
static const OdbcColumn *find_column(const TableWriter *writer, const char *name)
{
    g_autofree char *folded_name = g_utf8_casefold(name, -1);
    return g_hash_table_lookup(writer->columns, folded_name);
}

/* Returns a new parameter for the field `name`, whose value has the JSON text `json`. */
static json_t *build_parameter(const TableWriter *writer, const char *name, const char *json)
{
    /* Not every database has booleans, but all take these. */
    if (strcmp(json, "true") == 0)
        return json_string("1");
    if (strcmp(json, "false") == 0)
        return json_string("0");

    g_autofree char *value = raw_json_unquote(json);
    if (!value)
        return json_null();

    /* PostgreSQL spells bytes as \x and their hex. */
    const char *type = json_text(writer->field_types, name) ?: "";
    if (strcmp(type, "bytea") == 0)
        return odbc_parameter_from_hex(value + strlen("\\x"));

    /* Drivers take a time with neither a T nor an offset. Ours are in UTC, so the offset is +00:00 and is cut off. */
    if (g_str_has_prefix(type, "timestamp")) {
        g_strdelimit(value, "T", ' ');
        value[strcspn(value, "+")] = '\0';
    }

    const OdbcColumn *column = find_column(writer, name);
    bool is_for_time = column && column->is_time;
    return odbc_parameter_from_text(value, is_for_time);
}

static bool is_chosen(const TableWriter *writer, const char *name, FieldChoice choice)
{
    if (choice == FIELDS_IN_KEY)
        return json_has_text(writer->key, name);
    if (choice == FIELDS_OUTSIDE_KEY)
        return !json_has_text(writer->key, name);
    return true;
}

/* Returns newly allocated SQL that has `pattern` once for each of the chosen `fields`, with {{name}} filled in, and
 * with `separator` between. */
static char *join_fields(const TableWriter *writer, const json_t *fields, FieldChoice choice, const char *pattern,
                         const char *separator)
{
    GString *list = g_string_new(NULL);
    json_each_member (name, json, fields) {
        if (!is_chosen(writer, name, choice))
            continue;

        g_autofree char *quoted_name = odbc_quote_name(writer->odbc, name);
        g_autofree char *item = sql_template(pattern, "name", quoted_name);
        sql_append(list, separator, "%s", item);
    }
    return g_string_free(list, false);
}

/* Returns a new array with a parameter for each of the chosen `fields`, in the order that join_fields() gives them. */
static json_t *list_parameters(const TableWriter *writer, const json_t *fields, FieldChoice choice)
{
    json_t *parameters = json_array();
    json_each_member (name, json, fields) {
        if (is_chosen(writer, name, choice))
            json_array_append_new(parameters, build_parameter(writer, name, json_string_value(json)));
    }
    return parameters;
}

/* Returns a newly allocated condition for the row that has the key of `fields`, with a question mark for each
 * column. */
static char *build_same_key(const TableWriter *writer, const json_t *fields)
{
    return join_fields(writer, fields, FIELDS_IN_KEY, "{{name}} = ?", " AND ");
}

/* Fails with ERROR_DATA if the table would change one of a row's values, or if the row lacks a field of the key. */
static bool check_fields(const TableWriter *writer, const json_t *fields, GError **error)
{
    json_each_member (name, json, fields) {
        const OdbcColumn *column = find_column(writer, name);
        g_autofree char *value = raw_json_unquote(json_string_value(json));
        if (!column || !value)
            continue;
        if (!write_check_value(column, name, value, error))
            return false;
    }

    json_each (key_field, writer->key) {
        const char *name = json_string_value(key_field);
        if (!json_get(fields, name))
            return fail(error, ERROR_DATA, "it has no value for its key, %s", name);
    }
    return true;
}

/* Fails with ERROR_DATA unless the key that has just been fetched is exactly the one in `key_parameters`, by which it
 * was looked up. A collation may find the row of another key, such as AB for ab, and writing would then replace it. */
static bool check_found_key(Odbc *odbc, const json_t *key_parameters, GError **error)
{
    g_autoptr(GPtrArray) columns = odbc_describe(odbc, error);
    if (!columns)
        return false;

    g_autoptr(GString) found = g_string_new(NULL);
    for (unsigned i = 0; i < columns->len; i++) {
        /* Values of other types may rightly come back in another spelling. */
        const OdbcColumn *column = g_ptr_array_index(columns, i);
        const char *wanted = json_string_value(json_array_get(key_parameters, i));
        if (!column->is_varchar || !wanted)
            continue;

        bool is_null;
        if (!odbc_get(odbc, i, false, found, &is_null, error))
            return false;
        if (strcmp(found->str, wanted) != 0)
            return fail(error, ERROR_DATA, "the table takes its key \"%s\" for \"%s\"", wanted, found->str);
    }
    return true;
}

/* Sets `*exists` to whether the table has a row with the key of `fields`. */
static bool find_row(const TableWriter *writer, const json_t *fields, bool *exists, GError **error)
{
    g_autofree char *key_columns = join_fields(writer, fields, FIELDS_IN_KEY, "{{name}}", ", ");
    g_autofree char *same_key = build_same_key(writer, fields);
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s WHERE %s", key_columns, writer->table, same_key);
    json_auto_t *key_parameters = list_parameters(writer, fields, FIELDS_IN_KEY);

    if (!odbc_run(writer->odbc, sql, key_parameters, error))
        return false;
    if (!odbc_fetch(writer->odbc, exists, error))
        return false;

    if (!*exists)
        return true;
    return check_found_key(writer->odbc, key_parameters, error);
}

static bool delete_row(const TableWriter *writer, const json_t *fields, GError **error)
{
    g_autofree char *same_key = build_same_key(writer, fields);
    g_autofree char *sql = g_strdup_printf("DELETE FROM %s WHERE %s", writer->table, same_key);
    json_auto_t *parameters = list_parameters(writer, fields, FIELDS_IN_KEY);
    return odbc_run(writer->odbc, sql, parameters, error);
}

static bool update_row(const TableWriter *writer, const json_t *fields, GError **error)
{
    /* A row that has nothing but its key leaves nothing to update. */
    json_auto_t *parameters = list_parameters(writer, fields, FIELDS_OUTSIDE_KEY);
    if (json_array_size(parameters) == 0)
        return true;

    json_auto_t *key_parameters = list_parameters(writer, fields, FIELDS_IN_KEY);
    json_array_extend(parameters, key_parameters);

    g_autofree char *assignments = join_fields(writer, fields, FIELDS_OUTSIDE_KEY, "{{name}} = ?", ", ");
    g_autofree char *same_key = build_same_key(writer, fields);
    g_autofree char *sql = g_strdup_printf("UPDATE %s SET %s WHERE %s", writer->table, assignments, same_key);
    return odbc_run(writer->odbc, sql, parameters, error);
}

static bool insert_row(const TableWriter *writer, const json_t *fields, GError **error)
{
    g_autofree char *columns = join_fields(writer, fields, FIELDS_ALL, "{{name}}", ", ");
    g_autofree char *question_marks = join_fields(writer, fields, FIELDS_ALL, "?", ", ");
    g_autofree char *sql = g_strdup_printf("INSERT INTO %s (%s) VALUES (%s)", writer->table, columns, question_marks);
    json_auto_t *parameters = list_parameters(writer, fields, FIELDS_ALL);
    return odbc_run(writer->odbc, sql, parameters, error);
}

/* Deletes, updates or inserts `record`, a JSON object as text. Fails with ERROR_DATA if the row itself is at fault. */
static bool apply_row(const TableWriter *writer, const char *record, GError **error)
{
    json_auto_t *fields = raw_json_split(record);
    if (!check_fields(writer, fields, error))
        return false;

    /* The count of an UPDATE would not tell whether the row exists, since some databases leave out the rows that it did
     * not change. A row that is to be deleted is looked up too, to be sure that the key found is its own. */
    bool exists = false;
    if (json_array_size(writer->key) > 0) {
        if (!find_row(writer, fields, &exists, error))
            return false;
    }

    if (writer->removes)
        return delete_row(writer, fields, error);
    if (exists)
        return update_row(writer, fields, error);
    return insert_row(writer, fields, error);
}

/* Writes or removes one row. If the row itself is at fault, sets its `refusal` and returns true, so that the
 * transaction goes on. */
static bool apply_or_refuse(const TableWriter *writer, OutgoingRow *outgoing, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (apply_row(writer, outgoing->record, &problem))
        return true;

    if (!error_is(problem, ERROR_DATA)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    outgoing->refusal = g_strdup(problem->message);
    return true;
}

bool odbc_write(ConnectorContext *source, WriteRequest *request, GError **error)
{
    /* A failure before the commit leaves no row behind. Of one at the commit, that cannot be known. */
    request->is_untouched = true;

    g_autoptr(Odbc) odbc = odbc_open(odbc_settings_url(source->connection), error);
    if (!odbc)
        return false;
    g_autoptr(OdbcRelation) relation =
        catalog_describe_target(odbc, json_text(request->write_settings, "table"), error);
    if (!relation)
        return false;

    g_autoptr(GHashTable) columns = map_columns(odbc, relation);
    TableWriter writer = {
        .odbc = odbc,
        .table = relation->from,
        .key = request->key ?: relation->primary_key,
        .field_types = request->types,
        .columns = columns,
        .removes = request->removes,
    };
    if (writer.removes && json_array_size(writer.key) == 0)
        return fail_setting(error, "key", "is needed, to remove a row");

    odbc_begin(odbc);
    for (size_t i = 0; i < request->count; i++) {
        if (!apply_or_refuse(&writer, &request->rows[i], error))
            return false;
    }

    request->is_untouched = false;
    return odbc_commit(odbc, error);
}

bool odbc_remove_all(ConnectorContext *source, const json_t *write_settings, GError **error)
{
    g_autoptr(Odbc) odbc = odbc_open(odbc_settings_url(source->connection), error);
    if (!odbc)
        return false;
    g_autoptr(OdbcRelation) relation = catalog_describe_target(odbc, json_text(write_settings, "table"), error);
    if (!relation)
        return false;

    g_autofree char *sql = g_strconcat("DELETE FROM ", relation->from, NULL);
    return odbc_run(odbc, sql, NULL, error);
}
