#include "worker/format/line_splitter.h"

/* The state of one scan over a file. */
typedef struct {
    char delimiter;
    int64_t range_bytes;

    GArray *ranges; /* of FileRange: those whose end has been found */
    FileRange open; /* the range whose end is being looked for */

    int64_t offset;     /* of the next byte */
    int64_t line;       /* on which the next byte stands */
    char previous_byte; /* NUL at the start of the file */
    bool is_in_quotes;
    bool follows_closing_quote;
} LineSplitter;

/* Ends the open range before `offset`, and opens the next one there. */
static void end_range(LineSplitter *splitter, int64_t offset)
{
    splitter->open.to = offset;
    g_array_append_val(splitter->ranges, splitter->open);

    splitter->open.from = offset;
    splitter->open.first_line = splitter->line;
}

/* Scans text that has no quote in it, and so is either all inside a quoted field or all outside. */
static void scan_between_quotes(LineSplitter *splitter, const char *text, const char *end)
{
    if (text == end)
        return;

    const char *newline = memchr(text, '\n', (size_t)(end - text));
    while (newline) {
        const char *next_line = newline + 1;
        int64_t next_line_offset = splitter->offset + (next_line - text);
        splitter->line++;
        if (!splitter->is_in_quotes && next_line_offset - splitter->open.from >= splitter->range_bytes)
            end_range(splitter, next_line_offset);

        newline = memchr(next_line, '\n', (size_t)(end - next_line));
    }

    splitter->offset += end - text;
    splitter->previous_byte = end[-1];
    splitter->follows_closing_quote = false;
}

static bool is_at_start_of_field(const LineSplitter *splitter)
{
    char previous = splitter->previous_byte;
    return previous == splitter->delimiter || previous == '\n' || previous == '\r' || previous == '\0';
}

/* Scans one quote. A doubled quote inside a quoted field counts as one that closes the field and one that opens it
 * again. A quote in the middle of an unquoted field is an ordinary character. */
static void scan_quote(LineSplitter *splitter)
{
    if (splitter->is_in_quotes) {
        splitter->is_in_quotes = false;
        splitter->follows_closing_quote = true;
    } else {
        splitter->is_in_quotes = splitter->follows_closing_quote || is_at_start_of_field(splitter);
        splitter->follows_closing_quote = false;
    }

    splitter->previous_byte = '"';
    splitter->offset++;
}

/* A ByteSink for a LineSplitter. It never stops. */
static bool scan_piece(void *context, const char *data, size_t size, GError **error)
{
    LineSplitter *splitter = context;
    const char *end = data + size;

    if (splitter->delimiter != LINE_SPLITTER_NO_QUOTING) {
        const char *quote = memchr(data, '"', size);
        while (quote) {
            scan_between_quotes(splitter, data, quote);
            scan_quote(splitter);
            data = quote + 1;
            quote = memchr(data, '"', (size_t)(end - data));
        }
    }

    scan_between_quotes(splitter, data, end);
    return true;
}

bool line_splitter_split(const FormatInput *input, char delimiter, const json_t *dialect, const FormatOutput *output,
                         GError **error)
{
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(FileRange));
    LineSplitter splitter = {
        .delimiter = delimiter,
        .range_bytes = input->split_bytes,
        .ranges = ranges,
        .open = {.from = 0, .first_line = 1, .dialect = dialect},
        .line = 1,
    };

    /* The stored bytes are scanned and not the text, because offsets must count a byte-order mark. */
    if (!input->read_bytes(input->context, 0, input->size, scan_piece, &splitter, error))
        return false;
    if (splitter.open.from < input->size)
        end_range(&splitter, input->size);

    for (unsigned i = 0; i < ranges->len; i++)
        output->add_range(output->context, &g_array_index(ranges, FileRange, i));
    return true;
}
