#include "coordinator/coordinator.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/process.h"
#include "coordinator/address.h"
#include "coordinator/methods.h"

enum { TICK_MS = 50, DRAIN_MS = 5000 };

struct Coordinator {
    const CoordinatorOptions *options;
    char *name;
    char *rpc_address;
    Wire *wire; /* the fleet's */
    HttpServer *server;
    Services services;
};

static void serve_rpc(void *context, HttpRequest *request, const GString *body)
{
    rpc_dispatch(METHODS, context, request, body);
}

static void serve_health(void *context, HttpRequest *request, const GString *body)
{
    bool healthy = roster_is_healthy(((Services *)context)->roster);
    json_auto_t *answer = json_pack("{sb}", "ok", healthy);
    http_request_answer(request, healthy ? 200 : 503, answer);
}

static const HttpRoute ROUTES[] = {
    {"POST", "/rpc", .needs_token = true, .handle = serve_rpc},
    {"GET", "/healthz", .handle = serve_health},
    {},
};

static bool listen_for_clients(Coordinator *coordinator, GError **error)
{
    const CoordinatorOptions *options = coordinator->options;
    Address address;
    if (!address_resolve(options->listen, &address, error))
        return false;
    if (!address_is_loopback(&address) && !options->private_network)
        return fail(error, ERROR_CONFIG,
                    "RPC carries the token and credentials as plain HTTP, and %s is not loopback. "
                    "If nobody else can listen on that network, add --private-network",
                    options->listen);
    int fd = address_listen(&address, error);
    if (fd < 0)
        return false;
    coordinator->rpc_address = address_format(&address);
    coordinator->server = http_server_new(fd, options->token, ROUTES, &coordinator->services, error);
    return coordinator->server != NULL;
}

static bool listen_for_workers(Coordinator *coordinator, GError **error)
{
    const CoordinatorOptions *options = coordinator->options;
    Address address;
    if (!address_resolve(options->worker_listen, &address, error))
        return false;
    g_autofree char *numeric = address_format(&address);
    coordinator->wire = wire_listen(numeric, options->cluster_key, error);
    if (coordinator->wire)
        coordinator->services.fleet = fleet_new(coordinator->wire, coordinator->name, options->lease_ms);
    return coordinator->wire != NULL;
}

Coordinator *coordinator_new(const CoordinatorOptions *options, GError **error)
{
    g_autoptr(Coordinator) coordinator = g_new0(Coordinator, 1);
    coordinator->options = options;
    coordinator->name = wire_process_name();
    if (!listen_for_clients(coordinator, error) || !listen_for_workers(coordinator, error))
        return NULL;
    Services *services = &coordinator->services;
    services->connector_specs = options->connector_specs;
    services->store = store_open(options->database_url, options->secret_key, error);
    if (!services->store)
        return NULL;
    services->roster =
        roster_new(services->store, services->fleet, coordinator->name, options->lease_ms, !options->transient);
    return g_steal_pointer(&coordinator);
}

void coordinator_free(Coordinator *coordinator)
{
    methods_close(&coordinator->services);
    g_clear_pointer(&coordinator->server, http_server_free);
    g_clear_pointer(&coordinator->services.roster, roster_free);
    g_clear_pointer(&coordinator->services.fleet, fleet_free);
    g_clear_pointer(&coordinator->services.store, store_free);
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

/* Does all that can be done now, then waits for more, or for a tick to pass. */
static void turn(Coordinator *coordinator, int stop_fd)
{
    fleet_serve(coordinator->services.fleet);
    http_server_serve(coordinator->server);
    methods_serve(&coordinator->services);
    roster_serve(coordinator->services.roster);

    g_autoptr(GArray) items = g_array_new(false, false, sizeof(zmq_pollitem_t));
    zmq_pollitem_t files[] = {{.fd = http_server_fd(coordinator->server), .events = ZMQ_POLLIN},
                              {.fd = stop_fd, .events = ZMQ_POLLIN}};
    g_array_append_vals(items, files, G_N_ELEMENTS(files));
    wire_watch(coordinator->wire, items);
    zmq_poll(&g_array_index(items, zmq_pollitem_t, 0), (int)items->len, TICK_MS);
}

/* No other coordinator is waiting to take over a transient one's runs, so it ends them itself. */
static void drain(Coordinator *coordinator, int stop_fd)
{
    Roster *roster = coordinator->services.roster;
    int64_t deadline_ms = clock_now_ms() + DRAIN_MS;
    while (!roster_is_empty(roster) && clock_now_ms() < deadline_ms && !process_stop_signalled(stop_fd, 0)) {
        roster_each(roster, run_cancel);
        turn(coordinator, stop_fd);
    }
    roster_each(roster, run_abort);
}

void coordinator_serve(Coordinator *coordinator, int stop_fd)
{
    log_info("%s serves RPC on %s and workers on %s", coordinator->name, coordinator->rpc_address,
             coordinator_worker_address(coordinator));
    while (!process_stop_signalled(stop_fd, 0))
        turn(coordinator, stop_fd);
    if (coordinator->options->transient)
        drain(coordinator, stop_fd);
    roster_surrender(coordinator->services.roster);
    log_info("stopped");
}
