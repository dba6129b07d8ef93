#include "worker/load/verify/checksum.h"

#include "common/db/sql.h"
#include "worker/load/table/table.h"
#include "worker/load/transform/transform.h"
#include "worker/load/verify/checksum.sql.h"

static bool copies_plainly(const TableLoad *load)
{
    return load->session->loads->len == 1 && !transform_is_wanted(load) && !load->route->match &&
           !load_tombstones(load) && !load->collection->naming && !load->collection->declared_columns;
}

json_t *checksum_plan(const TableLoad *load, GError **error)
{
    bool exists = false;
    if (copies_plainly(load) &&
        !db_get_flag(load->db, "SELECT to_regclass($1) IS NOT NULL", DB_ARGS(load->table), &exists, error))
        return NULL;
    g_autoptr(GPtrArray) own = exists ? columns_of_table(load->db, load->table, error) : NULL;
    json_auto_t *names = stream_list_column_names(load->stream);
    json_auto_t *own_names = own ? columns_list_names(own) : NULL;
    if (!own || !json_has_all_texts(own_names, names))
        return exists && !own ? NULL : json_null();

    g_autofree char *key_names = sql_quote_idents(json_array_size(load_key(load)) ? load_key(load) : names);
    g_autofree char *key = sql_template(SQL_KEY, "names", key_names);
    g_autofree char *sql = sql_template(SQL_FIND_BOUNDS, "key", key, "table", load->table);
    json_auto_t *bounds = db_get_json(load->db, sql, NULL, error);
    if (!bounds)
        return NULL;
    g_autofree char *literal = sql_quote_literal(json_string_value(bounds));
    g_autofree char *range = g_strdup_printf("width_bucket(%s, %s::name[])", key, literal);
    g_autofree char *all = sql_quote_idents(names);
    g_autofree char *list = sql_template(SQL_LIST, "range", range, "names", all);
    return json_pack("{ss ss s[{ss s[s]} {ss s[s]} {ss s[s]}]}", "range", range, "list", list, "columns", "name",
                     "part", "types", "integer", "name", "rows", "types", "bigint", "name", "sum", "types", "numeric");
}

json_t *checksum_compare(const TableLoad *load, const char *range, const char *list, GError **error)
{
    g_autoptr(Table) target = table_open(load, error);
    if (!target)
        return NULL;
    g_autofree char *own = table_live_rows(target);
    g_autofree char *sql =
        sql_template(SQL_COMPARE, "list", list, "table", load->table, "own", own, "staging", load->staging->table);
    return db_get_json(load->db, sql, DB_ARGS(range), error);
}
