#include "common/config/route.h"

#include "common/db/sql.h"

static const char *const MODE_NAMES[] = {
    [MODE_REPLACE] = "replace",         [MODE_MERGE] = "merge", [MODE_APPEND] = "append",
    [MODE_CREATE_ONLY] = "create_only", [MODE_PATCH] = "patch", [MODE_HISTORY] = "history",
};

static const char *const MISSING_NAMES[] = {
    [MISSING_KEEP] = "keep",
    [MISSING_DELETE] = "delete",
    [MISSING_MARK] = "mark",
};

static const Member STAGE_MEMBERS[] = {
    {"setting", MEMBER_TEXT(TransformStage, setting_path), .is_required = true},
    {"condition", MEMBER_TEXT(TransformStage, condition)},
    {"projection", MEMBER_OBJECT(TransformStage, projection)},
    {"keeps_others", MEMBER_FLAG(TransformStage, keeps_others)},
    {"transformer", MEMBER_NAMES(TransformStage, transformer)},
    {"columns", MEMBER_OBJECT(TransformStage, shape_columns)},
    {},
};

bool projection_keeps_others(const json_t *projection)
{
    return json_text_is(projection, PROJECTION_OTHERS, PROJECTION_OTHERS);
}

/* Turns the projection's member PROJECTION_OTHERS into a flag, so that every member that is left is a column. */
static bool decode_others(void *value, const json_t *json, GError **error)
{
    TransformStage *stage = value;
    if (!projection_keeps_others(stage->projection))
        return true;

    stage->keeps_others = true;
    json_replace(&stage->projection, json_copy(stage->projection));
    json_object_del(stage->projection, PROJECTION_OTHERS);
    return true;
}

static const Codec STAGE_CODEC = {"a transform", sizeof(TransformStage), STAGE_MEMBERS,
                                  .finish_decoding = decode_others};

static const Member PARTNER_MEMBERS[] = {
    {"collection", MEMBER_TEXT(TwoWayPartner, collection), .is_required = true},
    {"table", MEMBER_TEXT(TwoWayPartner, table)},
    {"removes", MEMBER_FLAG(TwoWayPartner, removes)},
    {"id_field", MEMBER_TEXT(TwoWayPartner, id_field)},
    {"version_field", MEMBER_TEXT(TwoWayPartner, version_field)},
    {},
};
const Codec TWO_WAY_PARTNER_CODEC = {"a two-way partner", sizeof(TwoWayPartner), PARTNER_MEMBERS};

static const Member ROUTE_MEMBERS[] = {
    {"setting", MEMBER_TEXT(Route, setting_path), .is_required = true},
    {"schema", MEMBER_TEXT(Route, schema), .is_required = true},
    {"table", MEMBER_TEXT(Route, table), .is_required = true},
    {"mode", MEMBER_CHOICE(Route, mode, MODE_NAMES)},
    {"missing", MEMBER_CHOICE(Route, missing, MISSING_NAMES)},
    {"key", MEMBER_NAMES(Route, key)},
    {"match", MEMBER_OBJECT(Route, match)},
    {"deleted", MEMBER_OBJECT(Route, tombstones)},
    {"row", MEMBER_TEXT(Route, row_path)},
    {"scope", MEMBER_OBJECT(Route, scope)},
    {"stages", MEMBER_LIST(Route, stages, STAGE_CODEC)},
    {"twin", MEMBER_STRUCT(Route, two_way, TWO_WAY_PARTNER_CODEC)},
    {"is_shared", MEMBER_FLAG(Route, is_shared)},
    {"allow_shrink", MEMBER_FLAG(Route, allow_shrink)},
    {"is_of_set", MEMBER_FLAG(Route, is_of_set)},
    {"schema_column", MEMBER_TEXT(Route, schema_column)},
    {"indexes", MEMBER_FLAG(Route, copies_indexes)},
    {"children", MEMBER_LIST(Route, children, ROUTE_CODEC)},
    {"unnest", MEMBER_TEXT(Route, unnest)},
    {},
};
const Codec ROUTE_CODEC = {"a route", sizeof(Route), ROUTE_MEMBERS};

bool route_keeps_history(const Route *route)
{
    return route->mode == MODE_HISTORY;
}

bool route_removes_missing(const Route *route)
{
    return route->mode == MODE_REPLACE || route->missing == MISSING_DELETE || route->missing == MISSING_MARK;
}

bool route_removes_rows(const Route *route)
{
    return route_removes_missing(route) || route->tombstones;
}

bool route_changes_columns(const Route *route)
{
    list_each (const TransformStage, stage, route->stages)
        if (stage->projection || stage->transformer || stage->shape_columns)
            return true;
    return false;
}

bool route_names_column(const Route *route, const char *name)
{
    list_each (const TransformStage, stage, route->stages) {
        bool lists_all_columns =
            stage->transformer || stage->shape_columns || (stage->projection && !stage->keeps_others);
        if (lists_all_columns || json_get(stage->projection, name))
            return true;
    }
    return json_get(route->scope, name) != NULL;
}

bool route_mentions(const Route *route, const char *name)
{
    list_each (const TransformStage, stage, route->stages) {
        if (stage->condition && sql_mentions(stage->condition, name))
            return true;

        /* An expression that is only the name passes the column on, whatever its type. */
        json_each_member (column, value, stage->projection) {
            const char *expression = json_string_value(value);
            if (expression && strcmp(expression, name) != 0 && sql_mentions(expression, name))
                return true;
        }
    }
    return false;
}

bool route_has_transformer(const Route *route)
{
    list_each (const TransformStage, stage, route->stages)
        if (stage->transformer)
            return true;
    return false;
}

bool route_may_skip_rows(const Route *route)
{
    list_each (const TransformStage, stage, route->stages)
        if (stage->condition || stage->transformer)
            return true;
    return false;
}
