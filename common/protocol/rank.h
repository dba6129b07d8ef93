/* A run's claim to the next free slot.
 *
 * When more runs want slots than there are, someone must choose. A coordinator chooses among its own runs, and a worker
 * chooses among the coordinators that it serves. Both compare ranks, so that they agree on which run goes first. */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* The members are compared in this order, and each breaks a tie in the one before. */
typedef struct {
    int64_t priority;  /* the run's `priority`; the higher goes first */
    int64_t tasks;     /* how many tasks the run has in flight; the fewer goes first */
    int64_t queued_us; /* when the run last went to the back of the queue; the earlier goes first */
} Rank;

/* Returns a negative number if `a` goes first, a positive one if `b` does, and 0 for a tie. */
int rank_compare(Rank a, Rank b);

/* Returns a new object, {priority, tasks, queued_us}. */
json_t *rank_to_json(Rank rank);

/* Reads what rank_to_json() wrote. A member that is missing counts as 0. */
Rank rank_from_json(const json_t *json);
