/* Copies the rows of one attempt at one batch into staging.
 *
 * A session has room for one COPY at a time. So the rows of each stream gather in a buffer of their own, and the writer
 * turns to a stream when that has enough of them. Every COPY commits by itself. That does no harm if the attempt then
 * fails, because a publish takes only the rows of attempts that have reported success. */
#pragma once

#include "worker/interface/row.h"
#include "worker/load/core/target_session.h"

typedef struct Writer Writer;

/* Borrows its arguments. In `accumulator` it notes misfits, and JSON rows that had to be staged whole. */
Writer *writer_new(const TargetSession *session, const BatchAttempt *attempt, Accumulator *accumulator);
void writer_free(Writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Writer, writer_free)

/* Copies the row, which need not outlast the call. It may only be buffered so far. */
bool writer_add(Writer *writer, const Row *row, GError **error);

/* Sends and commits all rows so far, and leaves no COPY open. It costs nothing if there has been no row since. */
bool writer_commit(Writer *writer, GError **error);
