/* Reads a Weld connector's answer to GET /schema, which describes its tables.
 *
 * Real connectors differ in the shape of that answer, and all these are accepted:
 *
 *   - The tables are under "schema" or under "tables".
 *   - A table's `primary_key` is one name or a list of names.
 *   - Its `fields` are a list of {name, type, default}, or an object with a member for each field.
 *   - A type is written as in Avro: a name, an object with a `type` and perhaps a `logicalType`, or a union
 *     of these. */
#pragma once

#include "worker/http/api.h"

/* Requests the schema, and returns a new reference to its object {table name: description}. Fails if the request does,
 * or with ERROR_PERMANENT if the answer has no such object. */
json_t *weld_schema_fetch_tables(Api *api, GError **error);

/* Fills in the plan's key and its declared fields from the description of one table. A field that has neither a known
 * type nor a default is not declared, and its type is inferred from its values. */
void weld_schema_describe_table(const json_t *table, Plan *plan);
