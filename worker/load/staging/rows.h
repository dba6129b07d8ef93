/* A run's rows on their way to one table: from staging, through steps that each select from the one before, until
 * they have the table's own types and each key or row is there only once. */
#pragma once

#include "worker/load/core/column.h"

/* Tags that only some rows carry, beside their batch, attempt and number. */
#define ROWS_TOMBSTONE "_tidemark_deleted" /* boolean */
#define ROWS_FIELDS "_tidemark_fields"     /* the fields that a patch has, as a jsonb array; NULL for all */
#define ROWS_OUTPUT "_tidemark_output"     /* the order of what a transformer gave */
#define ROWS_VERSION "_tidemark_version_"  /* with a number: the value of that watermark field */
#define ROWS_REASON "_tidemark_reason"     /* why it is rejected; such a row has only its key */

typedef struct {
    const TableLoad *load;
    const char *origin; /* the table that has the source's rows whole */
    const char *base;   /* the table that the steps begin from */
    char *steps;        /* a query in parentheses, from _tidemark_base; NULL if there are none */
    char *relation;     /* the outcome: that table, or a query in parentheses */
    GPtrArray *columns; /* of that */
    json_t *tags;       /* {name: SQL} of what else a row carries */
    json_t *versions;   /* {tag: whether it is JSON text} of its watermarks */
    json_t *key;        /* column names; empty if rows are not matched by key */
    json_t *watermark;  /* column names */
    json_t *fields;     /* {name: kinds} for each place where fields are inferred, with those of earlier runs */
    size_t inferences;
    const char *given;   /* a table of what each part gives; see ledger.h */
    const char *rejects; /* a table of rejected rows, once there are any; see letters.h */
    int64_t count, skipped, superseded, unchanged, rejected;
    int64_t tombstones; /* of `count`, once rows_drop_tombstones() has removed them */
    int64_t added;      /* by transformers, beyond one for one */
} Rows;

/* The rows of staging, with no columns yet. `fields` is what the last run left, or NULL. */
Rows *rows_new(const TableLoad *load, int64_t count, const json_t *fields);
void rows_free(Rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_free)

/* Takes over `columns`, and says whether there are any. */
bool rows_set_columns(Rows *rows, GPtrArray *columns);
/* The known fields for the next place where they are inferred. Borrowed. */
json_t *rows_next_fields(Rows *rows);

/* Each adds a step, in which the row is called `source`. The first selects `list` and the tags. */
void rows_select(Rows *rows, const char *list);
void rows_filter(Rows *rows, const char *condition);
/* The relation, for only those rows of the base that meet `range`. Newly allocated. */
char *rows_within(const Rows *rows, const char *range);
/* Goes on from a table that holds the outcome so far. */
void rows_rebase(Rows *rows, const char *table);
/* The tags, as a list to select. Newly allocated. */
char *rows_list_tags(const Rows *rows);

/* An ORDER BY list that puts the newest version of a key first. Newly allocated. */
char *rows_newest_first(const Rows *rows);
/* SQL that is true for a row with a watermark above that in `positions`. Newly allocated. */
char *rows_are_newer(const Rows *rows, const json_t *positions);
/* SQL for what a column of the table's row `t` is to become, given the row `s`. Newly allocated. */
char *rows_new_value(const Rows *rows, const char *name);
/* SQL for the series of a row's batch, in which no row comes twice. */
char *rows_chain(const Rows *rows);

/* These need a relation that is a table. They remove the rows that others supersede, by key, or else as copies of
 * those with the same `print`, which is SQL on `s`. */
bool rows_drop_older(Rows *rows, GError **error);
bool rows_drop_overlap(Rows *rows, const char *print, GError **error);
bool rows_drop_tombstones(Rows *rows, GError **error);
bool rows_drop_tags(const Rows *rows, GError **error);

/* Fails, naming a key, if two rows have it. With `may_be_equal`, that is allowed of rows that are equal. The relation
 * must be a table. */
bool rows_check_unique_keys(const Rows *rows, bool may_be_equal, GError **error);

/* SQL for a short value that is equal only for rows of `alias` that agree in all of `columns`. */
char *rows_hash(const char *alias, const json_t *columns);
