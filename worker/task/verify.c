#include "worker/task/verify.h"

#include "worker/load/staging/staging.h"
#include "worker/load/verify/checksum.h"
#include "worker/load/verify/compare.h"

static bool check_comparable(const TargetSession *session, GError **error)
{
    const RunContext *run = session->run;
    if (run->plan->runs_backfill)
        return fail(error, ERROR_CONFIG, "it has no table of its own to verify. Verify its backfill");
    if (collection_writes_back(run->collection))
        return fail(error, ERROR_CONFIG, "it has no table of its own to verify");

    list_each (const TableLoad, load, session->loads)
        if (compare_is_possible(load))
            return true;
    return fail_setting(error, "into.mode", "is append, so the table is not meant to equal the source");
}

/* Has the plan's batches give checksums in place of rows, if the collection copies its columns as they are. */
static bool ask_for_checksums(const VerifyOps *hooks, const TargetSession *session, GError **error)
{
    Plan *plan = session->run->plan;
    json_auto_t *checksums = checksum_plan(target_first_load(session), error);
    if (!checksums)
        return false;
    if (json_is_null(checksums))
        return true;

    hooks->reduce(plan, "true", json_text(checksums, "list"));
    json_object_set(plan->context, "ranges", json_get(checksums, "range"));
    return stream_decode_columns(plan_stream(plan), json_get(checksums, "columns"), error);
}

bool task_fit_plan_to_pass(const Task *task, const TargetSession *session, GError **error)
{
    const Verification *state = task->run->verification;
    const VerifyOps *hooks = task->connector->verify;
    Plan *plan = task->run->plan;
    if (!check_comparable(session, error))
        return false;

    /* If the next run would read everything, what it reads says nothing about which rows have changed. */
    if (state->pass == PASS_RECENT && run_is_complete_read(task->run)) {
        json_array_clear(plan->batches);
        plan->closing_batches = 0;
    }

    /* Only checksums lead to a filter, so the connector has the hook. */
    if (state->filter)
        hooks->reduce(plan, state->filter, NULL);

    if (state->pass == PASS_FIRST && hooks)
        return ask_for_checksums(hooks, session, error);
    return true;
}

static Verification *compare_checksums(const TargetSession *session, GError **error)
{
    const TableLoad *load = target_first_load(session);
    const json_t *context = session->run->plan->context;
    json_auto_t *found = checksum_compare(load, json_text(context, "ranges"), json_text(context, "checksums"), error);
    if (!found)
        return NULL;

    Verification *next = verification_new();
    next->rows = json_int(found, "rows");
    next->filter = g_strdup(json_text(found, "filter"));
    if (next->filter)
        next->pass = PASS_ROWS;
    else
        next->tables = json_pack("[o]", compare_describe_equal(load));
    return next;
}

/* Compares the rows of each route, and adds what is new to `counts`. */
static bool compare_routes(const TargetSession *session, CompareCounts *counts, GError **error)
{
    const Verification *state = session->run->verification;
    list_each (const TableLoad, load, session->loads) {
        if (!compare_is_possible(load))
            continue;

        if (state->pass == PASS_RECENT) {
            if (!compare_mark_changed(load, error))
                return false;
        } else if (!compare_find(load, state->filter, counts, error)) {
            return false;
        }
    }
    return true;
}

/* Returns the result's `tables`. */
static json_t *take_findings(const TargetSession *session, GError **error)
{
    json_auto_t *tables = json_array();
    list_each (const TableLoad, load, session->loads) {
        if (!compare_is_possible(load))
            continue;

        json_t *findings = compare_take_findings(load, session->run->verification->limit, error);
        if (!findings)
            return NULL;
        json_array_append_new(tables, findings);
    }
    return g_steal_pointer(&tables);
}

static Verification *compare_rows(const TargetSession *session, GError **error)
{
    const Verification *state = session->run->verification;
    CompareCounts counts = {0};
    if (!compare_routes(session, &counts, error))
        return NULL;

    /* The rows of the last pass have been counted by an earlier one. */
    g_autoptr(Verification) next = verification_new();
    next->rows = state->rows - counts.repeats;
    list_each (const Staging, staging, session->stagings)
        if (state->pass != PASS_RECENT)
            next->rows += staging->rows + staging->invalid_rows;

    if (counts.differences > 0 && session->run->plan->is_incremental) {
        next->pass = PASS_RECENT;
        next->filter = g_strdup(state->filter);
        return g_steal_pointer(&next);
    }

    next->tables = take_findings(session, error);
    if (!next->tables)
        return NULL;
    return g_steal_pointer(&next);
}

/* Tells the user what the comparison leaves out. */
static void note_limits(const TargetSession *session)
{
    const Collection *collection = session->run->collection;
    if (collection->before_sql || collection->after_sql)
        json_add_text(session->notices,
                      "The SQL of before and after was not run, so what it changes may show as a difference.");

    list_each (const TableLoad, load, session->loads)
        if (!compare_is_possible(load))
            json_array_append_new(session->notices,
                                  json_sprintf("%s is appended to, and was not compared.", load->label));
}

static Verification *compare_staged(const TargetSession *session, GError **error)
{
    if (!staging_keep_winners(session, error))
        return NULL;

    bool has_checksums = json_get(session->run->plan->context, "ranges") != NULL;
    if (has_checksums)
        return compare_checksums(session, error);
    return compare_rows(session, error);
}

/* Stores the differences for the next pass. Staging is dropped in the same transaction, so that a pass whose answer is
 * lost begins anew, and does not add its differences twice. */
static bool keep_differences(const TargetSession *session, Spool *differences, GError **error)
{
    if (!db_script(session->db, "BEGIN", error))
        return false;
    if (!compare_restore(target_first_load(session), differences, error))
        return false;

    list_each (const Staging, staging, session->stagings)
        if (!target_exec(session, NULL, error, "DROP TABLE {{staging}}", "staging", staging->table))
            return false;
    return db_commit(session->db, error);
}

json_t *task_compare(Task *task, GError **error)
{
    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return NULL;
    session->outcome = &task->request->outcome;
    if (!fence_end_older_sessions(&session->fence, "load", session->db, error))
        return NULL;
    note_limits(session);

    /* A transform may write, so the comparing is rolled back, and only the differences are carried over. */
    if (!db_script(session->db, "BEGIN", error))
        return NULL;
    g_autoptr(Verification) next = compare_staged(session, error);
    if (!next)
        return NULL;
    g_autoptr(Spool) differences = compare_save(target_first_load(session), error);
    if (!differences)
        return NULL;
    if (!db_script(session->db, "ROLLBACK", error))
        return NULL;
    if (!keep_differences(session, differences, error))
        return NULL;

    next->notices = json_incref(session->notices);
    return verification_to_json(next);
}
