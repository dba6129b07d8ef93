/* Decides, before a run reads, what its batches must report about the rows that they leave unread. See mirror.h. */
#pragma once

#include "worker/interface/connector.h"
#include "worker/load/table/table.h"

/* How the rows that are gone from the source can be found, for one route, from a list of the unread ones. */
typedef struct {
    enum {
        SEARCH_NONE,         /* they cannot, so it takes a complete read */
        SEARCH_BY_KEY,       /* the table's key is columns of the source */
        SEARCH_BY_HASH,      /* there is no key, and the table's rows are the source's as they are */
        SEARCH_BY_WATERMARK, /* there is no key. The watermarks show only whether any row is gone */
    } kind;
    json_t *key;        /* {column: source field} */
    json_t *watermarks; /* likewise, where they are listed too */
    bool key_is_unique; /* the source sees to that */
} Search;

/* For the load's present route. The load must have a plan. */
Search search_choose(const TableLoad *load);
void search_clear(Search *search);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

/* Whether a row of the source may be left out of the table by the route's own rules. */
bool mirror_may_leave_rows_out(const TableLoad *load);

/* When a run settles: what planning must know of a table. That is {follows_deletes, depth, notice}, and the plan's
 * order has one for each route, as `tables`. */
TableState *mirror_describe_table(const Table *table, GError **error);

/* Whether every route would follow deletes, as ConnectorContext.mirrors. */
bool mirror_is_every_route(const RunContext *run);

/* If a publish has asked for a complete read, a sentence that says why; else NULL. Borrowed from the run. */
const char *mirror_find_call_for_complete_read(const RunContext *run);

/* Sets `unread_detail` and `unread_columns` in `plan`, which is the load's. Returns false if no report on the unread
 * rows would do, so that the run must read everything. */
bool mirror_plan_unread(const TargetSession *session);

/* Why a run read everything, where that was the only way to follow deletes. */
extern const char MIRROR_COMPLETE_READ_NOTICE[];
