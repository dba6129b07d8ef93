#include "coordinator/methods/turns.h"

#include "common/base/clock.h"

enum {
    RETRY_MS = 40,
    MAX_WAIT_MS = 5 * 1000,
    YIELD_MS = 2 * 1000, /* long enough for a client to repeat a call that has waited in vain */
};

typedef struct {
    const RpcMethod *method;
    json_t *params;
    RpcCall *call;
    Names *yielding; /* the collections that have been in its way */
    int64_t next_try_ms;
    int64_t deadline_ms;
} WaitingCall;

/* Returns the name of the collection whose continuous run has caused `error`, or NULL if it has another cause. */
static const char *find_obstacle(const GError *error)
{
    if (!error_is(error, ERROR_LEASE_HELD))
        return NULL;
    return error_object_name(error);
}

/* A failure is ignored, since the next try of the call meets it too. */
static void set_yielding(Services *services, const WaitingCall *waiting, int yield_ms)
{
    store_exec(services->store, "SELECT tidemark.continuous_yield($1, $2)", DB_ARGS(waiting->yielding, yield_ms), NULL);
}

/* Has the collection `obstacle` yield, with all that were in the call's way before, and queues the call. */
static void wait_for_turn(Services *services, WaitingCall *waiting, const char *obstacle)
{
    json_add_text(waiting->yielding, obstacle);
    set_yielding(services, waiting, YIELD_MS);

    waiting->next_try_ms = clock_now_ms() + RETRY_MS;
    g_queue_push_tail(&services->waiting_calls, waiting);
}

static void free_waiting_call(WaitingCall *waiting)
{
    json_decref(waiting->params);
    json_decref(waiting->yielding);
    g_free(waiting);
}

json_t *turns_call_method(Services *services, const RpcMethod *method, json_t *params, RpcCall *call, GError **error)
{
    json_t *result = method->call(services, params, call, error);
    const char *obstacle = find_obstacle(*error);
    if (!obstacle)
        return result;

    WaitingCall *waiting = g_new(WaitingCall, 1);
    *waiting = (WaitingCall){
        .method = method,
        .params = json_incref(params),
        .call = call,
        .yielding = json_array(),
        .deadline_ms = clock_now_ms() + MAX_WAIT_MS,
    };
    wait_for_turn(services, waiting, obstacle);
    g_clear_error(error);
    return NULL;
}

/* Calls a waiting call's method again. Then either queues the call once more, or answers and frees it. */
static void try_again(Services *services, WaitingCall *waiting)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *result = waiting->method->call(services, waiting->params, waiting->call, &error);
    const char *obstacle = find_obstacle(error);
    if (obstacle && clock_now_ms() < waiting->deadline_ms) {
        wait_for_turn(services, waiting, obstacle);
        return;
    }

    if (obstacle) {
        g_autoptr(GError) held = g_steal_pointer(&error);
        error_set(&error, ERROR_BUSY, "%s", held->message);
    } else {
        set_yielding(services, waiting, 0);
        active_runs_wake(services->active_runs);
    }

    /* With neither a result nor an error, the method has kept the call, and will finish it. */
    if (result || error)
        rpc_call_return(waiting->call, result, error);
    free_waiting_call(waiting);
}

void turns_serve(Services *services)
{
    for (unsigned left = services->waiting_calls.length; left > 0; left--) {
        WaitingCall *waiting = g_queue_pop_head(&services->waiting_calls);
        if (clock_now_ms() >= waiting->next_try_ms)
            try_again(services, waiting);
        else
            g_queue_push_tail(&services->waiting_calls, waiting);
    }
}

void turns_refuse_all(Services *services)
{
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_TRANSIENT, "the coordinator is stopping");

    while (!g_queue_is_empty(&services->waiting_calls)) {
        WaitingCall *waiting = g_queue_pop_head(&services->waiting_calls);
        rpc_call_return(waiting->call, NULL, error);
        free_waiting_call(waiting);
    }
}
