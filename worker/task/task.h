/* Carrying out one order: where a connector's hooks meet the target.
 *
 *   kind      result
 *   check     {detail}
 *   describe  as catalog_describe(); it has no source
 *   subscribe as Connector.subscribe, given the order's `verb` and `last`
 *   discover  {tables}
 *   preview   {read, tables: [{table, columns, rows, lines, rejected, skipped}]}
 *   peek      {mark, wait_ms}
 *   letters   {letters}
 *   settle    the receipt: {load, counts, intact, tables}
 *   plan      {load, plan, batches}, and for a collection with `tables` its `members`
 *   read      {rows, accumulator, added, remainder}
 *   merge     {state}
 *   prepare   {batches}; see publish.h
 *   compare   the next state of a verification; see verify.c
 *   write     {more}, if the batch is to go on
 *   query     see live/query.h
 *   write_live {written, refused: [{row, reason}]}, for the order's `verb` and `rows`
 *   publish   the counts; see publish.h
 *   clean_up  {}
 *   sweep     {dropped} */
#pragma once

#include "common/base/error.h"
#include "worker/interface/connector.h"

typedef struct Task Task;

/* A task's way to its coordinator. A command that runs a task by itself has neither function. */
typedef struct {
    void (*progress)(void *context, int64_t rows);
    json_t *(*ask)(void *context, json_t *question, GError **error);
    void *context;
} TaskHost;

/* Borrows its arguments, and registers the order's secrets. */
Task *task_new(const json_t *order, const char *local_url, TaskHost host);
void task_free(Task *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Task, task_free)

json_t *task_run(Task *task, GError **error);

/* For a caller that runs the hooks itself. Borrowed. */
ConnectorContext *task_find_source(Task *task, GError **error);

/* After a plan that holds, keeps what it rests on alive for a while longer. */
bool task_hold(Task *task, GError **error);
