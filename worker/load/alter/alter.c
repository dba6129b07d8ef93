#include "worker/load/alter/alter.h"

#include "common/db/sql.h"
#include "worker/load/alter/alter.sql.h"
#include "worker/load/alter/indexes.h"
#include "worker/load/alter/not_null.h"

static bool is_frozen(const Table *table)
{
    return table->load->collection->freezes_schema;
}

/* Returns {old name: new name} of the table's columns that the source has renamed. */
static json_t *list_renames(const Table *table, const GPtrArray *incoming)
{
    const TableLoad *load = table->load;
    json_t *renames = json_object();
    if (route_changes_columns(load->route) || table->is_shared || is_frozen(table))
        return renames;

    json_each_member (field, id, load->stream->column_ids) {
        const char *old = json_text(table->record.column_ids, json_string_value(id));
        const Column *column = columns_find_field(incoming, field);
        if (old && column && strcmp(old, column->name) != 0 && columns_find(table->columns, old))
            json_object_set_new(renames, old, json_string(column->name));
    }

    /* A name that stays taken is loaded as it is. Leaving one rename out may keep another name taken. */
    for (size_t size = 0; size != json_object_size(renames);) {
        size = json_object_size(renames);
        json_auto_t *candidates = json_copy(renames);
        json_each_member (old, new, candidates)
            if (columns_find(table->columns, json_string_value(new)) && !json_get(renames, json_string_value(new)))
                json_object_del(renames, old);
    }
    return renames;
}

static void rename_in_list(json_t *names, const char *old, const char *new)
{
    json_each (name, names)
        if (strcmp(json_string_value(name), old) == 0)
            json_array_set_new(names, name_index, json_string(new));
}

static void rename_member(json_t *by_column, const char *old, const char *new)
{
    json_t *value = json_get(by_column, old);
    if (value) {
        json_object_set(by_column, new, value);
        json_object_del(by_column, old);
    }
}

/* Renames a column in the table, and in the table's record. */
static bool rename_column(Table *table, const char *old, const char *new, GError **error)
{
    g_autofree char *quoted_old = sql_quote_ident(old);
    g_autofree char *quoted_new = sql_quote_ident(new);
    if (!table_exec(table->load, NULL, error, "ALTER TABLE {{table}} RENAME {{old}} TO {{new}}", "old", quoted_old,
                    "new", quoted_new))
        return fail_while(error, "renaming a column");

    TableRecord *record = &table->record;
    rename_in_list(record->loaded, old, new);
    rename_in_list(record->ever_loaded, old, new);
    rename_in_list(record->key, old, new);
    rename_in_list(record->not_null, old, new);
    rename_member(record->made, old, new);
    rename_member(record->comments, old, new);
    rename_member(record->masks, old, new);

    json_each_member (id, name, record->column_ids)
        if (strcmp(json_string_value(name), old) == 0)
            json_string_set(name, new);
    return true;
}

/* Each column goes by way of a name that no other has, because two may have swapped theirs. */
static bool rename_columns(Table *table, const json_t *renames, GError **error)
{
    json_auto_t *second_steps = json_object();
    json_each_member (old, new, renames) {
        g_autofree char *interim = g_strdup_printf(SQL_OWN_PREFIX "renaming_%zu", json_object_size(second_steps));
        if (!rename_column(table, old, interim, error))
            return false;
        json_object_set(second_steps, interim, new);
        json_array_append_new(table->load->session->notices,
                              json_sprintf("Column \"%s\" was renamed to \"%s\".", old, json_string_value(new)));
    }

    json_each_member (interim, new, second_steps)
        if (!rename_column(table, interim, json_string_value(new), error))
            return false;
    return table_read_columns(table, error);
}

static bool add_column(Table *table, const Column *incoming, GError **error)
{
    g_autofree char *name = sql_quote_ident(incoming->name);
    if (!table_exec(table->load, NULL, error, "ALTER TABLE {{table}} ADD {{name}} {{type}}", "name", name, "type",
                    incoming->type))
        return fail_while(error, "adding column \"%s\"", incoming->name);

    json_object_set_new(table->record.made, incoming->name, json_string(incoming->type));
    return true;
}

static bool lacks_mark(const Table *table)
{
    return table->load->route->missing == MISSING_MARK && !table->has_deleted_at;
}

bool alter_ensure_deleted_at(Table *table, GError **error)
{
    if (!lacks_mark(table))
        return true;
    if (!table_lock_out_readers(table, error))
        return false;
    table->has_deleted_at =
        table_exec(table->load, NULL, error, "ALTER TABLE {{table}} ADD " TABLE_DELETED_AT " timestamptz");
    return table->has_deleted_at;
}

/* A column is the user's own if it has values that no collection put there. The first run into a user's table loads
 * every column that has a field's name, and so does a projection or an entry of `columns`, which name theirs. */
static bool check_not_users_own(const Table *table, const Column *incoming, GError **error)
{
    const TableLoad *load = table->load;
    const char *field = incoming->field ?: incoming->name;
    bool is_named =
        route_names_column(load->route, incoming->name) || json_get(load->collection->declared_columns, field);
    bool was_loaded = json_has_text(table->record.ever_loaded, incoming->name) ||
                      json_has_text(table->others_columns, incoming->name);
    if (!table->record.exists || is_named || was_loaded)
        return true;

    g_autofree char *name = sql_quote_ident(incoming->name);
    if (columns_find(table->columns, incoming->name)->is_generated)
        return fail(error, ERROR_PERMANENT,
                    "the source has the new field \"%s\", but your column %s is generated. Rename your column, or give "
                    "the field another name in columns. To keep the generated values, list the field there as it is",
                    field, name);

    int64_t has_values;
    if (!table_exec(load, &has_values, error, SQL_HAS_VALUES, "column", name))
        return false;
    if (has_values)
        return fail(
            error, ERROR_PERMANENT,
            "the source has the new field \"%s\", which would overwrite your own column %s. Rename your column, "
            "or give the field another name in columns. To overwrite the column, list the field there as it is",
            field, name);
    return true;
}

/* Whether the table has a NOT NULL or an index from the source that must go before the rows land. */
static bool has_stale_definitions(const Table *table, const GPtrArray *incoming)
{
    json_auto_t *not_null = not_null_list_stale(table, incoming);
    json_auto_t *indexes = indexes_list_stale(table, incoming);
    return json_array_size(not_null) > 0 || json_array_size(indexes) > 0;
}

static bool drop_stale_definitions(Table *table, const GPtrArray *incoming, GError **error)
{
    json_auto_t *not_null = not_null_list_stale(table, incoming);
    if (!not_null_drop(table, not_null, error))
        return false;

    json_auto_t *indexes = indexes_list_stale(table, incoming);
    return indexes_drop(table, indexes, error);
}

/* Locks the table, makes the `renames`, drops what is stale, and adds each incoming column that it then lacks. */
static bool change_columns(Table *table, const GPtrArray *incoming, const json_t *renames, GError **error)
{
    if (!table_lock_out_readers(table, error))
        return false;
    if (!rename_columns(table, renames, error))
        return false;
    if (!drop_stale_definitions(table, incoming, error))
        return false;

    columns_each (column, incoming)
        if (!columns_find(table->columns, column->name) && !add_column(table, column, error))
            return false;
    if (!alter_ensure_deleted_at(table, error))
        return false;
    return table_read_columns(table, error);
}

static bool is_renamed_to(const json_t *renames, const char *name)
{
    json_each_member (old, new, renames)
        if (strcmp(json_string_value(new), name) == 0)
            return true;
    return false;
}

/* A first run into the user's table takes the columns that are already there as loaded. */
static void take_over_columns(Table *table, const GPtrArray *incoming)
{
    table->record.loaded = json_array();
    columns_each (column, incoming) {
        if (columns_find(table->columns, column->name)) {
            json_add_text(table->record.loaded, column->name);
            json_add_text(table->record.ever_loaded, column->name);
        }
    }
}

bool alter_fit_columns(Table *table, GPtrArray *incoming, GError **error)
{
    json_auto_t *renames = list_renames(table, incoming);
    bool needs_change = json_object_size(renames) > 0 || lacks_mark(table) || has_stale_definitions(table, incoming);
    columns_each (column, incoming) {
        if (is_renamed_to(renames, column->name))
            continue;
        bool exists = columns_find(table->columns, column->name) && !json_get(renames, column->name);
        if (exists && !check_not_users_own(table, column, error))
            return false;
        if (!exists && is_frozen(table))
            return fail(error, ERROR_PERMANENT,
                        "the rows have the new column \"%s\", and freeze_schema is set. Add it to "
                        "the table, or leave it out",
                        column->name);
        needs_change |= !exists;
    }

    if (needs_change && table->may_alter_apart)
        return table_take_detour(table, (Detour){DETOUR_ALTER, .columns = g_ptr_array_ref(incoming)}, error);

    if (!table->record.loaded)
        take_over_columns(table, incoming);
    if (needs_change && !change_columns(table, incoming, renames, error))
        return false;

    columns_each (column, incoming)
        if (!json_has_text(table->record.loaded, column->name))
            json_array_append_new(table->added, json_string(column->name));
    return true;
}

/* Sets a column to NULL in the route's rows, unless another collection loads it too. Tells the user either way.
 * `reason` can follow "because". */
static bool clear_column(Table *table, const char *name, const char *reason, GError **error)
{
    const TableLoad *load = table->load;
    if (table->other_writer && json_has_text(table->others_columns, name)) {
        json_array_append_new(load->session->notices,
                              json_sprintf("Column \"%s\" is now left out, but keeps its values, "
                                           "because the collection %s also loads it.",
                                           name, table->other_writer));
        return true;
    }

    g_autofree char *quoted = sql_quote_ident(name);
    g_autofree char *in_scope = table_own_rows_sql(load->route->scope, NULL);
    int64_t cleared;
    if (!table_exec(load, &cleared, error, SQL_CLEAR_COLUMN, "column", quoted, "in_scope", in_scope))
        return fail_while(error, "emptying column %s, because %s", quoted, reason);
    if (!cleared)
        return true;

    table->is_altered = true;
    json_array_append_new(load->session->notices, json_sprintf("Column %s was emptied, because %s.", quoted, reason));
    return true;
}

static bool is_excluded(const TableLoad *load, const char *name)
{
    json_each (field, load->collection->exclude) {
        g_autofree char *column = collection_column_name(load->collection, json_string_value(field));
        if (strcmp(column, name) == 0)
            return true;
    }
    return false;
}

/* Takes the excluded fields out of the collection's dead letters. */
static bool clear_dead_letters(const TableLoad *load, GError **error)
{
    const json_t *excluded = load->collection->exclude;
    if (!json_array_size(excluded))
        return true;
    return db_exec(load->db, SQL_CLEAR_DEAD_LETTERS,
                   DB_ARGS(load->session->installation, load->session->first_name, excluded), error);
}

/* Whether the last run loaded the column as it was from the same source table that this run reads, with no transform
 * then or now. If this run lacks it, the source has dropped it, whatever else has changed in the settings. */
static bool was_dropped_by_source(const Table *table, const char *name)
{
    json_auto_t *present_ids = table_list_column_ids(table->load);
    bool is_same_table = false;
    bool is_gone = false;
    json_each_member (id, column, table->record.column_ids) {
        if (json_get(present_ids, id))
            is_same_table = true;
        else if (strcmp(json_string_value(column), name) == 0)
            is_gone = true;
    }
    return is_same_table && is_gone;
}

bool alter_clear_abandoned(Table *table, const Rows *rows, const Policy *policy, GError **error)
{
    const TableLoad *load = table->load;
    if (load->run->range)
        return true;

    /* After --reload, a table that is made equal to its source keeps nothing of the old settings. Any other table may
     * have rows that the source no longer gives, whose values would be lost, and so has a history. */
    bool equals_source = policy->removes_absent && !policy->keeps_history;
    bool clears_all = equals_source && policy->has_new_settings;

    /* A new exclusion leads to a complete read, and so does a restored dump. Version 1 left the excluded values. */
    const TableRecord *record = &table->record;
    if (!run_is_complete_read(load->run) && record->standing != STANDING_UNKNOWN)
        return true;

    json_each (item, record->ever_loaded) {
        const char *name = json_string_value(item);
        const Column *column = columns_find(table->columns, name);
        if (!column || columns_find(rows->columns, name))
            continue;

        /* A column that the last run did not bring either was dropped by the source, and not by the new settings. */
        bool is_of_old_settings =
            clears_all && json_has_text(record->loaded, name) && !was_dropped_by_source(table, name);

        /* Other tenants keep such a column up to date, so nothing would show that this one's values are stale. */
        bool has_left_tenant = load->route->schema_column && equals_source && !policy->marks && !column->is_not_null;

        const char *reason = NULL;
        if (is_of_old_settings || is_excluded(load, name))
            reason = "the settings now leave it out";
        else if (has_left_tenant)
            reason = "the tenant's table no longer has it";
        if (reason && !clear_column(table, name, reason, error))
            return false;
    }
    return clear_dead_letters(load, error);
}
