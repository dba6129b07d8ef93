#include "worker/load/apply/by_count.h"

#include "common/db/sql.h"
#include "worker/load/apply/by_count.sql.h"

char *apply_find_window(const Rows *rows, const char *otherwise)
{
    const char *watermark = json_string_value(json_array_get(rows->watermark, 0));
    if (!watermark)
        return g_strdup(otherwise);

    g_autofree char *name = sql_quote_ident(watermark);
    return sql_template(SQL_WINDOW, "name", name, "rows", rows->relation);
}

/* The head of a statement that pairs the table's rows that meet `condition` with the run's, by `columns`. */
static char *pair_by(const Change *change, const json_t *columns, const char *condition)
{
    g_autofree char *old_print = rows_hash_sql("t", columns);
    g_autofree char *new_print = rows_hash_sql("s", columns);
    return sql_template(SQL_PAIRS, "table", change->load->table, "rows", change->rows->relation, "own", change->own,
                        "condition", condition, "old_print", old_print, "new_print", new_print);
}

/* SQL for the table's rows that one of the run's may be the same as. */
static char *find_candidates(const Change *change)
{
    if (change->policy->suspects)
        return g_strdup(change->policy->suspects);
    return change->removes_absent ? g_strdup("true") : apply_find_window(change->rows, "true");
}

bool apply_fill_columns(const Change *change, const json_t *added, const json_t *paired_by, int64_t *count,
                        GError **error)
{
    if (!json_array_size(added) || !json_array_size(paired_by))
        return true;

    g_autofree char *pairs = pair_by(change, paired_by, "true");
    g_autofree char *assignments = sql_join_template(added, "{{name}} = s.{{name}}", ", ");
    g_autofree char *old = sql_join_template(added, "t.{{name}}", ", ");
    g_autofree char *new = sql_join_template(added, "s.{{name}}", ", ");
    return change_run(change, count, error, SQL_UPDATE_PAIRED, "pairs", pairs, "assignments", assignments, "old", old,
                      "new", new);
}

/* For rows of which none can be in the table already. */
static bool insert_all(const Change *change, GError **error)
{
    if (!change_wait_for_joint(change, error))
        return false;

    g_autofree char *all = g_strconcat("TABLE ", change->rows->relation, NULL);
    return change_insert(change, all, error);
}

bool apply_by_count(const Change *change, GError **error)
{
    const Table *table = change->table;
    ApplyCounts *applied = change->applied;

    /* A row that has gained a column is still the same row, and must not be added beside its old self. */
    if (!apply_fill_columns(change, table->added, change->standing, &applied->updated, error))
        return false;

    g_autofree char *candidates = find_candidates(change);
    if (strcmp(candidates, "false") == 0)
        return insert_all(change, error);

    /* The pairs are found once, because removing rows changes which are the candidates. */
    g_autofree char *pairs = pair_by(change, change->inserted, candidates);
    const char *unpaired = scratch_table_name(change->load->session);
    if (!change_run(change, NULL, error, SQL_LIST_UNPAIRED, "unpaired", unpaired, "pairs", pairs, "removes",
                    sql_boolean(change->removes_absent)))
        return false;

    if (change->removes_absent &&
        !change_run(change, &applied->deleted_as_missing, error, SQL_DELETE_UNPAIRED, "unpaired", unpaired))
        return false;
    if (!change_wait_for_joint(change, error))
        return false;
    g_autofree char *select = sql_template(SQL_SELECT_UNPAIRED, "unpaired", unpaired, "rows", change->rows->relation);
    if (!change_insert(change, select, error))
        return false;

    /* On a first run, a row that the table already has is another collection's. */
    bool has_pairs = applied->inserted < change->rows->count;
    if (has_pairs && !table->record.exists && table->other_writer && !table->has_only_namesakes)
        return policy_refuse_sharing(table, error);
    return true;
}
