/* Tells which records of a CSV file are rows of its table.
 *
 * A file that was saved from a spreadsheet also has titles, blank rows, totals and empty cells that pad it to a
 * rectangle. The file is parsed twice, by csv_survey.h and by csv_rows.h, and both must agree on which
 * records count. */
#pragma once

#include "worker/format/csv/csv_dialect.h"
#include "worker/format/csv/csv_settings.h"

typedef struct {
    char *name; /* for a column that the header leaves unnamed, "column" and its number, as column3 */
    size_t name_size;
    bool is_unnamed;
} CsvColumn;

typedef struct {
    CsvColumn *columns;
    size_t width;
    int64_t header_line;
    CsvTotals totals;
} CsvTable;

typedef enum {
    CSV_RECORD_ROW,
    CSV_RECORD_RAGGED,  /* a row that has too many fields or too few */
    CSV_RECORD_TOTAL,   /* it begins with a word such as "Total", and the settings do not say to keep such rows */
    CSV_RECORD_IGNORED, /* a title, the header, a blank row, or the header again where two files were joined */
} CsvRecordKind;

/* Describes the table of a file in `dialect`. Copies what it needs. */
CsvTable *csv_table_new(const CsvDialect *dialect, const CsvSettings *settings);
void csv_table_free(CsvTable *table);

CsvRecordKind csv_table_classify(const CsvTable *table, const CsvRecord *record);

/* How many of the table's columns the record has a field for. */
static inline size_t csv_table_count_cells(const CsvTable *table, const CsvRecord *record)
{
    return MIN(table->width, record->fields->len);
}

/* Returns the first text in the record, without the blank fields and the spaces before it. It is borrowed. */
const char *csv_table_leading_text(const CsvRecord *record);
