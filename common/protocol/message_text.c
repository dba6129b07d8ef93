#include "common/protocol/message_text.h"

#include <string.h>

static const char PAYLOAD_BYTES[] = "payload_bytes";

/* Compact JSON has no line break in it, so one can mark its end. */
static void append_line(GString *text, const json_t *json)
{
    g_autofree char *line = json_format(json);
    g_string_append(text, line);
    g_string_append_c(text, '\n');
}

void message_text_append(GString *text, const json_t *message)
{
    const json_t *payload = json_get(message, MESSAGE_PAYLOAD);
    size_t size = json_string_length(payload);
    if (size == 0) {
        append_line(text, message);
        return;
    }

    json_auto_t *head = json_copy((json_t *)message);
    json_object_del(head, MESSAGE_PAYLOAD);
    json_object_set_new(head, PAYLOAD_BYTES, json_integer((json_int_t)size));
    append_line(text, head);
    g_string_append_len(text, json_string_value(payload), (gssize)size);
}

size_t message_text_payload_size(const json_t *message)
{
    return (size_t)MAX(json_int(message, PAYLOAD_BYTES), 0);
}

void message_text_attach_payload(json_t *message, const char *bytes)
{
    size_t size = message_text_payload_size(message);
    if (size == 0)
        return;

    json_object_del(message, PAYLOAD_BYTES);
    json_object_set_new(message, MESSAGE_PAYLOAD, json_stringn_nocheck(bytes, size));
}

json_t *message_text_parse(const char *text, size_t size)
{
    if (size == 0)
        return NULL;

    const char *newline = memchr(text, '\n', size);
    size_t line_size = newline ? (size_t)(newline - text) + 1 : size;
    json_auto_t *message = json_parse(text, line_size, NULL);
    if (!message || message_text_payload_size(message) != size - line_size)
        return NULL;

    message_text_attach_payload(message, text + line_size);
    return g_steal_pointer(&message);
}
