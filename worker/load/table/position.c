#include "worker/load/table/position.h"

#include "common/db/sql.h"
#include "worker/interface/json_kind.h"
#include "worker/load/core/schema.h"
#include "worker/load/table/position.sql.h"
#include "worker/load/table/table.h"

/* The most items that a `for_each` may take from another collection's table. */
enum { MAX_PARENTS = 50000 };

json_t *positions_read(const TargetSession *session, GError **error)
{
    return db_get_json(session->db, SQL_READ_POSITIONS, DB_ARGS(session->installation, session->first_name), error);
}

bool positions_write(const TargetSession *session, GError **error)
{
    /* A range leaves the checkpoint as it is, and positions are part of that. */
    if (session->run->range)
        return true;

    if (run_is_complete_read(session->run)) {
        if (!db_exec(session->db, SQL_FORGET_POSITIONS, DB_ARGS(session->installation, session->first_name), error))
            return false;
    }

    const json_t *positions = session->outcome->positions;
    if (!json_object_size(positions))
        return true;
    return db_exec(session->db, SQL_WRITE_POSITIONS, DB_ARGS(session->installation, session->first_name, positions),
                   error);
}

/* Returns the quoted name of the parent's table, newly allocated. Fails if there is no such table. */
static char *find_parent_table(Db *db, const ParentTable *parent, GError **error)
{
    g_autofree char *schema = sql_quote_ident(parent->schema);
    g_autofree char *name = sql_quote_ident(parent->table);
    g_autofree char *table = g_strconcat(schema, ".", name, NULL);

    bool exists;
    if (!db_get_flag(db, "SELECT to_regclass($1) IS NOT NULL", DB_ARGS(table), &exists, error))
        return NULL;
    if (!exists) {
        error_set_setting(error, "for_each", "names %s, which has no table yet. Run that first", parent->collection);
        return NULL;
    }
    return g_steal_pointer(&table);
}

json_t *positions_read_parents(const TargetSession *session, const Names *columns, GError **error)
{
    const ParentTable *parent = session->run->collection->parent;
    g_autofree char *table = find_parent_table(session->db, parent, error);
    if (!table)
        return NULL;

    /* The values stay JSON text, because jansson would round a decimal and refuse a big integer. */
    g_autofree char *values = sql_join_template(columns, "to_jsonb(t.{{name}})::text AS {{name}}", ", ");
    g_autofree char *names = sql_quote_idents(columns);
    g_autofree char *is_live = table_own_rows_sql(parent->scope, parent->marks_rows);
    g_autofree char *limit = g_strdup_printf("%d", MAX_PARENTS);
    g_autofree char *sql = sql_template(SQL_READ_PARENTS, "table", table, "values", values, "columns", names, "is_live",
                                        is_live, "limit", limit);

    json_auto_t *parents = db_get_json(session->db, sql, NULL, error);
    if (!parents) {
        error_add_context(error, "reading the items of for_each");
        return NULL;
    }
    if (json_array_size(parents) > MAX_PARENTS) {
        error_set_setting(error, "for_each", "has more than the limit of %d items", MAX_PARENTS);
        return NULL;
    }
    return g_steal_pointer(&parents);
}

/* Returns a new [{name, type}] for the fields and the columns of one route. */
static json_t *read_names_of_route(const TableLoad *load, GError **error)
{
    const TargetSession *session = load->session;
    bool columns_are_fields = !route_changes_columns(load->route);
    const DbArg *args =
        DB_ARGS(session->installation, session->first_name, load->table, columns_are_fields, KIND_STRING);
    return db_get_json(load->db, SQL_READ_NAMES, args, error);
}

json_t *positions_read_names(const TargetSession *session, GError **error)
{
    bool has_schema;
    if (!schema_exists(session->db, &has_schema, error))
        return NULL;
    if (!has_schema)
        return json_array();

    json_auto_t *names = json_array();
    list_each (const TableLoad, load, session->loads) {
        json_auto_t *names_of_route = read_names_of_route(load, error);
        if (!names_of_route)
            return NULL;
        json_array_extend(names, names_of_route);
    }
    return g_steal_pointer(&names);
}
