#include "worker/load/settle.h"

#include "worker/load/core/exclusions.h"
#include "worker/load/core/schema.h"
#include "worker/load/mirror/mirror_plan.h"
#include "worker/load/staging/staging.h"

/* Whether the last run had no rows, and so could not make a table whose columns only rows can show. */
static bool was_left_unmade(const Receipt *receipt, const TableLoad *load)
{
    if (!receipt->counts)
        return false;

    list_each (const TableCounts, counts, receipt->counts->tables)
        if (strcmp(counts->table, load->label) == 0)
            return counts->is_unmade;
    return false;
}

bool settle_finds_intact(const Receipt *receipt, const Table *table)
{
    /* If a publish has found the damage, it has already asked for a complete read, with a notice of its own. */
    const TableRecord *record = &table->record;
    if (record->exists && (!record->lost_rows || record->next_notice))
        return true;

    return was_left_unmade(receipt, table->load);
}

static bool describe_table(const TableLoad *load, Receipt *receipt, GError **error)
{
    g_autoptr(Table) table = table_describe(load, error);
    if (!table)
        return false;
    TableState *state = mirror_describe_table(table, error);
    if (!state)
        return false;

    g_ptr_array_add(receipt->tables, state);
    if (!settle_finds_intact(receipt, table))
        receipt->is_intact = false;
    return true;
}

Receipt *settle_tables(const TargetSession *session, GError **error)
{
    g_autoptr(Receipt) receipt = receipt_raise_token(session, error);
    if (!receipt)
        return NULL;

    /* Planning notes the excluded columns only for a collection that has some. */
    if (!exclusions_exist(session->run->collection) && !exclusions_note(session, NULL, error))
        return NULL;

    /* A write-back has no table in the target. */
    receipt->is_intact = true;
    list_each (const TableLoad, load, session->loads) {
        if (!load_writes_back(load) && !describe_table(load, receipt, error)) {
            load_blame_route(load, error);
            return NULL;
        }
    }
    return g_steal_pointer(&receipt);
}

Receipt *settle_run(const TargetSession *session, GError **error)
{
    /* Older sessions go first, because a frozen one may hold a lock that a migration needs. */
    if (!fence_end_older_sessions(&session->fence, "load", session->db, error))
        return NULL;
    if (!schema_migrate(session->db, error))
        return NULL;
    g_autoptr(Receipt) receipt = settle_tables(session, error);
    if (!receipt)
        return NULL;

    /* The run's own staging stays, since it may go on with the batches that it has finished. */
    if (!staging_drop_older(session, session->run->staging_name, error))
        return NULL;
    return g_steal_pointer(&receipt);
}
