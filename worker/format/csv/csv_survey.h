/* The first pass over a CSV file, which finds the notation of each column. column_survey.h explains how one column is
 * judged. This module gives each column its values, and lets the columns learn from each other. */
#pragma once

#include "worker/format/csv/csv_dialect.h"
#include "worker/format/csv/csv_settings.h"
#include "worker/format/format.h"

typedef struct CsvSurvey CsvSurvey;

/* Starts the survey of a file in `dialect`. `input` supplies the types that columns are known to have. */
CsvSurvey *csv_survey_new(const CsvDialect *dialect, const CsvSettings *settings, const FormatInput *input);
void csv_survey_free(CsvSurvey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvSurvey, csv_survey_free)

/* Learns from one record. This is a CsvRecordHandler, whose `context` is a CsvSurvey. It never stops the parser. */
bool csv_survey_add_record(void *context, const CsvRecord *record, GError **error);

/* For a survey that has seen the whole file, returns the notation of each column in a new array. A column whose
 * notation is in doubt is a config error about the setting that would decide it. */
Notation *csv_survey_conclude(const CsvSurvey *survey, GError **error);

/* For a survey that has seen only the file's beginning, returns notations that are safe for the rest in a new array, or
 * NULL if the whole file must be surveyed.
 *
 * There are such notations if every column so far is text, or is spelled as PostgreSQL spells it. A later value that
 * is spelled otherwise then merely makes its column text, which loses nothing. */
Notation *csv_survey_conclude_early(const CsvSurvey *survey);
