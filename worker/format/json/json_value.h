/* Methods of JsonValue, which is one value that was picked out of a document. json_stream.h does the picking. */
#pragma once

#include "common/base/json.h"
#include "worker/interface/json_kind.h"

/* Frees the value's texts, and makes it a null again. It keeps its `wants_json`, and can be used once more. */
void json_value_clear(JsonValue *value);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JsonValue, json_value_clear)

/* Returns the value in the form of a request's variable: a new jansson integer if it is an integer, and otherwise a new
 * string. Returns NULL if it has no text, as a null, an object or an array has none. */
json_t *json_value_to_variable(const JsonValue *value);
