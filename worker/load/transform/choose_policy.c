#include "worker/load/transform/choose_policy.h"

#include "worker/load/transform/route_key.h"
#include "worker/load/transform/tombstone.h"

/* Whether the route's settings say what becomes of absent rows. */
static bool has_explicit_rule(const Route *route)
{
    return route->missing != MISSING_DEFAULT || route->mode == MODE_REPLACE;
}

/* For a route with no explicit rule: whether it keeps absent rows because its `mode` only adds and updates, or because
 * it has only a part of the table. */
static bool implies_keeping(const Route *route)
{
    /* A tenant's part is the copy of a whole table. */
    bool has_part = route->scope && !route->schema_column;
    bool only_adds_and_updates = route->mode != MODE_DEFAULT && !route_keeps_history(route);
    return only_adds_and_updates || has_part || route->is_shared;
}

/* Whether the route is one that never makes a mirror. A write-back has no table, and the table of a two-way sync has
 * the user's new rows beside the source's. */
static bool sends_or_is_sent_back(const TableLoad *load)
{
    return load_writes_back(load) || load->route->two_way;
}

/* Whether a different collection has written the table. One of the same name in another installation does not count,
 * because it is most likely this collection's former self. */
static bool has_unrelated_writer(const Table *table)
{
    return table->other_writer && !table->has_only_namesakes;
}

/* Whether an incremental read may bring rows that the run before it has brought, as a watermark's lookback does. */
static bool may_repeat_rows(const TableLoad *load)
{
    return load->collection->watermark || load->run->plan->traits.repeats_last_run;
}

/* Whether the run set out to read everything, and has neither left rows out nor been cut short. */
static bool has_read_whole_source(const TableLoad *load)
{
    const Accumulator *merged = load->session->outcome->merged;
    return run_is_complete_read(load->run) && !merged->is_partial && !merged->has_more;
}

Standing policy_find_standing(const Table *table)
{
    const TableRecord *record = &table->record;
    if (table->was_empty)
        return STANDING_MIRROR;

    /* With another writer, even a former mirror may now have rows that are not the source's. */
    if (table->other_writer) {
        if (record->standing == STANDING_FOREIGN)
            return STANDING_FOREIGN;
        return STANDING_UNPROVEN;
    }

    /* The table had rows before this collection's first run. With Tidemark's comment on it, it is an earlier copy.
     * For a new tenant, the rows are most likely all the other tenants'. */
    if (!record->exists) {
        if (table->has_comment || (table->load->route->schema_column && table->is_shared))
            return STANDING_UNPROVEN;
        return STANDING_FOREIGN;
    }

    /* A stateless collection has always replaced the rows of a table that it made. */
    bool is_stateless = !table->load->collection->watermark;
    if (is_stateless && table->is_ours)
        return STANDING_MIRROR;

    if (record->standing != STANDING_UNKNOWN)
        return record->standing;

    /* The record is older than mirrors. A table that was loaded incrementally has kept every row that its source
     * deleted, and someone may rely on that. */
    if (is_stateless)
        return STANDING_FOREIGN;
    return STANDING_UNPROVEN;
}

/* Whether the route's settings and the table's other writers allow the table to be a mirror. Its standing then decides
 * whether it is one. */
static bool may_mirror(const Table *table)
{
    const TableLoad *load = table->load;
    if (sends_or_is_sent_back(load))
        return false;
    if (has_explicit_rule(load->route) || implies_keeping(load->route))
        return false;
    return !has_unrelated_writer(table);
}

bool policy_would_follow_deletes(const Table *table)
{
    const TableLoad *load = table->load;
    if (may_mirror(table))
        return policy_find_standing(table) != STANDING_FOREIGN;
    if (sends_or_is_sent_back(load))
        return false;
    return has_explicit_rule(load->route) && load->route->missing != MISSING_KEEP;
}

/* For a route that does not follow a source table's deletes: whether a complete read is to remove the absent rows. If
 * they stay because of another writer, sets `*notice` to a new sentence that tells the user so. */
static bool wants_absent_removed(const Table *table, char **notice)
{
    const TableLoad *load = table->load;
    const Route *route = load->route;
    if (has_explicit_rule(route))
        return route->missing != MISSING_KEEP;

    /* A compacted topic may have removed a tombstone that no run has read. Only absence then shows the deletion. */
    bool is_shared_or_sent = route->is_shared || sends_or_is_sent_back(load);
    if (load->run->plan->traits.keeps_every_key && tombstones_are_followed(load) && !is_shared_or_sent)
        return route->scope || (!table->other_writer && policy_find_standing(table) != STANDING_FOREIGN);

    bool owns_table = !table->existed || (table->is_ours && !table->other_writer);

    /* A source with tombstones is read completely when its position has been given up. The tombstones of the time since
     * that position will never come, so absence must stand in for them. */
    bool may_have_lost_tombstones =
        tombstones_are_followed(load) && (load->run->follows_expiry || load->collection->resume);
    if (may_have_lost_tombstones)
        return owns_table || route->scope;

    if (implies_keeping(route))
        return false;

    /* A row that an incremental source no longer gives may only have aged out of view, unless that is a table. */
    const Plan *plan = load->run->plan;
    if (plan->is_incremental && !plan->traits.is_table)
        return false;

    if (table->other_writer)
        *notice = g_strdup_printf("The collection %s has also written %s, so rows that have left the source stay. "
                                  "If that is this collection's old name, see renamed_from.",
                                  table->other_writer, load->label);
    return owns_table && !plan->is_incremental;
}

Deletes policy_describe_deletes(const TableLoad *load, bool wants_removal)
{
    if (wants_removal && !load->run->plan->is_incremental)
        return DELETES_EVERY_RUN;
    if (load->run->plan->traits.lists_deleted_rows && policy_sends_logged_deletes(load))
        return DELETES_EVERY_RUN;
    if (wants_removal && has_explicit_rule(load->route))
        return DELETES_COMPLETE_READS;

    /* A write-back skips a source's own tombstones, unless it asks for removals. */
    bool heeds_tombstones = !load_writes_back(load) || load->collection->write_back.removes;
    if (tombstones_are_followed(load) && heeds_tombstones)
        return DELETES_TOMBSTONES;
    return DELETES_NEVER;
}

/* Returns the path of a setting that is in use and cannot work without a key, or NULL if there is none. */
static const char *find_setting_that_needs_key(const TableLoad *load)
{
    const Route *route = load->route;
    if (route->mode == MODE_MERGE || route->mode == MODE_CREATE_ONLY || route->mode == MODE_PATCH ||
        route->mode == MODE_HISTORY)
        return "into.mode";
    if (route->tombstones)
        return "into.deleted";
    if (route->missing == MISSING_MARK)
        return "into.missing";
    if (load->collection->etag)
        return "etag";
    return NULL;
}

/* For a route that has no key: fails if one of its settings needs one. */
static bool check_keyless_settings(const TableLoad *load, GError **error)
{
    const char *setting = find_setting_that_needs_key(load);
    if (!setting)
        return true;

    if (route_changes_columns(load->route))
        return fail_setting(error, setting,
                            "needs a key, but no key is known to pass through the transform unchanged. Set into.key");
    return fail_setting(error, setting, "needs a key, but the source has no primary key. Set key");
}

/* Fails if the route's settings would have it delete rows that may be another collection's. */
static bool check_deletes_only_own_rows(const Table *table, GError **error)
{
    if (!route_removes_rows(table->load->route) || !table->other_writer)
        return true;

    return fail_setting(error, "into",
                        "deletes rows, but the collection %s has also written %s. Give each an into.scope or, if that "
                        "collection is gone, delete its row from tidemark_load.writer",
                        table->other_writer, table->load->label);
}

/* Fails if the route keeps history, and another collection writes its rows too. Each would end the other's versions. */
static bool check_has_history_alone(const Table *table, GError **error)
{
    if (!route_keeps_history(table->load->route) || !has_unrelated_writer(table))
        return true;

    return fail_setting(error, "into.mode",
                        "is history, but the collection %s has also written %s. Give each an into.scope or, if that "
                        "collection is gone, delete its row from tidemark_load.writer",
                        table->other_writer, table->load->label);
}

/* Nobody names the tables of a set, so it is by accident if one of them meets another collection in the target. */
static bool check_set_has_table_alone(const Table *table, GError **error)
{
    const TableLoad *load = table->load;
    if (!has_unrelated_writer(table) || !(load->route->is_of_set || table->has_writer_of_set))
        return true;

    return fail_setting(error, "into",
                        "leads to %s, which the collection %s has also written. Give one of them another into.schema, "
                        "or give both an into.schema_column or an into.scope. If that collection is gone, drop the "
                        "table, or delete its row from tidemark_load.writer",
                        load->label, table->other_writer);
}

/* Whether a table with no key may hold rows in the form that the collection's earlier settings gave them. Nothing
 * matches such a row with its new form, so both would stay. A source of files is safe, since each replaces its rows. */
static bool may_hold_rows_of_old_settings(const Table *table, const Policy *policy, bool matches_by_key)
{
    if (!policy->has_new_settings || matches_by_key || table->load->stream->has_files)
        return false;
    return table->is_ours && may_mirror(table);
}

/* Sets the members of the policy that say which absent rows are removed. */
static void choose_removal(const Table *table, bool matches_by_key, Policy *policy)
{
    const TableLoad *load = table->load;
    bool is_whole = has_read_whole_source(load);

    /* A range or a replay says nothing about the rows outside it, even if the source is a table. */
    bool reads_table = load->run->plan->traits.is_table && !load->run->range;
    if (reads_table && policy_would_follow_deletes(table)) {
        policy->follows_deletes = true;
        policy->removes_absent = is_whole;
        policy->deletes = DELETES_EVERY_RUN;

        /* An archive loses nothing by having its versions closed. */
        bool may_be_archive = may_mirror(table) && policy_find_standing(table) == STANDING_UNPROVEN;
        policy->asks_before_deleting = may_be_archive && (!policy->keeps_history || table->other_writer);
        return;
    }

    bool wants_removal = wants_absent_removed(table, &policy->notice);
    policy->may_become_mirror = reads_table && may_mirror(table);
    policy->removes_absent = wants_removal && is_whole;
    policy->deletes = policy_describe_deletes(load, wants_removal);

    /* The rows of the old settings ought to go. But they look just like rows that the source no longer gives, and that
     * this route would keep, so the user must say. */
    if (!wants_removal && is_whole && may_hold_rows_of_old_settings(table, policy, matches_by_key)) {
        policy->removes_absent = true;
        policy->asks_before_deleting = true;
    }
}

/* For a route that does not match by key: whether every row is to be taken for one that the table does not have. */
static bool are_all_rows_new(const Table *table, const Policy *policy)
{
    const TableLoad *load = table->load;
    bool is_complete_read = run_is_complete_read(load->run);

    /* file_rows.h drops the rows that a file has given before. That does not serve a run which must find the absent
     * rows, or one that is to put back rows which the table has lost. */
    if (load->stream->has_files) {
        bool repairs_table = table->record.lost_rows && is_complete_read;
        return !policy->removes_absent && !repairs_table;
    }

    /* The log brings no row twice. */
    if (load->run->plan->traits.lists_deleted_rows)
        return true;
    if (may_repeat_rows(load))
        return false;

    /* What follows a source's own position has not been read before. */
    if (load->run->plan->is_incremental && !load->session->outcome->merged->is_reread)
        return !is_complete_read;

    /* Every run reads the same rows again, and only someone who has asked for it wants them added each time. */
    return load->route->mode == MODE_APPEND;
}

/* For a route that does not match by key: whether the source's rows must be remembered, because the next run may bring
 * them again and a transform hides them from the table. See seen_rows.h. */
static bool must_remember_rows(const TableLoad *load, const Policy *policy)
{
    if (load->stream->has_files || load_is_replay(load) || policy->follows_deletes)
        return false;
    return route_changes_columns(load->route) && may_repeat_rows(load);
}

/* Sets the members of the policy that say how rows with no key are told from those that the table has. */
static void choose_keyless_matching(const Table *table, Policy *policy)
{
    const TableLoad *load = table->load;
    policy->is_all_new = are_all_rows_new(table, policy);
    policy->remembers = must_remember_rows(load, policy);

    /* A dead letter is not in the table, unless a transformer has made several rows of it and some have landed. */
    bool adds_dead_letters = load_is_replay(load) && !route_has_transformer(load->route);

    /* Once seen_rows.h has dropped the rows that it remembers, the rest are new. */
    bool adds_unseen_rows = policy->remembers && !run_is_complete_read(load->run);

    if (policy->is_all_new || adds_dead_letters || adds_unseen_rows)
        policy->matching = MATCH_NONE;
    else
        policy->matching = MATCH_BY_COUNT;
}

/* Whether every run, and not only this one, would count equal rows in a table that another collection writes too. It
 * would take the other's rows for its own, and leave its own out. */
static bool always_counts_others_rows(const Table *table, const Policy *policy)
{
    const TableLoad *load = table->load;
    if (policy->matching != MATCH_BY_COUNT || policy->remembers || !has_unrelated_writer(table))
        return false;
    return !load->run->plan->is_incremental || may_repeat_rows(load);
}

bool policy_choose(const Table *table, Policy *policy, GError **error)
{
    const TableLoad *load = table->load;
    const Route *route = load->route;

    json_auto_t *key = route_key_find(load);
    bool has_key = json_array_size(key) > 0;
    if (!has_key && !check_keyless_settings(load, error))
        return false;
    if (!check_set_has_table_alone(table, error))
        return false;
    if (!check_deletes_only_own_rows(table, error))
        return false;
    if (!check_has_history_alone(table, error))
        return false;

    const char *last_identity = table->record.identity;
    *policy = (Policy){
        .matching = MATCH_BY_KEY,
        .updates = route->mode != MODE_CREATE_ONLY,
        .patches = route->mode == MODE_PATCH,
        .marks = route->missing == MISSING_MARK,
        .keeps_history = route_keeps_history(route),
        .has_new_settings = last_identity && g_strcmp0(load->run->identity, last_identity) != 0,
    };

    /* Removal comes first, because the matching of rows with no key depends on it. */
    bool matches_by_key = has_key && route->mode != MODE_APPEND;
    choose_removal(table, matches_by_key, policy);
    if (!matches_by_key)
        choose_keyless_matching(table, policy);

    if (always_counts_others_rows(table, policy))
        return policy_refuse_sharing(table, error);
    return true;
}
