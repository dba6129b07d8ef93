/* The snapshots that a coordinator wants its workers to keep open.
 *
 * All batches of a plan may have to read in one snapshot of the source. The slot that made the plan then keeps that
 * snapshot open, for as long as a coordinator's heartbeats list the plan's staging name under `holds`. A hold is in one
 * of three states:
 *
 *   kept       It is listed with the run's token. Of two coordinators, the worker heeds the one with the higher token.
 *   left       It is listed with the token 0, because this coordinator has stopped driving the run. The worker keeps
 *              the snapshot for WIRE_HOLD_ORPHANED_MS, so that whoever takes the run over need not read it all again.
 *   released   It is no longer listed, and the worker closes the snapshot. */
#pragma once

#include "common/base/json.h"

typedef struct SnapshotHolds SnapshotHolds;

SnapshotHolds *snapshot_holds_new(void);
void snapshot_holds_free(SnapshotHolds *holds);

void snapshot_holds_keep(SnapshotHolds *holds, const char *staging_name, int64_t token);

/* Does nothing for a hold that is not listed. */
void snapshot_holds_leave(SnapshotHolds *holds, const char *staging_name);

/* Returns false if the hold was not listed. */
bool snapshot_holds_release(SnapshotHolds *holds, const char *staging_name);

/* Releases the holds that were left more than WIRE_HOLD_ORPHANED_MS before `now_ms`. */
void snapshot_holds_expire(SnapshotHolds *holds, int64_t now_ms);

/* Returns a new {staging name: token}, as a heartbeat has it. */
json_t *snapshot_holds_to_json(const SnapshotHolds *holds);
