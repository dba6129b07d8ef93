/* Turns the messages that a Singer tap writes while it reads into the rows of one stream.
 *
 * Each line is a JSON object with a `type`, which may be in any letter case:
 *
 *   RECORD            one row
 *   BATCH             the addresses of files that hold rows, as JSON lines
 *   SCHEMA            a stream's schema. The catalog has already given that, so only its key is looked at
 *   STATE             the tap's position in all streams. The last one becomes the checkpoint
 *   ACTIVATE_VERSION  the rows of this version are to replace all older ones
 *
 * Messages of other types, and those about other streams, are ignored. */
#pragma once

#include "worker/connectors/singer_airbyte/tap.h"
#include "worker/format/json/json_records.h"

/* The caller fills in the first four members, which are borrowed, and zeroes the others. */
typedef struct {
    Tap *tap;
    JsonRecords *records;    /* takes the rows */
    const char *stream_id;   /* the collection's `table` */
    const char *stream_name; /* the catalog's `stream`, or NULL. A message may name the stream by either */

    char *state;          /* the JSON text of the last STATE, or NULL */
    bool has_seen_stream; /* some message was about the stream */
} SingerReader;

void singer_messages_clear_reader(SingerReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SingerReader, singer_messages_clear_reader)

/* A TapLineHandler whose `context` is a SingerReader. Fails if the line is not a message, if its rows cannot be read or
 * staged, or if the stream turns out to need a `key`. Fails with ERROR_EXPIRED, which leads to a complete read, if the
 * tap begins a new version of the table during an incremental one. */
bool singer_messages_handle_line(void *context, const char *line, GError **error);
