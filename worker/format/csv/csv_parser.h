/* Records from CSV text, piece by piece (libcsv). Nothing is trimmed, and blank lines are passed over. */
#pragma once

#include "common/base/error.h"

typedef struct {
    size_t start, size; /* in its record's texts */
    bool is_null;       /* empty, and not quoted */
} CsvField;

typedef struct {
    GArray *fields;
    GString *texts; /* with a NUL after each */
    int64_t line;   /* on which it begins */
} CsvRecord;

#define csv_field(record, index) (&g_array_index((record)->fields, CsvField, (index)))
#define csv_text(record, index) ((record)->texts->str + csv_field((record), (index))->start)

/* Returns false to stop, with an error or without. */
typedef bool (*CsvHandler)(void *context, const CsvRecord *record, GError **error);

typedef struct CsvParser CsvParser;

/* The text is to begin on line `line`. */
CsvParser *csv_parser_new(char delimiter, int64_t line, CsvHandler handler, void *context);
void csv_parser_free(CsvParser *parser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvParser, csv_parser_free)

/* Has the spaces around each field, and around its quotes, left out. */
void csv_parser_drop_padding(CsvParser *parser);

/* A fault in the quoting is a data error, since nothing after it can be told apart. `parser` is a CsvParser. */
bool csv_parser_feed(void *parser, const char *data, size_t size, GError **error);
bool csv_parser_finish(CsvParser *parser, GError **error);

/* Finds where records end without parsing them, several times as fast. Starts out zeroed, but for the first two. */
typedef struct {
    char delimiter; /* 0 for text that has no quoting */
    int64_t every;  /* about how many bytes are wanted between two cuts */
    GArray *cuts;   /* an int64_t offset and then its line, for each; the caller's */
    int64_t offset, lines, last_cut;
    char previous;
    bool is_quoted, was_closed;
} CsvCutter;

bool csv_cutter_feed(void *cutter, const char *data, size_t size, GError **error);
