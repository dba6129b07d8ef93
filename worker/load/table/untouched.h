/* Looks at the copies of many tables of a set at once, in two statements.
 *
 * A table whose source has not changed can be left out of a run only if its copy has not changed either. The checks of
 * table.h and damage.h take a dozen statements for each table. This look only has to prove that they would find
 * nothing. Wherever it cannot, the table goes through the whole run, and they decide. */
#pragma once

#include "worker/load/table/table.h"

typedef struct {
    const TableLoad *load; /* the only route of a table's run, which has a checkpoint */

    /* untouched_look_up() sets these. */
    bool is_untouched;   /* as far as has been looked */
    json_t *candidate;   /* what untouched_scan() needs; NULL if the table is not to be scanned */
    bool is_locked;      /* another session keeps readers out, so only the catalog was looked at */
    int64_t source_rows; /* as in TableRecord */
} CopyLook;

void copy_look_clear(CopyLook *look);

/* Both take a list of CopyLook and the set's session, and fail only if the database does. */

/* Fills in each of `looks` from the catalog and the records. */
bool untouched_look_up(const TargetSession *session, GPtrArray *looks, GError **error);

/* Scans those of the tables whose scan is due, and clears `is_untouched` unless their rows are as the record says. */
bool untouched_scan(const TargetSession *session, GPtrArray *looks, GError **error);
