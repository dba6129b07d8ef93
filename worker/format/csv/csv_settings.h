/* The settings of a collection that say how its CSV files are read. The files connector declares and checks them, and
 * docs/files.md says when each is needed. Most are given only to settle a doubt that a file leaves. */
#pragma once

#include "common/base/json.h"
#include "worker/format/text_value.h"

/* What becomes of a row that begins with a word such as "Total". */
typedef enum {
    CSV_TOTALS_UNDECIDED, /* the setting is not given, so such a row is an error */
    CSV_TOTALS_SKIP,
    CSV_TOTALS_KEEP,
} CsvTotals;

typedef struct {
    char delimiter;             /* NUL if it is to be detected */
    const json_t *column_names; /* for files that have no header, an array of strings; otherwise NULL */
    bool is_header_confirmed;   /* `header: true`: the header is one, even if it looks like data */
    bool has_skip_lines;        /* if it is false, titles above the header are to be detected */
    int64_t skip_lines;
    Notation decimal; /* NOTATION_UNKNOWN if it is not given */
    Notation dates;   /* NOTATION_UNKNOWN if it is not given */
    CsvTotals totals;
} CsvSettings;

/* Decodes a collection's settings, which have been checked already. The result borrows from them. */
CsvSettings csv_settings_decode(const json_t *settings);
