/* Values that a typed source gives, but that may not be of their column's type, such as MySQL's 0000-00-00.
 *
 * One such value would fail a whole COPY. So it is staged as NULL, and its text goes beside the row, in STAGING_RECORD.
 * A flag of the run says which columns have any. Those columns alone are then cast from their text, like any that
 * changes type: the value lands if `columns` or the table gives it a type that holds it, and its row is otherwise
 * rejected. A run with no misfit takes none of these steps. */
#pragma once

#include "worker/load/core/column.h"

/* Whether the load's staging has a column for them. */
bool misfits_are_possible(const TargetSession *load);

/* Appends Row.misfits, which may be NULL, as one more field of a line of COPY's text format. */
void misfits_append(GString *line, const json_t *misfits);
/* Raises the flags of the columns that are the keys of `misfits`. */
void misfits_raise_flags(json_t *accumulator, const json_t *misfits);
bool misfits_are_flagged(const TargetSession *load, const char *field);

/* Has a staged column's SQL give the misfit of each row that has one. */
void misfits_heed(Column *column, const char *field);
