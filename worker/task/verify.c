/* A verification is a run that compares where another would publish. It holds the lease, so the table keeps still, and
 * reads in up to three passes, each with a plan and batches of its own:
 *
 *   (first)  Checksums of ranges of the key, where the source can make them. Otherwise this is the next pass.
 *   rows     A complete read, of only the ranges that differ. It notes each key that does.
 *   recent   What the next run would read. A key that comes there has merely changed since the last.
 *
 * Its state is {limit, pass, filter, rows}, and in the end {rows, tables}. */
#include "common/base/error.h"
#include "common/base/json.h"
#include "worker/load/staging/staging.h"
#include "worker/load/verify/checksum.h"
#include "worker/load/verify/compare.h"
#include "worker/task/task_internal.h"

static bool check_comparable(TargetSession *load, const Plan *plan, GError **error)
{
    if (load_writes_back(load) || json_get(load->settings, "tables") || plan->backfill)
        return fail(error, ERROR_CONFIG, "it has no table of its own to verify%s",
                    plan->backfill ? ". Verify its backfill" : "");

    load_each_route (load)
        if (compare_is_possible(load))
            return true;
    return fail_setting(error, "into.mode", "is append, so the table is not meant to equal the source");
}

static bool fit(const Task *task, TargetSession *load, Plan *plan, GError **error)
{
    const json_t *state = json_get(task->order, "verification");
    if (!check_comparable(load, plan, error))
        return false;
    if (json_text_is(state, "pass", "recent") && (!task->source.checkpoint || plan->restarts)) {
        json_array_clear(plan->batches);
        plan->closing = 0;
    }
    if (json_get(state, "filter"))
        task->connector->reduce(plan, json_text(state, "filter"), NULL);
    if (json_get(state, "pass") || !task->connector->reduce)
        return true;
    json_auto_t *checksums = checksum_plan(load, plan->columns, error);
    if (json_is_object(checksums)) {
        task->connector->reduce(plan, "true", json_text(checksums, "list"));
        json_object_set(plan->context, "ranges", json_get(checksums, "range"));
        json_array_clear(plan->columns);
        json_array_extend(plan->columns, json_get(checksums, "columns"));
    }
    return checksums != NULL;
}

bool task_fit_to_pass(const Task *task, TargetSession *load, Plan *plan, GError **error)
{
    json_auto_t *known = json_pack("{sO}", "key", plan->key);
    load->plan = known;
    bool fits = fit(task, load, plan, error);
    load->plan = NULL;
    return fits;
}

static json_t *compare_checksums(TargetSession *load, GError **error)
{
    const json_t *context = json_get(load->plan, "context");
    load_take_route(load, 0);
    json_t *state = checksum_compare(load, json_text(context, "ranges"), json_text(context, "checksums"), error);
    if (json_get(state, "filter"))
        json_object_set_new(state, "pass", json_string("rows"));
    else
        json_object_set_new(state, "tables", json_pack("[o]", compare_describe_equal(load)));
    return state;
}

static json_t *compare_rows(TargetSession *load, int64_t count, GError **error)
{
    const json_t *state = json_get(load->order, "verification");
    bool is_recent = json_text_is(state, "pass", "recent");
    int64_t faulty, found = 0;
    const char *faults;
    if (!staging_take_faults(load, &faults, &faulty, error))
        return NULL;
    load_each_route (load)
        if (compare_is_possible(load) &&
            !(is_recent ? compare_excuse(load, count - faulty, error)
                        : compare_find(load, count - faulty, faults, json_text(state, "filter"), &found, error)))
            return NULL;
    json_int_t rows = json_int(state, "rows") + (is_recent ? 0 : count);
    if (found && json_flag(load->plan, "incremental"))
        return json_pack("{ss sO* sI}", "pass", "recent", "filter", json_get(state, "filter"), "rows", rows);
    json_auto_t *tables = json_array();
    load_each_route (load)
        if (compare_is_possible(load) &&
            json_array_append_new(tables, compare_take_findings(load, json_int(state, "limit"), error)) != 0)
            return NULL;
    return json_pack("{sI sO}", "rows", rows, "tables", tables);
}

static void note_limits(TargetSession *load)
{
    if (json_get(load->settings, "before") || json_get(load->settings, "after"))
        json_array_append_new(
            load->notices,
            json_string("The SQL of before and after was not run, so what it changes may show as a difference."));
    load_each_route (load)
        if (!compare_is_possible(load))
            json_array_append_new(load->notices, json_sprintf("%s is appended to, and was not compared.", load->label));
}

static json_t *compare_staged(TargetSession *load, GError **error)
{
    int64_t count, voided;
    if (!staging_verify(load, &count, &voided, error))
        return NULL;

    bool has_checksums = json_get(json_get(load->plan, "context"), "ranges") != NULL;
    json_t *state = has_checksums ? compare_checksums(load, error) : compare_rows(load, count, error);
    json_object_set(state, "notices", load->notices);
    return state;
}

/* With staging gone, a pass whose answer is lost begins anew. */
static bool keep_differences(const TargetSession *load, Spool *differences, GError **error)
{
    if (!db_script(load->db, "BEGIN", error))
        return false;
    if (!compare_restore(load, differences, error))
        return false;
    if (!target_exec(load, NULL, error, "DROP TABLE {{staging}}"))
        return false;
    return db_commit(load->db, error);
}

json_t *task_compare(Task *task, GError **error)
{
    g_autoptr(TargetSession) load = task_open_target(task, error);
    if (!load || !fence_end_older_sessions(&load->fence, "load", load->db, error))
        return NULL;
    note_limits(load);

    /* A transform may write, so the comparing is rolled back, and only the differences are carried over. */
    if (!db_script(load->db, "BEGIN", error))
        return NULL;
    json_auto_t *state = compare_staged(load, error);
    if (!state)
        return NULL;
    g_autoptr(Spool) differences = compare_save(load, error);
    if (!differences || !db_script(load->db, "ROLLBACK", error))
        return NULL;

    return keep_differences(load, differences, error) ? g_steal_pointer(&state) : NULL;
}
