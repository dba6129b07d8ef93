#include "worker/format/csv/csv_detect.h"

/* If none of them occurs, the file has one column and the first counts as its delimiter. */
static const char USUAL_DELIMITERS[] = ",;\t|";

/* A sample has this character in place of bytes that are not UTF-8. */
static const char REPLACEMENT_CHARACTER[] = "\ufffd";

/* Returns the delimiter that a first line such as "sep=;" announces, as it does to Excel, or NUL if there is none. */
static char find_announced_delimiter(const CsvHead *head)
{
    if (!g_regex_match_simple("^sep=.\\r?\\n", head->text->str, G_REGEX_RAW, 0))
        return '\0';

    /* A byte outside ASCII is no character in UTF-8. The line then counts as the header, and is refused as one. */
    unsigned char announced = (unsigned char)head->text->str[strlen("sep=")];
    if (announced > SCHAR_MAX)
        return '\0';
    return (char)announced;
}

/* Returns the sample of whichever usual delimiter fits best, for the caller to free. Fails if two fit equally well. */
static CsvSample *sample_with_best_delimiter(const CsvHead *head, int64_t skipped_lines, GError **error)
{
    g_autoptr(CsvSample) best = csv_sample_new(head, USUAL_DELIMITERS[0], skipped_lines, false);
    char tied_delimiter = '\0';

    for (const char *delimiter = USUAL_DELIMITERS + 1; *delimiter; delimiter++) {
        g_autoptr(CsvSample) sample = csv_sample_new(head, *delimiter, skipped_lines, false);
        if (sample->score > best->score) {
            csv_sample_free(best);
            best = g_steal_pointer(&sample);
            tied_delimiter = '\0';
        } else if (sample->score == best->score && sample->score > 0) {
            tied_delimiter = *delimiter;
        }
    }

    if (tied_delimiter) {
        error_set_setting(error, "delimiter", "is needed, since both \"%c\" and \"%c\" part the lines evenly",
                          best->delimiter, tied_delimiter);
        return NULL;
    }
    return g_steal_pointer(&best);
}

/* Samples the file with the delimiter that the settings give, or else the one that the file announces, or else the one
 * that fits best. The caller frees the result. */
static CsvSample *sample_file(const CsvHead *head, const CsvSettings *settings, GError **error)
{
    char announced = find_announced_delimiter(head);
    int64_t skipped_lines = settings->skip_lines;
    if (announced && skipped_lines == 0)
        skipped_lines = 1;

    if (settings->delimiter)
        return csv_sample_new(head, settings->delimiter, skipped_lines, false);
    if (announced)
        return csv_sample_new(head, announced, skipped_lines, false);
    return sample_with_best_delimiter(head, skipped_lines, error);
}

/* Whether a cell is a number or a date in some notation, and so is unlikely to be the name of a column. */
static bool looks_like_data(const char *cell)
{
    static const Notation NOTATIONS[] = {NOTATION_DECIMAL_POINT, NOTATION_DECIMAL_COMMA, NOTATION_DAY_FIRST,
                                         NOTATION_MONTH_FIRST};
    if (*cell == '\0')
        return false;

    g_autoptr(GString) scratch = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(NOTATIONS); i++) {
        if (text_value_convert(NOTATIONS[i], cell, scratch) != KIND_STRING)
            return true;
    }
    return false;
}

/* Whether the sample has a record at `index`, and any cell of it is a number or a date. */
static bool has_data_at(const CsvSample *sample, size_t index)
{
    const CsvSampleRecord *record = csv_sample_record(sample, index);
    if (!record)
        return false;

    for (unsigned i = 0; i < record->cells->len; i++) {
        if (looks_like_data(record->cells->pdata[i]))
            return true;
    }
    return false;
}

/* Whether the record after the one at `index` begins further down than the next line, as it does after a blank row. */
static bool has_gap_below(const CsvSample *sample, size_t index)
{
    const CsvSampleRecord *record = csv_sample_record(sample, index);
    const CsvSampleRecord *next = csv_sample_record(sample, index + 1);
    return next && next->line > record->line + 1;
}

/* The most cells that any record of the sample fills. */
static int measure_table_width(const CsvSample *sample)
{
    int width = 0;
    for (unsigned i = 0; i < sample->records->len; i++)
        width = MAX(width, csv_sample_record(sample, i)->filled_count);
    return width;
}

/* Whether the record at `index` looks like a title, or like a note such as "Exported:,2024-01-31". */
static bool looks_like_title(const CsvSample *sample, size_t index, int table_width)
{
    const CsvSampleRecord *record = csv_sample_record(sample, index);
    if (record->filled_count * 2 > table_width)
        return false;

    /* A sparse record whose first cell is empty may be a header that has no name for its first column. It counts as a
     * title only if a blank row sets it apart. */
    const char *first_cell = record->cells->pdata[0];
    return *first_cell != '\0' || has_gap_below(sample, index);
}

/* Returns how many records stand above the header. */
static size_t count_titles(const CsvSample *sample)
{
    /* In a file of one column, nothing tells a title from a header. */
    if (sample->score == 0)
        return 0;

    /* The loop ends, because the widest record is no title. */
    int table_width = measure_table_width(sample);
    size_t count = 0;
    while (looks_like_title(sample, count, table_width))
        count++;
    return count;
}

/* Fails, asking for `skip_lines`, if another record is as likely to be the header as the one at `header_index`. */
static bool check_header_is_certain(const CsvSample *sample, size_t header_index, GError **error)
{
    const CsvSampleRecord *header = csv_sample_record(sample, header_index);
    if (has_data_at(sample, header_index + 1))
        return true;

    /* "name" above "Marsh, Eli" may be a title above a header, or the header of one column whose values have commas. */
    bool is_right_below_one_cell =
        header_index == 1 && csv_sample_record(sample, 0)->cells->len == 1 && !has_gap_below(sample, 0);
    if (is_right_below_one_cell && header->is_padded)
        return fail_setting(error, "skip_lines",
                            "is needed, as 1 if the first line is a title. If there is only one column, set a "
                            "delimiter that is not in it");

    /* A title with the delimiter in it, such as "Stock, March", looks like a header. What gives it away is that a blank
     * row follows it, then a row of names, and only then data. */
    if (has_gap_below(sample, header_index) && has_data_at(sample, header_index + 2)) {
        const CsvSampleRecord *next = csv_sample_record(sample, header_index + 1);
        return fail_setting(error, "skip_lines",
                            "is needed, as %" G_GINT64_FORMAT " or %" G_GINT64_FORMAT
                            ", since either of the lines after those may be the header",
                            header->line - 1, next->line - 1);
    }
    return true;
}

/* Fails unless every cell of `header` can be the name of a column. Any number of them may be empty. */
static bool check_names(const CsvSampleRecord *header, const CsvSettings *settings, GError **error)
{
    g_autoptr(GHashTable) folded_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (unsigned i = 0; i < header->cells->len; i++) {
        const char *name = header->cells->pdata[i];
        if (strstr(name, REPLACEMENT_CHARACTER))
            return fail_setting(error, "encoding", "is needed, since line %" G_GINT64_FORMAT " is not UTF-8",
                                header->line);

        if (!settings->is_header_confirmed && looks_like_data(name))
            return fail_setting(error, "header",
                                "is needed, since line %" G_GINT64_FORMAT
                                " has \"%s\" for a name. Give true, or a list of names",
                                header->line, name);

        bool is_new = g_hash_table_add(folded_names, known_columns_fold_name(name));
        if (!is_new && *name != '\0')
            return fail(error, ERROR_DATA, "the header on line %" G_GINT64_FORMAT " has \"%s\" twice. Rename one",
                        header->line, name);
    }
    return true;
}

/* Returns a new dialect for a file that has a header, which is one of the records of `sample`. */
static CsvDialect *dialect_from_header(const CsvHead *head, const CsvSample *sample, const CsvSettings *settings,
                                       const KnownColumns *known, GError **error)
{
    size_t header_index = 0;
    if (!settings->has_skip_lines) {
        header_index = count_titles(sample);
        if (!check_header_is_certain(sample, header_index, error))
            return NULL;
    }
    const CsvSampleRecord *header = csv_sample_record(sample, header_index);

    g_autoptr(CsvDialect) dialect = csv_dialect_new(sample->delimiter);
    dialect->is_padded = header->is_padded;
    dialect->header_line = header->line;
    dialect->title_count = (int64_t)header_index;

    /* A quote that follows padding was taken for part of the name, so a padded header is parsed again. */
    g_autoptr(CsvSample) unpadded = NULL;
    if (header->is_padded) {
        unpadded = csv_sample_new(head, sample->delimiter, sample->skipped_lines, true);
        if (header_index < unpadded->records->len)
            header = csv_sample_record(unpadded, header_index);
    }

    if (!check_names(header, settings, error))
        return NULL;
    for (unsigned i = 0; i < header->cells->len; i++)
        g_ptr_array_add(dialect->names, known_columns_spell_name(known, header->cells->pdata[i]));

    return g_steal_pointer(&dialect);
}

/* Returns a new dialect for a file that has no header, and whose columns the settings name. */
static CsvDialect *dialect_from_settings(const CsvSample *sample, const CsvSettings *settings)
{
    CsvDialect *dialect = csv_dialect_new(sample->delimiter);
    dialect->header_line = sample->skipped_lines;
    csv_dialect_add_names(dialect, settings->column_names);
    return dialect;
}

bool csv_detect_dialect(const CsvHead *head, const CsvSettings *settings, const KnownColumns *known,
                        CsvDialect **dialect, GError **error)
{
    *dialect = NULL;
    g_autoptr(CsvSample) sample = sample_file(head, settings, error);
    if (!sample)
        return false;

    /* A sample is also empty if its first record could not be parsed, and that must not pass for an empty file. */
    if (sample->records->len == 0) {
        if (!head->is_whole_file || strchr(head->text->str, '"'))
            return fail(error, ERROR_DATA, "its first record does not end, or has a quote out of place");
        return true;
    }

    if (settings->column_names)
        *dialect = dialect_from_settings(sample, settings);
    else
        *dialect = dialect_from_header(head, sample, settings, known, error);
    return *dialect != NULL;
}
