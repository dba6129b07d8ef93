#include "worker/load/transform/choose_policy.h"

#include "worker/load/transform/route_key.h"

/* Whether the route's settings say what becomes of absent rows. */
static bool has_explicit_rule(const Route *route)
{
    return route->missing != MISSING_DEFAULT || route->mode == MODE_REPLACE;
}

/* Whether a route with no explicit rule is one that only adds and updates, or that has the table only in part. */
static bool implies_keeping(const Route *route)
{
    return route->mode != MODE_DEFAULT || route->scope || route->is_shared;
}

Standing policy_find_standing(const Table *target)
{
    const TableRecord *record = &target->record;
    if (target->was_empty)
        return STANDING_MIRROR;
    if (target->other_writer)
        return record->standing == STANDING_FOREIGN ? STANDING_FOREIGN : STANDING_UNPROVEN;
    if (!record->exists)
        return target->has_comment ? STANDING_UNPROVEN : STANDING_FOREIGN;

    /* A stateless collection has always replaced the rows of a table that it made. */
    bool is_stateless = !target->load->collection->watermark;
    if (is_stateless && target->is_ours)
        return STANDING_MIRROR;
    if (record->standing != STANDING_UNKNOWN)
        return record->standing;
    return is_stateless ? STANDING_FOREIGN : STANDING_UNPROVEN;
}

/* Whether the table follows a source table's deletes by default, so far as its settings and other writers go. A
 * collection of the same name in another installation is most likely this one's former self. */
static bool may_mirror(const Table *target)
{
    const TableLoad *load = target->load;
    if (load_writes_back(load) || load->route->two_way)
        return false;
    if (has_explicit_rule(load->route) || implies_keeping(load->route))
        return false;
    return !target->other_writer || target->has_only_namesakes;
}

bool policy_would_follow_deletes(const Table *target)
{
    const TableLoad *load = target->load;
    if (may_mirror(target))
        return policy_find_standing(target) != STANDING_FOREIGN;
    if (load_writes_back(load) || load->route->two_way)
        return false;
    return has_explicit_rule(load->route) && load->route->missing != MISSING_KEEP;
}

/* Whether a complete read removes the rows that it did not bring, for a route that does not follow deletes. */
static bool wants_absent_removed(const Table *target, Policy *policy)
{
    const TableLoad *load = target->load;
    const Route *route = load->route;
    if (has_explicit_rule(route))
        return route->missing != MISSING_KEEP;

    bool owns_table = !target->existed || (target->is_ours && !target->other_writer);
    /* The tombstones of the time since the position that was given up will never come. */
    if (load_tombstones(load) && (load->run->follows_expiry || load->collection->resume))
        return owns_table || route->scope;

    bool is_incremental = load->run->plan->is_incremental;
    if (implies_keeping(route) || (is_incremental && !load->run->plan->traits.is_table))
        return false;
    if (target->other_writer)
        policy->notice =
            g_strdup_printf("The collection %s has also written %s, so rows that have left the source stay. "
                            "If that is this collection's old name, see renamed_from.",
                            target->other_writer, load->label);
    return owns_table && !is_incremental;
}

Deletes policy_find_deletes(const TableLoad *load, bool removes_absent)
{
    if (removes_absent && !load->run->plan->is_incremental)
        return DELETES_EVERY_RUN;
    if (removes_absent && has_explicit_rule(load->route))
        return DELETES_COMPLETE_READS;

    /* A write-back skips a source's own tombstones, unless it asks for removals. */
    bool heeds_tombstones = !load_writes_back(load) || load->collection->write_back.removes;
    return load_tombstones(load) && heeds_tombstones ? DELETES_TOMBSTONES : DELETES_NEVER;
}

/* The setting that cannot work without a key, or NULL. */
static const char *find_need_for_key(const TableLoad *load)
{
    const Route *route = load->route;
    if (route->mode != MODE_DEFAULT && route->mode != MODE_REPLACE && route->mode != MODE_APPEND)
        return "into.mode";
    if (route->tombstones)
        return "into.deleted";
    if (route->missing == MISSING_MARK)
        return "into.missing";
    return load->collection->etag ? "etag" : NULL;
}

static bool check_settings(const Table *target, bool has_key, GError **error)
{
    const TableLoad *load = target->load;
    if (!has_key && find_need_for_key(load))
        return fail_setting(error, find_need_for_key(load), "needs a key, but %s",
                            route_changes_columns(load->route) ? "none is known to outlast the transform. Set into.key"
                                                               : "the source has no primary key. Set key");
    if (route_removes_rows(load->route) && target->other_writer)
        return fail_setting(
            error, "into",
            "deletes rows, but the collection %s has also written %s. Give each an into.scope or, if that "
            "collection is gone, delete its row from tidemark_load.writer",
            target->other_writer, load->label);
    return true;
}

static void choose_removal(const Table *target, bool by_key, Policy *policy)
{
    const TableLoad *load = target->load;
    const Accumulator *merged = load->session->outcome->merged;
    bool is_complete = run_is_complete_read(load->run) && !merged->is_partial && !merged->has_more;
    bool reads_table = load->run->plan->traits.is_table && !load->run->range;

    policy->follows_deletes = reads_table && policy_would_follow_deletes(target);
    policy->may_become_mirror = reads_table && !policy->follows_deletes && may_mirror(target);
    if (policy->follows_deletes) {
        policy->removes_absent = is_complete;
        policy->asks_before_deleting = may_mirror(target) && policy_find_standing(target) == STANDING_UNPROVEN;
        policy->deletes = DELETES_EVERY_RUN;
        return;
    }

    bool wants_removal = wants_absent_removed(target, policy);
    policy->removes_absent = wants_removal && is_complete;
    policy->deletes = policy_find_deletes(load, wants_removal);

    /* With no key, the rows of the old settings would stay beside their new selves. But they may also be rows that the
     * source no longer gives, so the user must say. */
    bool may_leave_old_rows = policy->has_new_settings && !by_key && !load->stream->has_files;
    if (!wants_removal && is_complete && may_leave_old_rows && target->is_ours && may_mirror(target)) {
        policy->removes_absent = true;
        policy->asks_before_deleting = true;
    }
}

/* Chooses how rows with no key are told from those that the table has. */
static void choose_keyless_matching(const Table *target, Policy *policy)
{
    const TableLoad *load = target->load;
    bool may_repeat = load->collection->watermark || load->run->plan->traits.repeats_last_run;

    if (load->stream->has_files) {
        /* The ledger tells old rows from new, unless the table has lost some that the ledger knows. */
        policy->is_all_new = !policy->removes_absent && !(target->record.lost_rows && run_is_complete_read(load->run));
    } else {
        /* What follows a source's own position is all new. Otherwise, only someone who asked for it wants the same
         * rows added again, and a watermark's overlap is never wanted. */
        bool adds_all =
            load->run->plan->is_incremental ? !run_is_complete_read(load->run) : load->route->mode == MODE_APPEND;
        policy->is_all_new = adds_all && !may_repeat;
        policy->remembers =
            route_changes_columns(load->route) && may_repeat && !load_is_replay(load) && !policy->follows_deletes;
    }

    bool adds_letters = load_is_replay(load) && !route_has_transformer(load->route);
    bool adds_unseen = policy->remembers && !run_is_complete_read(load->run);
    policy->matching = policy->is_all_new || adds_letters || adds_unseen ? MATCH_NONE : MATCH_BY_COUNT;
}

/* Whether every run of a collection with no key would compare its rows with another collection's. */
static bool always_pairs_with_others(const Table *target, const Policy *policy)
{
    const TableLoad *load = target->load;
    if (policy->matching != MATCH_BY_COUNT || policy->remembers || !target->other_writer || target->has_only_namesakes)
        return false;
    return !load->run->plan->is_incremental || load->collection->watermark || load->run->plan->traits.repeats_last_run;
}

bool policy_choose(const Table *target, Policy *policy, GError **error)
{
    const TableLoad *load = target->load;
    const Route *route = load->route;
    json_auto_t *key = route_key_find(load);
    if (!check_settings(target, json_array_size(key) > 0, error))
        return false;

    const char *last_identity = target->record.identity;
    *policy = (Policy){
        .matching = MATCH_BY_KEY,
        .updates = route->mode != MODE_CREATE_ONLY,
        .patches = route->mode == MODE_PATCH,
        .marks = route->missing == MISSING_MARK,
        .has_new_settings = last_identity && g_strcmp0(load->run->identity, last_identity) != 0,
    };

    bool by_key = json_array_size(key) > 0 && route->mode != MODE_APPEND;
    choose_removal(target, by_key, policy);
    if (!by_key)
        choose_keyless_matching(target, policy);

    if (always_pairs_with_others(target, policy))
        return policy_refuse_sharing(target, error);
    return true;
}
