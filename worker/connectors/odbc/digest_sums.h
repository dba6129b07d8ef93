/* Counts a table's unread rows and adds up their hashes, for the proof that digest.h explains.
 *
 * MySQL hashes and adds in SQL. SQLite has no hash function, but it runs in this process, so its values are fetched and
 * hashed here. Stored checkpoints have such sums, so neither way of hashing may change. */
#pragma once

#include "worker/connectors/odbc/clause.h"

/* A number of rows, and the sum of their hashes. */
typedef struct {
    int64_t count;
    int64_t digest;
} RowSum;

typedef struct {
    RowSum unread;      /* the rows that this run leaves unread */
    RowSum gain;        /* what must be added to that for the next run's unread rows; it may be negative */
    bool has_row_count; /* all rows were counted on the way */
    int64_t row_count;
} DigestSums;

typedef struct {
    const char *from;          /* SQL for the table */
    const char *hash_sql;      /* from digest_sums_build_hash_sql() */
    size_t column_count;       /* how many columns that was given */
    const Clause *filter;      /* this run's; NULL if it reads every row */
    const Clause *next_filter; /* the next run's */
} DigestSumsQuery;

/* Returns newly allocated SQL for hashing a row by `columns`, an array of OdbcColumn. For MySQL it is an expression
 * that gives the hash, and for SQLite a select list of the values. */
char *digest_sums_build_hash_sql(const Odbc *odbc, const GPtrArray *columns);

/* Fills in `sums`. The session must be in a snapshot. Fails only if the database does. */
bool digest_sums_compute(Odbc *odbc, const DigestSumsQuery *query, DigestSums *sums, GError **error);
