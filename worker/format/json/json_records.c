#include "worker/format/json/json_records.h"

#include <sodium.h>

#include "worker/format/copy/copy_line.h"
#include "worker/format/json/json_fields.h"
#include "worker/format/text_value.h"
#include "worker/format/utf8.h"

enum { MAX_NAME_BYTES = 1024 };

/* The fields of the watermark, or of the key, with the values that the open record has for them. */
typedef struct {
    const json_t *names;
    size_t count;
    const char **values; /* one for each name; NULL where the record has none */
} TrackedFields;

struct JsonRecords {
    Batch *batch;
    int64_t count; /* of the records that have ended */
    JsonFields fields;
    JsonField *first_field; /* the field that the last record began with */
    json_t *time_fields;    /* {name: true}, from json_records_expect_times() */
    TrackedFields watermark;
    TrackedFields key;
    RecordHook hook;
    void *hook_context;
    GString *scratch;
    bool was_parse_error_refused;

    /* The open record. Its buffers are reused for the next. */
    const char *label; /* see json_records_set_place() */
    int64_t row_number;
    RowOperation operation;
    JsonField *current_field;
    GArray *cells;
    GString *texts;         /* of the cells, each followed by a NUL */
    GString *added_members; /* the JSON of the fields that the hook has added, each after a comma */
    char *parse_error;
};

static TrackedFields track_fields(const json_t *names)
{
    size_t count = json_array_size(names);
    return (TrackedFields){.names = names, .count = count, .values = g_new0(const char *, count)};
}

/* Returns the index of `name` among the tracked fields, or JSON_FIELD_NO_INDEX. */
static int find_tracked_index(const TrackedFields *tracked, const char *name)
{
    json_each (candidate, tracked->names) {
        if (strcmp(json_string_value(candidate), name) == 0)
            return (int)candidate_index;
    }
    return JSON_FIELD_NO_INDEX;
}

static void forget_tracked_values(TrackedFields *tracked)
{
    for (size_t i = 0; i < tracked->count; i++)
        tracked->values[i] = NULL;
}

JsonRecords *json_records_new(Batch *batch, const json_t *watermark_fields)
{
    JsonRecords *records = g_new(JsonRecords, 1);
    *records = (JsonRecords){
        .batch = batch,
        .time_fields = json_object(),
        .watermark = track_fields(watermark_fields),
        .scratch = g_string_new(NULL),
        .cells = g_array_new(false, false, sizeof(Cell)),
        .texts = g_string_new(NULL),
        .added_members = g_string_new(NULL),
    };
    json_fields_init(&records->fields);
    return records;
}

void json_records_free(JsonRecords *records)
{
    json_records_finish(records);

    json_fields_clear(&records->fields);
    json_decref(records->time_fields);
    g_free((void *)records->watermark.values);
    g_free((void *)records->key.values);
    g_string_free(records->scratch, true);
    g_array_unref(records->cells);
    g_string_free(records->texts, true);
    g_string_free(records->added_members, true);
    g_free(records->parse_error);
    g_free(records);
}

void json_records_finish(const JsonRecords *records)
{
    Batch *batch = records->batch;
    json_replace(&batch->accumulator->field_kinds, json_fields_to_columns(&records->fields));
}

Batch *json_records_batch(const JsonRecords *records)
{
    return records->batch;
}

int64_t json_records_count(const JsonRecords *records)
{
    return records->count;
}

Names *json_records_list_fields_since(const JsonRecords *records, int64_t count)
{
    Names *names = json_array();
    list_each (const JsonField, field, records->fields.in_order) {
        if (field->last_record > count)
            json_array_append_new(names, json_string(field->name->str));
    }
    return names;
}

void json_records_expect_times(JsonRecords *records, const char *name)
{
    json_object_set_new(records->time_fields, name, json_true());
}

void json_records_set_place(JsonRecords *records, const char *label, int64_t number)
{
    records->label = label;
    records->row_number = number;
}

void json_records_mark_delete(JsonRecords *records)
{
    records->operation = ROW_DELETE;
}

void json_records_set_parse_error(JsonRecords *records, const char *format, ...)
{
    if (records->parse_error)
        return;

    va_list args;
    va_start(args, format);
    g_autofree char *raw_flaw = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *flaw = g_utf8_make_valid(raw_flaw, -1);

    if (records->label) {
        /* A row number has the line in its low bits, below the number of the file. */
        int64_t line = records->row_number % ROW_NUMBER(1, 0);
        records->parse_error = g_strdup_printf("%s%" G_GINT64_FORMAT " %s", records->label, line, flaw);
    } else {
        records->parse_error = g_strdup_printf("record %" G_GINT64_FORMAT " %s", records->count + 1, flaw);
    }
}

bool json_records_has_parse_error(const JsonRecords *records)
{
    return records->parse_error != NULL;
}

/* Returns a copy of the text with a NUL after it, which lasts until the scratch buffer is next used. */
static const char *copy_to_scratch(JsonRecords *records, const char *text, size_t size)
{
    g_string_truncate(records->scratch, 0);
    g_string_append_len(records->scratch, text, (gssize)size);
    return records->scratch->str;
}

/* Returns the field that has this name, adding it if it is new. Fails if the batch has no room for another. */
static JsonField *find_or_add_field(JsonRecords *records, const char *name, GError **error)
{
    JsonField *field = json_fields_find(&records->fields, name);
    if (field)
        return field;

    if (records->fields.in_order->len == MAX_INFERRED_FIELDS) {
        error_set(error, ERROR_DATA, "record %" G_GINT64_FORMAT " brings the different fields to more than %d",
                  records->count + 1, MAX_INFERRED_FIELDS);
        return NULL;
    }

    field = json_fields_add(&records->fields, name);
    field->is_time = json_flag(records->time_fields, name);
    field->watermark_index = find_tracked_index(&records->watermark, name);
    field->key_index = find_tracked_index(&records->key, name);
    return field;
}

/* Gives the open record a parse error if a field cannot have this name. */
static void check_field_name(JsonRecords *records, const char *name, size_t size)
{
    if (size > MAX_NAME_BYTES)
        json_records_set_parse_error(records, "has a field name of more than %d bytes", MAX_NAME_BYTES);
    else if (!g_utf8_validate_len(name, size, NULL))
        json_records_set_parse_error(records, "has a field name that is not UTF-8");
}

static bool is_in_open_record(const JsonRecords *records, const JsonField *field)
{
    return field->last_record > records->count;
}

bool json_records_begin_field(JsonRecords *records, const char *name, size_t size, GError **error)
{
    /* A record with a parse error is staged as text alone, and must not add fields. */
    if (records->parse_error)
        return true;

    /* Records mostly list their fields in one order. So each field remembers which one followed it the last time, and
     * that guess saves checking the name and looking it up. */
    JsonField **guess = &records->first_field;
    if (records->current_field)
        guess = &records->current_field->follower;

    JsonField *field = *guess;
    if (!field || field->name->len != size || memcmp(field->name->str, name, size) != 0) {
        check_field_name(records, name, size);
        if (records->parse_error)
            return true;

        field = find_or_add_field(records, copy_to_scratch(records, name, size), error);
        *guess = field;
    }

    records->current_field = field;
    if (!field)
        return false;

    if (is_in_open_record(records, field))
        json_records_set_parse_error(records, "has the field \"%s\" twice", field->name->str);
    field->last_record = records->count + 1;
    return true;
}

const char *json_records_field_name(const JsonRecords *records)
{
    if (!records->current_field)
        return NULL;
    return records->current_field->name->str;
}

/* Returns the kind of a string in a field that is expected to hold dates or times. */
static JsonKind classify_time(JsonRecords *records, const char *text, size_t size)
{
    JsonKind kind = text_value_plain_kind(copy_to_scratch(records, text, size), size);
    if (kind != KIND_DATE && kind != KIND_TIME && kind != KIND_INSTANT)
        kind = KIND_STRING;
    return kind | KIND_SPELLED;
}

/* Keeps the open record's value for a field of the watermark or of the key. */
static void track_value(JsonRecords *records, JsonField *field, const char *text, size_t size)
{
    g_string_truncate(field->value, 0);
    g_string_append_len(field->value, text, (gssize)size);

    if (field->watermark_index != JSON_FIELD_NO_INDEX)
        records->watermark.values[field->watermark_index] = field->value->str;
    if (field->key_index != JSON_FIELD_NO_INDEX)
        records->key.values[field->key_index] = field->value->str;
}

void json_records_set_value(JsonRecords *records, JsonKind kind, const char *text, size_t size)
{
    if (records->parse_error)
        return;

    JsonField *field = records->current_field;
    if (G_UNLIKELY(field->is_time) && kind == KIND_STRING)
        kind = classify_time(records, text, size);

    Cell cell = {.name = field->name->str, .number = field->number, .kind = kind, .start = records->texts->len};
    g_array_append_val(records->cells, cell);
    g_string_append_len(records->texts, text, (gssize)size);
    g_string_append_c(records->texts, '\0');

    /* A null, an empty string, an object or an array is neither a watermark nor a key. */
    bool is_tracked = field->watermark_index != JSON_FIELD_NO_INDEX || field->key_index != JSON_FIELD_NO_INDEX;
    if (is_tracked && size > 0 && kind != KIND_NESTED)
        track_value(records, field, text, size);
}

void json_records_set_typed_null(JsonRecords *records, JsonKind kind)
{
    if (records->parse_error)
        return;

    records->current_field->kinds |= (int)kind;
    json_records_set_value(records, KIND_NULL, "", 0);
}

/* Emits the open record with its parse error. Its data is then the JSON array [error, text]. */
static bool emit_parse_error(JsonRecords *records, const char *text, size_t size, GError **error)
{
    /* The text may have bytes that JSON cannot hold. */
    GString *escaped = g_string_truncate(records->scratch, 0);
    utf8_append_escaped(escaped, text, size);
    json_auto_t *pair = json_pack("[ss]", records->parse_error, escaped->str);
    g_autofree char *data = json_format(pair);

    g_array_set_size(records->cells, 0);
    Row row = {
        .operation = ROW_INVALID,
        .data = data,
        .size = strlen(data),
        .cells = records->cells,
        .texts = records->texts,
        .parse_error = records->parse_error,
        .number = records->row_number,
    };

    Batch *batch = records->batch;
    g_autoptr(GError) problem = NULL;
    if (batch->emit(batch, &row, &problem))
        return true;

    /* A refusal is a data error. Any other class has nothing to do with this record, as when the target has gone. */
    records->was_parse_error_refused = error_is(problem, ERROR_DATA);
    if (problem)
        g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

bool json_records_was_parse_error_refused(const JsonRecords *records)
{
    return records->was_parse_error_refused;
}

/* Returns the JSON object `text` with the fields that the hook has added, in the scratch buffer. */
static const GString *add_members_to_text(JsonRecords *records, const char *text, size_t size, bool has_own_fields)
{
    const char *members = records->added_members->str;
    if (!has_own_fields)
        members += strlen(",");

    copy_to_scratch(records, text, size - strlen("}"));
    g_string_append(records->scratch, members);
    g_string_append_c(records->scratch, '}');
    return records->scratch;
}

/* Emits the open record as a row. `has_own_fields` says whether `text` is more than an empty object. */
static bool emit_row(JsonRecords *records, const char *text, size_t size, bool has_own_fields, GError **error)
{
    /* Kinds are learned only now, so that a record that is dropped or rejected has no say in a column's type. */
    for (unsigned i = 0; i < records->cells->len; i++) {
        const Cell *cell = &g_array_index(records->cells, Cell, i);
        JsonField *field = records->fields.in_order->pdata[cell->number];
        field->kinds |= (int)cell->kind;
        field->is_in_row = true;
    }

    if (text && records->added_members->len > 0) {
        const GString *extended = add_members_to_text(records, text, size, has_own_fields);
        text = extended->str;
        size = extended->len;
    }

    Row row = {
        .operation = records->operation,
        .data = text,
        .size = size,
        .watermarks = records->watermark.values,
        .cells = records->cells,
        .texts = records->texts,
        .number = records->row_number,
    };
    Batch *batch = records->batch;
    return batch->emit(batch, &row, error);
}

/* Shows the open record to the hook, and emits it unless the hook drops it. */
static bool deliver_record(JsonRecords *records, const char *text, size_t size, GError **error)
{
    bool has_own_fields = records->current_field != NULL;

    if (records->hook) {
        bool keeps = true;
        if (!records->hook(records->hook_context, text, size, &keeps, error))
            return false;
        if (!keeps)
            return true;
    }

    if (records->parse_error)
        return emit_parse_error(records, text, size, error);
    return emit_row(records, text, size, has_own_fields, error);
}

static void open_next_record(JsonRecords *records)
{
    records->count++;
    /* A row number of 0 means that the records have no places. */
    if (records->row_number != 0)
        records->row_number++;

    records->operation = ROW_UPSERT;
    records->current_field = NULL;
    g_array_set_size(records->cells, 0);
    g_string_truncate(records->texts, 0);
    g_string_truncate(records->added_members, 0);
    g_clear_pointer(&records->parse_error, g_free);
    forget_tracked_values(&records->watermark);
    forget_tracked_values(&records->key);
}

bool json_records_end(JsonRecords *records, const char *text, size_t size, GError **error)
{
    if (!utf8_is_valid(text, size))
        json_records_set_parse_error(records, "is not UTF-8");

    bool is_delivered = deliver_record(records, text, size, error);
    open_next_record(records);
    return is_delivered;
}

void json_records_set_hook(JsonRecords *records, const json_t *key_fields, RecordHook hook, void *context)
{
    records->key = track_fields(key_fields);
    records->hook = hook;
    records->hook_context = context;
}

bool json_records_has_field(const JsonRecords *records, const char *name)
{
    const JsonField *field = json_fields_find(&records->fields, name);
    return field && is_in_open_record(records, field);
}

GString *json_records_spell(const JsonRecords *records)
{
    Row row = {.cells = records->cells, .texts = records->texts};
    return copy_line_cells_to_json(&row);
}

bool json_records_add_field(JsonRecords *records, const char *name, const JsonValue *value, GError **error)
{
    if (!json_records_begin_field(records, name, strlen(name), error))
        return false;

    /* An object or an array has only its JSON, and a null may have nothing. */
    const char *text = "";
    if (value->text)
        text = value->text;
    else if (value->json)
        text = value->json;
    json_records_set_value(records, value->kind, text, strlen(text));

    g_autofree char *quoted_name = json_quote(name);
    g_string_append_printf(records->added_members, ",%s:%s", quoted_name, value->json ?: "null");
    return true;
}

const char *json_records_watermark(const JsonRecords *records)
{
    if (records->watermark.count == 0)
        return NULL;
    return records->watermark.values[0];
}

/* Returns a hash of `text` and of whatever `digest` is the hash of, by using `digest` as the hash function's key. */
static uint64_t extend_digest(uint64_t digest, const char *text, size_t size)
{
    const uint64_t hash_key[2] = {digest, 0};
    crypto_shorthash((uint8_t *)&digest, (const uint8_t *)text, size, (const uint8_t *)hash_key);
    return digest;
}

/* Extends `digest` with each value that the open record has for the tracked fields. */
static uint64_t extend_digest_with_values(uint64_t digest, const TrackedFields *tracked)
{
    for (size_t i = 0; i < tracked->count; i++) {
        if (tracked->values[i])
            digest = extend_digest(digest, tracked->values[i], strlen(tracked->values[i]));
    }
    return digest;
}

static bool has_complete_key(const JsonRecords *records)
{
    for (size_t i = 0; i < records->key.count; i++) {
        if (!records->key.values[i])
            return false;
    }
    return records->key.count > 0;
}

uint64_t json_records_digest(const JsonRecords *records, const char *text, size_t size)
{
    if (!has_complete_key(records))
        return extend_digest(0, text, size);

    uint64_t digest = extend_digest_with_values(0, &records->key);
    return extend_digest_with_values(digest, &records->watermark);
}
