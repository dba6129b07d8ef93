#include "worker/load/alter/not_null.h"

#include "common/base/breakpoint.h"
#include "common/base/log.h"
#include "common/db/sql.h"
#include "worker/load/alter/not_null.sql.h"

/* Each table that is in use costs most of a second, and a dump of the database has all of them in use. */
enum { MAX_FAILED_TABLES = 3 };

/* Sets `*has_null` if any row of `relation` has a NULL in any of `columns`. */
static bool look_for_null(const TableLoad *load, const char *relation, const Names *columns, bool *has_null,
                          GError **error)
{
    g_autofree char *list = sql_quote_idents(columns);
    int64_t found;
    if (!table_exec(load, &found, error, SQL_HAS_NULL, "relation", relation, "columns", list))
        return false;

    *has_null = found != 0;
    return true;
}

/* Removes from `columns` those in which `relation` has a NULL. Mostly there is none, which one scan shows. */
static bool keep_whole_columns(const TableLoad *load, const char *relation, Names *columns, GError **error)
{
    bool has_null = false;
    if (json_array_size(columns) > 0 && !look_for_null(load, relation, columns, &has_null, error))
        return false;
    if (!has_null)
        return true;

    for (size_t i = json_array_size(columns); i-- > 0;) {
        json_auto_t *one = json_pack("[O]", json_array_get(columns, i));
        if (!look_for_null(load, relation, one, &has_null, error))
            return false;
        if (has_null)
            json_array_remove(columns, i);
    }
    return true;
}

bool not_null_confirm(const TableLoad *load, GError **error)
{
    /* Where batches share a snapshot, the plan has been made in it too. */
    if (load->session->set || load->run->plan->needs_snapshot_holder || load->staging->rows == 0)
        return true;

    json_auto_t *fields = json_array();
    list_each (const SourceColumn, column, load->stream->columns)
        if (column->is_not_null && !json_has_text(load_key(load), column->name))
            json_array_append_new(fields, json_string(column->name));
    if (!keep_whole_columns(load, load->staging->table, fields, error))
        return false;

    list_each (SourceColumn, column, load->stream->columns)
        if (!json_has_text(fields, column->name) && !json_has_text(load_key(load), column->name))
            column->is_not_null = false;
    return true;
}

/* Whether anything but the source's rows may put a NULL in the table during a load. */
static bool has_other_writers(const Table *table)
{
    const Route *route = table->load->route;
    if (table->is_shared || route->is_shared || route->scope || route->two_way)
        return true;
    return collection_sql_mentions(table->load->collection, route->table);
}

/* Returns a new list of the `incoming` columns that are to be NOT NULL. */
static Names *list_wanted(const Table *table, const GPtrArray *incoming)
{
    Names *wanted = json_array();
    if (has_other_writers(table))
        return wanted;

    json_auto_t *names = table_map_unchanged_fields(table->load, incoming);
    list_each (const SourceColumn, column, table->load->stream->columns)
        if (column->is_not_null && json_get(names, column->name))
            json_array_append(wanted, json_get(names, column->name));
    return wanted;
}

char *not_null_define(Table *table, const Rows *rows)
{
    json_auto_t *wanted = list_wanted(table, rows->columns);
    json_each (name, rows->key)
        json_remove_text(wanted, json_string_value(name));

    json_replace(&table->record.not_null, json_incref(wanted));
    return sql_join_template(wanted, ", ALTER {{name}} SET NOT NULL", "");
}

/* An older dump of the table may have a NOT NULL column that the source has renamed or dropped since, and of which the
 * record knows nothing. No row could be inserted. Adds such columns to `stale`. */
static void list_restored_columns(const Table *table, const GPtrArray *incoming, Names *stale)
{
    bool is_restored = table->is_ours && table->record.lost_rows && table->has_new_file;
    bool may_be_filled = table->has_side_effects || has_other_writers(table);
    if (!is_restored || may_be_filled || table->load->collection->freezes_schema)
        return;

    columns_each (column, table->columns)
        if (column->needs_value && !columns_find(incoming, column->name))
            json_add_text(stale, column->name);
}

Names *not_null_list_stale(const Table *table, const GPtrArray *incoming)
{
    /* Dead letters say nothing of how the source is now. */
    Names *stale = json_array();
    if (load_is_replay(table->load))
        return stale;

    json_auto_t *wanted = list_wanted(table, incoming);
    json_each (name, table->record.not_null)
        if (!json_has_text(wanted, json_string_value(name)))
            json_array_append(stale, name);

    list_restored_columns(table, incoming, stale);

    /* Another collection may have set some while it had the table to itself. */
    json_each (name, table->others_not_null) {
        const Column *column = columns_find(table->columns, json_string_value(name));
        if (column && column->is_not_null && !json_has_text(table->record.key, column->name))
            json_add_text(stale, column->name);
    }
    return stale;
}

bool not_null_drop(Table *table, const Names *columns, GError **error)
{
    if (json_array_size(columns) == 0)
        return true;

    const TableLoad *load = table->load;
    if (!db_exec(load->db, "SELECT tidemark_load.drop_not_null($1, $2)", DB_ARGS(load->table, columns), error))
        return fail_while(error, "dropping NOT NULL");

    json_each (name, columns)
        json_remove_text(table->record.not_null, json_string_value(name));
    return true;
}

bool not_null_find_pending(Table *table, const Rows *rows, GError **error)
{
    const TableLoad *load = table->load;
    TableRecord *record = &table->record;
    if (!table->existed || load->run->range)
        return true;

    /* A copy that has been restored without its record has what Tidemark set before the dump. */
    bool is_restored = table->has_comment && !record->exists;
    bool may_set = table->is_ours && !load->collection->freezes_schema;

    json_auto_t *wanted = list_wanted(table, rows->columns);
    json_auto_t *pending = json_array();
    json_each (name, wanted) {
        const Column *column = columns_find(table->columns, json_string_value(name));
        if (json_has_text(rows->key, column->name))
            continue;

        if (column->is_not_null && is_restored)
            json_add_text(record->not_null, column->name);
        if (!column->is_not_null && column->is_ours && may_set)
            json_array_append(pending, name);
    }

    /* Rows that the source no longer has may have no value in a column that came after them. */
    if (!keep_whole_columns(load, load->table, pending, error))
        return false;

    json_each (name, pending)
        json_add_text(record->not_null, json_string_value(name));
    record->lacks_not_null = json_array_size(pending) > 0;
    json_replace(&table->pending_not_null, g_steal_pointer(&pending));
    return true;
}

static bool set_in_steps(Db *db, const char *table, const Names *columns, GError **error)
{
    g_autofree char *literal = sql_quote_literal(table);
    g_autofree char *have_values = sql_join_template(columns, "{{name}} IS DISTINCT FROM NULL", " AND ");
    g_autofree char *actions = sql_join_template(columns, "ALTER {{name}} SET NOT NULL", ", ");

    const char *const steps[] = {SQL_ADD_CHECK, SQL_VALIDATE_CHECK, SQL_REPLACE_CHECK};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autofree char *sql =
            sql_template(steps[i], "table", table, "literal", literal, "have_values", have_values, "actions", actions);
        if (!db_script(db, sql, error))
            return false;
        breakpoint("not_null.step");
    }
    return true;
}

void not_null_set_pending(Db *db, const json_t *pending)
{
    int failed_count = 0;
    json_each_member (table, columns, pending) {
        g_autoptr(GError) problem = NULL;
        if (set_in_steps(db, table, columns, &problem))
            continue;

        log_debug("NOT NULL is left for the next run of %s: %s", table, problem->message);
        if (++failed_count == MAX_FAILED_TABLES)
            return;
    }
}
