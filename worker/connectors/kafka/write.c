#include "worker/connectors/kafka/write.h"

#include "common/base/error.h"
#include "worker/connectors/kafka/client.h"
#include "worker/format/json/raw_json.h"

#include <string.h>

enum {
    UP_TO_NUL = -1,                /* as the size of a header's name or value */
    MAX_QUOTED_BYTES = 100 * 1000, /* of a refused row, in the message to the dead letter topic */
};

/* Matches a header's setting that is one ${row.FIELD} and nothing else. Group 1 is the field. */
static const char ROW_FIELD_PATTERN[] = "^\\$\\{row\\.(.+)\\}\\z";

const Setting KAFKA_TARGET_SETTINGS[] = {
    {"topic", SETTING_TEXT, .required = true, .identity = true, .help = "The topic to write."},
    {"headers", SETTING_PAIRS,
     .help = "Headers, each a text or one `${row.FIELD}`. Every message has `idempotency-key`."},
    {"dead_letter_topic", SETTING_TEXT, .help = "A topic that is told of each message that is refused."},
    {"batch_rows", SETTING_INTEGER, .default_value = "1000", .min = 1, .max = 50000,
     .help = "How many messages are sent before waiting for them."},
    {},
};

/* One entry of the setting `headers`. */
typedef struct {
    const char *name;
    const char *text; /* as the setting has it. This is the header's value, unless there is a `field` */
    char *field;      /* the row's field that gives the value, or NULL */
} HeaderSetting;

/* Where messages go, and how they are made from rows. */
typedef struct {
    rd_kafka_t *client;
    const char *topic;
    const json_t *key; /* the fields that make a message's key; may be empty or NULL */
    GArray *headers;   /* of HeaderSetting */
} TopicWriter;

static void clear_header_setting(void *data)
{
    HeaderSetting *header = data;
    g_free(header->field);
}

/* Returns a new array of HeaderSetting for `setting`, which is {name: text} or NULL, and which must outlive it. */
static GArray *decode_headers(const json_t *setting)
{
    GArray *headers = g_array_new(false, false, sizeof(HeaderSetting));
    g_array_set_clear_func(headers, clear_header_setting);

    g_autoptr(GRegex) row_field = g_regex_new(ROW_FIELD_PATTERN, 0, 0, NULL);
    json_each_member (name, text, setting) {
        HeaderSetting header = {.name = name, .text = json_string_value(text)};
        g_autoptr(GMatchInfo) match = NULL;
        if (g_regex_match(row_field, header.text, 0, &match))
            header.field = g_match_info_fetch(match, 1);
        g_array_append_val(headers, header);
    }
    return headers;
}

/* Returns the key of a row's message, newly allocated. `members` is the row, split by raw_json_split(). A key of one
 * field is that field's value, and a key of several is a JSON object of them. Returns NULL if there are no key fields,
 * or if the only one is null. */
static char *format_key(const json_t *key_fields, const json_t *members)
{
    if (json_array_size(key_fields) == 0)
        return NULL;
    if (json_array_size(key_fields) == 1) {
        const char *only_field = json_string_value(json_array_get(key_fields, 0));
        return raw_json_unquote(json_text(members, only_field));
    }

    json_auto_t *key = json_object();
    json_each (field, key_fields) {
        const char *name = json_string_value(field);
        raw_json_put(key, name, json_text(members, name) ?: "null");
    }
    return raw_json_join(key);
}

/* Returns the new headers of a row's message. `members` is the row, split by raw_json_split(). A header whose field is
 * null or absent is left out. */
static rd_kafka_headers_t *make_headers(const TopicWriter *writer, const OutgoingRow *outgoing, const json_t *members)
{
    rd_kafka_headers_t *headers = rdkafka.headers_new(0);
    rdkafka.header_add(headers, "idempotency-key", UP_TO_NUL, outgoing->token, UP_TO_NUL);

    for (unsigned i = 0; i < writer->headers->len; i++) {
        const HeaderSetting *header = &g_array_index(writer->headers, HeaderSetting, i);
        if (!header->field) {
            rdkafka.header_add(headers, header->name, UP_TO_NUL, header->text, UP_TO_NUL);
            continue;
        }

        g_autofree char *value = raw_json_unquote(json_text(members, header->field));
        if (value)
            rdkafka.header_add(headers, header->name, UP_TO_NUL, value, UP_TO_NUL);
    }
    return headers;
}

static size_t length_or_zero(const char *text)
{
    if (!text)
        return 0;
    return strlen(text);
}

/* Queues a message with the key and the headers of `outgoing`, and with `value`, which is NULL for a tombstone.
 * `*outcome` must stay valid until await_outcomes() returns, and says only then whether the message was delivered. */
static void queue_message(const TopicWriter *writer, const OutgoingRow *outgoing, const char *value,
                          rd_kafka_resp_err_t *outcome)
{
    json_auto_t *members = raw_json_split(outgoing->record);
    g_autofree char *key = format_key(writer->key, members);

    /* A tombstone with no key would remove nothing. */
    if (!key && !value) {
        *outcome = RD_KAFKA_RESP_ERR_INVALID_RECORD;
        return;
    }

    rd_kafka_headers_t *headers = make_headers(writer, outgoing, members);
    rd_kafka_resp_err_t code = rdkafka.producev(
        writer->client, RD_KAFKA_V_TOPIC(writer->topic), RD_KAFKA_V_KEY(key, length_or_zero(key)),
        RD_KAFKA_V_VALUE((void *)value, length_or_zero(value)), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
        RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(outcome), RD_KAFKA_V_END);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
        /* The client takes over the headers only of a message that it has queued. */
        rdkafka.headers_destroy(headers);
        *outcome = code;
        return;
    }

    /* The message counts as lost until its delivery report says otherwise. */
    *outcome = RD_KAFKA_RESP_ERR__TIMED_OUT;
}

/* Waits for the delivery report of every queued message, for longer than the client takes to give a message up. A
 * client that still has messages then is retired, because a later report would be written to an outcome that no longer
 * exists. Those messages count as lost. */
static void await_outcomes(rd_kafka_t *client)
{
    if (rdkafka.flush(client, kafka_client_patience_ms() + kafka_client_timeout_ms()) == RD_KAFKA_RESP_ERR_NO_ERROR)
        return;

    rdkafka.purge(client, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
    kafka_client_retire();
}

/* Returns whether an outcome is the fault of the message itself, so that sending it again would not help. */
static bool is_refusal(rd_kafka_resp_err_t outcome)
{
    return outcome == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || outcome == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
           outcome == RD_KAFKA_RESP_ERR_INVALID_MSG;
}

/* Tells `dead_letter_topic` that `writer` could not send the row `outgoing`, in a message {topic, reason, record}. */
static bool send_dead_letter(const TopicWriter *writer, const char *dead_letter_topic, const OutgoingRow *outgoing,
                             GError **error)
{
    /* The row is cut short and the user's headers are left out, since either may be what was refused. */
    gssize quoted_bytes = (gssize)strnlen(outgoing->record, MAX_QUOTED_BYTES);
    g_autofree char *record = g_utf8_make_valid(outgoing->record, quoted_bytes);
    g_autoptr(GArray) no_headers = decode_headers(NULL);

    json_auto_t *dead_letter =
        json_pack("{ss ss ss}", "topic", writer->topic, "reason", outgoing->refusal, "record", record);
    g_autofree char *value = json_format(dead_letter);

    TopicWriter dead_letter_writer = {
        .client = writer->client,
        .topic = dead_letter_topic,
        .key = writer->key,
        .headers = no_headers,
    };
    rd_kafka_resp_err_t outcome = RD_KAFKA_RESP_ERR_NO_ERROR;
    queue_message(&dead_letter_writer, outgoing, value, &outcome);
    await_outcomes(writer->client);

    if (outcome != RD_KAFKA_RESP_ERR_NO_ERROR) {
        kafka_client_fail(outcome, error);
        return fail_while(error, "writing to %s", dead_letter_topic);
    }
    return true;
}

/* Acts on the `outcomes` of the request's rows. Fails if any was neither delivered nor refused. Otherwise it sets the
 * refusal of each refused row, and reports that to the dead letter topic, if there is one. */
static bool handle_outcomes(const TopicWriter *writer, WriteRequest *request, const rd_kafka_resp_err_t *outcomes,
                            GError **error)
{
    /* Failures are looked for first. A failed request is sent again, and would then report its refusals twice. */
    for (size_t i = 0; i < request->count; i++)
        if (outcomes[i] != RD_KAFKA_RESP_ERR_NO_ERROR && !is_refusal(outcomes[i]))
            return kafka_client_fail(outcomes[i], error);

    const char *dead_letter_topic = json_text(request->write_settings, "dead_letter_topic");
    for (size_t i = 0; i < request->count; i++) {
        if (!is_refusal(outcomes[i]))
            continue;

        OutgoingRow *outgoing = &request->rows[i];
        outgoing->refusal = g_strdup(rdkafka.err2str(outcomes[i]));
        if (dead_letter_topic && !send_dead_letter(writer, dead_letter_topic, outgoing, error))
            return false;
    }
    return true;
}

/* Returns a producer, borrowed. Sends no message.
 *
 * With `delivery: at_most_once`, rows that may have arrived are never sent again. So the cluster is tried first: if it
 * is down, the failure then comes while the rows are still known to be unsent. */
static rd_kafka_t *connect_producer(const ConnectorContext *source, const WriteRequest *request, GError **error)
{
    rd_kafka_t *client = kafka_client_connect(source->connection, RD_KAFKA_PRODUCER, error);
    if (!client)
        return NULL;

    bool is_at_most_once = json_text_is(request->write_settings, "delivery", "at_most_once");
    int broker_count = 0;
    if (is_at_most_once && !kafka_client_count_brokers(client, &broker_count, error))
        return NULL;
    return client;
}

bool kafka_write(ConnectorContext *source, WriteRequest *request, GError **error)
{
    rd_kafka_t *client = connect_producer(source, request, error);
    request->is_untouched = client == NULL;
    if (!client)
        return false;

    g_autoptr(GArray) headers = decode_headers(json_get(request->write_settings, "headers"));
    TopicWriter writer = {
        .client = client,
        .topic = json_text(request->write_settings, "topic"),
        .key = request->key,
        .headers = headers,
    };

    g_autofree rd_kafka_resp_err_t *outcomes = g_new0(rd_kafka_resp_err_t, request->count);
    for (size_t i = 0; i < request->count; i++) {
        const OutgoingRow *outgoing = &request->rows[i];
        const char *value = request->removes ? NULL : outgoing->record;
        queue_message(&writer, outgoing, value, &outcomes[i]);
    }
    await_outcomes(client);

    return handle_outcomes(&writer, request, outcomes, error);
}
