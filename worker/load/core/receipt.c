#include "worker/load/core/receipt.h"

#include "worker/load/core/receipt.sql.h"
#include "worker/load/core/schema.h"
#include "worker/load/mirror/mirror_plan.h"

/* A table whose columns only rows can tell is not made until there are some. */
static bool is_unmade(const TargetSession *load, const json_t *receipt)
{
    json_each (counts, json_get(json_get(receipt, "counts"), "tables"))
        if (json_text_is(counts, "table", load->label))
            return json_flag(counts, "is_unmade");
    return false;
}

bool receipt_finds_intact(const json_t *receipt, const Table *target)
{
    /* Damage that a publish has found already has a complete read asked for, with a notice of its own. */
    const TableRecord *record = &target->record;
    bool is_whole = record->exists && (!record->lost_rows || record->next_notice);
    return is_whole || is_unmade(target->load, receipt);
}

static bool describe_tables(TargetSession *load, json_t *receipt, GError **error)
{
    json_auto_t *tables = json_array();
    bool is_intact = true;
    for (size_t route = 0; !load_writes_back(load) && load_take_route(load, route); route++) {
        g_autoptr(Table) target = target_describe(load, error);
        json_t *table = target ? mirror_describe_table(target, error) : NULL;
        if (!table) {
            error_move_setting(error, "into", json_text(load->into, "setting"));
            return false;
        }
        json_array_append_new(tables, table);
        is_intact &= receipt_finds_intact(receipt, target);
    }

    json_object_set_new(receipt, "intact", json_boolean(is_intact));
    json_object_set(receipt, "tables", tables);
    return true;
}

static json_t *pass_fence(const TargetSession *load, const char *sql, GError **error)
{
    json_auto_t *receipt =
        db_get_json(load->db, sql, DB_ARGS(load->installation, load->collection, load->fence.token), error);
    if (json_is_null(receipt))
        error_set(error, ERROR_LEASE_LOST, "the receipt in the target has a newer token than this run's");
    else
        return g_steal_pointer(&receipt);
    return NULL;
}

json_t *receipt_settle(TargetSession *load, GError **error)
{
    /* Older sessions go first, because a frozen one may hold a lock that a migration needs. */
    if (!fence_end_older_sessions(&load->fence, "load", load->db, error))
        return NULL;
    if (!schema_migrate(load->db, error))
        return NULL;

    /* A publish that is committing just now holds the receipt's row, so we wait for its outcome. */
    json_auto_t *receipt = pass_fence(load, SQL_RAISE_TOKEN, error);
    return receipt && describe_tables(load, receipt, error) ? g_steal_pointer(&receipt) : NULL;
}

json_t *receipt_lock(const TargetSession *load, GError **error)
{
    return pass_fence(load, SQL_LOCK_RECEIPT, error);
}

bool receipt_write(const TargetSession *load, const json_t *counts, const json_t *source, GError **error)
{
    return db_exec(
        load->db, SQL_WRITE_RECEIPT,
        DB_ARGS(load->installation, load->collection, load->name, json_int(load->order, "run"), counts, source), error);
}

bool receipt_prepare(const TargetSession *load, const json_t *prepared, GError **error)
{
    return db_exec(load->db, SQL_PREPARE_RECEIPT, DB_ARGS(load->installation, load->collection, prepared), error);
}
