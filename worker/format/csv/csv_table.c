#include "worker/format/csv/csv_table.h"

/* What the first cell of a row of totals may say, in any letter case, and with or without a colon. */
static const char *const WORDS_FOR_TOTAL[] = {"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt"};

CsvTable *csv_table_new(const CsvDialect *dialect, const CsvSettings *settings)
{
    CsvTable *table = g_new(CsvTable, 1);
    *table = (CsvTable){
        .columns = g_new(CsvColumn, dialect->names->len),
        .width = dialect->names->len,
        .header_line = dialect->header_line,
        .totals = settings->totals,
    };

    for (size_t i = 0; i < table->width; i++) {
        const char *name = dialect->names->pdata[i];
        CsvColumn *column = &table->columns[i];
        column->is_unnamed = *name == '\0';
        if (column->is_unnamed)
            column->name = g_strdup_printf("column%zu", i + 1);
        else
            column->name = g_strdup(name);
        column->name_size = strlen(column->name);
    }
    return table;
}

void csv_table_free(CsvTable *table)
{
    for (size_t i = 0; i < table->width; i++)
        g_free(table->columns[i].name);
    g_free(table->columns);
    g_free(table);
}

/* Whether every field from the one at `first` on is blank. That is true if there are none. */
static bool is_blank_from(const CsvRecord *record, size_t first)
{
    for (size_t i = first; i < record->fields->len; i++) {
        if (!csv_record_is_blank_at(record, i))
            return false;
    }
    return true;
}

static bool is_blank_row(const CsvRecord *record)
{
    /* The parser gives a single empty field only for "", which is a value in a file of one column. */
    if (record->fields->len == 1 && csv_record_field(record, 0)->size == 0)
        return false;
    return is_blank_from(record, 0);
}

/* Whether the record is the header again. In a table of one column it could as well be a value, and counts as one. */
static bool repeats_header(const CsvTable *table, const CsvRecord *record)
{
    if (table->width == 1 || record->fields->len != table->width)
        return false;

    for (size_t i = 0; i < table->width; i++) {
        if (g_ascii_strcasecmp(csv_record_text(record, i), table->columns[i].name) != 0)
            return false;
    }
    return true;
}

/* Whether the record lacks a field for a named column, or has a value beyond the last column. Other differences of
 * width mean nothing, because spreadsheets pad both rows and the header with empty fields. */
static bool is_ragged(const CsvTable *table, const CsvRecord *record)
{
    for (size_t i = record->fields->len; i < table->width; i++) {
        if (!table->columns[i].is_unnamed)
            return true;
    }
    return !is_blank_from(record, table->width);
}

const char *csv_table_leading_text(const CsvRecord *record)
{
    size_t index = 0;
    while (index + 1 < record->fields->len && csv_record_is_blank_at(record, index))
        index++;

    const char *text = csv_record_text(record, index);
    return text + strspn(text, " ");
}

static bool is_word_for_total(const char *text)
{
    /* Most rows begin with a number, and need no comparison. */
    if (!g_ascii_isalpha(*text))
        return false;

    for (size_t i = 0; i < G_N_ELEMENTS(WORDS_FOR_TOTAL); i++) {
        size_t length = strlen(WORDS_FOR_TOTAL[i]);
        if (g_ascii_strncasecmp(text, WORDS_FOR_TOTAL[i], length) != 0)
            continue;

        const char *rest = text + length;
        if (rest[strspn(rest, ": ")] == '\0')
            return true;
    }
    return false;
}

CsvRecordKind csv_table_classify(const CsvTable *table, const CsvRecord *record)
{
    if (record->line <= table->header_line || is_blank_row(record) || repeats_header(table, record))
        return CSV_RECORD_IGNORED;

    /* A table of one column has no room for a sum beside the word. */
    if (table->width > 1 && table->totals != CSV_TOTALS_KEEP && is_word_for_total(csv_table_leading_text(record)))
        return CSV_RECORD_TOTAL;

    if (is_ragged(table, record))
        return CSV_RECORD_RAGGED;
    return CSV_RECORD_ROW;
}
