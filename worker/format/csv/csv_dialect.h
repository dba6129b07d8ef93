/* How one CSV file is written: everything that must be known to read any record of it.
 *
 * csv_detect.h finds the delimiter and the header, and csv_survey.h adds the notations. If the file is split, its
 * dialect travels as JSON in the spec of each range's batch, since those batches never see the header. */
#pragma once

#include "common/base/json.h"
#include "worker/format/csv/csv_parser.h"
#include "worker/format/text_value.h"

typedef struct {
    char delimiter;
    bool is_padded;      /* a space follows each delimiter in the header, and so is no part of any value */
    GPtrArray *names;    /* of the columns, as strings; "" for a column that the header leaves unnamed */
    int64_t title_count; /* how many records above the header were taken for titles */

    /* The line on which the header begins. In a file with no header it is the last line before the data, or 0. */
    int64_t header_line;

    Notation *notations; /* one for each name; NULL until the file has been surveyed */
} CsvDialect;

/* Makes a dialect that has no names yet. */
CsvDialect *csv_dialect_new(char delimiter);
void csv_dialect_free(CsvDialect *dialect);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvDialect, csv_dialect_free)

/* Appends copies of the strings in the JSON array `names` to the dialect's names. */
void csv_dialect_add_names(CsvDialect *dialect, const json_t *names);

/* Encodes a dialect that has its notations, and decodes it again. The caller owns each result. */
json_t *csv_dialect_to_json(const CsvDialect *dialect);
CsvDialect *csv_dialect_from_json(const json_t *json);

/* Makes a parser with the dialect's delimiter and padding. The other arguments are those of csv_parser_new(). */
CsvParser *csv_dialect_new_parser(const CsvDialect *dialect, int64_t first_line, CsvRecordHandler handler,
                                  void *context);
