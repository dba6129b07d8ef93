/* Finds out what a server and a role lack for `watermark: log`, and words each lack with its cure.
 *
 * `tidemark check` shows all of them. A run asks before it makes anything, so one that fails leaves nothing behind. */
#pragma once

#include "worker/connectors/postgres/log/publication.h"
#include "worker/connectors/postgres/log/replication_slot.h"

/* Adds a text to `lacks` for each thing that keeps `slot` from being made or used, and changes nothing at the source.
 * `tables` is a list of LogTable. Call it outside a transaction. */
bool log_needs_list(Db *db, const ReplicationSlot *slot, const Publication *publication, const GPtrArray *tables,
                    Names *lacks, GError **error);

/* Sets `*is_available` if the server is a primary whose log can be decoded, whatever the role may do. */
bool log_needs_find_available(Db *db, bool *is_available, GError **error);
