#include "cli/output/print.h"

#include "cli/output/humanize.h"
#include "common/base/json.h"

enum { SPACES_BETWEEN_COLUMNS = 2 };

/* Returns a copy of `text` with a space for each control character. Text from a source must not break the alignment, or
 * send commands to the terminal. */
static char *blank_control_characters(const char *text)
{
    GString *blanked = g_string_new(NULL);
    for (const char *next = text; *next; next = g_utf8_next_char(next)) {
        gunichar character = g_utf8_get_char(next);
        g_string_append_unichar(blanked, g_unichar_iscntrl(character) ? ' ' : character);
    }
    return g_string_free(blanked, false);
}

/* Returns a value as text that is safe in one line of a table. */
static char *format_text_cell(const json_t *value)
{
    g_autofree char *text = json_scalar_text(value);
    if (!text)
        text = json_format(value);
    return blank_control_characters(text);
}

static char *format_time_cell(const json_t *value)
{
    /* A command may put a word in a column of times, as `status` does with "paused". */
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(json_string_value(value), NULL);
    if (!time)
        return format_text_cell(value);
    return g_date_time_format(time, "%F %TZ");
}

/* Returns the text of one cell, newly allocated. `value` is NULL if the row has none. */
static char *format_cell(CellKind kind, const json_t *value)
{
    if (!value)
        return g_strdup("-");

    switch (kind) {
    case CELL_COUNT:
        return humanize_count(json_integer_value(value));
    case CELL_DURATION:
        return humanize_elapsed(json_integer_value(value));
    case CELL_BYTES:
        return humanize_bytes(json_integer_value(value));
    case CELL_TIME:
        return format_time_cell(value);
    default:
        return format_text_cell(value);
    }
}

/* Returns the text of every cell in reading order: the headings, then the cells of the first row, and so on. */
static GPtrArray *format_all_cells(const PrintColumn *columns, const json_t *rows)
{
    GPtrArray *cells = g_ptr_array_new_with_free_func(g_free);
    for (const PrintColumn *column = columns; column->heading; column++)
        g_ptr_array_add(cells, blank_control_characters(column->heading));

    json_each (row, rows)
        for (const PrintColumn *column = columns; column->heading; column++)
            g_ptr_array_add(cells, format_cell(column->kind, json_get(row, column->key)));
    return cells;
}

/* How many places `text` takes on the screen, counting one for each character. */
static int width_of(const char *text)
{
    return (int)g_utf8_strlen(text, -1);
}

/* Prints a cell in a column that is `width` places wide, and then the gap to the next column or the line end. */
static void print_cell(const char *text, CellKind kind, int width, bool is_last_column)
{
    int spaces_before = 0;
    int spaces_after = 0;
    if (kind == CELL_COUNT || kind == CELL_DURATION || kind == CELL_BYTES)
        spaces_before = width - width_of(text);
    else
        spaces_after = width - width_of(text);

    printf("%*s%s", spaces_before, "", text);
    if (is_last_column)
        putchar('\n');
    else
        printf("%*s", spaces_after + SPACES_BETWEEN_COLUMNS, "");
}

void print_table(const PrintColumn *columns, const json_t *rows)
{
    /* There is always at least one column. */
    size_t column_count = 1;
    while (columns[column_count].heading)
        column_count++;

    /* Every cell is formatted before any is printed, because a column is as wide as its widest cell. */
    g_autoptr(GPtrArray) cells = format_all_cells(columns, rows);
    g_autofree int *widths = g_new0(int, column_count);
    for (size_t i = 0; i < cells->len; i++) {
        size_t column = i % column_count;
        int width = width_of(cells->pdata[i]);
        widths[column] = MAX(widths[column], width);
    }

    for (size_t i = 0; i < cells->len; i++) {
        size_t column = i % column_count;
        bool is_last_column = column == column_count - 1;
        print_cell(cells->pdata[i], columns[column].kind, widths[column], is_last_column);
    }
}

PrintColumn *print_columns_from_names(const json_t *named)
{
    size_t count = json_array_size(named);
    PrintColumn *columns = g_new0(PrintColumn, count + 1);
    for (size_t i = 0; i < count; i++) {
        const char *name = json_text(json_array_get(named, i), "name");
        columns[i] = (PrintColumn){.heading = name, .key = name, .kind = CELL_TEXT};
    }
    return columns;
}

void print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY);
    putchar('\n');
}
