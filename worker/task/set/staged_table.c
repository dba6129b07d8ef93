#include "worker/task/set/staged_table.h"

#include "common/protocol/merged_read.h"
#include "worker/load/staging/set_part.h"

bool staged_tables_list(StagedTables *tables, GError **error)
{
    tables->ranks = g_hash_table_new(g_int64_hash, g_int64_equal);
    list_each (BatchResult, result, tables->session->outcome->batches)
        g_hash_table_insert(tables->ranks, &result->batch, GUINT_TO_POINTER(result_index + 1));

    tables->positions = set_parts_list_positions(tables->session, error);
    return tables->positions != NULL;
}

void staged_tables_clear(StagedTables *tables)
{
    json_decref(tables->positions);
    g_clear_pointer(&tables->ranks, g_hash_table_unref);
}

/* Returns the place of a part's batch in source order, from 1, or 0 if the run has no such batch. */
static unsigned find_rank(const StagedTables *tables, const SetPart *part)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(tables->ranks, &part->batch));
}

/* Returns the result of the attempt that stored a part, or NULL if that attempt has lost. */
static const BatchResult *find_result(const StagedTables *tables, const SetPart *part)
{
    unsigned rank = find_rank(tables, part);
    if (rank == 0)
        return NULL;

    const BatchResult *result = tables->session->outcome->batches->pdata[rank - 1];
    return result->attempt == part->attempt ? result : NULL;
}

/* Compares two elements of a GPtrArray of SetPart. */
static int compare_ranks(const void *a, const void *b, void *tables)
{
    return (int)find_rank(tables, *(SetPart *const *)a) - (int)find_rank(tables, *(SetPart *const *)b);
}

static void free_part(void *part)
{
    set_part_free(part);
}

/* Returns a new list of the SetParts that count for a table, in source order. The one that planned it is the first,
 * since it added the batches of the others. */
static GPtrArray *read_winning_parts(const StagedTables *tables, int64_t position, GError **error)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(free_part);
    if (!set_parts_read(tables->session, position, parts, error))
        return NULL;

    for (unsigned i = parts->len; i-- > 0;)
        if (!find_result(tables, parts->pdata[i]))
            g_ptr_array_remove_index_fast(parts, i);
    g_ptr_array_sort_with_data(parts, compare_ranks, (void *)tables);

    if (parts->len == 0 || !((const SetPart *)parts->pdata[0])->table) {
        error_set(error, ERROR_STALE_PLAN, "the plan of a table is gone from the target");
        return NULL;
    }
    return g_steal_pointer(&parts);
}

/* Does for a table what a coordinator does for a run that stands alone, between reading and publishing. */
static bool merge_parts(const StagedTables *tables, const GPtrArray *parts, StagedTable *table, GError **error)
{
    Task *task = &table->task->task;
    const Plan *plan = task->run->plan;
    g_autoptr(MergedRead) merged = merged_read_new(task->run, plan->accumulator);
    list_each (const SetPart, part, parts) {
        if (!part->accumulator)
            continue;

        /* The batch may have read other tables too. */
        BatchResult result = *find_result(tables, part);
        result.rows = part->rows;
        merged_read_add(merged, &result, part->accumulator);
    }

    if (merged->states) {
        json_t *state = task->connector->read->merge(&task->source, merged->states, error);
        if (!state)
            return table_task_blame(table->task, error);
        json_replace(&merged->accumulator->state, state);
    }

    TargetSession *session = table->task->session;
    json_array_extend(session->notices, plan->notices);
    table->checkpoint = accumulator_to_checkpoint(merged->accumulator, session->notices);
    table->outcome = read_outcome_new();
    merged_read_fill_outcome(merged, table->outcome);

    session->checkpoint = table->checkpoint;
    session->outcome = table->outcome;
    return true;
}

StagedTable *staged_table_open(const StagedTables *tables, size_t index, GError **error)
{
    int64_t position = json_integer_value(json_array_get(tables->positions, index));
    g_autoptr(GPtrArray) parts = read_winning_parts(tables, position, error);
    if (!parts)
        return NULL;

    const SetPart *planned = parts->pdata[0];
    g_autoptr(StagedTable) table = g_new0(StagedTable, 1);
    table->task = table_task_new(tables->task, tables->session, planned->table, planned->run, error);
    if (!table->task)
        return NULL;

    list_each (const SetPart, part, parts) {
        if (part->failure) {
            table->failure = error_from_json(part->failure);
            return g_steal_pointer(&table);
        }
    }

    if (!merge_parts(tables, parts, table, error))
        return NULL;
    return g_steal_pointer(&table);
}

void staged_table_free(StagedTable *table)
{
    g_clear_pointer(&table->task, table_task_free);
    g_clear_error(&table->failure);
    read_outcome_free(table->outcome);
    json_decref(table->checkpoint);
    g_free(table);
}

Names *staged_tables_name_targets(const StagedTables *tables, GError **error)
{
    json_auto_t *names = json_array();
    for (size_t index = 0; index < json_array_size(tables->positions); index++) {
        g_autoptr(StagedTable) table = staged_table_open(tables, index, error);
        if (!table)
            return NULL;
        json_array_append_new(names, json_string(target_first_load(table->task->session)->table));
    }
    return g_steal_pointer(&names);
}
