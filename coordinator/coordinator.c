#include "coordinator/coordinator.h"

#include <microhttpd.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/secret.h"
#include "coordinator/background/alerts.h"
#include "coordinator/background/arrivals.h"
#include "coordinator/background/metrics.h"
#include "coordinator/background/replication_slots.h"
#include "coordinator/background/subscriptions.h"
#include "coordinator/background/sweep.h"
#include "coordinator/console/console.h"
#include "coordinator/dispatch/worker_requests.h"
#include "coordinator/http/address.h"
#include "coordinator/methods/methods.h"
#include "coordinator/methods/turns.h"

enum {
    MAX_SLEEP_MS = 50,                   /* of the loop, and so the precision of every timer in the coordinator */
    OPEN_PAUSE_MS = 500,                 /* between tries to open the database at the start */
    OWNED_OPEN_PATIENCE_MS = 100 * 1000, /* how long an owned coordinator goes on trying */
};

static const char METRICS_CONTENT_TYPE[] = "text/plain; version=0.0.4; charset=utf-8";

struct Coordinator {
    const CoordinatorOptions *options;
    int stop_fd;
    char *name; /* on its leases, and in its messages to workers */
    char *rpc_address;
    Wire *wire; /* the fleet owns it */
    HttpServer *server;
    Alerts *alerts;
    Arrivals *arrivals;
    WorkerRequests *worker_requests;
    Services services;
    int64_t next_sweep_ms;
};

static void serve_rpc(void *context, HttpRequest *request, const GString *body)
{
    Services *services = context;
    rpc_dispatch(METHODS, turns_call_method, services, request, body);
}

static void serve_health(void *context, HttpRequest *request, const GString *body)
{
    const Services *services = context;
    bool is_healthy = active_runs_is_healthy(services->active_runs);
    json_auto_t *answer = json_pack("{sb}", "ok", is_healthy);
    http_request_answer(request, is_healthy ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE, answer);
}

static void serve_metrics(void *context, HttpRequest *request, const GString *body)
{
    const Services *services = context;
    g_autofree char *page = metrics_render(services->store, services->fleet, NULL);
    if (page)
        http_request_answer_text(request, MHD_HTTP_OK, METRICS_CONTENT_TYPE, page);
    else
        http_request_answer_text(request, MHD_HTTP_SERVICE_UNAVAILABLE, METRICS_CONTENT_TYPE,
                                 "the coordinator cannot reach its database\n");
}

/* Each handler gets the Services as its context. */
static const HttpRoute ROUTES[] = {
    {.method = "POST", .path = "/rpc", .needs_token = true, .handle = serve_rpc},
    {.method = "GET", .path = "/metrics", .needs_token = true, .handle = serve_metrics},
    {.method = "POST", .path = "/hooks/", .is_prefix = true, .handle = arrivals_take_hook},
    {.method = "GET", .path = "/healthz", .handle = serve_health},
    {.method = "GET", .path = "/", .handle = console_serve, .headers = CONSOLE_HEADERS},
    {.method = "GET", .path = "/console/", .is_prefix = true, .handle = console_serve, .headers = CONSOLE_HEADERS},
    {},
};

/* Fails unless RPC on `address` would be safe from eavesdroppers, or the user has said that it is. */
static bool check_exposure(const CoordinatorOptions *options, const Address *address, GError **error)
{
    bool has_certificate = options->tls_certificate != NULL;
    bool has_key = options->tls_key != NULL;
    if (has_certificate != has_key)
        return fail(error, ERROR_CONFIG, "--tls-cert and --tls-key go together");

    if (address_is_loopback(address) || has_key || options->private_network)
        return true;
    return fail(error, ERROR_CONFIG,
                "RPC carries the token and credentials, and %s is not loopback. Give --tls-cert and --tls-key or, "
                "if nobody else can listen on that network, add --private-network",
                options->listen);
}

/* Whether to try again to open the database after `problem`. A command is waiting for an owned coordinator, and its
 * user should hear at once that the database is down. */
static bool is_worth_waiting(const CoordinatorOptions *options, const GError *problem, int64_t waited_ms)
{
    if (options->owned)
        return error_is(problem, ERROR_BUSY) && waited_ms < OWNED_OPEN_PATIENCE_MS;
    return error_is_retryable(problem);
}

/* Opens the store, and waits for the database if need be. A stop signal ends the wait, with the last error. */
static Store *await_store(const CoordinatorOptions *options, int stop_fd, GError **error)
{
    int64_t began_ms = clock_now_ms();
    g_autoptr(GError) problem = NULL;
    for (int attempt = 1;; attempt++) {
        g_clear_error(&problem);
        Store *store = store_open(options->database_url, options->secret_key, &problem);
        if (store)
            return store;

        if (!is_worth_waiting(options, problem, clock_now_ms() - began_ms))
            break;
        if (attempt == 1)
            log_warn("waiting: %s", problem->message);
        if (process_stop_signalled(stop_fd, OPEN_PAUSE_MS))
            break;
    }

    g_propagate_error(error, g_steal_pointer(&problem));
    return NULL;
}

/* Opens the port for workers, and makes the fleet. */
static bool listen_for_workers(Coordinator *coordinator, GError **error)
{
    const CoordinatorOptions *options = coordinator->options;
    Address address;
    if (!address_resolve(options->worker_listen, &address, error))
        return false;

    /* While the cluster's key is being rotated, a coordinator uses the first, and its workers try each of theirs. */
    g_autofree char *numeric_address = address_format(&address);
    g_auto(GStrv) keys = secret_split(options->cluster_key);
    coordinator->wire = wire_listen(numeric_address, keys[0], error);
    if (!coordinator->wire)
        return fail_while(error, "--worker-listen");

    coordinator->services.fleet = fleet_new(coordinator->wire, coordinator->name, options->lease_ms,
                                            worker_requests_answer, coordinator->worker_requests);
    return true;
}

/* Opens the port for HTTP, and makes the server. If `address` has the port 0, it gets the one that was taken. */
static bool listen_for_clients(Coordinator *coordinator, Address *address, GError **error)
{
    const CoordinatorOptions *options = coordinator->options;
    int fd = address_listen(address, error);
    if (fd < 0)
        return fail_while(error, "--listen");

    const char *scheme = options->tls_key ? "https://" : "http://";
    g_autofree char *host_and_port = address_format(address);
    coordinator->rpc_address = g_strconcat(scheme, host_and_port, NULL);

    HttpService service = {
        .routes = ROUTES,
        .context = &coordinator->services,
        .tokens = options->token,
        .certificate = options->tls_certificate,
        .key = options->tls_key,
    };
    coordinator->server = http_server_new(fd, &service, error);
    return coordinator->server != NULL;
}

Coordinator *coordinator_new(const CoordinatorOptions *options, int stop_fd, GError **error)
{
    /* The options are checked first, so that a mistake in them does not show only after a long wait for
     * the database. */
    Address http_address;
    if (!address_resolve(options->listen, &http_address, error))
        return NULL;
    if (!check_exposure(options, &http_address, error))
        return NULL;

    g_autoptr(Coordinator) coordinator = g_new(Coordinator, 1);
    *coordinator = (Coordinator){.options = options, .stop_fd = stop_fd, .name = wire_process_name()};
    Services *services = &coordinator->services;
    services->connector_specs = options->connector_specs;
    services->store = await_store(options, stop_fd, error);
    if (!services->store)
        return NULL;

    services->streams = streams_new();
    coordinator->worker_requests = worker_requests_new(services->store, services->streams);
    if (!listen_for_workers(coordinator, error))
        return NULL;

    services->active_runs = active_runs_new(services->store, services->fleet, coordinator->name, options->lease_ms);
    services->one_off_tasks = one_off_tasks_new(services->fleet);
    coordinator->alerts = alerts_new(services->store);
    coordinator->arrivals = arrivals_new(services);
    if (!listen_for_clients(coordinator, &http_address, error))
        return NULL;
    return g_steal_pointer(&coordinator);
}

void coordinator_free(Coordinator *coordinator)
{
    /* The one-off tasks go first. Failing them answers the RPC calls that are still open, which needs the server. */
    Services *services = &coordinator->services;
    g_clear_pointer(&services->one_off_tasks, one_off_tasks_free);
    turns_refuse_all(services);
    g_clear_pointer(&coordinator->server, http_server_free);

    g_clear_pointer(&coordinator->arrivals, arrivals_free);
    g_clear_pointer(&coordinator->alerts, alerts_free);
    g_clear_pointer(&services->active_runs, active_runs_free);
    g_clear_pointer(&services->fleet, fleet_free);
    g_clear_pointer(&coordinator->worker_requests, worker_requests_free);
    g_clear_pointer(&services->streams, streams_free);
    g_clear_pointer(&services->store, store_free);

    g_free(coordinator->rpc_address);
    g_free(coordinator->name);
    g_free(coordinator);
}

const char *coordinator_rpc_address(const Coordinator *coordinator)
{
    return coordinator->rpc_address;
}

const char *coordinator_worker_address(const Coordinator *coordinator)
{
    return wire_address(coordinator->wire);
}

/* Lets each part do all that it can do now. Fails if a newer release has migrated the schema. */
static bool serve_once(Coordinator *coordinator, GError **error)
{
    Services *services = &coordinator->services;
    fleet_serve(services->fleet);
    streams_serve(services->streams);
    turns_serve(services);
    http_server_serve(coordinator->server);

    /* One-off tasks get free slots before runs do, since a client may be waiting for them. */
    one_off_tasks_serve(services->one_off_tasks);
    if (!active_runs_serve(services->active_runs, error))
        return false;

    alerts_serve(coordinator->alerts);
    return true;
}

/* Sleeps until a worker, a client or a signal needs attention, or for MAX_SLEEP_MS. */
static void await_work(const Coordinator *coordinator)
{
    zmq_pollitem_t descriptors[] = {
        {.fd = http_server_fd(coordinator->server), .events = ZMQ_POLLIN},
        {.fd = coordinator->stop_fd, .events = ZMQ_POLLIN},
    };
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(zmq_pollitem_t));
    g_array_append_vals(items, descriptors, G_N_ELEMENTS(descriptors));
    wire_watch(coordinator->wire, items);

    zmq_poll(&g_array_index(items, zmq_pollitem_t, 0), (int)items->len, MAX_SLEEP_MS);
}

/* Sweeps orphaned staging tables once the first worker has joined, and then every hour. */
static void sweep_hourly(Coordinator *coordinator)
{
    const Services *services = &coordinator->services;
    if (clock_now_ms() < coordinator->next_sweep_ms || !fleet_can_serve(services->fleet, NULL))
        return;
    coordinator->next_sweep_ms = clock_now_ms() + HOUR_MS;

    json_auto_t *targets = sweep_list_targets(services->store, NULL);
    if (targets)
        sweep_targets(services->store, services->one_off_tasks, targets);
}

/* Whether the coordinator could stop now without losing or delaying anything. */
static bool is_drained(Coordinator *coordinator)
{
    const Services *services = &coordinator->services;
    if (!active_runs_is_empty(services->active_runs) || !one_off_tasks_are_done(services->one_off_tasks))
        return false;
    if (worker_requests_await_token(coordinator->worker_requests))
        return false;

    /* Alerts are looked for last, since the end of a run may have raised one. */
    return alerts_are_done(coordinator->alerts);
}

/* Goes on serving after a stop signal, until the work in hand is finished or handed over. The option `drain_ms` limits
 * that, and a second signal cuts it short. */
static bool drain(Coordinator *coordinator, GError **error)
{
    const CoordinatorOptions *options = coordinator->options;
    ActiveRuns *active_runs = coordinator->services.active_runs;
    log_info("draining");
    active_runs_set_duty(active_runs, options->owned ? DUTY_OWN_RUNS : DUTY_HANDING_OVER);

    int64_t deadline_ms = clock_now_ms() + options->drain_ms;
    for (;;) {
        /* Runs are cancelled each time round, since another may have been adopted meanwhile. */
        if (options->owned)
            active_runs_each(active_runs, run_cancel);
        if (is_drained(coordinator) || clock_now_ms() >= deadline_ms)
            break;
        if (process_stop_signalled(coordinator->stop_fd, 0))
            break;

        await_work(coordinator);
        if (!serve_once(coordinator, error))
            return false;
    }

    if (options->owned)
        active_runs_each(active_runs, run_abort);
    log_info("stopped");
    return true;
}

bool coordinator_serve(Coordinator *coordinator, GError **error)
{
    Services *services = &coordinator->services;
    bool is_standing = coordinator->options->standing;
    log_info("%s serves RPC on %s and workers on %s", coordinator->name, coordinator->rpc_address,
             coordinator_worker_address(coordinator));
    if (is_standing)
        active_runs_set_duty(services->active_runs, DUTY_STANDING);

    while (!process_stop_signalled(coordinator->stop_fd, 0)) {
        if (is_standing) {
            sweep_hourly(coordinator);
            subscriptions_serve(services);
            replication_slots_serve(services);
        }
        if (!serve_once(coordinator, error))
            return false;

        /* Peeks come last, because a report that has just been taken may call for the next one at once. */
        if (is_standing)
            arrivals_serve(coordinator->arrivals);
        await_work(coordinator);
    }
    return drain(coordinator, error);
}
