/* Writes rows in the formats of PostgreSQL's COPY, which is how every row reaches a staging table.
 *
 * In the text format a row is a line, with a tab between its fields. So a backslash, a tab, a newline or a carriage
 * return inside a value must be escaped. */
#pragma once

#include "worker/interface/connector.h"

/* Writes `text` at `to` as a field of the text format, and returns the end of what it wrote, which has no NUL after it.
 * There must be room for twice `size` bytes. This is inline because every value of a load passes through it. */
static inline char *copy_line_escape(char *to, const char *text, size_t size)
{
    /* For each byte that needs an escape, the character that follows the backslash. */
    static const char ESCAPES[256] = {['\\'] = '\\', ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r'};

    for (const char *end = text + size; text < end; text++) {
        char byte = *text;
        char escape = ESCAPES[(unsigned char)byte];
        if (G_UNLIKELY(escape)) {
            *to++ = '\\';
            byte = escape;
        }
        *to++ = byte;
    }
    return to;
}

/* Appends `text` to `line` as a field of the text format, with no tab before or after it. Returns `line`. */
GString *copy_line_append(GString *line, const char *text, size_t size);

/* Appends the bytes that a stream in the binary format must begin with. */
void copy_line_append_binary_header(GString *buffer);

/* Returns a row that has only cells, as a row of CSV has, as the text of a JSON object. The caller frees it. */
GString *copy_line_cells_to_json(const Row *row);
