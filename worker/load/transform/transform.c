#include "worker/load/transform/transform.h"

#include "common/db/sql.h"
#include "worker/host/allowed_paths.h"
#include "worker/interface/json_kind.h"
#include "worker/load/staging/fields.h"
#include "worker/load/table/cast.h"
#include "worker/load/transform/expression.h"
#include "worker/load/transform/transformer.h"

bool transform_is_wanted(const TableLoad *load)
{
    return load->route->stages->len > 0;
}

static char *setting_of(const TransformStage *stage, const char *member, const char *column)
{
    return g_strjoin(".", stage->setting_path, member, column, NULL);
}

static bool check_expressions(const TableLoad *load, const TransformStage *stage, const GPtrArray *columns,
                              bool complete, GError **error)
{
    g_autofree char *condition = setting_of(stage, "condition", NULL);
    if (stage->condition && !expression_check(load, columns, complete, stage->condition, true, condition, error))
        return false;
    json_each_member (column, text, stage->projection) {
        g_autofree char *setting = setting_of(stage, "projection", column);
        if (!expression_check(load, columns, complete, json_string_value(text), false, setting, error))
            return false;
    }
    return true;
}

/* The columns of the stage's shape. Unless `brought` is NULL, it must have each that has no default. */
static GPtrArray *list_shape(const TableLoad *load, const TransformStage *stage, const GPtrArray *brought,
                             GError **error)
{
    g_autofree char *setting = setting_of(stage, "shape", NULL);
    json_each_member (name, declared, brought ? stage->shape_columns : NULL)
        if (!json_get(declared, "default") && !columns_require(brought, name, setting, error))
            return NULL;
    return columns_of_declaration(load->db, stage->shape_columns, setting, error);
}

static void replace_columns(GPtrArray **columns, GPtrArray *others)
{
    g_ptr_array_unref(*columns);
    *columns = others;
}

bool transform_check(const TableLoad *load, GError **error)
{
    if (!transform_is_wanted(load) && !load->collection->declared_columns)
        return true;
    bool complete = !load_is_json(load);
    json_auto_t *known = json_object();
    g_autoptr(GPtrArray) columns = complete
                                       ? fields_of_staging(load, error)
                                       : fields_of_records(load, &(Records){.known = known, .is_sources = true}, error);
    if (!columns)
        return false;
    list_each (const TransformStage, stage, load->route->stages) {
        g_autofree char *setting = setting_of(stage, "transformer", NULL);
        const char *name = json_string_value(json_array_get(stage->transformer, 0));
        g_autofree char *program = name ? allowed_program_resolve(name, setting, error) : NULL;
        if ((name && !program) || !check_expressions(load, stage, columns, complete, error))
            return false;
        complete &= !name;
        if (name || stage->projection)
            replace_columns(&columns,
                            complete ? expression_describe(load, columns, stage->projection, error) : columns_new());
        if (columns && stage->shape_columns)
            replace_columns(&columns, list_shape(load, stage, complete ? columns : NULL, error));
        complete |= stage->shape_columns != NULL;
        if (!columns)
            return false;
    }
    return columns != NULL;
}

/* Each column under its name and in its own type, as a list to select. */
static char *list_typed(const GPtrArray *columns)
{
    GString *list = g_string_new(NULL);
    columns_each (column, columns) {
        g_autofree char *value = cast_checked(column, column);
        g_autofree char *name = sql_quote_ident(column->name);
        sql_append(list, ", ", "%s AS %s", value, name);
    }
    return g_string_free(list, false);
}

/* A tombstone has too few fields to be judged by. */
static void apply_condition(Rows *rows, const char *text)
{
    g_autofree char *typed = list_typed(rows->columns);
    g_autofree char *enclosed = expression_enclose(text);
    g_autofree char *condition = g_strdup_printf("CASE WHEN %s THEN true ELSE (SELECT %s FROM (SELECT %s) source) END",
                                                 json_text(rows->tags, ROWS_TOMBSTONE) ?: "false", enclosed, typed);
    rows_filter(rows, condition);
}

static bool apply_projection(Rows *rows, const json_t *projection, GError **error)
{
    g_autofree char *typed = list_typed(rows->columns);
    g_autofree char *list = expression_list(projection);
    rows_select(rows, typed);
    rows_select(rows, list);
    return rows_set_columns(rows, expression_describe(rows->load, rows->columns, projection, error));
}

static bool apply_shape(Rows *rows, const TransformStage *stage, GError **error)
{
    g_autoptr(GPtrArray) shape = list_shape(rows->load, stage, rows->columns, error);
    if (!shape)
        return false;
    g_autoptr(GString) list = g_string_new(NULL);
    columns_each (to, shape) {
        const json_t *declared = json_get(stage->shape_columns, to->name);
        Column *from = columns_find(rows->columns, to->name) ?: columns_find_field(rows->columns, to->name);
        if (from && from->is_json && json_get(declared, "default"))
            field_fill_absent(from, json_get(declared, "default"));
        from = from ?: columns_add(rows->columns, to->name, NULL, field_default_sql(declared));
        g_autofree char *value = cast_checked(from, to);
        sql_append(list, ", ", "%s AS %s", value, to->value);
    }
    rows_select(rows, list->str);
    return rows_set_columns(rows, g_steal_pointer(&shape));
}

/* With no record to tell the fields, an expression cannot be checked, nor its type known. */
static bool has_nothing_to_go_by(Rows *rows, bool *has_nothing, GError **error)
{
    int64_t has_rows = rows->count;
    bool is_inferred = load_is_json(rows->load) || route_has_transformer(rows->load->route);
    if (is_inferred && has_rows && rows->steps && rows->load->route->row_path &&
        !table_exec(rows->load, &has_rows, error, "SELECT EXISTS (SELECT FROM {{rows}} s)::integer", "rows",
                    rows->relation))
        return false;
    *has_nothing = is_inferred && !has_rows;
    return true;
}

static bool is_computed_with(const TransformStage *stage, const char *name)
{
    json_each_member (column, text, stage->projection)
        if (!expression_is_column(json_string_value(text), name) && expression_mentions(json_string_value(text), name))
            return true;
    return expression_mentions(stage->condition ?: "", name);
}

/* A field of several kinds is jsonb, in which even its strings would mean something else to an expression. */
static bool check_kinds(const TransformStage *stage, const GPtrArray *columns, GError **error)
{
    columns_each (column, columns)
        if (column->is_inferred && column->kinds & ~KIND_NESTED && strcmp(column->type, "jsonb") == 0 &&
            is_computed_with(stage, column->name))
            return fail_setting(
                error, "columns",
                "must give a type to \"%s\", which an expression uses, since it has values of several kinds",
                column->field);
    return true;
}

static bool apply_stage(Rows *rows, const TransformStage *stage, GError **error)
{
    if (!check_kinds(stage, rows->columns, error) || !check_expressions(rows->load, stage, rows->columns, true, error))
        return false;
    if (stage->condition)
        apply_condition(rows, stage->condition);
    g_autofree char *setting = setting_of(stage, "transformer", NULL);
    if ((stage->projection && !apply_projection(rows, stage->projection, error)) ||
        (stage->transformer && !transformer_run(rows, stage->transformer, setting, error)))
        return false;
    return !stage->shape_columns || (stage->transformer && !rows->count) || apply_shape(rows, stage, error);
}

bool transform_rows(Rows *rows, GError **error)
{
    bool has_nothing = false;
    if (transform_is_wanted(rows->load) && !has_nothing_to_go_by(rows, &has_nothing, error))
        return false;
    list_each (const TransformStage, stage, rows->load->route->stages) {
        if (!has_nothing && !apply_stage(rows, stage, error))
            return false;
        has_nothing |= stage->transformer && !rows->count;
    }
    if (has_nothing) {
        rows->skipped += rows->count;
        rows->count = 0;
        rows_set_columns(rows, NULL);
    }
    return true;
}
