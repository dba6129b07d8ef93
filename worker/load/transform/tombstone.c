#include "worker/load/transform/tombstone.h"

#include "common/config/match.h"
#include "worker/interface/json_kind.h"
#include "worker/interface/row.h"
#include "worker/load/transform/match_sql.h"
#include "worker/load/transform/route_key.h"
#include "worker/load/transform/tombstone.sql.h"

bool tombstones_are_followed(const TableLoad *load)
{
    if (!load_tombstones(load))
        return false;
    if (load->route->tombstones)
        return true;

    json_auto_t *key = route_key_find(load);
    return json_array_size(key) > 0 && load->route->mode != MODE_APPEND;
}

const char *tombstones_bare_condition(const TableLoad *load)
{
    const Stream *stream = load->stream;
    if (!stream->tombstones)
        return NULL;
    if (!stream->tombstone_field)
        return SQL_IS_MARKED_AS_TOMBSTONE;

    /* A ROW_DELETE is always staged whole. */
    bool may_have_any =
        load->session->outcome->merged->has_untyped_rows || load->route->match || load->route->tombstones;
    if (strcmp(stream->tombstone_field, ROW_TOMBSTONE) == 0 && may_have_any)
        return SQL_IS_MARKED_AS_TOMBSTONE;
    return NULL;
}

/* Tags the rows that have a value for the stream's `tombstone_field`. Mostly none has, and with no tag a first load can
 * take the staged rows as they are. */
static void tag_by_field(Rows *rows)
{
    const char *is_bare = tombstones_bare_condition(rows->load);
    if (is_bare) {
        json_object_set_new(rows->tags, ROWS_TOMBSTONE, json_string(is_bare));
        return;
    }

    const Column *marker = columns_find_field(rows->columns, rows->load->stream->tombstone_field);
    if (marker && marker->kinds != KIND_NULL)
        json_object_set_new(rows->tags, ROWS_TOMBSTONE, json_sprintf("(nullif(%s, '') IS NOT NULL)", marker->text));
}

bool tombstones_tag(Rows *rows, GError **error)
{
    const TableLoad *load = rows->load;
    if (!tombstones_are_followed(load))
        return true;

    /* A source marks its own tombstones with a time, and may give the other rows "" there in place of null. */
    bool is_sources_own_match = !load->route->tombstones;
    if (is_sources_own_match && load->stream->tombstone_field) {
        tag_by_field(rows);
        return true;
    }

    MatchSql request = {
        .match = load_tombstones(load),
        .setting = "into.deleted",
        .value_if_empty = false,
        .empty_text_is_null = is_sources_own_match,
    };
    g_autofree char *is_tombstone = match_sql_condition(rows, &request, error);
    if (!is_tombstone)
        return false;

    /* `into.deleted` adds to the source's bare tombstones. Taken for rows, those would empty every field. */
    const char *is_bare = tombstones_bare_condition(load);
    if (is_bare && !is_sources_own_match)
        json_object_set_new(rows->tags, ROWS_TOMBSTONE, json_sprintf("(%s OR %s)", is_tombstone, is_bare));
    else
        json_object_set_new(rows->tags, ROWS_TOMBSTONE, json_string(is_tombstone));
    return true;
}

bool tombstones_are_tagged(const Rows *rows)
{
    return json_get(rows->tags, ROWS_TOMBSTONE) != NULL;
}

const char *tombstone_condition(const Rows *rows)
{
    if (!tombstones_are_tagged(rows))
        return "false";
    return json_text(rows->tags, ROWS_TOMBSTONE);
}

bool tombstones_ignore_watermarks_if_lacking(Rows *rows, GError **error)
{
    if (json_object_size(rows->versions) == 0 || !tombstones_are_tagged(rows))
        return true;

    const char *first_tag = json_object_iter_key(json_object_iter(rows->versions));
    int64_t is_lacking;
    if (!table_exec(rows->load, &is_lacking, error, SQL_HAS_TOMBSTONE_WITHOUT_WATERMARK, "rows", rows->relation,
                    "watermark", json_text(rows->tags, first_tag), "is_tombstone", tombstone_condition(rows)))
        return false;

    if (is_lacking)
        json_object_clear(rows->versions);
    return true;
}

void tombstones_drop_marker_column(Rows *rows)
{
    /* With `into.row`, the match is about the outer record, and the columns come from the inner one. */
    const TableLoad *load = rows->load;
    if (!load_is_json(load) || load->route->row_path)
        return;

    /* tombstones_tag() has parsed the same match, so this cannot fail. */
    g_autoptr(GPtrArray) conditions = match_parse(load_tombstones(load), PATH_BARE, "into.deleted", NULL);
    if (conditions->len != 1)
        return;

    const Condition *condition = conditions->pdata[0];
    bool is_top_level_field = condition->path->steps[1] == NULL;
    if (condition->test != MATCH_PRESENT || !is_top_level_field)
        return;

    Column *marker = columns_find_field(rows->columns, condition->path->steps[0]);
    if (marker)
        g_ptr_array_remove(rows->columns, marker);
}
