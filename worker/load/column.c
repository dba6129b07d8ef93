#include "worker/load/column.h"

#include "common/setting.h"
#include "common/sql.h"
#include "worker/format/json_kind.h"
#include "worker/load/column.sql.h"
#include "worker/load/staging.h"

enum { NAME_HASH_LENGTH = 8 };

static void column_free(void *data)
{
    Column *column = data;
    g_free(column->name);
    g_free(column->type);
    g_free(column->base_type);
    g_free(column->value);
    g_free(column->text);
    g_free(column->json);
    g_free(column->field);
    g_free(column);
}

/* Takes over `value`. */
static Column *add_column(GPtrArray *columns, const char *name, const char *type, const char *base_type, char *value)
{
    Column *column = g_new(Column, 1);
    *column = (Column){g_strdup(name), g_strdup(type), g_strdup(base_type), .is_string = strcmp(type, "text") == 0,
                       .value = value};
    if (value) {
        column->text = g_strdup_printf("%s::text", value);
        column->json = g_strdup_printf("to_jsonb(%s)", value);
    }
    g_ptr_array_add(columns, column);
    return column;
}

void columns_add_constant(GPtrArray *columns, const char *name, const char *value)
{
    g_autofree char *literal = sql_literal(value);
    add_column(columns, name, "text", "text", g_strdup_printf("%s::text", literal));
}

GPtrArray *columns_of_table(const Load *load, const char *relation, GError **error)
{
    json_auto_t *described = db_get_json(load->db, SQL_DESCRIBE_COLUMNS, DB_ARGS(relation), error);
    if (!described)
        return NULL;
    GPtrArray *columns = g_ptr_array_new_with_free_func(column_free);
    json_each (row, described) {
        const char *name = json_text(row, "name");
        Column *column = add_column(columns, name, json_text(row, "type"), json_text(row, "base_type"), sql_name(name));
        column->is_string = json_flag(row, "is_string");
        column->is_generated = json_flag(row, "is_generated");
        column->is_identity = json_flag(row, "is_identity");
        column->is_ours = json_flag(row, "is_ours");
    }
    return columns;
}

/* Strings stay text, whatever they look like. A mix of kinds is jsonb, the one type that tells 12
 * from "12". */
const char *column_type_of(int kinds)
{
    switch (kinds) {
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
        return "jsonb";
    }
}

const char *column_type_join(const char *a, const char *b)
{
    const char *const numbers[] = {"bigint", "numeric", NULL};
    if (strcmp(a, b) == 0)
        return a;
    return g_strv_contains(numbers, a) && g_strv_contains(numbers, b) ? "numeric" : "jsonb";
}

char *column_name_for_field(const char *field)
{
    const char *const reserved[] = {"", "tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", NULL};
    bool ours = g_str_has_prefix(field, STAGING_PREFIX);
    if (strlen(field) <= SQL_MAX_NAME_BYTES && !g_strv_contains(reserved, field) && !ours)
        return g_strdup(field);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, field, -1);
    const char *start = field + ours, *end;
    g_utf8_validate_len(start, strnlen(start, SQL_MAX_NAME_BYTES - NAME_HASH_LENGTH - 1), &end);
    return g_strdup_printf("%.*s_%.*s", (int)(end - start), start, NAME_HASH_LENGTH, hash);
}

static void wrap(char **sql, const char *pattern)
{
    g_autofree char *inner = *sql;
    *sql = sql_fill(pattern, "it", inner);
}

static void read_as_declared(Column *column, const json_t *declared)
{
    if (json_get(declared, "default")) {
        g_autofree char *fallback = sql_literal(json_text(declared, "default"));
        g_autofree char *given = column->json;
        column->json = g_strdup_printf("coalesce(%s, %s)", given, fallback);
        g_free(column->text);
        column->text = g_strdup_printf("(%s #>> '{}')", column->json);
    }
    if (json_flag(declared, "empty_is_null"))
        wrap(&column->text, "nullif({{it}}, '')");
    if (json_flag(declared, "epoch_millis"))
        wrap(&column->text, SQL_FROM_EPOCH_MILLIS);
}

/* `staged` is its typed column in staging, or NULL; see layout.h. */
static void read_from_staging(Column *column, const Column *staged, bool is_untyped)
{
    g_autofree char *field = sql_literal(column->field);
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
        column->value = column->is_inferred && strcmp(staged->type, column->type) == 0 ? g_strdup(staged->value) : NULL;
    }
}

typedef struct {
    GPtrArray *columns;
    const GPtrArray *staged;
    bool is_untyped;
} Inference;

static bool add_field(const Inference *inference, const char *field, int kinds, const json_t *declared, GError **error)
{
    GPtrArray *columns = inference->columns;
    if (columns_find_field(columns, field))
        return true;
    g_autofree char *name = column_name_for_field(field);
    const Column *rival = columns_find(columns, name);
    if (rival)
        return fail(error, ERROR_DATA, "the fields \"%s\" and \"%s\" would both be the column \"%s\"", rival->field,
                    field, name);
    if (columns->len == MAX_INFERRED_FIELDS)
        return fail(error, ERROR_DATA, "the records have more than %d different fields", MAX_INFERRED_FIELDS);

    const char *type = json_text(declared, "type") ?: column_type_of(kinds);
    Column *column = add_column(columns, name, type, type, NULL);
    column->field = g_strdup(field);
    column->is_inferred = !json_get(declared, "type");
    column->kinds = kinds;
    read_from_staging(column, inference->staged ? columns_find(inference->staged, field) : NULL, inference->is_untyped);
    read_as_declared(column, declared);
    return true;
}

GPtrArray *columns_infer(const Load *load, const GPtrArray *staged, const json_t *seen, const json_t *known,
                         GError **error)
{
    json_auto_t *kinds = json_object();
    json_each (field, seen)
        json_object_set(kinds, json_string_value(json_array_get(field, 0)), json_array_get(field, 1));
    json_each (field, known)
        if (!json_get(kinds, json_string_value(field)))
            json_object_set_new(kinds, json_string_value(field), json_integer(KIND_NULL));
    /* Until there is a record, the key's fields are all that a table can be made of. */
    json_each (field, json_array_size(seen) ? NULL : load_key(load))
        json_object_set_new(kinds, json_string_value(field), json_integer(KIND_NULL));

    g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(column_free);
    Inference inference = {columns, staged, json_flag(json_get(load->order, "flags"), "untyped")};
    json_each (declared, json_get(load->plan, "declared"))
        if (!add_field(&inference, json_text(declared, "name"), (int)json_int(kinds, json_text(declared, "name")),
                       declared, error))
            return NULL;
    json_each_member (field, bits, kinds)
        if (!add_field(&inference, field, (int)json_integer_value(bits), NULL, error))
            return NULL;
    return g_steal_pointer(&columns);
}

Column *columns_find(const GPtrArray *columns, const char *name)
{
    for (unsigned i = 0; i < columns->len; i++)
        if (strcmp(((Column *)columns->pdata[i])->name, name) == 0)
            return columns->pdata[i];
    return NULL;
}

Column *columns_find_field(const GPtrArray *columns, const char *field)
{
    for (unsigned i = 0; i < columns->len; i++) {
        Column *column = columns->pdata[i];
        if (strcmp(column->field ?: column->name, field) == 0)
            return column;
    }
    return NULL;
}

Column *columns_require_field(const GPtrArray *columns, const char *field, const char *setting, GError **error)
{
    Column *found = columns_find_field(columns, field);
    if (found)
        return found;
    json_auto_t *known = json_array();
    for (unsigned i = 0; i < columns->len; i++) {
        const Column *column = columns->pdata[i];
        json_array_append_new(known, json_string(column->field ?: column->name));
    }
    g_autofree char *hint = settings_suggest(field, known);
    error_set_setting(error, setting, "names \"%s\", which no row has. %s", field, hint);
    return NULL;
}
