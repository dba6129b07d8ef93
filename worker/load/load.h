/* One task's session on the target, and the names that its run goes by there.
 *
 * The connection `local` is a target like any other: nothing in this folder knows the difference. */
#pragma once

#include "worker/fence.h"

typedef struct {
    Session *db;
    Fence fence;
    const json_t *order;
    const json_t *settings; /* the collection's */
    const json_t *into;     /* those of its table */
    const json_t *plan;     /* NULL before there is one */
    const char *installation;
    const char *collection; /* its first name, which renaming does not change */
    char *table;            /* the target table, quoted */
    char *label;            /* the same, for messages */
    char *name;             /* the load's; NULL before there is a plan */
    char *staging;          /* its staging table, quoted */
    json_t *notices;        /* sentences for the user, from publishing */
} Load;

/* Borrows `order`. */
Load *load_open(const json_t *order, const char *url, GError **error);
void load_free(Load *load);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Load, load_free)

void load_set_name(Load *load, const char *name);

/* The source fields that identify a row in the target. Empty or NULL if there are none. */
const json_t *load_key(const Load *load);

/* Whether the run began with no checkpoint, and so set out to read everything. */
bool load_is_full(const Load *load);

/* Fills in one statement as sql_fill() does, with {{table}} and {{staging}} as well, and runs it.
 * `count`, unless it is NULL, is set to the number that it selects, or else of the rows that it changed. */
#define load_run(load, count, error, pattern, ...)                                                                     \
    load_run_pairs(                                                                                                    \
        (load), (count), (error), (pattern),                                                                           \
        (const char *const[]){"table", (load)->table, "staging", (load)->staging, __VA_ARGS__ __VA_OPT__(, ) NULL})
bool load_run_pairs(const Load *load, int64_t *count, GError **error, const char *pattern, const char *const *pairs);
