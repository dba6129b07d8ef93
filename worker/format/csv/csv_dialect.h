/* How a CSV file is laid out, as its beginning and a collection's settings show.
 *
 * A dialect is JSON, so that it can travel to the batches of a large file:
 *
 *   delimiter  one character
 *   names      of the columns; "" for one that the header leaves unnamed
 *   header     the line on which the header, or else the last line before the data, begins; 0 for none
 *   title      how many records were passed over above it
 *   padded     a space follows each delimiter in the header, and so is no part of a value
 *   readings   a Reading for each column, once it has been surveyed */
#pragma once

#include "common/base/json.h"
#include "worker/format/csv/csv_parser.h"

/* `head` is the file's beginning, with no byte-order mark. A name is spelled as in `spellings`, which has names by
 * csv_fold_name(), if it is there. Returns JSON null if there is no record. */
json_t *csv_dialect_find(const json_t *settings, const json_t *spellings, const GString *head, bool is_whole,
                         GError **error);

/* As csv_parser_new(). */
CsvParser *csv_dialect_parse(const json_t *dialect, int64_t line, CsvHandler handler, void *context);

/* The same for names that differ only in spaces and letter case. Newly allocated. */
char *csv_fold_name(const char *name);
