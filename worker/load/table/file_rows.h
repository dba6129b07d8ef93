/* Which rows each part of a source gave, so that a corrected file can replace its own and no others.
 *
 * The user's table has no column for that. tidemark_load.ledger keeps a 64-bit hash for each row instead: of its key
 * or, with none, of its values. */
#pragma once

#include "worker/load/table/table.h"

/* Makes the scratch table TableLoad.parts, where the plan has any: (number, name, part). */
bool file_rows_list_files(const TargetSession *session, GError **error);

/* For rows that are typed, and not yet superseded: notes what each part gives now. */
bool file_rows_note(Rows *rows, const Table *target, GError **error);
/* With a key, drops the rows of a part that is read again which a later part has replaced. */
bool file_rows_drop_replaced(Rows *rows, const Table *target, GError **error);
/* Before the table's `column` takes another type, and becomes `value`. */
bool file_rows_rehash(const Rows *rows, const Table *target, const char *column, const char *value, GError **error);
/* With no key, drops the rows that their parts gave before. */
bool file_rows_drop_known(Rows *rows, const Table *target, GError **error);
/* SQL that is true for the rows of `t` which their parts no longer give; "" if there are none. Newly allocated.
 * Sets `*uncovers` if another part still gives such a key, whose row only a complete read can put back. */
char *file_rows_find_withdrawn(const Rows *rows, const Table *target, const char *own, bool *uncovers, GError **error);
/* Stores what was noted. What the parts gave before is kept too, unless that has been `withdrawn`. */
bool file_rows_write(const Rows *rows, bool withdrawn, GError **error);
