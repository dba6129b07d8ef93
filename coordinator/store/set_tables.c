#include "coordinator/store/set_tables.h"

#include "coordinator/store/config_row.h"

/* Bounds the memory and the time of one statement. */
enum { TABLES_PER_STATEMENT = 250 };

static bool store_rows(Store *store, const RunContext *run, json_t *rows, GError **error)
{
    if (json_array_size(rows) == 0)
        return true;
    if (!store_exec(store, "SELECT tidemark.table_set_store($1, $2, $3)", DB_ARGS(run->id, run->token, rows), error))
        return false;

    json_array_clear(rows);
    return true;
}

bool set_tables_store(Store *store, const RunContext *run, const GPtrArray *tables, GError **error)
{
    json_auto_t *definitions = json_object();
    list_each (const SetTable, table, tables) {
        g_autofree char *first_name = set_table_collection_name(run->collection->first_name, table);
        json_object_set_new(definitions, first_name, set_table_to_json(table));
    }
    json_auto_t *outdated = store_get_json(store, "SELECT tidemark.table_set_match($1, $2, $3)",
                                           DB_ARGS(run->id, run->token, definitions), error);
    if (!outdated)
        return false;

    json_auto_t *rows = json_array();
    json_each (first_name, outdated) {
        g_autoptr(SetTable) table = set_table_from_json(json_get(definitions, json_string_value(first_name)), error);
        if (!table)
            return false;

        json_array_append_new(rows, config_row_for_set_table(store, run, table));
        if (json_array_size(rows) == TABLES_PER_STATEMENT && !store_rows(store, run, rows, error))
            return false;
    }
    return store_rows(store, run, rows, error);
}
