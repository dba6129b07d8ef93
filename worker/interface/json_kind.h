/* The values in a JSON row, and their kinds.
 *
 * A kind is a bit, so that all the kinds which a field has held can be united in one number. That number does not
 * depend on the order of the rows, and so neither does the type that worker/format/inferred_type.h chooses from it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    KIND_NULL = 0,
    KIND_BOOLEAN = 1 << 0,
    KIND_INTEGER = 1 << 1, /* fits a bigint */
    KIND_DECIMAL = 1 << 2, /* any other number */
    KIND_STRING = 1 << 3,
    KIND_NESTED = 1 << 4, /* an array or an object */
    KIND_DATE = 1 << 5,
    KIND_TIME = 1 << 6,    /* a date with a time of day */
    KIND_INSTANT = 1 << 7, /* a date with a time of day and an offset */
    KIND_SPELLED = 1 << 8, /* goes with another bit: the value came as text, as a CSV cell does */

    /* Only a schema can tell these. Each value is a string in PostgreSQL's spelling, and has KIND_SPELLED too. */
    KIND_REAL = 1 << 9,
    KIND_DOUBLE = 1 << 10,
    KIND_BYTES = 1 << 11,
    KIND_UUID = 1 << 12,
    KIND_CLOCK = 1 << 13,       /* a time of day */
    KIND_ZONED_CLOCK = 1 << 14, /* a time of day with an offset */
    KIND_INTERVAL = 1 << 15,
    KIND_DOCUMENT = 1 << 16, /* a string whose content is JSON */
    KIND_LAST = KIND_DOCUMENT,
} JsonKind;

/* One field of a record. */
typedef struct {
    const char *name;
    unsigned number; /* the same in every record of a batch, and small */
    JsonKind kind;
    size_t start; /* of its text, which ends with a NUL: a string's content, or else its JSON */
} Cell;

/* One value picked out of a document. It starts out zeroed, but for `wants_json`. */
typedef struct {
    bool wants_json;
    JsonKind kind; /* KIND_NULL also where there is none */
    char *text;    /* of a string, a number or a boolean */
    char *json;    /* as the document has it, if that is wanted */
} JsonValue;

/* PostgreSQL allows 1,600 columns, and counts those that were dropped. */
enum { MAX_INFERRED_FIELDS = 1500 };
