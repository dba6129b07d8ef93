#include "worker/load/table/table.h"

#include "common/base/clock.h"
#include "common/db/sql.h"
#include "worker/load/table/table.sql.h"

enum { LONGEST_LOCK_WAIT_MS = 10 * MINUTE_MS };

/* The keys are the facts that SQL_DESCRIBE_TABLE finds. */
static const Member TABLE_MEMBERS[] = {
    {"is_table", MEMBER_FLAG(Table, is_table), .is_required = true},
    {"is_ours", MEMBER_FLAG(Table, is_ours)},
    {"has_comment", MEMBER_FLAG(Table, has_comment)},
    {"has_mark", MEMBER_FLAG(Table, has_deleted_at)},
    {"has_versions", MEMBER_FLAG(Table, has_versions)},
    {"has_new_file", MEMBER_FLAG(Table, has_new_file)},
    {"has_side_effects", MEMBER_FLAG(Table, has_side_effects)},
    {"lost_columns", MEMBER_NAMES(Table, lost_columns)},
    {"deleted_tuples", MEMBER_INTEGER(Table, deleted_tuples)},
    {"is_shared", MEMBER_FLAG(Table, is_shared)},
    {"other_writer", MEMBER_TEXT(Table, other_writer)},
    {"has_writer_of_set", MEMBER_FLAG(Table, has_writer_of_set)},
    {"has_only_namesakes", MEMBER_FLAG(Table, has_only_namesakes)},
    {"others_columns", MEMBER_ARRAY(Table, others_columns)},
    {"others_not_null", MEMBER_NAMES(Table, others_not_null)},
    {NULL, MEMBER_NAMES(Table, pending_not_null)},
    {NULL, MEMBER_NAMES(Table, added), .is_never_null = true},
    {},
};
static const Codec TABLE_CODEC = {.name = "a table's description", .size = sizeof(Table), .members = TABLE_MEMBERS};

/* Compares two elements of a GPtrArray of strings. */
static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool table_lock_all(const TargetSession *session, GError **error)
{
    /* Every publish takes its locks in the order of the names, so that no two can deadlock. */
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    list_each (const TableLoad, load, session->loads)
        g_ptr_array_add(names, load->table);
    g_ptr_array_sort(names, compare_names);

    list_each (const char, name, names)
        if (!db_exec(session->db, SQL_LOCK_NAME, DB_ARGS(name), error))
            return false;
    return true;
}

static json_t *query_facts(const TableLoad *load, GError **error)
{
    const TargetSession *session = load->session;
    const Route *route = load->route;
    g_autofree char *comment = table_record_comment(load);
    const DbArg *args = DB_ARGS(session->installation, session->first_name, route->schema, route->table,
                                load->collection->backfill_partner, route->scope, comment);
    return db_get_json(load->db, SQL_DESCRIBE_TABLE, args, error);
}

/* Returns the result of SQL_DESCRIBE_TABLE, which is JSON null if nothing has the table's name. If a record may have
 * come loose from the table, tries to attach it again first. */
static json_t *find_facts(const TableLoad *load, GError **error)
{
    json_auto_t *facts = query_facts(load, error);
    if (!facts)
        return NULL;
    if (!json_flag(facts, "may_reclaim"))
        return g_steal_pointer(&facts);

    if (!table_record_reclaim(load, error))
        return NULL;
    return query_facts(load, error);
}

static bool find_whether_empty(Table *table, GError **error)
{
    int64_t has_rows;
    if (!table_exec(table->load, &has_rows, error, SQL_HAS_ROWS))
        return false;

    table->was_empty = !has_rows;
    return true;
}

/* Sets the record's `lost_rows` for the kinds of damage that show without a scan of the table: it has been emptied, it
 * has lost a column, or it has been truncated and filled again. damage.h finds the other kinds. */
static bool notice_damage(Table *table, GError **error)
{
    TableRecord *record = &table->record;
    if (record->left_rows && table->was_empty)
        record->lost_rows = true;

    /* A column that was dropped is no longer loaded, even if someone has added it again, and so will be filled. */
    json_each (name, table->lost_columns) {
        json_remove_text(record->loaded, json_string_value(name));
        record->lost_rows = true;
    }

    bool may_be_truncated = record->left_rows && table->has_new_file;
    if (record->lost_rows || !may_be_truncated)
        return true;

    /* VACUUM FULL gives a table a new file too. Unlike TRUNCATE, it keeps rows that are as old as the last run. */
    int64_t has_old_rows;
    if (!table_exec(table->load, &has_old_rows, error, SQL_HAS_OLD_ROWS))
        return false;
    record->lost_rows = !has_old_rows;
    return true;
}

Table *table_describe(const TableLoad *load, GError **error)
{
    json_auto_t *facts = find_facts(load, error);
    if (!facts)
        return NULL;

    g_autoptr(Table) table = codec_new(&TABLE_CODEC);
    table->load = load;
    table->existed = !json_is_null(facts);
    table->was_empty = true;
    if (!table_record_read(&table->record, json_get(facts, "record"), error))
        return NULL;
    if (!table->existed)
        return g_steal_pointer(&table);

    if (!codec_read(&TABLE_CODEC, table, facts, error))
        return NULL;
    if (!table->is_table) {
        error_set_setting(error, "into", "names %s, which exists and is not a table", load->label);
        return NULL;
    }

    if (!find_whether_empty(table, error))
        return NULL;
    if (!notice_damage(table, error))
        return NULL;
    return g_steal_pointer(&table);
}

bool table_read_columns(Table *table, GError **error)
{
    g_clear_pointer(&table->columns, g_ptr_array_unref);
    table->columns = columns_of_table(table->load->db, table->load->table, error);
    return table->columns != NULL;
}

Table *table_open(const TableLoad *load, GError **error)
{
    g_autoptr(Table) table = table_describe(load, error);
    if (!table)
        return NULL;
    if (!table->existed)
        return g_steal_pointer(&table);

    /* The lock keeps the columns as we find them. Readers and writers go on. */
    if (!table_exec(load, NULL, error, "LOCK {{table}} IN ROW EXCLUSIVE MODE"))
        return NULL;
    if (!table_read_columns(table, error))
        return NULL;

    /* Once this run has filled the table again, its other writers could not tell that their rows are gone. */
    if (table->is_shared && table->was_empty) {
        if (!db_exec(load->db, SQL_NOTE_LOST_ROWS, DB_ARGS(load->table), error))
            return NULL;
    }
    return g_steal_pointer(&table);
}

void table_free(Table *table)
{
    g_clear_pointer(&table->columns, g_ptr_array_unref);
    table_record_clear(&table->record);
    codec_free(&TABLE_CODEC, table);
}

bool table_lock_out_readers(Table *table, GError **error)
{
    if (table->is_locked)
        return true;

    const TableLoad *load = table->load;
    int64_t patience_ms = MIN(load->collection->timeout_ms / 2, LONGEST_LOCK_WAIT_MS);
    if (!db_exec(load->db, "SELECT tidemark_load.lock_table($1, $2)", DB_ARGS(load->table, patience_ms), error))
        return false;

    table->is_locked = true;
    return true;
}

bool table_take_detour(Table *table, Detour detour, GError **error)
{
    table->detour = detour;
    return fail(error, ERROR_STALE_PLAN, "the publish must begin again");
}

bool table_can_rename_from_staging(const Table *table, bool *can_rename, GError **error)
{
    const TableLoad *load = table->load;
    return db_get_flag(load->db, SQL_CAN_RENAME_INTO_PLACE, DB_ARGS(load->route->schema), can_rename, error);
}

/* Creates the schema of the load's table, unless it exists. */
static bool ensure_schema(const TableLoad *load, GError **error)
{
    const char *schema = load->route->schema;
    bool is_missing;
    if (!db_get_flag(load->db, SQL_LACKS_SCHEMA, DB_ARGS(schema), &is_missing, error))
        return false;
    if (!is_missing)
        return true;

    /* Two first loads may both find the schema missing, so each looks again behind a lock. */
    g_autofree char *quoted_schema = sql_quote_ident(schema);
    if (!db_exec(load->db, SQL_LOCK_NAME, DB_ARGS(quoted_schema), error))
        return false;
    if (!db_get_flag(load->db, SQL_LACKS_SCHEMA, DB_ARGS(schema), &is_missing, error))
        return false;
    if (!is_missing)
        return true;

    return table_exec(load, NULL, error, "CREATE SCHEMA {{schema}}", "schema", quoted_schema);
}

static bool create_empty(const TableLoad *load, const GPtrArray *columns, GError **error)
{
    g_autoptr(GString) definitions = g_string_new(NULL);
    columns_each (column, columns) {
        g_autofree char *name = sql_quote_ident(column->name);
        sql_append(definitions, ", ", "%s %s", name, column->type);
    }
    return table_exec(load, NULL, error, "CREATE TABLE {{table}} ({{columns}})", "columns", definitions->str);
}

/* Turns the table that holds the rows into the user's table, which saves copying them. */
static bool create_from_rows(const TableLoad *load, const Rows *rows, GError **error)
{
    if (!rows_drop_tags(rows, error))
        return false;

    g_autofree char *schema = sql_quote_ident(load->route->schema);
    g_autofree char *name = sql_quote_ident(load->route->table);
    g_autofree char *interim_name = g_strconcat(load->run->staging_name, "_moving", NULL);
    g_autofree char *sql = sql_template(SQL_RENAME_INTO_PLACE, "rows", rows->relation, "interim_name", interim_name,
                                        "schema", schema, "name", name);
    return db_script(load->db, sql, error);
}

static bool add_comment(const TableLoad *load, GError **error)
{
    g_autofree char *comment = table_record_comment(load);
    g_autofree char *literal = sql_quote_literal(comment);
    return table_exec(load, NULL, error, "COMMENT ON TABLE {{table}} IS {{comment}}", "comment", literal);
}

bool table_create(Table *table, const Rows *rows, bool from_rows, GError **error)
{
    const TableLoad *load = table->load;
    if (!ensure_schema(load, error))
        return false;

    bool is_created;
    if (from_rows)
        is_created = create_from_rows(load, rows, error);
    else
        is_created = create_empty(load, rows->columns, error);
    if (!is_created)
        return false;

    /* Later runs may change only what the collection itself has made, so that is noted. */
    if (!add_comment(load, error))
        return false;
    table->is_ours = true;
    table->record.created = true;
    columns_each (column, rows->columns)
        json_object_set_new(table->record.made, column->name, json_string(column->type));

    return table_read_columns(table, error);
}

const char *table_end_column(bool keeps_history, bool marks_rows)
{
    if (keeps_history)
        return TABLE_VALID_TO;
    return marks_rows ? TABLE_DELETED_AT : NULL;
}

char *table_own_rows_sql(const json_t *scope, const char *end_column)
{
    GString *condition = g_string_new("true");
    if (end_column)
        g_string_printf(condition, "t.%s IS NULL", end_column);

    json_each_member (column, value, scope) {
        g_autofree char *name = sql_quote_ident(column);
        g_autofree char *literal = sql_quote_literal(json_string_value(value));
        sql_append(condition, " AND ", "t.%s = %s", name, literal);
    }
    return g_string_free(condition, false);
}

char *table_live_rows_sql(const Table *table)
{
    const Route *route = table->load->route;

    /* Until a table is converted to keep history, its marked rows stand for the versions that have ended. */
    bool heeds_marks = table->has_deleted_at && (route->missing == MISSING_MARK || route_keeps_history(route));
    return table_own_rows_sql(route->scope, table_end_column(table->has_versions, heeds_marks));
}

Names *table_list_loaded(const Table *table, const Rows *rows)
{
    /* The columns that the last run brought keep their order, and new ones follow. file_rows.h hashes rows by these
     * columns, and the hashes must not change if the source gives its fields in another order. */
    Names *names = json_array();
    json_each (name, table->record.loaded)
        if (!rows->columns || columns_find(rows->columns, json_string_value(name)))
            json_array_append(names, name);

    if (rows->columns)
        columns_each (column, rows->columns)
            json_add_text(names, column->name);
    return names;
}

/* Returns a new {field: id} for the source's columns. */
static json_t *list_source_column_ids(const TableLoad *load)
{
    if (load->stream->column_ids)
        return json_incref(load->stream->column_ids);

    /* If the source has no ids of its own, a column is told by its table's name and its own. */
    json_t *ids = json_object();
    const char *source_table = json_text(load->collection->settings, "table");
    if (source_table)
        list_each (const SourceColumn, column, load->stream->columns)
            json_object_set_new(ids, column->name, json_sprintf("%s: %s", source_table, column->name));
    return ids;
}

json_t *table_list_column_ids(const TableLoad *load)
{
    json_t *column_by_id = json_object();
    if (route_changes_columns(load->route))
        return column_by_id;

    json_auto_t *ids = list_source_column_ids(load);
    json_each_member (field, id, ids) {
        g_autofree char *name = collection_column_name(load->collection, field);
        json_object_set_new(column_by_id, json_string_value(id), json_string(name));
    }
    return column_by_id;
}

json_t *table_map_unchanged_fields(const TableLoad *load, const GPtrArray *incoming)
{
    json_t *names = json_object();
    list_each (const SourceColumn, column, load->stream->columns) {
        g_autofree char *name = collection_column_name(load->collection, column->name);
        bool is_changed = route_names_column(load->route, name) || json_get(load->stream->masked_types, column->name);
        if (!is_changed && columns_find(incoming, name))
            json_object_set_new(names, column->name, json_string(name));
    }
    return names;
}

void table_notice_once(Table *table, const char *notice)
{
    if (json_has_text(table->record.told, notice))
        return;

    json_array_append_new(table->record.told, json_string(notice));
    json_array_append_new(table->load->session->notices, json_string(notice));
}

/* Notes in the record what the run's rows say about the columns and the key. */
static void update_record(Table *table, const Rows *rows)
{
    const TableLoad *load = table->load;
    TableRecord *record = &table->record;

    json_replace(&record->loaded, table_list_loaded(table, rows));
    json_each (name, record->loaded)
        json_add_text(record->ever_loaded, json_string_value(name));
    json_replace(&record->fields, json_incref(rows->fields));
    if (table->is_ours)
        record->created = true;

    /* A range or a replay does not stand for the source, so the next run is compared with the one before. */
    if (load->run->range)
        return;

    json_replace(&record->column_ids, table_list_column_ids(load));
    if (rows->columns)
        json_replace(&record->key, json_incref(rows->key));
    g_free(record->identity);
    record->identity = g_strdup(load->run->identity);
}

bool table_save(Table *table, const Rows *rows, GError **error)
{
    const TableLoad *load = table->load;
    update_record(table, rows);

    /* SQL_HAS_OLD_ROWS needs the record's xmin to be no older than any row's. The rows may have been written under
     * savepoints, each of which has a later id than the transaction, so the record gets a savepoint too. */
    if (!db_script(load->db, "SAVEPOINT saving_record", error))
        return false;
    if (!table_record_write(load, &table->record, error))
        return false;
    return db_script(load->db, "RELEASE saving_record", error);
}
