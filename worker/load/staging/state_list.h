/* The list of the logged changes that a run's batches have found, if its plan `lists_states`.
 *
 * It is a table beside staging, with a row for each RowState. It has the first stream's columns, all as text, since an
 * old state need not fit a column's present type. After those come:
 *
 *     _tidemark_row           numbers the states from 1, in the order in which they were committed
 *     _tidemark_kind          the StateKind
 *     _tidemark_gaps          RowState.gaps
 *     _tidemark_transaction   RowState.transaction
 *     _tidemark_committed     RowState.committed_at_us
 *     _tidemark_types         RowState.types
 *     _tidemark_has_defaults  RowState.has_defaults
 *
 * Like the list in unread.h it is unlogged, and is checked against the count that the batches have reported.
 * worker/load/history/logged_states.h makes versions of it. */
#pragma once

#include "worker/interface/row_state.h"
#include "worker/load/staging/list_writer.h"

/* Returns the list's name, ready for use in SQL. Newly allocated. */
char *state_list_table(const TargetSession *session);

/* Creates the list, if the plan asks for one. */
bool state_list_create(const TargetSession *session, GError **error);

/* Returns a writer for the lines of state_list_spell(). */
ListWriter *state_list_writer_new(const TargetSession *session);

/* Sets `line` to the list's row for `state`, in COPY's text format. */
void state_list_spell(const RowState *state, int64_t number, GString *line);

/* Fails with ERROR_STALE_PLAN unless the list has as many rows as the batches have reported. */
bool state_list_check(const TargetSession *session, GError **error);
