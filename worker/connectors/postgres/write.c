#include "worker/connectors/postgres/write.h"

#include "common/base/error.h"
#include "common/db/sql.h"
#include "worker/connectors/postgres/relation.h"
#include "worker/connectors/postgres/write.sql.h"
#include "worker/format/json/raw_json.h"

const Setting POSTGRES_TARGET_SETTINGS[] = {
    {"table", SETTING_TEXT, .required = true, .help = "In `live.into`, the table to write."},
    {"batch_rows", SETTING_INTEGER, .default_value = "1000", .min = 1, .max = 100000,
     .help = "How many rows go in a transaction."},
    {},
};

/* Returns its quoted name. */
static char *find_table(const ConnectorContext *source, const json_t *outlet, json_t *key, json_t *columns,
                        GError **error)
{
    json_auto_t *settings = json_pack("{sO}", "table", json_get(outlet, "table"));
    ConnectorContext own = *source;
    own.settings = settings;
    g_autoptr(Plan) plan = source_new_plan(&own);
    g_autoptr(Relation) relation = relation_open(&own, &plan, error);
    json_array_extend(key, plan.key);
    json_array_extend(columns, json_get(plan.context, "columns"));
    return relation ? g_strdup(relation->from) : NULL;
}

static bool write_row(Db *db, const char *table, const json_t *key, const json_t *columns, bool removes,
                      const char *record, GError **error)
{
    json_auto_t *members = raw_json_split(record);
    json_auto_t *names = json_array();
    json_each_member (name, text, members) {
        if (!json_has_text(columns, name))
            return fail(error, ERROR_DATA, "the table has no column \"%s\"", name);
        json_array_append_new(names, json_string(name));
    }
    json_each (field, removes ? key : NULL)
        if (!json_has_text(names, json_string_value(field)))
            return fail(error, ERROR_DATA, "it has no value for its key, %s", json_string_value(field));
    g_autofree char *same_key = sql_join_template(key, "t.{{name}} = s.{{name}}", " AND ");
    json_auto_t *others = json_array();
    json_each (name, names)
        if (!json_has_text(key, json_string_value(name)))
            json_array_append(others, name);
    g_autofree char *assignments = sql_join_template(others, "{{name}} = s.{{name}}", ", ");
    g_autofree char *list = sql_quote_idents(names);
    g_autofree char *update =
        sql_template(*assignments ? SQL_UPDATE_ROW : "SELECT FROM {{table}} t, given s WHERE {{same_key}}", "table",
                     table, "assignments", assignments, "same_key", *same_key ? same_key : "false");
    g_autofree char *sql = sql_template(removes ? SQL_REMOVE_ROW : SQL_WRITE_ROW, "table", table, "same_key",
                                        *same_key ? same_key : "false", "update", update, "columns", list);
    bool is_exact;
    return db_get_flag(db, sql, DB_ARGS(record), &is_exact, error) &&
           (is_exact || fail(error, ERROR_DATA, "a column cannot hold its value exactly"));
}

bool postgres_write(ConnectorContext *source, WriteRequest *delivery, GError **error)
{
    json_auto_t *own_key = json_array();
    json_auto_t *columns = json_array();
    g_autofree char *table = find_table(source, delivery->outlet, own_key, columns, error);
    const json_t *key = delivery->key ?: own_key;
    if (!table)
        return false;
    if (delivery->removes && !json_array_size(key))
        return fail_setting(error, "key", "is needed, to remove a row");
    g_autoptr(Session) db = fence_connect(&source->fence, "load", json_text(source->connection, "url"), error);
    bool is_sound = db && db_script(db, "BEGIN; SET CONSTRAINTS ALL IMMEDIATE", error);
    for (size_t i = 0; is_sound && i < delivery->count; i++) {
        g_autoptr(GError) problem = NULL;
        if (db_script(db, "SAVEPOINT row", &problem))
            write_row(db, table, key, columns, delivery->removes, delivery->parcels[i].record, &problem);
        if (problem && !error_is(problem, ERROR_DATA)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
        delivery->parcels[i].refusal = problem ? g_strdup(problem->message) : NULL;
        is_sound = db_script(db, problem ? "ROLLBACK TO row; RELEASE row" : "RELEASE row", error);
    }
    return is_sound && db_commit(db, error);
}

bool postgres_remove_all(ConnectorContext *source, const json_t *outlet, GError **error)
{
    g_autofree char *table = find_table(source, outlet, NULL, NULL, error);
    g_autofree char *sql = g_strconcat("DELETE FROM ", table, NULL);
    g_autoptr(Session) db =
        table ? fence_connect(&source->fence, "load", json_text(source->connection, "url"), error) : NULL;
    return db && db_exec(db, sql, NULL, error);
}
