#include "worker/format/csv/csv_rows.h"

#include <csv.h>

#include "worker/format/csv/csv_table.h"
#include "worker/format/utf8.h"

struct CsvRows {
    const CsvDialect *dialect;
    const FormatOutput *output;
    CsvTable *table;
    GString *scratch;
};

CsvRows *csv_rows_new(const CsvDialect *dialect, const CsvSettings *settings, const FormatOutput *output)
{
    CsvRows *rows = g_new(CsvRows, 1);
    *rows = (CsvRows){
        .dialect = dialect,
        .output = output,
        .table = csv_table_new(dialect, settings),
        .scratch = g_string_new(NULL),
    };
    return rows;
}

void csv_rows_free(CsvRows *rows)
{
    csv_table_free(rows->table);
    g_string_free(rows->scratch, true);
    g_free(rows);
}

/* Appends a field to a line of CSV, in quotes if it needs them. */
static void append_field(GString *line, const char *text, size_t size, char delimiter)
{
    const char needs_quotes[] = {delimiter, '"', '\r', '\n', '\0'};
    if (!strpbrk(text, needs_quotes)) {
        g_string_append_len(line, text, (gssize)size);
        return;
    }

    /* Given no buffer, csv_write() only measures. */
    size_t start = line->len;
    size_t quoted_size = csv_write(NULL, 0, text, size);
    g_string_set_size(line, start + quoted_size);
    csv_write(line->str + start, quoted_size, text, size);
}

/* Emits a record that has a parse error. Its dead letter needs its text, which the parser has not kept, so the record
 * is written as CSV again. */
static bool emit_rejected_record(CsvRows *rows, const CsvRecord *record, GError **error)
{
    char delimiter = rows->dialect->delimiter;
    GString *line = g_string_truncate(rows->scratch, 0);

    for (unsigned i = 0; i < record->fields->len; i++) {
        if (i > 0)
            g_string_append_c(line, delimiter);
        append_field(line, csv_record_text(record, i), csv_record_field(record, i)->size, delimiter);
    }

    return json_records_end(rows->output->records, line->str, line->len, error);
}

/* Gives the open record a parse error, because a field has `flaw` in it, which PostgreSQL cannot store. */
static void reject_for_encoding(JsonRecords *records, const char *flaw, const CsvColumn *column)
{
    json_records_set_parse_error(records, "has %s in field \"%s\". If the file has another encoding, set encoding",
                                 flaw, column->name);
}

/* Reads the record's field at `index` in its column's notation, and adds it to the open row. */
static bool add_cell(CsvRows *rows, const CsvRecord *record, size_t index, GError **error)
{
    JsonRecords *records = rows->output->records;
    const CsvColumn *column = &rows->table->columns[index];
    Notation notation = rows->dialect->notations[index];
    const CsvField *field = csv_record_field(record, index);
    const char *text = csv_record_text(record, index);
    size_t size = field->size;

    /* A column with no name is mostly padding, and is to exist only if it has a value. */
    if (column->is_unnamed && csv_record_is_blank_at(record, index))
        return true;

    /* This comes before the value is read, because a number or a date would be converted only up to the NUL. */
    if (strlen(text) != size)
        reject_for_encoding(records, "a NUL character", column);

    /* Some programs quote every field, so "" is an empty string only in a column of text. */
    bool is_null = field->is_null || (size == 0 && notation != NOTATION_TEXT);
    JsonKind kind = KIND_NULL;
    if (!is_null)
        kind = text_value_read(notation, &text, &size, rows->scratch);

    if ((kind & KIND_STRING) && !utf8_is_valid(text, size))
        reject_for_encoding(records, "bytes that are not UTF-8", column);

    if (!json_records_begin_field(records, column->name, column->name_size, error))
        return false;
    json_records_set_value(records, kind, text, size);
    return true;
}

/* Skips a row of totals, or fails if the settings do not say what to do with one. */
static bool skip_total(const CsvRows *rows, const CsvRecord *record, GError **error)
{
    if (rows->table->totals == CSV_TOTALS_SKIP)
        return true;

    return fail_setting(error, "totals",
                        "is needed, as skip or keep, since line %" G_GINT64_FORMAT " begins with \"%s\"", record->line,
                        csv_table_leading_text(record));
}

bool csv_rows_add_record(void *context, const CsvRecord *record, GError **error)
{
    CsvRows *rows = context;
    JsonRecords *records = rows->output->records;

    CsvRecordKind kind = csv_table_classify(rows->table, record);
    if (kind == CSV_RECORD_IGNORED)
        return true;
    if (kind == CSV_RECORD_TOTAL)
        return skip_total(rows, record, error);

    format_place_record(rows->output, record->line);
    if (kind == CSV_RECORD_RAGGED)
        json_records_set_parse_error(records, "has %u fields, where its header has %zu", record->fields->len,
                                     rows->table->width);

    size_t cell_count = csv_table_count_cells(rows->table, record);
    for (size_t i = 0; i < cell_count; i++) {
        if (!add_cell(rows, record, i, error))
            return false;
    }

    if (json_records_has_parse_error(records))
        return emit_rejected_record(rows, record, error);

    /* A good row is staged from its cells, and needs no text. */
    return json_records_end(records, NULL, 0, error);
}
