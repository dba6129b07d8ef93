#include "worker/load/table/position.h"

#include "common/db/sql.h"
#include "worker/interface/json_kind.h"
#include "worker/load/core/schema.h"
#include "worker/load/table/position.sql.h"
#include "worker/load/table/table.h"

enum { MAX_PARENTS = 50000 };

json_t *positions_read(const TargetSession *session, GError **error)
{
    return db_get_json(session->db, SQL_READ_POSITIONS, DB_ARGS(session->installation, session->first_name), error);
}

bool positions_write(const TargetSession *session, GError **error)
{
    const json_t *positions = session->run->range ? NULL : session->outcome->positions;
    return (!run_is_complete_read(session->run) ||
            db_exec(session->db, SQL_FORGET_POSITIONS, DB_ARGS(session->installation, session->first_name), error)) &&
           (!json_object_size(positions) ||
            db_exec(session->db, SQL_WRITE_POSITIONS, DB_ARGS(session->installation, session->first_name, positions),
                    error));
}

json_t *positions_read_parents(const TargetSession *session, const json_t *columns, GError **error)
{
    const ParentTable *parent = session->run->collection->parent;
    g_autofree char *schema = sql_quote_ident(parent->schema);
    g_autofree char *name = sql_quote_ident(parent->table);
    g_autofree char *table = g_strconcat(schema, ".", name, NULL);
    bool exists;
    if (!db_get_flag(session->db, "SELECT to_regclass($1) IS NOT NULL", DB_ARGS(table), &exists, error))
        return NULL;
    if (!exists) {
        error_set_setting(error, "for_each", "names %s, which has no table yet. Run that first", parent->collection);
        return NULL;
    }
    g_autofree char *values = sql_join_template(columns, "to_jsonb(t.{{name}})::text AS {{name}}", ", ");
    g_autofree char *order = sql_quote_idents(columns);
    g_autofree char *live = table_own_rows(parent->scope, parent->marks_rows);
    g_autofree char *most = g_strdup_printf("%d", MAX_PARENTS);
    g_autofree char *sql =
        sql_template(SQL_READ_PARENTS, "table", table, "values", values, "columns", order, "live", live, "most", most);
    json_auto_t *parents = db_get_json(session->db, sql, NULL, error);
    if (!parents)
        error_add_context(error, "reading the items of for_each");
    else if (json_array_size(parents) > MAX_PARENTS)
        error_set_setting(error, "for_each", "has more than the limit of %d items", MAX_PARENTS);
    else
        return g_steal_pointer(&parents);
    return NULL;
}

json_t *positions_read_names(const TargetSession *session, GError **error)
{
    json_auto_t *names = json_array();
    bool has_schema;
    if (!schema_exists(session->db, &has_schema, error) || !has_schema)
        return *error ? NULL : g_steal_pointer(&names);
    list_each (const TableLoad, load, session->loads) {
        json_auto_t *own = db_get_json(load->db, SQL_READ_NAMES,
                                       DB_ARGS(load->session->installation, load->session->first_name, load->table,
                                               !route_changes_columns(load->route), KIND_STRING),
                                       error);
        if (json_array_extend(names, own) != 0)
            return NULL;
    }
    return g_steal_pointer(&names);
}
