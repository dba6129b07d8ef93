#include "worker/connectors/kafka/message_rows.h"

#include "worker/format/datum/datum_row.h"
#include "worker/format/json/json_escape.h"
#include "worker/format/json/json_stream.h"

#include <string.h>

/* Fills in an empty `value` with a message's decoded key. */
static void read_decoded_key(const Datum *key, JsonValue *value)
{
    GString *json = g_string_new(NULL);
    datum_append_json(json, key);
    value->json = g_string_free(json, false);

    if (key->shape != DATUM_NULL)
        value->kind = key->kind;
    if (key->shape == DATUM_SCALAR)
        value->text = g_strdup(datum_text(key));
}

static void read_metadata(const MessageRows *rows, MetadataKind kind, JsonValue *value)
{
    if (kind == METADATA_KEY && rows->message_key)
        read_decoded_key(rows->message_key, value);
    else
        metadata_read(rows->message, kind, value);
}

/* Adds the fields of the setting `add` to the record that is about to be staged. This is the RecordHook of the
 * MessageRows in `context`. */
static bool add_metadata_fields(void *context, const char *text, size_t size, bool *keeps, GError **error)
{
    const MessageRows *rows = context;
    json_each_member (field, kind, rows->add) {
        g_auto(JsonValue) value = {0};
        read_metadata(rows, metadata_kind_from_name(json_string_value(kind)), &value);
        if (!json_records_add_field(rows->records, field, &value, error))
            return false;
    }
    return true;
}

MessageRows *message_rows_new(Batch *batch, int partition, const json_t *add, const Names *key)
{
    MessageRows *rows = g_new(MessageRows, 1);
    *rows = (MessageRows){
        .records = json_records_new(batch, NULL),
        .add = add,
        .key = key,
        .label = g_strdup_printf("the message at partition %d, offset ", partition),
        .scratch = g_string_new(NULL),
    };
    json_records_set_hook(rows->records, NULL, add_metadata_fields, rows);
    return rows;
}

void message_rows_free(MessageRows *rows)
{
    json_records_free(rows->records);
    g_free(rows->label);
    g_string_free(rows->scratch, true);
    g_free(rows);
}

/* Returns the number of a message's row, which has its partition and its offset. An offset past 2^40 overflows into
 * the partition. It then names the wrong place, but still keeps a batch's order. */
static int64_t row_number_of(const rd_kafka_message_t *message)
{
    return ROW_NUMBER(message->partition + 1, 0) + message->offset;
}

void message_rows_begin(MessageRows *rows, const rd_kafka_message_t *message)
{
    rows->message = message;
    rows->message_key = NULL;
    json_records_set_place(rows->records, rows->label, row_number_of(message));
}

bool message_rows_end(MessageRows *rows, GError **error)
{
    if (!json_records_has_parse_error(rows->records))
        return json_records_end(rows->records, NULL, 0, error);

    /* A dead letter shows the message as it came. */
    const rd_kafka_message_t *message = rows->message;
    if (message->payload)
        return json_records_end(rows->records, message->payload, message->len, error);
    return json_records_end(rows->records, message->key ?: "", message->key_len, error);
}

bool message_rows_reject(MessageRows *rows, const char *flaw, GError **error)
{
    json_records_set_parse_error(rows->records, "%s", flaw);
    return message_rows_end(rows, error);
}

bool message_rows_emit_json(MessageRows *rows, KafkaBytes json, GError **error)
{
    return json_stream_read_record(rows->records, json.data, json.size, error);
}

bool message_rows_add_field(MessageRows *rows, const char *name, size_t name_size, const Datum *datum, GError **error)
{
    return datum_row_add_field(rows->records, name, name_size, datum, rows->scratch, error);
}

bool message_rows_emit_datum(MessageRows *rows, const Datum *datum, GError **error)
{
    if (datum->shape != DATUM_OBJECT) {
        if (!message_rows_add_field(rows, "value", strlen("value"), datum, error))
            return false;
        return message_rows_end(rows, error);
    }

    datum_each(member, datum) if (!message_rows_add_field(rows, datum_name(member), member->name_size, member,
                                                          error)) return false;
    return message_rows_end(rows, error);
}

/* Reads a message's key as JSON, and returns the text of its member `name`, or of the whole key if `name` is NULL. The
 * result is newly allocated. Returns NULL if there is no such value. */
static char *pick_from_key(const rd_kafka_message_t *message, const char *name)
{
    if (!message->key)
        return NULL;

    char *const path[] = {(char *)name, NULL};
    g_auto(JsonValue) value = {.wants_json = true};
    json_value_pick(&value, message->key, message->key_len, path);
    return g_steal_pointer(&value.json);
}

static char *format_metadata(const MessageRows *rows, MetadataKind kind)
{
    g_auto(JsonValue) value = {0};
    read_metadata(rows, kind, &value);
    return g_steal_pointer(&value.json);
}

/* Returns the value that a key which has not been decoded gives the field `name`, as newly allocated JSON text. */
static char *format_raw_key_field(const MessageRows *rows, const char *name)
{
    const rd_kafka_message_t *message = rows->message;
    char *member = pick_from_key(message, name);
    if (member)
        return member;
    if (json_array_size(rows->key) != 1)
        return g_strdup("null");

    /* The message's key is the value of the only key field. A JSON serializer writes such a key inside quotes. */
    const char *key_bytes = message->key;
    if (key_bytes && message->key_len > 0 && key_bytes[0] == '"') {
        char *string = pick_from_key(message, NULL);
        if (string)
            return string;
    }
    return format_metadata(rows, METADATA_KEY);
}

/* Returns what the message's decoded key has for the field `name`, or NULL. */
static const Datum *find_decoded_key_field(const MessageRows *rows, const char *name)
{
    if (rows->message_key->shape != DATUM_OBJECT && json_array_size(rows->key) == 1)
        return rows->message_key;
    return datum_get(rows->message_key, name);
}

static void append_key_field(GString *json, const MessageRows *rows, const Datum *image, const char *name)
{
    const char *added = json_text(rows->add, name);
    if (added) {
        g_autofree char *value = format_metadata(rows, metadata_kind_from_name(added));
        g_string_append(json, value);
        return;
    }

    const Datum *datum = datum_get(image, name);
    if (!datum && !rows->message_key) {
        g_autofree char *value = format_raw_key_field(rows, name);
        g_string_append(json, value);
        return;
    }

    if (!datum)
        datum = find_decoded_key_field(rows, name);
    if (datum)
        datum_append_json(json, datum);
    else
        g_string_append(json, "null");
}

GString *message_rows_format_key(const MessageRows *rows, const Datum *image)
{
    GString *json = g_string_new("{");
    json_each (field, rows->key) {
        if (field_index > 0)
            g_string_append_c(json, ',');
        json_escape_append_string(json, json_string_value(field), json_string_length(field));
        g_string_append_c(json, ':');
        append_key_field(json, rows, image, json_string_value(field));
    }
    return g_string_append_c(json, '}');
}

/* Appends the fields of the setting `add` that have the topic, by which `into.match` may choose a tombstone's table. */
static void append_topic_fields(GString *record, const MessageRows *rows)
{
    json_each_member (field, kind, rows->add) {
        if (metadata_kind_from_name(json_string_value(kind)) != METADATA_TOPIC || json_has_text(rows->key, field))
            continue;

        g_autofree char *topic = format_metadata(rows, METADATA_TOPIC);
        g_string_append_c(record, ',');
        json_escape_append_string(record, field, strlen(field));
        g_string_append_printf(record, ":%s", topic);
    }
}

bool message_rows_emit_delete(MessageRows *rows, const Datum *image, const char *move, GError **error)
{
    g_autoptr(GString) record = message_rows_format_key(rows, image);
    g_string_truncate(record, record->len - strlen("}"));
    append_topic_fields(record, rows);
    if (move)
        g_string_append_printf(record, ",\"" ROW_UNCHANGED "\":{\"move\":\"%s\"}", move);
    g_string_append_c(record, '}');

    if (!datum_row_is_storable_json(record))
        return message_rows_reject(rows, "has a key with a character that PostgreSQL cannot store", error);

    /* The row has no cells, so it takes no part in inferring types. A key is text even where its column is a number. */
    g_autoptr(GArray) no_cells = g_array_new(false, false, sizeof(Cell));
    Row row = {
        .operation = ROW_DELETE,
        .data = record->str,
        .size = record->len,
        .cells = no_cells,
        .texts = record,
        .number = row_number_of(rows->message),
    };
    Batch *batch = json_records_batch(rows->records);
    return batch->emit(batch, &row, error);
}
