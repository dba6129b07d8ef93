/* Besides the socket that carries messages, an end has up to two sockets that talk to ZeroMQ itself.
 *
 * The *monitor* hears of connections and of failed handshakes, which ZeroMQ would otherwise hide.
 *
 * The *authenticator* exists only at a coordinator's end. CURVE encrypts, but lets any client in unless a handler
 * objects. ZeroMQ asks that handler about each new peer's public key, by the ZeroMQ Authentication Protocol (ZAP, RFC
 * 27). Two key pairs are derived from the cluster key, one for all coordinators and one for all workers, and the
 * authenticator admits only the workers' key. */
#include "common/protocol/wire.h"

#include <errno.h>
#include <sodium.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/secret.h"
#include "common/protocol/message_text.h"

/* The positions of those frames of a ZAP request that we read, and how many frames it has under CURVE. */
enum { ZAP_REQUEST_ID = 1, ZAP_ADDRESS = 3, ZAP_CLIENT_KEY = 6, ZAP_FRAME_COUNT = 7 };

enum {
    /* No message that we expect has more frames than a ZAP request. Keeping one more shows that a message had extra. */
    MAX_KEPT_FRAMES = ZAP_FRAME_COUNT + 1,
    /* Room for what CURVE adds to a message, which ZeroMQ counts against its size limit. */
    CURVE_OVERHEAD_BYTES = 1024,
    HANDSHAKE_TIMEOUT_MS = 5000,
    KEEPALIVE_IDLE_S = 30,
    /* How long a stopping worker waits for its last reports to leave. */
    LINGER_MS = 100,
    MAX_HEARTBEAT_INTERVAL_MS = 1000,
    HEARTBEATS_PER_TIMEOUT = 10,
};

static const char TCP_PREFIX[] = "tcp://";

/* These two addresses are private to a ZeroMQ context, and each end has its own context. ZAP fixes the second. */
static const char MONITOR_ENDPOINT[] = "inproc://monitor";
static const char AUTHENTICATOR_ENDPOINT[] = "inproc://zeromq.zap.01";

typedef enum { END_COORDINATOR, END_WORKER } WireEnd;

typedef struct {
    uint8_t public[SECRET_KEY_BYTES];
    uint8_t secret[SECRET_KEY_BYTES];
} KeyPair;

struct Wire {
    WireEnd end;
    char *address;
    KeyPair coordinator_keys;
    KeyPair worker_keys;

    void *context;
    void *socket;
    void *monitor;
    void *authenticator; /* NULL at a worker's end */

    bool is_refused;
    char *last_warning; /* the text that warn_sparingly() logged last, or NULL */
    int64_t last_warning_ms;
};

int64_t wire_heartbeat_interval_ms(int64_t timeout_ms)
{
    return MIN(timeout_ms / HEARTBEATS_PER_TIMEOUT, MAX_HEARTBEAT_INTERVAL_MS);
}

/* The CURVE keys that every process with `cluster_key` derives for `role`, which is "coordinator" or "worker". */
static KeyPair derive_key_pair(const char *cluster_key, const char *role)
{
    KeyPair pair;
    secret_derive(cluster_key, role, pair.secret);
    crypto_scalarmult_base(pair.public, pair.secret);
    return pair;
}

static void set_int_option(void *socket, int option, int value)
{
    zmq_setsockopt(socket, option, &value, sizeof value);
}

static bool set_key_option(void *socket, int option, const uint8_t *key)
{
    return zmq_setsockopt(socket, option, key, SECRET_KEY_BYTES) == 0;
}

/* Opens the socket that carries messages. A coordinator's is a ROUTER, which tells its peers apart by a first frame. */
static void open_message_socket(Wire *wire)
{
    int type = wire->end == END_COORDINATOR ? ZMQ_ROUTER : ZMQ_DEALER;
    wire->socket = zmq_socket(wire->context, type);

    /* Dead connections are left to TCP. ZeroMQ's own heartbeats stay off: in 4.3.4 they abort a process whose queue is
     * full. */
    set_int_option(wire->socket, ZMQ_TCP_KEEPALIVE, true);
    set_int_option(wire->socket, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_IDLE_S);
    set_int_option(wire->socket, ZMQ_HANDSHAKE_IVL, HANDSHAKE_TIMEOUT_MS);

    bool is_ipv6 = wire->address[0] == '[';
    set_int_option(wire->socket, ZMQ_IPV6, is_ipv6);

    int64_t max_bytes = WIRE_MAX_MESSAGE_BYTES + CURVE_OVERHEAD_BYTES;
    zmq_setsockopt(wire->socket, ZMQ_MAXMSGSIZE, &max_bytes, sizeof max_bytes);
}

/* Opens the monitor, for those events of the message socket that handle_monitor_event() acts on. */
static void open_monitor(Wire *wire)
{
    int events = ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL;
    if (wire->end == END_WORKER)
        events = ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH | ZMQ_EVENT_CONNECTED |
                 ZMQ_EVENT_DISCONNECTED;
    zmq_socket_monitor(wire->socket, MONITOR_ENDPOINT, events);

    /* The queue of events has no limit, because a full one would block ZeroMQ's own thread. */
    wire->monitor = zmq_socket(wire->context, ZMQ_PAIR);
    set_int_option(wire->monitor, ZMQ_RCVHWM, 0);
    zmq_connect(wire->monitor, MONITOR_ENDPOINT);
}

/* Returns an end that is neither bound nor connected yet. */
static Wire *wire_new(WireEnd end, const char *address, const char *cluster_key)
{
    Wire *wire = g_new(Wire, 1);
    *wire = (Wire){
        .end = end,
        .address = g_strdup(address),
        .coordinator_keys = derive_key_pair(cluster_key, "coordinator"),
        .worker_keys = derive_key_pair(cluster_key, "worker"),
        .context = zmq_ctx_new(),
    };

    /* By default, closing a context waits for ever for unsent messages to leave. */
    zmq_ctx_set(wire->context, ZMQ_BLOCKY, false);

    open_message_socket(wire);
    open_monitor(wire);
    return wire;
}

/* Opens a coordinator's authenticator, and binds its port. On failure, zmq_errno() says why. */
static bool bind_as_coordinator(Wire *wire)
{
    /* With no authenticator CURVE admits any key, so the authenticator is bound before the port. */
    wire->authenticator = zmq_socket(wire->context, ZMQ_REP);
    if (zmq_bind(wire->authenticator, AUTHENTICATOR_ENDPOINT) != 0)
        return false;

    set_int_option(wire->socket, ZMQ_CURVE_SERVER, true);
    if (!set_key_option(wire->socket, ZMQ_CURVE_SECRETKEY, wire->coordinator_keys.secret))
        return false;

    g_autofree char *endpoint = g_strconcat(TCP_PREFIX, wire->address, NULL);
    return zmq_bind(wire->socket, endpoint) == 0;
}

Wire *wire_listen(const char *address, const char *cluster_key, GError **error)
{
    g_autoptr(Wire) wire = wire_new(END_COORDINATOR, address, cluster_key);
    if (!bind_as_coordinator(wire)) {
        error_set(error, ERROR_PERMANENT, "cannot listen for workers on %s: %s", address, zmq_strerror(zmq_errno()));
        return NULL;
    }

    /* If the port was given as 0, only ZeroMQ knows which it has taken. */
    char endpoint[256];
    size_t size = sizeof endpoint;
    zmq_getsockopt(wire->socket, ZMQ_LAST_ENDPOINT, endpoint, &size);
    g_free(wire->address);
    wire->address = g_strdup(endpoint + strlen(TCP_PREFIX));

    return g_steal_pointer(&wire);
}

/* Gives a worker's end its keys, and has it begin to connect. On failure, zmq_errno() says why. */
static bool connect_as_worker(Wire *wire)
{
    if (!set_key_option(wire->socket, ZMQ_CURVE_SERVERKEY, wire->coordinator_keys.public))
        return false;
    if (!set_key_option(wire->socket, ZMQ_CURVE_PUBLICKEY, wire->worker_keys.public))
        return false;
    if (!set_key_option(wire->socket, ZMQ_CURVE_SECRETKEY, wire->worker_keys.secret))
        return false;

    g_autofree char *endpoint = g_strconcat(TCP_PREFIX, wire->address, NULL);
    return zmq_connect(wire->socket, endpoint) == 0;
}

Wire *wire_connect(const char *address, const char *cluster_key, GError **error)
{
    g_autoptr(Wire) wire = wire_new(END_WORKER, address, cluster_key);
    if (!connect_as_worker(wire)) {
        error_set(error, ERROR_CONFIG, "cannot connect to \"%s\": %s. Give HOST:PORT", address,
                  zmq_strerror(zmq_errno()));
        return NULL;
    }
    return g_steal_pointer(&wire);
}

void wire_free(Wire *wire)
{
    /* Monitoring is switched off first, so that ZeroMQ has no event to deliver to a monitor that has gone. */
    zmq_socket_monitor(wire->socket, NULL, 0);
    zmq_close(wire->monitor);
    zmq_close(wire->socket);
    if (wire->authenticator)
        zmq_close(wire->authenticator);
    zmq_ctx_term(wire->context);

    g_free(wire->address);
    g_free(wire->last_warning);
    g_free(wire);
}

const char *wire_address(const Wire *wire)
{
    return wire->address;
}

static void watch_socket(void *socket, GArray *items)
{
    zmq_pollitem_t item = {.socket = socket, .events = ZMQ_POLLIN};
    g_array_append_val(items, item);
}

void wire_watch(const Wire *wire, GArray *items)
{
    watch_socket(wire->socket, items);
    if (wire->authenticator)
        watch_socket(wire->authenticator, items);
}

/* Queues a frame that is not the last of its message. */
static void send_leading_frame(void *socket, GBytes *frame)
{
    zmq_send(socket, g_bytes_get_data(frame, NULL), g_bytes_get_size(frame), ZMQ_DONTWAIT | ZMQ_SNDMORE);
}

void wire_send(Wire *wire, GBytes *peer, const char *type, json_t *message)
{
    json_object_set_new(message, "type", json_string(type));
    json_object_set_new(message, "protocol", json_integer(WIRE_PROTOCOL));
    g_autoptr(GString) text = g_string_new(NULL);
    message_text_append(text, message);

    /* The peer would hang up on a message that is too large, with no word of why. */
    size_t size = text->len;
    if (size > WIRE_MAX_MESSAGE_BYTES) {
        log_error("a %s of %zu bytes is over the limit of %d", type, size, WIRE_MAX_MESSAGE_BYTES);
        return;
    }

    if (peer)
        send_leading_frame(wire->socket, peer);
    zmq_send(wire->socket, text->str, size, ZMQ_DONTWAIT);
}

/* Takes the next message from `socket`, and returns a new array of its first MAX_KEPT_FRAMES frames, as GBytes. Returns
 * NULL if no message is waiting. */
static GPtrArray *receive_frames(void *socket)
{
    g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);

    bool has_more = true;
    while (has_more) {
        zmq_msg_t frame;
        zmq_msg_init(&frame);
        bool was_received = zmq_msg_recv(&frame, socket, ZMQ_DONTWAIT) >= 0;
        if (was_received && frames->len < MAX_KEPT_FRAMES)
            g_ptr_array_add(frames, g_bytes_new(zmq_msg_data(&frame), zmq_msg_size(&frame)));

        has_more = was_received && zmq_msg_more(&frame);
        zmq_msg_close(&frame);
    }

    if (frames->len == 0)
        return NULL;
    return g_steal_pointer(&frames);
}

/* Logs `warning`, unless it repeats the last one within a minute. A peer that is refused tries again and again, and
 * would otherwise fill the log. */
static void warn_sparingly(Wire *wire, const char *warning)
{
    bool is_repeat = g_strcmp0(warning, wire->last_warning) == 0;
    if (is_repeat && clock_now_ms() - wire->last_warning_ms < MINUTE_MS)
        return;

    g_free(wire->last_warning);
    wire->last_warning = g_strdup(warning);
    wire->last_warning_ms = clock_now_ms();
    log_warn("%s", warning);
}

/* Acts on one of the events that open_monitor() has asked for. `frame` is the event's first frame, which holds its kind
 * in 16 bits and then a value in 32. For a handshake that failed with no detail, that value is an errno. */
static void handle_monitor_event(Wire *wire, GBytes *frame)
{
    /* A coordinator hears only of peers that could not complete a CURVE handshake. */
    if (wire->end == END_COORDINATOR) {
        warn_sparingly(wire, "refused a peer that is no worker, or has another TIDEMARK_CLUSTER_KEY");
        return;
    }

    const char *data = g_bytes_get_data(frame, NULL);
    uint16_t kind;
    int32_t value;
    memcpy(&kind, data, sizeof kind);
    memcpy(&value, data + sizeof kind, sizeof value);

    switch (kind) {
    /* When the worker stops, waiting for its last messages to leave is of use only if someone is there to take them. */
    case ZMQ_EVENT_CONNECTED:
        set_int_option(wire->socket, ZMQ_LINGER, LINGER_MS);
        break;
    case ZMQ_EVENT_DISCONNECTED:
        set_int_option(wire->socket, ZMQ_LINGER, 0);
        break;

    /* A coordinator with another key hangs up, which shows as EPIPE. One that is merely frozen lets the handshake time
     * out, and that is no refusal. */
    default:
        if (kind == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH || value == EPIPE)
            wire->is_refused = true;
    }
}

/* Handles every event that is waiting at the monitor. */
static void serve_monitor(Wire *wire)
{
    while (true) {
        g_autoptr(GPtrArray) event = receive_frames(wire->monitor);
        if (!event)
            return;
        handle_monitor_event(wire, event->pdata[0]);
    }
}

bool wire_is_refused(const Wire *wire)
{
    return wire->is_refused;
}

/* Whether the peer that a ZAP `request` asks about has the public key of this cluster's workers. */
static bool has_worker_key(const Wire *wire, const GPtrArray *request)
{
    if (request->len != ZAP_FRAME_COUNT)
        return false;

    g_autoptr(GBytes) expected = g_bytes_new_static(wire->worker_keys.public, SECRET_KEY_BYTES);
    return g_bytes_equal(request->pdata[ZAP_CLIENT_KEY], expected);
}

/* Answers a ZAP `request` with `status`, which is "200" to admit its peer and "400" to refuse it. */
static void send_zap_reply(Wire *wire, const GPtrArray *request, const char *status)
{
    static const char ZAP_VERSION[] = "1.0";

    void *socket = wire->authenticator;
    zmq_send(socket, ZAP_VERSION, strlen(ZAP_VERSION), ZMQ_SNDMORE);
    send_leading_frame(socket, request->pdata[ZAP_REQUEST_ID]);
    zmq_send(socket, status, strlen(status), ZMQ_SNDMORE);
    zmq_send(socket, "", 0, ZMQ_SNDMORE); /* status text */
    zmq_send(socket, "", 0, ZMQ_SNDMORE); /* user */
    zmq_send(socket, "", 0, 0);           /* metadata */
}

/* Admits or refuses every peer that is waiting to connect to a coordinator's end. */
static void serve_authenticator(Wire *wire)
{
    while (true) {
        g_autoptr(GPtrArray) request = receive_frames(wire->authenticator);
        if (!request)
            return;

        if (has_worker_key(wire, request)) {
            send_zap_reply(wire, request, "200");
        } else {
            size_t address_size;
            const char *address = g_bytes_get_data(request->pdata[ZAP_ADDRESS], &address_size);
            log_warn("refused a worker with an unknown key, from %.*s", (int)address_size, address);
            send_zap_reply(wire, request, "400");
        }
    }
}

json_t *wire_decode(GBytes *body, GError **error)
{
    json_auto_t *message = message_text_parse(g_bytes_get_data(body, NULL), g_bytes_get_size(body));
    if (!json_text(message, "type")) {
        error_set(error, ERROR_DATA, "refused a malformed message");
        return NULL;
    }

    int64_t protocol = json_int(message, "protocol");
    if (protocol != WIRE_PROTOCOL) {
        error_set(error, ERROR_CONFIG,
                  "refused a peer that speaks protocol %" G_GINT64_FORMAT "; this process speaks %d. Upgrade the older",
                  protocol, WIRE_PROTOCOL);
        return NULL;
    }
    return g_steal_pointer(&message);
}

/* Logs the `error` for which wire_decode() has refused a message from `sender`. A coordinator also answers a worker of
 * another protocol, which refuses that answer in turn, so that the mismatch shows in the logs of both. */
static void refuse_message(Wire *wire, GBytes *sender, const GError *error)
{
    warn_sparingly(wire, error->message);

    bool is_other_protocol = error_is(error, ERROR_CONFIG);
    if (wire->end == END_COORDINATOR && is_other_protocol) {
        json_auto_t *refusal = json_object();
        wire_send(wire, sender, "refusal", refusal);
    }
}

json_t *wire_receive(Wire *wire, GBytes **peer)
{
    serve_monitor(wire);
    if (wire->authenticator)
        serve_authenticator(wire);

    while (true) {
        g_autoptr(GPtrArray) frames = receive_frames(wire->socket);
        if (!frames)
            return NULL;

        /* At a coordinator's end, ZeroMQ puts a frame that names the sender in front of the body. */
        GBytes *sender = frames->pdata[0];
        GBytes *body = frames->pdata[frames->len - 1];

        g_autoptr(GError) error = NULL;
        json_t *message = wire_decode(body, &error);
        if (error) {
            refuse_message(wire, sender, error);
            continue;
        }

        if (peer)
            *peer = g_bytes_ref(sender);
        return message;
    }
}

char *wire_process_name(void)
{
    /* Containers may agree in both host name and process id, so six random hex digits follow. */
    uint32_t random = randombytes_uniform(1 << 24);
    return g_strdup_printf("%s-%d-%06x", g_get_host_name(), getpid(), random);
}
