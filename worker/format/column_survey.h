/* Finds the notation of a column of text, such as a CSV column, by looking at all its values before any is read.
 *
 * Each value is tried in every notation, and can tell three things:
 *
 *   - It *refutes* a notation that cannot read it. A column in which every notation is refuted is text.
 *   - It *proves* a notation if its rival cannot read it, as 1,5 proves the decimal comma and 31/01/2024 proves that
 *     the day comes first. A number proves nothing unless it has a fraction.
 *   - It is *ambiguous* if both rivals read it, with different results, as 1.234 and 01/02/2024 are.
 *
 * A column that has two rivals left is decided by the settings, or else by what the file's other columns prove. If that
 * leaves an ambiguous value undecided, the result is an error and not a guess. For example:
 *
 *   id;price;weight;due
 *   1;1,50;1.250;01/02/2024
 *   2;12;2.000;03/02/2024
 *
 *   id      Both notations of numbers read it alike, so either will do.
 *   price   1,50 refutes the decimal point, and proves the decimal comma.
 *   weight  Its values are ambiguous. The column `price` has proved the comma, so they are 1250 and 2000.
 *   due     Its values are ambiguous, and no other column has dates. The error asks for the setting `dates`. */
#pragma once

#include "common/base/error.h"
#include "worker/format/text_value.h"

/* A set of notations, with one bit for each. */
typedef unsigned NotationSet;

#define NOTATION_BIT(notation) (1U << (notation))

/* The type that a column is known to have, from the settings or from the target. */
typedef enum {
    DECLARED_NOTHING,
    DECLARED_TEXT, /* or any other type that takes values as they are spelled */
    DECLARED_NUMBER,
    DECLARED_DATE, /* or a timestamp */
} DeclaredType;

/* What the values of one column have shown so far. */
typedef struct {
    DeclaredType declared;
    NotationSet refuted;
    NotationSet proven;

    bool has_values;        /* some value is not blank */
    bool has_unplain_value; /* some value would be text in NOTATION_PLAIN */
    bool has_ambiguous_value;

    /* These describe the values that can be read as numbers. */
    bool has_unusual_groups; /* groups of thousands are parted by spaces or apostrophes, or by points with no comma */
    bool has_comma;
    bool has_number_unlike_address; /* some value is not also an IPv4 address, as 192.168.100.200 is */

    /* For messages: the first ambiguous value, or else the first that proves a notation, or else NULL. */
    char *example;
    int64_t example_line;
} ColumnSurvey;

/* What decides between two rival notations where a column's own values do not. */
typedef struct {
    Notation decimal_setting; /* NOTATION_UNKNOWN if the setting `decimal` is not given */
    Notation dates_setting;   /* NOTATION_UNKNOWN if the setting `dates` is not given */
    NotationSet proven;       /* by any column of the file */
    bool is_comma_delimited;  /* such a file usually has decimal points */
} FileConventions;

/* Starts the survey of a column that has the PostgreSQL type `type`, or NULL if it has none yet. */
void column_survey_init(ColumnSurvey *survey, const char *type);
void column_survey_clear(ColumnSurvey *survey);

/* Learns from one value, which stands on `line`. Overwrites `scratch`. */
void column_survey_add(ColumnSurvey *survey, const char *text, int64_t line, GString *scratch);

/* Sets `*notation` to the one in which the column is to be read. If that is in doubt, fails with a config error about
 * the setting that would decide it, which quotes a value and the column's `name`. */
bool column_survey_conclude(const ColumnSurvey *survey, const FileConventions *conventions, const char *name,
                            Notation *notation, GError **error);
