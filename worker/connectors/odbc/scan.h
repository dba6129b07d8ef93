/* A scan is one pass over those rows of a relation that meet a filter. pages.h carries it out in one statement or in
 * several, and this has what all ways of paging need: beginning a statement, and handing over its rows. */
#pragma once

#include "worker/connectors/odbc/clause.h"
#include "worker/connectors/odbc/paging.h"

typedef struct {
    Odbc *odbc;
    const char *from; /* SQL for the relation, to put after FROM */
    const char *select_list;
    const Clause *filter;
    const Paging *paging;
    bool is_small;    /* the rows are known to be no more than a page */
    bool is_snapshot; /* the session is in a snapshot, so the rows keep still between statements */

    /* Is called with `context` for each row, once `odbc` has fetched it. If it fails, so does the scan. */
    bool (*take_row)(void *context, GError **error);
    void *context;
} OdbcScan;

/* Returns a new statement that selects `select_list` from all the scan's rows. It ends in its WHERE clause, so that
 * more can be appended. `index_hint` is SQL to follow the table's name, and may be empty. */
Clause *odbc_scan_select(const OdbcScan *scan, const char *select_list, const char *index_hint);

/* Runs `statement`, and gives each of its rows to the scan's `take_row`. Sets `*row_count` to their number, unless that
 * is NULL. */
bool odbc_scan_read_page(const OdbcScan *scan, const Clause *statement, int64_t *row_count, GError **error);
