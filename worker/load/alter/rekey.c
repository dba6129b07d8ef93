#include "worker/load/alter/rekey.h"

#include "common/db/sql.h"
#include "common/db/sqlstate.h"
#include "worker/load/alter/rekey.sql.h"

/* Tells a primary key that Tidemark made from one of the user's, also in a dump of the table. */
static const char KEY_COMMENT[] = "Made by Tidemark, and replaced when the key changes.";

static bool may_change_constraint(const Table *table)
{
    return table->is_ours && !table->is_shared && !table->load->collection->freezes_schema;
}

/* Returns {name, columns, comment}, or JSON null if the table has no primary key. */
static json_t *find_primary_key(const Table *table, GError **error)
{
    return db_get_json(table->load->db, SQL_FIND_PRIMARY_KEY, DB_ARGS(table->load->table), error);
}

static bool are_same_names(const json_t *some, const json_t *others)
{
    return json_has_all_texts(some, others) && json_has_all_texts(others, some);
}

bool rekey_drop_primary_key(Table *table, GError **error)
{
    if (!may_change_constraint(table))
        return true;
    table->wants_primary_key = true;

    json_auto_t *found = find_primary_key(table, error);
    if (!found)
        return false;
    const json_t *columns = json_get(found, "columns");
    if (!columns || !are_same_names(columns, table->record.key))
        return true;

    if (!table_lock_out_readers(table, error))
        return false;
    g_autofree char *name = sql_quote_ident(json_text(found, "name"));
    g_autofree char *loosen = sql_join_template(columns, ", ALTER {{name}} DROP NOT NULL", "");
    if (!table_exec(table->load, NULL, error, SQL_DROP_PRIMARY_KEY, "name", name, "more_actions", loosen))
        return fail_while(error, "dropping its old primary key");
    return true;
}

bool rekey_make_room_for_versions(const Table *table, GError **error)
{
    json_auto_t *found = find_primary_key(table, error);
    if (!found)
        return false;

    /* In version 1, the primary key that Tidemark made had no comment. */
    bool is_of_version_1 = table->is_ours && are_same_names(json_get(found, "columns"), table->record.key);
    if (json_is_null(found) || !(json_text_is(found, "comment", KEY_COMMENT) || is_of_version_1))
        return true;

    g_autofree char *name = sql_quote_ident(json_text(found, "name"));
    g_autoptr(GError) problem = NULL;
    if (table_exec(table->load, NULL, &problem, SQL_DROP_PRIMARY_KEY, "name", name, "more_actions", ""))
        return true;

    if (error_has_sqlstate(problem, SQLSTATE_DEPENDENT_OBJECTS_STILL_EXIST))
        return fail_setting(error, "into.mode",
                            "is history, but a foreign key or a view depends on the primary key of %s, which has no "
                            "room for two versions of a row. Drop that, or load another table",
                            table->load->label);
    g_propagate_error(error, g_steal_pointer(&problem));
    return fail_while(error, "dropping its old primary key");
}

/* The record does not know the table's key if it is of version 1, or if an older copy of the table has been put back.
 * The key is then the primary key that Tidemark made. In version 1 that had no comment. */
static bool recall_key(Table *table, const Rows *rows, GError **error)
{
    TableRecord *record = &table->record;
    bool is_of_version_1 = record->exists && !record->key && json_array_size(rows->key);
    if (!table->is_ours || !(is_of_version_1 || record->lost_rows))
        return true;

    json_auto_t *found = find_primary_key(table, error);
    if (!found)
        return false;
    if (is_of_version_1 || json_text_is(found, "comment", KEY_COMMENT))
        json_replace(&record->key, json_incref(json_get(found, "columns")) ?: json_array());

    /* A column that was dropped from the table has taken the constraint with it. */
    table->wants_primary_key |= record->lost_rows && json_is_null(found) && may_change_constraint(table);
    return true;
}

/* Fails unless the primary key of a table that tenants share holds for any rows of this tenant. */
static bool check_tenants_key(const Table *table, const Rows *rows, GError **error)
{
    /* A tenant that is new, or has another key than before, is read completely. */
    const TableLoad *load = table->load;
    if (!load->route->schema_column || !table->is_shared || !run_is_complete_read(load->run))
        return true;

    json_auto_t *found = find_primary_key(table, error);
    if (!found)
        return false;
    const Names *shared_key = json_get(found, "columns");
    if (!json_text_is(found, "comment", KEY_COMMENT))
        return true;
    if (json_array_size(rows->key) > 0 && json_has_all_texts(shared_key, rows->key))
        return true;

    g_autofree char *shared = sql_quote_idents(shared_key);
    g_autofree char *own = sql_quote_idents(rows->key);
    g_autofree char *needed = *own ? g_strdup_printf("the key (%s)", own) : g_strdup("no key");
    return fail(error, ERROR_PERMANENT,
                "the tenants share the primary key (%s), but this one's rows have %s. Give all tenants' tables the "
                "same key, and the shared table too, or drop its primary key",
                shared, needed);
}

static bool refuse_new_key_of_history(const Table *table, const Rows *rows, GError **error)
{
    g_autofree char *old_key = sql_quote_idents(table->record.key);
    g_autofree char *new_key = sql_quote_idents(rows->key);
    return fail_setting(error, "into.mode",
                        "is history, but the key of %s has changed from (%s) to (%s), which its earlier rows may not "
                        "fit. Rename or drop the table, and the next run starts a new one",
                        table->load->label, old_key, new_key);
}

bool rekey_begin(Table *table, const Rows *rows, GError **error)
{
    const TableLoad *load = table->load;
    if (load->run->range)
        return true;
    if (!check_tenants_key(table, rows, error))
        return false;
    if (!recall_key(table, rows, error))
        return false;

    if (!table->record.key || are_same_names(table->record.key, rows->key))
        return true;

    if (route_keeps_history(load->route))
        return refuse_new_key_of_history(table, rows, error);
    if (!run_is_complete_read(load->run)) {
        Detour detour = {DETOUR_READ, .depth = READ_ALL, .notice = "The key has changed, so all rows were read."};
        return table_take_detour(table, detour, error);
    }
    if (!table_exec(load, NULL, error, SQL_FORGET_FILE_ROWS))
        return false;
    return rekey_drop_primary_key(table, error);
}

bool rekey_add_primary_key(const Table *table, const Names *key, const char *more_actions, GError **error)
{
    const TableLoad *load = table->load;
    json_auto_t *names = json_deep_copy(key);
    if (table->has_versions)
        json_add_text(names, TABLE_VALID_FROM);

    g_autofree char *columns = sql_quote_idents(names);
    const char *pattern = *columns ? SQL_ADD_PRIMARY_KEY : SQL_IDENTIFY_BY_ALL_COLUMNS;
    if (!table_exec(load, NULL, error, pattern, "key", columns, "more_actions", more_actions))
        return false;
    if (!*columns)
        return true;

    json_auto_t *made = find_primary_key(table, error);
    if (!made)
        return false;
    g_autofree char *name = sql_quote_ident(json_text(made, "name"));
    g_autofree char *comment = sql_quote_literal(KEY_COMMENT);
    return table_exec(load, NULL, error, "COMMENT ON CONSTRAINT {{name}} ON {{table}} IS {{comment}}", "name", name,
                      "comment", comment);
}

bool rekey_finish(Table *table, const Rows *rows, GError **error)
{
    if (!table->wants_primary_key || !json_array_size(rows->key))
        return true;

    const TableLoad *load = table->load;
    json_auto_t *found = find_primary_key(table, error);
    if (!json_is_null(found))
        return found != NULL;

    if (!table_lock_out_readers(table, error))
        return false;
    g_autofree char *key = sql_quote_idents(rows->key);
    g_autoptr(GError) problem = NULL;
    if (rekey_add_primary_key(table, rows->key, "", &problem)) {
        json_array_append_new(load->session->notices,
                              json_sprintf("The primary key of %s is now (%s).", load->label, key));
        return true;
    }

    if (!error_is(problem, ERROR_DATA)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    return fail(error, ERROR_DATA,
                "its key is now (%s), which does not fit the rows that it has kept from earlier runs: %s. "
                "Correct or delete those rows, or set into.missing: delete",
                key, problem->message);
}
