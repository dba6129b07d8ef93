/* Gives their types back to the values that Kafka Connect has written as JSON.
 *
 * Connect writes a date as a number of days, and a decimal or bytes in base64. Only a schema tells those from a plain
 * number or string. It comes in each message, as {"schema": ..., "payload": ...}, or is a JSON Schema in a registry. */
#pragma once

#include "worker/format/datum/datum.h"

typedef struct ConnectType ConnectType;

/* Each returns a new type for the text of a schema: Connect's own, or a JSON Schema. They never fail. A part of a
 * schema that they do not understand leaves its values as JSON has them. */
ConnectType *connect_type_from_schema(const char *text);
ConnectType *connect_type_from_json_schema(const char *text);
void connect_type_free(ConnectType *type);

/* Adds to `tree` a copy of `value`, which is from another tree, with the types that `type` gives. Fails with
 * ERROR_DATA, worded as by datum_tree_check_limits(), if the value does not match the type. */
bool connect_type_apply(const ConnectType *type, const Datum *value, DatumTree *tree, GError **error);
