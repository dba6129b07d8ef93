#include "worker/format/copy/copy_line.h"

#include "worker/format/json/json_escape.h"
#include "worker/interface/json_kind.h"

static const char BINARY_HEADER[] = "PGCOPY\n\377\r\n\0" /* signature */
                                    "\0\0\0\0"           /* flags */
                                    "\0\0\0\0";          /* length of the extension area */

GString *copy_line_append(GString *line, const char *text, size_t size)
{
    /* Make room for the case that every byte is escaped, and give back what was not used. */
    size_t start = line->len;
    g_string_set_size(line, start + 2 * size);
    const char *end = copy_line_escape(line->str + start, text, size);
    return g_string_truncate(line, (size_t)(end - line->str));
}

void copy_line_append_binary_header(GString *buffer)
{
    g_string_append_len(buffer, BINARY_HEADER, sizeof BINARY_HEADER - 1);
}

static void append_json_string(GString *json, const char *text)
{
    json_escape_append_string(json, text, strlen(text));
}

/* Appends the JSON of a cell's value. The text of a cell is JSON already, unless it is a string, a date or a time. */
static void append_json_value(GString *json, JsonKind kind, const char *text)
{
    if (kind == KIND_NULL)
        g_string_append(json, "null");
    else if (kind & (KIND_BOOLEAN | KIND_INTEGER | KIND_DECIMAL | KIND_NESTED))
        g_string_append(json, text);
    else
        append_json_string(json, text);
}

GString *copy_line_cells_to_json(const Row *row)
{
    GString *json = g_string_new("{");
    for (unsigned i = 0; i < row->cells->len; i++) {
        const Cell *cell = &g_array_index(row->cells, Cell, i);
        if (i > 0)
            g_string_append_c(json, ',');

        append_json_string(json, cell->name);
        g_string_append_c(json, ':');
        append_json_value(json, cell->kind, row->texts->str + cell->start);
    }
    g_string_append_c(json, '}');
    return json;
}
