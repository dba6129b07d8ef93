/* Gathers the values of one column in Arrow's memory layout, until arrow/writer.c writes them out as part of a batch.
 *
 * A column has up to three buffers. For the strings "ab", NULL and "c" they are:
 *
 *   validity  the bits 1, 0, 1
 *   offsets   0, 2, 2, 3; only strings and binary values have this buffer
 *   values    abc; in a column of any other type, a null takes as much room as a value */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The numbers are those of the union Type in Arrow's Schema.fbs. */
typedef enum {
    ARROW_TYPE_INT = 2,
    ARROW_TYPE_FLOAT = 3,
    ARROW_TYPE_BINARY = 4,
    ARROW_TYPE_UTF8 = 5,
    ARROW_TYPE_BOOL = 6,
    ARROW_TYPE_DECIMAL = 7,
    ARROW_TYPE_DATE = 8,       /* days since 1970 */
    ARROW_TYPE_TIMESTAMP = 10, /* microseconds since 1970 */
} ArrowType;

typedef struct {
    const char *name;
    const char *postgres_type;
    ArrowType type;
    int value_bytes; /* 0 for booleans, which are bits, and for types whose values differ in size */

    int64_t length; /* how many values it has, with the nulls */
    int64_t null_count;
    GString *validity;
    GString *offsets; /* NULL for a type that has none */
    GString *values;
} ArrowColumn;

/* Makes an empty column of the Arrow type that holds `postgres_type` exactly, or else of strings. Borrows
 * both texts. */
void arrow_column_init(ArrowColumn *column, const char *name, const char *postgres_type);
void arrow_column_clear(ArrowColumn *column);

/* Appends a value, given as PostgreSQL spells it, or a null for NULL. Returns false if the column's Arrow type has no
 * such value, as with an infinite date. The column must then not be written. */
bool arrow_column_append(ArrowColumn *column, const char *text);

/* Removes all values, to begin the next batch. */
void arrow_column_reset(ArrowColumn *column);
