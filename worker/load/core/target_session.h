/* One task's session on the target database, and what its run has there: staging tables, and the user's tables.
 *
 *     TargetSession     the connection, and the run
 *       Staging         one for each stream of the plan
 *       TableLoad       one for each route of the collection, from a Staging to one of the user's tables
 *
 * Almost every function under worker/load/ takes one of these three. The connection `local` is a target like any other,
 * and nothing here knows the difference. */
#pragma once

#include "common/protocol/task_request.h"
#include "worker/db/fence.h"

typedef struct TargetSession TargetSession;
struct TargetSession {
    Session *db;
    Fence fence;
    RunContext *run;
    const ReadOutcome *outcome; /* of the run's batches. NULL unless the task compares, prepares or publishes */
    bool is_preview;            /* all is done in one transaction, which is never committed */
    bool is_inner;              /* it is from target_session_open_inner(), and only borrows `db` */

    /* The two names under which schema tidemark_load keeps the collection's state. */
    const char *installation;
    const char *first_name;

    GPtrArray *stagings; /* of Staging; empty before the run has a plan */
    GPtrArray *loads;    /* of TableLoad; empty for a collection with `tables`, which loads nothing itself */

    Names *notices;        /* sentences for the user */
    Names *scratch_tables; /* those that scratch_table_name() has named */

    /* For a table that is synced in a run of its table set. */
    const TargetSession *set; /* the set's session, whose `db` and fence this one borrows. Otherwise NULL */
    const json_t *checkpoint; /* the table's next, which a publish stores in its receipt */
};

/* The table into which the batches copy one stream's rows. See worker/load/staging/staging.h. */
typedef struct {
    TargetSession *session;
    const Stream *stream;
    char *table; /* quoted; NULL until the run has a staging name */

    /* staging_keep_winners() sets these. */
    int64_t rows;             /* that are left for the routes */
    int64_t discarded_rows;   /* of batches that asked for their rows to be left out */
    int64_t invalid_rows;     /* that could not be parsed */
    const char *parse_errors; /* the scratch table that has those, or NULL if there are none */

    const char *files; /* a scratch table of the files that were read, or NULL; see worker/load/table/file_rows.h */
} Staging;

/* One route of one run. */
typedef struct {
    TargetSession *session;
    const Route *route;
    unsigned index; /* of the route */

    /* The rows that it loads: the stream that has its table's name, or else the first. NULL before there is a plan. */
    const Staging *staging;
    const Stream *stream;

    /* Short cuts into the session. */
    Db *db;
    const RunContext *run;
    const Collection *collection;

    char *table; /* the user's table, quoted */
    char *label; /* the table as schema.table, unquoted, for messages and for rows of schema tidemark_load */
    char *owner; /* SQL for the installation, the collection and the label, with commas between */
} TableLoad;

/* Connects to the target. The session borrows `run`. */
TargetSession *target_session_open(RunContext *run, const Fence *fence, const char *url, GError **error);
void target_session_free(TargetSession *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TargetSession, target_session_free)

/* Gives the session of a table set a connection that is ready for use, whatever state its own is in. After a failure
 * the session can only be freed. */
bool target_session_reconnect(TargetSession *session, const char *url, GError **error);

/* Returns a session for `run` that works within the transaction of `outer`, and adds to its notices and its scratch
 * tables. This gives the run, which must have a plan, the staging name of one of those. No table is made. */
TargetSession *target_session_open_inner(const TargetSession *outer, RunContext *run);

/* Returns a session for `run`, the share that one table has in the run of the table set whose session is `set`. */
TargetSession *target_session_open_in_set(const TargetSession *set, RunContext *run);

/* Makes `stagings` and `loads` anew, after the run has been given a plan or a staging name. */
void target_session_follow_plan(TargetSession *session);

/* The unquoted name of the first staging table, with which the names of the others begin. The run must have a plan. */
const char *staging_base_name(const RunContext *run);

/* The load of the first route, or NULL if there is none. A write-back has exactly one. */
TableLoad *target_first_load(const TargetSession *session);

/* Returns a new, quoted name for a table that is to last only as long as this transaction. The session owns it. */
const char *scratch_table_name(const TargetSession *session);
bool scratch_tables_drop(const TargetSession *session, GError **error);

/* Fills in one statement as sql_template() does, and runs it. Unless `count` is NULL, it is set to the number that the
 * statement selects, or else to the number of rows that it has changed. */
#define target_exec(session, count, error, pattern, ...)                                                               \
    target_exec_pairs((session)->db, (count), (error), (pattern),                                                      \
                      (const char *const[]){__VA_ARGS__ __VA_OPT__(, ) NULL})
bool target_exec_pairs(Db *db, int64_t *count, GError **error, const char *pattern, const char *const *pairs);

/* As target_exec(), and also fills in the load's {{table}}, {{owner}} and {{staging}}. */
#define table_exec(load, count, error, pattern, ...)                                                                   \
    target_exec((load), (count), (error), (pattern), "table", (load)->table, "owner", (load)->owner, "staging",        \
                load_staging_table(load) __VA_OPT__(, ) __VA_ARGS__)

/* The quoted name of the load's staging table, or NULL if it has none yet. */
const char *load_staging_table(const TableLoad *load);

/* Whether the rows are JSON records. The run must have a plan. */
bool load_is_json(const TableLoad *load);

/* Whether the watermark `field` is a text that is to be compared as the number or the time that it may spell. */
bool load_watermark_is_spelled(const TableLoad *load, const char *field);

/* Whether the rows are dead letters that are being replayed. */
bool load_is_replay(const TableLoad *load);

/* Whether the rows go on to a target that is no PostgreSQL; see worker/load/write_back/outbox.h. */
bool load_writes_back(const TableLoad *load);

/* The match that makes a row a tombstone: the route's own, or else the stream's. NULL if there is none. */
const json_t *load_tombstones(const TableLoad *load);

/* The source's fields that identify a row in the table. Empty or NULL if there are none. */
const Names *load_key(const TableLoad *load);

/* Returns SQL for the time at which the run's changes count as made, for `mode: history`. Newly allocated. */
char *load_moment_sql(const TableLoad *load);

/* Makes an error about the setting `into` point at this route's own entry, as "into.2". Returns false. */
bool load_blame_route(const TableLoad *load, GError **error);
