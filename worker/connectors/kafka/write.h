/* Writes rows to a Kafka topic.
 *
 * Each row becomes one message. Its value is the row as JSON, or is absent if the row is being removed, which makes the
 * message a tombstone. Its key is the value of the row's key field, or a JSON object if the key has several fields, so
 * that message.h can read it back. Its headers are the row's idempotency key and those of the setting `headers`. */
#pragma once

#include "worker/interface/connector.h"

extern const Setting KAFKA_TARGET_SETTINGS[];

/* WriteOps.write: sends all rows of `request`, and waits until each has been delivered or given up.
 *
 * A message that Kafka will never take, as one that is too large, gets a `refusal`, and is reported to the
 * `dead_letter_topic` if there is one. Any other failure to deliver fails the whole call, though some of the messages
 * may have arrived. */
bool kafka_write(ConnectorContext *source, WriteRequest *request, GError **error);
