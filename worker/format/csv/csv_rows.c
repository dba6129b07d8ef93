#include "worker/format/csv/csv_rows.h"

#include <csv.h>

#include "common/config/route_settings.h"
#include "worker/format/text_value.h"

/* What both passes over a file go by. */
typedef struct {
    size_t width;
    int64_t header_line;
    char **names;
    bool *is_unnamed;
    const char *totals; /* the setting */
    GString *scratch;
} Shape;

struct CsvSurvey {
    Shape shape;
    const json_t *settings;
    json_t *dialect;
    Survey *columns;
};

struct CsvRows {
    Shape shape;
    char delimiter;
    Reading *readings;
    JsonRecords *records;
    const char *label;
    int64_t part;
};

static Shape shape_of(const json_t *settings, const json_t *dialect)
{
    size_t width = json_array_size(json_get(dialect, "names"));
    Shape shape = {width,
                   json_int(dialect, "header"),
                   g_new0(char *, width + 1),
                   g_new(bool, width),
                   json_text(settings, "totals") ?: "",
                   g_string_new(NULL)};
    json_each (name, json_get(dialect, "names")) {
        shape.is_unnamed[name_index] = !json_string_length(name);
        shape.names[name_index] =
            json_string_length(name) ? g_strdup(json_string_value(name)) : g_strdup_printf("column%zu", name_index + 1);
    }
    return shape;
}

static void shape_clear(const Shape *shape)
{
    g_strfreev(shape->names);
    g_free(shape->is_unnamed);
    g_string_free(shape->scratch, true);
}

static bool is_empty(const CsvRecord *record, size_t index)
{
    return strspn(csv_text(record, index), " \t") == csv_field(record, index)->size;
}

/* Not the header, nor what is above it, nor a blank row, nor the header again where two files were joined. */
static bool is_data(const Shape *shape, const CsvRecord *record)
{
    bool is_blank = record->fields->len > 1 || csv_field(record, 0)->size,
         is_header = shape->width > 1 && record->fields->len == shape->width;
    for (unsigned i = 0; i < record->fields->len && (is_blank || is_header); i++) {
        is_blank &= is_empty(record, i);
        is_header = is_header && g_ascii_strcasecmp(csv_text(record, i), shape->names[i]) == 0;
    }
    return record->line > shape->header_line && !is_blank && !is_header;
}

/* Spreadsheets pad rows with empty fields, and the header too. */
static bool is_ragged(const Shape *shape, const CsvRecord *record)
{
    for (size_t i = MIN(shape->width, record->fields->len); i < MAX(shape->width, record->fields->len); i++)
        if (i < shape->width ? !shape->is_unnamed[i] : !is_empty(record, i))
            return true;
    return false;
}

/* Of its first cell that has any. */
static const char *first_text(const CsvRecord *record)
{
    size_t index = 0;
    while (index + 1 < record->fields->len && is_empty(record, index))
        index++;
    return csv_text(record, index) + strspn(csv_text(record, index), " ");
}

static bool may_be_total(const Shape *shape, const CsvRecord *record)
{
    static const char *const WORDS[] = {"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt"};
    const char *first = first_text(record);
    for (size_t i = 0; g_ascii_isalpha(*first) && i < G_N_ELEMENTS(WORDS); i++)
        if (g_ascii_strncasecmp(first, WORDS[i], strlen(WORDS[i])) == 0 &&
            !first[strlen(WORDS[i]) + strspn(first + strlen(WORDS[i]), ": ")])
            return shape->width > 1 && strcmp(shape->totals, "keep") != 0;
    return false;
}

static Declared judge_type(const char *type)
{
    static const char NUMBERS[] =
        "^((small|big)?int(eger|\\d)?|numeric|decimal|real|float\\d?|double precision)\\b[^[]*$";
    if (g_regex_match_simple("^(date|timestamp)[^[]*$", type, G_REGEX_CASELESS, 0))
        return DECLARED_DATE;
    return g_regex_match_simple(NUMBERS, type, G_REGEX_CASELESS, 0) ? DECLARED_NUMBER : DECLARED_TEXT;
}

CsvSurvey *csv_survey_new(const json_t *settings, const json_t *types, json_t *dialect)
{
    CsvSurvey *survey = g_new(CsvSurvey, 1);
    *survey = (CsvSurvey){shape_of(settings, dialect), settings, dialect};
    survey->columns = g_new0(Survey, survey->shape.width);
    for (size_t i = 0; i < survey->shape.width; i++) {
        const char *name = survey->shape.names[i];
        g_autofree char *column = field_column_name(settings, name);
        const char *settled = json_text(types, name) ?: json_text(types, column);
        const char *type = json_text(json_get(json_get(settings, "columns"), name), "type") ?: settled;
        survey->columns[i].declared = type ? judge_type(type) : DECLARED_NOT;
    }
    return survey;
}

void csv_survey_free(CsvSurvey *survey)
{
    for (size_t i = 0; i < survey->shape.width; i++)
        g_free(survey->columns[i].example);
    g_free(survey->columns);
    shape_clear(&survey->shape);
    g_free(survey);
}

bool csv_survey_add(void *context, const CsvRecord *record, GError **error)
{
    const CsvSurvey *survey = context;
    if (!is_data(&survey->shape, record) || is_ragged(&survey->shape, record) || may_be_total(&survey->shape, record))
        return true;
    for (size_t i = 0; i < MIN(survey->shape.width, record->fields->len); i++)
        survey_add(&survey->columns[i], csv_text(record, i), record->line, survey->shape.scratch);
    return true;
}

static Conventions find_conventions(const CsvSurvey *survey)
{
    const json_t *settings = survey->settings;
    Conventions conventions = {
        !json_get(settings, "decimal")           ? READ_PLAIN
        : json_text_is(settings, "decimal", ",") ? READ_COMMA
                                                 : READ_POINT,
        !json_get(settings, "dates")                   ? READ_PLAIN
        : json_text_is(settings, "dates", "day_first") ? READ_DAY_FIRST
                                                       : READ_MONTH_FIRST,
        .points_are_usual = json_text_is(survey->dialect, "delimiter", ","),
    };
    for (size_t i = 0; i < survey->shape.width; i++)
        conventions.proven |= survey->columns[i].proven & ~survey->columns[i].refuted;
    return conventions;
}

bool csv_survey_is_plain(const CsvSurvey *survey)
{
    Conventions conventions = find_conventions(survey);
    bool is_plain = conventions.points_are_usual || conventions.proven & 1U << READ_POINT;
    for (size_t i = 0; i < survey->shape.width; i++) {
        Reading reading;
        is_plain &= (survey->columns[i].has_values || survey->columns[i].declared == DECLARED_TEXT) &&
                    survey_conclude(&survey->columns[i], &conventions, &reading, NULL) &&
                    (reading == READ_TEXT || !survey->columns[i].is_unplain);
    }
    return is_plain;
}

bool csv_survey_conclude(const CsvSurvey *survey, bool is_partial, GError **error)
{
    Conventions conventions = find_conventions(survey);
    json_auto_t *readings = json_array();
    for (size_t i = 0; i < survey->shape.width; i++) {
        const Survey *column = &survey->columns[i];
        g_autoptr(GError) doubt = NULL;
        Reading reading;
        if (!survey_conclude(column, &conventions, &reading, &doubt))
            return fail_setting(error, error_setting(doubt),
                                "%s: line %" G_GINT64_FORMAT " has \"%s\" for %s. Or declare that column as text",
                                doubt->message, column->example_line, column->example, survey->shape.names[i]);
        json_array_append_new(readings, json_integer(is_partial && reading != READ_TEXT ? READ_PLAIN : reading));
    }
    return json_object_set(survey->dialect, "readings", readings) == 0;
}

CsvRows *csv_rows_new(const json_t *settings, const json_t *dialect, JsonRecords *records, const char *label,
                      int64_t part)
{
    CsvRows *rows = g_new(CsvRows, 1);
    *rows = (CsvRows){shape_of(settings, dialect), *json_text(dialect, "delimiter"), NULL, records, label, part};
    rows->readings = g_new0(Reading, rows->shape.width);
    json_each (reading, json_get(dialect, "readings"))
        rows->readings[reading_index] = (Reading)json_integer_value(reading);
    return rows;
}

void csv_rows_free(CsvRows *rows)
{
    shape_clear(&rows->shape);
    g_free(rows->readings);
    g_free(rows);
}

/* Ends a faulty record, with its text as CSV again. */
static bool end_fault(const CsvRows *rows, const CsvRecord *record, GError **error)
{
    GString *line = g_string_truncate(rows->shape.scratch, 0);
    for (unsigned i = 0; i < record->fields->len; i++) {
        const char *text = csv_text(record, i);
        size_t size = csv_field(record, i)->size, start = g_string_append_len(line, &rows->delimiter, i > 0)->len;
        if (strcspn(text, (char[]){rows->delimiter, '"', '\r', '\n', '\0'}) == strlen(text))
            g_string_append_len(line, text, (gssize)size);
        else
            csv_write(g_string_set_size(line, start + csv_write(NULL, 0, text, size))->str + start, SIZE_MAX, text,
                      size);
    }
    return json_records_end(rows->records, line->str, line->len, error);
}

static void check_text(const CsvRows *rows, const char *name, const char *text, size_t size)
{
    if (!text_is_utf8(text, size) || memchr(text, '\0', size))
        json_records_fault(rows->records, "has %s in field \"%s\". If the file has another encoding, set encoding",
                           memchr(text, '\0', size) ? "a NUL character" : "bytes that are not UTF-8", name);
}

bool csv_rows_add(void *context, const CsvRecord *record, GError **error)
{
    const CsvRows *rows = context;
    const Shape *shape = &rows->shape;
    if (!is_data(shape, record))
        return true;
    if (may_be_total(shape, record))
        return *shape->totals ||
               fail_setting(error, "totals",
                            "is needed, as skip or keep, since line %" G_GINT64_FORMAT " begins with \"%s\"",
                            record->line, first_text(record));
    json_records_place(rows->records, rows->label, ROW_NUMBER(rows->part, record->line));
    if (is_ragged(shape, record))
        json_records_fault(rows->records, "has %u fields, where its header has %zu", record->fields->len, shape->width);
    for (size_t i = 0; i < MIN(shape->width, record->fields->len); i++) {
        const char *text = csv_text(record, i);
        size_t size = csv_field(record, i)->size;
        if (shape->is_unnamed[i] && is_empty(record, i))
            continue;
        /* Some programs quote every field, so "" says nothing against a column of numbers. */
        bool is_null = csv_field(record, i)->is_null || (!size && rows->readings[i] != READ_TEXT);
        JsonKind kind = is_null ? KIND_NULL : spelling_read(rows->readings[i], &text, &size, shape->scratch);
        if (kind & KIND_STRING || strlen(text) != size)
            check_text(rows, shape->names[i], text, size);
        if (!json_records_name(rows->records, shape->names[i], strlen(shape->names[i]), error))
            return false;
        json_records_value(rows->records, kind, text, size);
    }
    return json_records_is_faulty(rows->records) ? end_fault(rows, record, error)
                                                 : json_records_end(rows->records, NULL, 0, error);
}
