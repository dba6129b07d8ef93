#include "worker/format/csv/csv_parser.h"

#include <csv.h>

enum {
    MAX_RECORD_BYTES = 64 << 20,
    MAX_FIELDS = 16384,
    BUFFER_GROWTH_BYTES = 1 << 16,
};

/* libcsv is to fail on wrong quoting, also at the end of the text; to give NULL for an empty field with no quotes; and
 * to report every line ending, so that lines can be counted. */
enum { LIBCSV_OPTIONS = CSV_STRICT | CSV_STRICT_FINI | CSV_EMPTY_IS_NULL | CSV_REPALL_NL };

struct CsvParser {
    struct csv_parser libcsv;
    CsvRecordHandler handler;
    void *context;

    CsvRecord record;             /* the one that is being parsed; its buffers are reused */
    bool follows_carriage_return; /* the last line ending was a CR */

    /* libcsv's callbacks cannot stop it. So they set these, and then ignore the rest of the piece. */
    bool is_stopped;
    GError *error;
};

static int is_never_padding(unsigned char byte)
{
    return false;
}

static int is_space(unsigned char byte)
{
    return byte == ' ';
}

CsvParser *csv_parser_new(char delimiter, int64_t first_line, CsvRecordHandler handler, void *context)
{
    CsvParser *parser = g_new0(CsvParser, 1);
    parser->handler = handler;
    parser->context = context;
    parser->record = (CsvRecord){
        .fields = g_array_new(false, false, sizeof(CsvField)),
        .texts = g_string_new(NULL),
        .line = first_line,
    };

    csv_init(&parser->libcsv, LIBCSV_OPTIONS);
    csv_set_delim(&parser->libcsv, (unsigned char)delimiter);
    csv_set_space_func(&parser->libcsv, is_never_padding);
    csv_set_blk_size(&parser->libcsv, BUFFER_GROWTH_BYTES);
    return parser;
}

void csv_parser_drop_padding(CsvParser *parser)
{
    csv_set_space_func(&parser->libcsv, is_space);
}

void csv_parser_free(CsvParser *parser)
{
    csv_free(&parser->libcsv);
    g_array_unref(parser->record.fields);
    g_string_free(parser->record.texts, true);
    g_clear_error(&parser->error);
    g_free(parser);
}

/* libcsv calls this at the end of each field. `text` is NULL for an empty field that has no quotes. */
static void on_field(void *text, size_t size, void *context)
{
    CsvParser *parser = context;
    CsvRecord *record = &parser->record;

    /* One field beyond the limit is kept, by which the end of the record knows that there were too many. */
    if (record->fields->len > MAX_FIELDS)
        return;

    CsvField field = {.start = record->texts->len, .size = size, .is_null = text == NULL};
    g_array_append_val(record->fields, field);
    g_string_append_len(record->texts, text, (gssize)size);
    g_string_append_c(record->texts, '\0');
}

static int64_t count_newlines(const GString *text)
{
    const char *end = text->str + text->len;
    int64_t count = 0;

    const char *newline = memchr(text->str, '\n', text->len);
    while (newline) {
        count++;
        newline = memchr(newline + 1, '\n', (size_t)(end - newline - 1));
    }
    return count;
}

/* Gives the finished record to the handler. Returns false if the parser is to stop. */
static bool deliver_record(CsvParser *parser)
{
    const CsvRecord *record = &parser->record;
    if (record->fields->len > MAX_FIELDS)
        return fail(&parser->error, ERROR_DATA, "line %" G_GINT64_FORMAT " has more than %d fields", record->line,
                    MAX_FIELDS);

    return parser->handler(parser->context, record, &parser->error);
}

/* libcsv calls this for each CR and each LF outside quotes, whether or not any field came before it. `ending` is that
 * character, or -1 at the end of the text. */
static void on_line_ending(int ending, void *context)
{
    CsvParser *parser = context;
    CsvRecord *record = &parser->record;
    bool has_fields = record->fields->len > 0;

    if (has_fields && !parser->is_stopped)
        parser->is_stopped = !deliver_record(parser);

    /* CR LF is reported twice, but ends only one line. */
    bool completes_crlf = ending == '\n' && parser->follows_carriage_return && !has_fields;
    parser->follows_carriage_return = ending == '\r';
    if (!completes_crlf)
        record->line += 1 + count_newlines(record->texts);

    g_array_set_size(record->fields, 0);
    g_string_truncate(record->texts, 0);
}

/* Gives text to libcsv, and returns how many bytes it took. That is less than `size` if it met a misplaced quote. */
static size_t parse(CsvParser *parser, const char *data, size_t size)
{
    return csv_parse(&parser->libcsv, data, size, on_field, on_line_ending, parser);
}

/* Has libcsv take, as an ordinary character, a quote that it has refused in a field that is not quoted. Such a quote,
 * as in 5" pipe, can only mean itself. */
static void parse_literal_quote(CsvParser *parser, const char *quote)
{
    csv_set_opts(&parser->libcsv, LIBCSV_OPTIONS & ~CSV_STRICT);
    parse(parser, quote, 1);
    csv_set_opts(&parser->libcsv, LIBCSV_OPTIONS);
}

/* Returns false if a callback has stopped the parser, and then passes on its error, if it set one. */
static bool check_not_stopped(CsvParser *parser, GError **error)
{
    if (parser->error)
        g_propagate_error(error, g_steal_pointer(&parser->error));
    return !parser->is_stopped;
}

/* Fails because of the record that is being parsed, unless the parser had stopped at an earlier one. */
static bool fail_record(CsvParser *parser, const char *flaw, GError **error)
{
    if (!check_not_stopped(parser, error))
        return false;
    return fail(error, ERROR_DATA, "the record on line %" G_GINT64_FORMAT " %s", parser->record.line, flaw);
}

bool csv_parser_feed(void *context, const char *data, size_t size, GError **error)
{
    CsvParser *parser = context;

    size_t done = parse(parser, data, size);
    while (done < size) {
        if (parser->libcsv.quoted)
            return fail_record(parser, "has a quote inside a quoted field that is not doubled", error);

        parse_literal_quote(parser, data + done);
        done++;
        done += parse(parser, data + done, size - done);
    }

    size_t open_record_bytes = parser->record.texts->len + parser->libcsv.entry_pos;
    if (open_record_bytes > MAX_RECORD_BYTES)
        return fail_record(parser, "is over the limit of 64 MiB, as when a quote is not closed", error);

    return check_not_stopped(parser, error);
}

bool csv_parser_finish(CsvParser *parser, GError **error)
{
    if (csv_fini(&parser->libcsv, on_field, on_line_ending, parser) != 0)
        return fail_record(parser, "has a quote that is never closed", error);

    return check_not_stopped(parser, error);
}
