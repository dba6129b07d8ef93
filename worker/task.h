/* Carrying out one order: where a connector's hooks meet the target.
 *
 *   kind      result
 *   check     {detail}
 *   settle    the receipt: {load, counts, intact}
 *   plan      {load, plan, batches}
 *   read      {rows, accumulator, added}
 *   merge     {state}
 *   publish   the counts: {written, unchanged, superseded, deleted}
 *   clean_up  {}
 *   sweep     {dropped} */
#pragma once

#include "common/error.h"

typedef struct Task Task;
typedef void (*TaskProgress)(void *context, int64_t rows);

/* Borrows its arguments, and registers the order's secrets. `progress` may be NULL. */
Task *task_new(const json_t *order, const char *local_url, TaskProgress progress, void *context);
void task_free(Task *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Task, task_free)

json_t *task_run(Task *task, GError **error);

/* After a plan that holds, keeps what it rests on alive for a while longer. */
bool task_hold(Task *task, GError **error);
