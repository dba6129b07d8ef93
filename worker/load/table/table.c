#include "worker/load/table/table.h"

#include "common/base/clock.h"
#include "common/db/sql.h"
#include "worker/load/table/table.sql.h"

enum { LONGEST_LOCK_WAIT_MS = 10 * MINUTE_MS };

bool table_read_columns(Table *target, GError **error)
{
    g_clear_pointer(&target->columns, g_ptr_array_unref);
    target->columns = columns_of_table(target->load->db, target->load->table, error);
    return target->columns != NULL;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

bool tables_lock(const TargetSession *session, GError **error)
{
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(g_free);
    list_each (const TableLoad, load, session->loads)
        g_ptr_array_add(tables, g_strdup(load->table));
    g_ptr_array_sort(tables, compare_texts);
    for (unsigned i = 0; i < tables->len; i++)
        if (!db_exec(session->db, SQL_LOCK_TARGET, DB_ARGS((char *)tables->pdata[i]), error))
            return false;
    return true;
}

static json_t *query_facts(const TableLoad *load, GError **error)
{
    g_autofree char *comment = table_record_comment(load);
    return db_get_json(load->db, SQL_DESCRIBE_TARGET,
                       DB_ARGS(load->session->installation, load->session->first_name, load->route->schema,
                               load->route->table, load->collection->backfill_partner, load->route->scope, comment),
                       error);
}

/* Returns JSON null if nothing has the table's name. */
static json_t *find_facts(const TableLoad *load, GError **error)
{
    json_auto_t *facts = query_facts(load, error);
    if (!json_flag(facts, "may_reclaim"))
        return g_steal_pointer(&facts);

    if (!table_record_reclaim(load, error))
        return NULL;
    return query_facts(load, error);
}

/* Sets `lost_rows` for the kinds of damage that show without a scan of the table. */
static bool notice_damage(Table *target, const json_t *facts, GError **error)
{
    const TableLoad *load = target->load;
    TableRecord *record = &target->record;

    int64_t has_rows;
    if (!table_exec(load, &has_rows, error, SQL_HAS_ROWS))
        return false;
    target->was_empty = !has_rows;
    record->lost_rows |= record->left_rows && target->was_empty;

    /* A column that was dropped is no longer loaded, even if someone has added it again, and so will be filled. */
    json_each (name, json_get(facts, "lost_columns")) {
        json_remove_text(record->loaded, json_string_value(name));
        record->lost_rows = true;
    }

    /* VACUUM FULL gives a table a new file too. Unlike TRUNCATE, it keeps rows that are as old as the last run. */
    if (record->lost_rows || !record->left_rows || !json_flag(facts, "has_new_file"))
        return true;
    int64_t has_old_rows;
    if (!table_exec(load, &has_old_rows, error, SQL_HAS_OLD_ROWS))
        return false;
    record->lost_rows = !has_old_rows;
    return true;
}

Table *table_describe(const TableLoad *load, GError **error)
{
    json_auto_t *facts = find_facts(load, error);
    if (!facts)
        return NULL;

    g_autoptr(Table) target = g_new(Table, 1);
    *target = (Table){
        .load = load,
        .record = table_record_from_json(json_get(facts, "record")),
        .existed = !json_is_null(facts),
        .was_empty = true,
        .is_ours = json_flag(facts, "is_ours"),
        .has_comment = json_flag(facts, "has_comment"),
        .has_mark = json_flag(facts, "has_mark"),
        .is_shared = json_flag(facts, "is_shared"),
        .other_writer = g_strdup(json_text(facts, "other_writer")),
        .has_only_namesakes = json_flag(facts, "has_only_namesakes"),
        .others_columns = json_incref(json_get(facts, "others_columns")),
        .deleted_tuples = json_int(facts, "deleted_tuples"),
        .added = json_array(),
    };
    if (!target->existed)
        return g_steal_pointer(&target);

    if (!json_flag(facts, "is_table")) {
        error_set_setting(error, "into", "names %s, which exists and is not a table", load->label);
        return NULL;
    }
    if (!notice_damage(target, facts, error))
        return NULL;
    return g_steal_pointer(&target);
}

Table *table_open(const TableLoad *load, GError **error)
{
    g_autoptr(Table) target = table_describe(load, error);
    if (!target || !target->existed)
        return g_steal_pointer(&target);

    /* The lock keeps the columns as we find them. Readers and writers go on. */
    if (!table_exec(load, NULL, error, "LOCK {{table}} IN ROW EXCLUSIVE MODE"))
        return NULL;
    if (!table_read_columns(target, error))
        return NULL;

    if (target->is_shared && target->was_empty && !db_exec(load->db, SQL_MARK_EMPTIED, DB_ARGS(load->table), error))
        return NULL;
    return g_steal_pointer(&target);
}

void table_free(Table *target)
{
    g_clear_pointer(&target->columns, g_ptr_array_unref);
    table_record_clear(&target->record);
    g_free(target->other_writer);
    json_decref(target->others_columns);
    json_decref(target->added);
    g_free(target);
}

bool table_lock_out_readers(Table *target, GError **error)
{
    if (target->is_locked)
        return true;

    const TableLoad *load = target->load;
    int64_t patience_ms = MIN(load->collection->timeout_ms / 2, LONGEST_LOCK_WAIT_MS);
    target->is_locked =
        db_exec(load->db, "SELECT tidemark_load.lock_table($1, $2)", DB_ARGS(load->table, patience_ms), error);
    return target->is_locked;
}

bool table_take_detour(Table *target, Detour detour, GError **error)
{
    target->detour = detour;
    return fail(error, ERROR_STALE_PLAN, "the publish must begin again");
}

bool table_can_rename_from_staging(const Table *target, bool *can, GError **error)
{
    return db_get_flag(target->load->db, SQL_CAN_ADOPT, DB_ARGS(target->load->route->schema), can, error);
}

/* Two first loads may both find the schema missing, so the second looks again behind a lock. */
static bool ensure_schema(const Table *target, const char *schema, GError **error)
{
    Db *db = target->load->db;
    bool lacks;
    if (!db_get_flag(db, SQL_LACKS_SCHEMA, DB_ARGS(target->load->route->schema), &lacks, error))
        return false;
    if (!lacks)
        return true;

    if (!db_exec(db, SQL_LOCK_TARGET, DB_ARGS(schema), error))
        return false;
    if (!db_get_flag(db, SQL_LACKS_SCHEMA, DB_ARGS(target->load->route->schema), &lacks, error))
        return false;
    if (!lacks)
        return true;
    return table_exec(target->load, NULL, error, "CREATE SCHEMA {{schema}}", "schema", schema);
}

static bool create_empty(const Table *target, const Rows *rows, GError **error)
{
    g_autoptr(GString) definitions = g_string_new(NULL);
    columns_each (column, rows->columns) {
        g_autofree char *name = sql_quote_ident(column->name);
        sql_append(definitions, ", ", "%s %s", name, column->type);
    }
    return table_exec(target->load, NULL, error, "CREATE TABLE {{table}} ({{columns}})", "columns", definitions->str);
}

static bool create_from_rows(const Table *target, const Rows *rows, const char *schema, GError **error)
{
    if (!rows_drop_tags(rows, error))
        return false;

    g_autofree char *name = sql_quote_ident(target->load->route->table);
    g_autofree char *interim = g_strconcat(target->load->run->staging_name, "_moving", NULL);
    g_autofree char *sql =
        sql_template(SQL_ADOPT, "rows", rows->relation, "interim", interim, "schema", schema, "name", name);
    return db_script(target->load->db, sql, error);
}

bool table_create(Table *target, const Rows *rows, bool adopts, GError **error)
{
    const TableLoad *load = target->load;
    g_autofree char *schema = sql_quote_ident(target->load->route->schema);
    if (!ensure_schema(target, schema, error))
        return false;
    if (!(adopts ? create_from_rows(target, rows, schema, error) : create_empty(target, rows, error)))
        return false;

    g_autofree char *comment = table_record_comment(load);
    g_autofree char *literal = sql_quote_literal(comment);
    if (!table_exec(load, NULL, error, "COMMENT ON TABLE {{table}} IS {{comment}}", "comment", literal))
        return false;

    target->is_ours = true;
    target->record.created = true;
    columns_each (column, rows->columns)
        json_object_set_new(target->record.made, column->name, json_string(column->type));
    return table_read_columns(target, error);
}

char *table_own_rows(const json_t *scope, bool marks)
{
    GString *own = g_string_new(marks ? "t." TABLE_DELETED_AT " IS NULL" : "true");
    json_each_member (column, value, scope) {
        g_autofree char *name = sql_quote_ident(column);
        g_autofree char *literal = sql_quote_literal(json_string_value(value));
        sql_append(own, " AND ", "t.%s = %s", name, literal);
    }
    return g_string_free(own, false);
}

char *table_live_rows(const Table *target)
{
    const Route *route = target->load->route;
    return table_own_rows(route->scope, target->has_mark && route->missing == MISSING_MARK);
}

json_t *table_list_loaded(const Table *target, const Rows *rows)
{
    const json_t *before = target->record.loaded;
    if (!rows->columns)
        return json_deep_copy(before) ?: json_array();

    json_t *names = json_array();
    json_each (name, before)
        if (columns_find(rows->columns, json_string_value(name)))
            json_array_append(names, name);
    columns_each (column, rows->columns)
        json_add_text(names, column->name);
    return names;
}

/* For a source that has no ids for its columns, each is told by its table's name and its own. */
static json_t *make_up_column_ids(const TableLoad *load)
{
    json_t *ids = json_object();
    const char *table = json_text(load->collection->settings, "table");
    if (!table)
        return ids;

    list_each (const SourceColumn, column, load->stream->columns)
        json_object_set_new(ids, column->name, json_sprintf("%s: %s", table, column->name));
    return ids;
}

json_t *table_list_column_ids(const TableLoad *load)
{
    json_t *columns = json_object();
    if (route_changes_columns(load->route))
        return columns;

    json_auto_t *ids = load->stream->column_ids ? json_incref(load->stream->column_ids) : make_up_column_ids(load);
    json_each_member (field, id, ids) {
        g_autofree char *name = collection_column_name(load->collection, field);
        json_object_set_new(columns, json_string_value(id), json_string(name));
    }
    return columns;
}

bool table_save(Table *target, const Rows *rows, GError **error)
{
    const TableLoad *load = target->load;
    TableRecord *record = &target->record;

    json_replace(&record->loaded, table_list_loaded(target, rows));
    json_each (name, record->loaded)
        json_add_text(record->ever_loaded, json_string_value(name));
    json_replace(&record->fields, json_incref(rows->fields));
    record->created |= target->is_ours;

    /* A range or a replay does not stand for the source, so the next run is compared with the one before. */
    if (!load->run->range) {
        json_replace(&record->column_ids, table_list_column_ids(load));
        if (rows->columns)
            json_replace(&record->key, json_incref(rows->key));
        g_free(record->identity);
        record->identity = g_strdup(load->run->identity);
    }

    /* SQL_HAS_OLD_ROWS needs the record's xmin to be no older than any row's. The rows may have been written under
     * savepoints, each of which has a later id than the transaction, so the record gets a savepoint too. */
    if (!db_script(load->db, "SAVEPOINT saving_record", error))
        return false;
    if (!table_record_write(load, record, error))
        return false;
    return db_script(load->db, "RELEASE saving_record", error);
}
