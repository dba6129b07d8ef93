#include "worker/load/alter/excluded_paths.h"

#include "common/config/path.h"
#include "common/db/sql.h"
#include "worker/load/alter/excluded_paths.sql.h"
#include "worker/load/transform/match_sql.h"

static bool clear_in_table(Table *table, const Path *path, GError **error)
{
    const TableLoad *load = table->load;
    g_autofree char *name = collection_column_name(load->collection, path->steps[0]);
    const Column *column = columns_find(table->columns, name);
    if (!path->steps[1] || !column || strcmp(column->type, "jsonb") != 0)
        return true;

    g_autofree char *steps = match_sql_steps(path->steps + 1);
    g_autofree char *in_scope = table_own_rows_sql(load->route->scope, NULL);
    int64_t cleared;
    if (!table_exec(load, &cleared, error, SQL_CLEAR_IN_COLUMN, "column", column->value, "steps", steps, "in_scope",
                    in_scope))
        return false;

    table->is_altered |= cleared > 0;
    return true;
}

/* A letter has the whole record, so with `into.row` the path is cleared within the row too. */
static bool clear_in_dead_letters(const TableLoad *load, const Path *path, GError **error)
{
    g_autofree char *steps = match_sql_steps(path->steps);
    if (!table_exec(load, NULL, error, SQL_CLEAR_IN_DEAD_LETTERS, "steps", steps))
        return false;
    if (!load->route->row_path)
        return true;

    g_autoptr(Path) row_path = path_parse(load->route->row_path, PATH_BARE, "into.row", NULL);
    g_autofree char *row_steps = match_sql_steps(row_path->steps);
    g_autofree char *inner_steps = g_strdup_printf("%s || %s", row_steps, steps);
    return table_exec(load, NULL, error, SQL_CLEAR_IN_DEAD_LETTERS, "steps", inner_steps);
}

bool excluded_paths_clear(Table *table, GError **error)
{
    const TableLoad *load = table->load;
    if (!load->stream->is_filtered)
        return true;

    json_each (entry, load->collection->exclude) {
        g_autoptr(Path) path = path_parse(json_string_value(entry), PATH_BARE, "exclude", NULL);
        if (!path)
            continue;

        if (!clear_in_table(table, path, error))
            return false;
        if (!clear_in_dead_letters(load, path, error))
            return false;
    }
    return true;
}
