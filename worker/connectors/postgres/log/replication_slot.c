#include "worker/connectors/postgres/log/replication_slot.h"

#include "common/base/breakpoint.h"
#include "common/base/clock.h"
#include "common/db/sql.h"
#include "common/db/sqlstate.h"
#include "worker/connectors/postgres/log/log_position.h"
#include "worker/connectors/postgres/log/open_writers.h"
#include "worker/connectors/postgres/log/replication_slot.sql.h"

enum { POLL_MS = 2, RELEASE_WAIT_MS = 3000 };

const char REPLICATION_SLOT_NO_LIMIT_NOTICE[] =
    "The source has no max_slot_wal_keep_size, so the slot can fill its disk if the collection stops running. Set "
    "that parameter to what the disk can spare, as by: ALTER SYSTEM SET max_slot_wal_keep_size = '20GB'; SELECT "
    "pg_reload_conf();";

static const Member SLOT_MEMBERS[] = {
    {"name", MEMBER_TEXT(ReplicationSlot, name), .is_required = true},
    {"exists", MEMBER_FLAG(ReplicationSlot, exists)},
    {"is_usable", MEMBER_FLAG(ReplicationSlot, is_usable)},
    {"confirmed_lsn", MEMBER_TEXT(ReplicationSlot, confirmed_lsn)},
    {"user_pid", MEMBER_INTEGER(ReplicationSlot, user_pid)},
    {"held_bytes", MEMBER_INTEGER(ReplicationSlot, held_bytes)},
    {"pending_bytes", MEMBER_INTEGER(ReplicationSlot, pending_bytes)},
    {"database_id", MEMBER_TEXT(ReplicationSlot, database_id), .is_required = true},
    {"end_lsn", MEMBER_TEXT(ReplicationSlot, end_lsn), .is_required = true},
    {"limit_bytes", MEMBER_INTEGER(ReplicationSlot, limit_bytes)},
    {},
};
const Codec REPLICATION_SLOT_CODEC = {"a replication slot", sizeof(ReplicationSlot), SLOT_MEMBERS};

ReplicationSlot *replication_slot_describe(Db *db, const char *name, GError **error)
{
    json_auto_t *found = db_get_json(db, SQL_DESCRIBE_SLOT, DB_ARGS(name), error);
    if (!found)
        return NULL;
    return replication_slot_from_json(found, error);
}

ReplicationSlot *replication_slot_await_free(Db *db, const char *name, GError **error)
{
    int64_t deadline_ms = clock_now_ms() + RELEASE_WAIT_MS;
    for (;;) {
        ReplicationSlot *slot = replication_slot_describe(db, name, error);
        if (!slot || !slot->user_pid || clock_now_ms() > deadline_ms)
            return slot;

        replication_slot_free(slot);
        g_usleep(POLL_MS * G_TIME_SPAN_MILLISECOND);
    }
}

/* Turns the error of a function that works on a slot into one that says what to do. Returns false. */
static bool explain_refusal(GError **error)
{
    if (!error)
        return false;

    if (error_has_sqlstate(*error, SQLSTATE_INSUFFICIENT_PRIVILEGE)) {
        g_clear_error(error);
        return fail(error, ERROR_CONFIG, "the role may not use replication slots. tidemark check says how to allow it");
    }
    /* Someone has dropped the slot or moved it on since it was described. The next plan sees that, and mends it. */
    if (error_has_sqlstate(*error, SQLSTATE_UNDEFINED_OBJECT) ||
        error_has_sqlstate(*error, SQLSTATE_OBJECT_NOT_IN_PREREQUISITE_STATE))
        (*error)->code = ERROR_TRANSIENT;

    if (error_has_sqlstate(*error, SQLSTATE_OBJECT_IN_USE)) {
        g_autoptr(GError) cause = g_steal_pointer(error);
        return fail(error, ERROR_TRANSIENT, "%s. Nothing but this collection may read the slot", cause->message);
    }
    return false;
}

bool replication_slot_drop(Db *db, const ReplicationSlot *slot, GError **error)
{
    if (slot->exists && !db_exec(db, "SELECT pg_drop_replication_slot($1)", DB_ARGS(slot->name), error))
        return explain_refusal(error);
    return true;
}

bool replication_slot_create(Db *db, const ReplicationSlot *slot, int64_t timeout_ms, GError **error)
{
    if (!replication_slot_drop(db, slot, error))
        return false;

    g_autofree char *timeout = g_strdup_printf("%" G_GINT64_FORMAT, timeout_ms);
    g_autofree char *begin = sql_template(SQL_BEGIN_CREATING, "timeout_ms", timeout);
    if (!db_script(db, begin, error))
        return false;

    g_autoptr(GError) problem = NULL;
    if (db_exec(db, "SELECT pg_create_logical_replication_slot($1, 'pgoutput')", DB_ARGS(slot->name), &problem))
        return db_commit(db, error);

    if (!error_has_sqlstate(problem, SQLSTATE_QUERY_CANCELED)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return explain_refusal(error);
    }
    if (!db_script(db, "ROLLBACK", error))
        return false;
    return open_writers_blame_oldest(db, error);
}

bool replication_slot_advance(Db *db, const ReplicationSlot *slot, const char *lsn, GError **error)
{
    if (!slot->is_usable || lsn_parse(slot->confirmed_lsn) >= lsn_parse(lsn))
        return true;

    breakpoint("log.advancing");
    if (!db_exec(db, "SELECT pg_replication_slot_advance($1, $2)", DB_ARGS(slot->name, lsn), error))
        return explain_refusal(error);
    breakpoint("log.advanced");
    return true;
}
