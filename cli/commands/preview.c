/* tidemark preview: shows what a few of a collection's rows would become, and stores nothing.
 *
 * The method collection.preview returns `read`, the number of rows read, and `tables`, with these for each table:
 *
 *     table     its name
 *     columns   [{name, type}]
 *     rows      for each row, an array of its values as text, in the order of `columns`
 *     lines     for each row, the text of a JSON object
 *     skipped   how many rows were not for this table
 *     rejected  the rows that would become dead letters */
#include "cli/commands/commands.h"
#include "cli/output/dead_letter_report.h"

/* With its quotes escaped, this much still fits in a request to a coordinator. */
enum { MAX_RECORD_BYTES = 2 << 20 };

/* Prints one table's preview as a JSON object. The text of its rows is spliced in and never parsed, since parsing would
 * round their numbers. */
static void print_table_as_json(const json_t *table)
{
    g_autofree char *rows = json_join(json_get(table, "lines"), ",\n");
    printf("{\"rows\":[\n%s],\n", rows);

    fputs("\"rejected\":", stdout);
    dead_letter_report_print_json(json_get(table, "rejected"));

    json_auto_t *other_members = json_object();
    json_object_set(other_members, "table", json_get(table, "table"));
    json_object_set(other_members, "columns", json_get(table, "columns"));
    json_object_set(other_members, "skipped", json_get(table, "skipped"));

    /* Without its opening brace, the text of the other members continues and closes the object. */
    g_autofree char *other_text = json_format(other_members);
    printf(",\n%s", other_text + strlen("{"));
}

static void print_preview_as_json(const json_t *preview)
{
    const char *separator = "\n";

    putchar('[');
    json_each (table, json_get(preview, "tables")) {
        fputs(separator, stdout);
        print_table_as_json(table);
        separator = ",\n";
    }
    puts("]");
}

/* Returns a new row for print_table() that shows each column's type. */
static json_t *row_of_types(const json_t *columns)
{
    json_t *row = json_object();
    json_each (column, columns)
        json_object_set(row, json_text(column, "name"), json_get(column, "type"));
    return row;
}

/* Returns a new row for print_table(), from an array of values in the order of `columns`. */
static json_t *row_of_values(const json_t *columns, const json_t *values)
{
    json_t *row = json_object();
    for (size_t i = 0; i < json_array_size(values); i++) {
        const char *name = json_text(json_array_get(columns, i), "name");
        json_object_set(row, name, json_array_get(values, i));
    }
    return row;
}

/* Prints the rows that one table would get, under the names and types of its columns. */
static void print_accepted_rows(const json_t *table)
{
    /* A JSON source that gave no rows has no columns. */
    const json_t *columns = json_get(table, "columns");
    if (json_array_size(columns) == 0)
        return;

    json_auto_t *rows = json_array();
    json_array_append_new(rows, row_of_types(columns));
    json_each (values, json_get(table, "rows"))
        json_array_append_new(rows, row_of_values(columns, values));

    g_autofree PrintColumn *print_columns = print_columns_from_names(columns);
    print_table(print_columns, rows);
}

/* Prints one table's preview for people: a line of counts, the rows that it would get, and those it would reject. */
static void print_table_as_text(const json_t *table, int64_t rows_read)
{
    const json_t *rejected = json_get(table, "rejected");
    size_t rejected_count = json_array_size(rejected);
    printf("%s: of %" G_GINT64_FORMAT " rows read, %" G_GINT64_FORMAT " skipped, %zu rejected\n",
           json_text(table, "table"), rows_read, json_int(table, "skipped"), rejected_count);

    print_accepted_rows(table);
    if (rejected_count > 0)
        dead_letter_report_print_previewed(rejected);
}

static void print_preview_as_text(const json_t *preview)
{
    const char *separator = "";
    json_each (table, json_get(preview, "tables")) {
        fputs(separator, stdout);

        /* The tables of a set are each read by themselves. */
        const json_t *read = json_get(table, "read") ?: json_get(preview, "read");
        print_table_as_text(table, json_integer_value(read));
        separator = "\n";
    }

    if (json_flag(preview, "has_more"))
        printf("\nThese are the first of %" G_GINT64_FORMAT
               " tables. Once the set has run, preview another as NAME.TABLE.\n",
               json_int(preview, "matched"));
}

/* Returns the text of the file of --record as a new JSON string, without any byte-order mark. */
static json_t *read_records(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    size_t size;
    g_autoptr(GError) problem = NULL;
    if (!g_file_get_contents(path, &text, &size, &problem)) {
        error_set(error, ERROR_CONFIG, "--record cannot be read: %s", problem->message);
        return NULL;
    }
    if (size == 0 || size > MAX_RECORD_BYTES || !g_utf8_validate_len(text, size, NULL)) {
        error_set(error, ERROR_CONFIG, "--record must be a file of JSON in UTF-8, of at most %d MiB",
                  MAX_RECORD_BYTES >> 20);
        return NULL;
    }

    static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
    size_t start = g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    return json_string(text + start);
}

static bool execute_preview(Invocation *invocation, GError **error)
{
    const char *records_path = json_text(invocation->options, "record");
    json_auto_t *records = records_path ? read_records(records_path, error) : NULL;
    if (records_path && !records)
        return false;

    const char *name = invocation_arg(invocation, 0);
    json_t *params = invocation_open_collection(invocation, name, error);
    if (!params)
        return false;
    invocation_copy_option(invocation, "limit", params);
    if (records)
        json_object_set(params, "records", records);

    json_auto_t *preview = invocation_call(invocation, "collection.preview", params, error);
    if (!preview)
        return fail_in_collection(error, name);

    if (invocation_wants_json(invocation))
        print_preview_as_json(preview);
    else
        print_preview_as_text(preview);
    return true;
}

static const Setting PREVIEW_OPTIONS[] = {
    OPTION_FILE,
    {.name = "limit",
     .type = SETTING_INTEGER,
     .default_value = "20",
     .min = 1,
     .max = 10000,
     .help = "How many rows to read."},
    {.name = "record",
     .type = SETTING_TEXT,
     .help = "A file of JSON records to take in place of the source's: one object, an array, or one on each line."},
    OPTION_JSON,
    {},
};

const Command PREVIEW_COMMAND = {
    .name = "preview",
    .usage = "COLLECTION",
    .help = "Reads a few rows, and shows what they would become. Stores nothing.",
    .options = PREVIEW_OPTIONS,
    .min_args = 1,
    .max_args = 1,
    .run = execute_preview,
};
