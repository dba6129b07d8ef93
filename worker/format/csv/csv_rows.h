/* The second pass over a CSV file, which turns its records into rows once its dialect and notations are known. */
#pragma once

#include "worker/format/csv/csv_dialect.h"
#include "worker/format/csv/csv_settings.h"
#include "worker/format/format.h"

typedef struct CsvRows CsvRows;

/* Prepares to give `output` the rows of a file in `dialect`, which must have its notations. Borrows both. */
CsvRows *csv_rows_new(const CsvDialect *dialect, const CsvSettings *settings, const FormatOutput *output);
void csv_rows_free(CsvRows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvRows, csv_rows_free)

/* Emits one record as a row, unless it is no part of the table. This is a CsvRecordHandler, whose `context` is a
 * CsvRows.
 *
 * A record that is ragged, or has text that PostgreSQL cannot store, is emitted with a parse error. Fails if the batch
 * refuses the row, or with a config error if the record may be a total and the setting `totals` is not given. */
bool csv_rows_add_record(void *context, const CsvRecord *record, GError **error);
