#include "worker/load/staging/fields.h"

#include "common/db/sql.h"
#include "worker/interface/json_kind.h"
#include "worker/load/staging/fields.sql.h"
#include "worker/load/staging/misfit.h"
#include "worker/load/staging/staging.h"

/* Strings stay text, whatever they look like. A mix of kinds is jsonb, the one type that tells 12
 * from "12". */
const char *field_type_of(int kinds)
{
    switch (kinds & ~KIND_SPELLED) {
    case KIND_DATE:
        return "date";
    case KIND_TIME:
    case KIND_TIME | KIND_DATE:
        return "timestamp without time zone";
    case KIND_INSTANT:
        return "timestamp with time zone";
    case KIND_BOOLEAN:
        return "boolean";
    case KIND_INTEGER:
        return "bigint";
    case KIND_DECIMAL:
    case KIND_DECIMAL | KIND_INTEGER:
        return "numeric";
    case KIND_NULL:
    case KIND_STRING:
        return "text";
    default:
        return kinds & KIND_SPELLED && !(kinds & KIND_NESTED) ? "text" : "jsonb";
    }
}

const char *field_type_join(const char *a, const char *b, bool is_spelled)
{
    static const char *const LADDERS[][3] = {{"bigint", "numeric"}, {"date", "timestamp without time zone"}};
    if (strcmp(a, b) == 0)
        return a;
    for (size_t i = 0; i < G_N_ELEMENTS(LADDERS); i++)
        if (g_strv_contains(LADDERS[i], a) && g_strv_contains(LADDERS[i], b))
            return LADDERS[i][1];
    return is_spelled && strcmp(a, "jsonb") != 0 ? "text" : "jsonb";
}

char *field_default_sql(const json_t *declared)
{
    g_autofree char *text =
        json_scalar_text(json_get(declared, "default")) ?: json_format(json_get(declared, "default"));
    g_autofree char *literal = sql_quote_literal(text);
    return g_strconcat(literal, "::text", NULL);
}

static Column *add_field(GPtrArray *columns, const Collection *collection, const char *field, const Column *like,
                         char *value, GError **error)
{
    g_autofree char *name = collection_column_name(collection, field);
    const Column *rival = columns_find(columns, name);
    Column *column = columns_add(columns, name, like, value);
    column->field = g_strdup(field);
    if (rival)
        error_set(error, ERROR_DATA, "the fields \"%s\" and \"%s\" would both be the column \"%s\"", rival->field,
                  field, name);
    return rival ? NULL : column;
}

static void declare(Column *column, const Column *type)
{
    if (strcmp(column->type, type->type) != 0)
        g_clear_pointer(&column->value, g_free);
    column_set_type(column, type);
    column->is_declared = true;
    column->is_inferred = false;
}

GPtrArray *fields_of_staging(const TableLoad *load, GError **error)
{
    const json_t *declared = load->collection->declared_columns;
    g_autoptr(GPtrArray) staged = columns_of_table(load->db, load->staging->table, error);
    if (!staged)
        return NULL;
    g_autoptr(GPtrArray) types = columns_of_declaration(load->db, declared, "columns", error);
    if (!types)
        return NULL;

    g_autoptr(GPtrArray) columns = columns_new();
    columns_each (typed, staged) {
        Column *column = add_field(columns, load->collection, typed->name, typed, g_strdup(typed->value), error);
        if (!column)
            return NULL;
        if (misfits_are_flagged(load, typed->name))
            misfits_heed(column, typed->name);
    }

    json_each_member (field, declaration, declared) {
        bool is_constant = json_get(declaration, "default") && !columns_find(staged, field);
        Column *column = is_constant
                             ? add_field(columns, load->collection, field, NULL, field_default_sql(declaration), error)
                             : columns_require(columns, field, "columns", error);
        if (!column)
            return NULL;
        if (columns_find(types, field))
            declare(column, columns_find(types, field));
    }
    return g_steal_pointer(&columns);
}

static void wrap(char **sql, const char *pattern)
{
    g_autofree char *inner = *sql;
    *sql = sql_template(pattern, "it", inner);
}

/* `staged` is its typed column in staging, or NULL; see layout.h. */
static void read_from_staging(Column *column, const Column *staged, bool is_untyped)
{
    g_autofree char *field = sql_quote_literal(column->field);
    g_autofree char *text = g_strdup_printf("(" STAGING_RECORD "->>%s)", field);
    g_autofree char *json = g_strdup_printf("(" STAGING_RECORD "->%s)", field);
    if (!staged) {
        column->text = g_steal_pointer(&text);
        column->json = g_steal_pointer(&json);
    } else if (is_untyped) {
        column->text = g_strdup_printf("coalesce(%s, %s)", staged->text, text);
        column->json = g_strdup_printf("coalesce(%s, %s)", staged->json, json);
    } else {
        column->text = g_strdup(staged->text);
        column->json = g_strdup(staged->json);
        column->value = strcmp(staged->type, column->type) == 0 ? g_strdup(staged->value) : NULL;
    }
}

/* `fallback` is JSON text, or NULL. `habits` are from Plan.declared. */
static void read_as_declared(Column *column, const char *fallback, const DeclaredField *habits)
{
    if (fallback) {
        g_autofree char *literal = sql_quote_literal(fallback);
        g_autofree char *given = column->json;
        column->json = g_strdup_printf("coalesce(%s, %s)", given, literal);
        g_free(column->text);
        column->text = g_strdup_printf("(%s #>> '{}')", column->json);
    }
    if (!habits)
        return;
    if (habits->empty_is_null)
        wrap(&column->text, "nullif({{it}}, '')");
    if (habits->is_epoch_millis)
        wrap(&column->text, SQL_FROM_EPOCH_MILLIS);
    if (habits->empty_is_null || habits->is_epoch_millis)
        g_clear_pointer(&column->value, g_free);
}

void field_fill_absent(Column *column, const json_t *fallback)
{
    g_autofree char *text = json_format(fallback);
    read_as_declared(column, text, NULL);
    g_clear_pointer(&column->value, g_free);
    column->is_inferred = false;
    column->is_declared = true;
}

static int kind_of(const json_t *value)
{
    return json_is_integer(value)   ? KIND_INTEGER
           : json_is_real(value)    ? KIND_DECIMAL
           : json_is_boolean(value) ? KIND_BOOLEAN
           : json_is_string(value)  ? KIND_STRING
           : value                  ? KIND_NESTED
                                    : KIND_NULL;
}

static void add_kinds(json_t *kinds, const char *field, int64_t more)
{
    json_object_set_new(kinds, field, json_integer(json_int(kinds, field) | more));
}

/* {field: kinds}, in the order of the columns. */
static json_t *gather_kinds(const TableLoad *load, const Records *records)
{
    json_t *kinds = json_object();
    if (records->is_sources)
        list_each (const DeclaredField, declared, load->stream->declared)
            add_kinds(kinds, declared->name, KIND_NULL);
    json_each (field, records->seen) {
        /* A letter's JSON has lost the kinds that its file showed. */
        int64_t known = json_int(records->known, json_string_value(json_array_get(field, 0)));
        if (load_is_replay(load) && known & KIND_SPELLED) {
            add_kinds(kinds, json_string_value(json_array_get(field, 0)), known);
            continue;
        }
        add_kinds(kinds, json_string_value(json_array_get(field, 0)), json_integer_value(json_array_get(field, 1)));
        add_kinds(records->known, json_string_value(json_array_get(field, 0)),
                  json_integer_value(json_array_get(field, 1)));
    }
    json_each_member (field, bits, records->known)
        add_kinds(kinds, field, records->keeps_types ? json_integer_value(bits) : KIND_NULL);
    json_each_member (field, declared, records->is_sources ? load->collection->declared_columns : NULL)
        add_kinds(kinds, field, kind_of(json_get(declared, "default")));
    /* Until there is a record, the key's fields are all that a table can be made of. */
    json_each (field, json_array_size(records->seen) || !records->is_sources ? NULL : load_key(load))
        add_kinds(kinds, json_string_value(field), KIND_NULL);
    return kinds;
}

static Column plain_type(const char *type)
{
    return (Column){.type = (char *)type, .base_type = (char *)type, .is_string = strcmp(type, "text") == 0};
}

GPtrArray *fields_of_records(const TableLoad *load, const Records *records, GError **error)
{
    const Collection *collection = records->is_sources ? load->collection : NULL;
    const json_t *declared = collection ? collection->declared_columns : NULL;
    bool has_untyped_rows = load->session->outcome && load->session->outcome->merged->has_untyped_rows;
    json_auto_t *kinds = gather_kinds(load, records);
    if (json_object_size(kinds) > MAX_INFERRED_FIELDS) {
        error_set(error, ERROR_DATA, "the records have more than %d different fields", MAX_INFERRED_FIELDS);
        return NULL;
    }
    g_autoptr(GPtrArray) types = columns_of_declaration(load->db, declared, "columns", error);
    g_autoptr(GPtrArray) columns = columns_new();
    json_each_member (field, bits, types ? kinds : NULL) {
        const DeclaredField *habits = collection ? stream_find_declared(load->stream, field) : NULL;
        const char *source_type = habits ? habits->type : NULL;
        const char *source_default = habits ? habits->default_json : NULL;
        const json_t *fallback = json_get(json_get(declared, field), "default");
        Column inferred = plain_type(source_type ?: field_type_of((int)json_integer_value(bits)));
        Column *column = add_field(columns, collection, field, columns_find(types, field) ?: &inferred, NULL, error);
        if (!column)
            return NULL;
        column->is_json = true;
        column->is_declared = columns_find(types, field) || source_type;
        column->is_inferred = !column->is_declared;
        column->kinds = (int)json_integer_value(bits);
        read_from_staging(column, records->staged ? columns_find(records->staged, field) : NULL, has_untyped_rows);
        g_autofree char *own = fallback ? json_format(fallback) : NULL;
        read_as_declared(column, own ?: source_default, habits);
    }
    return types ? g_steal_pointer(&columns) : NULL;
}

json_t *fields_seen_in(Db *db, const char *relation, GError **error)
{
    g_autofree char *sql = sql_template(SQL_INFER_FIELDS, "rows", relation);
    return db_get_json(db, sql, NULL, error);
}
