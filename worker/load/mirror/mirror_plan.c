#include "worker/load/mirror/mirror_plan.h"

#include "common/config/mask.h"
#include "worker/load/mirror/mirror_plan.sql.h"
#include "worker/load/table/policy.h"
#include "worker/load/transform/choose_policy.h"
#include "worker/load/transform/route_key.h"
#include "worker/load/transform/transform.h"

const char MIRROR_COMPLETE_READ_NOTICE[] =
    "Only a complete read could tell which rows have left the source, so all rows "
    "were read. With into.missing: keep, such rows stay.";

void search_clear(Search *search)
{
    json_decref(search->key);
    json_decref(search->watermarks);
}

/* Returns {column: source field} for the table's key, or NULL if a transform computes a part of it. */
static json_t *trace_key(const TableLoad *load, const json_t *key)
{
    json_auto_t *traced = json_object();
    json_auto_t *fields = stream_list_column_names(load->stream);
    json_each (item, fields) {
        const char *field = json_string_value(item);
        g_autofree char *column = route_key_follow_field(load, field);
        bool is_named_as_field = !route_changes_columns(load->route) && json_has_text(key, field);
        if (column && (is_named_as_field || json_has_text(key, column)))
            json_object_set(traced, column, item);
    }
    return json_object_size(traced) == json_array_size(key) ? g_steal_pointer(&traced) : NULL;
}

/* Returns {column: source field} for `fields`, or NULL if one of them does not reach the table as it is. */
static json_t *trace_fields(const TableLoad *load, const Names *fields)
{
    json_auto_t *traced = json_object();
    json_each (field, fields) {
        g_autofree char *column = route_key_follow_field(load, json_string_value(field));
        if (!column)
            return NULL;
        json_object_set(traced, column, field);
    }
    return g_steal_pointer(&traced);
}

/* Whether every one of the source's fields `wanted` is a part of `traced_key`. */
static bool has_all_fields(const json_t *traced_key, const Names *wanted)
{
    json_auto_t *fields = json_array();
    json_each_member (column, field, traced_key)
        json_array_append(fields, field);
    return json_has_all_texts(fields, wanted);
}

static bool covers_source_key(const TableLoad *load, const json_t *traced_key)
{
    return load->stream->key_is_unique && has_all_fields(traced_key, load->stream->key);
}

bool mirror_may_leave_rows_out(const TableLoad *load)
{
    return route_may_skip_rows(load->route) || load->route->match || load_tombstones(load);
}

static Search choose_keyless_search(const TableLoad *load)
{
    if (transform_is_wanted(load) || mirror_may_leave_rows_out(load))
        return (Search){SEARCH_NONE};
    if (load->run->plan->traits.can_hash_rows && !json_object_size(load->collection->declared_columns))
        return (Search){SEARCH_BY_HASH};

    bool reads_one_range =
        !load->run->plan->traits.reads_only_changes && json_array_size(load->collection->watermark) == 1;
    if (reads_one_range && load->run->plan->traits.may_miss_late_rows)
        return (Search){SEARCH_BY_WATERMARK, .watermarks = trace_fields(load, load->collection->watermark)};
    return (Search){SEARCH_NONE};
}

/* Whether a mask may give two of the source's rows the same values in `fields`. */
static bool may_mask_alike(const TableLoad *load, const Names *fields)
{
    json_each (field, fields) {
        MaskMethod method = collection_find_mask(load->collection, json_string_value(field));
        if (method != MASK_NONE && method != MASK_HASH)
            return true;
    }
    return false;
}

/* search_choose() for a read that lists its deleted rows. Search.key has the columns by which those are found. */
static Search choose_search_for_deleted(const TableLoad *load, const Names *key)
{
    const Names *change_key = load->stream->change_key;
    bool matches_by_key = json_array_size(key) > 0 && load->route->mode != MODE_APPEND;
    if (!matches_by_key)
        return change_key ? (Search){SEARCH_NONE} : choose_keyless_search(load);

    json_auto_t *traced_key = trace_key(load, key);
    if (!traced_key || may_mask_alike(load, change_key))
        return (Search){SEARCH_NONE};

    /* If the source does not keep the key unique, the table shows whether a changed row has the key of another. It
     * cannot where several rows may rightly share one, as versions or by a projection. */
    bool is_unique = covers_source_key(load, traced_key) || (change_key && has_all_fields(traced_key, change_key));
    bool may_share_key = load->route->mode != MODE_DEFAULT || route_changes_columns(load->route);
    if (!is_unique && (!change_key || may_share_key))
        return (Search){SEARCH_NONE};

    json_t *found_by = change_key ? trace_fields(load, change_key) : json_incref(traced_key);
    if (!found_by)
        return (Search){SEARCH_NONE};
    return (Search){SEARCH_BY_KEY, .key = found_by, .key_is_unique = is_unique};
}

Search search_choose(const TableLoad *load)
{
    json_auto_t *key = route_key_find(load);
    if (load->run->plan->traits.lists_deleted_rows)
        return choose_search_for_deleted(load, key);
    if (!json_array_size(key))
        return choose_keyless_search(load);

    Search search = {SEARCH_NONE, .key = trace_key(load, key)};
    if (!search.key)
        return search;
    search.key_is_unique = covers_source_key(load, search.key);

    /* A row that was left out must not stand in for a deleted one with its key. */
    if (mirror_may_leave_rows_out(load) && !search.key_is_unique)
        return search;

    /* Nor must an older version of a row, once the newest has been deleted. */
    if (policy_merges_versions(load) && !search.key_is_unique)
        return search;

    /* A late row shows as a key or a watermark that the table lacks, and so does one that was left out. */
    if (load->run->plan->traits.may_miss_late_rows) {
        search.watermarks = trace_fields(load, load->collection->watermark);
        if (!search.watermarks || mirror_may_leave_rows_out(load))
            return search;
    }
    search.kind = SEARCH_BY_KEY;
    return search;
}

/* Sets `*may_change` if a row can start or stop meeting a condition without being written, as with now(). */
static bool check_conditions(const TableLoad *load, bool *may_change, GError **error)
{
    json_auto_t *conditions = json_array();
    list_each (const TransformStage, stage, load->route->stages)
        if (stage->condition)
            json_array_append_new(conditions, json_string(stage->condition));

    *may_change = false;
    if (!json_array_size(conditions))
        return true;
    return db_get_flag(load->db, SQL_CONDITIONS_MAY_CHANGE, DB_ARGS(conditions), may_change, error);
}

TableState *mirror_describe_table(const Table *table, GError **error)
{
    const TableLoad *load = table->load;
    const TableRecord *record = &table->record;
    bool follows_deletes = policy_would_follow_deletes(table);
    bool conditions_may_change = false;
    if (follows_deletes && !check_conditions(load, &conditions_may_change, error))
        return NULL;

    /* Without the last run's count, only a list can tell. It cannot tell that a row no longer meets a condition. */
    ReadDepth depth = READ_COUNT;
    if (record->exists && record->source_rows == ROWS_UNKNOWN)
        depth = mirror_may_leave_rows_out(load) ? READ_ALL : READ_LIST;

    /* A table that was neither watched nor counted was the user's to edit. One from version 1 is taken on trust. */
    bool was_unwatched = record->exists && !record->known_writes && record->table_rows == ROWS_UNKNOWN &&
                         record->standing != STANDING_UNKNOWN;
    if (conditions_may_change || was_unwatched)
        depth = READ_ALL;

    TableState *state = codec_new(&TABLE_STATE_CODEC);
    state->follows_deletes = follows_deletes;
    state->depth = MAX(depth, record->next_read);
    state->notice = g_strdup(record->next_notice);
    return state;
}

bool mirror_is_every_route(const RunContext *run)
{
    list_each (const TableState, table, run->tables)
        if (!table->follows_deletes)
            return false;
    return run->tables->len > 0 && !run->range;
}

const char *mirror_find_call_for_complete_read(const RunContext *run)
{
    list_each (const TableState, table, run->tables)
        if (table->notice)
            return table->notice;
    return NULL;
}

/* choose_detail() for a read that lists its deleted rows. */
static UnreadDetail choose_deleted_list(const TableLoad *load, const TableState *table, const Search *search,
                                        json_t *columns)
{
    /* The table may not be as the last run left it, as after a range. */
    if (table->depth != READ_COUNT)
        return UNREAD_IGNORED;

    /* With no key, only a deleted row needs a search, and many such tables never have one. */
    const Names *change_key = load->stream->change_key;
    if (change_key && search->kind == SEARCH_NONE)
        return UNREAD_IGNORED;

    json_auto_t *all = stream_list_column_names(load->stream);
    json_each (field, change_key ?: all)
        json_add_text(columns, json_string_value(field));
    return UNREAD_DELETED;
}

/* What the present route needs, with its columns added to `columns`. UNREAD_IGNORED if nothing would do. */
static UnreadDetail choose_detail(const TableLoad *load, const TableState *table, json_t *columns)
{
    g_auto(Search) search = search_choose(load);
    if (load->run->plan->traits.lists_deleted_rows)
        return choose_deleted_list(load, table, &search, columns);

    ReadDepth depth = table->depth;
    if (depth == READ_COUNT && table->prefers_list && search.kind != SEARCH_NONE)
        depth = READ_LIST;
    if (depth == READ_ALL)
        return UNREAD_IGNORED;

    /* The count must be explained by the rows that are read again, and with no key only a range of watermarks can. */
    json_auto_t *key = route_key_find(load);
    bool can_count =
        json_array_size(key) || load->run->plan->traits.reads_only_changes || !route_changes_columns(load->route);
    if (depth == READ_COUNT && can_count && !load->run->plan->traits.may_miss_late_rows)
        return UNREAD_COUNTED;

    if (search.kind == SEARCH_NONE)
        return UNREAD_IGNORED;
    if (search.kind == SEARCH_BY_HASH)
        return UNREAD_HASHED;
    json_each_member (column, field, search.key)
        json_add_text(columns, json_string_value(field));
    json_each_member (column, field, search.watermarks)
        json_add_text(columns, json_string_value(field));
    return UNREAD_LISTED;
}

/* mirror_plan_unread() for a write-back that removes missing rows, and reads the log. Its outbox knows a row only by
 * the route's key, so the log must name the deleted rows by that. */
static bool plan_list_for_write_back(const TableLoad *load, Plan *plan)
{
    g_auto(Search) search = search_choose(load);
    json_auto_t *key = route_key_find(load);
    bool is_found_by_key = search.key_is_unique && json_object_size(search.key) == json_array_size(key);
    if (!load->stream->change_key || !is_found_by_key)
        return false;

    plan->unread_detail = UNREAD_DELETED;
    plan->unread_columns = json_incref(load->stream->change_key);
    return true;
}

bool mirror_plan_unread(const TargetSession *session)
{
    const RunContext *run = session->run;
    Plan *plan = run->plan;
    if (!plan->traits.is_table || run_is_complete_read(run) || run->range)
        return true;

    const TableLoad *first = target_first_load(session);
    if (plan->traits.lists_deleted_rows && policy_sends_logged_deletes(first))
        return plan_list_for_write_back(first, plan);

    UnreadDetail detail = UNREAD_IGNORED;
    json_auto_t *columns = json_array();
    list_each (const TableState, table, run->tables) {
        if (!table->follows_deletes)
            continue;

        /* A batch makes one list, so routes that want both keys and hashes cannot be served. */
        UnreadDetail wanted = choose_detail(session->loads->pdata[table_index], table, columns);
        if (wanted == UNREAD_IGNORED || (wanted > UNREAD_COUNTED && detail > UNREAD_COUNTED && wanted != detail))
            return false;
        detail = MAX(detail, wanted);
    }

    plan->unread_detail = detail;
    if (detail == UNREAD_HASHED)
        plan->unread_columns = stream_list_column_names(plan_stream(plan));
    else
        plan->unread_columns = g_steal_pointer(&columns);
    return true;
}
