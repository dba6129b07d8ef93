#include "worker/load/table/position.h"

#include "common/config/path.h"
#include "common/db/sql.h"
#include "worker/interface/json_kind.h"
#include "worker/load/core/column.h"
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

/* Returns SQL for the jsonb value that the path `name` points at within a column of the row `t` of `table`. Fails if
 * that column has values and none of them has such a member, since a misspelt path would leave out every item. */
static char *nested_value_sql(Db *db, const char *table, const char *name, const Path *path, GError **error)
{
    if (strlen(name) > SQL_MAX_NAME_BYTES) {
        error_set_setting(error, "for_each", "is asked for %s, a path over the limit of %d bytes", name,
                          SQL_MAX_NAME_BYTES);
        return NULL;
    }

    g_autofree char *column = sql_quote_ident(path->steps[0]);
    g_autoptr(GString) steps = g_string_new(NULL);
    for (char **step = path->steps + 1; *step; step++) {
        g_autofree char *literal = sql_quote_literal(*step);
        sql_append(steps, ", ", "%s", literal);
    }
    g_autofree char *value = g_strdup_printf("(to_jsonb(t.%s) #> ARRAY[%s])", column, steps->str);

    g_autofree char *sql = sql_template(SQL_IS_PATH_UNKNOWN, "table", table, "column", column, "value", value);
    json_auto_t *is_unknown = db_get_json(db, sql, NULL, error);
    if (!is_unknown)
        return NULL;
    if (json_is_true(is_unknown)) {
        error_set_setting(error, "for_each", "has no row with a value at %s", name);
        return NULL;
    }
    return g_steal_pointer(&value);
}

/* Returns a select list with the JSON text of each of `names` in the row `t` of `table`. A name that is no column may
 * be a path into one, as owner.login. The values stay text, because jansson would round a decimal and refuse a big
 * integer. */
static char *list_parent_values(Db *db, const char *table, const Names *names, GError **error)
{
    g_autoptr(GPtrArray) columns = columns_of_table(db, table, error);
    if (!columns)
        return NULL;

    g_autoptr(GString) list = g_string_new(NULL);
    json_each (entry, names) {
        const char *name = json_string_value(entry);
        g_autofree char *quoted_name = sql_quote_ident(name);
        g_autoptr(Path) path = path_parse(name, PATH_BARE, "for_each", NULL);
        if (columns_find(columns, name) || !path || !path->steps[1]) {
            sql_append(list, ", ", "to_jsonb(t.%s)::text AS %s", quoted_name, quoted_name);
            continue;
        }

        g_autofree char *value = nested_value_sql(db, table, name, path, error);
        if (!value)
            return NULL;
        sql_append(list, ", ", "%s::text AS %s", value, quoted_name);
    }
    return g_strdup(list->str);
}

json_t *positions_read_parents(const TargetSession *session, const Names *columns, GError **error)
{
    const ParentTable *parent = session->run->collection->parent;
    g_autofree char *table = find_parent_table(session->db, parent, error);
    if (!table)
        return NULL;

    g_autofree char *values = list_parent_values(session->db, table, columns, error);
    if (!values)
        return NULL;

    g_autofree char *names = sql_quote_idents(columns);
    g_autofree char *is_live =
        table_own_rows_sql(parent->scope, table_end_column(parent->keeps_history, parent->marks_rows));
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
