/* Lists every logged change of a table, for the routes that keep its history. See worker/interface/row_state.h.
 *
 * Nothing is reduced or looked up here. The target picks the last state of each row in each transaction, and fills in
 * the values that the log has left out, since it can sort any number of rows. So this also serves a table that is read
 * whole, as after a TRUNCATE or an ALTER TABLE, so long as the log has all of its changes since the last run. */
#pragma once

#include "worker/connectors/postgres/log/log.h"

/* What ALTER TABLE has done to a table since the last run. */
typedef struct {
    bool may_be_rewritten; /* rows may have changed in ways that the log does not have */

    /* For each column, the name that the last run read it by, or null if it did not. NULL if none has changed. */
    const json_t *former_names;
} TablePast;

/* Passes the changes of `table` to Batch.emit_state, as rows with these `columns`. The slot must have been read. If the
 * changes cannot be matched with the present columns, lists none, and gives the batch a notice. */
bool log_states_emit(Db *db, const Log *log, const LogTable *table, const Names *columns, const TablePast *past,
                     Batch *batch, GError **error);
