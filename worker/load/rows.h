/* A run's rows, made ready to apply: in the table's own types, and with each key or row only once. */
#pragma once

#include "worker/load/column.h"

typedef struct {
    const Load *load;
    char *relation; /* staging itself, or a typed copy of it; quoted */
    int64_t count;
    json_t *key;       /* column names; empty if rows are not matched by key */
    json_t *watermark; /* column names */
} Rows;

/* Finds the key and watermark fields among `incoming`. With `by_key` false, the key is left empty. */
Rows *rows_new(const Load *load, const GPtrArray *incoming, int64_t count, bool by_key, GError **error);
void rows_free(Rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_free)

/* Casts `incoming` to the types of `columns`, copying only if any differ. A copy that is `to_keep`
 * is logged, and fit to become the table. */
bool rows_cast(Rows *rows, const GPtrArray *incoming, const GPtrArray *columns, bool to_keep, GError **error);

/* Removes the rows that others supersede, and sets `*superseded` to their number. */
bool rows_deduplicate(Rows *rows, const GPtrArray *incoming, int64_t *superseded, GError **error);

/* Drops a copy that rows_cast() made. */
bool rows_drop(const Rows *rows, GError **error);

/* SQL for a short value that is equal only for rows of `alias` that agree in all of `columns`. */
char *rows_fingerprint(const char *alias, const json_t *columns);
