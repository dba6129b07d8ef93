#include "worker/format/json_records.h"

enum { MAX_NAME_BYTES = 1024 };

typedef struct Field {
    GString *name;
    int kinds;
    int64_t seen_in; /* the number of the last record that had it */
    int watermark;   /* its place among the watermark fields, or -1 */
    GString *value;  /* kept for a watermark field only */
    struct Field *follower;
} Field;

struct JsonRecords {
    Batch *batch;
    const json_t *watermark_fields;
    const char **watermarks;
    GPtrArray *fields; /* in order of first sight */
    GHashTable *by_name;
    GString *scratch;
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
        .scratch = g_string_new(NULL),
    };
    return records;
}

void json_records_free(JsonRecords *records)
{
    g_free((void *)records->watermarks);
    g_hash_table_unref(records->by_name);
    g_ptr_array_unref(records->fields);
    g_string_free(records->scratch, true);
    g_free(records);
}

static Field *find_field(JsonRecords *records, const char *name, size_t size, GError **error)
{
    g_string_append_len(g_string_truncate(records->scratch, 0), name, (gssize)size);
    Field *field = g_hash_table_lookup(records->by_name, records->scratch->str);
    if (field)
        return field;
    const char *fault = records->fields->len == MAX_INFERRED_FIELDS ? "brings the different fields to more than 1500"
                        : size > MAX_NAME_BYTES                     ? "has a field name of more than 1024 bytes"
                        : !g_utf8_validate_len(name, size, NULL)    ? "has a field name that is not UTF-8"
                                                                    : NULL;
    if (fault) {
        error_set(error, ERROR_DATA, "record %" G_GINT64_FORMAT " %s", records->count + 1, fault);
        return NULL;
    }
    field = g_new(Field, 1);
    *field = (Field){.name = g_string_new(records->scratch->str), .watermark = -1, .value = g_string_new(NULL)};
    json_each (watermark, records->watermark_fields)
        if (strcmp(json_string_value(watermark), field->name->str) == 0)
            field->watermark = (int)watermark_index;
    g_ptr_array_add(records->fields, field);
    g_hash_table_insert(records->by_name, field->name->str, field);
    return field;
}

bool json_records_name(JsonRecords *records, const char *name, size_t size, GError **error)
{
    /* Records mostly list their fields in one order, so the last record's is tried before the table. */
    Field **expected = records->current ? &records->current->follower : &records->first;
    if (!*expected || (*expected)->name->len != size || memcmp((*expected)->name->str, name, size) != 0)
        *expected = find_field(records, name, size, error);
    Field *field = records->current = *expected;
    if (!field)
        return false;
    if (field->seen_in > records->count)
        return fail(error, ERROR_DATA, "record %" G_GINT64_FORMAT " has the field \"%s\" twice", records->count + 1,
                    field->name->str);
    field->seen_in = records->count + 1;
    return true;
}

void json_records_value(JsonRecords *records, JsonKind kind, const char *text, size_t size)
{
    Field *field = records->current;
    field->kinds |= (int)kind;
    if (field->watermark >= 0 && size)
        records->watermarks[field->watermark] =
            g_string_append_len(g_string_truncate(field->value, 0), text, (gssize)size)->str;
}

bool json_records_end(JsonRecords *records, const char *text, size_t size, GError **error)
{
    bool emitted = records->batch->emit(records->batch, &(Row){text, size, records->watermarks}, error);
    for (size_t i = 0; i < json_array_size(records->watermark_fields); i++)
        records->watermarks[i] = NULL;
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
        json_array_append_new(columns, json_pack("[si]", field->name->str, field->kinds));
    }
    json_object_set_new(records->batch->accumulator, "columns", columns);
}
