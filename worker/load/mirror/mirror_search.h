/* Finds a mirror's deleted rows by comparing its table with the list of the source's unread rows.
 *
 * This is the step READ_LIST of mirror.h, which is taken when the counts alone cannot show that no row is gone. */
#pragma once

#include "worker/load/mirror/mirror_plan.h"
#include "worker/load/staging/rows.h"
#include "worker/load/table/policy.h"

/* The search for one table's deleted rows. */
typedef struct {
    const TableLoad *load;
    Table *table;
    const Rows *rows;
    Policy *policy;
    Search search;
    int64_t unread;      /* the rows that the batches did not read */
    int64_t read_again;  /* the rows of the table that the run has brought again */
    char *live;          /* SQL: the table's row `t` is within the scope, and not marked */
    char *list;          /* the table that lists the unread rows */
    GPtrArray *listed;   /* its columns */
    const char *touched; /* a scratch table of the keys that the log has put in doubt; see mirror_deleted.h */
} MirrorSearch;

void mirror_search_clear(MirrorSearch *mirror);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MirrorSearch, mirror_search_clear)

/* Gives up this publish, and has the run planned again as a complete read. Always returns false. */
bool mirror_search_read_everything(Table *table, const char *notice, GError **error);

/* SQL for the rows of a table with no key that the read must have brought again, if they are still in the source. */
char *mirror_search_read_range_sql(const MirrorSearch *mirror);

/* Looks for the deleted rows in the list of unread rows. Has the run planned again if it has made no list that serves.
 */
bool mirror_search_list(MirrorSearch *mirror, GError **error);

/* The rest are steps that mirror_deleted.h takes too. Each that returns SQL returns it newly allocated. */

/* Sets `list` and `listed`. Fails with ERROR_STALE_PLAN unless the list is as long as the batches have reported. */
bool mirror_search_open_list(MirrorSearch *mirror, GError **error);

/* A list that selects the table's columns `names` from the list. Each must be of Search.key, or of the scope. */
char *mirror_search_values_sql(const MirrorSearch *mirror, const json_t *names);

/* Runs a statement that casts the listed values. If one does not fit its column, has the run read everything. */
bool mirror_search_try(const MirrorSearch *mirror, const char *sql, GError **error);

bool mirror_search_has_dead_letters(const MirrorSearch *mirror, bool *has_any, GError **error);

/* SQL for a hash of the select list `values`. */
char *mirror_search_hash_sql(const char *values);

/* Sets Policy.suspects to some of the table's rows with each `hash`, as many as the table `differences` has for that
 * _tidemark_hash in _tidemark_surplus. */
bool mirror_search_suspect_surplus(const MirrorSearch *mirror, const char *differences, const char *hash,
                                   GError **error);
