#include "worker/format/json/json_records.h"
#include "worker/format/text_value.h"

#include <sodium.h>

enum { MAX_NAME_BYTES = 1024 };

typedef struct Field {
    GString *name;
    unsigned number;
    int kinds;
    bool is_time;
    bool is_used;    /* by a row that was staged */
    int64_t seen_in; /* the number of the last record that had it */
    int watermark;   /* its place among the watermark fields, or -1 */
    int key;         /* likewise */
    GString *value;  /* kept for those only */
    struct Field *follower;
} Field;

struct JsonRecords {
    Batch *batch;
    const json_t *watermark_fields;
    const char **watermarks;
    const json_t *key_fields;
    const char **keys;
    RecordHook hook;
    void *hook_context;
    GString *added;    /* the members that the hook has added, each after a comma */
    GPtrArray *fields; /* in order of first sight */
    GHashTable *by_name;
    json_t *times; /* {name: true} */
    GString *scratch;
    GArray *cells;
    GString *texts;
    char *fault;       /* of the open record */
    const char *label; /* and where it is, if its reader has said */
    int64_t number;
    Field *first, *current;
    int64_t count;
};

static void field_free(void *data)
{
    Field *field = data;
    g_string_free(field->name, true);
    g_string_free(field->value, true);
    g_free(field);
}

JsonRecords *json_records_new(Batch *batch, const json_t *watermark_fields)
{
    JsonRecords *records = g_new(JsonRecords, 1);
    *records = (JsonRecords){
        .batch = batch,
        .watermark_fields = watermark_fields,
        .watermarks = g_new0(const char *, json_array_size(watermark_fields)),
        .fields = g_ptr_array_new_with_free_func(field_free),
        .by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .times = json_object(),
        .scratch = g_string_new(NULL),
        .added = g_string_new(NULL),
        .cells = g_array_new(false, false, sizeof(Cell)),
        .texts = g_string_new(NULL),
    };
    return records;
}

void json_records_free(JsonRecords *records)
{
    json_records_finish(records);
    g_free((void *)records->watermarks);
    g_free((void *)records->keys);
    g_string_free(records->added, true);
    json_decref(records->times);
    g_free(records->fault);
    g_array_unref(records->cells);
    g_string_free(records->texts, true);
    g_hash_table_unref(records->by_name);
    g_ptr_array_unref(records->fields);
    g_string_free(records->scratch, true);
    g_free(records);
}

void json_records_intercept(JsonRecords *records, const json_t *key_fields, RecordHook hook, void *context)
{
    records->key_fields = key_fields;
    records->keys = g_new0(const char *, json_array_size(key_fields));
    records->hook = hook;
    records->hook_context = context;
}

static int find_place(const json_t *names, const char *name)
{
    json_each (candidate, names)
        if (strcmp(json_string_value(candidate), name) == 0)
            return (int)candidate_index;
    return -1;
}

void json_records_fault(JsonRecords *records, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *fault = g_utf8_make_valid(text, -1);
    if (!records->fault && records->label)
        records->fault =
            g_strdup_printf("%s%" G_GINT64_FORMAT " %s", records->label, records->number % ROW_NUMBER(1, 0), fault);
    else if (!records->fault)
        records->fault = g_strdup_printf("record %" G_GINT64_FORMAT " %s", records->count + 1, fault);
}

static Field *find_field(JsonRecords *records, const char *name, size_t size, GError **error)
{
    g_string_append_len(g_string_truncate(records->scratch, 0), name, (gssize)size);
    Field *field = g_hash_table_lookup(records->by_name, records->scratch->str);
    if (field)
        return field;
    if (records->fields->len == MAX_INFERRED_FIELDS) {
        error_set(error, ERROR_DATA, "record %" G_GINT64_FORMAT " brings the different fields to more than %d",
                  records->count + 1, MAX_INFERRED_FIELDS);
        return NULL;
    }
    field = g_new(Field, 1);
    *field = (Field){.name = g_string_new(records->scratch->str),
                     .number = records->fields->len,
                     .is_time = json_flag(records->times, records->scratch->str),
                     .watermark = find_place(records->watermark_fields, records->scratch->str),
                     .key = find_place(records->key_fields, records->scratch->str),
                     .value = g_string_new(NULL)};
    g_ptr_array_add(records->fields, field);
    g_hash_table_insert(records->by_name, field->name->str, field);
    return field;
}

bool json_records_name(JsonRecords *records, const char *name, size_t size, GError **error)
{
    /* Records mostly list their fields in one order, so the last record's is tried before the table. */
    Field **expected = records->current ? &records->current->follower : &records->first;
    bool is_expected = *expected && (*expected)->name->len == size && memcmp((*expected)->name->str, name, size) == 0;
    if (!is_expected && (size > MAX_NAME_BYTES || !g_utf8_validate_len(name, size, NULL)))
        json_records_fault(records, "has a field name %s",
                           size > MAX_NAME_BYTES ? "of more than 1024 bytes" : "that is not UTF-8");
    if (records->fault)
        return true;
    Field *field = records->current = *expected = is_expected ? *expected : find_field(records, name, size, error);
    if (!field)
        return false;
    if (field->seen_in > records->count)
        json_records_fault(records, "has the field \"%s\" twice", field->name->str);
    field->seen_in = records->count + 1;
    return true;
}

void json_records_value(JsonRecords *records, JsonKind kind, const char *text, size_t size)
{
    Field *field = records->current;
    if (records->fault)
        return;
    if (G_UNLIKELY(field->is_time) && kind == KIND_STRING) {
        const char *whole = g_string_append_len(g_string_truncate(records->scratch, 0), text, (gssize)size)->str;
        kind =
            (spelling_read(READ_PLAIN, &whole, &size, NULL) & (KIND_DATE | KIND_TIME | KIND_INSTANT) ?: KIND_STRING) |
            KIND_SPELLED;
    }
    g_array_append_vals(records->cells, &(Cell){field->name->str, field->number, kind, records->texts->len}, 1);
    g_string_append_c(g_string_append_len(records->texts, text, (gssize)size), '\0');
    if (!size || kind == KIND_NESTED || (field->watermark < 0 && field->key < 0))
        return;
    g_string_append_len(g_string_truncate(field->value, 0), text, (gssize)size);
    if (field->watermark >= 0)
        records->watermarks[field->watermark] = field->value->str;
    if (field->key >= 0)
        records->keys[field->key] = field->value->str;
}

void json_records_expect_times(JsonRecords *records, const char *name)
{
    json_object_set_new(records->times, name, json_true());
}

bool json_records_has(const JsonRecords *records, const char *name)
{
    const Field *field = g_hash_table_lookup(records->by_name, name);
    return field && field->seen_in > records->count;
}

bool json_records_add(JsonRecords *records, const char *name, const JsonValue *value, GError **error)
{
    if (!json_records_name(records, name, strlen(name), error))
        return false;
    const char *text = value->text ?: value->json ?: "";
    json_records_value(records, value->kind, text, strlen(text));
    g_autofree char *quoted = json_quote(name);
    g_string_append_printf(records->added, ",%s:%s", quoted, value->json ?: "null");
    return true;
}

const char *json_records_watermark(const JsonRecords *records)
{
    return records->watermarks ? records->watermarks[0] : NULL;
}

static uint64_t digest_further(uint64_t digest, const char *text, size_t size)
{
    const uint64_t key[2] = {digest, 0};
    crypto_shorthash((uint8_t *)&digest, (const uint8_t *)text, size, (const uint8_t *)key);
    return digest;
}

uint64_t json_records_digest(const JsonRecords *records, const char *text, size_t size)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < json_array_size(records->key_fields); i++) {
        if (!records->keys[i])
            return digest_further(0, text, size);
        digest = digest_further(digest, records->keys[i], strlen(records->keys[i]));
    }
    if (!digest)
        return digest_further(0, text, size);
    for (size_t i = 0; i < json_array_size(records->watermark_fields); i++)
        if (records->watermarks[i])
            digest = digest_further(digest, records->watermarks[i], strlen(records->watermarks[i]));
    return digest;
}

/* Most text is ASCII, and that shows at a fraction of the cost. */
bool text_is_utf8(const char *text, size_t size)
{
    uint64_t bits = 0, word;
    size_t i = 0;
    for (; i + sizeof word <= size; i += sizeof word)
        bits |= *(uint64_t *)memcpy(&word, text + i, sizeof word);
    for (; i < size; i++)
        bits |= (unsigned char)text[i];
    return !(bits & 0x8080808080808080) || g_utf8_validate_len(text, size, NULL);
}

/* Bytes that are not UTF-8 are spelled as \xNN, since JSON cannot hold them. */
static bool emit_fault(JsonRecords *records, const char *text, size_t size, GError **error)
{
    GString *kept = g_string_truncate(records->scratch, 0);
    for (const char *end = text + size, *bad; text < end; text = bad + 1) {
        g_utf8_validate_len(text, (size_t)(end - text), &bad);
        g_string_append_len(kept, text, bad - text);
        if (bad < end)
            g_string_append_printf(kept, "\\x%02x", (unsigned char)*bad);
    }
    json_auto_t *pair = json_pack("[ss]", records->fault, kept->str);
    g_autofree char *data = json_format(pair);
    Row row = {data,           strlen(data),   NULL,           g_array_set_size(records->cells, 0),
               records->texts, records->fault, records->number};
    return records->batch->emit(records->batch, &row, error);
}

static bool emit(JsonRecords *records, const char *text, size_t size, bool has_fields, GError **error)
{
    if (records->fault)
        return emit_fault(records, text, size, error);
    for (unsigned i = 0; i < records->cells->len; i++) {
        const Cell *cell = &g_array_index(records->cells, Cell, i);
        Field *field = records->fields->pdata[cell->number];
        field->kinds |= (int)cell->kind;
        field->is_used = true;
    }
    if (text && records->added->len) {
        GString *whole = g_string_append_len(g_string_truncate(records->scratch, 0), text, (gssize)size - 1);
        text = g_string_append_c(g_string_append(whole, records->added->str + !has_fields), '}')->str;
        size = whole->len;
    }
    return records->batch->emit(
        records->batch,
        &(Row){text, size, records->watermarks, records->cells, records->texts, .number = records->number}, error);
}

bool json_records_end(JsonRecords *records, const char *text, size_t size, GError **error)
{
    if (!records->fault && !text_is_utf8(text, size))
        json_records_fault(records, "is not UTF-8");
    bool has_fields = records->current != NULL, keeps = true;
    bool emitted = (!records->hook || records->hook(records->hook_context, text, size, &keeps, error)) &&
                   (!keeps || emit(records, text, size, has_fields, error));
    g_clear_pointer(&records->fault, g_free);
    records->number += records->number != 0;
    for (size_t i = 0; i < json_array_size(records->watermark_fields); i++)
        records->watermarks[i] = NULL;
    for (size_t i = 0; i < json_array_size(records->key_fields); i++)
        records->keys[i] = NULL;
    g_string_truncate(records->added, 0);
    g_string_truncate(records->texts, 0);
    g_array_set_size(records->cells, 0);
    records->current = NULL;
    records->count++;
    return emitted;
}

int64_t json_records_count(const JsonRecords *records)
{
    return records->count;
}

const char *json_records_field(const JsonRecords *records)
{
    return records->current ? records->current->name->str : NULL;
}

void json_records_finish(const JsonRecords *records)
{
    json_t *columns = json_array();
    for (unsigned i = 0; i < records->fields->len; i++) {
        const Field *field = records->fields->pdata[i];
        if (field->is_used)
            json_array_append_new(columns, json_pack("[si]", field->name->str, field->kinds));
    }
    json_replace(&records->batch->accumulator->field_kinds, columns);
}

bool json_records_is_faulty(const JsonRecords *records)
{
    return records->fault != NULL;
}

Batch *json_records_batch(const JsonRecords *records)
{
    return records->batch;
}

void json_records_place(JsonRecords *records, const char *label, int64_t number)
{
    records->label = label;
    records->number = number;
}
