#include "worker/format/csv/csv_parser.h"

#include <csv.h>

enum { MAX_RECORD_BYTES = 64 << 20, MAX_FIELDS = 16384, BLOCK_BYTES = 1 << 16 };

struct CsvParser {
    struct csv_parser csv;
    CsvHandler handler;
    void *context;
    CsvRecord record;
    bool follows_return, is_stopped;
    GError *error;
};

static int is_never_space(unsigned char byte)
{
    return false;
}

static int is_space(unsigned char byte)
{
    return byte == ' ';
}

CsvParser *csv_parser_new(char delimiter, int64_t line, CsvHandler handler, void *context)
{
    CsvParser *parser = g_new(CsvParser, 1);
    *parser = (CsvParser){.handler = handler,
                          .context = context,
                          .record = {g_array_new(false, false, sizeof(CsvField)), g_string_new(NULL), line}};
    csv_init(&parser->csv, CSV_STRICT | CSV_STRICT_FINI | CSV_EMPTY_IS_NULL | CSV_REPALL_NL);
    csv_set_delim(&parser->csv, (unsigned char)delimiter);
    csv_set_space_func(&parser->csv, is_never_space);
    csv_set_blk_size(&parser->csv, BLOCK_BYTES);
    return parser;
}

void csv_parser_drop_padding(CsvParser *parser)
{
    csv_set_space_func(&parser->csv, is_space);
}

void csv_parser_free(CsvParser *parser)
{
    csv_free(&parser->csv);
    g_array_unref(parser->record.fields);
    g_string_free(parser->record.texts, true);
    g_clear_error(&parser->error);
    g_free(parser);
}

static void on_field(void *text, size_t size, void *context)
{
    CsvRecord *record = &((CsvParser *)context)->record;
    if (record->fields->len > MAX_FIELDS)
        return;
    g_array_append_vals(record->fields, &(CsvField){record->texts->len, size, !text}, 1);
    g_string_append_c(g_string_append_len(record->texts, text, (gssize)size), '\0');
}

static int64_t count_newlines(const char *text, const char *end)
{
    int64_t count = 0;
    for (; (text = memchr(text, '\n', (size_t)(end - text))); text++)
        count++;
    return count;
}

static void on_record(int ending, void *context)
{
    CsvParser *parser = context;
    CsvRecord *record = &parser->record;
    bool is_second_half = ending == '\n' && parser->follows_return && !record->fields->len;
    parser->follows_return = ending == '\r';
    if (record->fields->len > MAX_FIELDS && !parser->is_stopped)
        parser->is_stopped = !fail(&parser->error, ERROR_DATA, "line %" G_GINT64_FORMAT " has more than %d fields",
                                   record->line, MAX_FIELDS);
    if (record->fields->len && !parser->is_stopped)
        parser->is_stopped = !parser->handler(parser->context, record, &parser->error);
    record->line += !is_second_half + count_newlines(record->texts->str, record->texts->str + record->texts->len);
    g_array_set_size(record->fields, 0);
    g_string_truncate(record->texts, 0);
}

static bool check(CsvParser *parser, const char *fault, GError **error)
{
    if (parser->error)
        g_propagate_error(error, g_steal_pointer(&parser->error));
    else if (fault && !parser->is_stopped)
        error_set(error, ERROR_DATA, "the record on line %" G_GINT64_FORMAT " %s", parser->record.line, fault);
    return !fault && !parser->is_stopped;
}

bool csv_parser_feed(void *context, const char *data, size_t size, GError **error)
{
    CsvParser *parser = context;
    struct csv_parser *csv = &parser->csv;
    for (size_t done; (done = csv_parse(csv, data, size, on_field, on_record, parser)) < size;
         data += done + 1, size -= done + 1) {
        if (csv->quoted)
            return check(parser, "has a quote inside a quoted field that is not doubled", error);
        /* One in a field that is not quoted, as in 5" pipe, can only mean itself. */
        unsigned char options = (unsigned char)csv_get_opts(csv);
        csv_set_opts(csv, options & ~CSV_STRICT);
        csv_parse(csv, data + done, 1, on_field, on_record, parser);
        csv_set_opts(csv, options);
    }
    return check(parser,
                 csv->entry_pos + parser->record.texts->len > MAX_RECORD_BYTES
                     ? "is over the limit of 64 MiB, as when a quote is not closed"
                     : NULL,
                 error);
}

bool csv_parser_finish(CsvParser *parser, GError **error)
{
    return check(parser,
                 csv_fini(&parser->csv, on_field, on_record, parser) != 0 ? "has a quote that is never closed" : NULL,
                 error);
}

/* Between two quotes, or outside any. */
static void pass_stretch(CsvCutter *cutter, const char *text, const char *end)
{
    if (text == end)
        return;
    for (const char *at = text; (at = memchr(at, '\n', (size_t)(end - at)));) {
        int64_t cut[] = {cutter->offset + ++at - text, ++cutter->lines + 1};
        if (!cutter->is_quoted && cut[0] - cutter->last_cut >= cutter->every) {
            g_array_append_vals(cutter->cuts, cut, 2);
            cutter->last_cut = cut[0];
        }
    }
    cutter->offset += end - text;
    cutter->previous = end[-1];
    cutter->was_closed = false;
}

bool csv_cutter_feed(void *context, const char *data, size_t size, GError **error)
{
    CsvCutter *cutter = context;
    const char *end = data + size;
    for (const char *quote; cutter->delimiter && (quote = memchr(data, '"', (size_t)(end - data))); data = quote + 1) {
        pass_stretch(cutter, data, quote);
        bool opens = cutter->was_closed || cutter->previous == cutter->delimiter || strchr("\r\n", cutter->previous);
        cutter->was_closed = cutter->is_quoted;
        cutter->is_quoted = !cutter->is_quoted && opens;
        cutter->previous = '"';
        cutter->offset++;
    }
    pass_stretch(cutter, data, end);
    return true;
}
