/* A run's claim to the next free slot, by which both a coordinator and a worker choose among runs. */
#pragma once

#include <jansson.h>
#include <stdint.h>

typedef struct {
    int64_t priority;  /* the higher goes first, */
    int64_t tasks;     /* then the one with fewer in flight, */
    int64_t queued_us; /* then the one that went to the back of the queue longer ago */
} Rank;

/* Negative if `a` goes first. */
int rank_compare(Rank a, Rank b);

json_t *rank_to_json(Rank rank);
Rank rank_from_json(const json_t *json);
