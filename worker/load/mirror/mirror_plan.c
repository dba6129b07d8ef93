#include "worker/load/mirror/mirror_plan.h"

#include "common/config/route_settings.h"
#include "worker/load/mirror/mirror_plan.sql.h"
#include "worker/load/transform/policy.h"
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
static json_t *trace_key(const TargetSession *load, const json_t *key)
{
    json_auto_t *traced = json_object();
    json_each (item, json_get(load->plan, "fields")) {
        const char *field = json_string_value(item);
        g_autofree char *column = transform_follow_field(load, field);
        bool is_named_as_field = !route_changes_columns(load->into) && json_has_text(key, field);
        if (column && (is_named_as_field || json_has_text(key, column)))
            json_object_set(traced, column, item);
    }
    return json_object_size(traced) == json_array_size(key) ? g_steal_pointer(&traced) : NULL;
}

/* Returns {column: source field} for the watermarks, or NULL if one of them does not reach the table as it is. */
static json_t *trace_watermarks(const TargetSession *load)
{
    json_auto_t *traced = json_object();
    json_each (field, json_get(load->settings, "watermark")) {
        g_autofree char *column = transform_follow_field(load, json_string_value(field));
        if (!column)
            return NULL;
        json_object_set(traced, column, field);
    }
    return g_steal_pointer(&traced);
}

static bool covers_source_key(const TargetSession *load, const json_t *traced_key)
{
    json_auto_t *fields = json_array();
    json_each_member (column, field, traced_key)
        json_array_append(fields, field);
    return json_flag(load->plan, "key_is_unique") && json_has_all_texts(fields, json_get(load->plan, "key"));
}

/* Whether a row of the source may be left out of the table by the route's own rules. */
static bool may_leave_rows_out(const TargetSession *load)
{
    return transform_may_skip(load) || json_get(load->into, "match") || load_tombstones(load);
}

static Search choose_keyless_search(const TargetSession *load)
{
    if (transform_is_wanted(load) || may_leave_rows_out(load))
        return (Search){SEARCH_NONE};
    if (json_flag(load->plan, "can_hash_rows") && !json_object_size(json_get(load->settings, "columns")))
        return (Search){SEARCH_BY_HASH};

    bool reads_one_range =
        !json_flag(load->plan, "reads_only_changes") && json_array_size(json_get(load->settings, "watermark")) == 1;
    if (reads_one_range && json_flag(load->plan, "may_miss_late_rows"))
        return (Search){SEARCH_BY_WATERMARK, .watermarks = trace_watermarks(load)};
    return (Search){SEARCH_NONE};
}

Search search_choose(const TargetSession *load)
{
    json_auto_t *key = transform_find_key(load);
    if (!json_array_size(key))
        return choose_keyless_search(load);

    Search search = {SEARCH_NONE, .key = trace_key(load, key)};
    if (!search.key)
        return search;
    search.key_is_unique = covers_source_key(load, search.key);

    /* A row that was left out must not stand in for a deleted one with its key. */
    if (may_leave_rows_out(load) && !search.key_is_unique)
        return search;

    /* Nor must an older version of a row, once the newest has been deleted. */
    if (policy_merges_versions(load) && !search.key_is_unique)
        return search;

    /* A late row shows as a key or a watermark that the table lacks, and so does one that was left out. */
    if (json_flag(load->plan, "may_miss_late_rows")) {
        search.watermarks = trace_watermarks(load);
        if (!search.watermarks || may_leave_rows_out(load))
            return search;
    }
    search.kind = SEARCH_BY_KEY;
    return search;
}

/* Sets `*may_change` if a row can start or stop meeting a condition without being written, as with now(). */
static bool check_conditions(const TargetSession *load, bool *may_change, GError **error)
{
    json_auto_t *conditions = json_array();
    json_each (stage, json_get(load->into, "stages"))
        json_array_append(conditions, json_get(stage, "condition"));

    *may_change = false;
    if (!json_array_size(conditions))
        return true;
    return db_get_flag(load->db, SQL_CONDITIONS_MAY_CHANGE, DB_ARGS(conditions), may_change, error);
}

json_t *mirror_describe_table(const Table *target, GError **error)
{
    const TargetSession *load = target->load;
    const TableRecord *record = &target->record;
    bool follows_deletes = policy_would_follow_deletes(target);
    bool conditions_may_change = false;
    if (follows_deletes && !check_conditions(load, &conditions_may_change, error))
        return NULL;

    /* Without the last run's count, only a list can tell. It cannot tell that a row no longer meets a condition. */
    ReadDepth depth = READ_COUNT;
    if (record->exists && record->source_rows == ROWS_UNKNOWN)
        depth = may_leave_rows_out(load) ? READ_ALL : READ_LIST;

    /* A table that was neither watched nor counted was the user's to edit. One from version 1 is taken on trust. */
    bool was_unwatched = record->exists && !record->known_writes && record->table_rows == ROWS_UNKNOWN &&
                         record->standing != STANDING_UNKNOWN;
    if (conditions_may_change || was_unwatched)
        depth = READ_ALL;

    return json_pack("{sb ss ss*}", "follows_deletes", follows_deletes, "depth",
                     read_depth_name(MAX(depth, record->next_read)), "notice", record->next_notice);
}

bool mirror_is_every_route(const json_t *order)
{
    const json_t *tables = json_get(order, "tables");
    json_each (table, tables)
        if (!json_flag(table, "follows_deletes"))
            return false;
    return json_array_size(tables) > 0 && !json_get(order, "range");
}

const char *mirror_find_call_for_complete_read(const json_t *order)
{
    json_each (table, json_get(order, "tables"))
        if (json_get(table, "notice"))
            return json_text(table, "notice");
    return NULL;
}

/* What the present route needs, with its columns added to `columns`. UNREAD_IGNORED if nothing would do. */
static UnreadDetail choose_detail(const TargetSession *load, ReadDepth depth, json_t *columns)
{
    g_auto(Search) search = search_choose(load);
    if (depth == READ_ALL)
        return UNREAD_IGNORED;

    /* The count must be explained by the rows that are read again, and with no key only a range of watermarks can. */
    json_auto_t *key = transform_find_key(load);
    bool can_count =
        json_array_size(key) || json_flag(load->plan, "reads_only_changes") || !route_changes_columns(load->into);
    if (depth == READ_COUNT && can_count && !json_flag(load->plan, "may_miss_late_rows"))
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

bool mirror_plan_unread(TargetSession *load, json_t *plan)
{
    if (!json_flag(plan, "is_table") || run_is_complete_read(load) || json_get(load->order, "range"))
        return true;

    UnreadDetail detail = UNREAD_IGNORED;
    json_auto_t *columns = json_array();
    load_each_route (load) {
        const json_t *table = json_array_get(json_get(load->order, "tables"), route_index);
        if (!json_flag(table, "follows_deletes"))
            continue;

        /* A batch makes one list, so routes that want both keys and hashes cannot be served. */
        UnreadDetail wanted = choose_detail(load, read_depth_from_name(json_text(table, "depth")), columns);
        if (wanted == UNREAD_IGNORED || (wanted > UNREAD_COUNTED && detail > UNREAD_COUNTED && wanted != detail))
            return false;
        detail = MAX(detail, wanted);
    }

    json_object_set_new(plan, "unread_detail", json_integer(detail));
    json_object_set(plan, "unread_columns", detail == UNREAD_HASHED ? json_get(plan, "fields") : columns);
    return true;
}
