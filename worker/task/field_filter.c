#include "worker/task/field_filter.h"

#include "worker/format/mask/field_rules.h"
#include "worker/task/column_filter.h"

struct FieldFilter {
    const Collection *collection;
    const Stream *stream; /* the plan's first, which alone may have JSON rows */

    FieldRules *rules;
    bool masks_optional_texts; /* a masked field is declared with `empty_is_null` */
    GPtrArray *column_filters; /* one for each stream */
    ColumnFilter *unread_filter;
    ColumnFilter *state_filter;

    /* The filtered row, and the buffers that it points to. */
    Row row;
    GString *data;
    GArray *cells;
    GString *texts;
    json_t *invalid_pair;
};

static FieldRules *make_rules(const Collection *collection, const Stream *stream)
{
    FieldRules *rules = field_rules_new(collection);
    json_each_member (entry, method, collection->masks)
        field_rules_add_mask(rules, entry, mask_method_of(method));
    if (stream->is_filtered)
        json_each (entry, collection->exclude)
            field_rules_add_exclusion(rules, json_string_value(entry));
    return rules;
}

FieldFilter *field_filter_new(const Collection *collection, const Plan *plan)
{
    const Stream *first = plan_stream(plan);
    if (!first->is_filtered && !first->is_masked)
        return NULL;

    json_auto_t *columns = stream_list_column_names(first);
    FieldFilter *filter = g_new(FieldFilter, 1);
    *filter = (FieldFilter){
        .collection = collection,
        .stream = first,
        .rules = make_rules(collection, first),
        .column_filters = g_ptr_array_new_with_free_func((GDestroyNotify)column_filter_free),
        .unread_filter = column_filter_new_for_columns(collection, first, plan->unread_columns, first->format),
        .state_filter = column_filter_new_for_columns(collection, first, columns, ROWS_COPY_TEXT),
        .data = g_string_new(NULL),
        .cells = g_array_new(false, false, sizeof(Cell)),
        .texts = g_string_new(NULL),
    };

    list_each (const Stream, stream, plan->streams)
        g_ptr_array_add(filter->column_filters, column_filter_new(collection, stream));
    list_each (const DeclaredField, field, first->declared)
        if (field->empty_is_null && collection_find_mask(collection, field->name) != MASK_NONE)
            filter->masks_optional_texts = true;
    return filter;
}

void field_filter_free(FieldFilter *filter)
{
    field_rules_free(filter->rules);
    g_ptr_array_unref(filter->column_filters);
    column_filter_free(filter->unread_filter);
    column_filter_free(filter->state_filter);
    g_string_free(filter->data, true);
    g_array_unref(filter->cells);
    g_string_free(filter->texts, true);
    json_decref(filter->invalid_pair);
    g_free(filter);
}

/* Returns a message with "..." in place of each text in double quotes, and of all that follows the start of a JSON or
 * XML document. Newly allocated. */
static char *hide_quotes(const char *message)
{
    static GRegex *quotes;
    if (!quotes)
        quotes = g_regex_new("\"(?:[^\"\\\\]++|\\\\.)*+\"?|[{\\[<].*", G_REGEX_DOTALL | G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(quotes, message, -1, 0, "\"...\"", 0, NULL) ?: g_strdup("...");
}

bool field_filter_hide_quotes(const Collection *collection, GError **error)
{
    if (!error || !collection_has_masks(collection))
        return false;

    g_autofree char *message = (*error)->message;
    (*error)->message = hide_quotes(message);
    return false;
}

/* Whether a cell is the "" by which its source means null, in a masked field. */
static bool stands_for_null(const FieldFilter *filter, const Cell *cell, const char *text)
{
    if (!filter->masks_optional_texts || *text)
        return false;

    const DeclaredField *declared = stream_find_declared(filter->stream, cell->name);
    return declared && declared->empty_is_null;
}

/* Adds what is left of a cell to the filtered row. */
static void filter_cell(FieldFilter *filter, Cell cell, const char *text)
{
    if (stands_for_null(filter, &cell, text))
        cell.kind = KIND_NULL;

    const char *rest = field_rules_apply_to_cell(filter->rules, &cell, text);
    if (!rest)
        return;

    cell.start = filter->texts->len;
    g_array_append_val(filter->cells, cell);
    g_string_append_len(filter->texts, rest, (gssize)strlen(rest) + 1);
}

static void set_data(FieldFilter *filter, const char *text)
{
    g_string_assign(filter->data, text);
    filter->row.data = filter->data->str;
    filter->row.size = filter->data->len;
}

static void filter_json_row(FieldFilter *filter, const Row *row)
{
    g_array_set_size(filter->cells, 0);
    g_string_truncate(filter->texts, 0);
    for (unsigned i = 0; i < row->cells->len; i++) {
        Cell cell = g_array_index(row->cells, Cell, i);
        filter_cell(filter, cell, row->texts->str + cell.start);
    }
    filter->row.cells = filter->cells;
    filter->row.texts = filter->texts;

    /* The cells alone will do for a record, except for a tombstone, whose mark is only in its text. */
    filter->row.data = NULL;
    filter->row.size = 0;
    if (row->operation == ROW_DELETE) {
        g_autofree char *record = g_strndup(row->data, row->size);
        g_autofree char *rest = field_rules_apply_to_record(filter->rules, record);
        set_data(filter, rest);
    }
}

/* In input that could not be parsed, the private fields cannot be found. So none of it is kept. */
static void filter_invalid_row(FieldFilter *filter, const Row *row, bool is_json)
{
    const char *stand_in = "(not kept, since it may have excluded fields)";
    g_autofree char *reason = NULL;
    if (!filter->stream->is_masked) {
        reason = g_strdup(row->parse_error);
    } else {
        /* The reason for a typed row is in an outside connector's own words. */
        stand_in = "(not kept, since it may have masked fields)";
        reason = is_json ? hide_quotes(row->parse_error) : g_strdup("a record was rejected by the connector");
    }

    json_replace(&filter->invalid_pair, json_pack("[ss]", reason, stand_in));
    filter->row.parse_error = json_string_value(json_array_get(filter->invalid_pair, 0));
    if (is_json) {
        g_autofree char *data = json_format(filter->invalid_pair);
        set_data(filter, data);
    } else {
        filter->row.misfits = filter->invalid_pair;
    }
}

const Row *field_filter_apply(FieldFilter *filter, const Row *row)
{
    if (!filter)
        return row;

    filter->row = *row;
    bool is_json = row->stream == 0 && filter->stream->format == ROWS_JSON;
    if (!is_json)
        column_filter_apply(filter->column_filters->pdata[row->stream], &filter->row);

    if (row->operation == ROW_INVALID)
        filter_invalid_row(filter, row, is_json);
    else if (is_json)
        filter_json_row(filter, row);
    return &filter->row;
}

const Row *field_filter_apply_to_unread(FieldFilter *filter, const Row *row)
{
    if (!filter)
        return row;

    filter->row = *row;
    column_filter_apply(filter->unread_filter, &filter->row);
    return &filter->row;
}

const Row *field_filter_apply_to_state(FieldFilter *filter, const Row *row)
{
    if (!filter)
        return row;

    filter->row = *row;
    column_filter_apply(filter->state_filter, &filter->row);
    return &filter->row;
}

void field_filter_amend(FieldFilter *filter, Accumulator *accumulator)
{
    if (!filter || !filter->stream->is_masked)
        return;

    json_each (pair, accumulator->field_kinds) {
        const char *field = json_string_value(json_array_get(pair, 0));
        json_t *kinds = json_array_get(pair, 1);
        if (json_integer_value(kinds) != KIND_NULL && field_rules_find_mask(filter->rules, field) != MASK_NONE)
            json_integer_set(kinds, KIND_STRING | (json_integer_value(kinds) & KIND_SPELLED));
    }

    /* A notice may quote a line that was left out, such as a total. */
    json_each (notice, accumulator->notices) {
        g_autofree char *hidden = hide_quotes(json_string_value(notice));
        json_string_set(notice, hidden);
    }

    json_replace(&accumulator->found_masks, field_rules_list_found(filter->rules));
}
