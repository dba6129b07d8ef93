#include "worker/connectors/postgres/write.h"

#include "common/db/sql.h"
#include "worker/connectors/postgres/relation.h"
#include "worker/connectors/postgres/write.sql.h"
#include "worker/format/json/raw_json.h"

/* The table that rows are written to. */
typedef struct {
    char *name;      /* quoted */
    json_t *columns; /* their names */
    json_t *key;     /* the names of the columns by which rows are matched; empty if every row is to be inserted */
} WrittenTable;

static void written_table_clear(WrittenTable *table)
{
    g_free(table->name);
    json_decref(table->columns);
    json_decref(table->key);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WrittenTable, written_table_clear)

/* Fills in `table` from the relation that `source` reads, with the relation's own key. `plan` is an empty one. */
static bool describe_relation(const ConnectorContext *source, Plan *plan, WrittenTable *table, GError **error)
{
    g_autoptr(Relation) relation = relation_open(source, plan, error);
    if (!relation)
        return false;

    *table = (WrittenTable){
        .name = g_strdup(relation->from),
        .columns = json_incref(relation->column_names),
        .key = json_incref(plan_stream(plan)->key),
    };
    return true;
}

/* Fills in `table` for the table that `write_settings` names. It is looked up as if a collection with no other setting
 * were to read it, so the `exclude` or `query` of the real collection plays no part. */
static bool find_table(const ConnectorContext *source, const json_t *write_settings, WrittenTable *table,
                       GError **error)
{
    g_autoptr(Collection) collection = collection_new();
    collection->settings = json_pack("{sO}", "table", json_get(write_settings, "table"));

    ConnectorContext table_source = *source;
    table_source.settings = collection->settings;
    table_source.collection = collection;

    g_autoptr(Plan) plan = source_new_plan(&table_source);
    return describe_relation(&table_source, plan, table, error);
}

/* Opens a session that may write. The caller releases it. */
static Session *connect_to_write(const ConnectorContext *source, GError **error)
{
    return fence_connect(&source->fence, "load", json_text(source->connection, "url"), error);
}

/* Returns a new array of the names of the fields in `record`, a JSON object as text. Fails with ERROR_DATA if the table
 * has no column for one of them. */
static json_t *list_fields(const WrittenTable *table, const char *record, GError **error)
{
    json_auto_t *members = raw_json_split(record);
    json_auto_t *fields = json_array();
    json_each_member (name, value, members) {
        if (!json_has_text(table->columns, name)) {
            error_set(error, ERROR_DATA, "the table has no column \"%s\"", name);
            return NULL;
        }
        json_array_append_new(fields, json_string(name));
    }
    return g_steal_pointer(&fields);
}

/* Returns a newly allocated condition that the table's row `t` has the key of the given row `s`. With no key, no row
 * matches. */
static char *build_same_key(const WrittenTable *table)
{
    if (json_array_size(table->key) == 0)
        return g_strdup("false");
    return sql_join_template(table->key, "t.{{name}} = s.{{name}}", " AND ");
}

/* Returns a newly allocated SQL_WRITE_ROW for a row that has the named `fields`. */
static char *build_write_statement(const WrittenTable *table, const json_t *fields)
{
    json_auto_t *outside_key = json_array();
    json_each (field, fields) {
        if (!json_has_text(table->key, json_string_value(field)))
            json_array_append(outside_key, field);
    }

    /* A row that has nothing but its key leaves nothing to update, so it is only looked for. */
    g_autofree char *same_key = build_same_key(table);
    g_autofree char *find_row = NULL;
    if (json_array_size(outside_key) > 0) {
        g_autofree char *assignments = sql_join_template(outside_key, "{{name}} = s.{{name}}", ", ");
        find_row = sql_template(SQL_UPDATE_ROW, "table", table->name, "assignments", assignments, "same_key", same_key);
    } else {
        find_row = sql_template(SQL_SELECT_ROW, "table", table->name, "same_key", same_key);
    }

    g_autofree char *column_list = sql_quote_idents(fields);
    return sql_template(SQL_WRITE_ROW, "table", table->name, "find_row", find_row, "columns", column_list);
}

/* Updates or inserts `record`, a JSON object as text. Fails with ERROR_DATA if the table cannot take it exactly. */
static bool write_row(Db *db, const WrittenTable *table, const char *record, GError **error)
{
    json_auto_t *fields = list_fields(table, record, error);
    if (!fields)
        return false;

    g_autofree char *sql = build_write_statement(table, fields);
    bool is_written;
    if (!db_get_flag(db, sql, DB_ARGS(record), &is_written, error))
        return false;
    if (!is_written)
        return fail(error, ERROR_DATA, "a column cannot hold its value exactly");
    return true;
}

/* Deletes the row that has the key of `record`, if there is one. Fails with ERROR_DATA if `record` lacks the key. */
static bool remove_row(Db *db, const WrittenTable *table, const char *record, GError **error)
{
    json_auto_t *fields = list_fields(table, record, error);
    if (!fields)
        return false;

    json_each (column, table->key) {
        const char *name = json_string_value(column);
        if (!json_has_text(fields, name))
            return fail(error, ERROR_DATA, "it has no value for its key, %s", name);
    }

    g_autofree char *same_key = build_same_key(table);
    g_autofree char *sql = sql_template(SQL_REMOVE_ROW, "table", table->name, "same_key", same_key);
    return db_exec(db, sql, DB_ARGS(record), error);
}

/* Writes or removes one row under a savepoint. If the row itself is at fault, undoes it, sets its `refusal` and returns
 * true, so that the transaction goes on. */
static bool apply_or_refuse(Db *db, const WrittenTable *table, bool removes, OutgoingRow *outgoing, GError **error)
{
    if (!db_script(db, "SAVEPOINT row", error))
        return false;

    g_autoptr(GError) problem = NULL;
    bool is_applied;
    if (removes)
        is_applied = remove_row(db, table, outgoing->record, &problem);
    else
        is_applied = write_row(db, table, outgoing->record, &problem);
    if (is_applied)
        return db_script(db, "RELEASE row", error);

    if (!error_is(problem, ERROR_DATA)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    outgoing->refusal = g_strdup(problem->message);
    return db_script(db, "ROLLBACK TO row; RELEASE row", error);
}

bool postgres_write(ConnectorContext *source, WriteRequest *request, GError **error)
{
    g_auto(WrittenTable) table = {0};
    if (!find_table(source, request->write_settings, &table, error))
        return false;

    if (request->key)
        json_replace(&table.key, json_deep_copy(request->key));
    if (request->removes && json_array_size(table.key) == 0)
        return fail_setting(error, "key", "is needed, to remove a row");

    g_autoptr(Session) db = connect_to_write(source, error);
    if (!db)
        return false;

    /* A deferred constraint would fail the commit, and with it every row, in place of the row that is at fault. */
    if (!db_script(db, "BEGIN; SET CONSTRAINTS ALL IMMEDIATE", error))
        return false;

    for (size_t i = 0; i < request->count; i++) {
        if (!apply_or_refuse(db, &table, request->removes, &request->rows[i], error))
            return false;
    }
    return db_commit(db, error);
}

bool postgres_remove_all(ConnectorContext *source, const json_t *write_settings, GError **error)
{
    g_auto(WrittenTable) table = {0};
    if (!find_table(source, write_settings, &table, error))
        return false;

    g_autoptr(Session) db = connect_to_write(source, error);
    if (!db)
        return false;

    g_autofree char *sql = g_strconcat("DELETE FROM ", table.name, NULL);
    return db_exec(db, sql, NULL, error);
}
