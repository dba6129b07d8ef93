#include "worker/format/json/json_stream.h"
#include "common/protocol/accumulator.h"
#include "worker/format/json/json_escape.h"

#include <yajl/yajl_parse.h>

enum { MAX_DEPTH = 200, MAX_RECORD_BYTES = 64 << 20, SAFE_INTEGER_DIGITS = 18 };

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

typedef struct {
    char *const *path;
    JsonValue *found;
    int depth;    /* inside it, while it is an open array or object whose JSON is wanted; else 0 */
    size_t start; /* of that */
} Watch;

/* One open object or array on the way to the present value. Those inside the records have none. */
typedef struct {
    GString *step;
    int64_t next_index; /* -1 in an object */
} Level;

struct JsonStream {
    yajl_handle parser;
    char *const *records_path;
    JsonRecords *records;
    GArray *watches;
    GString *last;
    GString *unrepaired; /* NULL unless bad escapes are to be replaced */
    GError *error;       /* why a callback stopped the parser */
    const char *subject; /* see json_stream_set_subject() */
    bool is_malformed;

    GArray *levels;
    int depth;
    int array_depth; /* `depth` directly inside the array of records, while that is open; else 0 */
    bool found_array;
    bool begun;
    bool is_lone; /* the document is one record, which is ended only once all of it is known to be sound */

    /* The text from the start of the open record, or else of the open token, and offsets into it. */
    GString *text;
    size_t parsed, token_start, record_start;
    size_t nested_offset; /* of the open field's value, within its record */
};

static bool in_record(const JsonStream *stream)
{
    return stream->array_depth && stream->depth > stream->array_depth;
}

/* Returns where the token that has just ended began, give or take the punctuation before it. */
static size_t pass_token(JsonStream *stream)
{
    size_t start = stream->token_start;
    stream->token_start = MIN(stream->parsed + yajl_get_bytes_consumed(stream->parser), stream->text->len);
    return start;
}

static void check_string(JsonStream *stream, size_t start, bool is_field_name)
{
    const char *fault = json_escape_find_bad(stream->text->str + start, stream->text->str + stream->token_start);
    if (!fault)
        return;
    g_autofree char *place = is_field_name ? g_strdup("a field's name")
                                           : g_strdup_printf("field \"%s\"", json_records_field(stream->records) ?: "");
    json_records_fault(stream->records, "has %s in %s, which PostgreSQL cannot store", fault, place);
}

static bool is_at(const JsonStream *stream, char *const *path)
{
    for (unsigned i = 0; i < stream->levels->len; i++) {
        const GString *step = g_array_index(stream->levels, Level, i).step;
        if (!path[i] || strlen(path[i]) != step->len || strcmp(path[i], step->str) != 0)
            return false;
    }
    return !path[stream->levels->len];
}

static Level *innermost(const JsonStream *stream)
{
    return stream->levels->len ? &g_array_index(stream->levels, Level, stream->levels->len - 1) : NULL;
}

static void count_element(const JsonStream *stream)
{
    Level *level = innermost(stream);
    if (level && level->next_index >= 0)
        g_string_printf(level->step, "%" G_GINT64_FORMAT, level->next_index++);
}

/* Any value in the array of records, at any depth. */
static bool record_value(JsonStream *stream, JsonKind kind, const char *text, size_t size)
{
    if (stream->depth == stream->array_depth)
        return fail(&stream->error, ERROR_DATA, "record %" G_GINT64_FORMAT " is not an object",
                    json_records_count(stream->records) + 1);
    if (stream->depth == stream->array_depth + 1)
        json_records_value(stream->records, kind, text, size);
    return true;
}

static bool note_scalar(JsonStream *stream, JsonValue *found, JsonKind kind, const char *text, size_t size,
                        size_t start)
{
    const char *token = stream->text->str + start, *end = stream->text->str + stream->token_start;
    const char *fault = kind == KIND_STRING ? json_escape_find_bad(token, end) : NULL;
    if (fault)
        return fail(&stream->error, ERROR_PERMANENT, "a value that the settings point at has %s in it", fault);
    json_value_clear(found);
    found->kind = kind;
    found->text = g_strndup(text, size);
    if (found->wants_json && kind == KIND_STRING)
        found->json = g_strndup(strchr(token, '"'), (size_t)(end - strchr(token, '"')));
    else if (found->wants_json)
        found->json = g_strdup(found->text);
    return true;
}

static int on_scalar(JsonStream *stream, JsonKind kind, const char *text, size_t size)
{
    size_t start = pass_token(stream);
    if (in_record(stream) && kind == KIND_STRING)
        check_string(stream, start, false);
    if (stream->array_depth)
        return record_value(stream, kind, text, size);
    count_element(stream);
    for (unsigned i = 0; text && i < stream->watches->len; i++) {
        const Watch *watch = &g_array_index(stream->watches, Watch, i);
        if (is_at(stream, watch->path) && !note_scalar(stream, watch->found, kind, text, size, start))
            return false;
    }
    return true;
}

static void note_opening(JsonStream *stream)
{
    for (unsigned i = 0; i < stream->watches->len; i++) {
        Watch *watch = &g_array_index(stream->watches, Watch, i);
        if (!is_at(stream, watch->path))
            continue;
        json_value_clear(watch->found);
        watch->found->kind = KIND_NESTED;
        watch->depth = watch->found->wants_json ? stream->depth + 1 : 0;
        watch->start = stream->token_start - 1;
    }
}

static void note_closing(JsonStream *stream)
{
    for (unsigned i = 0; i < stream->watches->len; i++) {
        Watch *watch = &g_array_index(stream->watches, Watch, i);
        if (watch->depth > stream->depth) {
            watch->found->json = g_strndup(stream->text->str + watch->start, stream->token_start - watch->start);
            watch->depth = 0;
        }
    }
}

static int on_null(void *stream)
{
    return on_scalar(stream, KIND_NULL, NULL, 0);
}

static int on_boolean(void *stream, int value)
{
    const char *text = value ? "true" : "false";
    return on_scalar(stream, KIND_BOOLEAN, text, strlen(text));
}

static bool fits_bigint(const char *text, size_t size)
{
    for (size_t i = *text == '-'; i < size; i++)
        if (!g_ascii_isdigit(text[i]))
            return false;
    if (size <= SAFE_INTEGER_DIGITS)
        return true;
    g_autofree char *digits = g_strndup(text, size);
    return g_ascii_string_to_signed(digits, 10, INT64_MIN, INT64_MAX, NULL, NULL);
}

/* A numeric has at most 16,383 digits after its point. */
static bool fits_numeric(const char *text, size_t size)
{
    enum { MOST_DIGITS = 16000 };
    const char *mark = memchr(text, 'e', size) ?: memchr(text, 'E', size);
    g_autofree char *exponent = mark ? g_strndup(mark + 1, size - (size_t)(mark + 1 - text)) : NULL;
    return size < MOST_DIGITS && (!mark || ABS(g_ascii_strtod(exponent, NULL)) < (double)(MOST_DIGITS - size));
}

static int on_number(void *stream, const char *text, size_t size)
{
    bool is_integer = fits_bigint(text, size);
    if (!is_integer && in_record(stream) && !fits_numeric(text, size))
        json_records_fault(((JsonStream *)stream)->records, "has a number of more than 16,000 digits");
    return on_scalar(stream, is_integer ? KIND_INTEGER : KIND_DECIMAL, text, size);
}

static int on_string(void *stream, const unsigned char *text, size_t size)
{
    return on_scalar(stream, KIND_STRING, (const char *)text, size);
}

static int on_key(void *context, const unsigned char *key, size_t size)
{
    JsonStream *stream = context;
    size_t start = pass_token(stream);
    if (!stream->array_depth) {
        g_string_append_len(g_string_truncate(innermost(stream)->step, 0), (const char *)key, (gssize)size);
        return true;
    }
    bool is_field = stream->depth == stream->array_depth + 1;
    check_string(stream, start, is_field);
    return !is_field || json_records_name(stream->records, (const char *)key, size, &stream->error);
}

static int on_open(JsonStream *stream, bool is_array)
{
    pass_token(stream);
    if (stream->depth == MAX_DEPTH)
        return fail(&stream->error, ERROR_DATA, "the JSON is nested more than %d deep", MAX_DEPTH);
    if (stream->array_depth) {
        if (stream->depth == stream->array_depth && !is_array)
            stream->record_start = stream->token_start - 1;
        else if (stream->depth == stream->array_depth)
            return record_value(stream, KIND_NESTED, NULL, 0);
        else if (stream->depth == stream->array_depth + 1)
            stream->nested_offset = stream->token_start - 1 - stream->record_start;
    } else {
        count_element(stream);
        note_opening(stream);
        if (is_array && stream->records && is_at(stream, stream->records_path)) {
            stream->array_depth = stream->depth + 1;
            stream->found_array = true;
        } else {
            g_array_append_vals(stream->levels, &(Level){g_string_new(NULL), is_array ? 0 : -1}, 1);
        }
    }
    stream->depth++;
    return true;
}

static int on_open_object(void *stream)
{
    return on_open(stream, false);
}

static int on_open_array(void *stream)
{
    return on_open(stream, true);
}

static int on_close(void *context)
{
    JsonStream *stream = context;
    pass_token(stream);
    stream->depth--;
    if (!stream->array_depth) {
        g_array_set_size(stream->levels, stream->levels->len - 1);
        note_closing(stream);
    } else if (stream->depth < stream->array_depth) {
        stream->array_depth = 0;
    } else if (stream->depth == stream->array_depth + 1) {
        size_t start = stream->record_start + stream->nested_offset;
        json_records_value(stream->records, KIND_NESTED, stream->text->str + start, stream->token_start - start);
    } else if (stream->depth == stream->array_depth && !stream->is_lone) {
        const char *record = stream->text->str + stream->record_start;
        size_t size = stream->token_start - stream->record_start;
        if (stream->last)
            g_string_append_len(g_string_truncate(stream->last, 0), record, (gssize)size);
        return json_records_end(stream->records, record, size, &stream->error);
    }
    return true;
}

static const yajl_callbacks CALLBACKS = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_open_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_close,
    .yajl_start_array = on_open_array,
    .yajl_end_array = on_close,
};

static void level_clear(void *level)
{
    g_string_free(((Level *)level)->step, true);
}

JsonStream *json_stream_new(char *const *records_path, JsonRecords *records)
{
    JsonStream *stream = g_new(JsonStream, 1);
    *stream = (JsonStream){
        .parser = yajl_alloc(&CALLBACKS, NULL, stream),
        .records_path = records_path,
        .subject = "the answer",
        .records = records,
        .watches = g_array_new(false, false, sizeof(Watch)),
        .levels = g_array_new(false, false, sizeof(Level)),
        .text = g_string_new(NULL),
        .unrepaired = records && json_records_batch(records)->repairs ? g_string_new(NULL) : NULL,
    };
    g_array_set_clear_func(stream->levels, level_clear);
    return stream;
}

void json_stream_free(JsonStream *stream)
{
    yajl_free(stream->parser);
    g_array_unref(stream->watches);
    g_array_unref(stream->levels);
    g_string_free(stream->text, true);
    if (stream->unrepaired)
        g_string_free(stream->unrepaired, true);
    g_clear_error(&stream->error);
    g_free(stream);
}

void json_stream_set_subject(JsonStream *stream, const char *subject)
{
    stream->subject = subject;
}

bool json_stream_is_malformed(const JsonStream *stream)
{
    return stream->is_malformed;
}

void json_stream_watch(JsonStream *stream, char *const *path, JsonValue *found)
{
    g_array_append_vals(stream->watches, &(Watch){path, found}, 1);
}

void json_value_clear(JsonValue *found)
{
    g_free(found->text);
    g_free(found->json);
    *found = (JsonValue){.wants_json = found->wants_json};
}

void json_value_pick(JsonValue *found, const char *text, size_t size, char *const *path)
{
    g_autoptr(JsonStream) stream = json_stream_new(NULL, NULL);
    json_stream_watch(stream, path, found);
    if (json_stream_feed(stream, text, size, NULL))
        json_stream_finish(stream, NULL);
}

json_t *json_value_to_variable(const JsonValue *found)
{
    return found->kind == KIND_INTEGER ? json_integer(g_ascii_strtoll(found->text, NULL, 10))
                                       : json_string(found->text);
}

void json_stream_keep_last(JsonStream *stream, GString *last)
{
    stream->last = last;
}

/* Fails because of the document itself. The message is `flaw`, after `subject` unless that is NULL. */
static bool fail_malformed(JsonStream *stream, const char *subject, const char *flaw, GError **error)
{
    stream->is_malformed = true;
    if (!subject)
        return fail(error, ERROR_TRANSIENT, "%s", flaw);
    return fail(error, ERROR_TRANSIENT, "%s %s", subject, flaw);
}

static bool check_status(JsonStream *stream, yajl_status status, GError **error)
{
    if (stream->error) {
        g_propagate_error(error, g_steal_pointer(&stream->error));
        return false;
    }
    if (status == yajl_status_ok)
        return true;
    unsigned char *reason = yajl_get_error(stream->parser, false, NULL, 0);
    g_autofree char *flaw = g_strdup_printf("is not valid JSON (%s)", g_strchomp((char *)reason));
    yajl_free_error(stream->parser, reason);
    return fail_malformed(stream, stream->subject, flaw, error);
}

static bool parse_pending(JsonStream *stream, GError **error)
{
    GString *text = stream->text;
    if (!stream->begun && g_str_has_prefix(text->str, BYTE_ORDER_MARK))
        g_string_erase(text, 0, sizeof BYTE_ORDER_MARK - 1);
    stream->begun = true;
    yajl_status status =
        yajl_parse(stream->parser, (const unsigned char *)text->str + stream->parsed, text->len - stream->parsed);
    if (!check_status(stream, status, error))
        return false;

    size_t done = in_record(stream) ? stream->record_start : stream->token_start;
    Watch *watches = (Watch *)stream->watches->data;
    for (unsigned i = 0; i < stream->watches->len; i++)
        done = watches[i].depth ? MIN(done, watches[i].start) : done;
    for (unsigned i = 0; i < stream->watches->len; i++)
        watches[i].start -= done;
    g_string_erase(text, 0, (gssize)done);
    stream->parsed = text->len;
    stream->token_start -= done;
    stream->record_start -= done;
    if (text->len > MAX_RECORD_BYTES)
        return fail(error, ERROR_DATA, "a record or a value is over the limit of %d MiB", MAX_RECORD_BYTES >> 20);
    return true;
}

static void take_repaired(JsonStream *stream, bool is_whole)
{
    int64_t count = 0;
    size_t done = json_escape_repair(stream->unrepaired, is_whole, &count);
    g_string_append_len(stream->text, stream->unrepaired->str, (gssize)done);
    g_string_erase(stream->unrepaired, 0, (gssize)done);
    json_records_batch(stream->records)->accumulator->repairs += count;
}

bool json_stream_feed(JsonStream *stream, const char *data, size_t size, GError **error)
{
    g_string_append_len(stream->unrepaired ?: stream->text, data, (gssize)size);
    if (stream->unrepaired)
        take_repaired(stream, false);
    /* yajl reads an unfinished token again with every piece, so pieces must grow as the token does. */
    size_t pending = stream->text->len - stream->parsed, unfinished = stream->parsed - stream->token_start;
    if (pending < MAX(unfinished, strlen(BYTE_ORDER_MARK)) && stream->text->len <= MAX_RECORD_BYTES)
        return true;
    return parse_pending(stream, error);
}

bool json_stream_finish(JsonStream *stream, GError **error)
{
    if (stream->unrepaired)
        take_repaired(stream, true);
    if (!stream->begun && !stream->text->len)
        return fail_malformed(stream, stream->subject, "is empty, where JSON was expected", error);
    if (!parse_pending(stream, error))
        return false;
    if (stream->depth)
        return fail_malformed(stream, "the JSON", "is cut off before its end", error);
    if (!check_status(stream, yajl_complete_parse(stream->parser), error))
        return false;
    if (stream->records && !stream->found_array)
        return fail_malformed(stream, stream->subject, "has no list where the setting records points", error);
    return true;
}

bool json_stream_read_record(JsonRecords *records, const char *text, size_t size, GError **error)
{
    g_autoptr(JsonStream) stream = json_stream_new(NULL, records);
    stream->subject = NULL;
    stream->is_lone = stream->begun = true;
    stream->depth = stream->array_depth = 1;
    g_string_append_len(stream->unrepaired ?: stream->text, text, (gssize)size);
    if (stream->unrepaired)
        take_repaired(stream, true);
    const GString *whole = stream->text;
    size_t start = strspn(whole->str, " \t\r\n");
    g_autoptr(GError) problem = NULL;
    if (whole->str[start] != '{')
        json_records_fault(records, "is not a JSON object");
    else if (!check_status(stream, yajl_parse(stream->parser, (const unsigned char *)whole->str, whole->len),
                           &problem) ||
             !check_status(stream, yajl_complete_parse(stream->parser), &problem))
        json_records_fault(records, "%s", problem->message);
    bool is_sound = whole->str[start] == '{' && !problem;
    return json_records_end(records, whole->str + start, (is_sound ? stream->token_start : whole->len) - start, error);
}
