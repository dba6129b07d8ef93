/* Looks at the copies of many tables of a set at once, in two statements, and changes nothing.
 *
 * A table whose source has not changed can be left out of a run only if its copy has not changed either. The checks of
 * table.h and damage.h take a dozen statements for each table. This look only has to prove that they would find
 * nothing. Wherever it cannot, the table goes through the whole run, and they decide. */
#pragma once

#include "worker/load/table/table.h"

typedef struct {
    const TableLoad *load; /* the only route of a table's run, which has a checkpoint */

    /* untouched_find() sets these. */
    bool is_untouched;
    bool is_locked;      /* another session keeps readers out, so only the catalog was looked at */
    int64_t source_rows; /* as in TableRecord */
} CopyLook;

/* Fills in each of `looks`, a list of CopyLook. `session` is the set's. Fails only if the database does. */
bool untouched_find(const TargetSession *session, GPtrArray *looks, GError **error);
