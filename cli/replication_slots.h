/* What commands tell the user about the replication slots of collections that follow a source's log.
 *
 * A coordinator that stays up watches the slots by itself. One that serves a single command does not, so the commands
 * that may start such a coordinator ask for a review. A *slot* below is a row of tidemark.replication_slot_status. */
#pragma once

#include "cli/invocation.h"

/* Returns a new array of the slots, as they were last seen. */
json_t *replication_slots_list(Invocation *invocation, GError **error);

/* Returns a new array of the slots. If no coordinator is watching them, it first starts a worker to measure them. */
json_t *replication_slots_list_fresh(Invocation *invocation, GError **error);

/* Has workers measure all slots and drop the abandoned ones, and returns a new array of those that are left. */
json_t *replication_slots_measure(Invocation *invocation, GError **error);

/* Has workers drop the abandoned slots, and says on standard error which are gone and which could not be dropped.
 * Returns a new array of the slots that are left. */
json_t *replication_slots_drop_abandoned(Invocation *invocation, GError **error);

/* Prints a slot's warning, if it has one, on standard error. */
void replication_slots_warn(const json_t *slot);
