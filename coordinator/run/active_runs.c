#include "coordinator/run/active_runs.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "coordinator/run/scheduler.h"
#include "coordinator/run/slot_sharing.h"

struct ActiveRuns {
    Store *store;
    Fleet *fleet;
    const char *holder;
    int lease_ms;
    Duty duty;
    GQueue runs; /* of Run */

    /* The ids of the runs that were asked for under DUTY_OWN_RUNS. A command waits for them, and there may be no
     * standing coordinator. So we adopt these if their leases expire, although we adopt no others. */
    json_t *awaited_ids;

    int64_t next_tending_ms;
    bool has_runs_to_adopt; /* one of our runs has started another */
    int64_t rests;          /* see active_runs_count_rests() */
    bool has_worker;
    bool yields_to_peer;     /* we have no worker, and another standing coordinator has one */
    bool is_database_usable; /* the leases were last tended without an error */
};

ActiveRuns *active_runs_new(Store *store, Fleet *fleet, const char *holder, int lease_ms)
{
    ActiveRuns *active = g_new(ActiveRuns, 1);
    *active = (ActiveRuns){
        .store = store,
        .fleet = fleet,
        .holder = holder,
        .lease_ms = lease_ms,
        .duty = DUTY_OWN_RUNS,
        .runs = G_QUEUE_INIT,
        .awaited_ids = json_array(),
        .is_database_usable = true,
    };
    return active;
}

void active_runs_free(ActiveRuns *active)
{
    g_autoptr(GError) error = NULL;
    if (!store_exec(active->store, "SELECT tidemark.coordinator_enlist($1, 0), tidemark.lease_surrender($1, '[]')",
                    DB_ARGS(active->holder), &error))
        log_warn("our leases are left to expire: %s", error->message);

    g_queue_clear_full(&active->runs, (GDestroyNotify)run_free);
    json_decref(active->awaited_ids);
    g_free(active);
}

void active_runs_wake(ActiveRuns *active)
{
    active->next_tending_ms = 0;
}

void active_runs_set_duty(ActiveRuns *active, Duty duty)
{
    active->duty = duty;
    active_runs_wake(active);
}

/* Whether we take on runs that nobody has asked us for. */
static bool takes_any_run(const ActiveRuns *active)
{
    return active->duty == DUTY_STANDING && active->has_worker;
}

static bool is_handing_over(const ActiveRuns *active)
{
    return active->duty == DUTY_HANDING_OVER || active->yields_to_peer;
}

/* Extends all our leases. Cancels the runs that somebody has asked to stop, and drops those whose lease we
 * have lost. */
static bool renew_leases(ActiveRuns *active, GError **error)
{
    json_auto_t *held = store_get_json(
        active->store, "SELECT jsonb_object_agg(run_id, cancel_requested) FROM tidemark.lease_renew($1, $2)",
        DB_ARGS(active->holder, active->lease_ms), error);
    if (!held)
        return false;

    for (GList *link = active->runs.head; link; link = link->next) {
        Run *run = link->data;
        g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, run_id(run));
        bool is_renewed = json_get(held, id) != NULL;
        bool is_cancel_requested = json_flag(held, id);

        if (is_cancel_requested) {
            run_cancel(run);
        } else if (run_holds_lease(run) && !is_renewed) {
            log_warn("the lease for run %s has passed on", id);
            run_detach(run);
        }
    }
    return true;
}

/* Puts us on the list of coordinators that take runs over, or takes us off it. Also learns whether any other is
 * on it. */
static bool enlist(ActiveRuns *active, GError **error)
{
    int listed_ms = takes_any_run(active) ? active->lease_ms : 0;
    bool has_peer;
    bool is_stored = store_get_flag(active->store, "SELECT to_json(tidemark.coordinator_enlist($1, $2))",
                                    DB_ARGS(active->holder, listed_ms), &has_peer, error);

    active->yields_to_peer = active->duty == DUTY_STANDING && !active->has_worker && has_peer;
    return is_stored;
}

/* Returns a new array with the ids of the runs that we are driving and that have not ended. */
static json_t *list_driven_ids(const ActiveRuns *active)
{
    json_t *ids = json_array();
    for (GList *link = active->runs.head; link; link = link->next) {
        const Run *run = link->data;
        if (run_holds_lease(run))
            json_array_append_new(ids, json_integer(run_id(run)));
    }
    return ids;
}

/* Takes the leases for new runs: those whose schedule is due, and those that are to follow a run that has succeeded. */
static bool start_due_runs(ActiveRuns *active, GError **error)
{
    if (takes_any_run(active)) {
        bool has_more;
        if (!scheduler_start_due_runs(active->store, active->holder, active->lease_ms, &has_more, error))
            return false;
        if (has_more)
            active_runs_wake(active);
    }

    return store_exec(active->store, "SELECT tidemark.summons_fire($1, $2, $3)",
                      DB_ARGS(active->holder, active->lease_ms, takes_any_run(active)), error);
}

/* Begins to drive the runs whose leases we hold, and those with expired leases that it is our duty to take over. */
static bool adopt_runs(ActiveRuns *active, GError **error)
{
    /* To tidemark.run_adopt(), NULL stands for every run whose lease has expired. */
    const json_t *expired_ids = takes_any_run(active) ? NULL : active->awaited_ids;
    json_auto_t *driven_ids = list_driven_ids(active);
    json_auto_t *adopted =
        store_get_json(active->store, "SELECT jsonb_agg(run) FROM tidemark.run_adopt($1, $2, $3, $4) run",
                       DB_ARGS(active->holder, active->lease_ms, driven_ids, expired_ids), error);
    if (!adopted)
        return false;

    json_each (row, adopted)
        g_queue_push_tail(&active->runs, run_new(active->store, active->fleet, row));
    return true;
}

/* Lets the leases of the runs that we are not driving expire now, so that another coordinator adopts them at once. */
static bool surrender_undriven_leases(ActiveRuns *active, GError **error)
{
    json_auto_t *driven_ids = list_driven_ids(active);
    return store_exec(active->store, "SELECT tidemark.lease_surrender($1, $2)", DB_ARGS(active->holder, driven_ids),
                      error);
}

/* Takes the three steps that active_runs.h lists. */
static bool update_leases(ActiveRuns *active, GError **error)
{
    if (!renew_leases(active, error))
        return false;
    if (!enlist(active, error))
        return false;

    if (is_handing_over(active))
        return surrender_undriven_leases(active, error);

    if (!start_due_runs(active, error))
        return false;
    return adopt_runs(active, error);
}

/* Logs the beginning and the end of an outage, once each. `outage` is NULL if the database has answered. */
static void note_outage(ActiveRuns *active, const GError *outage)
{
    if (outage && active->is_database_usable)
        log_warn("cannot renew leases: %s", outage->message);
    else if (!outage && !active->is_database_usable)
        log_info("the database is back");
    active->is_database_usable = outage == NULL;
}

/* Fails only if the schema is one that this program must not touch. Any other error is left for the next time. */
static bool tend_leases(ActiveRuns *active, GError **error)
{
    active->next_tending_ms = clock_now_ms() + wire_heartbeat_interval_ms(active->lease_ms);

    g_autoptr(GError) problem = NULL;
    if (store_check_schema(active->store, &problem)) {
        update_leases(active, &problem);
    } else if (error_is(problem, ERROR_PERMANENT)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }

    note_outage(active, problem);
    return true;
}

/* Drops a run once its last task has ended. The next tending then gives up its lease. */
static void hand_over_if_idle(ActiveRuns *active, Run *run)
{
    if (fleet_count_tasks(active->fleet, run) > 0)
        return;

    log_info("handing run %" G_GINT64_FORMAT " over", run_id(run));
    run_detach(run);
    active_runs_wake(active);
}

/* The RunAdvancer for our runs. A run that has ended may still clean up while we are handing over. */
static RunProgress advance_run(void *context, Run *run)
{
    ActiveRuns *active = context;
    RunProgress progress = RUN_WAITS;
    if (is_handing_over(active) && run_holds_lease(run))
        hand_over_if_idle(active, run);
    else
        progress = run_advance(run);

    RunSequel sequel = run_take_sequel(run);
    if (sequel == SEQUEL_REQUESTED)
        active_runs_wake(active);
    else if (sequel == SEQUEL_STARTED)
        active->has_runs_to_adopt = true;

    if (run_has_come_to_rest(run))
        active->rests++;
    return progress;
}

/* Takes on the runs that are waiting for us, if it is time to look for any, and hands out tasks. */
static bool serve_round(ActiveRuns *active, GError **error)
{
    /* Adopting alone takes one statement in place of six. If it fails, the next tending tries again. */
    if (clock_now_ms() >= active->next_tending_ms || (active->has_runs_to_adopt && is_handing_over(active))) {
        if (!tend_leases(active, error))
            return false;
    } else if (active->has_runs_to_adopt) {
        adopt_runs(active, NULL);
    }
    active->has_runs_to_adopt = false;

    slot_sharing_hand_out(&active->runs, active->fleet, advance_run, active);
    return true;
}

bool active_runs_serve(ActiveRuns *active, GError **error)
{
    /* The first worker's coming, or the last one's going, changes which runs we take on. */
    bool has_worker = fleet_can_serve(active->fleet, NULL);
    if (has_worker != active->has_worker)
        active_runs_wake(active);
    active->has_worker = has_worker;

    if (!serve_round(active, error))
        return false;

    /* A run that follows from one of ours begins now, and not after the coordinator's next sleep. */
    if (active->has_runs_to_adopt || active->next_tending_ms == 0)
        return serve_round(active, error);
    return true;
}

int64_t active_runs_count_rests(const ActiveRuns *active)
{
    return active->rests;
}

/* Runs a statement that returns a run's id, and may grant us that run's lease. The next active_runs_serve()
 * adopts it. */
static json_t *request_lease(ActiveRuns *active, const char *sql, const DbArg *args, GError **error)
{
    /* This comes first, since a statement that fails with a transient error may still have taken effect. */
    active_runs_wake(active);

    json_t *id = store_get_json(active->store, sql, args, error);
    if (id && active->duty == DUTY_OWN_RUNS)
        json_array_append(active->awaited_ids, id);
    return id;
}

json_t *active_runs_start(ActiveRuns *active, const char *collection, const json_t *request, GError **error)
{
    return request_lease(active, "SELECT tidemark.run_start($1, $2, $3, $4)",
                         DB_ARGS(collection, active->holder, active->lease_ms, request), error);
}

json_t *active_runs_retry(ActiveRuns *active, int64_t id, bool allow_shrink, GError **error)
{
    return request_lease(active, "SELECT tidemark.run_retry($1, $2, $3, $4)",
                         DB_ARGS(id, active->holder, active->lease_ms, allow_shrink), error);
}

json_t *active_runs_cancel(ActiveRuns *active, int64_t id, GError **error)
{
    return request_lease(active, "SELECT tidemark.run_cancel($1, $2, $3)",
                         DB_ARGS(id, active->holder, active->lease_ms), error);
}

Run *active_runs_find(const ActiveRuns *active, int64_t id)
{
    for (GList *link = active->runs.head; link; link = link->next) {
        Run *run = link->data;
        if (run_id(run) == id && run_holds_lease(run))
            return run;
    }
    return NULL;
}

void active_runs_each(ActiveRuns *active, void (*action)(Run *run))
{
    for (GList *link = active->runs.head; link; link = link->next)
        action(link->data);
}

bool active_runs_is_empty(const ActiveRuns *active)
{
    return active->runs.length == 0;
}

bool active_runs_is_healthy(const ActiveRuns *active)
{
    return active->is_database_usable && active->duty != DUTY_HANDING_OVER;
}
