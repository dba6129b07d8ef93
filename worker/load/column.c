#include "worker/load/column.h"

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
    g_free(column->field);
    g_free(column);
}

GPtrArray *columns_of_table(const Load *load, const char *relation, GError **error)
{
    json_auto_t *described = db_get_json(load->db, SQL_DESCRIBE_COLUMNS, DB_ARGS(relation), error);
    if (!described)
        return NULL;
    GPtrArray *columns = g_ptr_array_new_with_free_func(column_free);
    json_each (row, described) {
        Column *column = g_new(Column, 1);
        *column = (Column){
            .name = g_strdup(json_text(row, "name")),
            .type = g_strdup(json_text(row, "type")),
            .base_type = g_strdup(json_text(row, "base_type")),
            .is_string = json_flag(row, "is_string"),
            .is_generated = json_flag(row, "is_generated"),
            .is_identity = json_flag(row, "is_identity"),
            .is_ours = json_flag(row, "is_ours"),
        };
        g_ptr_array_add(columns, column);
    }
    return columns;
}

/* Strings stay text, whatever they look like. A mix of kinds is jsonb, the one type that tells 12
 * from "12". */
static const char *type_for_kinds(int kinds)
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

static bool add_inferred(GPtrArray *columns, const char *field, int kinds, GError **error)
{
    if (columns_find_field(columns, field))
        return true;
    g_autofree char *name = column_name_for_field(field);
    const Column *rival = columns_find(columns, name);
    if (rival)
        return fail(error, ERROR_DATA, "the fields \"%s\" and \"%s\" would both be the column \"%s\"", rival->field,
                    field, name);
    if (columns->len == MAX_INFERRED_FIELDS)
        return fail(error, ERROR_DATA, "the records have more than %d different fields", MAX_INFERRED_FIELDS);
    const char *type = type_for_kinds(kinds);
    Column *column = g_new(Column, 1);
    *column = (Column){.name = g_steal_pointer(&name),
                       .type = g_strdup(type),
                       .base_type = g_strdup(type),
                       .is_string = strcmp(type, "text") == 0,
                       .field = g_strdup(field),
                       .kinds = kinds};
    g_ptr_array_add(columns, column);
    return true;
}

GPtrArray *columns_infer(const Load *load, const json_t *known, GError **error)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(column_free);
    json_each (seen, json_get(load->order, "columns"))
        if (!add_inferred(columns, json_string_value(json_array_get(seen, 0)),
                          (int)json_integer_value(json_array_get(seen, 1)), error))
            return NULL;
    /* Until there is a record, the key's fields are all that a table can be made of. */
    json_auto_t *unseen = json_array();
    json_array_extend(unseen, (json_t *)known);
    if (!columns->len)
        json_array_extend(unseen, (json_t *)load_key(load));
    json_each (field, unseen)
        if (!add_inferred(columns, json_string_value(field), KIND_NULL, error))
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
