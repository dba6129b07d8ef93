/* Makes rows of Debezium's change events, for `envelope: debezium`.
 *
 * An event is {"op": ..., "before": the old row, "after": the new row, "source": ...}:
 *
 *     op        means                         becomes
 *     c, r, u   created, read, updated        the row `after`
 *     d         deleted                       a tombstone
 *     t         the table was truncated       a record with ROW_TRUNCATE
 *     m         a message in the log          nothing
 *
 * Debezium sends a change of the primary key as a delete and a create. For a table that has no primary key, such a
 * change is an update whose `before` has another key, and a tombstone for that goes first.
 *
 * Where a database's log leaves out a large value that has not changed, Debezium writes a placeholder. The row then has
 * a null there, and ROW_UNCHANGED names the field. For PostgreSQL's numerics and some of its arrays, such as those of
 * floats, Debezium has no placeholder and writes a null. So ROW_UNCHANGED also names, as doubtful, those nulls of an
 * update that are of such a kind, or of one that no schema tells. */
#pragma once

#include "worker/connectors/kafka/message_rows.h"

/* Whether a message's value looks like an event. */
bool debezium_is_event(const Datum *value);

/* Fails with a config error if the message's key has other fields than the collection's, since deletes and the order of
 * events then could not be followed. Call this before debezium_emit_event() or a tombstone. */
bool debezium_check_key(const MessageRows *rows, GError **error);

/* Emits what the event `value` stands for, or rejects the message if it is no event. `is_ordered` says that the
 * collection reads one partition. Without that, a truncate fails the read. */
bool debezium_emit_event(MessageRows *rows, const Datum *value, bool is_ordered, GError **error);
