#include "worker/load/core/column.h"

#include "common/config/setting.h"
#include "common/db/sql.h"
#include "worker/load/core/column.sql.h"

static void column_free(void *data)
{
    Column *column = data;
    g_free(column->name);
    g_free(column->type);
    g_free(column->base_type);
    g_free(column->value);
    g_free(column->text);
    g_free(column->json);
    g_free(column->obstacle);
    g_free(column->field);
    g_free(column);
}

GPtrArray *columns_new(void)
{
    return g_ptr_array_new_with_free_func(column_free);
}

void column_set_type(Column *column, const Column *like)
{
    g_free(column->type);
    g_free(column->base_type);
    column->type = g_strdup(like ? like->type : "text");
    column->base_type = g_strdup(like ? like->base_type : "text");
    column->is_string = !like || like->is_string;
}

Column *columns_add(GPtrArray *columns, const char *name, const Column *like, char *value)
{
    Column *column = g_new(Column, 1);
    *column = (Column){g_strdup(name), .value = value};
    column_set_type(column, like);
    if (value) {
        column->text = g_strdup_printf("%s::text", value);
        column->json = g_strdup_printf("to_jsonb(%s)", value);
    }
    g_ptr_array_add(columns, column);
    return column;
}

static GPtrArray *describe(Db *db, const char *pattern, const DbArg *args, GError **error)
{
    g_autofree char *sql = sql_template(pattern, "base", SQL_BASE_TYPE);
    json_auto_t *described = db_get_json(db, sql, args, error);
    GPtrArray *columns = described ? columns_new() : NULL;
    json_each (row, described) {
        Column like = {.type = (char *)json_text(row, "type"),
                       .base_type = (char *)json_text(row, "base_type"),
                       .is_string = json_flag(row, "is_string")};
        Column *column = columns_add(columns, json_text(row, "name"), &like, sql_quote_ident(json_text(row, "name")));
        column->is_generated = json_flag(row, "is_generated");
        column->is_identity = json_flag(row, "is_identity");
        column->has_loose_collation = json_flag(row, "has_loose_collation");
        column->is_ours = json_flag(row, "is_ours");
    }
    return columns;
}

GPtrArray *columns_of_table(Db *db, const char *relation, GError **error)
{
    return describe(db, SQL_DESCRIBE_COLUMNS, DB_ARGS(relation), error);
}

static json_t *type_of(const PGresult *result, int index, const char *name)
{
    return json_pack("{ss sI si}", "name", name, "type", (json_int_t)PQftype(result, index), "modifier",
                     PQfmod(result, index));
}

GPtrArray *columns_of_query(Db *db, const char *sql, GError **error)
{
    g_autoptr(PGresult) result = db_describe(db, sql, error);
    json_auto_t *types = json_array();
    for (int i = 0; i < PQnfields(result); i++)
        json_array_append_new(types, type_of(result, i, PQfname(result, i)));
    return result ? describe(db, SQL_DESCRIBE_TYPES, DB_ARGS(types), error) : NULL;
}

GPtrArray *columns_of_declaration(Db *db, const json_t *declared, const char *setting, GError **error)
{
    json_auto_t *types = json_array();
    json_each_member (field, column, declared) {
        if (!json_get(column, "type"))
            continue;
        /* Only a type's name passes as a regtype, which however forgets its modifier. */
        g_autofree char *sql = g_strconcat("SELECT NULL::", json_text(column, "type"), NULL);
        g_autoptr(GError) problem = NULL;
        g_autoptr(PGresult) result = db_exec(db, "SELECT $1::regtype", DB_ARGS(json_text(column, "type")), &problem)
                                         ? db_describe(db, sql, &problem)
                                         : NULL;
        if (!result) {
            g_autofree char *path = g_strconcat(setting, ".", field, NULL);
            error_blame_setting(error, problem, path, "has no type that the target knows");
            return NULL;
        }
        json_array_append_new(types, type_of(result, 0, field));
    }
    return json_array_size(types) ? describe(db, SQL_DESCRIBE_TYPES, DB_ARGS(types), error) : columns_new();
}

Column *columns_find(const GPtrArray *columns, const char *name)
{
    columns_each (column, columns)
        if (strcmp(column->name, name) == 0)
            return column;
    return NULL;
}

Column *columns_find_field(const GPtrArray *columns, const char *field)
{
    columns_each (column, columns)
        if (g_strcmp0(column->field, field) == 0)
            return column;
    return NULL;
}

Column *columns_require(const GPtrArray *columns, const char *field, const char *setting, GError **error)
{
    Column *found = columns_find_field(columns, field) ?: columns_find(columns, field);
    if (found)
        return found;
    json_auto_t *known = json_array();
    columns_each (column, columns)
        json_array_append_new(known, json_string(column->field ?: column->name));
    g_autofree char *hint = settings_suggest(field, known);
    error_set_setting(error, setting, "names \"%s\", which no row has. %s", field, hint);
    return NULL;
}

json_t *columns_list_names(const GPtrArray *columns)
{
    json_t *names = json_array();
    columns_each (column, columns)
        json_array_append_new(names, json_string(column->name));
    return names;
}
