#include "worker/load/publish.h"

#include "common/breakpoint.h"
#include "worker/load/apply.h"
#include "worker/load/receipt.h"
#include "worker/load/staging.h"

/* A publisher that freezes with the table locked must not keep its readers waiting for the next run. */
static const char BEGIN[] = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '20s'";

typedef struct {
    Target *target;
    const GPtrArray *incoming;
    Rows *rows;
    Mode mode;
    int64_t superseded;
    Applied applied;
} Publication;

/* A first load is fastest where the rows stay as they lie, and their table takes the target's name. */
static bool adopt_rows(Publication *p, GError **error)
{
    if (!rows_cast(p->rows, p->incoming, p->incoming, true, error) ||
        !rows_deduplicate(p->rows, p->incoming, &p->superseded, error))
        return false;
    p->applied.written = p->rows->count;
    return target_create(p->target, p->incoming, p->rows->relation, p->rows->key, error);
}

static bool apply_rows(Publication *p, GError **error)
{
    bool ready = p->target->columns ? target_fit(p->target, p->incoming, error)
                                    : target_create(p->target, p->incoming, NULL, p->rows->key, error);
    return ready && rows_cast(p->rows, p->incoming, p->target->columns, false, error) &&
           rows_deduplicate(p->rows, p->incoming, &p->superseded, error) &&
           apply(p->mode, p->target, p->rows, p->incoming, &p->applied, error) && rows_drop(p->rows, error);
}

static json_t *move_rows(Target *target, int64_t count, GError **error)
{
    const Load *load = target->load;
    Publication p = {.target = target};
    bool adopts = false;
    if (!apply_choose_mode(target, &p.mode, error) ||
        (!target->columns && count && !target_can_adopt(target, &adopts, error)))
        return NULL;

    g_autoptr(GPtrArray) incoming = json_int(load->plan, "format") == ROWS_JSON
                                        ? columns_infer(load, target->fields, error)
                                        : columns_of_table(load, load->staging, error);
    if (!incoming)
        return NULL;
    if (count && !incoming->len) {
        error_set(error, ERROR_DATA, "the records have no fields");
        return NULL;
    }
    g_autoptr(Rows) rows = rows_new(load, incoming, count, p.mode == MODE_REPLACE || p.mode == MODE_MERGE, error);
    p.incoming = incoming;
    p.rows = rows;
    if (!rows || !(adopts ? adopt_rows : apply_rows)(&p, error) || !target_record(target, incoming, error))
        return NULL;
    return json_pack("{sI sI sI sI sO}", "written", (json_int_t)p.applied.written, "unchanged",
                     (json_int_t)(rows->count - p.applied.written), "superseded", (json_int_t)p.superseded, "deleted",
                     (json_int_t)p.applied.deleted, "notices", load->notices);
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

    int64_t count = 0;
    g_autoptr(Target) target = staging_verify(load, &count, error) ? target_open(load, error) : NULL;
    if (!target || !check_base(load, receipt, error))
        return NULL;
    json_auto_t *counts = move_rows(target, count, error);
    return counts && receipt_write(load, counts, error) ? g_steal_pointer(&counts) : NULL;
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
