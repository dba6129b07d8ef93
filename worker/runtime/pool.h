/* A worker's slots: child processes that are started on demand, reused, and killed to cancel.
 *
 * A slot is idle, or runs one task, or holds a plan's snapshot open. A holder does not count against
 * the limit, or a worker with one slot could never read what it had planned. */
#pragma once

#include "common/base/error.h"

typedef struct Pool Pool;

/* Both get the `origin` that the order came with. A report is {coordinator, task, and result or error}. */
typedef struct {
    void (*report)(void *context, void *origin, json_t *report);
    void (*ask)(void *context, void *origin, json_t *question);
    void *context;
} PoolCallbacks;

Pool *pool_new(int slots, PoolCallbacks outlet);

/* Passes a coordinator's answer to the slot that asked. One that `shields` keeps the slot from being killed until
 * its next answer, so that it can store the token that it renews. */
void pool_answer(Pool *pool, const json_t *answer);
bool pool_has_shielded(const Pool *pool);

/* Kills every slot, and reports their tasks as not done, which costs them no attempt. */
void pool_free(Pool *pool);

/* Begins an order, or reports at once that the pool is busy, as it is unless more than `reserved` slots are free. */
void pool_start(Pool *pool, const json_t *order, void *origin, int reserved);

int pool_count_running(const Pool *pool);

/* Whether no slot runs a task or holds a plan. */
bool pool_is_idle(const Pool *pool);

/* Appends to an array of zmq_pollitem_t whatever pool_serve() has work for. */
void pool_watch(Pool *pool, GArray *items);
void pool_serve(Pool *pool);

/* Kills whatever a coordinator's heartbeat shows that it no longer wants. With no heartbeat, because
 * `origin` has fallen silent, kills its tasks but leaves its holders for a successor to claim. */
void pool_reconcile(Pool *pool, const void *origin, const json_t *heartbeat);

/* Sets `slots`, `running` and `tasks` in a heartbeat for `origin`. */
void pool_describe(const Pool *pool, const void *origin, json_t *heartbeat);
