/* One logged change of a row, for the routes that have `mode: history`.
 *
 * A read of a log brings only the last state of each row. If its plan `lists_states`, it also lists every change that
 * has led there, in the order of the commits. Rows are told apart by Stream.change_key. */
#pragma once

#include "worker/interface/row.h"

/* These letters are staged, and the SQL in worker/load/history/ names them. */
typedef enum {
    STATE_INSERTED = 'I',
    STATE_UPDATED = 'U',
    STATE_DELETED = 'D',   /* only the key has values */
    STATE_MOVED = 'M',     /* an update gave it this key. The state just before is the STATE_DELETED of its old key */
    STATE_TRUNCATED = 'T', /* all rows were deleted. It has no values */
} StateKind;

/* Why a state has NULL in place of a value. These letters are staged too. */
typedef enum {
    GAP_NONE = '.',
    GAP_UNCHANGED = 'u', /* it is a large value, and the same as in the row's state before */
    GAP_UNSENT = '-',    /* the log lacks the column, which is generated or did not exist yet */
    GAP_LOST = '?',      /* as GAP_UNCHANGED, but ALTER TABLE may have changed it since the state before */
} StateGap;

/* All that it points to is borrowed, for the length of one call. */
typedef struct {
    StateKind kind;
    Row row;                 /* the first stream's columns in COPY's text format, whatever the stream's own format is */
    const char *gaps;        /* a StateGap for each column, or NULL if there is none */
    int64_t transaction;     /* a number that only the states of one transaction share */
    int64_t committed_at_us; /* since 1970 */

    /* If a column's type may have changed since: the oid of each column's type at the time, as a SQL array. Or NULL. */
    const char *types;

    /* The table has gained columns since the last run, and the row has only what ADD COLUMN gave it in them. */
    bool has_defaults;
} RowState;
