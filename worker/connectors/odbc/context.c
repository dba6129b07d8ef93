#include "worker/connectors/odbc/context.h"

OdbcContext odbc_context_new(void)
{
    return (OdbcContext){
        .columns = g_ptr_array_new_with_free_func(selected_column_free),
        .key = json_array(),
        .watermarks = json_array(),
    };
}

void odbc_context_clear(OdbcContext *context)
{
    g_free(context->table);
    g_ptr_array_unref(context->columns);
    json_decref(context->key);
    json_decref(context->watermarks);
    g_clear_pointer(&context->filter, clause_free);
    g_clear_pointer(&context->paging, odbc_paging_free);
    g_clear_pointer(&context->digest, digest_plan_free);
}

static json_t *columns_to_json(const GPtrArray *columns)
{
    json_t *json = json_array();
    for (unsigned i = 0; i < columns->len; i++) {
        const SelectedColumn *column = g_ptr_array_index(columns, i);
        const char *type = odbc_type_name(column->type);
        g_autofree char *narrow = narrow_type_name(column->narrow);
        json_array_append_new(json, json_pack("{ss ss ss* ss}", "name", column->name, "type", type, "narrow", narrow,
                                              "sql", column->sql));
    }
    return json;
}

json_t *odbc_context_to_json(const OdbcContext *context)
{
    json_t *json = json_object();
    json_object_set_new(json, "columns", columns_to_json(context->columns));
    json_object_set(json, "key", context->key);
    json_object_set(json, "watermarks", context->watermarks);
    json_object_set_new(json, "paging", odbc_paging_to_json(context->paging));
    json_object_set_new(json, "is_snapshot", json_boolean(context->is_snapshot));
    json_object_set_new(json, "is_split", json_boolean(context->is_split));

    if (context->table)
        json_object_set_new(json, "table", json_string(context->table));
    if (context->filter)
        json_object_set_new(json, "filter", clause_to_json(context->filter));
    if (context->digest)
        json_object_set_new(json, "unread", digest_plan_to_json(context->digest));
    return json;
}

OdbcContext odbc_context_from_json(const json_t *json)
{
    OdbcContext context = odbc_context_new();

    /* Nothing else in a plan that has no `paging` can be relied on to have the form that is expected here. */
    const json_t *paging = json_get(json, "paging");
    if (!paging)
        return context;
    context.paging = odbc_paging_from_json(paging);

    context.table = g_strdup(json_text(json, "table"));
    context.is_snapshot = json_flag(json, "is_snapshot");
    context.is_split = json_flag(json, "is_split");
    json_each (column, json_get(json, "columns")) {
        OdbcType type = odbc_type_from_name(json_text(column, "type"));
        NarrowType narrow = narrow_type_parse(json_text(column, "narrow"));
        g_ptr_array_add(context.columns,
                        selected_column_new(json_text(column, "name"), type, narrow, json_text(column, "sql")));
    }
    json_each (name, json_get(json, "key"))
        json_array_append(context.key, name);
    json_each (name, json_get(json, "watermarks"))
        json_array_append(context.watermarks, name);

    const json_t *filter = json_get(json, "filter");
    if (filter)
        context.filter = clause_from_json(filter);

    const json_t *digest = json_get(json, "unread");
    if (digest)
        context.digest = digest_plan_from_json(digest);

    return context;
}
