/* The workers that a coordinator has heard from, and the tasks that it has out with them.
 *
 * Every task ends in exactly one report to its owner, unless it is recalled. Where the worker sends
 * none, because it died, froze, or never got the order, or the deadline passes, the fleet makes up a
 * transient error. None of this is stored: a new coordinator learns its workers from their heartbeats. */
#pragma once

#include "common/protocol/rank.h"
#include "common/protocol/wire.h"

typedef struct Fleet Fleet;
typedef struct Worker Worker;

/* Borrowed, for the length of the call. With neither a result nor an error, the worker was busy, or
 * was stopped first, and the order may simply be given again. */
typedef struct {
    const json_t *order;
    const json_t *result;
    const GError *error;
    int64_t elapsed_ms;
} Report;

typedef void (*ReportHandler)(void *owner, const Report *report);

/* Returns the result, or NULL with an error. One that may pass is not sent, so the question comes again. */
typedef json_t *(*QuestionHandler)(void *context, const json_t *question, GError **error);

/* Takes over `wire`. A worker that is silent for `timeout_ms` is given up. */
Fleet *fleet_new(Wire *wire, const char *coordinator, int timeout_ms, QuestionHandler answer, void *context);
void fleet_free(Fleet *fleet);

/* Handles messages, silence and deadlines, and sends heartbeats. Handlers are called from here. */
void fleet_serve(Fleet *fleet);

/* Handles one message of wire_decode(), as fleet_serve() does. */
void fleet_handle_message(Fleet *fleet, GBytes *peer, const json_t *message);

/* Whether any worker that is not draining has the connectors for an order; with NULL, whether there is any such worker.
 */
bool fleet_has_connector(const Fleet *fleet, const json_t *order);

/* When a worker last said that it was draining, or 0. */
int64_t fleet_last_drain_ms(const Fleet *fleet);

/* [{worker, version, state, slots, running, connectors}]. */
json_t *fleet_describe(const Fleet *fleet);

/* {descriptions, faults} of the connectors that workers have installed, the newest worker's first. */
json_t *fleet_describe_connectors(const Fleet *fleet);

/* Tells the workers of the best of our runs that found no free slot, or with NULL that there is none,
 * so that they do not give every slot that comes free to another coordinator. */
void fleet_want(Fleet *fleet, const Rank *rank);

/* The worker with those connectors and the most free slots, the newest among equals; or NULL. Good until fleet_serve().
 */
Worker *fleet_find_free_worker(const Fleet *fleet, const json_t *order);
const char *worker_name(const Worker *worker);

/* Sends `order`, keeping a reference to it. */
void fleet_assign(Fleet *fleet, Worker *worker, json_t *order, int64_t timeout_ms, ReportHandler handler, void *owner);

/* Forgets an owner's tasks, and has the workers kill them. */
void fleet_cancel_tasks(Fleet *fleet, const void *owner);

int fleet_count_tasks(const Fleet *fleet, const void *owner);

/* The rows that an owner's unfinished tasks have read so far. */
int64_t fleet_count_rows(const Fleet *fleet, const void *owner);

/* Has whichever worker planned `load` keep that plan's snapshot open, until it is released. Of two
 * coordinators, the worker heeds the one with the higher token. */
void fleet_hold(Fleet *fleet, const char *load, int64_t token);
void fleet_release(Fleet *fleet, const char *load);

/* Stops holding, but has the worker keep the snapshot for a while, for whoever takes the run over. */
void fleet_leave(Fleet *fleet, const char *load);
