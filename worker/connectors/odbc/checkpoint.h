/* What the last successful run of an ODBC collection has left for the next one.
 *
 * Beside the watermarks, a checkpoint has the keys `source` and `table`, which are hashes of the columns and of the
 * table's identity (see plan.c), and `unread`, which is the digest that digest.h explains. */
#pragma once

#include "common/protocol/accumulator.h"

/* The count and the digest of the rows that a filter leaves unread. The pointers are borrowed. */
typedef struct {
    const char *scope; /* a hash of that filter, and of how the rows were hashed */
    int64_t count;
    const char *digest; /* in decimal. It is text, because not every reader of JSON keeps all digits of a number */
} UnreadDigest;

/* The pointers are borrowed from the stored JSON, and NULL for a part that it lacks. */
typedef struct {
    const json_t *positions; /* {watermark field: the highest value that was read} */
    const char *table_hash;
    bool has_unread;
    UnreadDigest unread;
} OdbcCheckpoint;

/* Decodes a stored checkpoint. `json` is NULL for a complete read. */
OdbcCheckpoint odbc_checkpoint_from_json(const json_t *json);

/* Sets the hash of the table's identity in the checkpoint that `accumulator` goes into. */
void odbc_checkpoint_put_table_hash(Accumulator *accumulator, const char *hash);

/* Sets the digest in the checkpoint that `accumulator` goes into. With NULL, removes that of an earlier run. */
void odbc_checkpoint_put_unread(Accumulator *accumulator, const UnreadDigest *unread);

/* Convert a digest to and from {scope, count, digest}. The first returns a new object, and the second borrows. */
json_t *odbc_checkpoint_unread_to_json(const UnreadDigest *unread);
UnreadDigest odbc_checkpoint_unread_from_json(const json_t *json);

/* Returns a newly allocated hash of `text`, short enough to keep in a checkpoint. */
char *odbc_checkpoint_hash(const char *text);
