#include "worker/connectors/kafka/client.h"

#include "worker/connectors/kafka/schema_registry.h"

enum {
    PATIENCE_IN_TIMEOUTS = 3,
    DEFAULT_RESPONSE_BYTES = 100 * 1000 * 1000, /* librdkafka's limit on what a broker sends at once */
    RESPONSE_OVERHEAD_BYTES = 1000 * 1000,
    REASON_BYTES = 512, /* the room for an explanation from librdkafka */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_conf_t, rdkafka.conf_destroy)

static const Setting TLS_SETTINGS[] = {
    {"ca", SETTING_TEXT, .help = "The issuers to trust, as PEM text. By default, the system's."},
    {"certificate", SETTING_TEXT, .help = "The client's own, as PEM text."},
    {"key", SETTING_TEXT, .secret = true, .help = "Its key."},
    {},
};

static const Setting SASL_SETTINGS[] = {
    {"mechanism", SETTING_TEXT, .default_value = "PLAIN",
     .choices = SETTING_CHOICES("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"), .help = "How to log in."},
    {"user", SETTING_TEXT, .required = true, .help = "The user, or an API key."},
    {"password", SETTING_TEXT, .required = true, .secret = true, .help = "The password."},
    {},
};

const Setting KAFKA_CONNECTION_SETTINGS[] = {
    {"url", SETTING_TEXT, .required = true, .help = "Brokers, as `one:9092,two:9092`."},
    {"security", SETTING_TEXT, .choices = SETTING_CHOICES("tls", "plaintext"),
     .help = "By default `tls` where `tls` or `sasl` is set."},
    {"tls", SETTING_GROUP, .members = TLS_SETTINGS, .is_optional = true},
    {"sasl", SETTING_GROUP, .members = SASL_SETTINGS, .is_optional = true},
    {"schema_registry", SETTING_GROUP, .members = SCHEMA_REGISTRY_SETTINGS, .is_optional = true, .has_shorthand = true},
    {"request_timeout", SETTING_DURATION, .default_value = "10s", .min = 100, .max = 5 * MINUTE_MS,
     .help = "The deadline of a request to a broker. A message may take three times as long."},
    {"max_message_bytes", SETTING_INTEGER, .default_value = "1000000", .min = 1000, .max = 1000000000,
     .help = "The largest message to write. One of up to 99 MB, or of this size if that is more, can be read."},
    {},
};

/* One of librdkafka's configuration properties. One whose value is NULL keeps its default. */
typedef struct {
    const char *name;
    const char *value;
} Property;

static const Property PRODUCER_PROPERTIES[] = {
    /* A key goes to the same partition as it would from Kafka's Java client. */
    {.name = "partitioner", .value = "murmur2_random"},
    /* The client's own retries neither repeat nor reorder messages. */
    {.name = "enable.idempotence", .value = "true"},
    {},
};

static const Property CONSUMER_PROPERTIES[] = {
    /* An offset that is gone must fail the read. By default the client would silently jump to another. */
    {.name = "auto.offset.reset", .value = "error"},
    {.name = "enable.partition.eof", .value = "true"},
    /* The checkpoint is the only record of position. */
    {.name = "enable.auto.commit", .value = "false"},
    {.name = "enable.auto.offset.store", .value = "false"},
    /* The client fetches ahead, past the end of a batch. These two limit the memory and the time that this costs. */
    {.name = "queued.max.messages.kbytes", .value = "8192"},
    {.name = "fetch.wait.max.ms", .value = "50"},
    /* By default, a client whose queue has been full waits a second before it fetches again. */
    {.name = "fetch.queue.backoff.ms", .value = "5"},
    {.name = "check.crcs", .value = "true"},
    {},
};

/* The client that this process keeps between tasks. */
static struct {
    rd_kafka_t *client;
    json_t *connection;   /* the settings that it was made from */
    GError *broker_error; /* the last problem that it has reported, until kafka_client_fail() uses that */
    bool is_retired;
} cached;

/* librdkafka calls this during a poll, to report a problem that belongs to no single request. */
static void record_broker_error(rd_kafka_t *client, int code, const char *reason, void *unused)
{
    /* "All brokers are down" follows the report that says why, and must not replace it. */
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN && cached.broker_error)
        return;

    ErrorClass class = code == RD_KAFKA_RESP_ERR__AUTHENTICATION ? ERROR_AUTH : ERROR_TRANSIENT;
    g_clear_error(&cached.broker_error);
    error_set(&cached.broker_error, class, "%s", reason);
}

/* librdkafka calls this once a produced message has been delivered or given up. `_private` is its opaque pointer. */
static void record_delivery(rd_kafka_t *client, const rd_kafka_message_t *message, void *unused)
{
    rd_kafka_resp_err_t *outcome = message->_private;
    *outcome = message->err;
}

bool kafka_client_fail(rd_kafka_resp_err_t code, GError **error)
{
    /* Polling runs record_broker_error() for any report that is waiting. A retired client may also have reports of
     * deliveries, whose outcomes no longer exist. */
    if (!cached.is_retired)
        rdkafka.poll(cached.client, 0);
    g_autoptr(GError) broker_error = g_steal_pointer(&cached.broker_error);

    ErrorClass class = ERROR_TRANSIENT;
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART || code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        class = ERROR_PERMANENT;
    else if (error_is(broker_error, ERROR_AUTH))
        class = ERROR_AUTH;

    kafka_client_retire();
    if (broker_error)
        return fail(error, class, "%s. %s", rdkafka.err2str(code), broker_error->message);
    return fail(error, class, "%s", rdkafka.err2str(code));
}

/* Returns librdkafka's `security.protocol` for a connection. Unless `security` says otherwise, TLS is used whenever
 * there are settings for TLS or for a login. */
static const char *choose_security_protocol(const json_t *connection)
{
    bool has_login = json_get(connection, "sasl") != NULL;
    bool uses_tls = has_login || json_get(connection, "tls") != NULL;
    if (json_get(connection, "security"))
        uses_tls = json_text_is(connection, "security", "tls");

    if (has_login && uses_tls)
        return "sasl_ssl";
    if (has_login)
        return "sasl_plaintext";
    if (uses_tls)
        return "ssl";
    return "plaintext";
}

static bool fail_refused_settings(const char *reason, GError **error)
{
    return fail_setting(error, "source", "has settings that Kafka's client refuses: %s", reason);
}

/* Sets `properties`, which end with an empty one, in `conf`. */
static bool set_properties(rd_kafka_conf_t *conf, const Property *properties, GError **error)
{
    for (const Property *property = properties; property->name; property++) {
        if (!property->value)
            continue;

        char reason[REASON_BYTES] = "";
        if (rdkafka.conf_set(conf, property->name, property->value, reason, sizeof reason) != RD_KAFKA_CONF_OK)
            return fail_refused_settings(reason, error);
    }
    return true;
}

/* Returns the file or the folder of trusted issuers that OpenSSL's variables name, or NULL. librdkafka has an OpenSSL
 * of its own, for which it looks only in the places where systems keep their issuers. */
static const char *find_issuers_in_environment(void)
{
    return g_getenv("SSL_CERT_FILE") ?: g_getenv("SSL_CERT_DIR");
}

/* Sets the properties that say where the cluster is and how to log in. Users cannot name properties themselves, since
 * some of librdkafka's load libraries or run commands. */
static bool set_connection_properties(rd_kafka_conf_t *conf, const json_t *connection, GError **error)
{
    const json_t *tls = json_get(connection, "tls");
    const json_t *sasl = json_get(connection, "sasl");
    const Property properties[] = {
        {.name = "bootstrap.servers", .value = json_text(connection, "url")},
        {.name = "security.protocol", .value = choose_security_protocol(connection)},
        {.name = "ssl.ca.pem", .value = json_text(tls, "ca")},
        {.name = "ssl.certificate.pem", .value = json_text(tls, "certificate")},
        {.name = "ssl.key.pem", .value = json_text(tls, "key")},
        {.name = "sasl.mechanisms", .value = json_text(sasl, "mechanism")},
        {.name = "sasl.username", .value = json_text(sasl, "user")},
        {.name = "sasl.password", .value = json_text(sasl, "password")},
        {.name = "ssl.ca.location", .value = json_get(tls, "ca") ? NULL : find_issuers_in_environment()},
        {.name = "enable.metrics.push", .value = "false"},
        {.name = "client.id", .value = "tidemark"},
        {.name = "log_level", .value = "0"},
        {},
    };
    return set_properties(conf, properties, error);
}

/* Sets the properties that limit a message's size, and the time that it may take. */
static bool set_limits(rd_kafka_conf_t *conf, const json_t *connection, rd_kafka_type_t type, GError **error)
{
    int64_t message_bytes = json_int(connection, "max_message_bytes");
    if (type == RD_KAFKA_CONSUMER) {
        int64_t response_bytes = MAX(message_bytes + RESPONSE_OVERHEAD_BYTES, DEFAULT_RESPONSE_BYTES);
        g_autofree char *size = g_strdup_printf("%" G_GINT64_FORMAT, response_bytes);
        const Property properties[] = {{.name = "receive.message.max.bytes", .value = size}, {}};
        return set_properties(conf, properties, error);
    }

    g_autofree char *size = g_strdup_printf("%" G_GINT64_FORMAT, message_bytes);
    g_autofree char *timeout = g_strdup_printf("%d", kafka_client_patience_ms());
    const Property properties[] = {
        {.name = "message.max.bytes", .value = size},
        {.name = "message.timeout.ms", .value = timeout},
        {},
    };
    return set_properties(conf, properties, error);
}

static rd_kafka_t *create_client(const json_t *connection, rd_kafka_type_t type, GError **error)
{
    g_autoptr(rd_kafka_conf_t) conf = rdkafka.conf_new();
    rdkafka.conf_set_error_cb(conf, record_broker_error);
    rdkafka.conf_set_dr_msg_cb(conf, record_delivery);
    if (!set_connection_properties(conf, connection, error))
        return NULL;

    const Property *type_properties = type == RD_KAFKA_PRODUCER ? PRODUCER_PROPERTIES : CONSUMER_PROPERTIES;
    if (!set_properties(conf, type_properties, error))
        return NULL;
    if (!set_limits(conf, connection, type, error))
        return NULL;

    char reason[REASON_BYTES] = "";
    rd_kafka_t *client = rdkafka.new(type, conf, reason, sizeof reason);
    if (!client) {
        fail_refused_settings(reason, error);
        return NULL;
    }

    /* A client that has been created owns its configuration. */
    conf = NULL;
    return client;
}

/* Returns whether the cached client is of this type, was made from these settings, and is still usable. */
static bool can_reuse_client(const json_t *connection, rd_kafka_type_t type)
{
    if (!cached.client || cached.is_retired)
        return false;
    if (rdkafka.type(cached.client) != type || !json_equal(cached.connection, connection))
        return false;

    char reason[REASON_BYTES];
    return rdkafka.fatal_error(cached.client, reason, sizeof reason) == RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_t *kafka_client_connect(const json_t *connection, rd_kafka_type_t type, GError **error)
{
    if (!rdkafka_load(error))
        return NULL;
    if (can_reuse_client(connection, type))
        return cached.client;

    g_clear_pointer(&cached.client, rdkafka.destroy);
    g_clear_error(&cached.broker_error);
    cached.is_retired = false;

    json_replace(&cached.connection, json_deep_copy(connection));
    cached.client = create_client(connection, type, error);
    return cached.client;
}

void kafka_client_retire(void)
{
    cached.is_retired = true;
}

int kafka_client_timeout_ms(void)
{
    return (int)json_int(cached.connection, "request_timeout");
}

int kafka_client_patience_ms(void)
{
    return PATIENCE_IN_TIMEOUTS * kafka_client_timeout_ms();
}

bool kafka_client_count_brokers(rd_kafka_t *client, int *count, GError **error)
{
    const rd_kafka_metadata_t *metadata = NULL;
    rd_kafka_resp_err_t code = rdkafka.metadata(client, false, NULL, &metadata, kafka_client_timeout_ms());
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        return kafka_client_fail(code, error);

    *count = metadata->broker_cnt;
    rdkafka.metadata_destroy(metadata);
    return true;
}

rd_kafka_topic_t *kafka_client_open_topic(rd_kafka_t *client, const char *name, GError **error)
{
    rd_kafka_topic_t *topic = rdkafka.topic_new(client, name, NULL);
    if (!topic)
        error_set(error, ERROR_PERMANENT, "Kafka's client refuses the topic's name: %s",
                  rdkafka.err2str(rdkafka.last_error()));
    return topic;
}
