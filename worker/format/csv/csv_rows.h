/* From a CSV file's records to rows, given its dialect. */
#pragma once

#include "worker/format/csv/csv_parser.h"
#include "worker/format/json/json_records.h"

/* Learns how each column is to be read; see spelling.h. Borrows its arguments. */
typedef struct CsvSurvey CsvSurvey;

/* `types` is {field or column: type}, for those to which the settings give none. */
CsvSurvey *csv_survey_new(const json_t *settings, const json_t *types, json_t *dialect);
void csv_survey_free(CsvSurvey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvSurvey, csv_survey_free)

/* A CsvHandler. */
bool csv_survey_add(void *survey, const CsvRecord *record, GError **error);
/* Whether all so far is text, or is spelled as PostgreSQL would. The rest can then be read with no survey, since a
 * value that is not merely makes its column text, and loses nothing. */
bool csv_survey_is_plain(const CsvSurvey *survey);
/* Sets the dialect's `readings`. With `is_partial`, for a file of which only the beginning was surveyed, and is plain.
 */
bool csv_survey_conclude(const CsvSurvey *survey, bool is_partial, GError **error);

typedef struct CsvRows CsvRows;

/* Borrows its arguments. `label` and `part` say which file it is; see json_records_place(). */
CsvRows *csv_rows_new(const json_t *settings, const json_t *dialect, JsonRecords *records, const char *label,
                      int64_t part);
void csv_rows_free(CsvRows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvRows, csv_rows_free)

/* A CsvHandler. */
bool csv_rows_add(void *rows, const CsvRecord *record, GError **error);
