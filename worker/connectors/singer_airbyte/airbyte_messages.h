/* Reads the messages that an Airbyte source writes during one command: `check`, `discover` or `read`.
 *
 * Each message is a JSON object with a `type`, and with one more member that holds its content:
 *
 *   RECORD             one row
 *   STATE              the source's position, perhaps with a count of the records since the last one
 *   TRACE              an error, or a change in a stream's status
 *   CONTROL            a change that the source has made to its config, such as a renewed token
 *   CATALOG            the answer to `discover`
 *   CONNECTION_STATUS  the answer to `check`
 *
 * Messages of other types, those about other streams, and lines that are plain logs are ignored. */
#pragma once

#include "worker/connectors/singer_airbyte/tap.h"
#include "worker/format/json/json_records.h"

/* The caller fills in `tap` and, for `read`, the three members after it. These are borrowed. The others start out
 * zeroed. */
typedef struct {
    Tap *tap;
    JsonRecords *records; /* takes the rows */
    const char *stream_name;
    const char *stream_namespace; /* NULL if the stream has none */

    /* Each of these is the JSON text that came last, or NULL. */
    char *catalog;
    char *connection_status;
    char *state; /* in the form that the next `read` is to be given */

    /* The evidence for airbyte_messages_check_complete(). */
    int64_t counted_records; /* how many records the source says that it has sent */
    bool has_any_message;
    bool is_stream_unfinished;  /* the stream's last status was not COMPLETE */
    bool was_stream_incomplete; /* the stream has had the status INCOMPLETE, at any time */
} AirbyteReader;

void airbyte_messages_clear_reader(AirbyteReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AirbyteReader, airbyte_messages_clear_reader)

/* A TapLineHandler whose `context` is an AirbyteReader. Fails if the source reports an error, if a message is broken,
 * or if a row cannot be staged. */
bool airbyte_messages_handle_line(void *context, const char *line, GError **error);

/* Call this after `read` has exited with status 0, which some sources do even when they have failed. Fails with
 * ERROR_TRANSIENT if the source said nothing, did not complete a stream that it started, or counted more records than
 * came. */
bool airbyte_messages_check_complete(const AirbyteReader *reader, GError **error);
