/* Finds the names of a JSON object's members, and where their values are, without copying any value.
 *
 * Most rows of a stream have the same fields in the same order. Code that compares a row's `names` with those of an
 * earlier row can reuse what it worked out for that row, which costs a fraction of a raw_json_split(). */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The JSON text of one member's value, inside the text that was parsed. */
typedef struct {
    const char *start;
    size_t size;
} OutlineValue;

typedef struct {
    GString *names; /* the members' names in their order, each followed by a NUL */
    GArray *values; /* of OutlineValue, in the same order */
} RecordOutline;

RecordOutline record_outline_make(void);
void record_outline_clear(RecordOutline *outline);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordOutline, record_outline_clear)

/* Replaces the outline with that of `text`. Returns false unless `text` is a valid JSON object with some members. */
bool record_outline_parse(RecordOutline *outline, const char *text);
