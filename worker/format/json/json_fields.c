#include "worker/format/json/json_fields.h"

static void field_free(void *data)
{
    JsonField *field = data;
    g_string_free(field->name, true);
    g_string_free(field->value, true);
    g_free(field);
}

void json_fields_init(JsonFields *fields)
{
    fields->in_order = g_ptr_array_new_with_free_func(field_free);
    fields->by_name = g_hash_table_new(g_str_hash, g_str_equal);
}

void json_fields_clear(JsonFields *fields)
{
    g_hash_table_unref(fields->by_name);
    g_ptr_array_unref(fields->in_order);
}

JsonField *json_fields_find(const JsonFields *fields, const char *name)
{
    return g_hash_table_lookup(fields->by_name, name);
}

JsonField *json_fields_add(JsonFields *fields, const char *name)
{
    JsonField *field = g_new(JsonField, 1);
    *field = (JsonField){
        .name = g_string_new(name),
        .number = fields->in_order->len,
        .watermark_index = JSON_FIELD_NO_INDEX,
        .key_index = JSON_FIELD_NO_INDEX,
        .value = g_string_new(NULL),
    };

    g_ptr_array_add(fields->in_order, field);
    g_hash_table_insert(fields->by_name, field->name->str, field);
    return field;
}

json_t *json_fields_to_columns(const JsonFields *fields)
{
    json_t *columns = json_array();
    for (unsigned i = 0; i < fields->in_order->len; i++) {
        const JsonField *field = fields->in_order->pdata[i];
        if (field->is_in_row)
            json_array_append_new(columns, json_pack("[si]", field->name->str, field->kinds));
    }
    return columns;
}
