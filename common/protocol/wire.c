#include "common/protocol/wire.h"

#include <errno.h>
#include <sodium.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/secret.h"

/* The frames of a ZAP request (ZeroMQ RFC 27) that we read, and how many it has under CURVE. */
enum { ZAP_REQUEST_ID = 1, ZAP_ADDRESS = 3, ZAP_CLIENT_KEY = 6, ZAP_FRAMES = 7 };
enum { MAX_KEPT_FRAMES = ZAP_FRAMES + 1 };

/* How long a stopping worker waits for its last reports to leave. */
enum { LAST_WORDS_MS = 100 };

enum { HANDSHAKE_TIMEOUT_MS = 5000 };

static const char MONITOR[] = "inproc://monitor";

typedef struct {
    uint8_t public[SECRET_KEY_BYTES];
    uint8_t secret[SECRET_KEY_BYTES];
} KeyPair;

struct Wire {
    void *context;
    void *socket;
    void *gate;    /* answers ZAP requests, at a coordinator's end */
    void *monitor; /* hears of connections, and of failed handshakes */
    KeyPair coordinator, worker;
    char *address;
    bool refused;
    char *complaint; /* the last that was logged */
    int64_t complained_ms;
};

static KeyPair derive_pair(const char *cluster_key, const char *purpose)
{
    KeyPair pair;
    secret_derive(cluster_key, purpose, pair.secret);
    crypto_scalarmult_base(pair.public, pair.secret);
    return pair;
}

static void set_option(void *socket, int option, int value)
{
    zmq_setsockopt(socket, option, &value, sizeof value);
}

static bool set_key(Wire *wire, int option, const uint8_t *key)
{
    return zmq_setsockopt(wire->socket, option, key, SECRET_KEY_BYTES) == 0;
}

static Wire *wire_new(int type, const char *address, const char *cluster_key)
{
    Wire *wire = g_new0(Wire, 1);
    wire->address = g_strdup(address);
    wire->coordinator = derive_pair(cluster_key, "coordinator");
    wire->worker = derive_pair(cluster_key, "worker");
    wire->context = zmq_ctx_new();
    zmq_ctx_set(wire->context, ZMQ_BLOCKY, false);
    wire->socket = zmq_socket(wire->context, type);
    /* ZeroMQ's own heartbeats stay off: in 4.3.4 they abort a process whose queue is full. */
    set_option(wire->socket, ZMQ_TCP_KEEPALIVE, true);
    set_option(wire->socket, ZMQ_TCP_KEEPALIVE_IDLE, 30);
    set_option(wire->socket, ZMQ_IPV6, address[0] == '[');
    set_option(wire->socket, ZMQ_HANDSHAKE_IVL, HANDSHAKE_TIMEOUT_MS);
    zmq_socket_monitor(wire->socket, MONITOR,
                       type == ZMQ_ROUTER ? ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL
                                          : ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                                                ZMQ_EVENT_CONNECTED | ZMQ_EVENT_DISCONNECTED);
    wire->monitor = zmq_socket(wire->context, ZMQ_PAIR);
    set_option(wire->monitor, ZMQ_RCVHWM, 0); /* a full queue would block ZeroMQ's own thread */
    zmq_connect(wire->monitor, MONITOR);
    int64_t max_bytes = WIRE_MAX_MESSAGE_BYTES + 1024; /* CURVE's framing counts too */
    zmq_setsockopt(wire->socket, ZMQ_MAXMSGSIZE, &max_bytes, sizeof max_bytes);
    return wire;
}

Wire *wire_listen(const char *address, const char *cluster_key, GError **error)
{
    g_autoptr(Wire) wire = wire_new(ZMQ_ROUTER, address, cluster_key);
    g_autofree char *endpoint = g_strconcat("tcp://", address, NULL);
    set_option(wire->socket, ZMQ_CURVE_SERVER, true);
    /* With no ZAP handler CURVE admits any key, so the gate is bound before the port. */
    wire->gate = zmq_socket(wire->context, ZMQ_REP);
    if (zmq_bind(wire->gate, "inproc://zeromq.zap.01") != 0 ||
        !set_key(wire, ZMQ_CURVE_SECRETKEY, wire->coordinator.secret) || zmq_bind(wire->socket, endpoint) != 0) {
        error_set(error, ERROR_PERMANENT, "cannot listen for workers on %s: %s", address, zmq_strerror(zmq_errno()));
        return NULL;
    }
    char bound[256];
    size_t size = sizeof bound;
    zmq_getsockopt(wire->socket, ZMQ_LAST_ENDPOINT, bound, &size);
    g_free(wire->address);
    wire->address = g_strdup(bound + strlen("tcp://"));
    return g_steal_pointer(&wire);
}

Wire *wire_connect(const char *address, const char *cluster_key, GError **error)
{
    g_autoptr(Wire) wire = wire_new(ZMQ_DEALER, address, cluster_key);
    g_autofree char *endpoint = g_strconcat("tcp://", address, NULL);
    if (!set_key(wire, ZMQ_CURVE_SERVERKEY, wire->coordinator.public) ||
        !set_key(wire, ZMQ_CURVE_PUBLICKEY, wire->worker.public) ||
        !set_key(wire, ZMQ_CURVE_SECRETKEY, wire->worker.secret) || zmq_connect(wire->socket, endpoint) != 0) {
        error_set(error, ERROR_CONFIG, "cannot connect to \"%s\": %s. Give HOST:PORT", address,
                  zmq_strerror(zmq_errno()));
        return NULL;
    }
    return g_steal_pointer(&wire);
}

void wire_free(Wire *wire)
{
    zmq_socket_monitor(wire->socket, NULL, 0);
    zmq_close(wire->monitor);
    zmq_close(wire->socket);
    if (wire->gate)
        zmq_close(wire->gate);
    zmq_ctx_term(wire->context);
    g_free(wire->address);
    g_free(wire->complaint);
    g_free(wire);
}

const char *wire_address(const Wire *wire)
{
    return wire->address;
}

void wire_watch(const Wire *wire, GArray *items)
{
    zmq_pollitem_t sockets[] = {{.socket = wire->socket, .events = ZMQ_POLLIN},
                                {.socket = wire->gate, .events = ZMQ_POLLIN}};
    g_array_append_vals(items, sockets, wire->gate ? 2 : 1);
}

static void send_bytes(void *socket, GBytes *bytes)
{
    zmq_send(socket, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), ZMQ_DONTWAIT | ZMQ_SNDMORE);
}

void wire_send(Wire *wire, GBytes *peer, const char *type, json_t *message)
{
    json_object_set_new(message, "type", json_string(type));
    json_object_set_new(message, "protocol", json_integer(WIRE_PROTOCOL));
    g_autofree char *text = json_format(message);
    if (strlen(text) > WIRE_MAX_MESSAGE_BYTES) { /* the peer would hang up on it, with no word of why */
        log_error("a %s of %zu bytes is over the limit of %d", type, strlen(text), WIRE_MAX_MESSAGE_BYTES);
        return;
    }
    if (peer)
        send_bytes(wire->socket, peer);
    zmq_send(wire->socket, text, strlen(text), ZMQ_DONTWAIT);
}

/* The frames of the next message, as GBytes, or NULL if none is waiting. */
static GPtrArray *receive_frames(void *socket)
{
    g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (bool more = true; more;) {
        zmq_msg_t frame;
        zmq_msg_init(&frame);
        bool received = zmq_msg_recv(&frame, socket, ZMQ_DONTWAIT) >= 0;
        more = received && zmq_msg_more(&frame);
        if (received && frames->len < MAX_KEPT_FRAMES)
            g_ptr_array_add(frames, g_bytes_new(zmq_msg_data(&frame), zmq_msg_size(&frame)));
        zmq_msg_close(&frame);
    }
    return frames->len ? g_steal_pointer(&frames) : NULL;
}

/* A peer that is refused tries again and again. */
static void complain(Wire *wire, const char *complaint)
{
    if (g_strcmp0(complaint, wire->complaint) == 0 && clock_now_ms() - wire->complained_ms < MINUTE_MS)
        return;
    g_free(wire->complaint);
    wire->complaint = g_strdup(complaint);
    wire->complained_ms = clock_now_ms();
    log_warn("%s", complaint);
}

static bool hear_monitor(Wire *wire)
{
    g_autoptr(GPtrArray) event = receive_frames(wire->monitor);
    if (!event)
        return false;
    uint16_t kind;
    int32_t reason;
    memcpy(&kind, g_bytes_get_data(event->pdata[0], NULL), sizeof kind);
    memcpy(&reason, (const char *)g_bytes_get_data(event->pdata[0], NULL) + sizeof kind, sizeof reason);
    if (wire->gate)
        complain(wire, "refused a peer that is no worker, or has another TIDEMARK_CLUSTER_KEY");
    else if (kind & (ZMQ_EVENT_CONNECTED | ZMQ_EVENT_DISCONNECTED)) /* last words need somebody to hear them */
        set_option(wire->socket, ZMQ_LINGER, kind == ZMQ_EVENT_CONNECTED ? LAST_WORDS_MS : 0);
    else /* A coordinator that is merely frozen lets the handshake time out. */
        wire->refused |= kind == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH || reason == EPIPE;
    return true;
}

bool wire_is_refused(const Wire *wire)
{
    return wire->refused;
}

static bool answer_gate(Wire *wire)
{
    g_autoptr(GPtrArray) request = receive_frames(wire->gate);
    if (!request)
        return false;
    g_autoptr(GBytes) expected = g_bytes_new_static(wire->worker.public, SECRET_KEY_BYTES);
    bool admitted = request->len == ZAP_FRAMES && g_bytes_equal(request->pdata[ZAP_CLIENT_KEY], expected);
    if (!admitted)
        log_warn("refused a worker with an unknown key, from %.*s", (int)g_bytes_get_size(request->pdata[ZAP_ADDRESS]),
                 (const char *)g_bytes_get_data(request->pdata[ZAP_ADDRESS], NULL));
    zmq_send(wire->gate, "1.0", 3, ZMQ_SNDMORE);
    send_bytes(wire->gate, request->pdata[ZAP_REQUEST_ID]);
    zmq_send(wire->gate, admitted ? "200" : "400", 3, ZMQ_SNDMORE);
    zmq_send(wire->gate, "", 0, ZMQ_SNDMORE); /* status text */
    zmq_send(wire->gate, "", 0, ZMQ_SNDMORE); /* user */
    zmq_send(wire->gate, "", 0, 0);           /* metadata */
    return true;
}

json_t *wire_decode(GBytes *body, GError **error)
{
    json_auto_t *message = json_parse(g_bytes_get_data(body, NULL), g_bytes_get_size(body), NULL);
    if (!json_text(message, "type"))
        error_set(error, ERROR_DATA, "refused a malformed message");
    else if (json_int(message, "protocol") != WIRE_PROTOCOL)
        error_set(error, ERROR_CONFIG,
                  "refused a peer that speaks protocol %" G_GINT64_FORMAT "; this process speaks %d. Upgrade the older",
                  json_int(message, "protocol"), WIRE_PROTOCOL);
    else
        return g_steal_pointer(&message);
    return NULL;
}

json_t *wire_receive(Wire *wire, GBytes **peer)
{
    while (hear_monitor(wire) || (wire->gate && answer_gate(wire)))
        continue;
    for (;;) {
        g_autoptr(GPtrArray) frames = receive_frames(wire->socket);
        if (!frames)
            return NULL;
        g_autoptr(GError) error = NULL;
        json_t *message = wire_decode(frames->pdata[frames->len - 1], &error);
        if (!error) {
            if (peer)
                *peer = g_bytes_ref(frames->pdata[0]);
            return message;
        }
        complain(wire, error->message);
        if (wire->gate && error_is(error, ERROR_CONFIG)) {
            json_auto_t *refusal = json_object();
            wire_send(wire, frames->pdata[0], "refusal", refusal);
        }
    }
}

char *wire_process_name(void)
{
    return g_strdup_printf("%s-%d-%06x", g_get_host_name(), getpid(), randombytes_uniform(1 << 24));
}
