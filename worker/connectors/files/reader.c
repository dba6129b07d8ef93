#include "worker/connectors/files/reader.h"

#include "common/config/path.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/files/content.h"
#include "worker/connectors/files/file_selection.h"
#include "worker/format/csv/csv_dialect.h"
#include "worker/format/csv/csv_rows.h"
#include "worker/format/json/json_stream.h"

enum { HEAD_BYTES = 256 * 1024, ALWAYS_SURVEYED_BYTES = 8 << 20, MAX_LINE_BYTES = 64 << 20 };

/* Of one file. */
typedef struct {
    FileStore *shelf;
    const json_t *settings, *file;
    const char *name;
    const char *label; /* see json_records_place() */
    Batch *batch;
    JsonRecords *records;
    GString *text; /* its beginning, or the line that is not yet whole */
    bool is_whole; /* that beginning is all there is */
    int64_t line;
} Reader;

static bool read_content(const Reader *reader, ByteSink sink, void *context, GError **error)
{
    if (reader->is_whole)
        return sink(context, reader->text->str, reader->text->len, error);
    return content_read(reader->shelf, reader->file, json_text(reader->settings, "encoding"), sink, context, error);
}

static bool keep_head(void *text, const char *data, size_t size, GError **error)
{
    return g_string_append_len(text, data, (gssize)size)->len < HEAD_BYTES;
}

static json_t *find_dialect(Reader *reader, const json_t *spellings, GError **error)
{
    if (!read_content(reader, keep_head, reader->text, error))
        return NULL;
    reader->is_whole = reader->text->len < HEAD_BYTES;
    return csv_dialect_find(reader->settings, spellings, reader->text, reader->is_whole, error);
}

static bool parse_csv(const Reader *reader, const json_t *dialect, CsvHandler handler, void *context, GError **error)
{
    g_autoptr(CsvParser) parser = csv_dialect_parse(dialect, reader->line, handler, context);
    return read_content(reader, csv_parser_feed, parser, error) && csv_parser_finish(parser, error);
}

static bool survey_csv(const Reader *reader, json_t *dialect, GError **error)
{
    const json_t *types = json_get(reader->batch->context, "types");
    if (json_int(reader->file, "size") > ALWAYS_SURVEYED_BYTES && !json_get(reader->settings, "dates") &&
        !json_get(reader->settings, "decimal")) {
        g_autoptr(CsvSurvey) sample = csv_survey_new(reader->settings, types, dialect);
        g_autoptr(CsvParser) parser = csv_dialect_parse(dialect, 1, csv_survey_add, sample);
        if (csv_parser_feed(parser, reader->text->str, reader->text->len, NULL) && csv_survey_is_plain(sample))
            return csv_survey_conclude(sample, true, error);
    }
    g_autoptr(CsvSurvey) survey = csv_survey_new(reader->settings, types, dialect);
    return parse_csv(reader, dialect, csv_survey_add, survey, error) && csv_survey_conclude(survey, false, error);
}

static bool is_worth_cutting(const Reader *reader)
{
    return !json_get(reader->file, "to") && content_is_plain(reader->name, json_text(reader->settings, "encoding")) &&
           json_int(reader->file, "size") > json_int(reader->settings, "batch_kb") * 1024 * 3 / 2;
}

/* The bytes as they lie, since offsets must count a byte-order mark. `dialect` is NULL for JSON lines. */
static bool cut(const Reader *reader, json_t *dialect, GError **error)
{
    g_autoptr(GArray) cuts = g_array_new(false, false, sizeof(int64_t));
    CsvCutter cutter = {*(json_text(dialect, "delimiter") ?: ""), json_int(reader->settings, "batch_kb") * 1024, cuts};
    int64_t size = json_int(reader->file, "size");
    g_array_append_vals(cuts, (int64_t[]){0, 1}, 2);
    if (!reader->shelf->fetch(reader->shelf, reader->file, 0, size, csv_cutter_feed, &cutter, error))
        return false;
    g_array_append_val(cuts, size);
    for (const int64_t *at = (int64_t *)cuts->data; *at < size; at += 2) {
        json_t *piece = json_pack("{sI sI sI sO*}", "from", (json_int_t)at[0], "line", (json_int_t)at[1], "to",
                                  (json_int_t)at[2], "dialect", dialect);
        json_object_update(piece, (json_t *)reader->file);
        json_array_append_new(reader->batch->added, json_pack("[o]", piece));
    }
    return true;
}

static bool read_csv(Reader *reader, GError **error)
{
    json_auto_t *dialect = json_incref(json_get(reader->file, "dialect"))
                               ?: find_dialect(reader, json_get(reader->batch->context, "spellings"), error);
    if (!json_is_object(dialect))
        return dialect != NULL;
    if (!json_get(dialect, "readings") && !survey_csv(reader, dialect, error))
        return false;
    g_autofree char *notice = g_strdup_printf("%s: what stands above line %" G_GINT64_FORMAT " was taken for a title.",
                                              reader->name, json_int(dialect, "header"));
    if (json_int(dialect, "title"))
        accumulator_add_notice(reader->batch->accumulator, notice);
    if (is_worth_cutting(reader) && !json_flag(dialect, "padded"))
        return cut(reader, dialect, error);
    g_autoptr(CsvRows) rows =
        csv_rows_new(reader->settings, dialect, reader->records, reader->label, json_int(reader->file, "part"));
    return parse_csv(reader, dialect, csv_rows_add, rows, error);
}

static bool read_line(Reader *reader, GError **error)
{
    const GString *line = reader->text;
    json_records_place(reader->records, reader->label, ROW_NUMBER(json_int(reader->file, "part"), reader->line++));
    bool is_read = strspn(line->str, " \t\r") == line->len ||
                   json_stream_read_record(reader->records, line->str, line->len, error);
    g_string_truncate(reader->text, 0);
    return is_read;
}

static bool feed_lines(void *context, const char *data, size_t size, GError **error)
{
    Reader *reader = context;
    const char *end = data + size;
    for (const char *newline; (newline = memchr(data, '\n', (size_t)(end - data))); data = newline + 1)
        if (g_string_append_len(reader->text, data, newline - data) && !read_line(reader, error))
            return false;
    return g_string_append_len(reader->text, data, end - data)->len <= MAX_LINE_BYTES ||
           fail(error, ERROR_DATA, "line %" G_GINT64_FORMAT " is over the limit of %d MiB", reader->line,
                MAX_LINE_BYTES >> 20);
}

static bool read_lines(Reader *reader, GError **error)
{
    return is_worth_cutting(reader) ? cut(reader, NULL, error)
                                    : read_content(reader, feed_lines, reader, error) && read_line(reader, error);
}

static bool feed_json(void *stream, const char *data, size_t size, GError **error)
{
    return json_stream_feed(stream, data, size, error);
}

/* Unlike an API's answer, a file will be no better on another try. */
static bool read_json(Reader *reader, GError **error)
{
    g_autoptr(Path) path = path_parse(json_text(reader->settings, "records"), PATH_BODY, "records", NULL);
    g_autoptr(JsonStream) stream = json_stream_new(path->steps, reader->records);
    json_stream_set_subject(stream, "it");
    g_autoptr(GError) problem = NULL;
    json_records_place(reader->records, reader->label, ROW_NUMBER(json_int(reader->file, "part"), 1));
    if (read_content(reader, feed_json, stream, &problem) && json_stream_finish(stream, &problem))
        return true;
    if (json_stream_is_malformed(stream))
        return fail(error, ERROR_DATA, "%s. For an object to a line, set format: jsonl", problem->message);
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

static const char *format_of(const json_t *settings, const json_t *file)
{
    return json_text(settings, "format") ?: content_format(json_text(file, "name")) ?: "";
}

static bool add_file_name(void *context, const char *text, size_t size, bool *keeps, GError **error)
{
    const Reader *reader = context;
    g_auto(JsonValue) name = {.kind = KIND_STRING, .text = g_strdup(reader->name), .json = json_quote(reader->name)};
    return json_records_add(reader->records, json_text(reader->settings, "file_column"), &name, error);
}

static bool read_file(Reader *reader, GError **error)
{
    const char *format = format_of(reader->settings, reader->file);
    bool is_read = strcmp(format, "csv") == 0     ? read_csv(reader, error)
                   : strcmp(format, "jsonl") == 0 ? read_lines(reader, error)
                   : *format                      ? read_json(reader, error)
                             : fail_setting(error, "format", "is needed, since the name does not tell it");
    if (is_read)
        return true;
    g_autofree char *message = (*error)->message;
    (*error)->message = strstr(message, reader->name) ? g_strdup(message)
                        : error_setting(*error)       ? g_strdup_printf("%s (in %s)", message, reader->name)
                                                      : g_strdup_printf("%s: %s", reader->name, message);
    return false;
}

bool reader_read(ConnectorContext *source, Batch *batch, GError **error)
{
    g_autoptr(FileStore) shelf = inventory_open_shelf(source->connection, error);
    if (!shelf)
        return false;
    g_autoptr(JsonRecords) records = json_records_new(batch, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    Reader reader;
    if (json_get(source->settings, "file_column"))
        json_records_intercept(records, NULL, add_file_name, &reader);
    json_each (file, batch->spec) {
        g_autofree char *label = g_strconcat(json_text(file, "name"), ":", NULL);
        reader = (Reader){shelf,
                          source->settings,
                          file,
                          json_text(file, "name"),
                          label,
                          batch,
                          records,
                          g_string_truncate(text, 0),
                          .line = json_int(file, "line") ?: 1};
        if (!read_file(&reader, error))
            return false;
    }
    return true;
}

json_t *reader_peek_names(FileStore *shelf, const json_t *settings, const json_t *file)
{
    g_autoptr(GString) text = g_string_new(NULL);
    json_auto_t *dialect = strcmp(format_of(settings, file), "csv") == 0
                               ? find_dialect(&(Reader){shelf, settings, file, .text = text}, NULL, NULL)
                               : NULL;
    return json_incref(json_get(dialect, "names")) ?: json_array();
}
