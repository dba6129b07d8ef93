/* Has workers measure the replication slots that collections have at their sources, and drop those that are abandoned.
 *
 * This goes on apart from runs, since a slot holds the most log while its collection is paused or failing.
 * migrations/functions/replication_slot.sql decides what is to be done, and keeps what was found. */
#pragma once

#include "coordinator/background/services.h"

typedef enum { SLOTS_DUE, SLOTS_ABANDONED, SLOTS_ALL } SlotChoice;

/* Is called once, when all tasks of a review have ended. `dropped` has the names of the slots that they have dropped,
 * and `failed` the ids of those whose tasks have failed. Both are borrowed. */
typedef void (*SlotReviewHandler)(Services *services, void *context, const Names *dropped, const json_t *failed);

/* Queues a task for each of the chosen slots. `handler` may be NULL, and may be called before this returns. If this
 * fails, it is not called. */
bool replication_slots_review(Services *services, SlotChoice choice, SlotReviewHandler handler, void *context,
                              GError **error);

/* Queues the tasks that are due. It may be called as often as one likes. An error only skips a round. */
void replication_slots_serve(Services *services);
