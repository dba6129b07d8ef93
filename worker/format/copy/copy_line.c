#include "worker/format/copy/copy_line.h"

#include "common/base/json.h"
#include "worker/interface/json_kind.h"

static const char BINARY_HEADER[] = "PGCOPY\n\377\r\n\0"
                                    "\0\0\0\0"  /* flags */
                                    "\0\0\0\0"; /* length of the extension area */

GString *copy_line_append(GString *line, const char *text, size_t size)
{
    size_t start = line->len;
    g_string_set_size(line, start + 2 * size);
    return g_string_truncate(line, (size_t)(copy_line_escape(line->str + start, text, size) - line->str));
}

void copy_line_append_binary_header(GString *buffer)
{
    g_string_append_len(buffer, BINARY_HEADER, sizeof BINARY_HEADER - 1);
}

GString *copy_line_spell_record(const Row *row)
{
    GString *record = g_string_new("{");
    for (unsigned i = 0; i < row->cells->len; i++) {
        const Cell *cell = &g_array_index(row->cells, Cell, i);
        const char *text = row->texts->str + cell->start;
        bool is_bare = cell->kind & (KIND_BOOLEAN | KIND_INTEGER | KIND_DECIMAL | KIND_NESTED);
        g_autofree char *name = json_quote(cell->name);
        g_autofree char *quoted = cell->kind && !is_bare ? json_quote(text) : NULL;
        g_string_append_printf(record, "%s%s:%s", i ? "," : "", name, is_bare ? text : quoted ?: "null");
    }
    return g_string_append_c(record, '}');
}
