/* Writes JSON's escapes, and finds and repairs those that PostgreSQL cannot store.
 *
 * There are two: \u0000, and half of a surrogate pair, such as \ud83d with no \ude00 after it. yajl turns the second
 * into "?" and reports nothing, so both are looked for in the raw text and not in what yajl decodes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Returns static words for the first bad escape between `text` and `end`, such as "a NUL character", or NULL if there
 * is none. The text must be part of valid JSON, and must not end inside a string. */
const char *json_escape_find_bad(const char *text, const char *end);

/* Overwrites each bad escape in `text` with \ufffd, and adds their number to `*count`. Returns how many bytes are done.
 * Unless `is_whole` says that no more text will come, that may be fewer than all, because the text may end inside an
 * escape. The caller must then pass the rest again, with what follows it. */
size_t json_escape_repair(GString *text, bool is_whole, int64_t *count);

/* Appends `text` as a JSON string, with its quotes. It is not checked for being UTF-8. */
void json_escape_append_string(GString *json, const char *text, size_t size);
