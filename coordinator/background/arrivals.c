#include "coordinator/background/arrivals.h"

#include <microhttpd.h>

#include "common/base/clock.h"
#include "common/base/secret.h"
#include "coordinator/dispatch/run_log.h"

enum {
    POLL_MS = 250,
    MAX_CLAIMS_AT_ONCE = 50,
    PEEK_TIMEOUT_MS = 25 * 1000,
    FAILED_WAIT_MS = 10 * 1000, /* until the next peek, after one that has failed */

    /* For continuous schedules. */
    WATCH_MS = 5 * 1000, /* how long one claim is used, and so how often an idle collection's row is written */
    WATCH_CLAIM_MS = 2 * WATCH_MS, /* after which another coordinator takes over */
    PATIENCE_MS = 1000,            /* how long a peek may keep its slot while it waits for something new */
    CONTINUOUS_FAILED_WAIT_MS = 2 * 1000,
};

struct Arrivals {
    Store *store;
    Fleet *fleet;
    OneOffTasks *tasks;
    ActiveRuns *active_runs;

    GQueue resting;    /* of Watch: those that have no peek in flight */
    int patient_peeks; /* how many of the peeks in flight may wait */
    int64_t next_poll_ms;
    int64_t rests_seen; /* the last result of active_runs_count_rests() */
};

/* The peeks at one collection under one claim. An on_arrival schedule has a single peek for each. */
typedef struct {
    Arrivals *arrivals;
    json_t *claim; /* from tidemark.arrival_claim() */
    char *memo;    /* of the last peek, or NULL */
    int64_t claimed_ms;
    int64_t ends_ms;
    int64_t next_peek_ms;
    int64_t sent_ms;  /* of the latest peek */
    int64_t quiet_ms; /* when the source was last known to have nothing new, or 0 */
} Watch;

static void free_watch(void *data)
{
    Watch *watch = data;
    json_decref(watch->claim);
    g_free(watch->memo);
    g_free(watch);
}

Arrivals *arrivals_new(const Services *services)
{
    Arrivals *arrivals = g_new(Arrivals, 1);
    *arrivals = (Arrivals){
        .store = services->store,
        .fleet = services->fleet,
        .tasks = services->one_off_tasks,
        .active_runs = services->active_runs,
        .resting = G_QUEUE_INIT,
    };
    return arrivals;
}

/* Ends a watch's claim, and frees the watch. The next claim may come after `wait_ms`. If `marker` is new, a
 * run starts. */
static void end_watch(Watch *watch, const char *marker, int64_t wait_ms)
{
    Arrivals *arrivals = watch->arrivals;
    const char *name = json_text(json_get(watch->claim, "collection"), "name");
    if (watch->quiet_ms)
        store_exec(arrivals->store, "SELECT tidemark.arrival_note_quiet($1, $2)",
                   DB_ARGS(name, clock_now_ms() - watch->quiet_ms), NULL);

    bool is_new;
    store_get_flag(arrivals->store, "SELECT to_json(tidemark.arrival_note($1, $2, $3))", DB_ARGS(name, marker, wait_ms),
                   &is_new, NULL);
    if (is_new)
        active_runs_wake(arrivals->active_runs);
    else if (json_flag(watch->claim, "continuous"))
        arrivals->next_poll_ms = MIN(arrivals->next_poll_ms, clock_now_ms() + wait_ms);
    free_watch(watch);
}

/* Ends a watch that no peek has given a new marker, so that any coordinator may claim its collection at once. */
static void give_up_watch(void *data)
{
    Watch *watch = data;
    end_watch(watch, json_text(watch->claim, "mark") ?: "", 0);
}

void arrivals_free(Arrivals *arrivals)
{
    g_queue_clear_full(&arrivals->resting, give_up_watch);
    g_free(arrivals);
}

/* Ends a watch whose peek has failed, with a marker that differs from any real one. So the first failure starts a run,
 * and that run shows the error to the user. Under a continuous schedule each failure does, since the collection would
 * otherwise stand still if its runs work and its peeks do not. */
static void end_failed_watch(Watch *watch)
{
    if (!json_flag(watch->claim, "continuous")) {
        end_watch(watch, "failed", FAILED_WAIT_MS);
        return;
    }

    g_autofree char *marker = g_strdup_printf("failed at %" G_GINT64_FORMAT, g_get_real_time());
    end_watch(watch, marker, CONTINUOUS_FAILED_WAIT_MS);
}

/* The OneOffHandler of a peek. It ends the watch, or lets it rest until its next peek. */
static void accept_peek(void *context, const TaskRequest *request, const TaskResult *result, const GError *error)
{
    Watch *watch = context;
    if (request->peek.patience_ms)
        watch->arrivals->patient_peeks--;

    if (!result) {
        run_log(request->run, NULL, LOG_DEBUG, "could not look for arrivals: %s", error->message);
        end_failed_watch(watch);
        return;
    }

    const PeekResult *peek = result->peek;
    bool is_new = *peek->change_marker && !json_text_is(watch->claim, "mark", peek->change_marker);
    if (request->run->is_continuous && !is_new && !peek->is_blind)
        watch->quiet_ms = watch->sent_ms;

    watch->next_peek_ms = clock_now_ms() + peek->wait_ms;
    if (!request->run->is_continuous || is_new || watch->next_peek_ms >= watch->ends_ms) {
        end_watch(watch, peek->change_marker, peek->wait_ms);
        return;
    }

    g_free(watch->memo);
    watch->memo = g_strdup(peek->memo);
    g_queue_push_tail(&watch->arrivals->resting, watch);
}

/* Whether one more peek may keep a slot while it waits. Such peeks leave free at least as many slots as they take. */
static bool has_room_to_wait(const Arrivals *arrivals)
{
    int64_t free_slots = 0;
    list_each (const Worker, worker, fleet_workers(arrivals->fleet))
        if (worker->heartbeat->state == WORKER_STATE_SERVING)
            free_slots += MAX(worker->slots - worker->task_count, 0);

    int64_t waiting_then = arrivals->patient_peeks + 1;
    return free_slots - 1 >= waiting_then;
}

/* Queues a watch's next peek, whose handler takes the watch over. */
static void send_peek(Watch *watch)
{
    Arrivals *arrivals = watch->arrivals;
    RunContext *run = store_open_run_context(arrivals->store, watch->claim, NULL);
    if (!run) {
        end_failed_watch(watch);
        return;
    }

    TaskRequest *request = task_request_new(TASK_PEEK, run);
    request->peek.idle_ms = json_int(watch->claim, "idle_ms") + clock_now_ms() - watch->claimed_ms;
    request->peek.memo = g_strdup(watch->memo);
    if (run->is_continuous && has_room_to_wait(arrivals)) {
        request->peek.patience_ms = PATIENCE_MS;
        arrivals->patient_peeks++;
    }

    /* The task is sent now, so that its slot is no longer counted as free for the next watch. */
    watch->sent_ms = clock_now_ms();
    one_off_tasks_add(arrivals->tasks, request, PEEK_TIMEOUT_MS, accept_peek, watch);
    one_off_tasks_serve(arrivals->tasks);
}

/* Begins a watch for each collection that is due for a peek. */
static void claim_watches(Arrivals *arrivals)
{
    arrivals->next_poll_ms = clock_now_ms() + POLL_MS;
    json_auto_t *due =
        store_get_json(arrivals->store, "SELECT jsonb_agg(due) FROM tidemark.arrival_claim($1, $2, $3) due",
                       DB_ARGS(MAX_CLAIMS_AT_ONCE, PEEK_TIMEOUT_MS, WATCH_CLAIM_MS), NULL);

    json_each (claim, due) {
        /* The first watch after a run is short, so that the status soon shows that the copy has caught up. */
        Watch *watch = g_new(Watch, 1);
        *watch = (Watch){
            .arrivals = arrivals,
            .claim = json_incref(claim),
            .claimed_ms = clock_now_ms(),
            .ends_ms = clock_now_ms() + MIN(json_int(claim, "idle_ms"), WATCH_MS),
        };
        g_queue_push_tail(&arrivals->resting, watch);
    }
}

void arrivals_serve(Arrivals *arrivals)
{
    /* A collection that has just come to rest is watched from that moment. */
    int64_t rests = active_runs_count_rests(arrivals->active_runs);
    if (rests != arrivals->rests_seen)
        arrivals->next_poll_ms = 0;
    arrivals->rests_seen = rests;

    /* A claim keeps other coordinators from a peek until its timeout, so we make none while we have no free slot. */
    if (clock_now_ms() >= arrivals->next_poll_ms && fleet_find_free_worker(arrivals->fleet, NULL))
        claim_watches(arrivals);

    for (unsigned left = arrivals->resting.length; left > 0; left--) {
        Watch *watch = g_queue_pop_head(&arrivals->resting);
        if (clock_now_ms() >= watch->next_peek_ms)
            send_peek(watch);
        else
            g_queue_push_tail(&arrivals->resting, watch);
    }
}

/* Whether the request proves that its sender knows `secret`. It may have an HMAC of its body, as GitHub sends. Services
 * such as S3 cannot sign, and send the secret itself as a bearer token. */
static bool is_signed(const HttpRequest *request, const GString *body, const char *secret)
{
    g_autofree char *hash = g_compute_hmac_for_data(G_CHECKSUM_SHA256, (const uint8_t *)secret, strlen(secret),
                                                    (const uint8_t *)body->str, body->len);
    g_autofree char *signature = g_strconcat("sha256=", hash, NULL);
    g_autofree char *bearer = g_strconcat("Bearer ", secret, NULL);

    return secret_equal(http_request_header(request, "X-Hub-Signature-256"), signature) ||
           secret_equal(http_request_header(request, "Authorization"), bearer);
}

/* Whether a request is signed with the `arrival_secret` of a row of tidemark.collection_describe(). The row is JSON
 * null if there is no such collection, and is otherwise unsealed in place. */
static bool is_admitted(const Store *store, json_t *collection, const HttpRequest *request, const GString *body)
{
    if (!store_unseal(store, collection, NULL))
        return false;

    const char *secret = json_text(json_get(collection, "settings"), "arrival_secret");
    return secret && is_signed(request, body, secret);
}

static void answer_unavailable(HttpRequest *request)
{
    http_request_answer_text(request, MHD_HTTP_SERVICE_UNAVAILABLE, "text/plain",
                             "the coordinator cannot reach its database\n");
}

void arrivals_take_hook(void *context, HttpRequest *request, const GString *body)
{
    const Services *services = context;
    g_autofree char *name = g_utf8_make_valid(http_request_rest_of_path(request), -1);
    json_auto_t *collection =
        store_get_json(services->store, "SELECT tidemark.collection_describe($1)", DB_ARGS(name), NULL);
    if (!collection) {
        answer_unavailable(request);
        return;
    }

    /* An unknown name and a wrong signature get one answer, so that a stranger cannot learn which collections exist. */
    if (!is_admitted(services->store, collection, request, body)) {
        http_request_answer_text(request, MHD_HTTP_UNAUTHORIZED, "text/plain",
                                 "no collection of that name has the arrival_secret that signs this\n");
        return;
    }

    bool is_due;
    if (!store_get_flag(services->store, "SELECT to_json(tidemark.arrival_announce($1, 0))", DB_ARGS(name), &is_due,
                        NULL)) {
        answer_unavailable(request);
        return;
    }
    if (!is_due) {
        http_request_answer_text(request, MHD_HTTP_CONFLICT, "text/plain",
                                 "the collection's schedule is neither on_arrival nor continuous\n");
        return;
    }

    http_request_answer_text(request, MHD_HTTP_ACCEPTED, "text/plain", "");
    active_runs_wake(services->active_runs);
}
