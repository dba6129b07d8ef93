#include "coordinator/roster.h"

#include "common/clock.h"
#include "common/log.h"

struct Roster {
    Store *store;
    Fleet *fleet;
    const char *holder;
    int lease_ms;
    bool adopts_orphans;
    GQueue runs; /* the one that has waited longest for a slot is first */
    int64_t next_renewal_ms;
    bool healthy;
};

Roster *roster_new(Store *store, Fleet *fleet, const char *holder, int lease_ms, bool adopts_orphans)
{
    Roster *roster = g_new(Roster, 1);
    *roster = (Roster){store, fleet, holder, lease_ms, adopts_orphans, G_QUEUE_INIT, .healthy = true};
    return roster;
}

void roster_free(Roster *roster)
{
    g_queue_clear_full(&roster->runs, (GDestroyNotify)run_free);
    g_free(roster);
}

static bool renew(Roster *roster, GError **error)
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
            run_let_go(run);
        }
    }
    return held != NULL;
}

static bool adopt(Roster *roster, GError **error)
{
    json_auto_t *driving = json_array();
    for (GList *link = roster->runs.head; link; link = link->next)
        if (run_holds_lease(link->data))
            json_array_append_new(driving, json_integer(run_id(link->data)));
    json_auto_t *adopted =
        store_get_json(roster->store, "SELECT jsonb_agg(run) FROM tidemark.run_adopt($1, $2, $3, $4) run",
                       DB_ARGS(roster->holder, roster->lease_ms, driving, roster->adopts_orphans), error);
    json_each (run, adopted)
        g_queue_push_tail(&roster->runs, run_new(roster->store, roster->fleet, run));
    return adopted != NULL;
}

static void tend_leases(Roster *roster)
{
    roster->next_renewal_ms = clock_now_ms() + roster->lease_ms / WIRE_BEATS_PER_TIMEOUT;
    g_autoptr(GError) error = NULL;
    bool healthy = renew(roster, &error) && adopt(roster, &error);
    if (!healthy && roster->healthy)
        log_warn("cannot renew leases: %s", error->message);
    else if (healthy && !roster->healthy)
        log_info("the database is back");
    roster->healthy = healthy;
}

void roster_serve(Roster *roster)
{
    if (clock_now_ms() >= roster->next_renewal_ms)
        tend_leases(roster);

    /* A run that moves goes to the back, where this loop comes to it again. */
    for (GList *link = roster->runs.head, *next; link; link = next) {
        next = link->next;
        if (run_advance(link->data)) {
            g_queue_unlink(&roster->runs, link);
            g_queue_push_tail_link(&roster->runs, link);
            next = next ?: link;
        } else if (run_is_over(link->data)) {
            run_free(link->data);
            g_queue_delete_link(&roster->runs, link);
        }
    }
}

/* Runs a statement that may grant us a lease, which the next roster_serve() then acts on. */
static json_t *request_lease(Roster *roster, const char *sql, const DbArg *args, GError **error)
{
    roster->next_renewal_ms = 0;
    return store_get_json(roster->store, sql, args, error);
}

json_t *roster_start(Roster *roster, const char *collection, bool full, bool allow_shrink, GError **error)
{
    return request_lease(roster, "SELECT tidemark.run_start($1, $2, $3, $4, $5)",
                         DB_ARGS(collection, roster->holder, roster->lease_ms, full, allow_shrink), error);
}

json_t *roster_retry(Roster *roster, int64_t run, bool allow_shrink, GError **error)
{
    return request_lease(roster, "SELECT tidemark.run_retry($1, $2, $3, $4)",
                         DB_ARGS(run, roster->holder, roster->lease_ms, allow_shrink), error);
}

json_t *roster_cancel(Roster *roster, int64_t run, GError **error)
{
    return request_lease(roster, "SELECT tidemark.run_cancel($1, $2, $3)",
                         DB_ARGS(run, roster->holder, roster->lease_ms), error);
}

Run *roster_find(const Roster *roster, int64_t run)
{
    for (GList *link = roster->runs.head; link; link = link->next)
        if (run_id(link->data) == run && run_holds_lease(link->data))
            return link->data;
    return NULL;
}

void roster_each(Roster *roster, void (*action)(Run *run))
{
    for (GList *link = roster->runs.head; link; link = link->next)
        action(link->data);
}

bool roster_is_empty(const Roster *roster)
{
    return roster->runs.length == 0;
}

bool roster_is_healthy(const Roster *roster)
{
    return roster->healthy;
}

void roster_surrender(Roster *roster)
{
    g_autoptr(GError) error = NULL;
    if (!store_exec(roster->store, "SELECT tidemark.lease_renew($1, 0)", DB_ARGS(roster->holder), &error))
        log_warn("our leases are left to expire: %s", error->message);
}
