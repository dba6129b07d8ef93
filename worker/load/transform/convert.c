#include "worker/load/transform/convert.h"

#include "common/db/sql.h"
#include "worker/load/staging/parsed_times.h"
#include "worker/load/table/cast.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/table/file_rows.h"
#include "worker/load/table/policy.h"
#include "worker/load/transform/convert.sql.h"
#include "worker/load/transform/partition_order.h"
#include "worker/load/transform/route_key.h"
#include "worker/load/transform/tombstone.h"
#include "worker/load/transform/typed_copy.h"

/* Whether the rows are still those of staging, and this route may delete from it and rename it, since no other route
 * needs it. */
static bool has_staging_to_itself(const Rows *rows)
{
    const TableLoad *load = rows->load;
    bool is_staging = !rows->steps && rows->base == load->staging->table;
    return is_staging && !tombstones_are_tagged(rows) && load->collection->routes->len == 1;
}

/* Whether casting `columns` to their `wanted` types would give the `staged` columns, with the same names and order. */
static bool are_staged_as_wanted(const GPtrArray *columns, const GPtrArray *staged, const GPtrArray *wanted)
{
    if (staged->len != columns->len)
        return false;

    columns_each (column, columns) {
        /* Where no cast is needed, the SQL for the cast is just the staged column. */
        const Column *staged_column = staged->pdata[column_index];
        g_autofree char *cast = cast_expression(column, columns_find(wanted, column->name));
        if (strcmp(cast, staged_column->value) != 0 || strcmp(column->name, staged_column->name) != 0)
            return false;
    }
    return true;
}

bool staging_matches_table(const Rows *rows, const GPtrArray *wanted, bool *matches, GError **error)
{
    *matches = false;
    if (!has_staging_to_itself(rows))
        return true;

    g_autoptr(GPtrArray) staged = columns_of_table(rows->load->db, rows->load->staging->table, error);
    if (!staged)
        return false;

    *matches = are_staged_as_wanted(rows->columns, staged, wanted);
    return true;
}

bool convert_tidy_staging(Rows *rows, GError **error)
{
    if (!load_is_json(rows->load) || !has_staging_to_itself(rows))
        return true;
    return parsed_times_tidy_staging(rows, error);
}

/* Sets `*has_null` if any row has a NULL in its key. */
static bool look_for_null_key(const Rows *rows, bool *has_null, GError **error)
{
    g_autofree char *key = sql_quote_idents(rows->key);
    int64_t found;
    if (!table_exec(rows->load, &found, error, SQL_HAS_NULL_KEY, "rows", rows->relation, "key", key))
        return false;

    *has_null = found != 0;
    return true;
}

/* Fails if two items of `for_each` would overwrite each other's rows, unless the route takes those for versions. */
static bool check_items_agree(const Rows *rows, GError **error)
{
    if (policy_merges_versions(rows->load))
        return true;

    json_auto_t *names = columns_list_names(rows->columns);
    g_autofree char *row_hash = rows_hash_sql("s", names);
    g_autofree char *key = sql_join_template(rows->key, "s.{{name}}", ", ");
    return rows_check_items_agree(rows, key, row_hash, error);
}

/* Drops the older versions of each key. The rows of a snapshot are no versions, so it fails if two different ones have
 * one key. */
static bool keep_one_row_for_each_key(Rows *rows, GError **error)
{
    if (!check_items_agree(rows, error))
        return false;
    if (!policy_wants_unique_keys(rows->load))
        return rows_drop_older(rows, error);

    /* A projection may well give one row many times, as a customer for each of their orders. */
    bool may_have_equal_rows = route_changes_columns(rows->load->route);
    if (!rows_check_unique_keys(rows, may_have_equal_rows, error))
        return false;

    if (may_have_equal_rows)
        return rows_drop_older(rows, error);
    return true;
}

/* convert_rows() for rows that have a key. `staging_matches` is from staging_matches_table(). */
static bool convert_keyed_rows(Rows *rows, const Table *table, const GPtrArray *wanted, bool staging_matches,
                               CopyPersistence persistence, GError **error)
{
    /* The source's promise holds only for its own types. A cast can make equal what was not, as the texts "1.0" and "1"
     * are as integers. */
    bool has_unique_keys = staging_matches && route_key_is_unique_at_source(rows->load);

    /* Only the copy can reject a row, so a NULL in a key calls for one too. */
    bool needs_copy = !staging_matches;
    if (staging_matches && !has_unique_keys && !look_for_null_key(rows, &needs_copy, error))
        return false;

    bool has_placeholders = false;
    if (needs_copy && !typed_copy_make(rows, wanted, persistence, &has_placeholders, error))
        return false;

    /* What each file gives is noted while its rows are all there, those that will be superseded included. */
    if (!file_rows_note(rows, table, error))
        return false;
    if (!file_rows_drop_replaced(rows, table, error))
        return false;
    if (!partition_order_apply_converted(rows, error))
        return false;
    if (!has_unique_keys && !keep_one_row_for_each_key(rows, error))
        return false;

    /* A bad row that no newer version has superseded is rejected now; see typed_copy.h. */
    if (has_placeholders)
        return dead_letters_take_placeholders(rows, error);
    return true;
}

/* convert_rows() for rows that have no key. `staging_matches` is from staging_matches_table(). */
static bool convert_keyless_rows(Rows *rows, const Table *table, const GPtrArray *wanted, bool staging_matches,
                                 CopyPersistence persistence, GError **error)
{
    bool has_placeholders; /* never, with no key */
    if (!staging_matches && !typed_copy_make(rows, wanted, persistence, &has_placeholders, error))
        return false;
    if (!file_rows_note(rows, table, error))
        return false;

    /* A transform can make different rows look alike, so seen_rows.h has dropped the overlap before it ran. */
    if (route_changes_columns(rows->load->route))
        return true;

    json_auto_t *names = columns_list_names(rows->columns);
    g_autofree char *row_hash = rows_hash_sql("s", names);
    return rows_drop_overlap(rows, row_hash, error);
}

bool convert_rows(Rows *rows, const Table *table, bool may_become_table, GError **error)
{
    const GPtrArray *wanted = table->columns;
    if (!wanted)
        wanted = rows->columns;

    bool staging_matches;
    if (!staging_matches_table(rows, wanted, &staging_matches, error))
        return false;

    CopyPersistence persistence = may_become_table ? COPY_LOGGED : COPY_UNLOGGED;
    if (json_array_size(rows->key) > 0)
        return convert_keyed_rows(rows, table, wanted, staging_matches, persistence, error);
    return convert_keyless_rows(rows, table, wanted, staging_matches, persistence, error);
}

/* Returns a new array with a Column for each of the rows', of the type that convert_for_comparison() is to give it. */
static GPtrArray *list_comparison_columns(const Rows *rows, const Table *table, bool may_widen)
{
    GPtrArray *wanted = columns_new();
    columns_each (column, rows->columns) {
        const Column *existing = NULL;
        if (table->columns)
            existing = columns_find(table->columns, column->name);

        const Column *type = existing;
        if (!existing || (may_widen && existing->is_ours))
            type = column;

        Column *added = columns_add(wanted, column->name, type, NULL);
        added->is_ours = !existing || existing->is_ours;
    }
    return wanted;
}

bool convert_for_comparison(Rows *rows, const Table *table, bool may_widen, GError **error)
{
    g_autoptr(GPtrArray) wanted = list_comparison_columns(rows, table, may_widen);
    Table imagined = {.load = rows->load, .columns = wanted};
    return convert_rows(rows, &imagined, false, error);
}

bool convert_to_scratch(Rows *rows, GError **error)
{
    bool has_placeholders; /* never, since the rows get their key only after the transforms */
    return typed_copy_make(rows, rows->columns, COPY_UNLOGGED, &has_placeholders, error);
}
