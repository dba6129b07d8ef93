#include "worker/load/transform/select_rows.h"

#include "common/config/path.h"
#include "common/db/sql.h"
#include "worker/load/staging/fields.h"
#include "worker/load/staging/layout.h"
#include "worker/load/staging/parsed_times.h"
#include "worker/load/staging/staging.h"
#include "worker/load/transform/change_events.h"
#include "worker/load/transform/json_columns.h"
#include "worker/load/transform/match_sql.h"
#include "worker/load/transform/partition_order.h"
#include "worker/load/transform/patch.h"
#include "worker/load/transform/route_key.h"
#include "worker/load/transform/select_rows.sql.h"
#include "worker/load/transform/tombstone.h"
#include "worker/load/transform/transform.h"

/* Returns a new array with a Column for each field that the batches have seen in the source's JSON records. */
static GPtrArray *list_json_columns(Rows *rows, GError **error)
{
    const TableLoad *load = rows->load;

    /* If no batch had a row, none has laid out staging's columns yet. */
    g_autoptr(Layout) layout = layout_get_or_create(load->staging, NULL, error);
    if (!layout)
        return NULL;
    g_autoptr(GPtrArray) staged = columns_of_table(load->db, load->staging->table, error);
    if (!staged)
        return NULL;

    /* With `into.row`, the collection's `columns` and `names` are about the inner rows, and not about these. */
    Records records = {
        .staged = staged,
        .seen = load->session->outcome->merged->field_kinds,
        .known = rows_advance_fields(rows),
        .is_from_source = !load->route->row_path,
        .merges_known_kinds = transform_is_wanted(load),
    };
    g_autoptr(GPtrArray) columns = fields_of_records(load, &records, error);
    if (!columns)
        return NULL;

    if (!parsed_times_attach(load, columns, error))
        return NULL;
    return g_steal_pointer(&columns);
}

/* Gives the rows the columns that they have in the source. */
static bool set_source_columns(Rows *rows, GError **error)
{
    GPtrArray *columns;
    if (load_is_json(rows->load))
        columns = list_json_columns(rows, error);
    else
        columns = fields_of_staging(rows->load, error);
    if (!columns)
        return false;

    rows_set_columns(rows, columns);
    return true;
}

/* Has each row carry the value of `column`, which is the collection's watermark number `index`, in a tag. The tag still
 * tells a key's newest version when a transform has dropped the column. */
static void tag_watermark(Rows *rows, const Column *column, size_t index)
{
    const Route *route = rows->load->route;
    bool is_spelled = load_watermark_is_spelled(rows->load, column->field);
    g_autofree char *tag = g_strdup_printf(ROWS_VERSION "%zu", index);

    if (is_spelled) {
        json_object_set_new(rows->tags, tag, json_string(column->text));
    } else {
        g_autofree char *staged_column = sql_quote_ident(column->field);
        json_object_set_new(rows->tags, tag, json_string(staged_column));
    }
    json_object_set_new(rows->versions, tag, json_boolean(is_spelled));

    bool is_column_of_table = !route->row_path && !route_changes_columns(route);
    if (is_column_of_table)
        json_array_append_new(rows->watermark, json_string(column->name));

    g_autofree char *traced = route_key_follow_field(rows->load, column->field);
    if (traced && !route->row_path)
        json_array_append_new(rows->traced_watermark, json_string(traced));
}

/* Tags the rows with each watermark that is one of their columns. Fails if JSON records have no such field. */
static bool tag_watermarks(Rows *rows, GError **error)
{
    /* A typed source has checked its own watermark, which need not be a column: xmin is not. */
    bool must_be_column = load_is_json(rows->load) && rows->count > 0;

    json_each (field, rows->load->collection->watermark) {
        g_autoptr(GError) problem = NULL;
        const Column *column = columns_require(rows->columns, json_string_value(field), "watermark", &problem);
        if (column) {
            tag_watermark(rows, column, field_index);
        } else if (must_be_column) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
    }
    return true;
}

/* Leaves out the rows that are not for this route: other routes' dead letters, tombstones that it has no key for,
 * and rows that fail its `match`. */
static bool filter_own_rows(Rows *rows, GError **error)
{
    const TableLoad *load = rows->load;
    if (load_is_replay(load)) {
        g_autofree char *is_own = sql_template(SQL_IS_OWN_DEAD_LETTER, "owner", load->owner);
        rows_filter(rows, is_own);
    }

    const char *is_bare_tombstone = tombstones_bare_condition(load);
    if (is_bare_tombstone && !tombstones_are_followed(load)) {
        g_autofree char *is_row = g_strconcat("NOT ", is_bare_tombstone, NULL);
        rows_filter(rows, is_row);
    }
    if (!load->route->match)
        return true;

    MatchSql request = {
        .match = load->route->match,
        .setting = "into.match",
        .value_if_empty = true,
        .is_partial = is_bare_tombstone,
    };
    g_autofree char *matches = match_sql_condition(rows, &request, error);
    if (!matches)
        return false;

    rows_filter(rows, matches);
    return true;
}

/* Returns the arguments for a jsonb_build_object() that copies the key's fields from a record. */
static char *list_key_members(const TableLoad *load)
{
    GString *list = g_string_new(NULL);
    json_each (field, load_key(load)) {
        g_autofree char *name = sql_quote_literal(json_string_value(field));
        sql_append(list, ", ", "%s, " STAGING_RECORD "->%s", name, name);
    }
    return g_string_free(list, false);
}

/* Adds a step that replaces each JSON record with the object that `into.row` points at. */
static void select_inner_rows(Rows *rows)
{
    /* The path was checked with the settings, so parsing it cannot fail. */
    g_autoptr(Path) path = path_parse(rows->load->route->row_path, PATH_BARE, "into.row", NULL);
    g_autofree char *steps = match_sql_steps(path->steps);
    g_autofree char *inner = g_strdup_printf("(" STAGING_RECORD " #> %s)", steps);

    g_autofree char *key_members = list_key_members(rows->load);
    g_autofree char *record = sql_template(SQL_INNER_ROW, "inner", inner, "is_tombstone", tombstone_condition(rows),
                                           "key_members", key_members);
    rows_select(rows, record);
}

/* Gives the rows the columns of the objects that `into.row` points at. The batches have noted only the fields of the
 * outer records, so this reads all rows. Fails if there are records, and none has a field at that place. */
static bool set_inner_columns(Rows *rows, GError **error)
{
    const TableLoad *load = rows->load;
    json_auto_t *seen = fields_list_kinds(load->db, rows->relation, error);
    if (!seen)
        return false;

    if (json_array_size(seen) == 0) {
        int64_t has_rows;
        if (!table_exec(load, &has_rows, error, SQL_HAS_ROWS, "rows", rows->relation))
            return false;
        if (has_rows)
            return fail_setting(error, "into.row", "points at no object in any record");
    }

    Records records = {
        .seen = seen,
        .known = rows_advance_fields(rows),
        .is_from_source = true,
        .merges_known_kinds = transform_is_wanted(load),
    };
    GPtrArray *columns = fields_of_records(load, &records, error);
    if (!columns)
        return false;

    rows_set_columns(rows, columns);
    return true;
}

/* Returns SQL for the text of each field of the source's key, with commas between. A field that no row has is NULL. */
static char *list_key_texts(const Rows *rows)
{
    GString *list = g_string_new(NULL);
    json_each (field, load_key(rows->load)) {
        const Column *column = columns_require(rows->columns, json_string_value(field), "key", NULL);
        if (column)
            sql_append(list, ", ", "%s", column->text);
        else
            sql_append(list, ", ", "NULL::text");
    }
    return g_string_free(list, false);
}

static bool order_partitions(Rows *rows, const Policy *policy, GError **error)
{
    g_autofree char *key_texts = list_key_texts(rows);
    return partition_order_apply(rows, policy, key_texts, error);
}

/* An event gets the values that it lacks from the one before it, so the order of the events must be settled first. */
static bool resolve_change_events(Rows *rows, const Table *table, const Policy *policy, GError **error)
{
    if (!order_partitions(rows, policy, error))
        return false;
    return change_events_resolve(rows, table, error);
}

/* Gives the rows the columns and tags that they have before any transform, by the route's `match`, `deleted` and
 * `row`. */
static bool select_source_rows(Rows *rows, const Table *table, const Policy *policy, GError **error)
{
    const TableLoad *load = rows->load;
    bool has_inner_rows = load->route->row_path != NULL;

    if (!set_source_columns(rows, error))
        return false;
    if (!tag_watermarks(rows, error))
        return false;
    if (has_inner_rows && !load_is_json(load))
        return fail_setting(error, "into.row", "needs a source of JSON records");
    if (load->stream->has_change_events && !resolve_change_events(rows, table, policy, error))
        return false;

    /* The watermarks, `match` and `deleted` are about the whole record, so they come before `row`. */
    if (!filter_own_rows(rows, error))
        return false;
    if (!tombstones_tag(rows, error))
        return false;
    if (has_inner_rows)
        select_inner_rows(rows);
    if (!tombstones_ignore_watermarks_if_lacking(rows, error))
        return false;
    if (has_inner_rows && !set_inner_columns(rows, error))
        return false;

    /* After a step that filters, Rows.count no longer says that the route has any rows. */
    if (rows->count > 0 && rows->columns->len == 0 && !rows->steps)
        return fail(error, ERROR_DATA, "the records have no fields");

    tombstones_drop_marker_column(rows);
    return true;
}

/* Whether the run may have several versions of a row, of which a transform might skip the newest. */
static bool may_skip_newest_version(const Rows *rows, const Policy *policy)
{
    const TableLoad *load = rows->load;
    if (policy->matching != MATCH_BY_KEY || !route_may_skip_rows(load->route) || rows->count == 0)
        return false;

    /* A key that is made of a transform's own columns cannot be told before the transform. */
    if (route_changes_columns(load->route) && load->route->key)
        return false;

    /* Dead letters, the rows of a snapshot and rows with a unique key are no versions of one another. */
    return !load_is_replay(load) && !policy_wants_unique_keys(load) && !route_key_is_unique_at_source(load);
}

/* Returns SQL for a short value that is equal only for rows of the source that agree in the text of every field. */
static char *hash_field_texts(const Rows *rows)
{
    g_autoptr(GString) texts = g_string_new(NULL);
    columns_each (column, rows->columns)
        sql_append(texts, ", ", "%s", column->text);
    return g_strdup_printf("sha256(textsend(ROW(%s)::text))", texts->str);
}

/* Leaves out every row that has a newer version in the run, and counts it as superseded.
 *
 * convert.h does that for all routes, but only after the transforms. If a run has an order as "open" and then as
 * "closed", the condition `status = 'open'` would by then have dropped the newer version, and the older would land. */
static bool drop_older_versions_before_transform(Rows *rows, GError **error)
{
    const TableLoad *load = rows->load;
    const char *older = scratch_table_name(load->session);
    g_autofree char *key = list_key_texts(rows);
    g_autofree char *newest_first = rows_newest_first_sql(rows);

    g_autofree char *row_hash = hash_field_texts(rows);
    if (!policy_merges_versions(load) && !rows_check_items_agree(rows, key, row_hash, error))
        return false;

    int64_t older_count;
    if (!table_exec(load, &older_count, error, SQL_LIST_OLDER_VERSIONS, "older", older, "rows", rows->relation, "key",
                    key, "newest_first", newest_first))
        return false;
    if (older_count == 0)
        return true;

    g_autofree char *is_newest = sql_template(SQL_IS_NEWEST_VERSION, "older", older);
    rows_filter(rows, is_newest);
    rows->count -= older_count;
    rows->superseded += older_count;
    return true;
}

/* Adds a text column with a constant value for each member of the route's `scope`. */
static bool add_scope_columns(Rows *rows, GError **error)
{
    json_each_member (name, value, rows->load->route->scope) {
        bool is_tenant = g_strcmp0(name, rows->load->route->schema_column) == 0;
        if (columns_find(rows->columns, name) || !sql_is_column_name(name))
            return fail_setting(error, is_tenant ? "into.schema_column" : "into.scope",
                                "names \"%s\", which is a column of the source or a reserved name. Choose another",
                                name);

        g_autofree char *literal = sql_quote_literal(json_string_value(value));
        columns_add(rows->columns, name, NULL, g_strdup_printf("%s::text", literal));
    }
    return true;
}

/* Sets Rows.key to the columns of the route's `scope`, followed by those of its key. Fails if the rows lack one. */
static bool set_key(Rows *rows, GError **error)
{
    const Route *route = rows->load->route;
    json_each_member (name, value, route->scope)
        json_array_append_new(rows->key, json_string(name));

    const char *setting = route->key ? "into.key" : "key";
    json_auto_t *key = route_key_find(rows->load);
    json_each (name, key) {
        const Column *column = columns_require(rows->columns, json_string_value(name), setting, error);
        if (!column)
            return false;
        json_add_text(rows->key, column->name);
    }
    return true;
}

bool select_rows_for_route(Rows *rows, const Table *table, const Policy *policy, GError **error)
{
    if (!select_source_rows(rows, table, policy, error))
        return false;

    if (!rows->load->stream->has_change_events && !order_partitions(rows, policy, error))
        return false;

    /* A typed source has every column in every row, so its patches are like any other rows. */
    if (policy->patches && load_is_json(rows->load) && !patches_fold(rows, error))
        return false;

    if (may_skip_newest_version(rows, policy) && !drop_older_versions_before_transform(rows, error))
        return false;

    g_autoptr(GPtrArray) source_columns = g_ptr_array_ref(rows->columns);
    g_autofree char *source_relation = g_strdup(rows->relation);
    if (!transform_rows(rows, error))
        return false;

    /* A transform that had no rows to go by has left the columns unknown. */
    if (!rows->columns)
        return true;

    if (!add_scope_columns(rows, error))
        return false;
    if (policy->matching == MATCH_BY_KEY && !set_key(rows, error))
        return false;
    return json_columns_settle(rows, table, source_columns, source_relation, error);
}
