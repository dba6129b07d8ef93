/* Parses CSV text into records, piece by piece, with libcsv.
 *
 * This is the lowest layer of reading CSV. It knows quotes, delimiters and line endings, and nothing of headers or
 * types. It trims no spaces unless it is asked to, and passes over lines that are empty. */
#pragma once

#include "common/base/error.h"

typedef struct {
    size_t start; /* the offset of its text in CsvRecord.texts */
    size_t size;
    bool is_null; /* it is empty and has no quotes */
} CsvField;

/* One record, which has at least one field. It spans several lines if a quoted field has newlines in it. */
typedef struct {
    GArray *fields; /* of CsvField */
    GString *texts; /* the text of each field, unquoted, and followed by a NUL */
    int64_t line;   /* on which the record begins */
} CsvRecord;

static inline const CsvField *csv_record_field(const CsvRecord *record, size_t index)
{
    return &g_array_index(record->fields, CsvField, index);
}

static inline const char *csv_record_text(const CsvRecord *record, size_t index)
{
    return record->texts->str + csv_record_field(record, index)->start;
}

/* Whether a field has nothing in it but spaces and tabs. */
static inline bool csv_record_is_blank_at(const CsvRecord *record, size_t index)
{
    return strspn(csv_record_text(record, index), " \t") == csv_record_field(record, index)->size;
}

/* Takes one record, which is borrowed for the call. To get no more, it returns false, with or without an error. */
typedef bool (*CsvRecordHandler)(void *context, const CsvRecord *record, GError **error);

typedef struct CsvParser CsvParser;

/* Makes a parser for text that begins on line `first_line` of its file. The parser gives each record to `handler`. */
CsvParser *csv_parser_new(char delimiter, int64_t first_line, CsvRecordHandler handler, void *context);
void csv_parser_free(CsvParser *parser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvParser, csv_parser_free)

/* Has the parser drop the spaces around each field, and around its quotes. Call this before feeding it. */
void csv_parser_drop_padding(CsvParser *parser);

/* Parses the next piece of text. This is a ByteSink, whose `context` is a CsvParser.
 *
 * Returns false once the handler has, with the handler's error if it set one. Wrong quoting is a data error for the
 * whole file and not for one row, because no record after it can be told from the next. So is a record that is too
 * large, or has too many fields. */
bool csv_parser_feed(void *context, const char *data, size_t size, GError **error);

/* Ends the text, and gives the handler a last record that has no line ending. Fails as csv_parser_feed() does. */
bool csv_parser_finish(CsvParser *parser, GError **error);
