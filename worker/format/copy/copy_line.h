/* Rows in the formats of COPY. */
#pragma once

#include "worker/interface/connector.h"

/* Writes a field of the text format, given room for twice `size`, and returns the end. Inline, since every value of
 * a load passes through it. */
static inline char *copy_line_escape(char *to, const char *text, size_t size)
{
    static const char ESCAPES[256] = {['\\'] = '\\', ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r'};
    for (const char *end = text + size; text < end; text++) {
        char escape = ESCAPES[(unsigned char)*text];
        if (G_UNLIKELY(escape))
            *to++ = '\\';
        *to++ = (char)(escape ?: *text);
    }
    return to;
}

/* The same, at the end of `line`, which it returns. */
GString *copy_line_append(GString *line, const char *text, size_t size);

void copy_line_append_binary_header(GString *buffer);

/* The JSON of a row that came as cells alone. */
GString *copy_line_spell_record(const Row *row);
