/* A run's steps, when all goes well. */
#include "common/base/breakpoint.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/protocol/accumulator.h"
#include "coordinator/run/merge.h"
#include "coordinator/run/run_internal.h"
#include "coordinator/store/config_row.h"

/* While batches wait on a backoff, a budget, or other runs. */
enum { POLL_MS = 200 };

static bool succeed(Run *run, const json_t *counts)
{
    breakpoint("committed");
    int64_t written = 0, deleted = 0;
    json_each (table, json_get(counts, "tables")) {
        written += json_int(table, "written");
        deleted += json_int(table, "deleted");
    }
    log_about(run->brief, LOG_INFO, "succeeded: %" G_GINT64_FORMAT " written, %" G_GINT64_FORMAT " deleted", written,
              deleted);
    const json_t *settings = json_get(json_get(run->brief, "collection"), "settings");
    json_object_set_new(run->brief, "landed", json_true());
    run->has_started_another =
        run->is_cut || json_flag(counts, "again") || json_get(settings, "then") || json_get(settings, "tables");
    run_go_to(run, STEP_CLEAN_UP);
    return true;
}

static bool order_nothing(Run *run, json_t **order)
{
    g_clear_pointer(order, json_decref);
    run->not_before_ms = clock_now_ms() + POLL_MS;
    return true;
}

static bool order_settle(Run *run, const Worker *worker, json_t **order, GError **error)
{
    /* A task of our own may be frozen with the present token, so the fence needs a newer one. */
    json_auto_t *token =
        store_get_json(run->store, "SELECT tidemark.lease_advance($1, $2)", DB_ARGS(run->id, run->token), error);
    if (token)
        run->token = json_integer_value(token);
    return token != NULL;
}

static bool accept_settle(Run *run, const Report *report, GError **error)
{
    json_auto_t *standing = store_get_json(run->store, "SELECT tidemark.run_settle($1, $2, $3, $4)",
                                           DB_ARGS(run->id, run->token, report->result, run->replan), error);
    if (!standing)
        return false;
    if (json_flag(standing, "landed"))
        return succeed(run, json_get(report->result, "counts"));
    breakpoint("settled");
    run->in_doubt = run->replan = false;
    if (run->stopping) {
        run_end(run);
        return true;
    }
    run_go_to(run, json_get(standing, "plan") ? STEP_READ : STEP_PLAN);
    json_object_update(run->brief, standing);
    json_object_set(run->brief, "tables", json_get(report->result, "tables"));
    return true;
}

static bool order_plan(Run *run, const Worker *worker, json_t **order, GError **error)
{
    const json_t *settings = json_get(json_get(run->brief, "collection"), "settings");
    const char *parent = json_text(json_get(settings, "parent"), "collection") ?: json_text(settings, "backfill");
    json_auto_t *may =
        store_get_json(run->store, "SELECT to_json(tidemark.run_may_plan($1, $2))", DB_ARGS(run->id, parent), error);
    run->waits_for = json_is_true(may) ? NULL : parent;
    return may && (json_is_true(may) || order_nothing(run, order));
}

static bool store_members(const Run *run, const json_t *members, GError **error)
{
    json_auto_t *entries = json_array();
    json_each (member, members)
        json_array_append_new(entries, entry_for_member(run->store, run->brief, member));
    return store_exec(run->store, "SELECT tidemark.family_store($1, $2, $3)", DB_ARGS(run->id, run->token, entries),
                      error);
}

static bool accept_plan(Run *run, const Report *report, GError **error)
{
    const char *load = json_text(report->result, "load");
    json_t *plan = json_get(report->result, "plan");
    const json_t *batches = json_get(report->result, "batches");
    const json_t *members = json_get(report->result, "members");
    if ((members && !store_members(run, members, error)) ||
        !store_exec(run->store, "SELECT tidemark.run_plan($1, $2, $3, $4, $5)",
                    DB_ARGS(run->id, run->token, load, plan, batches), error))
        return false;
    breakpoint("planned");
    log_about(run->brief, LOG_INFO, "planned %zu batches", json_array_size(batches));
    json_object_set_new(run->brief, "load", json_string(load));
    json_object_set(run->brief, "plan", plan);
    run->holding_ms = clock_now_ms() - report->elapsed_ms;
    run->has_read = false;
    run_go_to(run, STEP_READ);
    return true;
}

static bool store_pending(Run *run, GError **error)
{
    json_auto_t *notices = json_array();
    json_auto_t *pending = accumulator_to_checkpoint(json_get(run->merged, "accumulator"), notices);
    run->is_cut = json_flag(json_get(json_get(run->merged, "accumulator"), "flags"), "more");
    if (!store_exec(run->store, "SELECT tidemark.run_merge($1, $2, $3, $4, $5)",
                    DB_ARGS(run->id, run->token, pending, notices, run->is_cut), error))
        return false;
    breakpoint("merged");
    run->in_doubt = true;
    run_go_to(run, json_get(run->brief, "sink") ? STEP_PREPARE : STEP_PUBLISH);
    return true;
}

static bool merge_if_all_read(Run *run, GError **error)
{
    json_auto_t *all_read =
        store_get_json(run->store, "SELECT to_json(tidemark.batch_all_done($1))", DB_ARGS(run->id), error);
    if (!json_is_true(all_read))
        return all_read != NULL;
    json_decref(run->merged);
    run->merged = merge_results(run->store, run->id, json_get(run->brief, "base"), json_get(run->brief, "plan"), error);
    if (!run->merged)
        return false;
    bool verifies = json_get(run->brief, "verification") != NULL;
    if (!verifies && !json_get(run->merged, "states"))
        return store_pending(run, error);
    run_go_to(run, verifies ? STEP_COMPARE : STEP_MERGE);
    return true;
}

/* The feed keeps its lease meanwhile, so none of its events can land before an older row of the backfill. */
static bool await_backfill(Run *run, GError **error)
{
    const json_t *settings = json_get(json_get(run->brief, "collection"), "settings");
    run->waits_for = json_text(settings, "backfill");
    json_auto_t *backfill = store_get_json(run->store, "SELECT tidemark.run_backfill($1, $2, $3)",
                                           DB_ARGS(run->id, run->token, run->waits_for), error);
    run->has_started_another = json_text_is(backfill, "state", "queued");
    if (json_text_is(backfill, "state", "failed") || json_text_is(backfill, "state", "cancelled"))
        return fail(error, ERROR_PERMANENT, "its backfill %s, run %" G_GINT64_FORMAT ": %s", run->waits_for,
                    json_int(backfill, "run"), json_text(backfill, "error") ?: "cancelled");
    if (!json_text_is(backfill, "state", "succeeded"))
        return backfill != NULL;
    run->waits_for = NULL;
    return merge_if_all_read(run, error);
}

static bool order_read(Run *run, const Worker *worker, json_t **order, GError **error)
{
    json_auto_t *claim = store_get_json(run->store, "SELECT tidemark.batch_claim($1, $2, $3)",
                                        DB_ARGS(run->id, run->token, worker_name(worker)), error);
    if (!json_is_null(claim))
        return claim && json_object_update(*order, claim) == 0;
    order_nothing(run, order);
    if (fleet_count_tasks(run->fleet, run))
        return true;
    return json_get(json_get(run->brief, "plan"), "backfill") ? await_backfill(run, error)
                                                              : merge_if_all_read(run, error);
}

static bool accept_read(Run *run, const Report *report, GError **error)
{
    breakpoint("collecting");
    const json_t *order = report->order, *result = report->result;
    bool stored = store_exec(run->store, "SELECT tidemark.batch_collect($1, $2, $3, $4, $5, $6, $7, $8)",
                             DB_ARGS(run->id, run->token, json_int(order, "batch"), json_int(order, "attempt"),
                                     json_int(result, "rows"), json_get(result, "accumulator"),
                                     json_get(result, "added"), json_get(result, "remainder")),
                             error);
    breakpoint("collected");
    run->has_read = true;
    return stored;
}

static bool order_merge(Run *run, const Worker *worker, json_t **order, GError **error)
{
    json_object_set(*order, "states", json_get(run->merged, "states"));
    return true;
}

static bool accept_merge(Run *run, const Report *report, GError **error)
{
    json_object_set(json_get(run->merged, "accumulator"), "state", json_get(report->result, "state"));
    return store_pending(run, error);
}

static bool order_publish(Run *run, const Worker *worker, json_t **order, GError **error)
{
    const json_t *merged = json_get(run->merged, "accumulator");
    json_object_update_new(*order, json_pack("{sO sO* sO* so}", "results", json_get(run->merged, "results"), "columns",
                                             json_get(merged, "columns"), "flags", json_get(merged, "flags"),
                                             "positions", accumulator_to_positions(merged)));
    json_object_set(*order, "unread", json_get(merged, "unread"));
    return true;
}

static bool accept_compare(Run *run, const Report *report, GError **error)
{
    if (!store_exec(run->store, "SELECT tidemark.run_verify($1, $2, $3)", DB_ARGS(run->id, run->token, report->result),
                    error))
        return false;
    run->replan = json_get(report->result, "pass") != NULL;
    run_go_to(run, run->replan ? STEP_SETTLE : STEP_CLEAN_UP);
    return true;
}

static bool accept_prepare(Run *run, const Report *report, GError **error)
{
    json_decref(run->unwritten);
    run->unwritten = json_array();
    json_each (batch, json_get(report->result, "batches"))
        json_array_append_new(run->unwritten, json_pack("{sO}", "batch", batch));
    run_go_to(run, STEP_WRITE);
    return true;
}

static bool order_write(Run *run, const Worker *worker, json_t **order, GError **error)
{
    if (json_object_update(*order, json_array_get(run->unwritten, 0)) == 0)
        return json_array_remove(run->unwritten, 0) == 0;
    order_nothing(run, order);
    if (!fleet_count_tasks(run->fleet, run))
        run_go_to(run, STEP_PUBLISH);
    return true;
}

static bool accept_write(Run *run, const Report *report, GError **error)
{
    if (json_flag(report->result, "more"))
        json_array_insert_new(run->unwritten, 0, json_pack("{sO}", "batch", json_get(report->order, "batch")));
    return true;
}

static bool accept_publish(Run *run, const Report *report, GError **error)
{
    /* The publish has changed no row, and has noted in the target how closely the next plan must look. */
    if (json_flag(report->result, "replan")) {
        log_about(run->brief, LOG_INFO, "planning again, to look more closely");
        run->replan = true;
        run_go_to(run, STEP_SETTLE);
        return true;
    }

    breakpoint("committing");
    return store_exec(run->store, "SELECT tidemark.run_commit($1, $2, $3)",
                      DB_ARGS(run->id, run->token, report->result), error) &&
           succeed(run, report->result);
}

static bool accept_clean_up(Run *run, const Report *report, GError **error)
{
    run_go_to(run, STEP_DONE);
    return true;
}

const StepActions STEPS[] = {
    [STEP_SETTLE] = {"settle", order_settle, accept_settle, STEP_SETTLE},
    [STEP_PLAN] = {"plan", order_plan, accept_plan, STEP_PLAN},
    [STEP_READ] = {"read", order_read, accept_read, STEP_READ},
    [STEP_MERGE] = {"merge", order_merge, accept_merge, STEP_MERGE},
    [STEP_COMPARE] = {"compare", order_publish, accept_compare, STEP_SETTLE},
    [STEP_PREPARE] = {"prepare", order_publish, accept_prepare, STEP_SETTLE},
    [STEP_WRITE] = {"write", order_write, accept_write, STEP_WRITE},
    [STEP_PUBLISH] = {"publish", order_publish, accept_publish, STEP_SETTLE},
    [STEP_CLEAN_UP] = {"clean_up", NULL, accept_clean_up, STEP_CLEAN_UP},
};
