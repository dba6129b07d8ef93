#include "coordinator/run/active_runs.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "coordinator/run/scheduler.h"

struct ActiveRuns {
    Store *store;
    Fleet *fleet;
    const char *holder;
    int lease_ms;
    RosterDuty duty;
    json_t *awaited; /* runs that a command waits for, and that no standing coordinator may be there to take over */
    GQueue runs;
    int64_t next_renewal_ms;
    bool staffed;
    bool yields; /* it has no worker, and another coordinator has */
    bool healthy;
};

ActiveRuns *roster_new(Store *store, Fleet *fleet, const char *holder, int lease_ms)
{
    ActiveRuns *roster = g_new(ActiveRuns, 1);
    *roster = (ActiveRuns){store, fleet, holder, lease_ms, .awaited = json_array(), .healthy = true};
    return roster;
}

void roster_set_duty(ActiveRuns *roster, RosterDuty duty)
{
    roster->duty = duty;
    roster->next_renewal_ms = 0;
}

void roster_wake(ActiveRuns *roster)
{
    roster->next_renewal_ms = 0;
}

void roster_free(ActiveRuns *roster)
{
    g_autoptr(GError) error = NULL;
    if (!store_exec(roster->store, "SELECT tidemark.coordinator_enlist($1, 0), tidemark.lease_surrender($1, '[]')",
                    DB_ARGS(roster->holder), &error))
        log_warn("our leases are left to expire: %s", error->message);
    g_queue_clear_full(&roster->runs, (GDestroyNotify)run_free);
    json_decref(roster->awaited);
    g_free(roster);
}

static bool renew(ActiveRuns *roster, GError **error)
{
    json_auto_t *held = store_get_json(
        roster->store, "SELECT jsonb_object_agg(run_id, cancel_requested) FROM tidemark.lease_renew($1, $2)",
        DB_ARGS(roster->holder, roster->lease_ms), error);
    for (GList *link = roster->runs.head; held && link; link = link->next) {
        Run *run = link->data;
        g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, run_id(run));
        if (json_flag(held, id)) {
            run_cancel(run);
        } else if (run_holds_lease(run) && !json_get(held, id)) {
            log_warn("the lease for run %s has passed on", id);
            run_detach(run);
        }
    }
    return held != NULL;
}

static json_t *list_driven(const ActiveRuns *roster)
{
    json_t *driven = json_array();
    for (GList *link = roster->runs.head; link; link = link->next)
        if (run_holds_lease(link->data))
            json_array_append_new(driven, json_integer(run_id(link->data)));
    return driven;
}

static bool takes_any_run(const ActiveRuns *roster)
{
    return roster->duty == ROSTER_STANDING && roster->staffed;
}

static bool enlist(ActiveRuns *roster, GError **error)
{
    json_auto_t *has_peer =
        store_get_json(roster->store, "SELECT to_json(tidemark.coordinator_enlist($1, $2))",
                       DB_ARGS(roster->holder, takes_any_run(roster) ? roster->lease_ms : 0), error);
    roster->yields = roster->duty == ROSTER_STANDING && !roster->staffed && json_is_true(has_peer);
    return has_peer != NULL;
}

static bool take_on_runs(ActiveRuns *roster, GError **error)
{
    bool more = false;
    if (takes_any_run(roster) && !scheduler_fire(roster->store, roster->holder, roster->lease_ms, &more, error))
        return false;
    if (more)
        roster->next_renewal_ms = 0;
    if (!store_exec(roster->store, "SELECT tidemark.summons_fire($1, $2, $3)",
                    DB_ARGS(roster->holder, roster->lease_ms, takes_any_run(roster)), error))
        return false;
    json_auto_t *driven = list_driven(roster);
    const json_t *orphans = takes_any_run(roster) ? NULL : roster->awaited;
    json_auto_t *adopted =
        store_get_json(roster->store, "SELECT jsonb_agg(run) FROM tidemark.run_adopt($1, $2, $3, $4) run",
                       DB_ARGS(roster->holder, roster->lease_ms, driven, orphans), error);
    json_each (run, adopted)
        g_queue_push_tail(&roster->runs, run_new(roster->store, roster->fleet, run));
    return adopted != NULL;
}

static bool surrender_undriven(ActiveRuns *roster, GError **error)
{
    json_auto_t *driven = list_driven(roster);
    return store_exec(roster->store, "SELECT tidemark.lease_surrender($1, $2)", DB_ARGS(roster->holder, driven), error);
}

static bool hands_over(const ActiveRuns *roster)
{
    return roster->duty == ROSTER_HANDING_OVER || roster->yields;
}

static bool tend_leases(ActiveRuns *roster, GError **error)
{
    roster->next_renewal_ms = clock_now_ms() + wire_beat_ms(roster->lease_ms);
    g_autoptr(GError) problem = NULL;
    if (!store_check_schema(roster->store, &problem) && error_is(problem, ERROR_PERMANENT)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    bool healthy = !problem && renew(roster, &problem) && enlist(roster, &problem) &&
                   (hands_over(roster) ? surrender_undriven : take_on_runs)(roster, &problem);
    if (!healthy && roster->healthy)
        log_warn("cannot renew leases: %s", problem->message);
    else if (healthy && !roster->healthy)
        log_info("the database is back");
    roster->healthy = healthy;
    return true;
}

static int compare_runs(const void *a, const void *b, void *unused)
{
    return rank_compare(run_rank(a), run_rank(b));
}

static RunProgress advance(ActiveRuns *roster, Run *run)
{
    if (!hands_over(roster) || !run_holds_lease(run))
        return run_advance(run);
    if (!run_rank(run).tasks) {
        log_info("handing run %" G_GINT64_FORMAT " over", run_id(run));
        run_detach(run);
        roster->next_renewal_ms = 0;
    }
    return RUN_WAITS;
}

static void hand_out_tasks(ActiveRuns *roster)
{
    GQueue pending = roster->runs;
    g_queue_init(&roster->runs);
    g_queue_sort(&pending, compare_runs, NULL);
    const Run *first_in_want = NULL;
    for (Run *run; (run = g_queue_pop_head(&pending));) {
        RunProgress progress = advance(roster, run);
        if (run_started_another(run))
            roster->next_renewal_ms = MIN(roster->next_renewal_ms, clock_now_ms());
        if (progress == RUN_MOVED) {
            g_queue_insert_sorted(&pending, run, compare_runs, NULL);
        } else if (run_is_over(run)) {
            run_free(run);
        } else {
            g_queue_push_tail(&roster->runs, run);
            first_in_want = first_in_want ?: progress == RUN_WANTS_SLOT ? run : NULL;
        }
    }
    Rank wanted = first_in_want ? run_rank(first_in_want) : (Rank){0};
    fleet_want(roster->fleet, first_in_want ? &wanted : NULL);
}

bool roster_serve(ActiveRuns *roster, GError **error)
{
    bool was_staffed = roster->staffed;
    roster->staffed = fleet_has_connector(roster->fleet, NULL);
    if ((roster->staffed != was_staffed || clock_now_ms() >= roster->next_renewal_ms) && !tend_leases(roster, error))
        return false;
    hand_out_tasks(roster);
    return true;
}

/* Runs a statement that may grant us a lease, which the next roster_serve() then acts on. */
static json_t *request_lease(ActiveRuns *roster, const char *sql, const DbArg *args, GError **error)
{
    roster->next_renewal_ms = 0;
    json_t *run = store_get_json(roster->store, sql, args, error);
    if (run && roster->duty == ROSTER_OWN_RUNS)
        json_array_append(roster->awaited, run);
    return run;
}

json_t *roster_start(ActiveRuns *roster, const char *collection, const json_t *request, GError **error)
{
    return request_lease(roster, "SELECT tidemark.run_start($1, $2, $3, $4)",
                         DB_ARGS(collection, roster->holder, roster->lease_ms, request), error);
}

json_t *roster_retry(ActiveRuns *roster, int64_t run, bool allow_shrink, GError **error)
{
    return request_lease(roster, "SELECT tidemark.run_retry($1, $2, $3, $4)",
                         DB_ARGS(run, roster->holder, roster->lease_ms, allow_shrink), error);
}

json_t *roster_cancel(ActiveRuns *roster, int64_t run, GError **error)
{
    return request_lease(roster, "SELECT tidemark.run_cancel($1, $2, $3)",
                         DB_ARGS(run, roster->holder, roster->lease_ms), error);
}

Run *roster_find(const ActiveRuns *roster, int64_t run)
{
    for (GList *link = roster->runs.head; link; link = link->next)
        if (run_id(link->data) == run && run_holds_lease(link->data))
            return link->data;
    return NULL;
}

void roster_each(ActiveRuns *roster, void (*action)(Run *run))
{
    for (GList *link = roster->runs.head; link; link = link->next)
        action(link->data);
}

bool roster_is_empty(const ActiveRuns *roster)
{
    return roster->runs.length == 0;
}

bool roster_is_healthy(const ActiveRuns *roster)
{
    return roster->healthy && roster->duty != ROSTER_HANDING_OVER;
}
