#include "worker/connectors/odbc/index.h"

static void index_free(void *element)
{
    OdbcIndex *index = element;
    g_free(index->name);
    json_decref(index->columns);
    g_free(index);
}

GPtrArray *odbc_index_list_new(void)
{
    return g_ptr_array_new_with_free_func(index_free);
}

static OdbcIndex *find_index(const GPtrArray *indexes, const char *name)
{
    for (unsigned i = 0; i < indexes->len; i++) {
        OdbcIndex *index = g_ptr_array_index(indexes, i);
        if (g_strcmp0(index->name, name) == 0)
            return index;
    }
    return NULL;
}

void odbc_index_list_add(GPtrArray *indexes, const IndexColumn *column)
{
    OdbcIndex *index = find_index(indexes, column->index_name);
    if (!index) {
        index = g_new(OdbcIndex, 1);
        *index = (OdbcIndex){
            .name = g_strdup(column->index_name),
            .columns = json_array(),
            .can_be_key = true,
            .is_sorted = true,
            .sorts_by_first = column->is_sorted,
        };
        g_ptr_array_add(indexes, index);
    }

    if (column->column_name)
        json_array_append_new(index->columns, json_string(column->column_name));
    else
        json_array_append_new(index->columns, json_null());

    if (!column->can_be_key)
        index->can_be_key = false;
    if (!column->is_sorted)
        index->is_sorted = false;
}

bool odbc_index_is_usable_key(const OdbcIndex *index, const GPtrArray *columns)
{
    if (!index->can_be_key)
        return false;

    json_each (name, index->columns) {
        if (!odbc_column_find(columns, json_string_value(name)))
            return false;
    }
    return true;
}

const OdbcIndex *odbc_index_list_find_key(const GPtrArray *indexes, const GPtrArray *columns)
{
    for (unsigned i = 0; i < indexes->len; i++) {
        const OdbcIndex *index = g_ptr_array_index(indexes, i);
        if (odbc_index_is_usable_key(index, columns))
            return index;
    }
    return NULL;
}
