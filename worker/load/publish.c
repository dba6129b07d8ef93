#include "worker/load/publish.h"

#include "common/base/breakpoint.h"
#include "common/base/log.h"
#include "common/db/sql.h"
#include "worker/load/alter/alter.h"
#include "worker/load/alter/not_null.h"
#include "worker/load/core/exclusions.h"
#include "worker/load/core/type_parts.h"
#include "worker/load/publish.sql.h"
#include "worker/load/publish_child.h"
#include "worker/load/publish_table.h"
#include "worker/load/settle.h"
#include "worker/load/staging/kept_staging.h"
#include "worker/load/staging/replay.h"
#include "worker/load/staging/staging.h"
#include "worker/load/table/file_rows.h"
#include "worker/load/table/position.h"
#include "worker/load/table/source_triggers.h"
#include "worker/load/transform/choose_policy.h"
#include "worker/load/write_back/outbox.h"
#include "worker/load/write_back/outbox_address.h"

/* A table is not analyzed after fewer changes than this. */
enum { LARGE_LOAD_ROWS = 1000 };

Publish publish_new(TargetSession *session)
{
    return (Publish){
        .session = session,
        .load = target_first_load(session),
        .altered_tables = json_array(),
        .changed_rows = json_object(),
        .pending_not_null = json_object(),
    };
}

void publish_clear(Publish *publish)
{
    json_decref(publish->altered_tables);
    json_decref(publish->changed_rows);
    json_decref(publish->pending_not_null);
}

bool publish_begin(const TargetSession *session, GError **error)
{
    return db_script(session->db, SQL_BEGIN, error);
}

/* Passes on the failure of the present route, and the detour that its table may have taken. `table` may be NULL. */
static bool fail_route(Publish *publish, const Table *table, GError **error)
{
    if (table)
        publish->detour = table->detour;
    return load_blame_route(publish->load, error);
}

/* Describes each route's table, looks for damage, and adds the table to `checked`. An incremental read brings only what
 * the tables lacked when the run was settled, so they must not have changed since. */
static bool check_tables(Publish *publish, const Receipt *receipt, GPtrArray *checked, GError **error)
{
    const char *checkpoint_load = publish->session->run->checkpoint_load;
    list_each (const TableLoad, load, publish->session->loads) {
        publish->load = load;
        Table *table = table_describe(load, error);
        if (!table)
            return fail_route(publish, NULL, error);
        g_ptr_array_add(checked, table);

        if (checkpoint_load && !(receipt_is_for(receipt, checkpoint_load) && settle_finds_intact(receipt, table)))
            return fail(error, ERROR_STALE_PLAN, "the table was dropped or emptied during the run");
        if (!publish_table_check(table, error))
            return fail_route(publish, table, error);
    }
    return true;
}

bool publish_run_users_sql(const TargetSession *session, const Names *statements, const char *setting, GError **error)
{
    if (!statements)
        return true;

    db_distrust_plans(session->db);
    json_each (sql, statements)
        if (!db_exec(session->db, "SELECT tidemark_load.execute($1)", DB_ARGS(json_string_value(sql)), error))
            return fail_while(error, "running %s", setting);

    /* What the user's SQL has SET must not change how values are read from here on. */
    return fence_retag(&session->fence, "load", session->db, error);
}

bool publish_note_users_sql(const TargetSession *session, GError **error)
{
    list_each (const TableLoad, load, session->loads)
        if (!publish_table_note_users_sql(load, NULL, error))
            return false;
    return true;
}

/* Brings the child tables of `parent` up to date, and adds what happened to `result`. */
static bool publish_children(Publish *publish, const Table *parent, PublishResult *result, GError **error)
{
    list_each (const Route, route, parent->load->route->children) {
        TableOutcome outcome;
        if (!publish_child(parent, route, &outcome, error))
            return false;
        if (!outcome.counts)
            continue;

        g_autofree char *schema = sql_quote_ident(route->schema);
        g_autofree char *name = sql_quote_ident(route->table);
        g_autofree char *table = g_strconcat(schema, ".", name, NULL);
        g_ptr_array_add(result->tables, outcome.counts);
        json_object_set_new(publish->changed_rows, table, json_integer(outcome.changed));
    }
    return true;
}

/* Prepares and applies the rows of the present route, and adds what happened to `result`. */
static bool publish_route(Publish *publish, const Table *checked, PublishResult *result, GError **error)
{
    const TableLoad *load = publish->load;
    g_autoptr(Table) table = table_open(load, error);
    if (!table)
        return fail_route(publish, NULL, error);
    table->joint = publish->joint;
    table->may_alter_apart = !json_has_text(publish->altered_tables, load->table);

    g_autofree char *triggers = source_triggers_suspend(table, error);
    if (!triggers)
        return fail_route(publish, table, error);
    g_autoptr(PreparedRows) prepared = publish_table_prepare(table, checked, error);
    if (!prepared)
        return fail_route(publish, table, error);
    TableOutcome outcome;
    if (!publish_table_apply(table, prepared, &outcome, error))
        return fail_route(publish, table, error);
    if (!source_triggers_resume(table, triggers, error))
        return fail_route(publish, table, error);

    g_ptr_array_add(result->tables, outcome.counts);
    result->wants_second_read |= outcome.wants_second_read;
    result->deletes = MIN(result->deletes, outcome.deletes);
    json_object_set_new(publish->changed_rows, load->table, json_integer(outcome.changed));
    if (json_array_size(table->pending_not_null) > 0)
        json_object_set(publish->pending_not_null, load->table, table->pending_not_null);
    else
        json_object_del(publish->pending_not_null, load->table);

    if (!table->columns)
        return true;
    return publish_children(publish, table, result, error);
}

static bool publish_tables(Publish *publish, const Receipt *receipt, PublishResult *result, GError **error)
{
    TargetSession *session = publish->session;
    const Collection *collection = session->run->collection;
    g_autoptr(GPtrArray) checked = g_ptr_array_new_with_free_func((GDestroyNotify)table_free);
    if (!table_lock_all(session, error))
        return false;
    if (!file_rows_list_files(session, error))
        return false;
    if (!check_tables(publish, receipt, checked, error))
        return false;

    bool runs_users_sql = !publish->is_shared;
    if (runs_users_sql && !publish_run_users_sql(session, collection->before_sql, "before", error))
        return false;
    result->deletes = DELETES_EVERY_RUN;
    list_each (const TableLoad, load, session->loads) {
        publish->load = load;
        if (!publish_route(publish, checked->pdata[load_index], result, error))
            return false;
    }

    if (runs_users_sql && collection->after_sql) {
        if (!publish_run_users_sql(session, collection->after_sql, "after", error))
            return false;
        if (!publish_note_users_sql(session, error))
            return false;
    }
    return scratch_tables_drop(session, error);
}

/* Fails if a type has been altered in a way that changes the staged values. Call it once the rows have been taken from
 * staging, since no lock keeps a type as it is. */
static bool check_staged_types(const TargetSession *session, GError **error)
{
    bool have_changed;
    if (!type_parts_compare(session->db, session->run->plan->staged_type_parts, &have_changed, error))
        return false;

    if (have_changed)
        return fail(error, ERROR_STALE_PLAN, "an enum or a composite type in the target was altered during the run");
    return true;
}

/* Within the publishing transaction, changes each table of a run that loads PostgreSQL. It then stores the positions of
 * the run's files or items, and the receipt. Returns false after an error, and also if a table has taken a detour. */
static bool land_rows(Publish *publish, const Receipt *receipt, PublishResult *result, GError **error)
{
    const TargetSession *session = publish->session;
    if (!staging_keep_winners(session, error))
        return false;

    /* Staging is described now, because a first load may rename it to become the user's table. */
    json_auto_t *source = replay_describe_source(session, error);
    if (!source)
        return false;

    exclusions_notice_unseen(session);
    if (!publish_tables(publish, receipt, result, error))
        return false;
    if (!check_staged_types(session, error))
        return false;
    if (!kept_staging_return(session, error))
        return false;
    if (!positions_write(session, error))
        return false;
    return receipt_write(session, result, source, error);
}

/* Lands a run that writes back, whose rows have all been sent by now. */
static bool close_write_back(const TargetSession *session, const Receipt *receipt, PublishResult *result,
                             GError **error)
{
    const TableLoad *load = target_first_load(session);
    TableCounts *counts = outbox_close(load, receipt->outbox, &result->wants_second_read, error);
    if (!counts)
        return false;
    g_ptr_array_add(result->tables, counts);
    result->deletes = policy_describe_deletes(load, route_removes_missing(load->route));

    if (!positions_write(session, error))
        return false;
    return receipt_write(session, result, json_get(receipt->outbox, "source"), error);
}

/* Locks the session's receipt. Settling a table set raises only the set's own token, so a table of one that has its own
 * transaction must pass that fence too. */
static Receipt *lock_receipts(const TargetSession *session, bool is_shared, GError **error)
{
    if (session->set && !is_shared) {
        g_autoptr(Receipt) of_set = receipt_lock(session->set, error);
        if (!of_set)
            return NULL;
    }
    return receipt_lock(session, error);
}

PublishResult *publish_in_transaction(Publish *publish, GError **error)
{
    const TargetSession *session = publish->session;
    const Collection *collection = session->run->collection;
    g_autoptr(Receipt) receipt = lock_receipts(session, publish->is_shared, error);
    if (!receipt)
        return NULL;
    if (receipt_is_for(receipt, session->run->staging_name))
        return g_steal_pointer(&receipt->counts);

    /* The result shares the session's notices, so that it has those that are added on the way. */
    g_autoptr(PublishResult) result = publish_result_new();
    json_replace(&result->notices, json_incref(session->notices));

    bool has_landed;
    if (collection_writes_back(collection))
        has_landed = close_write_back(session, receipt, result, error);
    else
        has_landed = land_rows(publish, receipt, result, error);

    if (!has_landed)
        return NULL;
    return g_steal_pointer(&result);
}

/* Adds and renames a table's columns, as DETOUR_ALTER asks. */
static bool alter_in_transaction(const TableLoad *load, GPtrArray *columns, GError **error)
{
    g_autoptr(Receipt) receipt = lock_receipts(load->session, false, error);
    if (!receipt)
        return false;
    if (!table_lock_all(load->session, error))
        return false;
    g_autoptr(Table) table = table_open(load, error);
    if (!table)
        return false;

    /* A table that only the user's `before` makes is not there now. The next try alters it in its own transaction. */
    if (!table->existed)
        return true;

    if (!alter_fit_columns(table, columns, error))
        return false;
    if (!table->record.exists)
        table->record.standing = policy_find_standing(table);
    return table_record_write(load, &table->record, error);
}

bool publish_follow_detour(const TableLoad *load, const Detour *detour, Names *altered_tables, GError **error)
{
    if (detour->kind == DETOUR_READ)
        return table_record_ask_for_read(load, detour->depth, detour->notice, detour->is_damaged, error);

    json_add_text(altered_tables, load->table);
    if (!publish_begin(load->session, error))
        return false;
    if (!alter_in_transaction(load, detour->columns, error))
        return false;
    return db_commit(load->db, error);
}

/* Tries the publishing transaction, and again after each DETOUR_ALTER. */
static PublishResult *try_until_done(Publish *publish, GError **error)
{
    TargetSession *session = publish->session;
    for (;;) {
        size_t lasting_notices = json_array_size(session->notices);
        publish->detour = (Detour){.kind = DETOUR_NONE};
        if (!publish_begin(session, error))
            return NULL;

        g_autoptr(PublishResult) result = publish_in_transaction(publish, error);
        if (publish->detour.kind == DETOUR_NONE) {
            breakpoint("publish.applied");
            if (!result || !db_commit(session->db, error))
                return NULL;
            return g_steal_pointer(&result);
        }

        /* A detour ends its try with an error, which is no failure. The try's notices are undone with it. */
        g_clear_error(error);
        while (json_array_size(session->notices) > lasting_notices)
            json_array_remove(session->notices, lasting_notices);
        G_GNUC_UNUSED g_autoptr(GPtrArray) columns = publish->detour.columns; /* only to be freed */
        if (!db_script(session->db, "ROLLBACK", error))
            return NULL;
        if (!publish_follow_detour(publish->load, &publish->detour, publish->altered_tables, error))
            return NULL;

        if (publish->detour.kind == DETOUR_READ) {
            PublishResult *replan = publish_result_new();
            replan->needs_new_plan = true;
            return replan;
        }
    }
}

static void analyze_tables(const TargetSession *session, const json_t *changed_rows)
{
    json_each_member (table, changed, changed_rows) {
        if (json_integer_value(changed) < LARGE_LOAD_ROWS)
            continue;

        g_autoptr(GError) problem = NULL;
        bool is_needed = false;
        db_get_flag(session->db, SQL_NEEDS_STATISTICS, DB_ARGS(table, changed), &is_needed, &problem);
        if (is_needed)
            target_exec(session, NULL, &problem, "ANALYZE (SKIP_LOCKED) {{name}}", "name", table);
        if (problem)
            log_debug("%s was not analyzed: %s", table, problem->message);
    }
}

void publish_finish(const TargetSession *session, const Publish *publish)
{
    analyze_tables(session, publish->changed_rows);
    not_null_set_pending(session->db, publish->pending_not_null);
}

bool publish_end_losing_attempts(const TargetSession *session, GError **error)
{
    return fence_end_older_sessions(&session->fence, "load", session->db, error);
}

PublishResult *publish_run(TargetSession *session, GError **error)
{
    g_auto(Publish) publish = publish_new(session);

    PublishResult *result = NULL;
    if (publish_end_losing_attempts(session, error))
        result = try_until_done(&publish, error);
    if (!result) {
        error_add_context(error, "publishing to %s", publish.load ? publish.load->label : "the target");
        return NULL;
    }

    if (!result->needs_new_plan)
        publish_finish(session, &publish);
    return result;
}

/* Enters the staged rows in the outbox, and notes in the receipt that this run has done so. */
static bool enter_rows(const TargetSession *session, const Receipt *receipt, const char *address, GError **error)
{
    if (!staging_keep_winners(session, error))
        return false;
    json_auto_t *source = replay_describe_source(session, error);
    if (!source)
        return false;
    if (!file_rows_list_files(session, error))
        return false;

    json_auto_t *outbox = outbox_fill(target_first_load(session), receipt->outbox, address, error);
    if (!outbox)
        return false;
    json_object_set_new(outbox, "load", json_string(session->run->staging_name));
    json_object_set(outbox, "source", source);

    if (!check_staged_types(session, error))
        return false;
    if (!scratch_tables_drop(session, error))
        return false;
    return receipt_write_outbox(session, outbox, error);
}

static PrepareResult *fill_outbox_in_transaction(const TargetSession *session, const char *address, GError **error)
{
    if (!publish_begin(session, error))
        return NULL;
    g_autoptr(Receipt) receipt = receipt_lock(session, error);
    if (!receipt)
        return NULL;

    bool is_filled = json_text_is(receipt->outbox, "load", session->run->staging_name);
    if (!is_filled && !enter_rows(session, receipt, address, error))
        return NULL;
    if (!outbox_address_check(target_first_load(session), address, error))
        return NULL;
    g_autoptr(PrepareResult) result = outbox_assign_batches(target_first_load(session), error);

    breakpoint("publish.applied");
    if (!result || !db_commit(session->db, error))
        return NULL;
    return g_steal_pointer(&result);
}

PrepareResult *publish_fill_outbox(TargetSession *session, const char *address, GError **error)
{
    PrepareResult *result = NULL;
    if (publish_end_losing_attempts(session, error))
        result = fill_outbox_in_transaction(session, address, error);

    if (!result)
        error_add_context(error, "publishing to %s", target_first_load(session)->label);
    return result;
}
