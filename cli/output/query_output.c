#include "cli/output/query_output.h"

#include "cli/output/print.h"
#include "common/base/error.h"
#include "worker/format/arrow/writer.h"
#include "worker/format/json/raw_json.h"

#include <stdio.h>
#include <string.h>

enum { TABLE_ROWS = 1000 }; /* under one heading, since its widths must be known first */

struct Output {
    char format; /* its first letter */
    json_t *columns, *rows;
    ArrowWriter *arrow;
    bool has_heading;
};

Output *output_new(const char *format)
{
    return g_memdup2(&(Output){*format, .rows = json_array()}, sizeof(Output));
}

/* A spreadsheet would run text that begins like a formula, and takes an apostrophe to mean that it is text. */
static void print_csv_field(const char *json, bool is_first)
{
    g_autofree char *text = raw_json_unquote(json);
    fputs(is_first ? "" : ",", stdout);
    if (!text)
        return;
    bool is_formula = *json == '"' && *text &&
                      (strchr("\t\r", *text) || (text[strspn(text, " ")] && strchr("=+-@", text[strspn(text, " ")])));
    if (!is_formula && *text && !strpbrk(text, ",;\t\"\r\n")) {
        fputs(text, stdout);
        return;
    }
    g_autoptr(GString) doubled = g_string_new(text);
    g_string_replace(doubled, "\"", "\"\"", 0);
    printf("\"%s%s\"", is_formula ? "'" : "", doubled->str);
}

static void print_rows(Output *output)
{
    g_autofree PrintColumn *printed = g_new0(PrintColumn, json_array_size(output->columns) + 1);
    json_each (column, output->columns)
        printed[column_index] = (PrintColumn){json_text(column, "name"), json_text(column, "name")};
    if (printed->heading && (json_array_size(output->rows) || !output->has_heading))
        print_table(printed, output->rows);
    output->has_heading = true;
    json_array_clear(output->rows);
}

static void begin(Output *output, json_t *columns)
{
    output->columns = columns;
    output->arrow = output->format == 'a' ? arrow_writer_new(columns, stdout) : NULL;
    json_each (column, output->format == 'c' ? columns : NULL) {
        g_autofree char *name = json_format(json_get(column, "name"));
        print_csv_field(name, !column_index);
    }
    fputs(output->format == 'c' && json_array_size(columns) ? "\n" : "", stdout);
}

/* A connector that groups rows itself names no columns, so its first row's fields are taken for them. */
static json_t *guess_columns(const json_t *members)
{
    json_t *columns = json_array();
    json_each_member (name, text, members)
        json_array_append_new(columns, json_pack("{ss ss}", "name", name, "type", "text"));
    return columns;
}

static bool add_row(Output *output, const char *text, GError **error)
{
    if (output->format == 'j')
        return puts(text) >= 0;
    json_auto_t *members = raw_json_split(text);
    if (!output->columns)
        begin(output, guess_columns(members));
    if (output->format == 'a')
        return arrow_writer_add(output->arrow, members, error);
    json_auto_t *row = json_object();
    json_each (column, output->columns) {
        const char *name = json_text(column, "name");
        g_autofree char *value = output->format == 't' ? raw_json_unquote(json_text(members, name)) : NULL;
        json_object_set_new(row, name, json_string(value));
        if (output->format == 'c')
            print_csv_field(json_text(members, name), !column_index);
    }
    if (output->format == 'c')
        putchar('\n');
    else if (json_array_append(output->rows, row) == 0 && json_array_size(output->rows) == TABLE_ROWS)
        print_rows(output);
    return true;
}

bool output_take(void *context, const char *line, GError **error)
{
    Output *output = context;
    json_auto_t *message = raw_json_split(line);
    if (json_get(message, "columns"))
        begin(output, raw_json_parse(message, "columns"));
    if (json_get(message, "row") && !add_row(output, json_text(message, "row"), error) && *error)
        return false;
    return !ferror(stdout) || fail(error, ERROR_PERMANENT, "cannot write to standard output");
}

void output_close(Output *output, bool is_whole)
{
    if (!output->columns && is_whole)
        begin(output, json_array());
    if (output->format == 't')
        print_rows(output);
    if (output->arrow)
        arrow_writer_close(output->arrow, is_whole);
    json_decref(output->columns);
    json_decref(output->rows);
    g_free(output);
}
