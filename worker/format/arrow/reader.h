/* Turns an Arrow stream into messages of the connector protocol.
 *
 * A connector that is a shared library may give its rows as an Arrow stream. The process that has loaded the library
 * sends them on as JSON, so the worker gets the same messages as from any other installed connector. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "worker/format/arrow/c_data.h"

/* Sends one message of the connector protocol, of which `text` is the JSON. Returns false if nobody is reading. */
typedef bool (*MessageSink)(void *context, const char *kind, const char *text);

/* Sends a `time` message for each column of dates or times, and then a `row` message for each row. Always releases the
 * stream. Fails with a transient error if the stream or the sink does, and otherwise as arrow_json_append() does. */
bool arrow_reader_send_rows(struct ArrowArrayStream *stream, MessageSink sink, void *context, GError **error);
