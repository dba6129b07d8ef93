/* Chooses how to cut a read into pages, because many drivers hold a statement's whole result in memory.
 *
 * A read under one snapshot is a single batch, which runs one statement for each page (pages.h). Where there is no
 * snapshot anyway, each range of a column is a batch of its own (ranges.h). The planner makes the choice, and it
 * travels in the plan's context. */
#pragma once

#include "worker/connectors/odbc/relation.h"

/* Plans store these numbers. */
typedef enum {
    PAGING_NONE = 0,      /* the driver streams, or there is nothing to cut by */
    PAGING_BY_RANGES = 1, /* of one column, whose boundaries are found first */
    PAGING_BY_KEY = 2,    /* along a unique index of MySQL's */
    PAGING_BY_OFFSET = 3, /* through a table of MySQL's that has no useful index */
    PAGING_BY_CURSOR = 4, /* in a transaction of PostgreSQL's */
} PagingMethod;

/* It owns its members. */
typedef struct {
    PagingMethod method;
    int64_t page_rows;        /* about how many rows a page has */
    OdbcColumn *range_column; /* the column to take ranges of; NULL if there is none */

    /* For PAGING_BY_KEY. OdbcRelation explains them. */
    char *key_index;
    json_t *key;
    json_t *sorted_by_code;
} Paging;

/* Returns the best way to cut `relation` into pages of about `page_rows`, which the caller frees. `range_column` is the
 * best column to take ranges of, or NULL. */
Paging *odbc_paging_choose(Dialect dialect, const OdbcRelation *relation, const OdbcColumn *range_column,
                           int64_t page_rows);
void odbc_paging_free(Paging *paging);

/* Convert to and from the form in which a plan carries it. The caller frees each result. */
json_t *odbc_paging_to_json(const Paging *paging);
Paging *odbc_paging_from_json(const json_t *json);
