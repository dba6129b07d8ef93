#include "worker/connectors/kafka/client.h"

static const Setting TLS[] = {
    {"ca", SETTING_TEXT, .help = "The issuers to trust, as PEM text. By default, the system's."},
    {"certificate", SETTING_TEXT, .help = "The client's own, as PEM text."},
    {"key", SETTING_TEXT, .secret = true, .help = "Its key."},
    {},
};

static const Setting SASL[] = {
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
    {"tls", SETTING_GROUP, .members = TLS, .is_optional = true},
    {"sasl", SETTING_GROUP, .members = SASL, .is_optional = true},
    {},
};

static struct {
    rd_kafka_t *client;
    json_t *connection;
    GError *complaint;
} kept;

static void on_error(rd_kafka_t *client, int code, const char *reason, void *unused)
{
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN && kept.complaint)
        return;
    g_clear_error(&kept.complaint);
    error_set(&kept.complaint, code == RD_KAFKA_RESP_ERR__AUTHENTICATION ? ERROR_AUTH : ERROR_TRANSIENT, "%s", reason);
}

static void on_delivery(rd_kafka_t *client, const rd_kafka_message_t *message, void *unused)
{
    *(rd_kafka_resp_err_t *)message->_private = message->err;
}

bool kafka_fail(rd_kafka_resp_err_t code, GError **error)
{
    rd_kafka_poll(kept.client, 0);
    g_autoptr(GError) complaint = g_steal_pointer(&kept.complaint);
    bool lasts =
        code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART || code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    return fail(error,
                lasts       ? ERROR_PERMANENT
                : complaint ? complaint->code
                            : ERROR_TRANSIENT,
                "%s%s%s", rd_kafka_err2str(code), complaint ? ". " : "", complaint ? complaint->message : "");
}

/* No setting passes through as it is, since some of librdkafka's load libraries or run commands. */
static json_t *list_properties(const json_t *connection, rd_kafka_type_t type)
{
    const json_t *tls = json_get(connection, "tls"), *sasl = json_get(connection, "sasl");
    bool is_secure = json_get(connection, "security") ? json_text_is(connection, "security", "tls") : tls || sasl;
    json_t *properties = json_pack(
        "{sO so sO* sO* sO* sO* sO* sO* ss ss}", "bootstrap.servers", json_get(connection, "url"), "security.protocol",
        json_sprintf("%s%s", sasl ? "sasl_" : "", is_secure ? "ssl" : "plaintext"), "ssl.ca.pem", json_get(tls, "ca"),
        "ssl.certificate.pem", json_get(tls, "certificate"), "ssl.key.pem", json_get(tls, "key"), "sasl.mechanisms",
        json_get(sasl, "mechanism"), "sasl.username", json_get(sasl, "user"), "sasl.password",
        json_get(sasl, "password"), "client.id", "tidemark", "log_level", "0");
    json_object_update_new(properties,
                           type == RD_KAFKA_PRODUCER
                               ? json_pack("{ss ss ss}", "partitioner", "murmur2_random", "enable.idempotence", "true",
                                           "message.timeout.ms", "30000")
                               : json_pack("{ss ss ss ss ss ss ss}", "auto.offset.reset", "error",
                                           "enable.partition.eof", "true", "enable.auto.commit", "false",
                                           "enable.auto.offset.store", "false", "queued.max.messages.kbytes", "8192",
                                           "fetch.wait.max.ms", "50", "check.crcs", "true"));
    return properties;
}

static void forget_client(void)
{
    if (kept.client)
        rd_kafka_destroy(kept.client);
    json_decref(kept.connection);
    g_clear_error(&kept.complaint);
    kept.client = NULL;
    kept.connection = NULL;
}

rd_kafka_t *kafka_connect(const json_t *connection, rd_kafka_type_t type, GError **error)
{
    if (kept.client && rd_kafka_type(kept.client) == type && json_equal(kept.connection, connection) &&
        !rd_kafka_fatal_error(kept.client, (char[1]){0}, 1))
        return kept.client;
    forget_client();
    char reason[512] = "";
    bool is_taken = true;
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_error_cb(conf, on_error);
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    json_auto_t *properties = list_properties(connection, type);
    json_each_member (name, value, properties)
        is_taken = is_taken &&
                   rd_kafka_conf_set(conf, name, json_string_value(value), reason, sizeof reason) == RD_KAFKA_CONF_OK;
    kept.client = is_taken ? rd_kafka_new(type, conf, reason, sizeof reason) : NULL;
    kept.connection = json_deep_copy(connection);
    if (!kept.client) {
        rd_kafka_conf_destroy(conf);
        error_set_setting(error, "source", "has settings that Kafka's client refuses: %s", reason);
    }
    return kept.client;
}

json_t *kafka_list_partitions(rd_kafka_t *client, const char *topic, GError **error)
{
    const rd_kafka_metadata_t *metadata = NULL;
    rd_kafka_topic_t *handle = topic ? rd_kafka_topic_new(client, topic, NULL) : NULL;
    rd_kafka_resp_err_t code = rd_kafka_metadata(client, false, handle, &metadata, KAFKA_TIMEOUT_MS);
    if (!code && topic)
        code = metadata->topic_cnt ? metadata->topics->err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    json_auto_t *partitions = json_array();
    for (int i = 0; !code && i < (topic ? metadata->topics->partition_cnt : metadata->broker_cnt); i++) {
        int64_t low = 0, high = 0;
        code = topic ? rd_kafka_query_watermark_offsets(client, topic, i, &low, &high, KAFKA_TIMEOUT_MS) : code;
        json_array_append_new(partitions, json_pack("[II]", (json_int_t)low, (json_int_t)high));
    }
    if (metadata)
        rd_kafka_metadata_destroy(metadata);
    if (handle)
        rd_kafka_topic_destroy(handle);
    return !code || kafka_fail(code, error) ? g_steal_pointer(&partitions) : NULL;
}
