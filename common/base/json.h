/* Short forms for jansson, which serves settings, RPC and the wire protocol. Rows never pass through
 * it, because it rounds decimals and refuses big integers.
 *
 * The getters borrow, and return NULL, 0 or false for a member that is absent or of another type. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Declares `item` and sets it to each element in turn. */
#define json_each(item, array)                                                                                         \
    for (size_t item##_index = 0, item##_more = 1; item##_more; item##_more = 0)                                       \
        for (json_t * item; (item = json_array_get((array), item##_index)); item##_index++)

/* Declares `key` and `value` and sets them to each member in turn. */
#define json_each_member(key, value, object)                                                                           \
    for (const char *key = json_object_iter_key(json_object_iter((json_t *)(object))); key;                            \
         key = json_object_iter_key(json_object_iter_next((json_t *)(object), json_object_key_to_iter(key))))          \
        for (json_t *value = json_object_iter_value(json_object_key_to_iter(key)); value; value = NULL)

/* As json_object_get(), but a JSON null counts as absent. */
json_t *json_get(const json_t *object, const char *key);
const char *json_text(const json_t *object, const char *key);
int64_t json_int(const json_t *object, const char *key);
bool json_flag(const json_t *object, const char *key);
bool json_text_is(const json_t *object, const char *key, const char *expected);

/* An array of strings, as a set. */
bool json_has_text(const json_t *array, const char *text);
bool json_has_all_texts(const json_t *array, const json_t *texts);
void json_add_text(json_t *array, const char *text);
void json_remove_text(json_t *array, const char *text);

/* Releases what `*holder` has, and gives it `value`, which is taken over. */
void json_replace(json_t **holder, json_t *value);

/* A string, a number or a boolean as newly allocated text; NULL for anything else. */
char *json_scalar_text(const json_t *value);

/* An array of strings, joined. */
char *json_join(const json_t *array, const char *separator);

/* Compact JSON, newly allocated. */
char *json_format(const json_t *value);
/* `text`, which is UTF-8, as a JSON string. */
char *json_quote(const char *text);
json_t *json_parse(const char *text, size_t size, GError **error);
