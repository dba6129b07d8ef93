#include "worker/load/transform/seen_rows.h"

#include "worker/load/table/dead_letter.h"
#include "worker/load/transform/seen_rows.sql.h"

bool seen_rows_drop(Rows *rows, const Policy *policy, GError **error)
{
    const TableLoad *load = rows->load;
    if (policy->matching == MATCH_BY_KEY || !route_changes_columns(load->route) || !rows->count ||
        !(policy->remembers || load->run->plan->traits.batches_overlap))
        return true;
    rows_rebase(rows, rows->origin = scratch_table_name(load->session));
    g_autofree char *record = dead_letters_record(load);
    g_autofree char *print = g_strdup_printf("tidemark_load.print(%s)", record);
    if (!table_exec(load, NULL, error, "CREATE UNLOGGED TABLE {{copy}} AS TABLE {{staging}}", "copy", rows->base) ||
        !rows_drop_overlap(rows, print, error))
        return false;
    int64_t dropped = 0;
    if (policy->remembers && ((run_is_complete_read(load->run) && !table_exec(load, NULL, error, SQL_FORGET_SEEN)) ||
                              !table_exec(load, &dropped, error, SQL_DROP_SEEN, "print", print, "rows", rows->base)))
        return false;
    rows->count -= dropped;
    rows->unchanged += dropped;
    return true;
}
