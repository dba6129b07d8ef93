/* A worker's slots: the child processes in which tasks run.
 *
 * A connector may block for ever or crash, and C has no safe way to stop a thread. So each task runs in a process: to
 * cancel it is to kill it, and a crash costs one attempt. The pool starts these processes, gives them tasks, passes
 * their messages on, and kills them.
 *
 * A slot's life
 * -------------
 *
 *                  task request              report that says `holds`
 *   (started) IDLE ------------> RUNNING ----------------------------> HOLDING
 *              ^   <------------                                          |
 *              |   any other report                                       | the hold ends
 *              +---------------------- RELEASING <------------------------+
 *
 * A slot is started when a task request finds none idle. It then runs one task after another, which saves a process and
 * its database sessions for each. It leaves the pool in one of these ways:
 *
 *   - It is RUNNING, and its coordinator no longer lists its task, or has fallen silent. It is killed, and nothing is
 *     reported. This is the worker's half of the heartbeat rule in common/protocol/wire.h. A slot that is renewing a
 *     shared token is *shielded*, and is killed only afterwards; see worker/interface/shared_token.h.
 *   - It dies by itself. If it was RUNNING, the pool reports a transient error in its place.
 *   - It is HOLDING, and nobody claims its hold, or it is RELEASING, and takes too long over that. It is killed.
 *   - The worker stops. A task that is still RUNNING is reported as busy, which costs it no attempt.
 *
 * A slot is HOLDING when it has planned a run whose batches must all read one snapshot, which lasts only as long as the
 * session that made it. Such a slot does not count against the worker's limit, or a worker with one slot could never
 * read what it had planned. A hold is named after the run's staging table, and unlike a task it outlives its
 * coordinator, so that a successor need not read the finished batches again. It belongs to whichever coordinator lists
 * it with the highest fencing token, and only that one can end it, by ceasing to list it.
 *
 * For example, with coordinators A and B, and a run under token 70 whose staging table is s1:
 *
 *   1. A requests task 5, to plan the run. A slot is started, and is RUNNING.
 *   2. The slot reports its plan with `holds: s1`, and is now HOLDING for A.
 *   3. A heartbeat that A sent before it had the report lists no hold, but still lists task 5. The slot stays.
 *   4. A's further heartbeats list the hold {s1: 70}. B's list nothing, which does not count, as the hold is not B's.
 *   5. A dies. Slots that were reading batches for it are killed, but the holder stays. It would be killed if nobody
 *      claimed it for WIRE_HOLD_ORPHANED_MS. Had A stopped in good order, it would have listed {s1: 0}, to the same
 * end.
 *   6. B takes the run over under token 71, and lists {s1: 71}. The hold is now B's, and A could no longer end it.
 *   7. The last batch has been read, and B's next heartbeat lacks s1. The slot frees the snapshot, and says so. */
#pragma once

#include "common/base/error.h"
#include "worker/runtime/message.h"

typedef struct Pool Pool;

/* Where the pool sends what its slots have to say. `origin` is what pool_start() was given with the slot's task, and
 * means nothing to the pool. A callback borrows its message, and may add members to its JSON. */
typedef struct {
    /* A task has ended. `report->json` is ready for the wire: {coordinator, task, and result, error or busy}. */
    void (*report)(void *context, void *origin, const SlotReport *report);
    /* A task has a worker request for a coordinator. The answer goes to pool_answer(). */
    void (*ask)(void *context, void *origin, json_t *worker_request);
    void *context;
} PoolCallbacks;

/* Returns a pool that runs at most `limit` tasks at once. No slot is started yet. */
Pool *pool_new(int limit, PoolCallbacks callbacks);

/* Stops every slot. Those that are running a task are killed, and their tasks are reported as busy. */
void pool_free(Pool *pool);

/* Gives a task to an idle slot, or to a new one. The caller wants `reserved` slots kept free for others, so the task is
 * at once reported as busy unless more than that many are free. With -1, the task may go one over the limit. If no slot
 * can be started, the task is at once reported as failed. */
void pool_start(Pool *pool, const TaskEnvelope *request, void *origin, int reserved);

/* Appends to `items`, an array of zmq_pollitem_t, the slots' channels, on which pool_serve() may find work. Also writes
 * more of what is queued for each slot. */
void pool_watch(Pool *pool, GArray *items);

/* Handles whatever the slots have sent, removes those that have died, and looks after holders. Calls the callbacks. */
void pool_serve(Pool *pool);

/* Passes a coordinator's answer to the slot that asked, if that is still running a task. An answer that `shields` keeps
 * pool_reconcile() from killing the slot until its next answer, or for WIRE_SHIELD_MS at most. */
void pool_answer(Pool *pool, const CoordinatorAnswer *answer);

/* Kills the slots that a coordinator no longer wants, as its `heartbeat` shows: those that run a task from `origin`
 * which it does not list, and those whose hold it has ended. */
void pool_reconcile(Pool *pool, const void *origin, const CoordinatorHeartbeat *heartbeat);

/* Kills the slots that run a task from `origin`, because it has fallen silent. Its holders are left for a successor to
 * claim, and a slot that is shielded is spared. */
void pool_abandon_origin(Pool *pool, const void *origin);

/* Sets the pool's members in the worker's `heartbeat` to `origin`:
 *
 *   slots    how many tasks `origin` may have here: the limit, less the tasks of other origins
 *   running  how many tasks are running, from any origin
 *   tasks    {task id: rows read so far} for the tasks from `origin` */
void pool_describe(const Pool *pool, const void *origin, json_t *heartbeat);

int pool_count_running(const Pool *pool);

/* Whether no slot runs a task or holds a snapshot. */
bool pool_is_idle(const Pool *pool);

/* Whether any slot is renewing a shared token, and so must not be killed. */
bool pool_has_shielded(const Pool *pool);
