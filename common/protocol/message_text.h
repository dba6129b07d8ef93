/* The bytes of a message between Tidemark's own processes, on the wire or on a slot's channel.
 *
 * A message is a JSON object on one line. Bulk data would be escaped and unescaped by every process that passes it on,
 * which costs more than PostgreSQL takes to store it. So a string in the member `payload` follows the line as it is,
 * and may have any bytes:
 *
 *     {"type":"order","payload_bytes":9}\n{"id": 1}
 *
 * In memory, the payload is an ordinary member of the message. */
#pragma once

#include "common/base/json.h"

#define MESSAGE_PAYLOAD "payload"

/* Appends to `text` the message's line, a newline, and its payload if it has one. */
void message_text_append(GString *text, const json_t *message);

/* Returns the size of the payload that follows the line which was parsed into `message`, or 0. */
size_t message_text_payload_size(const json_t *message);

/* Gives `message` a copy of its payload, if it has one. `bytes` must have message_text_payload_size() bytes. */
void message_text_attach_payload(json_t *message, const char *bytes);

/* Returns the new message that `text` holds from end to end, or NULL if it is malformed. */
json_t *message_text_parse(const char *text, size_t size);
