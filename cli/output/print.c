#include "cli/output/print.h"

#include "common/base/json.h"

enum { GAP = 2 };

char *format_count(int64_t count)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" G_GINT64_FORMAT, count);
    for (gssize place = (gssize)text->len - 3; place > 0; place -= 3)
        g_string_insert_c(text, place, ',');
    return g_string_free(text, false);
}

char *format_elapsed(int64_t elapsed_ms)
{
    int seconds = (int)(elapsed_ms / 1000);
    if (seconds >= 60)
        return g_strdup_printf("%d min %02d s", seconds / 60, seconds % 60);
    return g_strdup_printf("%d.%d s", seconds, (int)(elapsed_ms % 1000 / 100));
}

static char *format_cell(const PrintColumn *column, const json_t *value)
{
    if (!value)
        return g_strdup("-");
    if (column->kind == CELL_COUNT)
        return format_count(json_integer_value(value));
    if (column->kind == CELL_DURATION)
        return format_elapsed(json_integer_value(value));
    if (column->kind == CELL_TIME) {
        g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(json_string_value(value), NULL);
        if (time)
            return g_date_time_format(time, "%F %TZ");
    }
    return g_strdelimit(json_scalar_text(value) ?: json_format(value), "\t\r\n\033", ' ');
}

void print_table(const PrintColumn *columns, const json_t *rows)
{
    size_t width = 1;
    while (columns[width].heading)
        width++;
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < width; i++)
        g_ptr_array_add(cells, g_strdup(columns[i].heading));
    json_each (row, rows)
        for (size_t i = 0; i < width; i++)
            g_ptr_array_add(cells, format_cell(&columns[i], json_get(row, columns[i].key)));

    g_autofree long *widths = g_new0(long, width);
    for (size_t i = 0; i < cells->len; i++)
        widths[i % width] = MAX(widths[i % width], g_utf8_strlen(cells->pdata[i], -1));
    for (size_t i = 0; i < cells->len; i++) {
        size_t column = i % width;
        const char *cell = cells->pdata[i];
        int padding = (int)(widths[column] - g_utf8_strlen(cell, -1));
        int before = columns[column].kind == CELL_COUNT || columns[column].kind == CELL_DURATION ? padding : 0;
        if (column + 1 < width)
            printf("%*s%s%*s", before, "", cell, padding - before + GAP, "");
        else
            printf("%*s%s\n", before, "", cell);
    }
}

void print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY);
    putchar('\n');
}
