#include "worker/load/publish.h"

#include "common/breakpoint.h"
#include "worker/load/apply.h"
#include "worker/load/position.h"
#include "worker/load/receipt.h"
#include "worker/load/route.h"
#include "worker/load/staging.h"

/* A publisher that freezes with the table locked must not keep its readers waiting for the next run. */
static const char BEGIN[] = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '20s'";

/* A first load is fastest where the rows stay as they lie, and their table takes the target's name. */
static bool adopt_rows(const Policy *policy, Target *target, Rows *rows, Applied *applied, GError **error)
{
    Db *db = target->load->db;
    if (!rows_cast(rows, rows->columns, true, error) || !db_exec(db, "SAVEPOINT adopting", NULL, error))
        return false;
    /* Building the primary key looks for a key that is missing or repeated at no cost, and mostly finds none. */
    bool is_adopted = json_array_size(rows->key) && target_create(target, rows, true, NULL);
    if (!is_adopted && (!db_exec(db, "ROLLBACK TO adopting", NULL, error) || !rows_deduplicate(rows, error) ||
                        !target_create(target, rows, true, error)))
        return false;
    applied->inserted = rows->count;
    return !policy->marks || target_ensure_mark(target, error);
}

static bool apply_rows(const Policy *policy, Target *target, Rows *rows, Applied *applied, GError **error)
{
    bool ready = target->columns ? target_fit(target, rows, error) : target_create(target, rows, false, error);
    return ready && (!policy->marks || target_ensure_mark(target, error)) &&
           rows_cast(rows, target->columns, false, error) && rows_deduplicate(rows, error) &&
           apply(policy, target, rows, applied, error) && rows_drop(rows, error);
}

static json_t *move_rows(Target *target, Rows *rows, GError **error)
{
    Policy policy;
    if (!policy_choose(target, &policy, error) || !route_rows(rows, target, &policy, error))
        return NULL;
    bool adopts = !target->columns && rows->count && !json_get(rows->tags, ROWS_TOMBSTONE);
    Applied applied = {0};
    if ((adopts && !target_can_adopt(target, &adopts, error)) ||
        !(adopts ? adopt_rows : apply_rows)(&policy, target, rows, &applied, error) ||
        !target_record(target, rows, error))
        return NULL;
    json_int_t written = applied.inserted + applied.updated + applied.buried;
    return json_pack("{sb sI sI sI sI sI sO}", "again", applied.wants_second_read, "written", written, "unchanged",
                     rows->count - written, "skipped", (json_int_t)rows->skipped, "superseded",
                     (json_int_t)rows->superseded, "deleted", (json_int_t)(applied.buried + applied.absent), "notices",
                     target->load->notices);
}

/* An incremental read brings only what the table lacked when the run was settled. */
static bool check_base(const Load *load, json_t *receipt, GError **error)
{
    const char *expected = json_text(load->order, "base_load");
    if (expected && !receipt_add_intact(load, receipt, error))
        return false;
    if (expected && !(json_text_is(receipt, "load", expected) && json_flag(receipt, "intact")))
        return fail(error, ERROR_STALE_PLAN, "the table was dropped or emptied during the run");
    return true;
}

static json_t *publish_in_transaction(const Load *load, GError **error)
{
    json_auto_t *receipt = receipt_lock(load, error);
    if (!receipt)
        return NULL;
    if (json_text_is(receipt, "load", load->name))
        return json_incref(json_get(receipt, "counts"));

    g_autoptr(Rows) rows = rows_new(load);
    g_autoptr(Target) target =
        staging_verify(load, &rows->count, &rows->superseded, error) ? target_open(load, error) : NULL;
    if (!target || !check_base(load, receipt, error))
        return NULL;
    json_auto_t *counts = move_rows(target, rows, error);
    return counts && positions_write(load, error) && receipt_write(load, counts, error) ? g_steal_pointer(&counts)
                                                                                        : NULL;
}

json_t *publish(const Load *load, GError **error)
{
    /* Every batch has a result by now, so any session still copying belongs to a losing attempt. */
    if (fence_end_older_sessions(&load->fence, "load", load->db, error) && db_script(load->db, BEGIN, error)) {
        json_auto_t *counts = publish_in_transaction(load, error);
        breakpoint("publish.applied");
        if (counts && db_commit(load->db, error))
            return g_steal_pointer(&counts);
    }
    error_add_context(error, "publishing to %s", load->label);
    return NULL;
}
