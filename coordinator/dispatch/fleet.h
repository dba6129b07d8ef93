/* A coordinator's side of the link to its workers: it sends them tasks, and tells each task's owner how it ended.
 *
 * Every task ends in exactly one Report to its owner, unless the owner cancels it. A worker may send none, because it
 * has died or frozen, or never got the request, or because the task's deadline passes. The fleet then makes up a report
 * with a transient error.
 *
 * Messages may be lost, so none is acknowledged. Instead each side's heartbeats list the tasks that it believes to be
 * in flight. The fleet gives up a task that its worker has not listed for `timeout_ms`, and a worker kills a task that
 * the fleet no longer lists. common/protocol/wire.h has the messages. Nothing here is stored. */
#pragma once

#include "common/protocol/rank.h"
#include "common/protocol/wire.h"
#include "coordinator/dispatch/known_workers.h"
#include "coordinator/dispatch/report.h"

typedef struct Fleet Fleet;

/* The task is no longer in flight when this is called, so the handler may assign and cancel tasks. */
typedef void (*ReportHandler)(void *owner, const Report *report);

/* Answers what a running task asks of its coordinator; see worker_requests.h. Returns a new result, or NULL with an
 * error. An error that is retryable is not sent to the worker, which therefore asks again. */
typedef json_t *(*WorkerRequestHandler)(void *context, const json_t *request, GError **error);

/* A task to be sent. */
typedef struct {
    /* The request must last until the task has ended or been cancelled. The fleet then calls `free_request`, unless
     * that is NULL. It does so too when it is freed itself, which may be after the owner has gone. */
    TaskRequest *request;
    void (*free_request)(TaskRequest *request);

    const Rank *rank;   /* of the task's run; NULL for a task outside any run. It is read only while sending */
    int64_t timeout_ms; /* after which the task is killed, and fails */
    ReportHandler handler;
    void *owner; /* is passed to the handler, and identifies the tasks for fleet_cancel_tasks() and the counts */
} Assignment;

/* Takes over `wire`. `coordinator` is this process's name. A worker that is silent for `timeout_ms` is given up. */
Fleet *fleet_new(Wire *wire, const char *coordinator, int timeout_ms, WorkerRequestHandler answer, void *context);

/* Tasks that are in flight get no report. */
void fleet_free(Fleet *fleet);

/* Handles the messages that are waiting, ends overdue tasks, and sends heartbeats. Handlers are called from here. */
void fleet_serve(Fleet *fleet);

/* Handles one message from wire_decode(), as fleet_serve() does with each. */
void fleet_handle_message(Fleet *fleet, GBytes *peer, const json_t *message);

/* The list of Worker, for the functions of known_workers.h. Borrowed. */
const GPtrArray *fleet_workers(const Fleet *fleet);

/* Whether any worker that is not draining has the connectors for `run`, be its slots free or not. With a NULL `run`,
 * whether there is any worker that is not draining. */
bool fleet_can_serve(const Fleet *fleet, const RunContext *run);

/* Returns the best worker for a task of `run`, which may be NULL as above. Returns NULL if none has a free slot. The
 * pointer is good until the next fleet_serve(). */
Worker *fleet_find_free_worker(const Fleet *fleet, const RunContext *run);

/* When a worker last said that it was draining or had stopped, or 0 if none has. */
int64_t fleet_last_drain_ms(const Fleet *fleet);

/* Tells the workers the rank of our best run that found no free slot, or with NULL that there is none. They would
 * otherwise give every slot that comes free to another coordinator. See coordinator/run/slot_sharing.h. */
void fleet_set_waiting_rank(Fleet *fleet, const Rank *rank);

/* Encodes the request, and sends it to `worker`. */
void fleet_assign(Fleet *fleet, Worker *worker, const Assignment *assignment);

/* Forgets an owner's tasks, with no report, and has the workers kill them. */
void fleet_cancel_tasks(Fleet *fleet, const void *owner);

/* The number of an owner's tasks in flight, and of the rows that they have read so far. */
int fleet_count_tasks(const Fleet *fleet, const void *owner);
int64_t fleet_count_rows(const Fleet *fleet, const void *owner);

/* These change the state of the snapshot of the plan with that staging name; see snapshot_holds.h. */
void fleet_keep_snapshot(Fleet *fleet, const char *staging_name, int64_t token);
void fleet_leave_snapshot(Fleet *fleet, const char *staging_name);
void fleet_release_snapshot(Fleet *fleet, const char *staging_name);
