#include "worker/load/transform/policy.h"

#include "common/config/route_settings.h"
#include "worker/load/transform/transform.h"

static const char *const DELETES_NAMES[] = {
    [DELETES_NEVER] = "never",
    [DELETES_TOMBSTONES] = "tombstones",
    [DELETES_COMPLETE_READS] = "complete_reads",
    [DELETES_EVERY_RUN] = "every_run",
};

const char *deletes_name(Deletes deletes)
{
    return DELETES_NAMES[deletes];
}

void policy_clear(Policy *policy)
{
    g_free(policy->suspects);
}

/* Whether the route's settings say what becomes of absent rows. */
static bool has_explicit_rule(const json_t *route)
{
    return json_get(route, "missing") || json_text_is(route, "mode", "replace");
}

/* Whether a route with no explicit rule is one that only adds and updates, or that has the table only in part. */
static bool implies_keeping(const json_t *route)
{
    return json_get(route, "mode") || json_get(route, "scope") || json_flag(route, "is_shared");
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
    bool is_stateless = !json_get(target->load->settings, "watermark");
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
    const TargetSession *load = target->load;
    if (load_writes_back(load) || json_get(load->into, "twin"))
        return false;
    if (has_explicit_rule(load->into) || implies_keeping(load->into))
        return false;
    return !target->other_writer || target->has_only_namesakes;
}

bool policy_would_follow_deletes(const Table *target)
{
    const TargetSession *load = target->load;
    if (may_mirror(target))
        return policy_find_standing(target) != STANDING_FOREIGN;
    if (load_writes_back(load) || json_get(load->into, "twin"))
        return false;
    return has_explicit_rule(load->into) && !json_text_is(load->into, "missing", "keep");
}

/* Whether a complete read removes the rows that it did not bring, for a route that does not follow deletes. */
static bool wants_absent_removed(const Table *target)
{
    const TargetSession *load = target->load;
    const json_t *route = load->into;
    if (has_explicit_rule(route))
        return !json_text_is(route, "missing", "keep");

    bool owns_table = !target->existed || (target->is_ours && !target->other_writer);
    /* The tombstones of the time since the position that was given up will never come. */
    if (load_tombstones(load) && (json_flag(load->order, "after_expiry") || json_get(load->settings, "resume")))
        return owns_table || json_get(route, "scope");

    bool is_incremental = json_flag(load->plan, "incremental");
    if (implies_keeping(route) || (is_incremental && !json_flag(load->plan, "is_table")))
        return false;
    if (target->other_writer)
        json_array_append_new(
            load->notices,
            json_sprintf("The collection %s has also written %s, so rows that have left the source stay. "
                         "If that is this collection's old name, see renamed_from.",
                         target->other_writer, load->label));
    return owns_table && !is_incremental;
}

Deletes policy_find_deletes(const TargetSession *load, bool removes_absent)
{
    if (removes_absent && !json_flag(load->plan, "incremental"))
        return DELETES_EVERY_RUN;
    if (removes_absent && has_explicit_rule(load->into))
        return DELETES_COMPLETE_READS;

    /* A write-back skips a source's own tombstones, unless it asks for removals. */
    bool heeds_tombstones = !load_writes_back(load) || json_flag(load->settings, "removes");
    return load_tombstones(load) && heeds_tombstones ? DELETES_TOMBSTONES : DELETES_NEVER;
}

bool policy_merges_versions(const TargetSession *load)
{
    return json_get(load->into, "mode") && !json_text_is(load->into, "mode", "replace");
}

bool policy_wants_unique_keys(const TargetSession *load)
{
    return json_flag(load->plan, "is_snapshot") && !policy_merges_versions(load);
}

bool policy_refuse_sharing(const Table *target, GError **error)
{
    return fail_setting(
        error, "into",
        "has no key, and the collection %s has also written %s, so equal rows of the two cannot be told "
        "apart. Give each an into.scope or a key. If that is this collection's old name, see renamed_from",
        target->other_writer, target->load->label);
}

/* The setting that cannot work without a key, or NULL. */
static const char *find_need_for_key(const TargetSession *load)
{
    const json_t *route = load->into;
    if (json_get(route, "mode") && !json_text_is(route, "mode", "replace") && !json_text_is(route, "mode", "append"))
        return "into.mode";
    if (json_get(route, "deleted"))
        return "into.deleted";
    if (json_text_is(route, "missing", "mark"))
        return "into.missing";
    return json_get(load->settings, "etag") ? "etag" : NULL;
}

static bool check_settings(const Table *target, bool has_key, GError **error)
{
    const TargetSession *load = target->load;
    if (!has_key && find_need_for_key(load))
        return fail_setting(error, find_need_for_key(load), "needs a key, but %s",
                            route_changes_columns(load->into) ? "none is known to outlast the transform. Set into.key"
                                                              : "the source has no primary key. Set key");
    if (route_deletes(load->into) && target->other_writer)
        return fail_setting(
            error, "into",
            "deletes rows, but the collection %s has also written %s. Give each an into.scope or, if that "
            "collection is gone, delete its row from tidemark_load.writer",
            target->other_writer, load->label);
    return true;
}

static void choose_removal(const Table *target, bool by_key, Policy *policy)
{
    const TargetSession *load = target->load;
    const json_t *flags = json_get(load->order, "flags");
    bool is_complete = run_is_complete_read(load) && !json_flag(flags, "partial") && !json_flag(flags, "more");
    bool reads_table = json_flag(load->plan, "is_table") && !json_get(load->order, "range");

    policy->follows_deletes = reads_table && policy_would_follow_deletes(target);
    policy->may_become_mirror = reads_table && !policy->follows_deletes && may_mirror(target);
    if (policy->follows_deletes) {
        policy->removes_absent = is_complete;
        policy->asks_before_deleting = may_mirror(target) && policy_find_standing(target) == STANDING_UNPROVEN;
        policy->deletes = DELETES_EVERY_RUN;
        return;
    }

    bool wants_removal = wants_absent_removed(target);
    policy->removes_absent = wants_removal && is_complete;
    policy->deletes = policy_find_deletes(load, wants_removal);

    /* With no key, the rows of the old settings would stay beside their new selves. But they may also be rows that the
     * source no longer gives, so the user must say. */
    bool may_leave_old_rows = policy->has_new_settings && !by_key && !json_flag(load->plan, "has_parts");
    if (!wants_removal && is_complete && may_leave_old_rows && target->is_ours && may_mirror(target)) {
        policy->removes_absent = true;
        policy->asks_before_deleting = true;
    }
}

/* Chooses how rows with no key are told from those that the table has. */
static void choose_keyless_matching(const Table *target, Policy *policy)
{
    const TargetSession *load = target->load;
    bool may_repeat = json_get(load->settings, "watermark") || json_flag(load->plan, "repeats");

    if (json_flag(load->plan, "has_parts")) {
        /* The ledger tells old rows from new, unless the table has lost some that the ledger knows. */
        policy->is_all_new = !policy->removes_absent && !(target->record.lost_rows && run_is_complete_read(load));
    } else {
        /* What follows a source's own position is all new. Otherwise, only someone who asked for it wants the same
         * rows added again, and a watermark's overlap is never wanted. */
        bool adds_all = json_flag(load->plan, "incremental") ? !run_is_complete_read(load)
                                                             : json_text_is(load->into, "mode", "append");
        policy->is_all_new = adds_all && !may_repeat;
        policy->remembers =
            route_changes_columns(load->into) && may_repeat && !load_is_replay(load) && !policy->follows_deletes;
    }

    bool adds_letters = load_is_replay(load) && !transform_has_program(load);
    bool adds_unseen = policy->remembers && !run_is_complete_read(load);
    policy->matching = policy->is_all_new || adds_letters || adds_unseen ? MATCH_NONE : MATCH_BY_COUNT;
}

/* Whether every run of a collection with no key would compare its rows with another collection's. */
static bool always_pairs_with_others(const Table *target, const Policy *policy)
{
    const TargetSession *load = target->load;
    if (policy->matching != MATCH_BY_COUNT || policy->remembers || !target->other_writer || target->has_only_namesakes)
        return false;
    return !json_flag(load->plan, "incremental") || json_get(load->settings, "watermark") ||
           json_flag(load->plan, "repeats");
}

bool policy_choose(const Table *target, Policy *policy, GError **error)
{
    const TargetSession *load = target->load;
    const json_t *route = load->into;
    json_auto_t *key = transform_find_key(load);
    if (!check_settings(target, json_array_size(key) > 0, error))
        return false;

    const char *last_identity = target->record.identity;
    *policy = (Policy){
        .matching = MATCH_BY_KEY,
        .updates = !json_text_is(route, "mode", "create_only"),
        .patches = json_text_is(route, "mode", "patch"),
        .marks = json_text_is(route, "missing", "mark"),
        .has_new_settings = last_identity && !json_text_is(load->order, "identity", last_identity),
    };

    bool by_key = json_array_size(key) > 0 && !json_text_is(route, "mode", "append");
    choose_removal(target, by_key, policy);
    if (!by_key)
        choose_keyless_matching(target, policy);

    if (always_pairs_with_others(target, policy))
        return policy_refuse_sharing(target, error);
    return true;
}
