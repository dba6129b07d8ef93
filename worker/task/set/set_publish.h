/* Publishes the run of a table set, as its setting `land` says: see land_together.h and land_each.h. */
#pragma once

#include "worker/task/task_context.h"

/* Lands the tables that the run has staged, and has their checkpoints recorded. Returns a PublishResult, encoded for
 * the wire, which has no tables, since their counts are recorded by then. After an error only settling can tell which
 * have landed. */
json_t *set_publish(Task *task, GError **error);
