#include "cli/output/query_output.h"

#include <stdio.h>
#include <string.h>

#include "cli/output/print.h"
#include "common/base/error.h"
#include "worker/format/arrow/writer.h"
#include "worker/format/json/raw_json.h"

/* A table's rows must be held back until the widths of its columns are known. So a long result is printed as a series
 * of tables of this many rows, each with its own headings. */
enum { ROWS_IN_TABLE = 1000 };

const char *const QUERY_FORMAT_NAMES[] = {
    [QUERY_FORMAT_TABLE] = "table",
    [QUERY_FORMAT_CSV] = "csv",
    [QUERY_FORMAT_JSONL] = "jsonl",
    [QUERY_FORMAT_ARROW] = "arrow",
    NULL,
};

struct QueryOutput {
    QueryFormat format;
    json_t *columns; /* an array of {name, type}; NULL until they are known */

    json_t *held_rows;      /* for a table: the rows that are not printed yet, each as {column: text} */
    bool has_printed_table; /* for a table */
    ArrowWriter *arrow;     /* for Arrow, once the columns are known */
};

QueryFormat query_output_find_format(const char *name)
{
    for (QueryFormat format = 0; QUERY_FORMAT_NAMES[format]; format++)
        if (strcmp(QUERY_FORMAT_NAMES[format], name) == 0)
            return format;
    g_assert_not_reached();
}

QueryOutput *query_output_new(QueryFormat format)
{
    QueryOutput *output = g_new(QueryOutput, 1);
    *output = (QueryOutput){.format = format, .held_rows = json_array()};
    return output;
}

/* Whether a spreadsheet might run `text` as a formula: it begins with a tab or a carriage return, or its first
 * character after any spaces is one of = + - @. */
static bool looks_like_formula(const char *text)
{
    if (text[0] == '\t' || text[0] == '\r')
        return true;

    char first = text[strspn(text, " ")];
    return first == '=' || first == '+' || first == '-' || first == '@';
}

/* Whether a CSV field must be quoted. An empty text must be, because an empty field with no quotes is a null. Some
 * readers take a semicolon or a tab for the separator. */
static bool needs_csv_quotes(const char *text)
{
    return text[0] == '\0' || strpbrk(text, ",;\t\"\r\n") != NULL;
}

/* Prints one CSV field. `is_string` is false for a value such as a number, which is no formula even if it begins with
 * a minus. */
static void print_csv_field(const char *text, bool is_string)
{
    bool is_formula = is_string && looks_like_formula(text);
    if (!is_formula && !needs_csv_quotes(text)) {
        fputs(text, stdout);
        return;
    }

    g_autoptr(GString) escaped = g_string_new(text);
    g_string_replace(escaped, "\"", "\"\"", 0);

    /* A spreadsheet takes an apostrophe in front to mean that the field is text. */
    if (is_formula)
        g_string_prepend_c(escaped, '\'');
    printf("\"%s\"", escaped->str);
}

/* Prints the line of column names, unless there are no columns. */
static void print_csv_header(const json_t *columns)
{
    size_t count = json_array_size(columns);
    if (count == 0)
        return;

    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            putchar(',');
        print_csv_field(json_text(json_array_get(columns, i), "name"), true);
    }
    putchar('\n');
}

/* Prints one line of CSV. `fields` is {name: the JSON text of its value}. A null or absent value is an empty field. */
static void print_csv_row(const json_t *columns, const json_t *fields)
{
    size_t count = json_array_size(columns);
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            putchar(',');

        const char *name = json_text(json_array_get(columns, i), "name");
        const char *json = json_text(fields, name);
        g_autofree char *text = raw_json_unquote(json);
        if (text) {
            bool is_string = json[0] == '"';
            print_csv_field(text, is_string);
        }
    }
    putchar('\n');
}

/* Prints the rows that are held back as one table, and forgets them. With no rows, it prints the headings alone, unless
 * an earlier table has shown them. */
static void print_held_rows(QueryOutput *output)
{
    bool has_columns = json_array_size(output->columns) > 0;
    bool has_rows = json_array_size(output->held_rows) > 0;
    if (has_columns && (has_rows || !output->has_printed_table)) {
        g_autofree PrintColumn *columns = print_columns_from_names(output->columns);
        print_table(columns, output->held_rows);
    }

    output->has_printed_table = true;
    json_array_clear(output->held_rows);
}

/* Adds a row to the table that is being collected, and prints that table if it is full. `fields` is {name: the JSON
 * text of its value}. */
static void hold_table_row(QueryOutput *output, const json_t *fields)
{
    json_t *row = json_object();
    json_each (column, output->columns) {
        const char *name = json_text(column, "name");
        g_autofree char *text = raw_json_unquote(json_text(fields, name));
        if (text)
            json_object_set_new(row, name, json_string(text));
    }
    json_array_append_new(output->held_rows, row);

    if (json_array_size(output->held_rows) == ROWS_IN_TABLE)
        print_held_rows(output);
}

/* Takes over `columns`, and begins the formats that open with them. */
static void set_columns(QueryOutput *output, json_t *columns)
{
    output->columns = columns;

    if (output->format == QUERY_FORMAT_ARROW)
        output->arrow = arrow_writer_new(columns, stdout);
    else if (output->format == QUERY_FORMAT_CSV)
        print_csv_header(columns);
}

/* Returns a new array with a text column for each of a row's `fields`. */
static json_t *columns_from_fields(const json_t *fields)
{
    json_t *columns = json_array();
    json_each_member (name, value, fields)
        json_array_append_new(columns, json_pack("{ss ss}", "name", name, "type", "text"));
    return columns;
}

/* Prints a row, or holds it back for later. `row` is the text of a JSON object. */
static bool add_row(QueryOutput *output, const char *row, GError **error)
{
    if (output->format == QUERY_FORMAT_JSONL) {
        puts(row);
        return true;
    }

    /* A connector that groups rows itself names no columns, so the fields of its first row are taken for them. */
    json_auto_t *fields = raw_json_split(row);
    if (!output->columns)
        set_columns(output, columns_from_fields(fields));

    if (output->format == QUERY_FORMAT_ARROW)
        return arrow_writer_add(output->arrow, fields, error);

    if (output->format == QUERY_FORMAT_CSV)
        print_csv_row(output->columns, fields);
    else
        hold_table_row(output, fields);
    return true;
}

bool query_output_take_line(void *context, const char *line, GError **error)
{
    QueryOutput *output = context;
    json_auto_t *message = raw_json_split(line);

    if (json_get(message, "columns"))
        set_columns(output, raw_json_parse(message, "columns"));

    const char *row = json_text(message, "row");
    if (row && !add_row(output, row, error))
        return false;

    /* The stream remembers a failed write, so this one check covers them all. It stops the query once a reader such as
     * `head` has closed the pipe. */
    if (ferror(stdout))
        return fail(error, ERROR_PERMANENT, "cannot write to standard output");
    return true;
}

void query_output_close(QueryOutput *output, bool is_whole)
{
    /* An answer with neither columns nor rows must still make a valid Arrow stream. */
    if (is_whole && !output->columns)
        set_columns(output, json_array());

    if (output->format == QUERY_FORMAT_TABLE)
        print_held_rows(output);
    if (output->arrow)
        arrow_writer_close(output->arrow, is_whole);

    json_decref(output->columns);
    json_decref(output->held_rows);
    g_free(output);
}
