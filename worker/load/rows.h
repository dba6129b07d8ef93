/* A run's rows on their way to a table: from staging, through steps that each select from the one before, until
 * they have the table's own types and each key or row is there only once. */
#pragma once

#include "worker/load/column.h"

/* Tags that only some rows carry, beside their batch, attempt and number. */
#define ROWS_TOMBSTONE "_tidemark_deleted" /* boolean */
#define ROWS_FIELDS "_tidemark_fields"     /* the fields that a patch has, as a jsonb array; NULL for all */

typedef struct {
    const Load *load;
    char *relation;     /* a table, quoted, or a query in parentheses */
    GPtrArray *columns; /* of that */
    json_t *tags;       /* {name: SQL} of what else a row carries */
    json_t *versions;   /* {tag: whether it is JSON text} of its watermarks */
    json_t *key;        /* column names; empty if rows are not matched by key */
    json_t *watermark;  /* column names */
    GPtrArray *staged;  /* the columns of staging */
    int64_t count, skipped, superseded;
} Rows;

/* The rows of staging, with no count and no columns yet. */
Rows *rows_new(const Load *load);
void rows_free(Rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_free)

/* Makes the relation a query that selects `list` and the tags from the present one, `where` that holds. */
void rows_select(Rows *rows, const char *list, const char *where);

/* An ORDER BY list that puts the newest version of a key first. Newly allocated. */
char *rows_newest_first(const Rows *rows);

/* Makes the relation a table with the types of `columns`, copying only if it must, and fails if that would
 * change a value. A copy that is `to_keep` is logged, and fit to become the user's table. */
bool rows_cast(Rows *rows, const GPtrArray *columns, bool to_keep, GError **error);

/* These need that table. The first removes the rows that others supersede. */
bool rows_deduplicate(Rows *rows, GError **error);
bool rows_drop_tombstones(const Rows *rows, GError **error);
bool rows_drop_tags(const Rows *rows, GError **error);

/* Drops a copy that rows_cast() made. */
bool rows_drop(const Rows *rows, GError **error);

/* SQL for a short value that is equal only for rows of `alias` that agree in all of `columns`. */
char *rows_fingerprint(const char *alias, const json_t *columns);
