/* What the streams of Singer and of Airbyte have in common: finding one, planning its read, and keeping its state.
 *
 * A collection reads one stream, as a single batch. The program's state is opaque. It is kept whole and encrypted, as
 * the checkpoint's field `state`, and is handed back to the next run. */
#pragma once

#include "worker/interface/connector.h"

/* Finds the collection's stream in `streams`, which is {name: the JSON text of its catalog entry}. Returns the entry as
 * a new object whose members are JSON text. Fails with a config error about `table` if there is no such stream. */
json_t *tap_stream_find(const ConnectorContext *source, const json_t *streams, GError **error);

/* Parses a program's JSON text, which may be NULL, into a new value. Returns NULL if it is not valid. Every number
 * becomes a double, so the result is only for looking at, and must not be stored or handed back to the program. */
json_t *tap_stream_parse_inexact(const char *json);

/* How a stream is read. The plan decides this, and passes it to its batch. */
typedef struct {
    bool is_incremental; /* the program is given the last run's state, and its new state is kept */
    bool is_keyed;       /* every table of the collection matches rows by a key */
} TapReadMode;

/* Fills in a plan of one batch, and returns how that will be read. The plan's key must already be set. `schema` is the
 * text of the stream's JSON Schema. A row in which `deleted_at_field` is set is a tombstone. */
TapReadMode tap_stream_plan(const ConnectorContext *source, const char *schema, const char *deleted_at_field,
                            bool is_incremental, Plan *plan);

/* Returns what tap_stream_plan() returned for the plan of this batch. */
TapReadMode tap_stream_read_mode(const Batch *batch);

/* Call this for a stream that has a key which Tidemark cannot use. `reason` says why, and completes "the stream ...".
 * Fails with a config error about `key` if a changed row would silently be added beside its older version. That is so
 * when the read is incremental, and the user has set neither a key nor `into.mode`. */
bool tap_stream_require_key(const ConnectorContext *source, TapReadMode mode, const char *reason, GError **error);

/* Returns the state that the program is to start from, newly allocated, and registers its credentials for redaction.
 * The state is empty if there is none. Fails if the checkpoint cannot be decrypted. */
char *tap_stream_load_state(const ConnectorContext *source, const Batch *batch, GError **error);

/* Puts the program's last `state`, which is NULL if it gave none, in the accumulator of an incremental read. Fails if
 * the state is over 4 MiB or is not UTF-8. */
bool tap_stream_store_state(const ConnectorContext *source, Batch *batch, const char *state, GError **error);
