/* A row on its way from a connector to whoever reads it. */
#pragma once

#include "common/protocol/plan.h"
#include "worker/interface/json_kind.h"

/* The field that marks the record of a ROW_DELETE, in staging and in a dead letter. batch_read() adds it. */
#define ROW_TOMBSTONE "@tombstone"

/* The fields that mark a record in a stream that `has_change_events`; see worker/load/transform/change_events.h.
 *
 * ROW_UNCHANGED is {"fields": [name], "nulls": [name], "move": id}. `fields` are those whose values the record does not
 * tell. `nulls` are those among them that may well have become NULL. A row that has just got another key has `move`,
 * and so has the tombstone of its old key. ROW_TRUNCATE removes every row before it. */
#define ROW_UNCHANGED "@unchanged"
#define ROW_TRUNCATE "@truncate"

/* The number of a row in a stream that `has_files`. Each file is an item of the accumulator, whose state has the file's
 * number as `part`, from 1. The file's rows replace those that it gave before under the same `ledger`, which by default
 * is its name. An item whose state is `gone` is forgotten. */
#define ROW_NUMBER(file, line) ((int64_t)(file) << 40 | (line))

/* In Row.misfits, a value that PostgreSQL cannot store as text is {MISFIT_BYTES: its bytes in hex}. */
#define MISFIT_BYTES "bytes"

/* What a row asks of its table. */
typedef enum {
    ROW_UPSERT,  /* to be stored, in place of any row with its key */
    ROW_DELETE,  /* a JSON row with only the fields of a key, whose row is to go; see plan_expect_tombstones() */
    ROW_INVALID, /* input that could not be parsed. Its `data` is the JSON array [parse error, text], and it has no
                    cells. In a stream that `may_have_misfits`, its columns are NULL and `misfits` is that array */
} RowOperation;

/* All that it points to is borrowed, for the length of one call. */
typedef struct {
    RowOperation operation;
    unsigned stream; /* its index in Plan.streams */

    /* The row in its stream's format. For a JSON row that has cells, `data` may be NULL. */
    const char *data;
    size_t size;

    const char *const *watermarks; /* one for each watermark field, and NULL where the row has none; or NULL */

    /* For a JSON row, its fields as Cells, and the text that those point into. */
    const GArray *cells;
    const GString *texts;

    const char *parse_error; /* for ROW_INVALID */
    int64_t number;          /* from ROW_NUMBER(), if its stream `has_files` or `partition_names`; else 0 */
    int64_t sent_at_ms;      /* since 1970, if its stream `has_send_times` */

    /* {column: value} for the values that may not be of their column's type, and are NULL in `data`; or NULL. They are
     * judged at publishing, by the type that they are to have. A value is its text, or see MISFIT_BYTES. */
    const json_t *misfits;
} Row;
