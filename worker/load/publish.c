#include "worker/load/publish.h"

#include "common/breakpoint.h"
#include "worker/load/apply.h"
#include "worker/load/convert.h"
#include "worker/load/ledger.h"
#include "worker/load/letters.h"
#include "worker/load/outbox.h"
#include "worker/load/position.h"
#include "worker/load/receipt.h"
#include "worker/load/replay.h"
#include "worker/load/route.h"
#include "worker/load/seen.h"
#include "worker/load/staging.h"
#include "worker/load/twin.h"

/* A publisher that freezes with the table locked must not keep its readers waiting for the next run. And with the cost
 * that PostgreSQL assumes of spinning disks, it would scan a whole table to update one row in a hundred. */
static const char BEGIN[] =
    "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '20s';"
    "SELECT set_config('random_page_cost', '1.1', true) WHERE current_setting('random_page_cost') = '4'";

/* What staging holds for every route. */
typedef struct {
    int64_t count, voided;
    const char *faults;
} Staged;

/* Building the primary key looks for a key that is missing or repeated at no cost, and mostly finds none. */
static bool try_adopting_staging(Target *target, Rows *rows, bool *is_adopted, GError **error)
{
    Db *db = target->load->db;
    if (!convert_is_needless(rows, rows->columns, is_adopted, error))
        return false;
    *is_adopted &= json_array_size(rows->key) > 0;
    if (!*is_adopted)
        return true;
    if (!db_exec(db, "SAVEPOINT adopting", NULL, error))
        return false;
    *is_adopted =
        ledger_note(rows, target, NULL) && letters_write(rows, NULL) && target_create(target, rows, true, NULL);
    return *is_adopted || db_exec(db, "ROLLBACK TO adopting", NULL, error);
}

/* A first load is fastest where the rows stay as they lie, and their table takes the target's name. */
static bool adopt_rows(const Policy *policy, Target *target, Rows *rows, Applied *applied, GError **error)
{
    bool is_adopted;
    if (!letters_forget(rows, error) || !try_adopting_staging(target, rows, &is_adopted, error) ||
        (!is_adopted && (!convert_rows(rows, target, true, error) || !letters_write(rows, error) ||
                         !target_create(target, rows, true, error))))
        return false;
    applied->inserted = rows->count;
    return !policy->marks || target_ensure_mark(target, error);
}

static bool apply_rows(const Policy *policy, Target *target, Rows *rows, Applied *applied, GError **error)
{
    if (rows->columns &&
        !((target->columns ? target_fit(target, rows, error) : target_create(target, rows, false, error)) &&
          convert_rows(rows, target, false, error)))
        return false;
    return letters_outdate(rows, policy, error) &&
           (!target->columns || ((!policy->marks || target_ensure_mark(target, error)) &&
                                 twin_apply(policy, target, rows, applied, error))) &&
           letters_write(rows, error);
}

static bool move_rows(Target *target, Rows *rows, Applied *applied, GError **error)
{
    Policy policy;
    if (!policy_choose(target, &policy, error) || !seen_drop_rows(rows, &policy, error) ||
        !route_rows(rows, &policy, error))
        return false;
    /* Only a letter that becomes several rows can have landed in part. */
    if (load_is_replay(target->load) && policy.matching == BY_PAIRING && !rows->added)
        policy.matching = NEVER;
    bool adopts = !target->columns && rows->count && rows->columns->len && !json_get(rows->tags, ROWS_TOMBSTONE) &&
                  load_is_full(target->load) && !json_get(target->load->into, "twin");
    if (adopts && !target_can_adopt(target, &adopts, error))
        return false;
    bool moved =
        adopts ? adopt_rows(&policy, target, rows, applied, error) : apply_rows(&policy, target, rows, applied, error);
    return moved && ledger_write(rows, !rows->rejected, error) &&
           (!target->columns || target_record(target, rows, error));
}

static bool publish_route(const Load *load, const Staged *staged, json_t *counts, GError **error)
{
    g_autoptr(Target) target = target_open(load, error);
    if (!target)
        return false;
    g_autoptr(Rows) rows = rows_new(load, staged->count, target->fields);
    Applied applied = {0};
    if (!letters_take_faults(rows, staged->faults, error) || !move_rows(target, rows, &applied, error))
        return false;
    if (applied.wants_second_read)
        json_object_set_new(counts, "again", json_true());
    json_int_t written = applied.inserted + applied.updated + applied.buried;
    return json_array_append_new(
               json_get(counts, "tables"),
               json_pack("{ss sb sI sI sI sI sI sI sI}", "table", load->label, "is_unmade", !target->columns, "added",
                         (json_int_t)rows->added, "written", written, "unchanged",
                         rows->unchanged + rows->count - written, "skipped", (json_int_t)rows->skipped, "superseded",
                         (json_int_t)rows->superseded + staged->voided, "rejected", (json_int_t)rows->rejected,
                         "deleted", (json_int_t)applied.buried + applied.absent)) == 0;
}

/* An incremental read brings only what the tables lacked when the run was settled. */
static bool check_base(Load *load, json_t *receipt, GError **error)
{
    const char *expected = json_text(load->order, "base_load");
    if (expected && !receipt_add_intact(load, receipt, error))
        return false;
    if (expected && !(json_text_is(receipt, "load", expected) && json_flag(receipt, "intact")))
        return fail(error, ERROR_STALE_PLAN, "the table was dropped or emptied during the run");
    return true;
}

/* What the user's SQL sets must not change how values are read. */
static bool run_users_sql(const Load *load, const char *setting, GError **error)
{
    json_each (sql, json_get(load->settings, setting))
        if (!db_exec(load->db, "SELECT tidemark_load.execute($1)", DB_ARGS(json_string_value(sql)), error))
            return fail_while(error, "running %s", setting);
    return !json_get(load->settings, setting) || fence_retag(&load->fence, "load", load->db, error);
}

static bool publish_routes(Load *load, const Staged *staged, json_t *counts, GError **error)
{
    load_each_route (load) {
        if (!publish_route(load, staged, counts, error)) {
            error_move_setting(error, "into", json_text(load->into, "setting"));
            return false;
        }
    }
    return true;
}

/* Returns what a replay must know of it. */
static json_t *take_staging(const Load *load, Staged *staged, GError **error)
{
    int64_t faulty;
    json_auto_t *source =
        staging_verify(load, &staged->count, &staged->voided, error) ? replay_describe_source(load, error) : NULL;
    if (!source || !staging_take_faults(load, &staged->faults, &faulty, error))
        return NULL;
    staged->count -= faulty;
    return g_steal_pointer(&source);
}

static json_t *prepare_in_transaction(Load *load, GError **error)
{
    json_auto_t *receipt = receipt_lock(load, error);
    if (!receipt || json_text_is(json_get(receipt, "prepared"), "load", load->name))
        return receipt ? outbox_deal(load, error) : NULL;
    Staged staged;
    json_auto_t *source = take_staging(load, &staged, error);
    json_auto_t *prepared = source && ledger_list_parts(load, error)
                                ? outbox_fill(load, staged.count, staged.faults, json_get(receipt, "prepared"), error)
                                : NULL;
    if (!prepared)
        return NULL;
    json_object_update_new(prepared, json_pack("{ss sO sI}", "load", load->name, "source", source, "superseded",
                                               (json_int_t)json_int(prepared, "superseded") + staged.voided));
    return load_drop_scratch(load, error) && receipt_prepare(load, prepared, error) ? outbox_deal(load, error) : NULL;
}

static bool close_write_back(const Load *load, const json_t *prepared, json_t *counts, GError **error)
{
    json_t *table = outbox_close(load, prepared, error);
    if (!table)
        return false;
    json_array_append_new(json_get(counts, "tables"), table);
    return positions_write(load, error) && receipt_write(load, counts, json_get(prepared, "source"), error);
}

static json_t *publish_in_transaction(Load *load, GError **error)
{
    json_auto_t *receipt = receipt_lock(load, error);
    if (!receipt)
        return NULL;
    if (json_text_is(receipt, "load", load->name))
        return json_incref(json_get(receipt, "counts"));

    json_auto_t *counts = json_pack("{s[] sO}", "tables", "notices", load->notices);
    if (json_get(load->settings, "tables"))
        return receipt_write(load, counts, NULL, error) ? g_steal_pointer(&counts) : NULL;
    if (load_writes_back(load))
        return close_write_back(load, json_get(receipt, "prepared"), counts, error) ? g_steal_pointer(&counts) : NULL;
    Staged staged;
    json_auto_t *source = take_staging(load, &staged, error);
    if (!source)
        return NULL;
    bool done = targets_lock(load, error) && ledger_list_parts(load, error) && check_base(load, receipt, error) &&
                run_users_sql(load, "before", error) && publish_routes(load, &staged, counts, error) &&
                run_users_sql(load, "after", error) && load_drop_scratch(load, error) && positions_write(load, error) &&
                receipt_write(load, counts, source, error);
    return done ? g_steal_pointer(&counts) : NULL;
}

static json_t *transact(Load *load, json_t *(*work)(Load *load, GError **error), GError **error)
{
    load_take_route(load, 0);
    /* Every batch has a result by now, so any session still copying belongs to a losing attempt. */
    if (fence_end_older_sessions(&load->fence, "load", load->db, error) && db_script(load->db, BEGIN, error)) {
        json_auto_t *counts = work(load, error);
        breakpoint("publish.applied");
        if (counts && db_commit(load->db, error))
            return g_steal_pointer(&counts);
    }
    error_add_context(error, "publishing to %s", load->label ?: "the target");
    return NULL;
}

json_t *publish(Load *load, GError **error)
{
    return transact(load, publish_in_transaction, error);
}

json_t *publish_prepare(Load *load, GError **error)
{
    return transact(load, prepare_in_transaction, error);
}
