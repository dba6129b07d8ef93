/* A table's indexes, from which the connector takes a key and a way of paging.
 *
 * Every database's catalog lists indexes with a row for each column. This puts those rows together. */
#pragma once

#include "worker/connectors/odbc/column.h"

/* One column of one index, as a catalog lists it. */
typedef struct {
    const char *index_name;
    const char *column_name; /* NULL for an expression */
    bool can_be_key;         /* the index is unique and covers every row, and the column is NOT NULL */
    bool is_sorted;          /* the index is known to keep whole values of the column in order */
} IndexColumn;

typedef struct {
    char *name;
    json_t *columns;     /* their names in the index's order, with null for an expression */
    bool can_be_key;     /* IndexColumn.can_be_key holds for every column */
    bool is_sorted;      /* IndexColumn.is_sorted holds for every column */
    bool sorts_by_first; /* it holds at least for the first */
} OdbcIndex;

/* Returns a new, empty array that owns the OdbcIndex structs in it. */
GPtrArray *odbc_index_list_new(void);

/* Appends `column` to its index in `indexes`. An index that is not there yet is added at the end. */
void odbc_index_list_add(GPtrArray *indexes, const IndexColumn *column);

/* Whether `index` can be a key, and all its columns are among `columns`, an array of OdbcColumn. */
bool odbc_index_is_usable_key(const OdbcIndex *index, const GPtrArray *columns);

/* Returns the first of `indexes` for which odbc_index_is_usable_key() holds, or NULL. */
const OdbcIndex *odbc_index_list_find_key(const GPtrArray *indexes, const GPtrArray *columns);
