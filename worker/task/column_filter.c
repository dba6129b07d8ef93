#include "worker/task/column_filter.h"

#include "worker/format/copy/copy_field.h"
#include "worker/format/mask/spelling.h"

/* What is done to one field of the connector's rows. */
typedef struct {
    bool is_dropped;
    MaskMethod method;
    SpellingType type; /* of a field that is masked */
} ColumnRule;

struct ColumnFilter {
    const Collection *collection;
    const Stream *stream;
    RowFormat format;
    Masker *masker;
    GArray *rules; /* of ColumnRule, by the field's place. Fields after the last rule are kept */

    GString *spelling; /* of the value that is being masked */
    GString *data;
    json_t *misfits;
};

ColumnFilter *column_filter_new_for_columns(const Collection *collection, const Stream *stream, const Names *columns,
                                            RowFormat format)
{
    ColumnFilter *filter = g_new(ColumnFilter, 1);
    *filter = (ColumnFilter){
        .collection = collection,
        .stream = stream,
        .format = format,
        .masker = masker_new(collection->mask_key),
        .rules = g_array_new(false, true, sizeof(ColumnRule)),
        .spelling = g_string_new(NULL),
        .data = g_string_new(NULL),
        .misfits = json_object(),
    };

    json_each (column, columns) {
        const char *name = json_string_value(column);
        const char *type = json_text(stream->masked_types, name);
        if (!type)
            continue;

        ColumnRule rule = {.method = collection_find_mask(collection, name), .type = spelling_type_parse(type)};
        g_array_set_size(filter->rules, (unsigned)column_index);
        g_array_append_val(filter->rules, rule);
    }
    return filter;
}

ColumnFilter *column_filter_new(const Collection *collection, const Stream *stream)
{
    json_auto_t *columns = stream_list_column_names(stream);
    ColumnFilter *filter = column_filter_new_for_columns(collection, stream, columns, stream->format);

    json_each (item, stream->dropped_places) {
        unsigned place = (unsigned)json_integer_value(item);
        ColumnRule rule = {.is_dropped = true};
        g_array_set_size(filter->rules, MAX(filter->rules->len, place));
        g_array_insert_val(filter->rules, place, rule);
    }
    return filter;
}

void column_filter_free(ColumnFilter *filter)
{
    masker_free(filter->masker);
    g_array_unref(filter->rules);
    g_string_free(filter->spelling, true);
    g_string_free(filter->data, true);
    json_decref(filter->misfits);
    g_free(filter);
}

static const char *mask_spelling(ColumnFilter *filter, const ColumnRule *rule)
{
    return masker_apply(filter->masker, rule->method, filter->spelling->str, filter->spelling->len);
}

static void append_between(GString *data, const char *start, const char *end)
{
    g_string_append_len(data, start, end - start);
}

static void filter_binary_row(ColumnFilter *filter, const Row *row)
{
    CopyBytes rest = {row->data, row->size};
    const char *uncopied = row->data;
    for (unsigned place = 0; place < filter->rules->len; place++) {
        const ColumnRule *rule = &g_array_index(filter->rules, ColumnRule, place);
        const char *start = rest.data;

        /* The rest of a malformed row is left out, and PostgreSQL then refuses it. */
        CopyBytes field;
        if (!copy_row_take_field(&rest, &field))
            return;

        bool is_masked = rule->method != MASK_NONE && field.data;
        if (!is_masked && !rule->is_dropped)
            continue;
        append_between(filter->data, uncopied, start);
        uncopied = rest.data;
        if (rule->is_dropped)
            continue;

        if (rule->method == MASK_HASH)
            spelling_decode_binary(rule->type, field, filter->spelling);
        const char *masked = mask_spelling(filter, rule);
        copy_field_bytes(filter->data, masked, strlen(masked));
    }
    append_between(filter->data, uncopied, row->data + row->size);
}

/* Sets `text` to the value of a field of COPY's text format. These are all the escapes that COPY TO writes. */
static void unescape(GString *text, const char *start, const char *end)
{
    static const char CONTROLS[256] = {
        ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t', ['v'] = '\v'};
    g_string_truncate(text, 0);
    for (const char *next = start; next < end; next++) {
        char byte = *next;
        if (byte == '\\' && next + 1 < end) {
            next++;
            byte = *next;
            if (CONTROLS[(unsigned char)byte])
                byte = CONTROLS[(unsigned char)byte];
        }
        g_string_append_c(text, byte);
    }
}

/* No field is dropped here, since a source of such rows never reads an excluded column. */
static void filter_text_row(ColumnFilter *filter, const Row *row)
{
    const char *row_end = row->data + row->size;
    const char *uncopied = row->data;
    const char *start = row->data;
    for (unsigned place = 0; place < filter->rules->len; place++) {
        const ColumnRule *rule = &g_array_index(filter->rules, ColumnRule, place);
        const char *end = memchr(start, '\t', (size_t)(row_end - start)) ?: row_end;

        bool is_null = end - start == 2 && start[0] == '\\' && start[1] == 'N';
        if (rule->method != MASK_NONE && !is_null) {
            unescape(filter->spelling, start, end);
            spelling_normalize(rule->type, filter->spelling);
            append_between(filter->data, uncopied, start);
            g_string_append(filter->data, mask_spelling(filter, rule));
            uncopied = end;
        }

        if (end == row_end)
            break;
        start = end + 1;
    }
    append_between(filter->data, uncopied, row_end);
}

/* A misfit is not of its column's type, so its text is masked as it stands, or its bytes in hex. */
static void filter_misfits(ColumnFilter *filter, Row *row)
{
    json_object_clear(filter->misfits);
    json_each_member (name, value, row->misfits) {
        if (json_get(filter->stream->masked_types, name)) {
            const char *text = json_string_value(value) ?: json_text(value, MISFIT_BYTES);
            MaskMethod method = collection_find_mask(filter->collection, name);
            const char *masked = masker_apply(filter->masker, method, text, strlen(text));
            json_object_set_new(filter->misfits, name, json_string(masked));
        } else if (!collection_excludes(filter->collection, name)) {
            json_object_set(filter->misfits, name, value);
        }
    }
    row->misfits = json_object_size(filter->misfits) > 0 ? filter->misfits : NULL;
}

void column_filter_apply(ColumnFilter *filter, Row *row)
{
    if (filter->rules->len == 0)
        return;

    g_string_truncate(filter->data, 0);
    if (filter->format == ROWS_COPY_BINARY)
        filter_binary_row(filter, row);
    else
        filter_text_row(filter, row);
    row->data = filter->data->str;
    row->size = filter->data->len;

    if (json_is_object(row->misfits))
        filter_misfits(filter, row);
}
