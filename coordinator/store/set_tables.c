#include "coordinator/store/set_tables.h"

#include "common/config/set_overrides.h"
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

/* Returns a new row for each of the `known` tables, under the settings of the set's `entry` and `row`. */
static json_t *derive_rows(const Store *store, const json_t *entry, const json_t *row, const json_t *known,
                           GError **error)
{
    json_auto_t *named_entry = json_copy((json_t *)entry);
    json_object_set(named_entry, "name", json_get(row, "name"));
    g_autoptr(Collection) set = collection_from_json(named_entry, error);
    if (!set)
        return NULL;

    g_autofree char *identity = g_strdup(json_text(entry, "identity"));
    RunContext next_run = {.collection = set, .identity = identity, .secrets = json_get(entry, "secrets")};
    json_auto_t *rows = json_array();
    json_each (definition, known) {
        g_autoptr(SetTable) table = set_table_from_json(definition, error);
        if (!table)
            return NULL;
        json_array_append_new(rows, config_row_for_set_table(store, &next_run, table));
    }
    return g_steal_pointer(&rows);
}

bool set_tables_add_identities(Store *store, const json_t *entry, json_t *row, GError **error)
{
    const char *set_name = json_text(entry, "first_name");
    json_auto_t *known = store_get_json(
        store,
        "SELECT tidemark.table_set_list_known(name) FROM tidemark.collection WHERE first_name = $1 AND digest <> $2",
        DB_ARGS(set_name, json_text(row, "digest")), error);
    if (!known)
        return false;

    json_t *identities = json_object();
    json_object_set_new(row, "table_identities", identities);
    json_each (definition, known) {
        g_autoptr(SetTable) table = set_table_from_json(definition, error);
        if (!table)
            return false;

        g_autofree char *first_name = set_table_collection_name(set_name, table);
        g_autofree char *identity =
            set_table_identity(json_get(entry, "settings"), json_text(entry, "identity"), table);
        json_object_set_new(identities, first_name, json_string(identity));
    }

    /* Tables get new settings with their set's next run. A mask cannot wait for that, since a live query or a run of
     * one table would give raw values until then. */
    json_auto_t *masks = set_overrides_collect(json_get(entry, "settings"), "mask");
    if (json_array_size(masks) == 0)
        return true;

    json_t *table_rows = derive_rows(store, entry, row, known, error);
    if (!table_rows)
        return false;
    json_object_set_new(row, "table_entries", table_rows);
    return true;
}
