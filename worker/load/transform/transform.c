#include "worker/load/transform/transform.h"

#include "common/config/route_settings.h"
#include "common/db/sql.h"
#include "worker/host/allowed_paths.h"
#include "worker/interface/json_kind.h"
#include "worker/load/staging/fields.h"
#include "worker/load/table/cast.h"
#include "worker/load/transform/expression.h"
#include "worker/load/transform/transformer.h"

static const json_t *stages_of(const TargetSession *load)
{
    return json_get(load->into, "stages");
}

bool transform_is_wanted(const TargetSession *load)
{
    return json_array_size(stages_of(load)) > 0;
}

static bool any_stage_has(const TargetSession *load, const char *member)
{
    json_each (stage, stages_of(load))
        if (json_get(stage, member))
            return true;
    return false;
}

bool transform_has_program(const TargetSession *load)
{
    return any_stage_has(load, "transformer");
}

bool transform_may_skip(const TargetSession *load)
{
    return any_stage_has(load, "condition") || transform_has_program(load);
}

/* The column that is `name` unchanged after a stage, or NULL. Any other expression might make two keys one. */
static const char *follow_column(const json_t *stage, const char *name)
{
    json_each_member (column, text, json_get(stage, "projection"))
        if (expression_is_column(json_string_value(text), name))
            return column;
    bool is_dropped = json_get(stage, "columns") && !json_get(json_get(stage, "columns"), name);
    return json_get(stage, "projection") || json_get(stage, "transformer") || is_dropped ? NULL : name;
}

char *transform_follow_field(const TargetSession *load, const char *field)
{
    g_autofree char *first = field_column_name(load->settings, field);
    const char *name = first;
    json_each (stage, stages_of(load)) {
        name = follow_column(stage, name);
        if (!name)
            return NULL;
    }
    return g_strdup(name);
}

json_t *transform_find_key(const TargetSession *load)
{
    if (json_get(load->into, "key") || !route_changes_columns(load->into))
        return json_deep_copy(json_get(load->into, "key") ?: load_key(load)) ?: json_array();

    json_auto_t *key = json_array();
    json_each (field, load_key(load)) {
        g_autofree char *name = transform_follow_field(load, json_string_value(field));
        if (!name)
            return json_array();
        json_array_append_new(key, json_string(name));
    }
    return g_steal_pointer(&key);
}

static char *setting_of(const json_t *stage, const char *member, const char *column)
{
    return g_strjoin(".", json_text(stage, "setting"), member, column, NULL);
}

static bool check_expressions(const TargetSession *load, const json_t *stage, const GPtrArray *columns, bool complete,
                              GError **error)
{
    g_autofree char *condition = setting_of(stage, "condition", NULL);
    if (json_get(stage, "condition") &&
        !expression_check(load, columns, complete, json_text(stage, "condition"), true, condition, error))
        return false;
    json_each_member (column, text, json_get(stage, "projection")) {
        g_autofree char *setting = setting_of(stage, "projection", column);
        if (!expression_check(load, columns, complete, json_string_value(text), false, setting, error))
            return false;
    }
    return true;
}

/* The columns of the stage's shape. Unless `brought` is NULL, it must have each that has no default. */
static GPtrArray *list_shape(const TargetSession *load, const json_t *stage, const GPtrArray *brought, GError **error)
{
    g_autofree char *setting = setting_of(stage, "shape", NULL);
    json_each_member (name, declared, brought ? json_get(stage, "columns") : NULL)
        if (!json_get(declared, "default") && !columns_require(brought, name, setting, error))
            return NULL;
    return columns_of_declaration(load, json_get(stage, "columns"), setting, error);
}

static void replace_columns(GPtrArray **columns, GPtrArray *others)
{
    g_ptr_array_unref(*columns);
    *columns = others;
}

bool transform_check(const TargetSession *load, GError **error)
{
    if (!transform_is_wanted(load) && !json_get(load->settings, "columns"))
        return true;
    bool complete = !load_is_json(load);
    json_auto_t *known = json_object();
    g_autoptr(GPtrArray) columns = complete
                                       ? fields_of_staging(load, error)
                                       : fields_of_records(load, &(Records){.known = known, .is_sources = true}, error);
    json_each (stage, columns ? stages_of(load) : NULL) {
        g_autofree char *setting = setting_of(stage, "transformer", NULL);
        const char *name = json_string_value(json_array_get(json_get(stage, "transformer"), 0));
        g_autofree char *program = name ? allowed_program_resolve(name, setting, error) : NULL;
        if ((name && !program) || !check_expressions(load, stage, columns, complete, error))
            return false;
        complete &= !name;
        if (name || json_get(stage, "projection"))
            replace_columns(&columns, complete
                                          ? expression_describe(load, columns, json_get(stage, "projection"), error)
                                          : columns_new());
        if (columns && json_get(stage, "columns"))
            replace_columns(&columns, list_shape(load, stage, complete ? columns : NULL, error));
        complete |= json_get(stage, "columns") != NULL;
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

static bool apply_shape(Rows *rows, const json_t *stage, GError **error)
{
    g_autoptr(GPtrArray) shape = list_shape(rows->load, stage, rows->columns, error);
    if (!shape)
        return false;
    g_autoptr(GString) list = g_string_new(NULL);
    columns_each (to, shape) {
        const json_t *declared = json_get(json_get(stage, "columns"), to->name);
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
    bool is_inferred = load_is_json(rows->load) || transform_has_program(rows->load);
    if (is_inferred && has_rows && rows->steps && json_get(rows->load->into, "row") &&
        !target_exec(rows->load, &has_rows, error, "SELECT EXISTS (SELECT FROM {{rows}} s)::integer", "rows",
                     rows->relation))
        return false;
    *has_nothing = is_inferred && !has_rows;
    return true;
}

static bool is_computed_with(const json_t *stage, const char *name)
{
    json_each_member (column, text, json_get(stage, "projection"))
        if (!expression_is_column(json_string_value(text), name) && expression_mentions(json_string_value(text), name))
            return true;
    return expression_mentions(json_text(stage, "condition") ?: "", name);
}

/* A field of several kinds is jsonb, in which even its strings would mean something else to an expression. */
static bool check_kinds(const json_t *stage, const GPtrArray *columns, GError **error)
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

static bool apply_stage(Rows *rows, const json_t *stage, GError **error)
{
    if (!check_kinds(stage, rows->columns, error) || !check_expressions(rows->load, stage, rows->columns, true, error))
        return false;
    if (json_get(stage, "condition"))
        apply_condition(rows, json_text(stage, "condition"));
    g_autofree char *setting = setting_of(stage, "transformer", NULL);
    if ((json_get(stage, "projection") && !apply_projection(rows, json_get(stage, "projection"), error)) ||
        (json_get(stage, "transformer") && !transformer_run(rows, json_get(stage, "transformer"), setting, error)))
        return false;
    return !json_get(stage, "columns") || (json_get(stage, "transformer") && !rows->count) ||
           apply_shape(rows, stage, error);
}

bool transform_rows(Rows *rows, GError **error)
{
    bool has_nothing = false;
    if (transform_is_wanted(rows->load) && !has_nothing_to_go_by(rows, &has_nothing, error))
        return false;
    json_each (stage, stages_of(rows->load)) {
        if (!has_nothing && !apply_stage(rows, stage, error))
            return false;
        has_nothing |= json_get(stage, "transformer") && !rows->count;
    }
    if (has_nothing) {
        rows->skipped += rows->count;
        rows->count = 0;
        rows_set_columns(rows, NULL);
    }
    return true;
}
