/* Looks up the schemas that messages name by their ids, in a registry with Confluent's API.
 *
 * A process fetches each schema once in a run. It keeps none from one run to the next, since a registry that is made
 * anew gives its ids to other schemas. */
#pragma once

#include "worker/connectors/kafka/connect_json.h"
#include "worker/format/avro/avro_schema.h"
#include "worker/interface/connector.h"

/* The members of a connection's `schema_registry`. */
extern const Setting SCHEMA_REGISTRY_SETTINGS[];

/* A ConnectorSpec.check_connection and a ConnectorSpec.needs_coordinator, for a connection that may have a registry. */
bool schema_registry_check(const json_t *connection, json_t *secrets, GError **error);
bool schema_registry_needs_coordinator(const json_t *connection);

/* Exactly one member is set. */
typedef struct {
    const AvroType *avro;
    const ConnectType *json;
} WriterSchema;

/* Forgets the schemas of any other run. Call this before a task's first schema_registry_find(). */
void schema_registry_begin_task(const ConnectorContext *source);

/* Returns a schema from the connection's registry, which is good until the next call.
 *
 * Fails with ERROR_DATA if the message is to blame: there is no registry, it lacks the id, or the schema is invalid or
 * for Protobuf. That error's text has the message for its subject. Any other failure is classed as by api_call(). */
const WriterSchema *schema_registry_find(const ConnectorContext *source, uint32_t id, GError **error);
