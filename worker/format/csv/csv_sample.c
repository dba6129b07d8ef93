#include "worker/format/csv/csv_sample.h"

#include "worker/format/csv/csv_parser.h"

enum { MAX_RECORDS = 200 };

/* White space of any script, a stray byte-order mark, or a zero-width space. */
static const char WHITE_SPACE[] = "[\\s\\p{Z}\\x{feff}\\x{200b}]+";

static void sample_record_free(void *data)
{
    CsvSampleRecord *record = data;
    g_ptr_array_unref(record->cells);
    g_free(record);
}

/* Returns a field's text as CsvSampleRecord.cells describes it, newly allocated. */
static char *tidy_cell(const char *text, size_t size)
{
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)size);
    g_auto(GStrv) words = g_regex_split_simple(WHITE_SPACE, valid, 0, 0);
    return g_strstrip(g_strjoinv(" ", words));
}

static bool has_space_after_each_delimiter(const CsvRecord *record)
{
    for (unsigned i = 1; i < record->fields->len; i++) {
        if (csv_record_text(record, i)[0] != ' ')
            return false;
    }
    return record->fields->len > 1;
}

static CsvSampleRecord *sample_record_new(const CsvRecord *record)
{
    CsvSampleRecord *sampled = g_new(CsvSampleRecord, 1);
    *sampled = (CsvSampleRecord){
        .line = record->line,
        .cells = g_ptr_array_new_with_free_func(g_free),
        .is_padded = has_space_after_each_delimiter(record),
    };

    for (unsigned i = 0; i < record->fields->len; i++) {
        char *cell = tidy_cell(csv_record_text(record, i), csv_record_field(record, i)->size);
        if (*cell != '\0')
            sampled->filled_count++;
        g_ptr_array_add(sampled->cells, cell);
    }
    return sampled;
}

/* A CsvRecordHandler that adds a record to a CsvSample, and stops the parser once the sample is full. */
static bool add_record(void *context, const CsvRecord *record, GError **error)
{
    CsvSample *sample = context;
    if (record->line <= sample->skipped_lines)
        return true;

    CsvSampleRecord *sampled = sample_record_new(record);
    if (sampled->filled_count > 0)
        g_ptr_array_add(sample->records, sampled);
    else
        sample_record_free(sampled);

    return sample->records->len < MAX_RECORDS;
}

static int count_records_of_width(const CsvSample *sample, unsigned width)
{
    int count = 0;
    for (unsigned i = 0; i < sample->records->len; i++) {
        const CsvSampleRecord *record = sample->records->pdata[i];
        if (record->cells->len == width)
            count++;
    }
    return count;
}

/* Computes CsvSample.score. */
static int score_delimiter(const CsvSample *sample)
{
    int score = 0;
    for (unsigned i = 0; i < sample->records->len; i++) {
        const CsvSampleRecord *record = sample->records->pdata[i];
        if (record->cells->len == 1)
            continue;

        int count = count_records_of_width(sample, record->cells->len);
        score = MAX(score, count);
    }

    /* If far more records lack the delimiter than agree on it, the file has one column, and the delimiter merely occurs
     * in some of its values. */
    if (count_records_of_width(sample, 1) > 2 * score + 1)
        return 0;
    return score;
}

CsvSample *csv_sample_new(const CsvHead *head, char delimiter, int64_t skipped_lines, bool drop_padding)
{
    CsvSample *sample = g_new(CsvSample, 1);
    *sample = (CsvSample){
        .delimiter = delimiter,
        .skipped_lines = skipped_lines,
        .records = g_ptr_array_new_with_free_func(sample_record_free),
    };

    g_autoptr(CsvParser) parser = csv_parser_new(delimiter, 1, add_record, sample);
    if (drop_padding)
        csv_parser_drop_padding(parser);

    /* Unless the head is the whole file, its last record is probably cut short, and is left unfinished. */
    bool wants_more = csv_parser_feed(parser, head->text->str, head->text->len, NULL);
    if (wants_more && head->is_whole_file)
        csv_parser_finish(parser, NULL);

    sample->score = score_delimiter(sample);
    return sample;
}

void csv_sample_free(CsvSample *sample)
{
    g_ptr_array_unref(sample->records);
    g_free(sample);
}

const CsvSampleRecord *csv_sample_record(const CsvSample *sample, size_t index)
{
    if (index >= sample->records->len)
        return NULL;
    return sample->records->pdata[index];
}
