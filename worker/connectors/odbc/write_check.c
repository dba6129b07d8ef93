#include "worker/connectors/odbc/write_check.h"

#include <float.h>
#include <stdlib.h>

#include "common/base/watermark.h"

/* Whether a date, which has ten characters, is followed by any digit but 0, and so by a time other than midnight. */
static bool has_time_of_day(const char *value)
{
    return g_regex_match_simple("^.{10}.*[1-9]", value, 0, 0);
}

/* Whether the number `value` can be got back from a float of single precision. No such float is exactly 0.1, but the
 * nearest one is spelled 0.1 with six digits, so that counts. Nothing is spelled 0.123456789012. */
static bool survives_as_float(const char *value)
{
    double exact = strtod(value, NULL);
    float stored = strtof(value, NULL);

    for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
        g_autofree char *spelled = g_strdup_printf("%.*g", digits, stored);
        if (strtod(spelled, NULL) == exact)
            return true;
    }
    return false;
}

/* Returns how many digits after the point a number or a time needs: 1 for 1.500, 5 for 1e-5, and -2 for 1e2. */
static int64_t count_needed_decimals(const char *value)
{
    int64_t decimals = 0;
    const char *point = strchr(value, '.');
    if (point) {
        /* Zeros at the end need no place. point[decimals] is the last digit that is still counted. */
        decimals = (int64_t)strspn(point + 1, "0123456789");
        while (decimals > 0 && point[decimals] == '0')
            decimals--;
    }

    /* A letter in a time is no exponent. */
    if (watermark_kind(value) == WATERMARK_TIME)
        return decimals;

    const char *exponent = strpbrk(value, "eE");
    if (exponent)
        decimals -= strtol(exponent + 1, NULL, 10);
    return decimals;
}

static bool would_round(const OdbcColumn *column, const char *value)
{
    if (column->type == ODBC_TYPE_DATE)
        return has_time_of_day(value);
    if (column->type == ODBC_TYPE_REAL)
        return !survives_as_float(value);

    bool has_scale = column->scale >= 0;
    return has_scale && count_needed_decimals(value) > column->scale;
}

/* Whether `value` is too long for `column`, and ends in a space. The database itself refuses other texts that are too
 * long, but even a strict session drops the spaces at the end. */
static bool would_cut(const OdbcColumn *column, const char *value)
{
    return column->length > 0 && g_str_has_suffix(value, " ") && g_utf8_strlen(value, -1) > column->length;
}

bool write_check_value(const OdbcColumn *column, const char *field, const char *value, GError **error)
{
    if (would_round(column, value))
        return fail(error, ERROR_DATA, "the column %s would round %s", field, value);
    if (would_cut(column, value))
        return fail(error, ERROR_DATA, "its text is too long for the column %s", field);
    return true;
}
