#include "worker/load/policy.h"
#include "common/into.h"
#include "worker/load/transform.h"

/* The setting that cannot work without a key, or NULL. */
static const char *find_need_for_key(const Load *load)
{
    const json_t *into = load->into;
    if (json_get(into, "mode") && !json_text_is(into, "mode", "replace") && !json_text_is(into, "mode", "append"))
        return "into.mode";
    return json_get(into, "deleted")               ? "into.deleted"
           : json_text_is(into, "missing", "mark") ? "into.missing"
           : json_get(load->settings, "etag")      ? "etag"
                                                   : NULL;
}

static bool wants_absent_removed(const Target *target)
{
    const Load *load = target->load;
    const json_t *into = load->into;
    if (json_get(into, "missing") || json_text_is(into, "mode", "replace"))
        return !json_text_is(into, "missing", "keep");
    bool owns_table = !target->columns || (target->created && !target->other_writer);
    /* The tombstones of the time since the position that was given up will never come. */
    if (load_tombstones(load) && (json_flag(load->order, "after_expiry") || json_get(load->settings, "resume")))
        return owns_table || json_get(into, "scope");
    if (json_get(into, "mode") || json_get(into, "scope") || json_flag(into, "is_shared") ||
        json_flag(load->plan, "incremental"))
        return false;
    if (target->other_writer)
        json_array_append_new(
            load->notices,
            json_sprintf("The collection %s has also written %s, so rows that have left the source stay. "
                         "If that is this collection's old name, see renamed_from.",
                         target->other_writer, load->label));
    return owns_table;
}

bool policy_choose(const Target *target, Policy *policy, GError **error)
{
    const Load *load = target->load;
    const json_t *into = load->into, *flags = json_get(load->order, "flags");
    json_auto_t *key = transform_find_key(load);
    bool keyed = json_array_size(key) > 0;
    if (!keyed && find_need_for_key(load))
        return fail_setting(error, find_need_for_key(load), "needs a key, but %s",
                            route_reshapes(into) ? "none is known to outlast the transform. Set into.key"
                                                 : "the source has no primary key. Set key");
    if (route_deletes(into) && target->other_writer)
        return fail_setting(
            error, "into",
            "deletes rows, but the collection %s has also written %s. Give each an into.scope or, if that "
            "collection is gone, delete its row from tidemark_load.writer",
            target->other_writer, load->label);

    /* What follows a source's own position is all new. Otherwise, only someone who asked for it wants the same rows
     * added again, and a watermark's overlap is never wanted. */
    bool appends = json_text_is(into, "mode", "append");
    bool adds_all = !json_get(load->settings, "watermark") && !json_flag(load->plan, "repeats") &&
                    (json_flag(load->plan, "incremental") ? (appends || !keyed) && !load_is_full(load) : appends);
    bool has_parts = json_flag(load->plan, "has_parts");
    bool is_complete = load_is_full(load) && !json_flag(flags, "partial") && !json_flag(flags, "more");
    bool by_key = keyed && !appends;
    bool remembers = !by_key && route_reshapes(into) &&
                     (json_get(load->settings, "watermark") || json_flag(load->plan, "repeats")) &&
                     !load_is_replay(load) && !has_parts;
    bool removes_absent = wants_absent_removed(target) && is_complete;
    if (has_parts) /* where the ledger tells old rows from new */
        adds_all = !by_key && !removes_absent;
    bool adds_letters = !by_key && load_is_replay(load) && !transform_has_program(load);
    *policy = (Policy){
        .matching = adds_all || adds_letters || (remembers && !load_is_full(load)) ? NEVER
                    : by_key                                                       ? BY_KEY
                                                                                   : BY_PAIRING,
        .is_all_new = adds_all,
        .remembers = remembers,
        .updates = !json_text_is(into, "mode", "create_only"),
        .patches = json_text_is(into, "mode", "patch"),
        .removes_absent = removes_absent,
        .marks = json_text_is(into, "missing", "mark"),
    };
    return true;
}
