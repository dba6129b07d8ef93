#include "worker/connectors/odbc/paging.h"

static PagingMethod choose_method(Dialect dialect, const OdbcRelation *relation, const OdbcColumn *range_column)
{
    /* SQLite's driver gives one row at a time, however many there are. */
    if (dialect == DIALECT_SQLITE)
        return PAGING_NONE;

    if (dialect == DIALECT_POSTGRESQL && relation->has_snapshots)
        return PAGING_BY_CURSOR;

    /* Only a table of MySQL's has a `key_index`. */
    if (relation->key_index)
        return PAGING_BY_KEY;

    /* Without an index, each range would scan the whole table. Offsets need no index, but need rows that keep still. */
    bool has_indexed_ranges = range_column && json_has_text(relation->indexed_columns, range_column->name);
    bool can_use_offsets = dialect == DIALECT_MYSQL && relation->is_table && relation->has_snapshots;
    if (can_use_offsets && !has_indexed_ranges)
        return PAGING_BY_OFFSET;

    if (range_column)
        return PAGING_BY_RANGES;
    return PAGING_NONE;
}

Paging *odbc_paging_choose(Dialect dialect, const OdbcRelation *relation, const OdbcColumn *range_column,
                           int64_t page_rows)
{
    Paging *paging = g_new(Paging, 1);
    *paging = (Paging){
        .method = choose_method(dialect, relation, range_column),
        .page_rows = page_rows,
        .key_index = g_strdup(relation->key_index),
        .key = json_incref(relation->unique_key),
        .sorted_by_code = json_incref(relation->sorted_by_code),
    };
    if (range_column)
        paging->range_column = odbc_column_copy(range_column);
    return paging;
}

void odbc_paging_free(Paging *paging)
{
    g_clear_pointer(&paging->range_column, odbc_column_free);
    g_free(paging->key_index);
    json_decref(paging->key);
    json_decref(paging->sorted_by_code);
    g_free(paging);
}

json_t *odbc_paging_to_json(const Paging *paging)
{
    json_t *json = json_object();
    json_object_set_new(json, "method", json_integer(paging->method));
    json_object_set_new(json, "rows", json_integer(paging->page_rows));
    json_object_set(json, "key", paging->key);
    json_object_set(json, "sort_by_code", paging->sorted_by_code);

    if (paging->range_column)
        json_object_set_new(json, "column", odbc_column_to_json(paging->range_column));
    if (paging->key_index)
        json_object_set_new(json, "index", json_string(paging->key_index));
    return json;
}

Paging *odbc_paging_from_json(const json_t *json)
{
    Paging *paging = g_new(Paging, 1);
    *paging = (Paging){
        .method = (PagingMethod)json_int(json, "method"),
        .page_rows = json_int(json, "rows"),
        .key_index = g_strdup(json_text(json, "index")),
        .key = json_incref(json_get(json, "key")),
        .sorted_by_code = json_incref(json_get(json, "sort_by_code")),
    };

    const json_t *range_column = json_get(json, "column");
    if (range_column)
        paging->range_column = odbc_column_from_json(range_column);
    return paging;
}
