#include "worker/connectors/kafka/message.h"

#include "worker/connectors/kafka/debezium.h"
#include "worker/format/datum/datum_json.h"
#include "worker/format/datum/datum_row.h"

#include <string.h>

/* Members of Plan.context, for `envelope: debezium`. */
#define CONTEXT_KEY "key"             /* the key's fields, which the checkpoint has under this name too */
#define CONTEXT_IS_ORDERED "ordered"  /* the collection reads one partition */
#define CONTEXT_SEEKS_KEY "seeks_key" /* the batch is only to report the fields of its first key, in its state */

static const char ENVELOPE_NOTICE[] =
    "These messages look like Debezium's change events, and each is stored as it is. To have the table follow the "
    "database instead, with its updates and deletes, set envelope: debezium.";

static const char UNTYPED_NOTICE[] =
    "Debezium's events have no schema, so decimals and bytes arrive in base64, and dates and times as numbers. For "
    "typed columns, set schemas.enable=true in its converter, or use Avro.";

struct KafkaMessageReader {
    MessageRows *rows;
    KafkaDecoder *key_decoder;
    KafkaDecoder *value_decoder;

    KafkaFormat format;
    KafkaFormat key_format;
    bool has_registry;
    bool has_envelope;
    bool has_key; /* some table matches its rows by a key */
    bool is_ordered;
    bool seeks_key;
    bool adds_key;    /* the setting `add` makes a field of the message's key */
    bool owes_notice; /* the next value is to be looked at, for advice on the settings */
};

static bool has_envelope(const json_t *settings)
{
    return json_get(settings, "envelope") != NULL;
}

bool kafka_message_check_settings(const json_t *collection, GError **error)
{
    json_each_member (field, kind, json_get(collection, "add"))
        if (metadata_kind_from_name(json_string_value(kind)) == METADATA_UNKNOWN)
            return fail_setting(error, "add", "must give %s one of key, headers, time, topic, partition and offset",
                                field);

    KafkaFormat format = kafka_format_from_settings(collection, "format");
    if (has_envelope(collection) && (format == KAFKA_FORMAT_TEXT || format == KAFKA_FORMAT_BYTES))
        return fail_setting(error, "envelope", "needs the format json or avro");
    return true;
}

bool kafka_message_has_key(const ConnectorContext *source)
{
    const Collection *collection = source->collection;
    list_each (const Route, route, collection->routes)
        if (route->mode != MODE_APPEND && (route->key || collection->key || has_envelope(source->settings)))
            return true;
    return false;
}

/* Returns the fields that a tombstone's key stands for, borrowed. Returns NULL if no table has a key, or if a transform
 * hides which fields those are. */
static const Names *find_tombstone_key(const ConnectorContext *source)
{
    if (!kafka_message_has_key(source))
        return NULL;
    return collection_source_key(source->collection);
}

/* Reads the plan's batches up to the first event or tombstone. Sets `*key` to a new list of the fields of its key, or
 * leaves it if there is none. */
static bool seek_key(ConnectorContext *source, const Plan *plan, Names **key, GError **error)
{
    json_auto_t *context = json_copy(plan->context);
    json_object_set_new(context, CONTEXT_SEEKS_KEY, json_true());

    json_each (spec, plan->batches) {
        g_autoptr(Accumulator) accumulator = accumulator_new();
        Batch batch = {.spec = spec, .context = context, .emit = connector_drop_row, .accumulator = accumulator};
        g_autoptr(GError) problem = NULL;
        if (source->connector->read->read(source, &batch, &problem))
            continue;

        *key = json_incref(json_get(accumulator->state, CONTEXT_KEY));
        if (*key)
            return true;
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    return true;
}

/* Gives the plan the key of Debezium's messages, for a collection that names none. */
static bool plan_message_key(ConnectorContext *source, Plan *plan, GError **error)
{
    json_auto_t *key = json_incref(json_get(source->checkpoint, CONTEXT_KEY));
    if (!key && !seek_key(source, plan, &key, error))
        return false;
    if (!key)
        return true;

    json_replace(&plan_stream(plan)->key, json_incref(key));
    json_object_set(plan->context, CONTEXT_KEY, key);
    json_object_set(plan->accumulator->state, CONTEXT_KEY, key);
    return true;
}

static bool check_routes_follow_events(const Collection *collection, GError **error)
{
    if (!collection_is_keyed(collection, true))
        return fail_setting(error, "envelope",
                            "needs every table to have a key. Set into.key where a transform changes the columns, and "
                            "do not use mode: append");

    list_each (const Route, route, collection->routes)
        if (route->row_path || route->tombstones)
            return fail_setting(error, "envelope",
                                "finds rows and deletes by itself. Remove into.row and into.deleted");
    return true;
}

/* Debezium gives each table a topic, and its keys tell only the rows of one table apart. So with several topics, the
 * user must say what does. `key` is NULL if the collection names none. */
static bool check_key_tells_topics_apart(const ConnectorContext *source, const Names *key, GError **error)
{
    const json_t *add = json_get(source->settings, "add");
    json_each (field, key)
        if (metadata_kind_from_name(json_text(add, json_string_value(field))) == METADATA_TOPIC)
            return true;

    if (!key)
        return fail_setting(error, "key",
                            "is needed with topics, since two tables may have rows with the same key. To keep those "
                            "apart, set add: {topic: topic} and key: [topic, id]");

    /* The events of a key are put together before any match sends them to their tables. */
    list_each (const Route, route, source->collection->routes)
        if (route->match && source->collection->routes->len > 1)
            return fail_setting(error, "key",
                                "must have the topic in it, since into.match shares several topics out among tables. "
                                "Set add: {topic: topic} and key: [topic, id]");
    return true;
}

static bool plan_change_events(ConnectorContext *source, Plan *plan, unsigned partition_count, GError **error)
{
    if (!check_routes_follow_events(source->collection, error))
        return false;

    if (!plan->context)
        plan->context = json_object();
    json_object_set_new(plan->context, CONTEXT_IS_ORDERED, json_boolean(partition_count == 1));

    const Names *key = collection_source_key(source->collection);
    if (json_get(source->settings, "topics") && !check_key_tells_topics_apart(source, key, error))
        return false;

    if (key)
        json_object_set_new(plan->context, CONTEXT_KEY, json_deep_copy(key));
    else if (!plan_message_key(source, plan, error))
        return false;

    plan_stream(plan)->has_change_events = true;
    plan_expect_tombstones(plan, source, NULL);
    return true;
}

bool kafka_message_plan(ConnectorContext *source, Plan *plan, unsigned partition_count, GError **error)
{
    static const char *const FORMAT_SETTINGS[] = {"format", "key_format"};
    for (size_t i = 0; i < G_N_ELEMENTS(FORMAT_SETTINGS); i++) {
        bool is_avro = kafka_format_from_settings(source->settings, FORMAT_SETTINGS[i]) == KAFKA_FORMAT_AVRO;
        if (is_avro && !json_get(source->connection, "schema_registry"))
            return fail_setting(error, FORMAT_SETTINGS[i], "is avro, so the connection %s needs a schema_registry",
                                source->name);
    }

    if (has_envelope(source->settings))
        return plan_change_events(source, plan, partition_count, error);
    if (find_tombstone_key(source))
        plan_set_tombstones(plan, ROW_TOMBSTONE);
    return true;
}

KafkaMessageReader *kafka_message_reader_new(const ConnectorContext *source, Batch *batch, int partition)
{
    const json_t *settings = source->settings;
    const json_t *add = json_get(settings, "add");
    const Names *key = has_envelope(settings) ? json_get(batch->context, CONTEXT_KEY) : find_tombstone_key(source);

    KafkaMessageReader *reader = g_new(KafkaMessageReader, 1);
    *reader = (KafkaMessageReader){
        .rows = message_rows_new(batch, partition, add, key),
        .key_decoder = kafka_decoder_new(source, batch, has_envelope(settings)),
        .value_decoder = kafka_decoder_new(source, batch, has_envelope(settings)),
        .format = kafka_format_from_settings(settings, "format"),
        .key_format = kafka_format_from_settings(settings, "key_format"),
        .has_registry = json_get(source->connection, "schema_registry") != NULL,
        .has_envelope = has_envelope(settings),
        .has_key = kafka_message_has_key(source),
        .is_ordered = json_flag(batch->context, CONTEXT_IS_ORDERED),
        .seeks_key = json_flag(batch->context, CONTEXT_SEEKS_KEY),
        .owes_notice = source->checkpoint == NULL,
    };

    json_each_member (field, kind, add)
        reader->adds_key |= metadata_kind_from_name(json_string_value(kind)) == METADATA_KEY;
    return reader;
}

void kafka_message_reader_free(KafkaMessageReader *reader)
{
    message_rows_free(reader->rows);
    kafka_decoder_free(reader->key_decoder);
    kafka_decoder_free(reader->value_decoder);
    g_free(reader);
}

/* Whether a key is to be decoded, and not taken for text or bytes as its content suggests. */
static bool should_decode_key(const KafkaMessageReader *reader, KafkaBytes key)
{
    if (reader->key_format != KAFKA_FORMAT_UNSET || reader->has_envelope)
        return true;

    /* No schema has the id 0. A small number in eight bytes, which is a common key, begins as if one had. */
    return reader->has_registry && kafka_bytes_schema_id(key) > 0;
}

/* Sets MessageRows.message_key, if the message has a key that is to be decoded. */
static bool decode_key(KafkaMessageReader *reader, const rd_kafka_message_t *message, GError **error)
{
    KafkaBytes bytes = {.data = message->key, .size = message->key_len};
    if (!bytes.data || !should_decode_key(reader, bytes))
        return true;

    g_autoptr(GError) problem = NULL;
    const Datum *key = kafka_decoder_decode(reader->key_decoder, reader->key_format, bytes, &problem);
    if (!key && error_is(problem, ERROR_DATA))
        return fail(error, ERROR_DATA, "has a key that %s. If its keys are in another format, set key_format",
                    problem->message);
    if (!key) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }

    GString *json = g_string_truncate(reader->rows->scratch, 0);
    datum_append_json(json, key);
    if (key->is_unfit || !datum_row_is_storable_json(json))
        return fail(error, ERROR_DATA,
                    "has a key that PostgreSQL cannot store. To have its bytes, set key_format: bytes");

    reader->rows->message_key = key;
    return true;
}

/* Stops the read, with the fields of the message's key in the batch's state. */
static bool report_key_fields(const MessageRows *rows, GError **error)
{
    const Datum *key = rows->message_key;
    if (!key || key->shape != DATUM_OBJECT || key->span == 1)
        return fail_setting(error, "key",
                            "is needed, since the keys of Debezium's messages name no fields. Set it to the columns "
                            "that identify a row");

    Names *fields = json_array();
    datum_each(field, key) json_array_append_new(fields, json_string(datum_name(field)));
    json_object_set_new(json_records_batch(rows->records)->accumulator->state, CONTEXT_KEY, fields);
    return fail(error, ERROR_STOPPED, "the key's fields have been found");
}

static void add_notice(const KafkaMessageReader *reader, const char *notice)
{
    accumulator_add_notice(json_records_batch(reader->rows->records)->accumulator, notice);
}

/* Tells the user if a value, the first of its batch, calls for other settings. */
static void give_advice(KafkaMessageReader *reader, const Datum *value)
{
    reader->owes_notice = false;
    if (!debezium_is_event(value) && !debezium_is_event(datum_get(value, "payload")))
        return;

    const Datum *operation = datum_get(value, "op");
    if (!reader->has_envelope)
        add_notice(reader, ENVELOPE_NOTICE);
    else if (operation && !(operation->kind & KIND_SPELLED))
        add_notice(reader, UNTYPED_NOTICE);
}

static void give_advice_on_json(KafkaMessageReader *reader, KafkaBytes json)
{
    g_autoptr(DatumTree) tree = datum_tree_new();
    if (datum_json_parse(tree, json.data, json.size, NULL))
        give_advice(reader, datum_tree_at(tree, 0));
}

/* A message's value, in one of two forms. A tombstone has neither. */
typedef struct {
    KafkaBytes json; /* a row as it is */
    const Datum *datum;
} Value;

/* Decodes as much of a message as is needed. Fails as decoder.h says. */
static bool decode_message(KafkaMessageReader *reader, const rd_kafka_message_t *message, Value *value, GError **error)
{
    KafkaBytes bytes = {.data = message->payload, .size = message->len};
    if (bytes.data) {
        if (!kafka_decoder_find_plain_json(reader->value_decoder, reader->format, bytes, &value->json, error))
            return false;
        if (!value->json.data)
            value->datum = kafka_decoder_decode(reader->value_decoder, reader->format, bytes, error);
        if (!value->json.data && !value->datum)
            return false;
    }

    /* Some of Connect's converters write a tombstone as a null, and not as a message with no value. */
    if (reader->has_envelope && value->datum && value->datum->shape == DATUM_NULL)
        value->datum = NULL;

    bool needs_key = reader->has_envelope || (bytes.data ? reader->adds_key : reader->rows->key != NULL);
    return !needs_key || decode_key(reader, message, error);
}

/* Emits what a message with Debezium's envelope stands for. `event` is NULL for a tombstone. */
static bool read_change_event(KafkaMessageReader *reader, const Datum *event, GError **error)
{
    MessageRows *rows = reader->rows;
    bool is_about_row = event ? debezium_is_event(event) : rows->message_key != NULL;
    if (reader->seeks_key)
        return !is_about_row || report_key_fields(rows, error);

    if (is_about_row && !rows->key)
        return fail_setting(error, "key", "is needed, since no message has told the fields of the key");
    if (is_about_row && !debezium_check_key(rows, error))
        return false;

    if (event)
        return debezium_emit_event(rows, event, reader->is_ordered, error);
    return !is_about_row || message_rows_emit_delete(rows, NULL, NULL, error);
}

static bool read_tombstone(const KafkaMessageReader *reader, GError **error)
{
    MessageRows *rows = reader->rows;
    if (!reader->has_key)
        return true;
    if (rows->key)
        return message_rows_emit_delete(rows, NULL, NULL, error);

    return message_rows_reject(rows,
                               "is a tombstone, and into.key does not tell which row it removes. Set key to the fields "
                               "that the messages' keys stand for",
                               error);
}

bool kafka_message_read(KafkaMessageReader *reader, const rd_kafka_message_t *message, GError **error)
{
    MessageRows *rows = reader->rows;
    message_rows_begin(rows, message);

    Value value = {0};
    g_autoptr(GError) problem = NULL;
    if (!decode_message(reader, message, &value, &problem)) {
        if (error_is(problem, ERROR_DATA))
            return message_rows_reject(rows, problem->message, error);
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }

    if (reader->owes_notice && value.json.data)
        give_advice_on_json(reader, value.json);
    else if (reader->owes_notice && value.datum)
        give_advice(reader, value.datum);

    if (reader->has_envelope)
        return read_change_event(reader, value.datum, error);
    if (value.json.data)
        return message_rows_emit_json(rows, value.json, error);
    if (value.datum)
        return message_rows_emit_datum(rows, value.datum, error);
    return read_tombstone(reader, error);
}
