#include "worker/load/transform/seen_rows.h"

#include "worker/load/table/dead_letter.h"
#include "worker/load/transform/seen_rows.sql.h"

/* Whether the run may bring a row more than once, and only the source's form of the row can show that. */
static bool must_compare_source_rows(const Rows *rows, const Policy *policy)
{
    const TableLoad *load = rows->load;
    if (policy->matching == MATCH_BY_KEY || !route_changes_columns(load->route) || rows->count == 0)
        return false;
    return policy->remembers || load->run->plan->traits.batches_overlap;
}

/* Points `rows` at a copy of staging, from which rows can be deleted without taking them from the other routes. */
static bool copy_staging(Rows *rows, GError **error)
{
    const char *copy = scratch_table_name(rows->load->session);
    rows->origin = copy;
    rows_rebase(rows, copy);
    return table_exec(rows->load, NULL, error, SQL_COPY_STAGING, "copy", copy);
}

/* Drops the rows that tidemark_load.seen has, counts them as unchanged, and enters the others there. `row_hash` is SQL
 * for the hash of the row `s`. */
static bool drop_rows_of_earlier_runs(Rows *rows, const char *row_hash, GError **error)
{
    const TableLoad *load = rows->load;

    /* A complete read starts afresh and drops nothing. Its rows are all counted against those of the table. */
    if (run_is_complete_read(load->run) && !table_exec(load, NULL, error, SQL_FORGET_SEEN))
        return false;

    int64_t dropped;
    if (!table_exec(load, &dropped, error, SQL_DROP_SEEN, "row_hash", row_hash, "rows", rows->base))
        return false;

    rows->count -= dropped;
    rows->unchanged += dropped;
    return true;
}

bool seen_rows_drop(Rows *rows, const Policy *policy, GError **error)
{
    if (!must_compare_source_rows(rows, policy))
        return true;
    if (!copy_staging(rows, error))
        return false;

    g_autofree char *record = dead_letters_record_sql(rows->load);
    g_autofree char *row_hash = g_strdup_printf("tidemark_load.print(%s)", record);
    if (!rows_drop_overlap(rows, row_hash, error))
        return false;

    if (policy->remembers)
        return drop_rows_of_earlier_runs(rows, row_hash, error);
    return true;
}
