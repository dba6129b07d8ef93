/* One task's session on the target, and the names that its run goes by there.
 *
 * The connection `local` is a target like any other: nothing in this folder knows the difference. */
#pragma once

#include "worker/db/fence.h"

typedef struct {
    Session *db;
    Fence fence;
    const json_t *order;
    const json_t *settings; /* the collection's */
    const json_t *plan;     /* NULL before there is one */
    const char *installation;
    const char *collection; /* its first name, which renaming does not change */
    char *name;             /* the load's; NULL before there is a plan */
    char *staging;          /* its staging table, quoted */
    json_t *notices;        /* sentences for the user, from publishing */
    const char *parts;      /* see ledger.h; NULL if the source has none */
    json_t *scratch;        /* the tables of scratch_table_name() */

    /* Of the route in hand. */
    const json_t *into;
    char *table; /* quoted */
    char *label; /* the same, for messages */
    char *owner; /* SQL for the installation, the collection and that label, with commas between */
} TargetSession;

/* Borrows `order`. */
TargetSession *load_open(const json_t *order, const char *url, GError **error);
void load_free(TargetSession *load);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TargetSession, load_free)

void load_set_name(TargetSession *load, const char *name);

/* Takes the collection's route of that number in hand, or returns false if there is none. */
bool load_take_route(TargetSession *load, size_t index);
#define load_each_route(load) for (size_t route_index = 0; load_take_route((load), route_index); route_index++)

/* A new, quoted name for a table that is to last only as long as this transaction. Borrowed. */
const char *scratch_table_name(const TargetSession *load);
bool load_drop_scratch(const TargetSession *load, GError **error);

/* Whether its rows are JSON records; whether they are dead letters that are being replayed. */
bool load_is_json(const TargetSession *load);
bool load_is_replay(const TargetSession *load);
/* Whether its rows go on to a target that is no PostgreSQL; see outbox.h. */
bool load_writes_back(const TargetSession *load);

/* The match for the route's tombstones, or NULL. */
const json_t *load_tombstones(const TargetSession *load);
/* The source fields that identify a row in the target. Empty or NULL if there are none. */
const json_t *load_key(const TargetSession *load);

/* Whether the run began with no checkpoint, and so set out to read everything. */
bool run_is_complete_read(const TargetSession *load);

/* How many rows the batches of the run have read. */
int64_t load_count_read(const TargetSession *load);

/* Fills in one statement as sql_template() does, with {{table}}, {{owner}} and {{staging}} as well, and runs it.
 * `count`, unless it is NULL, is set to the number that it selects, or else of the rows that it changed. */
#define target_exec(load, count, error, pattern, ...)                                                                  \
    target_exec_pairs((load), (count), (error), (pattern),                                                             \
                      (const char *const[]){"table", (load)->table, "owner", (load)->owner, "staging",                 \
                                            (load)->staging, __VA_ARGS__ __VA_OPT__(, ) NULL})
bool target_exec_pairs(const TargetSession *load, int64_t *count, GError **error, const char *pattern,
                       const char *const *pairs);
