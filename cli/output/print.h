/* Data on standard output, for people or as JSON. */
#pragma once

#include <jansson.h>
#include <stdint.h>

typedef struct {
    const char *heading;
    const char *key;
    enum { CELL_TEXT, CELL_COUNT, CELL_TIME, CELL_DURATION } kind;
} PrintColumn;

/* An array of objects, in aligned columns. `columns` ends with an empty row. */
void print_table(const PrintColumn *columns, const json_t *rows);
void print_json(const json_t *value);

/* As "1,234,567", and as "2.4 s" or "3 min 05 s". Newly allocated. */
char *format_count(int64_t count);
char *format_elapsed(int64_t elapsed_ms);
