/* Prints a command's data on standard output: as a table for people, or as JSON for programs.
 *
 * A command describes its table with an array of PrintColumn, and passes the rows as an RPC method returned them. */
#pragma once

#include <jansson.h>

/* How the values of a column are shown. */
typedef enum {
    CELL_TEXT,     /* any value, as it is */
    CELL_COUNT,    /* an integer, as "1,234", aligned to the right */
    CELL_TIME,     /* an ISO 8601 time, as "2024-01-31 10:00:00Z"; other text is shown as it is */
    CELL_DURATION, /* milliseconds, as "2.4 s", aligned to the right */
    CELL_BYTES,    /* an integer, as "1.5 GB", aligned to the right */
} CellKind;

typedef struct {
    const char *heading;
    const char *key; /* the member of each row that the column shows */
    CellKind kind;
} PrintColumn;

/* Prints a line of headings, and then a line for each object in the array `rows`, in aligned columns. `columns` has at
 * least one column, and ends with an empty one. A value that is absent or null is shown as "-". */
void print_table(const PrintColumn *columns, const json_t *rows);

/* Makes the columns for print_table() from an array of {name}. Each name is both a heading and a key, and is borrowed.
 * Free the result with g_free(). */
PrintColumn *print_columns_from_names(const json_t *named);

/* Prints any JSON value, indented, and a line end. */
void print_json(const json_t *value);
