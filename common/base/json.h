/* Short forms for jansson, the JSON library that serves settings, RPC and the wire protocol.
 *
 * Rows never pass through jansson, because it rounds decimals and refuses big integers.
 *
 * Whatever reads an object or an array here also accepts NULL, or a value of another type, and takes it as empty. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Loops over an array. Declares `item`, which borrows each element in turn, and `item_index`, which counts from 0:
 *
 *     json_each (name, names)
 *         printf("%zu: %s\n", name_index, json_string_value(name));
 *
 * The outer `for` runs once, and is there only because one `for` cannot declare variables of two types. `break` and
 * `continue` work as in any loop. `array` is evaluated again for each element. */
#define json_each(item, array)                                                                                         \
    for (size_t item##_index = 0, item##_more = 1; item##_more; item##_more = 0)                                       \
        for (json_t * item; (item = json_array_get((array), item##_index)); item##_index++)

/* Loops over an object. Declares `key` and `value`, which borrow each member in turn, in the order of insertion.
 *
 * The inner `for` runs once for each member, and is there only to declare `value`. So `break` does not end this loop,
 * but goes on to the next member. The body must not remove the member that it is at. */
#define json_each_member(key, value, object)                                                                           \
    for (const char *key = json_object_iter_key(json_object_iter((json_t *)(object))); key;                            \
         key = json_object_iter_key(json_object_iter_next((json_t *)(object), json_object_key_to_iter(key))))          \
        for (json_t *value = json_object_iter_value(json_object_key_to_iter(key)); value; value = NULL)

/* Reading an object's members. The results belong to the object. */

/* Returns a member, or NULL if it is absent or is a JSON null. */
json_t *json_get(const json_t *object, const char *key);

/* Returns a member that is a string, and otherwise NULL. */
const char *json_text(const json_t *object, const char *key);

/* Returns a member that is an integer, and otherwise 0. */
int64_t json_int(const json_t *object, const char *key);

/* Whether a member is `true`. */
bool json_flag(const json_t *object, const char *key);

/* Whether a member is the string `expected`. */
bool json_text_is(const json_t *object, const char *key, const char *expected);

/* Using an array of strings as a set. */

/* Whether `text` is in the array. */
bool json_has_text(const json_t *array, const char *text);

/* Whether every string of the array `texts` is in `array`. */
bool json_has_all_texts(const json_t *array, const json_t *texts);

/* Appends a copy of `text`, unless the array has it already. */
void json_add_text(json_t *array, const char *text);

/* Removes the first occurrence of `text`, if there is one. */
void json_remove_text(json_t *array, const char *text);

/* Releases the value in `*holder`, and stores `value` there. Takes over the caller's reference. Either may be NULL. */
void json_replace(json_t **holder, json_t *value);

/* Converting to and from text. The caller frees each result. */

/* Returns a string without its quotes, or a number or a boolean as JSON writes it. Returns NULL for anything else. */
char *json_scalar_text(const json_t *value);

/* Joins an array of strings, with `separator` between them. */
char *json_join(const json_t *array, const char *separator);

/* Writes any value as compact JSON. Returns NULL for NULL. */
char *json_format(const json_t *value);

/* Writes `text` as a JSON string, with quotes and escapes. Returns NULL if `text` is not UTF-8. */
char *json_quote(const char *text);

/* Parses `size` bytes as any JSON value. Fails with ERROR_PERMANENT if they are invalid, or an object repeats a key. */
json_t *json_parse(const char *text, size_t size, GError **error);
