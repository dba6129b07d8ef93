#include "worker/format/column_survey.h"

#include <arpa/inet.h>
#include <string.h>

enum {
    NUMBER_NOTATIONS = NOTATION_BIT(NOTATION_DECIMAL_POINT) | NOTATION_BIT(NOTATION_DECIMAL_COMMA),
    DATE_NOTATIONS = NOTATION_BIT(NOTATION_DAY_FIRST) | NOTATION_BIT(NOTATION_MONTH_FIRST),
    SURVEYED_NOTATIONS = NOTATION_BIT(NOTATION_BOOLEAN) | NUMBER_NOTATIONS | DATE_NOTATIONS,
};

/* Two notations that may both read one value, with different results. */
typedef struct {
    Notation first;
    Notation second;
    bool proof_needs_fraction; /* 1,234,567 might be a list of numbers, so it proves nothing about decimal points */
} Rivals;

static const Rivals NUMBER_RIVALS = {
    .first = NOTATION_DECIMAL_POINT,
    .second = NOTATION_DECIMAL_COMMA,
    .proof_needs_fraction = true,
};

static const Rivals DATE_RIVALS = {
    .first = NOTATION_DAY_FIRST,
    .second = NOTATION_MONTH_FIRST,
};

/* Names of PostgreSQL types. Neither pattern matches an array, whose name has a bracket. */
static const char DATE_TYPES[] = "^(date|timestamp)[^[]*$";
static const char NUMBER_TYPES[] =
    "^((small|big)?int(eger|\\d)?|numeric|decimal|real|float\\d?|double precision)\\b[^[]*$";

static DeclaredType classify_type(const char *type)
{
    if (!type)
        return DECLARED_NOTHING;
    if (g_regex_match_simple(DATE_TYPES, type, G_REGEX_CASELESS, 0))
        return DECLARED_DATE;
    if (g_regex_match_simple(NUMBER_TYPES, type, G_REGEX_CASELESS, 0))
        return DECLARED_NUMBER;
    return DECLARED_TEXT;
}

void column_survey_init(ColumnSurvey *survey, const char *type)
{
    *survey = (ColumnSurvey){.declared = classify_type(type)};
}

void column_survey_clear(ColumnSurvey *survey)
{
    g_clear_pointer(&survey->example, g_free);
}

static bool set_has(NotationSet set, Notation notation)
{
    return set & NOTATION_BIT(notation);
}

static bool may_be_numbers(const ColumnSurvey *survey)
{
    return survey->declared != DECLARED_DATE && (NUMBER_NOTATIONS & ~survey->refuted);
}

static bool may_be_dates(const ColumnSurvey *survey)
{
    return survey->declared != DECLARED_NUMBER && (DATE_NOTATIONS & ~survey->refuted);
}

static bool may_be_booleans(const ColumnSurvey *survey)
{
    return !set_has(survey->refuted, NOTATION_BOOLEAN);
}

static void keep_example(ColumnSurvey *survey, const char *text, int64_t line)
{
    g_free(survey->example);
    survey->example = g_strdup(text);
    survey->example_line = line;
}

/* Tries a value in two rival notations, and returns those that can read it. Notes in the survey whether the value is
 * ambiguous, or proves one of them. */
static NotationSet try_rivals(ColumnSurvey *survey, const Rivals *rivals, const char *text, int64_t line,
                              GString *scratch)
{
    g_autofree char *as_first = NULL;
    if (text_value_convert(rivals->first, text, scratch) != KIND_STRING)
        as_first = g_strdup(scratch->str);

    const char *as_second = NULL;
    if (text_value_convert(rivals->second, text, scratch) != KIND_STRING)
        as_second = scratch->str;

    if (!as_first && !as_second)
        return 0;

    if (as_first && as_second) {
        if (!survey->has_ambiguous_value && strcmp(as_first, as_second) != 0) {
            survey->has_ambiguous_value = true;
            keep_example(survey, text, line);
        }
        return NOTATION_BIT(rivals->first) | NOTATION_BIT(rivals->second);
    }

    /* Exactly one of the two can read the value. */
    Notation notation = rivals->first;
    const char *converted = as_first;
    if (as_second) {
        notation = rivals->second;
        converted = as_second;
    }

    if (!rivals->proof_needs_fraction || strchr(converted, '.')) {
        survey->proven |= NOTATION_BIT(notation);
        if (!survey->example)
            keep_example(survey, text, line);
    }
    return NOTATION_BIT(notation);
}

/* For a value that the notations in `fitting` read as a number, notes the signs that it may be something else. */
static void note_number_shape(ColumnSurvey *survey, const char *text, NotationSet fitting)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(text));

    struct in_addr address;
    if (inet_pton(AF_INET, trimmed, &address) != 1)
        survey->has_number_unlike_address = true;

    bool has_comma = strchr(text, ',') != NULL;
    if (has_comma)
        survey->has_comma = true;

    bool has_unusual_mark = trimmed[strspn(trimmed, "0123456789-+,.eE")] != '\0';
    bool is_grouped_by_points_alone = fitting == NOTATION_BIT(NOTATION_DECIMAL_COMMA) && !has_comma;
    if (has_unusual_mark || is_grouped_by_points_alone)
        survey->has_unusual_groups = true;
}

void column_survey_add(ColumnSurvey *survey, const char *text, int64_t line, GString *scratch)
{
    bool is_blank = text[strspn(text, " \t")] == '\0';
    bool is_surely_text = survey->declared == DECLARED_TEXT || survey->refuted == SURVEYED_NOTATIONS;
    if (is_blank || is_surely_text)
        return;

    survey->has_values = true;
    if (text_value_plain_kind(text, strlen(text)) == KIND_STRING)
        survey->has_unplain_value = true;

    NotationSet fitting = 0;
    if (may_be_booleans(survey) && text_value_convert(NOTATION_BOOLEAN, text, scratch) == KIND_BOOLEAN)
        fitting |= NOTATION_BIT(NOTATION_BOOLEAN);
    if (may_be_numbers(survey))
        fitting |= try_rivals(survey, &NUMBER_RIVALS, text, line, scratch);
    if (may_be_dates(survey) && !fitting)
        fitting |= try_rivals(survey, &DATE_RIVALS, text, line, scratch);

    if (fitting & NUMBER_NOTATIONS)
        note_number_shape(survey, text, fitting);

    /* In a column whose type is declared, a value that nothing can read is a bad value. It costs only its own row, and
     * must not turn the others into text. */
    if (fitting || survey->declared == DECLARED_NOTHING)
        survey->refuted |= SURVEYED_NOTATIONS & ~fitting;
}

/* Returns the one of two rivals that is in `set`, or NOTATION_UNKNOWN if both are or neither is. */
static Notation only_rival_in(NotationSet set, const Rivals *rivals)
{
    bool has_first = set_has(set, rivals->first);
    bool has_second = set_has(set, rivals->second);
    if (has_first && !has_second)
        return rivals->first;
    if (has_second && !has_first)
        return rivals->second;
    return NOTATION_UNKNOWN;
}

/* Chooses the notation of numbers in a comma-delimited file with no setting `decimal`, or returns NOTATION_UNKNOWN.
 * `own` is the only notation that the column's values allow, if there is one.
 *
 * In such a file "8,10" is as likely a list as a number. Alone it is taken for a number, but it decides nothing for
 * another column. Beside a column with decimal points, one of the two is not what it seems. */
static Notation choose_in_comma_delimited_file(const ColumnSurvey *survey, Notation own, NotationSet proven_in_file)
{
    bool file_has_decimal_points = set_has(proven_in_file, NOTATION_DECIMAL_POINT);
    bool file_has_decimal_commas = set_has(proven_in_file, NOTATION_DECIMAL_COMMA);

    if (own != NOTATION_UNKNOWN) {
        bool contradicts_file = set_has(survey->proven, NOTATION_DECIMAL_COMMA) && file_has_decimal_points;
        if (contradicts_file && survey->declared == DECLARED_NOTHING)
            return NOTATION_UNKNOWN;
        return own;
    }

    if (!survey->has_ambiguous_value)
        return NOTATION_DECIMAL_POINT;

    /* 1.250 is a fraction unless the file shows otherwise. "1,250" is a thousand only if the file shows points. */
    if (!file_has_decimal_commas && (file_has_decimal_points || !survey->has_comma))
        return NOTATION_DECIMAL_POINT;
    return NOTATION_UNKNOWN;
}

/* Returns the notation of numbers that the whole file is taken to have, or NOTATION_UNKNOWN. */
static Notation find_number_notation_of_file(const FileConventions *conventions)
{
    if (conventions->decimal_setting != NOTATION_UNKNOWN)
        return conventions->decimal_setting;
    if (conventions->is_comma_delimited)
        return NOTATION_UNKNOWN;
    return only_rival_in(conventions->proven, &NUMBER_RIVALS);
}

/* Whether a column is text though all its values can be read as numbers. `own` is the only notation that the values
 * allow, if there is one. */
static bool only_resembles_numbers(const ColumnSurvey *survey, Notation own, const FileConventions *conventions)
{
    if (survey->declared != DECLARED_NOTHING)
        return false;
    if (!survey->has_number_unlike_address)
        return true;

    /* With `decimal: "."`, a value such as 8,10 is a list. */
    if (conventions->decimal_setting != NOTATION_UNKNOWN)
        return own != NOTATION_UNKNOWN && own != conventions->decimal_setting;

    /* 555 123 456 may be a telephone number. Such groups need support: a fraction in the column, or decimal commas in
     * the file. */
    return survey->has_unusual_groups && !survey->proven &&
           find_number_notation_of_file(conventions) != NOTATION_DECIMAL_COMMA;
}

/* For a column that may hold numbers, returns a notation of numbers, NOTATION_TEXT or NOTATION_UNKNOWN. */
static Notation choose_number_notation(const ColumnSurvey *survey, const FileConventions *conventions)
{
    Notation own = only_rival_in(~survey->refuted, &NUMBER_RIVALS);
    if (only_resembles_numbers(survey, own, conventions))
        return NOTATION_TEXT;
    if (conventions->is_comma_delimited && conventions->decimal_setting == NOTATION_UNKNOWN)
        return choose_in_comma_delimited_file(survey, own, conventions->proven);
    if (own != NOTATION_UNKNOWN)
        return own;

    Notation of_file = find_number_notation_of_file(conventions);
    if (of_file != NOTATION_UNKNOWN || survey->has_ambiguous_value)
        return of_file;

    /* Both notations read every value alike, so either will do. */
    return NOTATION_DECIMAL_POINT;
}

/* For a column that may hold dates, returns a notation of dates or NOTATION_UNKNOWN. */
static Notation choose_date_notation(const ColumnSurvey *survey, const FileConventions *conventions)
{
    Notation own = only_rival_in(~survey->refuted, &DATE_RIVALS);
    if (own != NOTATION_UNKNOWN)
        return own;
    if (conventions->dates_setting != NOTATION_UNKNOWN)
        return conventions->dates_setting;
    if (survey->has_ambiguous_value)
        return only_rival_in(conventions->proven, &DATE_RIVALS);

    /* Both notations read every value alike, so either will do. */
    return NOTATION_DAY_FIRST;
}

/* Returns the column's notation, or NOTATION_UNKNOWN if it holds numbers or dates whose notation is in doubt. */
static Notation choose_notation(const ColumnSurvey *survey, const FileConventions *conventions)
{
    if (survey->declared == DECLARED_TEXT)
        return NOTATION_TEXT;
    if (survey->declared == DECLARED_NOTHING && !survey->has_values)
        return NOTATION_PLAIN;
    if (may_be_numbers(survey))
        return choose_number_notation(survey, conventions);
    if (may_be_dates(survey))
        return choose_date_notation(survey, conventions);
    if (may_be_booleans(survey))
        return NOTATION_BOOLEAN;
    return NOTATION_TEXT;
}

bool column_survey_conclude(const ColumnSurvey *survey, const FileConventions *conventions, const char *name,
                            Notation *notation, GError **error)
{
    *notation = choose_notation(survey, conventions);
    if (*notation != NOTATION_UNKNOWN)
        return true;

    g_autofree char *evidence =
        g_strdup_printf("line %" G_GINT64_FORMAT " has \"%s\" for %s. Or declare that column as text",
                        survey->example_line, survey->example, name);
    if (may_be_numbers(survey))
        return fail_setting(error, "decimal", "is needed, to say whether \".\" or \",\" begins a fraction: %s",
                            evidence);
    return fail_setting(error, "dates", "is needed, as day_first or month_first: %s", evidence);
}
