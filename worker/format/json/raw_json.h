/* Taking JSON apart and putting it together as text, so that no number passes through a double. */
#pragma once

#include "common/base/json.h"

/* For an object, {name: the JSON text of its value}; for an array, those texts. NULL for anything else. */
json_t *raw_json_split(const char *text);

/* The reverse, newly allocated. */
char *raw_json_join(const json_t *parts);

/* Sets a member of such an object to `text`, unless that is NULL, or to the text of `value`, which is taken over. */
void raw_json_put(json_t *parts, const char *name, const char *text);
void raw_json_put_value(json_t *parts, const char *name, json_t *value);

/* A member as a value, newly made. NULL if it is absent or null, or jansson cannot hold it. */
json_t *raw_json_parse(const json_t *parts, const char *name);

/* A string's content, or any other text as it is; NULL for null. Newly allocated. */
char *raw_json_unquote(const char *text);
