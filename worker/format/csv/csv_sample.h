/* The first records of a CSV file, as one candidate for its delimiter parts them. csv_detect.h compares such samples to
 * choose the delimiter, and looks for the header in the best one. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The beginning of a file, with no byte-order mark. */
typedef struct {
    const GString *text;
    bool is_whole_file;
} CsvHead;

typedef struct {
    int64_t line;

    /* The fields as strings, tidied as names are: trimmed, with one space for each run of white space, and with U+FFFD
     * for bytes that are not UTF-8. */
    GPtrArray *cells;
    int filled_count; /* how many cells are not empty */
    bool is_padded;   /* it has delimiters, and a space follows each of them */
} CsvSampleRecord;

typedef struct {
    char delimiter;
    int64_t skipped_lines; /* at the top of the file */
    GPtrArray *records;    /* of CsvSampleRecord; blank records are left out */

    /* How well the delimiter fits: the number of records that have the most usual number of fields, other than one. It
     * is 0 if, with this delimiter, the file has a single column. */
    int score;
} CsvSample;

/* Parses up to 200 records that begin below the first `skipped_lines` lines. With `drop_padding`, spaces around fields
 * and their quotes are dropped. Wrong quoting merely ends the sample, since the delimiter may be what is wrong. */
CsvSample *csv_sample_new(const CsvHead *head, char delimiter, int64_t skipped_lines, bool drop_padding);
void csv_sample_free(CsvSample *sample);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvSample, csv_sample_free)

/* Returns the record at `index`, which is borrowed, or NULL if the sample has not so many. */
const CsvSampleRecord *csv_sample_record(const CsvSample *sample, size_t index);
