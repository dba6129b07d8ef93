#include "worker/load/transform/route_key.h"

#include "worker/load/transform/expression.h"

/* The column that is `name` unchanged after a stage, or NULL. Any other expression might make two keys one. */
static const char *follow_column(const TransformStage *stage, const char *name)
{
    json_each_member (column, text, stage->projection)
        if (expression_is_column(json_string_value(text), name))
            return column;
    bool is_dropped = stage->shape_columns && !json_get(stage->shape_columns, name);
    return stage->projection || stage->transformer || is_dropped ? NULL : name;
}

char *route_follow_field(const TableLoad *load, const char *field)
{
    g_autofree char *first = collection_column_name(load->collection, field);
    const char *name = first;
    list_each (const TransformStage, stage, load->route->stages) {
        name = follow_column(stage, name);
        if (!name)
            return NULL;
    }
    return g_strdup(name);
}

json_t *route_key_find(const TableLoad *load)
{
    if (load->route->key || !route_changes_columns(load->route))
        return json_deep_copy(load->route->key ?: load_key(load)) ?: json_array();

    json_auto_t *key = json_array();
    json_each (field, load_key(load)) {
        g_autofree char *name = route_follow_field(load, json_string_value(field));
        if (!name)
            return json_array();
        json_array_append_new(key, json_string(name));
    }
    return g_steal_pointer(&key);
}
