#include "worker/connectors/kafka/message.h"

#include "worker/format/json/json_stream.h"

/* Text where it is that, and otherwise as bytea is spelled. */
static json_t *spell_bytes(const void *bytes, size_t size)
{
    if (!bytes || g_utf8_validate_len(bytes, size, NULL))
        return bytes ? json_stringn(bytes, size) : json_null();
    g_autoptr(GString) hex = g_string_new("\\x");
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(hex, "%02x", ((const unsigned char *)bytes)[i]);
    return json_string(hex->str);
}

static json_t *list_headers(const rd_kafka_message_t *message)
{
    json_t *object = json_object();
    rd_kafka_headers_t *headers = NULL;
    const char *name;
    const void *value;
    size_t size;
    rd_kafka_message_headers(message, &headers);
    for (size_t i = 0;
         headers && rd_kafka_header_get_all(headers, i, &name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR; i++)
        json_object_set_new(object, name, spell_bytes(value, size));
    return object;
}

static json_t *spell_time(const rd_kafka_message_t *message)
{
    int64_t time_ms = rd_kafka_message_timestamp(message, NULL);
    g_autoptr(GDateTime) time = time_ms < 0 ? NULL : g_date_time_new_from_unix_utc(time_ms / 1000);
    g_autofree char *seconds = time ? g_date_time_format(time, "%FT%T") : NULL;
    return time ? json_sprintf("%s.%03dZ", seconds, (int)(time_ms % 1000)) : json_null();
}

static json_t *take_part(const rd_kafka_message_t *message, const char *part)
{
    return strcmp(part, "key") == 0       ? spell_bytes(message->key, message->key_len)
           : strcmp(part, "headers") == 0 ? list_headers(message)
           : strcmp(part, "time") == 0
               ? spell_time(message)
               : json_integer(strcmp(part, "offset") == 0 ? message->offset : message->partition);
}

static bool add_parts(void *context, const char *text, size_t size, bool *keeps, GError **error)
{
    const MessageReader *reader = context;
    json_each_member (field, part, json_get(reader->settings, "add")) {
        json_auto_t *value = take_part(reader->message, json_string_value(part));
        g_auto(JsonValue) found = {.text = json_scalar_text(value), .json = json_format(value)};
        found.kind = json_is_null(value)                            ? KIND_NULL
                     : json_is_integer(value)                       ? KIND_INTEGER
                     : json_is_object(value)                        ? KIND_NESTED
                     : strcmp(json_string_value(part), "time") == 0 ? KIND_INSTANT
                                                                    : KIND_STRING;
        if (!json_records_add(reader->records, field, &found, error))
            return false;
    }
    return true;
}

void message_reader_prepare(MessageReader *reader)
{
    json_records_intercept(reader->records, NULL, add_parts, reader);
}

/* As MESSAGE_PLACE reads it. Past an offset of 2^40 it names the wrong place, but still keeps a batch's order. */
static int64_t number_of(const rd_kafka_message_t *message)
{
    return ROW_NUMBER(message->partition + 1, 0) + message->offset;
}

/* A key's field is in the message's key, or is that key. It has no cell, since its kind says nothing of its column. */
static bool emit_tombstone(const MessageReader *reader, GError **error)
{
    const rd_kafka_message_t *message = reader->message;
    g_autoptr(GString) record = g_string_new("{\"" ROW_TOMBSTONE "\":true");
    json_auto_t *whole = take_part(message, "key");
    json_each (field, reader->key) {
        const char *name = json_string_value(field), *part = json_text(json_get(reader->settings, "add"), name);
        g_auto(JsonValue) inner = {.wants_json = true};
        if (!part && message->key)
            json_value_pick(&inner, message->key, message->key_len, (char *[]){(char *)name, NULL});
        if (!part && message->key && !inner.json && json_array_size(reader->key) == 1 && message->key_len &&
            *(char *)message->key == '"')
            json_value_pick(&inner, message->key, message->key_len,
                            (char *[]){NULL}); /* as a JSON serializer writes it */
        json_auto_t *value = part                                ? take_part(message, part)
                             : json_array_size(reader->key) == 1 ? json_incref(whole)
                                                                 : json_null();
        g_autofree char *quoted = json_quote(name);
        g_autofree char *json = json_format(value);
        g_string_append_printf(record, ",%s:%s", quoted, inner.json ?: json);
    }
    g_string_append_c(record, '}');
    g_autoptr(GArray) cells = g_array_new(false, false, sizeof(Cell));
    Batch *batch = json_records_batch(reader->records);
    return batch->emit(batch, &(Row){record->str, record->len, NULL, cells, record, .number = number_of(message)},
                       error);
}

bool message_read(MessageReader *reader, const rd_kafka_message_t *message, GError **error)
{
    reader->message = message;
    if (!message->payload)
        return !reader->key || emit_tombstone(reader, error);
    json_records_place(reader->records, reader->label, number_of(message));
    return json_stream_read_record(reader->records, message->payload, message->len, error);
}
