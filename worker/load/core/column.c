#include "worker/load/core/column.h"

#include "common/config/setting.h"
#include "common/db/sql.h"
#include "worker/load/core/column.sql.h"

/* The keys are those that column.sql selects. The members that have none are listed so that they are freed. */
static const Member COLUMN_MEMBERS[] = {
    {"name", MEMBER_TEXT(Column, name), .is_required = true},
    {"type", MEMBER_TEXT(Column, type), .is_required = true},
    {"base_type", MEMBER_TEXT(Column, base_type), .is_required = true},
    {"is_string", MEMBER_FLAG(Column, is_string)},
    {"is_enum", MEMBER_FLAG(Column, is_enum)},
    {"is_generated", MEMBER_FLAG(Column, is_generated)},
    {"is_not_null", MEMBER_FLAG(Column, is_not_null)},
    {"needs_value", MEMBER_FLAG(Column, needs_value)},
    {"is_identity", MEMBER_FLAG(Column, is_identity)},
    {"has_loose_collation", MEMBER_FLAG(Column, has_loose_collation)},
    {"is_ours", MEMBER_FLAG(Column, is_ours)},
    {NULL, MEMBER_TEXT(Column, value)},
    {NULL, MEMBER_TEXT(Column, text)},
    {NULL, MEMBER_TEXT(Column, json)},
    {NULL, MEMBER_TEXT(Column, obstacle)},
    {NULL, MEMBER_TEXT(Column, field)},
    {NULL, MEMBER_TEXT(Column, parsed_type)},
    {},
};
static const Codec COLUMN_CODEC = {.name = "a column", .size = sizeof(Column), .members = COLUMN_MEMBERS};

static const Column TEXT_COLUMN = {.type = "text", .base_type = "text", .is_string = true};

static void column_free(void *column)
{
    codec_free(&COLUMN_CODEC, column);
}

GPtrArray *columns_new(void)
{
    return g_ptr_array_new_with_free_func(column_free);
}

void column_set_type(Column *column, const Column *like)
{
    if (!like)
        like = &TEXT_COLUMN;

    g_free(column->type);
    g_free(column->base_type);
    column->type = g_strdup(like->type);
    column->base_type = g_strdup(like->base_type);
    column->is_string = like->is_string;
    column->is_enum = like->is_enum;
}

void column_set_value(Column *column, char *value)
{
    g_free(column->value);
    g_free(column->text);
    g_free(column->json);

    column->value = value;
    column->text = g_strdup_printf("%s::text", value);
    column->json = g_strdup_printf("to_jsonb(%s)", value);
}

Column *columns_add(GPtrArray *columns, const char *name, const Column *like, char *value)
{
    Column *column = codec_new(&COLUMN_CODEC);
    column->name = g_strdup(name);
    column_set_type(column, like);
    if (value)
        column_set_value(column, value);

    g_ptr_array_add(columns, column);
    return column;
}

/* Runs SQL_DESCRIBE_COLUMNS or SQL_DESCRIBE_TYPES, and returns the columns that it describes. */
static GPtrArray *query_columns(Db *db, const char *pattern, const DbArg *args, GError **error)
{
    g_autofree char *sql = sql_template(pattern, "base_type", SQL_BASE_TYPE, "is_enum", SQL_IS_ENUM);
    json_auto_t *described = db_get_json(db, sql, args, error);
    if (!described)
        return NULL;

    g_autoptr(GPtrArray) columns = columns_new();
    if (!codec_read_list(&COLUMN_CODEC, columns, described, error))
        return NULL;

    columns_each (column, columns)
        column_set_value(column, sql_quote_ident(column->name));
    return g_steal_pointer(&columns);
}

GPtrArray *columns_of_table(Db *db, const char *relation, GError **error)
{
    return query_columns(db, SQL_DESCRIBE_COLUMNS, DB_ARGS(relation), error);
}

/* Adds the type of one of a result's columns to `types`, under `name`, in the form that SQL_DESCRIBE_TYPES takes. */
static void add_result_type(json_t *types, const PGresult *result, int index, const char *name)
{
    json_t *type = json_object();
    json_object_set_new(type, "name", json_string(name));
    json_object_set_new(type, "type", json_integer(PQftype(result, index)));
    json_object_set_new(type, "modifier", json_integer(PQfmod(result, index)));
    json_array_append_new(types, type);
}

GPtrArray *columns_of_query(Db *db, const char *sql, GError **error)
{
    g_autoptr(PGresult) result = db_describe(db, sql, error);
    if (!result)
        return NULL;

    json_auto_t *types = json_array();
    for (int i = 0; i < PQnfields(result); i++)
        add_result_type(types, result, i, PQfname(result, i));
    return query_columns(db, SQL_DESCRIBE_TYPES, DB_ARGS(types), error);
}

/* Returns the description of a result whose one column has `type`, which is text that a user has written. */
static PGresult *describe_declared_type(Db *db, const char *type, GError **error)
{
    /* Only a type's name passes as a regtype, so this check makes the text safe to put into a statement. */
    if (!db_exec(db, "SELECT $1::regtype", DB_ARGS(type), error))
        return NULL;

    /* A regtype forgets a modifier, such as the 20 of varchar(20). A statement's description has it. */
    g_autofree char *sql = g_strconcat("SELECT NULL::", type, NULL);
    return db_describe(db, sql, error);
}

GPtrArray *columns_of_declaration(Db *db, const json_t *declared, const char *setting, GError **error)
{
    json_auto_t *types = json_array();
    json_each_member (field, declaration, declared) {
        const char *type = json_text(declaration, "type");
        if (!type)
            continue;

        g_autoptr(GError) cause = NULL;
        g_autoptr(PGresult) result = describe_declared_type(db, type, &cause);
        if (!result) {
            g_autofree char *path = g_strconcat(setting, ".", field, NULL);
            error_set_setting_from_cause(error, cause, path, "has no type that the target knows");
            return NULL;
        }
        add_result_type(types, result, 0, field);
    }

    if (!json_array_size(types))
        return columns_new();
    return query_columns(db, SQL_DESCRIBE_TYPES, DB_ARGS(types), error);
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
    Column *found = columns_find_field(columns, field);
    if (!found)
        found = columns_find(columns, field);
    if (found)
        return found;

    json_auto_t *known_names = json_array();
    columns_each (column, columns)
        json_array_append_new(known_names, json_string(column->field ?: column->name));
    g_autofree char *hint = suggest_known_name(field, known_names);
    error_set_setting(error, setting, "names \"%s\", which no row has. %s", field, hint);
    return NULL;
}

Names *columns_list_names(const GPtrArray *columns)
{
    Names *names = json_array();
    columns_each (column, columns)
        json_array_append_new(names, json_string(column->name));
    return names;
}
