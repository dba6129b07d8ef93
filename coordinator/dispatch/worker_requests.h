/* Answers the questions of running tasks: who may make a request, who renews a token, and whether a client takes more.
 *
 *   kind      question                                           result
 *   spend     {connection, interval_us, burst, patience_ms}      {wait_ms, refused}
 *   throttle  {connection, wait_ms, reason}                      {}
 *   claim     {grant, renewer, refused}                          {state, version, lifetime_ms, token}
 *   store     {grant, renewer, version, token, lifetime_ms}      {}
 *   deliver   {stream, task, piece, text}                        {is_full}
 *
 * A question is asked until it is answered, by any coordinator, so each is safe to repeat. */
#pragma once

#include "coordinator/dispatch/streams.h"
#include "coordinator/store/store.h"

typedef struct WorkerRequests WorkerRequests;

/* Borrows both. */
WorkerRequests *broker_new(Store *store, Streams *streams);
void broker_free(WorkerRequests *broker);

/* As a QuestionHandler, with the broker as its context. */
json_t *broker_answer(void *broker, const json_t *question, GError **error);

/* False while a renewal that we allowed may be about to bring a token, which would be lost without us. */
bool broker_is_idle(const WorkerRequests *broker);
