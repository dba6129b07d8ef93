/* The escapes in JSON text that PostgreSQL cannot store: NUL, and half a surrogate pair. yajl turns the latter into "?"
 * with no error. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* What the first of them is, or NULL. The text must be sound JSON, and end outside any string. */
const char *json_escape_find_bad(const char *text, const char *end);
/* Makes each into \ufffd, and counts them. Returns how much of the text is done, since its end may be inside one. */
size_t json_escape_repair(GString *text, bool is_whole, int64_t *count);
