#include "worker/connectors/postgres/log/log.h"

#include "common/base/breakpoint.h"
#include "worker/connectors/postgres/log/log.sql.h"
#include "worker/connectors/postgres/log/replication_slot.h"
#include "worker/connectors/postgres/log/slot_session.h"

/* On a busy server the next commit flushes the log, so a read waits this long for one before it commits by itself. */
enum { FLUSH_POLLS = 4, FLUSH_POLL_MS = 1 };

/* The server flushes a commit within a second by itself, and whatever else it has logged within 15. */
enum { PATIENT_FLUSH_POLLS = 1000, PATIENT_FLUSH_POLL_MS = 20 };

static const Member PLAN_MEMBERS[] = {
    {"from", MEMBER_STRUCT(LogPlan, from, LOG_POSITION_CODEC), .is_required = true},
    {"publication", MEMBER_TEXT(LogPlan, publication), .is_required = true},
    {"tables", MEMBER_NAMES(LogPlan, tables), .is_required = true, .is_never_null = true},
    {"tables_hash", MEMBER_TEXT(LogPlan, tables_hash), .is_required = true},
    {"begins_era", MEMBER_FLAG(LogPlan, begins_era)},
    {"cut", MEMBER_TEXT(LogPlan, cut_lsn)},
    {"time", MEMBER_TEXT(LogPlan, time)},
    {},
};
const Codec LOG_PLAN_CODEC = {"a plan for the log", sizeof(LogPlan), PLAN_MEMBERS};

Log *log_new(LogPlan *plan, GPtrArray *tables)
{
    Log *log = g_new(Log, 1);
    *log = (Log){
        .plan = plan,
        .tables = tables,
        .by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .landing = g_hash_table_new_full(g_direct_hash, g_direct_equal, NULL, (GDestroyNotify)json_decref),
    };

    list_each (LogTable, table, tables)
        if (log_table_is_followed(table))
            g_hash_table_insert(log->by_name, table->name, table);
    return log;
}

void log_free(Log *log)
{
    g_hash_table_unref(log->by_name);
    g_hash_table_unref(log->landing);
    g_clear_pointer(&log->changes, log_changes_free);
    g_ptr_array_unref(log->tables);
    log_plan_free(log->plan);
    g_free(log->snapshot);
    g_free(log);
}

Log *log_join(Db *db, const json_t *plan, GError **error)
{
    g_autoptr(LogPlan) decoded = log_plan_from_json(plan, error);
    if (!decoded)
        return NULL;
    GPtrArray *tables = log_tables_describe(db, decoded->tables, decoded->publication, error);
    if (!tables)
        return NULL;
    g_autoptr(Log) log = log_new(g_steal_pointer(&decoded), tables);

    /* The planner looked before the snapshot was taken, and this looks after, so the tables are the same in it. */
    g_autofree char *hash = log_tables_hash_all(tables);
    if (strcmp(hash, log->plan->tables_hash) != 0) {
        error_set(error, ERROR_STALE_PLAN, "a table or the publication has been altered during the run");
        return NULL;
    }

    json_auto_t *snapshot = db_get_json(db, "SELECT to_json(pg_current_snapshot()::text)", NULL, error);
    if (!snapshot)
        return NULL;
    log->snapshot = json_scalar_text(snapshot);
    return g_steal_pointer(&log);
}

static bool await_flush(Db *db, const char *lsn, int polls, int poll_ms, bool *is_flushed, GError **error)
{
    for (int i = 0; i < polls; i++) {
        if (!db_get_flag(db, SQL_IS_FLUSHED, DB_ARGS(lsn), is_flushed, error))
            return false;
        if (*is_flushed)
            return true;
        g_usleep((gulong)poll_ms * G_TIME_SPAN_MILLISECOND);
    }
    return true;
}

static bool commit_in_other_session(const ConnectorContext *source, GError **error)
{
    g_autoptr(Session) other = fence_connect(&source->fence, "read", json_text(source->connection, "url"), error);
    if (!other)
        return false;
    if (!db_script(other, SQL_FLUSH_LOG, error))
        return false;
    return db_commit(other, error);
}

/* Sees to it that the log is on disk up to `lsn`, since the server decodes only that part of it. A transaction that
 * does not wait for the disk is visible before then. */
static bool flush_up_to(const ConnectorContext *source, Db *db, const char *lsn, GError **error)
{
    bool is_flushed;
    if (!await_flush(db, lsn, FLUSH_POLLS, FLUSH_POLL_MS, &is_flushed, error))
        return false;
    g_autoptr(GError) problem = NULL;
    if (is_flushed || commit_in_other_session(source, &problem))
        return true;

    /* The source has no room for a second session. Another attempt would have a later bound, and fare no better. */
    if (error_is(problem, ERROR_BUSY)) {
        if (!await_flush(db, lsn, PATIENT_FLUSH_POLLS, PATIENT_FLUSH_POLL_MS, &is_flushed, error))
            return false;
        if (is_flushed)
            return true;
    }
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

static bool read_changes(Log *log, const ConnectorContext *source, Db *db, GError **error)
{
    const LogPlan *plan = log->plan;
    json_auto_t *bound = plan->cut_lsn ? json_string(plan->cut_lsn) : db_get_json(db, SQL_FIND_BOUND, NULL, error);
    if (!bound)
        return false;
    if (!flush_up_to(source, db, json_string_value(bound), error))
        return false;

    /* An earlier attempt at the batch may have been killed while it read the slot. */
    g_autoptr(ReplicationSlot) slot = replication_slot_await_free(db, plan->from->slot, error);
    if (!slot)
        return false;

    LogRange range = {
        .from = plan->from,
        .publication = plan->publication,
        .snapshot = log->snapshot,
        .bound = lsn_parse(json_string_value(bound)),
        .is_cut = plan->cut_lsn != NULL,
    };

    /* The read may change a setting for the length of its transaction. */
    g_autoptr(Session) apart = slot_session_open(source, db);
    if (apart && !db_script(apart, "BEGIN", error))
        return false;

    breakpoint("log.reading");
    log->changes = log_changes_read(apart ?: db, &range, log->tables, error);
    breakpoint("log.read");
    return log->changes != NULL;
}

bool log_read(Log *log, const ConnectorContext *source, Db *db, GError **error)
{
    if (!log->plan->begins_era && !read_changes(log, source, db, error))
        return fail_while(error, "reading the log of %s", source->name);
    return true;
}

const LogTable *log_find_table(const Log *log, const char *name)
{
    if (!log || !name)
        return NULL;
    return g_hash_table_lookup(log->by_name, name);
}

const TableChanges *log_find_changes(const Log *log, const LogTable *table)
{
    return log->changes ? log_changes_of(log->changes, table) : NULL;
}

void log_note_landing(Log *log, const LogTable *table, const json_t *known)
{
    g_hash_table_insert(log->landing, (void *)table, json_incref((json_t *)known));
}

const json_t *log_find_known(const Log *log, const LogTable *table)
{
    return g_hash_table_lookup(log->landing, table);
}

bool log_has_missed(const Log *log, const LogTable *table)
{
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, table->id);
    return json_has_text(log->plan->from->missed_tables, id);
}

bool log_require_snapshot(const Log *log, GError **error)
{
    if (log && log->plan->cut_lsn)
        return fail(error, ERROR_STALE_PLAN, "some rows must be read from the table, so the backlog cannot be cut");
    return true;
}

const char *log_landed_snapshot(const Log *log)
{
    return log->plan->cut_lsn ? log->plan->from->snapshot : log->snapshot;
}

/* Brings LogPosition.missed_tables up to date. */
static void note_missed_tables(const Log *log, Names *missed)
{
    if (log->changes)
        log_changes_list_others(log->changes, missed);

    list_each (const LogTable, table, log->tables) {
        g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, table->id);
        if (g_hash_table_contains(log->landing, table))
            json_remove_text(missed, id);
        else if (log_find_changes(log, table))
            json_add_text(missed, id);
    }
}

static bool lands_logged_changes(const Log *log)
{
    list_each (const LogTable, table, log->tables)
        if (g_hash_table_contains(log->landing, table) && log_find_changes(log, table))
            return true;
    return false;
}

void log_conclude(const Log *log, Accumulator *accumulator)
{
    g_autoptr(LogPosition) reached = log_position_copy(log->plan->from);
    g_free(reached->snapshot);
    reached->snapshot = g_strdup(log_landed_snapshot(log));
    note_missed_tables(log, reached->missed_tables);
    reached->was_quiet = !reached->has_polled_tables && !lands_logged_changes(log);

    /* If the slot has not been read, the LSN stays, and the snapshot alone says what this run has added. */
    if (log->changes) {
        g_free(reached->lsn);
        reached->lsn = lsn_format(log_changes_end(log->changes));
    }

    json_object_set_new(accumulator->state, "log", log_position_to_json(reached));
    if (log->plan->cut_lsn)
        accumulator->has_more = true;
}
