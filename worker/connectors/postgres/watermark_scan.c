/* Three kinds of JSON object are used here, each as a map:
 *
 *   transactions  {virtual id of an open transaction: whether it is prepared}
 *   positions     {watermark field: value}. A field that is absent has no lower limit
 *   floors        {virtual id of an open transaction: the positions that its rows cannot be below} */
#include "worker/connectors/postgres/watermark_scan.h"

#include "common/base/clock.h"
#include "common/db/sql.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/postgres/watermark_field.h"
#include "worker/connectors/postgres/watermark_scan.sql.h"

enum {
    SHORT_TRANSACTION_MS = 250, /* how long to wait for open transactions to end */
    POLL_INTERVAL_MS = 25,
};

/* Stands for the transactions that have ended between a set's snapshot and the listing of the open ones. It gets a
 * floor as an open one does, and the next run reads back to that. */
static const char ENDED_MEANWHILE[] = "ended meanwhile";

/* Returns the transactions that are open now, as a new object. */
static json_t *list_open_transactions(Db *db, GError **error)
{
    /* Otherwise pg_stat_activity would go on showing what it first showed in our transaction. */
    if (!db_exec(db, "SELECT pg_stat_clear_snapshot()", NULL, error))
        return NULL;
    return db_get_json(db, SQL_LIST_OPEN_TRANSACTIONS, NULL, error);
}

/* Whether any of the transactions `awaited` is among those that are `open`, and has no floor. One that has a floor was
 * open during the last run too, and is unlikely to end soon. */
static bool is_worth_waiting(const json_t *awaited, const json_t *open, const json_t *floors)
{
    json_each_member (id, is_prepared, awaited) {
        if (json_get(open, id) && !json_get(floors, id))
            return true;
    }
    return false;
}

/* Waits briefly for the transactions that are open now to end, and returns those that are open after that.
 *
 * Most transactions are short, and each one that ends now saves the next run from reading back to its floor. */
static json_t *wait_for_short_transactions(Db *db, const json_t *floors, GError **error)
{
    json_auto_t *awaited = list_open_transactions(db, error);
    if (!awaited)
        return NULL;

    json_auto_t *open = json_incref(awaited);
    int64_t deadline_ms = clock_now_ms() + SHORT_TRANSACTION_MS;
    while (clock_now_ms() < deadline_ms && is_worth_waiting(awaited, open, floors)) {
        g_usleep(POLL_INTERVAL_MS * G_TIME_SPAN_MILLISECOND);
        json_replace(&open, list_open_transactions(db, error));
        if (!open)
            return NULL;
    }
    return g_steal_pointer(&open);
}

/* Returns a new copy of the checkpoint's positions, which is empty if it has none. */
static json_t *copy_positions(const PostgresCheckpoint *checkpoint)
{
    if (!checkpoint->positions)
        return json_object();
    return json_deep_copy(checkpoint->positions);
}

/* Lowers each of the watermark `fields` in `positions` to its value in `floor`. */
static void lower_to_floor(json_t *positions, const json_t *floor, const json_t *fields)
{
    json_each (name, fields) {
        const char *field = json_string_value(name);
        g_autofree char *position = json_scalar_text(json_get(positions, field));
        g_autofree char *lowest = json_scalar_text(json_get(floor, field));

        /* A floor lacks a field if its transaction was open before the field had any position. */
        if (!lowest)
            json_object_del(positions, field);
        else if (position && watermark_compare(lowest, position) < 0)
            json_object_set(positions, field, json_get(floor, field));
    }
}

/* Returns the positions from which this run reads, as a new object: the checkpoint's, lowered to the floor of each
 * transaction that is no longer among those that are `open`. */
static json_t *find_start(const PostgresCheckpoint *checkpoint, const json_t *open, const json_t *fields)
{
    json_t *start = copy_positions(checkpoint);
    json_each_member (id, floor, checkpoint->floors) {
        if (!json_get(open, id))
            lower_to_floor(start, floor, fields);
    }
    return start;
}

/* Returns the floors for the next run, as a new object. `open_before` and `open_after` are the transactions that were
 * open before and after the snapshot was taken, and `start` is from find_start().
 *
 * PREPARE TRANSACTION gives a transaction a new id, so a prepared one that seems new may be any of those that seem to
 * have ended. Its floor is therefore `start`, the lowest of theirs. */
static json_t *assign_floors(const PostgresCheckpoint *checkpoint, const json_t *open_before, const json_t *open_after,
                             json_t *start)
{
    json_auto_t *last_positions = copy_positions(checkpoint);
    json_t *floors = json_object();

    json_each_member (id, is_prepared, open_before) {
        json_t *known_floor = json_get(checkpoint->floors, id);
        if (known_floor)
            json_object_set(floors, id, known_floor);
        else if (json_is_true(is_prepared))
            json_object_set(floors, id, start);
        else
            json_object_set(floors, id, last_positions);
    }

    /* A transaction that is only in the second list began after the run's bounds were fixed, and needs no floor,
     * unless it is an older one that has just been prepared. */
    json_each_member (id, is_prepared, open_after) {
        if (json_is_true(is_prepared) && !json_get(floors, id))
            json_object_set(floors, id, start);
    }
    return floors;
}

/* Sets `*lookback` to how far before its start a run reads. */
static bool choose_lookback(const Relation *relation, Lookback *lookback, GError **error)
{
    if (!lookback_parse(relation->settings.lookback, lookback, error))
        return false;

    /* A primary hides no transaction from us, so by default a counter needs no lookback there. */
    if (!relation->settings.lookback && !relation->server->is_standby)
        lookback->count = 0;
    return true;
}

json_t *watermark_scan_list_missed(Db *db, const SourceSnapshot *snapshot, GError **error)
{
    json_auto_t *open = list_open_transactions(db, error);
    if (!open)
        return NULL;

    bool is_quiet;
    if (!db_get_flag(db, "SELECT pg_current_snapshot()::text = $1", DB_ARGS(snapshot->text), &is_quiet, error))
        return NULL;
    if (!is_quiet)
        json_object_set_new(open, ENDED_MEANWHILE, json_false());
    return g_steal_pointer(&open);
}

/* Takes the run's snapshot. A transaction may end meanwhile, so they are listed on both sides of that.
 *
 * A table of a set has the snapshot of the set, which was taken before the table's bounds were fixed. So each
 * transaction that it has missed needs a floor. If the set has not listed them, ENDED_MEANWHILE stands for any that
 * have ended by now. */
static bool take_snapshot(const Relation *relation, const PostgresCheckpoint *checkpoint, SourceSnapshot *snapshot,
                          json_t **open_before, json_t **open_after, GError **error)
{
    const SetSession *set = relation->set;
    if (!set)
        *open_before = wait_for_short_transactions(relation->db, checkpoint->floors, error);
    else if (set->open)
        *open_before = json_copy(set->open);
    else
        *open_before = list_open_transactions(relation->db, error);
    if (!*open_before || !relation_take_snapshot(relation, snapshot, error))
        return false;

    if (!set) {
        *open_after = list_open_transactions(relation->db, error);
        return *open_after != NULL;
    }

    if (!set->open)
        json_object_set_new(*open_before, ENDED_MEANWHILE, json_false());
    *open_after = json_copy(*open_before);
    json_object_del(*open_after, ENDED_MEANWHILE);
    return true;
}

char *watermark_scan_plan(const Relation *relation, const PostgresCheckpoint *checkpoint, const json_t *attached,
                          Plan *plan, SourceSnapshot *snapshot, GError **error)
{
    json_auto_t *open_before = NULL;
    json_auto_t *open_after = NULL;
    if (!take_snapshot(relation, checkpoint, snapshot, &open_before, &open_after, error))
        return NULL;

    json_auto_t *start = find_start(checkpoint, open_after, relation->settings.watermarks);
    json_t *floors = assign_floors(checkpoint, open_before, open_after, start);
    json_object_set_new(plan->accumulator->state, "open", floors);

    /* The last run's ENDED_MEANWHILE is seen by now, so its floor is not passed on. Those of other transactions are. */
    if (json_get(open_before, ENDED_MEANWHILE))
        json_object_set_new(floors, ENDED_MEANWHILE,
                            find_start(checkpoint, open_before, relation->settings.watermarks));

    Lookback lookback;
    if (!choose_lookback(relation, &lookback, error))
        return NULL;
    g_autofree char *from_start = watermark_field_build_filter(relation, start, lookback);
    GString *filter = g_string_new(from_start);

    /* A partition that has been attached brings rows whose watermarks may be of any age. */
    if (checkpoint->exists && json_array_size(attached) > 0) {
        g_autofree char *ids = json_join(attached, ",");
        sql_append(filter, " OR ", "tableoid = ANY ('{%s}'::oid[])", ids);
    }

    /* A row that is backdated, or whose key alone changes, does not pass this filter. */
    plan->traits.may_miss_late_rows = true;
    return g_string_free(filter, false);
}
