#include "worker/format/csv/csv_survey.h"

#include "worker/format/column_survey.h"
#include "worker/format/csv/csv_table.h"

struct CsvSurvey {
    CsvTable *table;
    ColumnSurvey *columns; /* one for each column of `table` */
    CsvSettings settings;
    char delimiter;
    GString *scratch;
};

CsvSurvey *csv_survey_new(const CsvDialect *dialect, const CsvSettings *settings, const FormatInput *input)
{
    CsvTable *table = csv_table_new(dialect, settings);
    CsvSurvey *survey = g_new(CsvSurvey, 1);
    *survey = (CsvSurvey){
        .table = table,
        .columns = g_new(ColumnSurvey, table->width),
        .settings = *settings,
        .delimiter = dialect->delimiter,
        .scratch = g_string_new(NULL),
    };

    for (size_t i = 0; i < table->width; i++) {
        const char *type =
            known_columns_find_type(&input->known_columns, input->settings, input->collection, table->columns[i].name);
        column_survey_init(&survey->columns[i], type);
    }
    return survey;
}

void csv_survey_free(CsvSurvey *survey)
{
    for (size_t i = 0; i < survey->table->width; i++)
        column_survey_clear(&survey->columns[i]);
    g_free(survey->columns);
    csv_table_free(survey->table);
    g_string_free(survey->scratch, true);
    g_free(survey);
}

bool csv_survey_add_record(void *context, const CsvRecord *record, GError **error)
{
    CsvSurvey *survey = context;

    /* The values of a ragged row may stand in the wrong columns, and the word "Total" would make its column text. */
    if (csv_table_classify(survey->table, record) != CSV_RECORD_ROW)
        return true;

    size_t cell_count = csv_table_count_cells(survey->table, record);
    for (size_t i = 0; i < cell_count; i++)
        column_survey_add(&survey->columns[i], csv_record_text(record, i), record->line, survey->scratch);
    return true;
}

/* Gathers what the settings and all columns together say about the file's numbers and dates. */
static FileConventions find_conventions(const CsvSurvey *survey)
{
    FileConventions conventions = {
        .decimal_setting = survey->settings.decimal,
        .dates_setting = survey->settings.dates,
        .is_comma_delimited = survey->delimiter == ',',
    };

    /* A proof counts only if no other value of the same column contradicts it. */
    for (size_t i = 0; i < survey->table->width; i++)
        conventions.proven |= survey->columns[i].proven & ~survey->columns[i].refuted;
    return conventions;
}

Notation *csv_survey_conclude(const CsvSurvey *survey, GError **error)
{
    FileConventions conventions = find_conventions(survey);
    g_autofree Notation *notations = g_new(Notation, survey->table->width);

    for (size_t i = 0; i < survey->table->width; i++) {
        const char *name = survey->table->columns[i].name;
        if (!column_survey_conclude(&survey->columns[i], &conventions, name, &notations[i], error))
            return NULL;
    }
    return g_steal_pointer(&notations);
}

Notation *csv_survey_conclude_early(const CsvSurvey *survey)
{
    /* NOTATION_PLAIN would take a later 1.250 for a fraction. That is safe only in a file of decimal points. */
    FileConventions conventions = find_conventions(survey);
    if (!conventions.is_comma_delimited && !(conventions.proven & NOTATION_BIT(NOTATION_DECIMAL_POINT)))
        return NULL;

    g_autofree Notation *notations = csv_survey_conclude(survey, NULL);
    if (!notations)
        return NULL;

    for (size_t i = 0; i < survey->table->width; i++) {
        const ColumnSurvey *column = &survey->columns[i];

        /* A column that has been blank so far may yet be written in any notation. */
        if (!column->has_values && column->declared != DECLARED_TEXT)
            return NULL;

        if (notations[i] == NOTATION_TEXT)
            continue;
        if (column->has_unplain_value)
            return NULL;
        notations[i] = NOTATION_PLAIN;
    }
    return g_steal_pointer(&notations);
}
