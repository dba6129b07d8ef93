/* Finds out whether all that the last run saw is still part of the source's history.
 *
 * A server that has crashed or been restored may have lost commits that a run has already read, and then the checkpoint
 * is ahead of it. To notice this, the checkpoint keeps `server`, which says in what life of the server it was made, and
 * `mark`, a pattern that a run has left in the server's commit log. history.c explains how they are used. */
#pragma once

#include "worker/connectors/postgres/checkpoint.h"
#include "worker/connectors/postgres/relation.h"

/* Sets Plan.ignores_checkpoint, and gives a notice, if the server may have lost history since `checkpoint`. Puts the
 * server's present life into the plan's accumulator. Fails only if the database does. */
bool history_check(const Relation *relation, const PostgresCheckpoint *checkpoint, Plan *plan, GError **error);

/* The two halves of history_check(). The first sets `*notice` to a constant sentence, or to NULL if nothing is lost. */
bool history_find_loss(Db *db, const Server *server, const PostgresCheckpoint *checkpoint, const char **notice,
                       GError **error);
void history_note_life(const Server *server, Plan *plan);

/* Whether one of the run's batches should call history_leave_mark(). `checkpoint` must be empty for a run that
 * restarts, because such a run passes on no mark of an earlier one. */
bool history_needs_mark(const ConnectorContext *source, const Server *server, const PostgresCheckpoint *checkpoint);

/* Makes a mark in the server's commit log, and puts it into `accumulator`. Call it outside a transaction. A server that
 * does not allow it is left without one, which is no error. */
bool history_leave_mark(Db *db, Accumulator *accumulator, GError **error);
