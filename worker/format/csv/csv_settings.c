#include "worker/format/csv/csv_settings.h"

static Notation decode_decimal(const json_t *settings)
{
    if (json_text_is(settings, "decimal", "."))
        return NOTATION_DECIMAL_POINT;
    if (json_text_is(settings, "decimal", ","))
        return NOTATION_DECIMAL_COMMA;
    return NOTATION_UNKNOWN;
}

static Notation decode_dates(const json_t *settings)
{
    if (json_text_is(settings, "dates", "day_first"))
        return NOTATION_DAY_FIRST;
    if (json_text_is(settings, "dates", "month_first"))
        return NOTATION_MONTH_FIRST;
    return NOTATION_UNKNOWN;
}

static CsvTotals decode_totals(const json_t *settings)
{
    if (json_text_is(settings, "totals", "skip"))
        return CSV_TOTALS_SKIP;
    if (json_text_is(settings, "totals", "keep"))
        return CSV_TOTALS_KEEP;
    return CSV_TOTALS_UNDECIDED;
}

CsvSettings csv_settings_decode(const json_t *settings)
{
    CsvSettings decoded = {
        .is_header_confirmed = json_flag(settings, "header"),
        .has_skip_lines = json_get(settings, "skip_lines") != NULL,
        .skip_lines = json_int(settings, "skip_lines"),
        .decimal = decode_decimal(settings),
        .dates = decode_dates(settings),
        .totals = decode_totals(settings),
    };

    const char *delimiter = json_text(settings, "delimiter");
    if (delimiter)
        decoded.delimiter = delimiter[0];

    const json_t *header = json_get(settings, "header");
    if (json_is_array(header))
        decoded.column_names = header;

    return decoded;
}
