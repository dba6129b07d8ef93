/* Comparing staged rows with the table of the route in hand, after the steps that a publish would take. Rows are
 * compared by key or, with none, by counting equal ones.
 *
 * What is found waits in tidemark_load.difference, from one pass of a verification to the next. */
#pragma once

#include "worker/load/core/spool.h"
#include "worker/load/core/target_session.h"

/* A table that is appended to is not meant to equal its source. */
bool compare_is_possible(const TableLoad *load);

/* For a complete read of the rows that meet `filter`, which may be NULL. Adds to `*found`. */
bool compare_find(const TableLoad *load, const char *filter, int64_t *found, GError **error);

/* For a read from the checkpoint: takes the keys that it brings to have changed since the last run. */
bool compare_excuse(const TableLoad *load, GError **error);

/* Each returns {table, missing, extra, different, rejected, changed, keys: [{key, kind, detail, changed}]}. The first
 * four count only real differences, which come first among the `limit` keys. */
json_t *compare_take_findings(const TableLoad *load, int64_t limit, GError **error);
json_t *compare_describe_equal(const TableLoad *load);

/* Carry the collection's differences over a rollback. */
Spool *compare_save(const TableLoad *load, GError **error);
bool compare_restore(const TableLoad *load, Spool *differences, GError **error);
