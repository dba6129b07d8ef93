#include "worker/connectors/postgres/set.h"

#include "common/config/set_overrides.h"
#include "common/db/sql.h"
#include "worker/connectors/postgres/history.h"
#include "worker/connectors/postgres/log/log_setup.h"
#include "worker/connectors/postgres/set.sql.h"
#include "worker/connectors/postgres/set_session.h"
#include "worker/connectors/postgres/watermark_scan.h"

json_t *postgres_discover(ConnectorContext *source, GError **error)
{
    g_autoptr(Session) db = relation_connect(source, error);
    if (!db)
        return NULL;
    return db_get_json(db, SQL_DISCOVER, DB_NO_ARGS, error);
}

/* Sees to it that the set has a mark from this life of the server, and gives it to the batches. One mark serves all
 * tables, since each costs 32 transactions. */
static bool share_mark(const ConnectorContext *set, Db *db, const Server *server, Plan *plan, GError **error)
{
    if (!plan->is_incremental)
        return true;

    /* A crash may have lost the last mark. */
    PostgresCheckpoint checkpoint = postgres_checkpoint_from_json(set->checkpoint);
    if (g_strcmp0(checkpoint.life.recovered, server->recovered) != 0)
        checkpoint = (PostgresCheckpoint){.exists = false};

    json_t *state = plan->accumulator->state;
    json_object_set_new(state, "server", server_life_to_json(server_life(server)));
    json_object_set(state, "mark", (json_t *)checkpoint.mark.json ?: json_null());
    if (history_needs_mark(set, server, &checkpoint) && !history_leave_mark(db, plan->accumulator, error))
        return fail_while(error, "marking the history of %s", set->name);

    json_object_set(plan->context, "mark", json_object_get(state, "mark"));
    return true;
}

/* Whether any table may be followed by `scan: watermark`. One whose watermark is xmin or the log never is. */
static bool may_scan_by_watermark(const ConnectorContext *set)
{
    json_auto_t *watermarks = set_overrides_collect(set->settings, "watermark");
    json_remove_text(watermarks, "xmin");
    if (set_overrides_may_follow_log(set->settings))
        json_remove_text(watermarks, "log");
    return json_array_size(watermarks) > 0;
}

/* Exports the snapshot in which all batches will read, and gives them what they must know of it. */
static bool share_snapshot(const ConnectorContext *set, Db *db, Plan *plan, GError **error)
{
    if (!db_script(db, SQL_BEGIN_HOLDING, error))
        return false;

    SourceSnapshot snapshot = {0};
    if (!snapshot_take(db, &snapshot, error))
        return false;
    json_object_set_new(plan->context, "snapshot", json_pack("{ss ss}", "id", snapshot.id, "text", snapshot.text));

    json_t *missed = may_scan_by_watermark(set) ? watermark_scan_list_missed(db, &snapshot, error) : json_null();
    snapshot_clear(&snapshot);
    if (!missed)
        return false;

    json_object_set_new(plan->context, "open", missed);
    plan->needs_snapshot_holder = true;
    return true;
}

bool postgres_set_prepare_log(ConnectorContext *set, const Names *tables, Plan *plan, GError **error)
{
    g_autoptr(Log) log = NULL;
    if (!log_setup_prepare(set, tables, plan, &log, error))
        return false;

    /* The slot is read once for all tables. Their position is put into the checkpoint by the batch that reads it. */
    plan->needs_one_batch = log && !log->plan->begins_era;
    json_object_set_new(plan->accumulator->state, "log", json_null());
    return true;
}

json_t *postgres_set_open(ConnectorContext *set, Plan *plan, GError **error)
{
    g_autoptr(Session) db = relation_connect(set, error);
    if (!db)
        return NULL;
    if (!fence_end_older_sessions(&set->fence, "read", db, error))
        return NULL;
    g_autoptr(Server) server = server_describe(db, error);
    if (!server)
        return NULL;
    if (!share_mark(set, db, server, plan, error))
        return NULL;

    /* A standby exports no snapshot. The tables are listed after it is taken, so that none that it has is missed. */
    bool can_hold = !server->is_standby && !set->has_one_session;
    if (can_hold && !share_snapshot(set, db, plan, error))
        return NULL;
    json_t *tables = db_get_json(db, SQL_DISCOVER, DB_NO_ARGS, error);

    if (tables && can_hold) {
        set->state = g_steal_pointer(&db);
        set->free_state = (GDestroyNotify)session_release;
    }
    return tables;
}

static void set_session_free(void *data)
{
    SetSession *session = data;
    session_release(session->db);
    g_clear_pointer(&session->server, server_free);
    snapshot_clear(&session->snapshot);
    json_decref(session->open);
    g_clear_pointer(&session->log, log_free);
    g_free(session);
}

/* Begins the batch's transaction in the snapshot `shared`, which is {id, text}. */
static bool import_snapshot(SetSession *session, const json_t *shared, GError **error)
{
    session->snapshot = (SourceSnapshot){
        .id = g_strdup(json_text(shared, "id")),
        .text = g_strdup(json_text(shared, "text")),
    };
    g_autofree char *id = sql_quote_literal(session->snapshot.id);
    g_autofree char *import = g_strdup_printf("SET TRANSACTION SNAPSHOT %s;", id);
    g_autofree char *sql = sql_template(SQL_BEGIN_BATCH, "import_snapshot", import);

    g_autoptr(GError) problem = NULL;
    if (db_script(session->db, sql, &problem))
        return true;
    if (!db_is_lost(session->db) && !error_is(problem, ERROR_BUSY))
        return fail(error, ERROR_STALE_PLAN, "the session that held its snapshot has ended: %s", problem->message);

    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

/* Begins the transaction of the one batch that reads all tables, in a snapshot of its own. */
static bool take_own_snapshot(SetSession *session, GError **error)
{
    g_autofree char *sql = sql_template(SQL_BEGIN_BATCH, "import_snapshot", "");
    if (!db_script(session->db, sql, error))
        return false;

    json_auto_t *text = db_get_json(session->db, "SELECT to_json(pg_current_snapshot()::text)", NULL, error);
    if (!text)
        return false;
    session->snapshot.text = json_scalar_text(text);
    return true;
}

bool postgres_set_join(ConnectorContext *set, const json_t *context, GError **error)
{
    Session *db = relation_connect(set, error);
    if (!db)
        return false;

    SetSession *session = g_new(SetSession, 1);
    *session = (SetSession){
        .db = db,
        .mark = json_get(context, "mark"),
        .open = json_incref(json_get(context, "open")),
        .is_unused = true,
        .log_plan = json_get(context, "log"),
    };
    set->state = session;
    set->free_state = set_session_free;

    session->server = server_describe(db, error);
    if (!session->server)
        return fail_while(error, "identifying the server of %s", set->name);

    const json_t *shared = json_get(context, "snapshot");
    bool has_begun = shared ? import_snapshot(session, shared, error) : take_own_snapshot(session, error);
    if (!has_begun)
        return fail_while(error, "joining the read of %s", set->name);
    return true;
}

bool postgres_set_conclude(ConnectorContext *set, Accumulator *accumulator, GError **error)
{
    /* If all tables are paused, no survey has read the log. */
    if (!set_session_read_log(set, error))
        return false;

    const SetSession *session = set->state;
    if (session->log)
        log_conclude(session->log, accumulator);
    return true;
}
