#include "worker/load/transform/transform.h"

#include "common/db/sql.h"
#include "worker/host/allowed_paths.h"
#include "worker/interface/json_kind.h"
#include "worker/load/staging/fields.h"
#include "worker/load/table/cast.h"
#include "worker/load/transform/enum_casts.h"
#include "worker/load/transform/expression.h"
#include "worker/load/transform/tombstone.h"
#include "worker/load/transform/transform.sql.h"
#include "worker/load/transform/transformer.h"

bool transform_is_wanted(const TableLoad *load)
{
    return load->route->stages->len > 0;
}

/* Returns the path of one of a stage's settings, as "into.2.condition". Newly allocated. */
static char *name_setting(const TransformStage *stage, const char *member)
{
    return g_strconcat(stage->setting_path, ".", member, NULL);
}

/* Fails unless the stage's condition and every expression of its projection are valid for `row`. */
static bool check_expressions(Db *db, const TransformStage *stage, ExpressionRow row, GError **error)
{
    if (stage->condition) {
        g_autofree char *setting = name_setting(stage, "condition");
        if (!expression_check_condition(db, row, stage->condition, setting, error))
            return false;
    }

    json_each_member (column, expression, stage->projection) {
        g_autofree char *setting = g_strconcat(stage->setting_path, ".projection.", column, NULL);
        if (!expression_check_value(db, row, json_string_value(expression), setting, error))
            return false;
    }
    return true;
}

/* A stage whose expressions have been fitted to the columns that it gets. It owns only those expressions. */
typedef TransformStage FittedStage;

static void fitted_stage_clear(FittedStage *stage)
{
    g_free(stage->condition);
    json_decref(stage->projection);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FittedStage, fitted_stage_clear)

/* Sets `*fitted` to the stage with the casts that its enums need. Fails unless its expressions are valid for `row`. */
static bool fit_stage(Db *db, const TransformStage *stage, ExpressionRow row, FittedStage *fitted, GError **error)
{
    *fitted = *stage;
    fitted->condition = NULL;
    fitted->projection = stage->projection ? json_object() : NULL;

    if (stage->condition) {
        fitted->condition = enum_casts_add(db, row.columns, stage->condition, error);
        if (!fitted->condition)
            return false;
    }

    json_each_member (column, given, stage->projection) {
        g_autofree char *expression = enum_casts_add(db, row.columns, json_string_value(given), error);
        if (!expression)
            return false;
        json_object_set_new(fitted->projection, column, json_string(expression));
    }
    return check_expressions(db, fitted, row, error);
}

/* Fails unless `columns` has every column of the stage's shape that has no default. */
static bool check_shape_is_filled(const TransformStage *stage, const GPtrArray *columns, GError **error)
{
    g_autofree char *setting = name_setting(stage, "shape");
    json_each_member (name, declaration, stage->shape_columns) {
        if (json_get(declaration, "default"))
            continue;
        if (!columns_require(columns, name, setting, error))
            return false;
    }
    return true;
}

/* Returns a new array of the Columns of the stage's shape. Fails if the target does not know one of their types. */
static GPtrArray *describe_shape(Db *db, const TransformStage *stage, GError **error)
{
    g_autofree char *setting = name_setting(stage, "shape");
    return columns_of_declaration(db, stage->shape_columns, setting, error);
}

/* What is known of the rows' columns at some point among the stages, before any row has been read. */
typedef struct {
    GPtrArray *columns;
    bool is_complete; /* false for JSON records and for a transformer's answers, whose fields only the rows can tell */
} KnownColumns;

static void known_columns_clear(KnownColumns *known)
{
    g_clear_pointer(&known->columns, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KnownColumns, known_columns_clear)

/* Takes over `columns`. */
static void known_columns_replace(KnownColumns *known, GPtrArray *columns, bool is_complete)
{
    known_columns_clear(known);
    *known = (KnownColumns){.columns = columns, .is_complete = is_complete};
}

/* Sets `*known` to the source's columns. Of JSON records, only the fields that are declared or in the key are known. */
static bool predict_source_columns(const TableLoad *load, KnownColumns *known, GError **error)
{
    if (load_is_json(load)) {
        json_auto_t *no_fields = json_object();
        Records records = {.known = no_fields, .is_from_source = true};
        *known = (KnownColumns){.columns = fields_of_records(load, &records, error), .is_complete = false};
    } else {
        *known = (KnownColumns){.columns = fields_of_staging(load, error), .is_complete = true};
    }
    return known->columns != NULL;
}

/* Returns a new {column: SQL} with every column that the stage's projection makes of `columns`. One that it replaces
 * keeps its place, and those that it adds come last. */
static json_t *spell_out_projection(const TransformStage *stage, const GPtrArray *columns)
{
    json_t *projection = json_object();
    if (stage->keeps_others) {
        columns_each (column, columns) {
            g_autofree char *name = sql_quote_ident(column->name);
            json_object_set_new(projection, column->name, json_string(name));
        }
    }

    json_object_update(projection, stage->projection);
    return projection;
}

/* Changes `*known` from the columns that go into a stage to those that come out. Fails if they do not fill the
 * stage's shape. */
static bool predict_stage_columns(Db *db, const TransformStage *stage, KnownColumns *known, GError **error)
{
    /* The types of a projection's columns follow from those of its input, so they are known only if those are. */
    if (stage->transformer || (stage->projection && !known->is_complete)) {
        known_columns_replace(known, columns_new(), false);
    } else if (stage->projection) {
        json_auto_t *projection = spell_out_projection(stage, known->columns);
        GPtrArray *projected = expression_describe_projection(db, known->columns, projection, error);
        if (!projected)
            return false;
        known_columns_replace(known, projected, true);
    }

    if (!stage->shape_columns)
        return true;
    if (known->is_complete && !check_shape_is_filled(stage, known->columns, error))
        return false;

    GPtrArray *shape = describe_shape(db, stage, error);
    if (!shape)
        return false;
    known_columns_replace(known, shape, true);
    return true;
}

/* Fails if the stage has a transformer that this worker does not have, or may not run. */
static bool check_transformer(const TransformStage *stage, GError **error)
{
    const char *program = json_string_value(json_array_get(stage->transformer, 0));
    if (!program)
        return true;

    g_autofree char *setting = name_setting(stage, "transformer");
    g_autofree char *path = allowed_program_resolve(program, setting, error);
    return path != NULL;
}

bool transform_check(const TableLoad *load, GError **error)
{
    if (!transform_is_wanted(load) && !load->collection->declared_columns)
        return true;

    /* Listing the source's columns also checks the collection's `columns`. */
    g_auto(KnownColumns) known = {0};
    if (!predict_source_columns(load, &known, error))
        return false;

    list_each (const TransformStage, stage, load->route->stages) {
        if (!check_transformer(stage, error))
            return false;

        ExpressionRow row = {.columns = known.columns, .is_complete = known.is_complete};
        g_auto(FittedStage) fitted = {0};
        if (!fit_stage(load->db, stage, row, &fitted, error))
            return false;
        if (!predict_stage_columns(load->db, &fitted, &known, error))
            return false;
    }
    return true;
}

/* Returns a select list that gives each column under its name and in its own type, which is how a user's expression
 * expects it. In staging, a column may still be a field within a JSON record. */
static char *list_typed_columns(const GPtrArray *columns)
{
    GString *list = g_string_new(NULL);
    columns_each (column, columns) {
        g_autofree char *value = cast_checked(column, column);
        g_autofree char *name = sql_quote_ident(column->name);
        sql_append(list, ", ", "%s AS %s", value, name);
    }
    return g_string_free(list, false);
}

/* Adds a step that leaves out the rows that do not meet the user's `condition`. Tombstones all stay. */
static void apply_condition(Rows *rows, const char *condition)
{
    g_autofree char *columns = list_typed_columns(rows->columns);
    g_autofree char *enclosed = expression_enclose(condition);
    g_autofree char *is_kept = sql_template(SQL_MEETS_CONDITION, "is_tombstone", tombstone_condition(rows), "condition",
                                            enclosed, "columns", columns);
    rows_filter(rows, is_kept);
}

/* Adds two steps: one gives the columns their types, and the next computes the projection from them. */
static bool apply_projection(Rows *rows, const TransformStage *stage, GError **error)
{
    json_auto_t *projection = spell_out_projection(stage, rows->columns);
    g_autofree char *typed_columns = list_typed_columns(rows->columns);
    rows_select(rows, typed_columns);

    g_autofree char *expressions = expression_list_projection(projection);
    rows_select(rows, expressions);

    GPtrArray *projected = expression_describe_projection(rows->load->db, rows->columns, projection, error);
    if (!projected)
        return false;
    rows_set_columns(rows, projected);
    return true;
}

/* Returns the column of `rows` that fills the shape's column `name`. If the rows have none, a constant one with the
 * default of `declaration` is added to them. A JSON field is made to take that default in the records that lack it. */
static const Column *find_column_for_shape(Rows *rows, const char *name, const json_t *declaration)
{
    Column *column = columns_find(rows->columns, name);
    if (!column)
        column = columns_find_field(rows->columns, name);
    if (!column)
        return columns_add(rows->columns, name, NULL, field_default_sql(declaration));

    const json_t *default_value = json_get(declaration, "default");
    if (column->is_json && default_value)
        field_fill_absent(column, default_value);
    return column;
}

/* Adds a step that selects exactly the columns of the stage's shape, each cast to its declared type. */
static bool apply_shape(Rows *rows, const TransformStage *stage, GError **error)
{
    if (!check_shape_is_filled(stage, rows->columns, error))
        return false;
    GPtrArray *shape = describe_shape(rows->load->db, stage, error);
    if (!shape)
        return false;

    g_autoptr(GString) list = g_string_new(NULL);
    columns_each (to, shape) {
        const Column *from = find_column_for_shape(rows, to->name, json_get(stage->shape_columns, to->name));
        g_autofree char *value = cast_checked(from, to);
        sql_append(list, ", ", "%s AS %s", value, to->value);
    }

    rows_select(rows, list->str);
    rows_set_columns(rows, shape);
    return true;
}

/* Whether the stage computes with the column `name`, and does not merely pass it on. */
static bool computes_with(const TransformStage *stage, const char *name)
{
    json_each_member (column, member, stage->projection) {
        const char *expression = json_string_value(member);
        if (!expression_is_column(expression, name) && expression_mentions(expression, name))
            return true;
    }

    const char *condition = stage->condition ?: "";
    return expression_mentions(condition, name);
}

/* Whether a column was inferred to be jsonb because its field has values of several kinds, such as 1 and "a". A field
 * that has only arrays and objects is jsonb too, but rightly so. */
static bool has_mixed_kinds(const Column *column)
{
    bool has_scalars = (column->kinds & ~KIND_NESTED) != 0;
    return column->is_inferred && has_scalars && strcmp(column->type, "jsonb") == 0;
}

/* Fails if the stage computes with a field of mixed kinds. As jsonb, even the field's strings would mean something else
 * to the expression than they did while the field was text. */
static bool check_no_mixed_kinds(const TransformStage *stage, const GPtrArray *columns, GError **error)
{
    columns_each (column, columns)
        if (has_mixed_kinds(column) && computes_with(stage, column->name))
            return fail_setting(
                error, "columns",
                "must give a type to \"%s\", which an expression uses, since it has values of several kinds",
                column->field);
    return true;
}

/* Whether the stage's transformer has answered with no row at all, so that its columns cannot be inferred. */
static bool transformer_gave_nothing(const Rows *rows, const TransformStage *stage)
{
    return stage->transformer && rows->count == 0;
}

static bool apply_stage(Rows *rows, const TransformStage *stage, GError **error)
{
    /* transform_check() may have had to guess at the columns. Now they are known. */
    if (!check_no_mixed_kinds(stage, rows->columns, error))
        return false;
    ExpressionRow row = {.columns = rows->columns, .is_complete = true};
    g_auto(FittedStage) fitted = {0};
    if (!fit_stage(rows->load->db, stage, row, &fitted, error))
        return false;

    if (fitted.condition)
        apply_condition(rows, fitted.condition);
    if (fitted.projection && !apply_projection(rows, &fitted, error))
        return false;
    if (stage->transformer) {
        g_autofree char *setting = name_setting(stage, "transformer");
        if (!transformer_run(rows, stage->transformer, setting, error))
            return false;
    }

    if (stage->shape_columns && !transformer_gave_nothing(rows, stage))
        return apply_shape(rows, stage, error);
    return true;
}

/* Sets `*can_tell` unless the route's columns are inferred from rows, and it has none. With no record to show the
 * fields, an expression cannot be checked, nor its type known. */
static bool can_tell_columns(const Rows *rows, bool *can_tell, GError **error)
{
    const TableLoad *load = rows->load;
    bool is_inferred = load_is_json(load) || route_has_transformer(load->route);
    if (!is_inferred) {
        *can_tell = true;
        return true;
    }

    /* With `into.row`, the fields come only from the records that this route takes, and Rows.count has them all. */
    int64_t has_rows = rows->count > 0;
    bool may_take_none = rows->steps && load->route->row_path;
    if (has_rows && may_take_none && !table_exec(load, &has_rows, error, SQL_HAS_ROWS, "rows", rows->relation))
        return false;

    *can_tell = has_rows != 0;
    return true;
}

/* Leaves `rows` with no row and with unknown columns. Any that were still counted are those of other routes. */
static void give_up_columns(Rows *rows)
{
    rows->skipped += rows->count;
    rows->count = 0;
    rows_set_columns(rows, NULL);
}

bool transform_rows(Rows *rows, GError **error)
{
    if (!transform_is_wanted(rows->load))
        return true;

    bool can_tell;
    if (!can_tell_columns(rows, &can_tell, error))
        return false;
    if (!can_tell) {
        give_up_columns(rows);
        return true;
    }

    list_each (const TransformStage, stage, rows->load->route->stages) {
        if (!apply_stage(rows, stage, error))
            return false;

        if (transformer_gave_nothing(rows, stage)) {
            give_up_columns(rows);
            return true;
        }
    }
    return true;
}
