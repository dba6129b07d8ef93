#include "worker/format/csv/csv_file.h"

#include "worker/format/csv/csv_detect.h"
#include "worker/format/csv/csv_rows.h"
#include "worker/format/csv/csv_survey.h"
#include "worker/format/line_splitter.h"

enum {
    HEAD_BYTES = 256 * 1024,         /* how much of a file's beginning is kept in memory, at the least */
    ALWAYS_SURVEYED_BYTES = 8 << 20, /* a file of up to this size is always surveyed to its end */
};

/* One file, or one range of a file, that is being read. */
typedef struct {
    const FormatInput *input;
    CsvSettings settings;
    GString *head;       /* the beginning of the text; empty for a range */
    bool is_all_in_head; /* the file is small, and need not be fetched again */
    CsvDialect *dialect; /* NULL until it is known, and for a file that has no record */
} CsvFile;

static CsvFile *csv_file_new(const FormatInput *input)
{
    CsvFile *file = g_new(CsvFile, 1);
    *file = (CsvFile){
        .input = input,
        .settings = csv_settings_decode(input->settings),
        .head = g_string_new(NULL),
    };
    return file;
}

static void csv_file_free(CsvFile *file)
{
    g_string_free(file->head, true);
    g_clear_pointer(&file->dialect, csv_dialect_free);
    g_free(file);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvFile, csv_file_free)

/* A ByteSink that appends to a GString, and stops once that has HEAD_BYTES. */
static bool append_to_head(void *context, const char *data, size_t size, GError **error)
{
    GString *head = context;
    g_string_append_len(head, data, (gssize)size);
    return head->len < HEAD_BYTES;
}

/* Fetches the file's head, and sets its dialect from that. The dialect stays NULL if the file has no record. */
static bool detect_dialect(CsvFile *file, GError **error)
{
    const FormatInput *input = file->input;
    if (!input->read_text(input->context, append_to_head, file->head, error))
        return false;
    file->is_all_in_head = file->head->len < HEAD_BYTES;

    CsvHead head = {.text = file->head, .is_whole_file = file->is_all_in_head};
    return csv_detect_dialect(&head, &file->settings, &input->known_columns, &file->dialect, error);
}

/* Parses the whole input, and gives each record to `handler`. */
static bool parse_all(const CsvFile *file, CsvRecordHandler handler, void *context, GError **error)
{
    const FormatInput *input = file->input;
    g_autoptr(CsvParser) parser = csv_dialect_new_parser(file->dialect, format_first_line(input), handler, context);

    bool is_fed;
    if (file->is_all_in_head)
        is_fed = csv_parser_feed(parser, file->head->str, file->head->len, error);
    else
        is_fed = input->read_text(input->context, csv_parser_feed, parser, error);
    if (!is_fed)
        return false;

    return csv_parser_finish(parser, error);
}

/* Whether the file is so large that a survey of its head alone is worth a try. A setting for numbers or dates rules
 * that out, since it says that some values are not spelled as PostgreSQL spells them. */
static bool may_survey_head_only(const CsvFile *file)
{
    return file->input->size > ALWAYS_SURVEYED_BYTES && file->settings.decimal == NOTATION_UNKNOWN &&
           file->settings.dates == NOTATION_UNKNOWN;
}

/* Returns a new array of the columns' notations if the head is enough to choose them, and otherwise NULL. */
static Notation *survey_head(const CsvFile *file)
{
    g_autoptr(CsvSurvey) survey = csv_survey_new(file->dialect, &file->settings, file->input);
    g_autoptr(CsvParser) parser = csv_dialect_new_parser(file->dialect, 1, csv_survey_add_record, survey);
    if (!csv_parser_feed(parser, file->head->str, file->head->len, NULL))
        return NULL;

    return csv_survey_conclude_early(survey);
}

/* Returns a new array of the columns' notations. Parses the whole file for it, unless the head is enough. */
static Notation *find_notations(const CsvFile *file, GError **error)
{
    if (may_survey_head_only(file)) {
        Notation *notations = survey_head(file);
        if (notations)
            return notations;
    }

    g_autoptr(CsvSurvey) survey = csv_survey_new(file->dialect, &file->settings, file->input);
    if (!parse_all(file, csv_survey_add_record, survey, error))
        return NULL;
    return csv_survey_conclude(survey, error);
}

/* Gives the file its complete dialect: the one that came with its range, or else one that is found from its text. The
 * dialect stays NULL if the file has no record. */
static bool learn_dialect(CsvFile *file, GError **error)
{
    if (file->input->range) {
        file->dialect = csv_dialect_from_json(file->input->range->dialect);
        return true;
    }

    if (!detect_dialect(file, error))
        return false;
    if (!file->dialect)
        return true;

    file->dialect->notations = find_notations(file, error);
    return file->dialect->notations != NULL;
}

/* Tells the user if lines were left out as titles, since that was a judgement and not a setting. */
static void report_titles(const CsvFile *file, const FormatOutput *output)
{
    if (file->dialect->title_count == 0)
        return;

    g_autofree char *notice = g_strdup_printf("%s: what stands above line %" G_GINT64_FORMAT " was taken for a title.",
                                              file->input->name, file->dialect->header_line);
    output->add_notice(output->context, notice);
}

/* Format.read for CSV. It learns the dialect, and then does one of three things: nothing, for an empty file; gives the
 * ranges of a file that is to be split; or gives the rows of the file or of its range. */
static bool read_csv(const FormatInput *input, const FormatOutput *output, GError **error)
{
    g_autoptr(CsvFile) file = csv_file_new(input);
    if (!learn_dialect(file, error))
        return false;
    if (!file->dialect)
        return true;

    report_titles(file, output);

    /* A padded file is never split, because the splitter would not know a quote after padding for an opening one. */
    if (input->split_bytes > 0 && !file->dialect->is_padded) {
        json_auto_t *dialect = csv_dialect_to_json(file->dialect);
        return line_splitter_split(input, file->dialect->delimiter, dialect, output, error);
    }

    g_autoptr(CsvRows) rows = csv_rows_new(file->dialect, &file->settings, output);
    return parse_all(file, csv_rows_add_record, rows, error);
}

/* Format.read_column_names for CSV. An error is dropped here, since reading the file will meet it again. */
static GPtrArray *read_column_names(const FormatInput *input)
{
    g_autoptr(CsvFile) file = csv_file_new(input);
    if (!detect_dialect(file, NULL))
        return NULL;
    if (!file->dialect)
        return NULL;

    return g_ptr_array_ref(file->dialect->names);
}

const Format CSV_FORMAT = {
    .name = "csv",
    .endings = FORMAT_ENDINGS("csv", "tsv", "txt"),
    .can_split = true,
    .read = read_csv,
    .read_column_names = read_column_names,
};
