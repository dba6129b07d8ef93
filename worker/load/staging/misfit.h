/* Values that a typed source gives, but that may not be of their column's type, such as MySQL's 0000-00-00.
 *
 * One such value would fail a whole COPY. So it is staged as NULL, and its text goes beside the row, in STAGING_RECORD.
 * The accumulator says which columns have any. Those columns alone are then cast from their text, like any that
 * changes type: the value lands if `columns` or the table gives it a type that holds it, and its row is otherwise
 * rejected. A run with no misfit takes none of these steps. */
#pragma once

#include "worker/load/core/column.h"

/* Appends Row.misfits, which may be NULL, as one more field of a line of COPY's text format. Notes their columns in the
 * batch's accumulator. */
void misfits_append(GString *line, const json_t *misfits, Accumulator *accumulator);

/* Whether any row of the run has a misfit in that field. */
bool misfits_are_flagged(const TableLoad *load, const char *field);

/* Has a staged column's SQL give the misfit of each row that has one. */
void misfits_heed(Column *column, const char *field);
