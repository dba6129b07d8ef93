#include "coordinator/coordinator.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/secret.h"
#include "coordinator/background/alerts.h"
#include "coordinator/background/arrivals.h"
#include "coordinator/background/metrics.h"
#include "coordinator/background/subscriptions.h"
#include "coordinator/background/sweep.h"
#include "coordinator/console/console.h"
#include "coordinator/dispatch/worker_requests.h"
#include "coordinator/http/address.h"
#include "coordinator/methods/methods.h"

enum { TICK_MS = 50, OPEN_PAUSE_MS = 500, OWNED_OPEN_PATIENCE_MS = 100 * 1000 };

struct Coordinator {
    const CoordinatorOptions *options;
    int stop_fd;
    char *name;
    char *rpc_address;
    Wire *wire; /* the fleet's */
    HttpServer *server;
    Webhooks *webhooks;
    WorkerRequests *broker;
    Services services;
    int64_t next_sweep_ms;
};

static void serve_rpc(void *services, HttpRequest *request, const GString *body)
{
    rpc_dispatch(METHODS, services, request, body);
}

static void serve_health(void *context, HttpRequest *request, const GString *body)
{
    bool healthy = roster_is_healthy(((Services *)context)->roster);
    json_auto_t *answer = json_pack("{sb}", "ok", healthy);
    http_request_answer(request, healthy ? 200 : 503, answer);
}

static void serve_metrics(void *context, HttpRequest *request, const GString *body)
{
    const Services *services = context;
    g_autofree char *text = metrics_render(services->store, services->fleet, NULL);
    http_request_answer_text(request, text ? 200 : 503, "text/plain; version=0.0.4; charset=utf-8",
                             text ?: "the coordinator cannot reach its database\n");
}

static const HttpRoute ROUTES[] = {
    {"POST", "/rpc", .needs_token = true, .handle = serve_rpc},
    {"GET", "/metrics", .needs_token = true, .handle = serve_metrics},
    {"POST", "/hooks/", .is_prefix = true, .handle = arrivals_take_hook},
    {"GET", "/healthz", .handle = serve_health},
    {"GET", "/", .handle = console_serve, .headers = CONSOLE_HEADERS},
    {"GET", "/console/", .is_prefix = true, .handle = console_serve, .headers = CONSOLE_HEADERS},
    {},
};

static bool check_exposure(const CoordinatorOptions *options, const Address *address, GError **error)
{
    if (!options->tls_certificate != !options->tls_key)
        return fail(error, ERROR_CONFIG, "--tls-cert and --tls-key go together");
    return address_is_loopback(address) || options->tls_key || options->private_network ||
           fail(error, ERROR_CONFIG,
                "RPC carries the token and credentials, and %s is not loopback. Give --tls-cert and --tls-key or, "
                "if nobody else can listen on that network, add --private-network",
                options->listen);
}

static bool listen_for_clients(Coordinator *coordinator, Address *address, GError **error)
{
    const CoordinatorOptions *options = coordinator->options;
    int fd = address_listen(address, error);
    if (fd < 0)
        return fail_while(error, "--listen");
    g_autofree char *taken = address_format(address);
    coordinator->rpc_address = g_strconcat(options->tls_key ? "https://" : "http://", taken, NULL);
    HttpService service = {ROUTES, &coordinator->services, options->token, options->tls_certificate, options->tls_key};
    coordinator->server = http_server_new(fd, &service, error);
    return coordinator->server != NULL;
}

static bool listen_for_workers(Coordinator *coordinator, GError **error)
{
    const CoordinatorOptions *options = coordinator->options;
    Address address;
    if (!address_resolve(options->worker_listen, &address, error))
        return false;
    g_autofree char *numeric = address_format(&address);
    g_auto(GStrv) keys = secret_split(options->cluster_key);
    coordinator->wire = wire_listen(numeric, keys[0], error);
    if (coordinator->wire)
        coordinator->services.fleet =
            fleet_new(coordinator->wire, coordinator->name, options->lease_ms, broker_answer, coordinator->broker);
    return coordinator->wire || fail_while(error, "--worker-listen");
}

static Store *await_store(const CoordinatorOptions *options, int stop_fd, GError **error)
{
    int64_t deadline_ms = clock_now_ms() + OWNED_OPEN_PATIENCE_MS;
    for (bool first = true;; first = false) {
        g_autoptr(GError) problem = NULL;
        Store *store = store_open(options->database_url, options->secret_key, &problem);
        if (store)
            return store;
        bool waits = options->owned ? error_is(problem, ERROR_BUSY) && clock_now_ms() < deadline_ms
                                    : error_is_retryable(problem);
        if (waits && first)
            log_warn("waiting: %s", problem->message);
        if (!waits || process_stop_signalled(stop_fd, OPEN_PAUSE_MS)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return NULL;
        }
    }
}

Coordinator *coordinator_new(const CoordinatorOptions *options, int stop_fd, GError **error)
{
    g_autoptr(Coordinator) coordinator = g_new(Coordinator, 1);
    *coordinator =
        (Coordinator){options, stop_fd, wire_process_name(), .services.connector_specs = options->connector_specs};
    Services *services = &coordinator->services;
    Address address;
    if (!address_resolve(options->listen, &address, error) || !check_exposure(options, &address, error))
        return NULL;
    services->store = await_store(options, stop_fd, error);
    services->streams = streams_new();
    coordinator->broker = broker_new(services->store, services->streams);
    if (!services->store || !listen_for_workers(coordinator, error))
        return NULL;
    services->roster = roster_new(services->store, services->fleet, coordinator->name, options->lease_ms);
    services->errands = one_off_tasks_new(services->fleet);
    coordinator->webhooks = webhooks_new(services->store);
    return listen_for_clients(coordinator, &address, error) ? g_steal_pointer(&coordinator) : NULL;
}

void coordinator_free(Coordinator *coordinator)
{
    Services *services = &coordinator->services;
    g_clear_pointer(&services->errands, one_off_tasks_free); /* which answers the calls that are still open */
    g_clear_pointer(&coordinator->server, http_server_free);
    g_clear_pointer(&coordinator->webhooks, webhooks_free);
    g_clear_pointer(&services->roster, roster_free);
    g_clear_pointer(&services->fleet, fleet_free);
    g_clear_pointer(&coordinator->broker, broker_free);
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

/* Does all that can be done now. */
static bool serve(Coordinator *coordinator, GError **error)
{
    fleet_serve(coordinator->services.fleet);
    streams_serve(coordinator->services.streams);
    http_server_serve(coordinator->server);
    one_off_tasks_serve(coordinator->services.errands);
    if (!roster_serve(coordinator->services.roster, error))
        return false;
    webhooks_serve(coordinator->webhooks);
    return true;
}

/* Waits for more, or for a tick to pass. */
static void await_work(const Coordinator *coordinator)
{

    g_autoptr(GArray) items = g_array_new(false, false, sizeof(zmq_pollitem_t));
    zmq_pollitem_t files[] = {{.fd = http_server_fd(coordinator->server), .events = ZMQ_POLLIN},
                              {.fd = coordinator->stop_fd, .events = ZMQ_POLLIN}};
    g_array_append_vals(items, files, G_N_ELEMENTS(files));
    wire_watch(coordinator->wire, items);
    zmq_poll(&g_array_index(items, zmq_pollitem_t, 0), (int)items->len, TICK_MS);
}

static void sweep_hourly(Coordinator *coordinator)
{
    const Services *services = &coordinator->services;
    if (clock_now_ms() < coordinator->next_sweep_ms || !fleet_has_connector(services->fleet, NULL))
        return;
    coordinator->next_sweep_ms = clock_now_ms() + HOUR_MS;
    json_auto_t *targets = sweep_list_targets(services->store, NULL);
    sweep_targets(services->store, services->errands, targets);
}

static bool is_drained(Coordinator *coordinator)
{
    const Services *services = &coordinator->services;
    if (coordinator->options->owned)
        roster_each(services->roster, run_cancel);
    return roster_is_empty(services->roster) && one_off_tasks_are_done(services->errands) &&
           broker_is_idle(coordinator->broker) && webhooks_are_done(coordinator->webhooks);
}

/* A second signal cuts it short. */
static bool drain(Coordinator *coordinator, GError **error)
{
    const CoordinatorOptions *options = coordinator->options;
    log_info("draining");
    roster_set_duty(coordinator->services.roster, options->owned ? ROSTER_OWN_RUNS : ROSTER_HANDING_OVER);
    int64_t deadline_ms = clock_now_ms() + options->drain_ms;
    while (!is_drained(coordinator) && clock_now_ms() < deadline_ms &&
           !process_stop_signalled(coordinator->stop_fd, 0)) {
        await_work(coordinator);
        if (!serve(coordinator, error))
            return false;
    }
    if (options->owned)
        roster_each(coordinator->services.roster, run_abort);
    log_info("stopped");
    return true;
}

bool coordinator_serve(Coordinator *coordinator, GError **error)
{
    log_info("%s serves RPC on %s and workers on %s", coordinator->name, coordinator->rpc_address,
             coordinator_worker_address(coordinator));
    bool standing = coordinator->options->standing;
    roster_set_duty(coordinator->services.roster, standing ? ROSTER_STANDING : ROSTER_OWN_RUNS);
    while (!process_stop_signalled(coordinator->stop_fd, 0)) {
        if (standing) {
            sweep_hourly(coordinator);
            arrivals_serve(&coordinator->services);
            subscriptions_serve(&coordinator->services);
        }
        if (!serve(coordinator, error))
            return false;
        await_work(coordinator);
    }
    return drain(coordinator, error);
}
