/* Cutting a read into pieces, because many drivers hold a statement's whole result in memory.
 *
 * Where batches can share no snapshot anyway, each range of a column is a batch. A read under one snapshot is a single
 * batch, which runs one statement for each page. */
#pragma once

#include "worker/connectors/odbc/catalog.h"
#include "worker/connectors/odbc/clause.h"

/* How to cut the rows of `relation` into pieces of about `rows`, in a form for a plan's context. `column` is the best
 * one to take ranges of, or NULL. */
json_t *pages_choose(const Odbc *odbc, const OdbcRelation *relation, const json_t *column, int64_t rows);

/* Conditions, as from clause_to_json(), of which every row of the relation meets exactly one. They part the rows that
 * meet `filter` evenly. */
json_t *pages_list_ranges(Odbc *odbc, const char *from, const json_t *paging, const Clause *filter, GError **error);

typedef struct {
    Odbc *odbc;
    const char *from;     /* SQL for the relation, after FROM */
    const json_t *paging; /* from pages_choose() */
    const char *list;     /* what to select */
    const Clause *filter;
    bool is_small;    /* the rows are known to be no more than a page */
    bool is_snapshot; /* they keep still */
    /* Takes the row that `odbc` is on. */
    bool (*take_row)(void *context, GError **error);
    void *context;
} Scan;

/* Hands over every row that meets the filter. */
bool pages_scan(const Scan *scan, GError **error);
