/* Answers what running tasks ask of a coordinator.
 *
 * Workers cannot reach schema tidemark, yet some things must be decided once for the whole cluster: whose turn it is
 * within a connection's rate, and who renews an OAuth2 token. A task asks for those, and also hands over the lines of a
 * live query. On the wire, such a request is a message of the type `question`.
 *
 *   kind      asks                      request                                        result
 *   spend     for a turn to call        {connection, interval_us, burst, patience_ms}  {wait_ms, refused}
 *   throttle  to pause a connection     {connection, wait_ms, reason}                  {}
 *   claim     for a shared token        {grant, renewer, refused}                      {state, version, token, ...}
 *   store     to end a token's renewal  {grant, renewer, version, token, lifetime_ms}  {}
 *   deliver   to pass lines on          {stream, task, piece, text}                    {is_full}
 *   describe  about tables of a set     {run, token, tables}                           an element for each table
 *   record    that tables have landed   {run, token, landed_run, tables}               {}
 *   slot      of a replication slot     {run, token, version, name, step}              {}
 *
 * `grant` is the id of a shared token, and a token that is valid comes with its `lifetime_ms`. streams.h, and
 * budget.sql, token.sql, table_set.sql and replication_slot.sql in migrations/functions/, explain the other members.
 *
 * A worker repeats a request until any coordinator answers it, so each is safe to repeat. */
#pragma once

#include "coordinator/dispatch/streams.h"
#include "coordinator/store/store.h"

typedef struct WorkerRequests WorkerRequests;

/* Borrows its arguments. */
WorkerRequests *worker_requests_new(Store *store, Streams *streams);
void worker_requests_free(WorkerRequests *requests);

/* The fleet's WorkerRequestHandler, whose `context` is the WorkerRequests. */
json_t *worker_requests_answer(void *context, const json_t *request, GError **error);

/* Whether a worker that we have allowed to renew a token may be about to bring the new one. The coordinator should not
 * stop meanwhile, since the token would be lost. */
bool worker_requests_await_token(const WorkerRequests *requests);
