#include "worker/connectors/kafka/write.h"

#include "common/base/error.h"
#include "worker/connectors/kafka/client.h"
#include "worker/format/json/raw_json.h"

#include <string.h>

enum { FLUSH_MS = 40 * 1000 }; /* longer than the client takes to give a message up */

const Setting KAFKA_TARGET_SETTINGS[] = {
    {"topic", SETTING_TEXT, .required = true, .identity = true, .help = "The topic to write."},
    {"headers", SETTING_PAIRS,
     .help = "Headers, each a text or one `${row.FIELD}`. Every message has `idempotency-key`."},
    {"dead_letter_topic", SETTING_TEXT, .help = "A topic that is told of each message that is refused."},
    {"batch_rows", SETTING_INTEGER, .default_value = "1000", .min = 1, .max = 50000,
     .help = "How many messages are sent before waiting for them."},
    {},
};

/* A key of one field is its value, and one of several an object, as a tombstone's is read. */
static char *write_key(const json_t *fields, const json_t *members)
{
    json_auto_t *key = json_object();
    json_each (field, fields)
        raw_json_put(key, json_string_value(field), json_text(members, json_string_value(field)) ?: "null");
    return json_array_size(fields) > 1
               ? raw_json_join(key)
               : raw_json_unquote(json_string_value(json_object_iter_value(json_object_iter(key))));
}

static rd_kafka_headers_t *write_headers(const json_t *outlet, const OutgoingRow *parcel, const json_t *members)
{
    rd_kafka_headers_t *headers = rd_kafka_headers_new(0);
    rd_kafka_header_add(headers, "idempotency-key", -1, parcel->token, -1);
    json_each_member (name, pattern, json_get(outlet, "headers")) {
        g_auto(GStrv) parts = g_regex_split_simple("^\\$\\{row\\.(.+)\\}\\z", json_string_value(pattern), 0, 0);
        g_autofree char *value = parts[0] && parts[1] ? raw_json_unquote(json_text(members, parts[1]))
                                                      : g_strdup(json_string_value(pattern));
        if (value)
            rd_kafka_header_add(headers, name, -1, value, -1);
    }
    return headers;
}

/* `*outcome` is set when the client is next flushed, if not now. */
static void produce(rd_kafka_t *client, const char *topic, const WriteRequest *delivery, const OutgoingRow *parcel,
                    const char *value, rd_kafka_resp_err_t *outcome)
{
    json_auto_t *members = raw_json_split(parcel->record);
    g_autofree char *key = write_key(delivery->key, members);
    rd_kafka_headers_t *headers = write_headers(delivery->outlet, parcel, members);
    rd_kafka_resp_err_t code =
        !key && !value ? RD_KAFKA_RESP_ERR_INVALID_RECORD
                       : rd_kafka_producev(client, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_KEY(key, key ? strlen(key) : 0),
                                           RD_KAFKA_V_VALUE((void *)value, value ? strlen(value) : 0),
                                           RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_HEADERS(headers),
                                           RD_KAFKA_V_OPAQUE(outcome), RD_KAFKA_V_END);
    *outcome = code ?: RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (code)
        rd_kafka_headers_destroy(headers);
}

/* No report may come after this, since it would point at outcomes that are gone. */
static void await_outcomes(rd_kafka_t *client)
{
    if (rd_kafka_flush(client, FLUSH_MS) != RD_KAFKA_RESP_ERR_NO_ERROR) {
        rd_kafka_purge(client, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
        rd_kafka_flush(client, -1);
    }
}

static bool is_refusal(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || code == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
           code == RD_KAFKA_RESP_ERR_INVALID_MSG;
}

static bool tell_of_refusal(rd_kafka_t *client, const WriteRequest *delivery, const OutgoingRow *parcel, GError **error)
{
    enum { QUOTED_BYTES = 100 * 1000 };
    const char *topic = json_text(delivery->outlet, "dead_letter_topic");
    g_autofree char *record = g_utf8_make_valid(parcel->record, (gssize)strnlen(parcel->record, QUOTED_BYTES));
    json_auto_t *letter = json_pack("{sO ss ss}", "topic", json_get(delivery->outlet, "topic"), "reason",
                                    parcel->refusal, "record", record);
    g_autofree char *value = json_format(letter);
    rd_kafka_resp_err_t outcome = RD_KAFKA_RESP_ERR_NO_ERROR;
    if (topic) /* with no headers of its own, which may be what was refused */
        produce(client, topic, &(WriteRequest){.key = delivery->key}, parcel, value, &outcome);
    await_outcomes(client);
    return !outcome || kafka_fail(outcome, error) || fail_while(error, "writing to %s", topic);
}

bool kafka_write(ConnectorContext *source, WriteRequest *delivery, GError **error)
{
    const char *topic = json_text(delivery->outlet, "topic");
    rd_kafka_t *client = kafka_connect(source->connection, RD_KAFKA_PRODUCER, error);
    json_auto_t *brokers = client && json_text_is(delivery->outlet, "delivery", "at_most_once")
                               ? kafka_list_partitions(client, NULL, error)
                               : json_array();
    if ((delivery->is_untouched = !client || !brokers))
        return false;
    g_autofree rd_kafka_resp_err_t *outcomes = g_new0(rd_kafka_resp_err_t, delivery->count);
    for (size_t i = 0; i < delivery->count; i++)
        produce(client, topic, delivery, &delivery->parcels[i], delivery->removes ? NULL : delivery->parcels[i].record,
                &outcomes[i]);
    await_outcomes(client);
    for (size_t i = 0; i < delivery->count; i++)
        if (outcomes[i] && !is_refusal(outcomes[i]))
            return kafka_fail(outcomes[i], error);
    for (size_t i = 0; i < delivery->count; i++)
        if (outcomes[i] && (delivery->parcels[i].refusal = g_strdup(rd_kafka_err2str(outcomes[i]))) &&
            !tell_of_refusal(client, delivery, &delivery->parcels[i], error))
            return false;
    return true;
}
