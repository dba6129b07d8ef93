#include "worker/load/publish.h"

#include "common/base/breakpoint.h"
#include "common/base/log.h"
#include "common/config/route_settings.h"
#include "worker/load/alter/alter.h"
#include "worker/load/core/receipt.h"
#include "worker/load/publish.sql.h"
#include "worker/load/publish_table.h"
#include "worker/load/staging/replay.h"
#include "worker/load/staging/staging.h"
#include "worker/load/table/file_rows.h"
#include "worker/load/table/position.h"
#include "worker/load/write_back/outbox.h"

enum { LARGE_LOAD_ROWS = 1000 };

/* What lasts from one try at a publishing transaction to the next. A try that takes a detour is rolled back. */
typedef struct {
    TargetSession *load;
    Detour detour;
    size_t detour_route;
    json_t *altered_tables; /* those that have had their DETOUR_ALTER */
    json_t *changed_rows;   /* {table: how many} */
} Publish;

static void publish_clear(Publish *publish)
{
    json_decref(publish->altered_tables);
    json_decref(publish->changed_rows);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Publish, publish_clear)

/* Passes on the failure of the route with that number, and the detour that it may have taken. */
static bool fail_route(Publish *publish, const Table *target, size_t route, GError **error)
{
    if (target) {
        publish->detour = target->detour;
        publish->detour_route = route;
    }
    error_move_setting(error, "into", json_text(publish->load->into, "setting"));
    return false;
}

/* Adds each route's table to `checked`. An incremental read brings only what the tables lacked when the run was
 * settled, so they must not have changed since. */
static bool check_tables(Publish *publish, const json_t *receipt, GPtrArray *checked, GError **error)
{
    TargetSession *load = publish->load;
    const char *base_load = json_text(load->order, "base_load");
    load_each_route (load) {
        Table *target = target_describe(load, error);
        if (!target)
            return fail_route(publish, NULL, route_index, error);
        g_ptr_array_add(checked, target);

        if (base_load && !(json_text_is(receipt, "load", base_load) && receipt_finds_intact(receipt, target)))
            return fail(error, ERROR_STALE_PLAN, "the table was dropped or emptied during the run");
        if (!publish_table_check(target, error))
            return fail_route(publish, target, route_index, error);
    }
    return true;
}

/* What the user's SQL sets must not change how values are read. */
static bool run_users_sql(const TargetSession *load, const char *setting, GError **error)
{
    if (!json_get(load->settings, setting))
        return true;

    json_each (sql, json_get(load->settings, setting))
        if (!db_exec(load->db, "SELECT tidemark_load.execute($1)", DB_ARGS(json_string_value(sql)), error))
            return fail_while(error, "running %s", setting);
    return fence_retag(&load->fence, "load", load->db, error);
}

static bool publish_routes(Publish *publish, const GPtrArray *checked, const Staged *staged, json_t *counts,
                           GError **error)
{
    TargetSession *load = publish->load;
    Deletes least = DELETES_EVERY_RUN;
    load_each_route (load) {
        g_autoptr(Table) target = target_open(load, error);
        if (!target)
            return fail_route(publish, NULL, route_index, error);
        target->may_alter_apart = !json_has_text(publish->altered_tables, load->table);

        TableOutcome outcome;
        if (!publish_table(target, checked->pdata[route_index], staged, &outcome, error))
            return fail_route(publish, target, route_index, error);

        json_array_append_new(json_get(counts, "tables"), outcome.counts);
        json_object_set_new(publish->changed_rows, load->table, json_integer(outcome.changed));
        if (outcome.wants_second_read)
            json_object_set_new(counts, "again", json_true());
        least = MIN(least, outcome.deletes);
    }
    json_object_set_new(counts, "deletes", json_string(deletes_name(least)));
    return true;
}

static bool publish_tables(Publish *publish, const json_t *receipt, const Staged *staged, json_t *counts,
                           GError **error)
{
    TargetSession *load = publish->load;
    g_autoptr(GPtrArray) checked = g_ptr_array_new_with_free_func((GDestroyNotify)target_free);
    if (!targets_lock(load, error))
        return false;
    if (!ledger_list_parts(load, error))
        return false;
    if (!check_tables(publish, receipt, checked, error))
        return false;

    if (!run_users_sql(load, "before", error))
        return false;
    if (!publish_routes(publish, checked, staged, counts, error))
        return false;
    if (!run_users_sql(load, "after", error))
        return false;

    if (json_get(load->settings, "after"))
        load_each_route (load)
            if (!publish_table_note_users_sql(load, error))
                return false;
    return load_drop_scratch(load, error);
}

/* Returns what a replay must know of it. */
static json_t *take_staging(const TargetSession *load, Staged *staged, GError **error)
{
    if (!staging_verify(load, &staged->count, &staged->voided, error))
        return NULL;
    json_auto_t *source = replay_describe_source(load, error);
    if (!source)
        return NULL;

    int64_t faulty;
    if (!staging_take_faults(load, &staged->faults, &faulty, error))
        return NULL;
    staged->count -= faulty;
    return g_steal_pointer(&source);
}

static bool fill_outbox(TargetSession *load, const json_t *prepared_before, GError **error)
{
    Staged staged;
    json_auto_t *source = take_staging(load, &staged, error);
    if (!source || !ledger_list_parts(load, error))
        return false;
    json_auto_t *prepared = outbox_fill(load, staged.count, staged.faults, prepared_before, error);
    if (!prepared)
        return false;

    json_object_update_new(prepared, json_pack("{ss sO sI}", "load", load->name, "source", source, "superseded",
                                               (json_int_t)json_int(prepared, "superseded") + staged.voided));
    if (!load_drop_scratch(load, error))
        return false;
    return receipt_prepare(load, prepared, error);
}

static json_t *prepare_in_transaction(Publish *publish, GError **error)
{
    TargetSession *load = publish->load;
    json_auto_t *receipt = receipt_lock(load, error);
    if (!receipt)
        return NULL;

    const json_t *prepared = json_get(receipt, "prepared");
    if (!json_text_is(prepared, "load", load->name) && !fill_outbox(load, prepared, error))
        return NULL;
    return outbox_assign_batches(load, error);
}

static bool close_write_back(const TargetSession *load, const json_t *prepared, json_t *counts, GError **error)
{
    json_t *table = outbox_close(load, prepared, error);
    if (!table)
        return false;

    json_array_append_new(json_get(counts, "tables"), table);
    Deletes deletes = policy_find_deletes(load, into_removes_absent(load->settings));
    json_object_set_new(counts, "deletes", json_string(deletes_name(deletes)));
    if (!positions_write(load, error))
        return false;
    return receipt_write(load, counts, json_get(prepared, "source"), error);
}

static bool land_rows(Publish *publish, const json_t *receipt, json_t *counts, GError **error)
{
    TargetSession *load = publish->load;
    if (json_get(load->settings, "tables"))
        return receipt_write(load, counts, NULL, error);
    if (load_writes_back(load))
        return close_write_back(load, json_get(receipt, "prepared"), counts, error);

    Staged staged;
    json_auto_t *source = take_staging(load, &staged, error);
    if (!source)
        return false;
    if (!publish_tables(publish, receipt, &staged, counts, error))
        return false;
    if (!positions_write(load, error))
        return false;
    return receipt_write(load, counts, source, error);
}

static json_t *publish_in_transaction(Publish *publish, GError **error)
{
    TargetSession *load = publish->load;
    json_auto_t *receipt = receipt_lock(load, error);
    if (!receipt)
        return NULL;
    if (json_text_is(receipt, "load", load->name))
        return json_incref(json_get(receipt, "counts"));

    json_auto_t *counts = json_pack("{s[] sO}", "tables", "notices", load->notices);
    return land_rows(publish, receipt, counts, error) ? g_steal_pointer(&counts) : NULL;
}

/* Carries out DETOUR_ALTER. A table that only the user's `before` makes is not there, and is altered by the next try.
 */
static bool alter_in_transaction(TargetSession *load, size_t route, GPtrArray *columns, GError **error)
{
    json_auto_t *receipt = receipt_lock(load, error);
    if (!receipt || !targets_lock(load, error))
        return false;

    load_take_route(load, route);
    g_autoptr(Table) target = target_open(load, error);
    if (!target)
        return false;
    if (!target->existed)
        return true;

    if (!alter_fit_columns(target, columns, error))
        return false;
    if (!target->record.exists)
        target->record.standing = policy_find_standing(target);
    return table_record_write(load, &target->record, error);
}

/* Rolls back the try that took the detour, and does what it asked for. */
static bool follow_detour(Publish *publish, const Detour *detour, GError **error)
{
    TargetSession *load = publish->load;
    g_autoptr(GPtrArray) columns = detour->columns;
    if (!db_script(load->db, "ROLLBACK", error))
        return false;

    load_take_route(load, publish->detour_route);
    if (detour->kind == DETOUR_READ)
        return table_record_ask_for_read(load, detour->depth, detour->notice, detour->is_damaged, error);

    json_array_append_new(publish->altered_tables, json_string(load->table));
    if (!db_script(load->db, SQL_BEGIN, error))
        return false;
    if (!alter_in_transaction(load, publish->detour_route, columns, error))
        return false;
    return db_commit(load->db, error);
}

typedef json_t *(*Work)(Publish *publish, GError **error);

/* Does the work in one transaction, and begins again after each DETOUR_ALTER. */
static json_t *try_until_done(Publish *publish, Work work, GError **error)
{
    TargetSession *load = publish->load;
    for (;;) {
        size_t lasting_notices = json_array_size(load->notices);
        publish->detour = (Detour){DETOUR_NONE};
        if (!db_script(load->db, SQL_BEGIN, error))
            return NULL;

        json_auto_t *result = work(publish, error);
        if (publish->detour.kind == DETOUR_NONE) {
            breakpoint("publish.applied");
            return result && db_commit(load->db, error) ? g_steal_pointer(&result) : NULL;
        }

        g_clear_error(error);
        while (json_array_size(load->notices) > lasting_notices)
            json_array_remove(load->notices, lasting_notices);
        if (!follow_detour(publish, &publish->detour, error))
            return NULL;
        if (publish->detour.kind == DETOUR_READ)
            return json_pack("{sb}", "replan", true);
    }
}

/* The rows have landed, so a failure here is no failure of the run. */
static void analyze_changed_tables(const Publish *publish)
{
    const TargetSession *load = publish->load;
    json_each_member (table, changed, publish->changed_rows) {
        if (json_integer_value(changed) < LARGE_LOAD_ROWS)
            continue;

        g_autoptr(GError) problem = NULL;
        bool is_needed = false;
        db_get_flag(load->db, SQL_NEEDS_STATISTICS, DB_ARGS(table, changed), &is_needed, &problem);
        if (is_needed)
            target_exec(load, NULL, &problem, "ANALYZE (SKIP_LOCKED) {{name}}", "name", table);
        if (problem)
            log_debug("%s was not analyzed: %s", table, problem->message);
    }
}

static json_t *transact(TargetSession *load, Work work, GError **error)
{
    g_auto(Publish) publish = {load, .altered_tables = json_array(), .changed_rows = json_object()};
    load_take_route(load, 0);

    /* Every batch has a result by now, so any session still copying belongs to a losing attempt. */
    json_t *result = NULL;
    if (fence_end_older_sessions(&load->fence, "load", load->db, error))
        result = try_until_done(&publish, work, error);

    if (!result)
        error_add_context(error, "publishing to %s", load->label ?: "the target");
    else if (!json_flag(result, "replan"))
        analyze_changed_tables(&publish);
    return result;
}

json_t *publish(TargetSession *load, GError **error)
{
    return transact(load, publish_in_transaction, error);
}

json_t *publish_prepare(TargetSession *load, GError **error)
{
    return transact(load, prepare_in_transaction, error);
}
