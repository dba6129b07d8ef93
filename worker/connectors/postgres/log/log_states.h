/* Lists every logged change of a table, for the routes that keep its history. See worker/interface/row_state.h.
 *
 * Nothing is reduced or looked up here. The target picks the last state of each row in each transaction, and fills in
 * the values that the log has left out, since it can sort any number of rows. So this also serves a table that is read
 * whole, as after a TRUNCATE or an ALTER TABLE, so long as the log has all of its changes since the last run. */
#pragma once

#include "worker/connectors/postgres/log/log.h"

/* Passes the changes of `table` to Batch.emit_state, as rows with these `columns`. The slot must have been read. With
 * `may_be_rewritten`, the rows may also have changed in ways that the log does not have. If the changes cannot be
 * matched with the present columns, lists none, and gives the batch a notice. */
bool log_states_emit(const Log *log, const LogTable *table, const Names *columns, bool may_be_rewritten, Batch *batch,
                     GError **error);
