/* Emits the rows that one message after another stands for, once it has been decoded.
 *
 * A row that is to be removed is named by the values of the key's fields. A tombstone has only its key to tell them:
 *
 *     collection's key   message's key                 row that is removed
 *     [id]               7                             {"id": "7"}
 *     [id]               "a7"  (with its quotes)       {"id": "a7"}
 *     [id]               {"id": 7}                     {"id": 7}
 *     [id, region]       {"id": 7, "region": "eu"}     {"id": 7, "region": "eu"}
 *
 * A field of the key that is named in `add` is taken from the metadata, as it is for any other row.
 *
 * Each function here that can fail does so only if the batch does not take the row. */
#pragma once

#include "worker/connectors/kafka/metadata.h"
#include "worker/format/json/json_records.h"

typedef struct {
    JsonRecords *records;
    const json_t *add; /* the setting, or NULL */
    const Names *key;  /* the fields that identify a row, or NULL if tombstones are ignored */
    char *label;       /* what an error puts in front of a message's offset */
    GString *scratch;

    const rd_kafka_message_t *message; /* the one that is being read */
    const Datum *message_key;          /* its key, or NULL if it has none or that has not been decoded */
} MessageRows;

/* Borrows the pointers. */
MessageRows *message_rows_new(Batch *batch, int partition, const json_t *add, const Names *key);

/* Frees `rows`, and records the fields that it has seen in the batch's accumulator. */
void message_rows_free(MessageRows *rows);

/* Moves on to `message`. */
void message_rows_begin(MessageRows *rows, const rd_kafka_message_t *message);

/* Emits the message as one that could not be parsed. `flaw` has the message for its subject. */
bool message_rows_reject(MessageRows *rows, const char *flaw, GError **error);

bool message_rows_emit_json(MessageRows *rows, KafkaBytes json, GError **error);

/* Emits an object's members as a row. Any other datum becomes the field `value`. */
bool message_rows_emit_datum(MessageRows *rows, const Datum *datum, GError **error);

/* Emits a row in steps: each of its fields is added, and then it is ended. */
bool message_rows_add_field(MessageRows *rows, const char *name, size_t name_size, const Datum *datum, GError **error);
bool message_rows_end(MessageRows *rows, GError **error);

/* Returns the key of a row, as the text of a JSON object. It is taken from the object `image`, as far as that has its
 * fields, and otherwise from the message's key. `image` may be NULL. */
GString *message_rows_format_key(const MessageRows *rows, const Datum *image);

/* Emits a tombstone for the key that message_rows_format_key() gives. If the row lives on under another key, `move` is
 * the id of that change for ROW_UNCHANGED, in characters that JSON does not escape. Otherwise it is NULL. */
bool message_rows_emit_delete(MessageRows *rows, const Datum *image, const char *move, GError **error);
