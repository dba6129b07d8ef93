/* `watermark > checkpoint` loses rows: a transaction stamps its rows when it writes them, and may
 * commit long after a later stamp has been read. There are two ways round that.
 *
 * A table has xmin. The checkpoint keeps each run's snapshot, and the next run reads the rows written
 * by any transaction that this snapshot could not see. Stamps do not come into it, so NULL, future
 * and backdated ones are all found. The price is a scan of the table.
 *
 * A view has only its watermark. There we list the transactions that are open during a run. Each has
 * a floor: the checkpoint from before it was first seen, which its stamps cannot be below. When it has
 * ended, the next run starts from that floor. This cannot see stamps that an application made up, so
 * the lookback applies on top. */
#include "worker/connectors/postgres/changes.h"

#include "common/base/clock.h"
#include "common/base/watermark.h"
#include "common/db/sql.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/postgres/changes.sql.h"
#include "worker/connectors/postgres/definition.h"
#include "worker/connectors/postgres/history.h"

enum { GRACE_MS = 250, GRACE_POLL_MS = 25 };

/* For each type of time, what the source's clock says. A time with no zone may be in any: with xmin
 * the bound only keeps the checkpoint sane, but a scan must not pass the earliest zone on Earth. */
static const struct {
    const char *type;
    const char *latest, *earliest;
} CLOCKS[] = {
    {"timestamp with time zone", "clock_timestamp()", "clock_timestamp()"},
    {"timestamp without time zone", "clock_timestamp() + interval '14h'", "clock_timestamp() - interval '12h'"},
    {"date", "clock_timestamp() + interval '14h'", "clock_timestamp() - interval '12h'"},
};

typedef struct {
    const Relation *relation;
    Plan *plan;
    const json_t *fields;
    const json_t *checkpoint; /* NULL if there is none, or it no longer fits */
    bool by_xmin;
    json_t *attached; /* from definition_check() */
} Changes;

static const char *clock_for(const char *type, bool by_xmin)
{
    for (size_t i = 0; i < G_N_ELEMENTS(CLOCKS); i++)
        if (g_strcmp0(CLOCKS[i].type, type) == 0)
            return by_xmin ? CLOCKS[i].latest : CLOCKS[i].earliest;
    return NULL;
}

static json_t *find_extreme(const Relation *relation, const char *field, const char *filter, const char *direction,
                            GError **error)
{
    g_autofree char *column = sql_quote_ident(field);
    g_autofree char *sql =
        sql_template(SQL_LOWEST, "column", column, "from", relation->from, "filter", filter, "direction", direction);
    return db_get_json(relation->db, sql, NULL, error);
}

static int64_t guess_epoch_scale(const Changes *changes, const char *value)
{
    bool counts = json_text_is(json_get(changes->relation->source->settings, "window"), "format", "number");
    return value && !counts ? watermark_guess_epoch_scale(value) : 0;
}

/* One stamp in the future must not hide all that follow. If it is a counter after all, rows are only read again. */
static json_t *find_highest_number(const Changes *changes, const char *field, GError **error)
{
    json_auto_t *highest = find_extreme(changes->relation, field, "true", "DESC", error);
    int64_t scale = guess_epoch_scale(changes, json_string_value(highest));
    if (!scale)
        return g_steal_pointer(&highest);
    json_t *now = db_get_json(changes->relation->db, SQL_EPOCH_NOW, DB_ARGS(scale), error);
    if (!now || watermark_compare(json_string_value(highest), json_string_value(now)) > 0) {
        json_array_append_new(changes->plan->notices,
                              json_sprintf("The highest %s looks like a Unix time in the future, so the checkpoint was "
                                           "kept at the present. If it is a counter, set window.format: number.",
                                           field));
        return now;
    }
    json_decref(now);
    return g_steal_pointer(&highest);
}

/* Returns the bound as a string, or null if the field has none. */
static json_t *find_bound(const Changes *changes, const char *field, GError **error)
{
    const char *type = json_text(changes->relation->columns, field);
    const char *clock = clock_for(type, changes->by_xmin);
    if (clock) {
        g_autofree char *sql = g_strdup_printf("SELECT to_json((%s)::%s::text)", clock, type);
        return db_get_json(changes->relation->db, sql, NULL, error);
    }
    if (changes->by_xmin)
        return json_null();
    if (type && g_strv_contains(SETTING_CHOICES("smallint", "integer", "bigint", "numeric"), type))
        return find_highest_number(changes, field, error);
    if (type)
        error_set_setting(error, "watermark", "names \"%s\", which is %s. Cast it to a time or a number, in a query",
                          field, type);
    else
        error_set_setting(error, "watermark", "is xmin, which needs a table that this role may read whole");
    return NULL;
}

static bool fix_bounds(const Changes *changes, GError **error)
{
    json_t *expressions = json_array();
    json_object_set_new(changes->plan->context, "watermarks", expressions);
    json_each (item, changes->fields) {
        const char *field = json_string_value(item);
        json_auto_t *bound = find_bound(changes, field, error);
        if (!bound)
            return false;
        accumulator_lower_bound(changes->plan->accumulator, field, json_string_value(bound));
        /* A scan may not move a checkpoint that it has no bound for, as when the source was empty. */
        bool folded = changes->by_xmin ? json_get(changes->relation->columns, field) != NULL : json_is_string(bound);
        g_autofree char *column = sql_quote_ident(field);
        json_array_append_new(expressions, json_sprintf("%s::text", folded ? column : "NULL"));
    }
    return true;
}

static json_t *take_snapshot(const Changes *changes, GError **error)
{
    json_t *snapshot = db_get_json(changes->relation->db, SQL_TAKE_SNAPSHOT, NULL, error);
    if (json_get(snapshot, "id"))
        json_object_set_new(
            changes->plan->context, "snapshot",
            json_pack("{sO sO}", "id", json_get(snapshot, "id"), "holder", json_get(snapshot, "holder")));
    return snapshot;
}

/* Adds to `filter` the rows at or after each field's value in `positions`, less the lookback. With a
 * field that has no position, that is all of them. */
static void add_rows_from(const Changes *changes, GString *filter, const json_t *positions, Lookback lookback)
{
    json_each (item, changes->fields) {
        const char *type = json_text(changes->relation->columns, json_string_value(item));
        g_autofree char *position = json_scalar_text(json_get(positions, json_string_value(item)));
        if (!position || !type) {
            g_string_assign(filter, "true");
            return;
        }
        g_autofree char *column = sql_quote_ident(json_string_value(item));
        g_autofree char *literal = sql_quote_literal(position);
        int64_t count = lookback_count(lookback, guess_epoch_scale(changes, position));
        g_autofree char *start =
            clock_for(type, false) ? g_strdup_printf("(%s::%s - interval '%" G_GINT64_FORMAT " ms')::%s", literal, type,
                                                     lookback.duration_ms, type)
            : count                ? g_strdup_printf("%s::%s - %" G_GINT64_FORMAT "::bigint", literal, type, count)
                                   : g_strdup(literal);
        sql_append(filter, " OR ", "%s >= %s OR %s IS NULL", column, start, column);
    }
}

static bool add_rows_written_since(const Changes *changes, GString *filter, const char *previous, GError **error)
{
    const Relation *relation = changes->relation;
    g_autofree char *snapshot = sql_quote_literal(previous);
    g_autofree char *floor = sql_template(SQL_FLOOR, "previous", snapshot);
    g_autofree char *written = sql_template(SQL_WRITTEN_SINCE, "floor", floor);
    g_string_assign(filter, written);

    /* An attached partition brings rows that are new here, and old by their xmin. */
    if (json_array_size(relation->partitions)) {
        g_autofree char *sql = sql_template(SQL_FIND_NEW_PARTITIONS, "written_since", written);
        const json_t *known = json_get(changes->checkpoint, "partitions");
        json_auto_t *ids = db_get_json(relation->db, sql, DB_ARGS(relation->partitions, known), error);
        if (!ids)
            return false;
        if (json_is_string(ids))
            sql_append(filter, " OR ", "tableoid = ANY ('%s'::oid[])", json_string_value(ids));
    }

    /* So that a checkpoint whose watermark has been set back has its effect. */
    json_each_member (field, value, json_get(changes->checkpoint, "watermark")) {
        g_autofree char *column = sql_quote_ident(field);
        g_autofree char *position = json_scalar_text(value);
        g_autofree char *literal = sql_quote_literal(position ?: "");
        sql_append(filter, " OR ", "%s > %s", column, literal);
    }
    return true;
}

/* With no key, the target tells new rows from old by counting equal ones, and must be shown them all.
 * Equal rows have equal watermarks, so the filter is widened to a whole range of watermarks. */
static bool widen_to_range(const Changes *changes, GString *filter, GError **error)
{
    const char *field = json_string_value(json_array_get(changes->fields, 0));
    if (!json_get(changes->relation->columns, field)) {
        g_string_assign(filter, "true");
        return true;
    }
    json_auto_t *lowest = find_extreme(changes->relation, field, filter->str, "ASC", error);
    g_autofree char *column = sql_quote_ident(field);
    g_string_printf(filter, "%s IS NULL", column);
    if (json_is_string(lowest)) {
        g_autofree char *literal = sql_quote_literal(json_string_value(lowest));
        sql_append(filter, " OR ", "%s >= %s", column, literal);
    }
    return lowest != NULL;
}

static bool filter_by_xmin(const Changes *changes, GString *filter, GError **error)
{
    const Relation *relation = changes->relation;
    json_auto_t *snapshot = take_snapshot(changes, error);
    if (!snapshot)
        return false;
    json_t *state = changes->plan->accumulator->state;
    json_object_set(state, "snapshot", json_get(snapshot, "text"));
    if (json_array_size(relation->partitions) || json_get(changes->checkpoint, "partitions"))
        json_object_set(state, "partitions", relation->partitions);

    const char *previous = json_text(changes->checkpoint, "snapshot");
    if (!previous) { /* a first run, or a checkpoint that an operator has set */
        add_rows_from(changes, filter, json_get(changes->checkpoint, "watermark"), (Lookback){0});
        return true;
    }

    if (!add_rows_written_since(changes, filter, previous, error))
        return false;

    const ConnectorContext *source = relation->source;
    bool is_keyed = plan_stream(changes->plan)->key_is_unique ||
                    collection_is_keyed(source->collection, json_array_size(plan_stream(changes->plan)->key));
    if (!is_keyed && !source->mirrors)
        return widen_to_range(changes, filter, error);
    changes->plan->traits.reads_only_changes = true;
    return true;
}

static json_t *list_open_transactions(Db *db, GError **error)
{
    return db_exec(db, "SELECT pg_stat_clear_snapshot()", NULL, error)
               ? db_get_json(db, SQL_OPEN_TRANSACTIONS, NULL, error)
               : NULL;
}

/* Most transactions are short, and each one that ends now saves the next run from reading back to its floor. */
static json_t *outwait_short_transactions(Db *db, const json_t *floors, GError **error)
{
    json_auto_t *first = list_open_transactions(db, error);
    json_auto_t *open = json_incref(first);
    for (int64_t deadline_ms = clock_now_ms() + GRACE_MS; open && clock_now_ms() < deadline_ms;) {
        bool waiting = false;
        json_each_member (id, prepared, first)
            waiting |= json_get(open, id) && !json_get(floors, id);
        if (!waiting)
            break;
        g_usleep(GRACE_POLL_MS * G_TIME_SPAN_MILLISECOND);
        json_decref(open);
        open = list_open_transactions(db, error);
    }
    return g_steal_pointer(&open);
}

/* Lowers each of `positions` to its value in `floor`. A field with no value has no lower limit. */
static void lower_positions(json_t *positions, const json_t *floor, const json_t *fields)
{
    json_each (item, fields) {
        const char *field = json_string_value(item);
        g_autofree char *position = json_scalar_text(json_get(positions, field));
        g_autofree char *lower = json_scalar_text(json_get(floor, field));
        if (!lower)
            json_object_del(positions, field);
        else if (position && watermark_compare(lower, position) < 0)
            json_object_set(positions, field, json_get(floor, field));
    }
}

static bool filter_by_watermark(const Changes *changes, GString *filter, GError **error)
{
    const Relation *relation = changes->relation;
    const json_t *floors = json_get(changes->checkpoint, "open");
    json_auto_t *before = outwait_short_transactions(relation->db, floors, error);
    json_auto_t *snapshot = before ? take_snapshot(changes, error) : NULL;
    json_auto_t *after = snapshot ? list_open_transactions(relation->db, error) : NULL;
    if (!after)
        return false;

    json_auto_t *previous = json_deep_copy(json_get(changes->checkpoint, "watermark")) ?: json_object();
    json_auto_t *start = json_deep_copy(previous);
    json_each_member (id, floor, floors)
        if (!json_get(after, id))
            lower_positions(start, floor, changes->fields);

    /* PREPARE gives a transaction a new name, so a prepared one may be any of those that seem to have ended. */
    json_t *open = json_object();
    json_each_member (id, prepared, before)
        json_object_set(open, id, json_get(floors, id) ?: json_is_true(prepared) ? start : previous);
    json_each_member (id, prepared, after)
        if (json_is_true(prepared) && !json_get(open, id))
            json_object_set(open, id, start);
    json_object_set_new(changes->plan->accumulator->state, "open", open);

    const char *setting = json_text(json_get(relation->source->settings, "window"), "lookback");
    Lookback lookback;
    if (!lookback_parse(setting, &lookback, error))
        return false;
    if (!setting && !relation->server->is_standby)
        lookback.count = 0; /* a primary hides no transaction from us */
    add_rows_from(changes, filter, start, lookback);

    /* A row that is backdated, or whose key alone changes, does not pass this filter. */
    changes->plan->traits.may_miss_late_rows = true;

    if (changes->checkpoint && json_array_size(changes->attached)) {
        g_autofree char *ids = json_join(changes->attached, ",");
        sql_append(filter, " OR ", "tableoid = ANY ('{%s}'::oid[])", ids);
    }
    return true;
}

/* Forgets the checkpoint if rows may have changed in a way that no filter would find. */
static bool check_checkpoint(Changes *changes, GError **error)
{
    const Relation *relation = changes->relation;
    Plan *plan = changes->plan;
    if (!definition_check(relation, changes->by_xmin, plan, changes->attached, error))
        return false;
    if (json_array_size(changes->attached) && !relation->has_tuple_ids)
        relation_restart(relation, plan, "A partition has been attached to the source, so all rows were read.");

    const char *doubt;
    if (!history_check(relation, plan, &doubt, error))
        return false;
    if (doubt)
        relation_restart(relation, plan, doubt);

    const char *previous = json_text(changes->checkpoint, "snapshot");
    bool is_comparable = true;
    if (previous && !db_get_flag(relation->db, SQL_IS_COMPARABLE, DB_ARGS(previous), &is_comparable, error))
        return false;
    if (!is_comparable)
        relation_restart(relation, plan,
                         "The source's transaction ids are behind the last run's, or too far ahead, so all rows were "
                         "read.");

    if (plan->ignores_checkpoint)
        changes->checkpoint = NULL;
    json_object_set_new(plan->context, "needs_mark", json_boolean(history_needs_mark(relation, plan)));
    return true;
}

static bool filter_by_range(const Changes *changes, GString *filter, GError **error)
{
    const json_t *range = changes->relation->source->range;
    g_autofree char *from = sql_quote_literal(json_text(range, "from") ?: "");
    g_autofree char *to = sql_quote_literal(json_text(range, "to") ?: "");
    json_each (field, changes->fields) {
        if (!json_get(changes->relation->columns, json_string_value(field)))
            return fail(error, ERROR_CONFIG, "--from and --to need a watermark that is a column, and not xmin");
        g_autofree char *column = sql_quote_ident(json_string_value(field));
        g_autoptr(GString) within = g_string_new(NULL);
        if (json_get(range, "from"))
            sql_append(within, " AND ", "%s >= %s", column, from);
        if (json_get(range, "to"))
            sql_append(within, " AND ", "%s < %s", column, to);
        sql_append(filter, " OR ", "%s", within->str);
    }
    return true;
}

static bool choose_filter(Changes *changes, GString *filter, GError **error)
{
    if (changes->relation->source->range || !json_array_size(changes->fields)) {
        json_auto_t *snapshot = take_snapshot(changes, error);
        if (changes->relation->source->range)
            return snapshot && filter_by_range(changes, filter, error);
        g_string_assign(filter, "true");
        return snapshot != NULL;
    }
    const json_t *settings = changes->relation->source->settings;
    changes->by_xmin = changes->relation->has_tuple_ids && !json_text_is(settings, "scan", "watermark");
    if (!changes->by_xmin && json_text_is(settings, "scan", "xmin"))
        return fail_setting(error, "scan", "is xmin, which needs a table that this role may read whole");

    if (!check_checkpoint(changes, error))
        return false;
    if (!fix_bounds(changes, error))
        return false;
    if (changes->by_xmin)
        return filter_by_xmin(changes, filter, error);
    return filter_by_watermark(changes, filter, error);
}

bool changes_plan(const Relation *relation, Plan *plan, GError **error)
{
    const ConnectorContext *source = relation->source;
    json_auto_t *attached = json_array();
    Changes changes = {
        .relation = relation,
        .plan = plan,
        .fields = json_get(source->settings, "watermark"),
        .checkpoint = source->checkpoint,
        .attached = attached,
    };
    g_autoptr(GString) filter = g_string_new(NULL);
    if (!choose_filter(&changes, filter, error))
        return fail_while(error, "finding the changed rows in %s", source->name);
    json_object_set_new(plan->context, "filter", json_string(filter->str));
    return true;
}
