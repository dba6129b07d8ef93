/* What the text in a spreadsheet's cell means.
 *
 * No single value can say whether 1,234 is about one or about a thousand, nor which of 01/02/2024 is the day. So a
 * column is surveyed first, and only then read: as its values allow, as the rest of its file shows, or as the settings
 * say. Where all three leave a doubt, that is an error. Where any value is no number or date, the column is text. */
#pragma once

#include "common/base/error.h"
#include "worker/interface/json_kind.h"

/* How a column is read. The first takes only what is spelled as PostgreSQL would spell it, and so needs no survey. */
typedef enum { READ_PLAIN, READ_TEXT, READ_BOOLEAN, READ_POINT, READ_COMMA, READ_DAY_FIRST, READ_MONTH_FIRST } Reading;

/* The kind of `*text`, with KIND_SPELLED; or KIND_NULL. Where it has another spelling in PostgreSQL, points `*text` at
 * that, in `scratch`. */
JsonKind spelling_read(Reading reading, const char **text, size_t *size, GString *scratch);

typedef enum { DECLARED_NOT, DECLARED_TEXT, DECLARED_NUMBER, DECLARED_DATE } Declared;

/* Starts out zeroed, but for `declared`. */
typedef struct {
    Declared declared;
    unsigned refuted, proven; /* Readings, as bits */
    bool has_values, is_unplain;
    bool has_odd_groups, has_comma, has_other_than_addresses;
    bool has_doubt; /* a value has two readings */
    char *example;  /* the first such, or else the first that shows how the column is written */
    int64_t example_line;
} Survey;

void survey_add(Survey *survey, const char *text, int64_t line, GString *scratch);

/* What settles a doubt. Each is READ_PLAIN where nothing does. */
typedef struct {
    Reading numbers, dates;
    unsigned proven; /* by any column of the file */
    bool points_are_usual;
} Conventions;

/* A doubt is a config error, whose message reads on from the value. */
bool survey_conclude(const Survey *survey, const Conventions *conventions, Reading *reading, GError **error);
