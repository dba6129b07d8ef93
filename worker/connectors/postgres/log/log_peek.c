#include "worker/connectors/postgres/log/log_peek.h"

#include "common/base/clock.h"
#include "worker/connectors/postgres/log/log_peek.sql.h"
#include "worker/connectors/postgres/log/log_position.h"
#include "worker/connectors/postgres/log/replication_slot.h"
#include "worker/connectors/postgres/log/slot_session.h"
#include "worker/connectors/postgres/relation.h"

enum {
    PAUSE_MS = 20, /* between the server's looks at the end of its log */

    /* Once the log has grown, a run is due after this long even if the slot has nothing. */
    MAX_IDLE_MS = 30 * 1000,
    MAX_POLLED_IDLE_MS = 5 * 1000, /* if some table is polled */

    /* If it has not grown, a continuous run is due after this long. */
    MAX_STILL_MS = 5 * MINUTE_MS,

    /* It is due at once if the log has grown by this much, since each look would have to decode all that again. */
    MAX_UNREAD_BYTES = 16 * 1024 * 1024,
};

/* Returns a newly allocated marker that starts a run. `lsn` is the checkpoint's.
 *
 * A continuous schedule backs off after a failure by itself, so its marker is always new. Under on_arrival, a run that
 * has failed and left the checkpoint where it was must not be followed by another at each look. */
static char *ask_for_run(const char *lsn, const Peek *look)
{
    int64_t time = g_get_real_time();
    if (!look->is_continuous)
        time /= G_TIME_SPAN_MINUTE;
    return g_strdup_printf("%s %" G_GINT64_FORMAT, lsn, time);
}

/* Waits for as long as `look` allows until the log no longer ends at `known_lsn`. Returns its end, newly allocated. */
static char *await_growth(Db *db, const char *known_lsn, Peek *look, GError **error)
{
    int64_t began_ms = clock_now_ms();
    int64_t pauses = look->patience_ms / PAUSE_MS;
    json_auto_t *end = db_get_json(db, SQL_AWAIT_GROWTH, DB_ARGS(known_lsn, pauses, PAUSE_MS), error);
    if (!end)
        return NULL;

    /* A look that may wait is followed by the next at once, since that one will wait in its turn. */
    if (pauses > 0) {
        look->waited_ms = clock_now_ms() - began_ms;
        look->wait_ms = 0;
    }
    return json_scalar_text(end);
}

/* Whether a run is due whatever the slot has, if the log ends at `end_lsn`. */
static bool is_run_overdue(const LogPosition *position, const char *end_lsn, const Peek *look)
{
    uint64_t landed = lsn_parse(position->lsn);
    uint64_t end = lsn_parse(end_lsn);
    if (end == landed)
        return look->is_continuous && look->idle_ms >= MAX_STILL_MS;

    int64_t max_idle_ms = position->has_polled_tables ? MAX_POLLED_IDLE_MS : MAX_IDLE_MS;
    return look->idle_ms >= max_idle_ms || end > landed + MAX_UNREAD_BYTES;
}

/* Sets `*has_changes` unless the slot shows that no table has changed between `position` and `end_lsn`. Those whose
 * changes runs pass over do not count. An owner's publication may even have the tables that each run writes. */
static bool find_changes(const ConnectorContext *source, Db *db, const LogPosition *position, const char *end_lsn,
                         bool *has_changes, GError **error)
{
    g_autoptr(ReplicationSlot) slot = replication_slot_await_free(db, position->slot, error);
    if (!slot)
        return false;

    /* It takes a run to deal with a slot that has been lost or moved. */
    *has_changes = true;
    if (!slot->is_usable || lsn_parse(slot->confirmed_lsn) > lsn_parse(position->lsn))
        return true;

    /* If the last run's clean-up has not moved the slot, it still has the changes which that run has landed. */
    if (!replication_slot_advance(db, slot, position->lsn, error))
        return false;

    const char *publication = postgres_settings_from_json(source->settings).publication ?: position->slot;
    const DbArg *args = DB_ARGS(position->slot, end_lsn, publication, position->missed_tables);
    return db_get_flag(db, SQL_HAS_CHANGES, args, has_changes, error);
}

char *log_peek(ConnectorContext *source, Peek *look, GError **error)
{
    /* There is no position before the first run, or if all tables are polled. */
    g_autoptr(LogPosition) position = log_position_from_json(json_get(source->checkpoint, "log"), NULL);
    if (!position) {
        look->is_blind = true;
        look->wait_ms = SECOND_MS;
        return look->idle_ms >= MAX_POLLED_IDLE_MS ? ask_for_run("", look) : g_strdup("");
    }

    g_autoptr(Session) db = relation_connect(source, error);
    if (!db)
        return NULL;

    /* The memo is the LSN up to which an earlier look has found nothing. */
    const char *known_lsn = look->last_memo ?: position->lsn;
    look->memo = await_growth(db, known_lsn, look, error);
    if (!look->memo)
        return NULL;

    const char *end_lsn = look->memo;
    if (is_run_overdue(position, end_lsn, look))
        return ask_for_run(position->lsn, look);
    look->is_blind = position->has_polled_tables && lsn_parse(end_lsn) != lsn_parse(position->lsn);
    if (lsn_parse(end_lsn) == lsn_parse(known_lsn))
        return g_strdup("");

    g_autoptr(Session) apart = slot_session_open(source, db);
    bool has_changes;
    if (!find_changes(source, apart ?: db, position, end_lsn, &has_changes, error))
        return NULL;
    if (has_changes)
        return ask_for_run(position->lsn, look);

    /* Others may be writing all the time, and the next look would then not wait at all. */
    look->wait_ms = MAX(look->wait_ms, PAUSE_MS - look->waited_ms);
    return g_strdup("");
}
