#include "worker/connectors/postgres/changes.h"

#include "common/db/sql.h"
#include "worker/connectors/postgres/definition.h"
#include "worker/connectors/postgres/history.h"
#include "worker/connectors/postgres/log/log_follow.h"
#include "worker/connectors/postgres/watermark_field.h"
#include "worker/connectors/postgres/watermark_scan.h"
#include "worker/connectors/postgres/xmin_scan.h"

void changes_clear(Changes *changes)
{
    g_free(changes->filter);
    snapshot_clear(&changes->snapshot);
    json_decref(changes->watermarks);
    json_decref(changes->former_names);
}

/* Returns a new list of the columns that a range is about: the one that it names, or else the watermarks. The watermark
 * xmin is in no order that a user would know, so if there is no other, a key of one column takes its place. */
static Names *choose_range_columns(const Relation *relation, Plan *plan, GError **error)
{
    const char *named = relation->source->range->column;
    if (named && !relation_base_type(relation, named)) {
        error_set(error, ERROR_CONFIG, "--column names \"%s\", which is not a column that is read", named);
        return NULL;
    }
    if (named)
        return json_pack("[s]", named);

    json_auto_t *columns = json_array();
    json_each (name, relation->settings.watermarks)
        if (relation_base_type(relation, json_string_value(name)))
            json_array_append(columns, name);
    if (json_array_size(columns) > 0)
        return g_steal_pointer(&columns);

    const Names *key = plan_stream(plan)->key;
    const char *key_column = json_string_value(json_array_get(key, 0));
    if (json_array_size(key) != 1 || !relation_base_type(relation, key_column)) {
        error_set(error, ERROR_CONFIG,
                  "the watermark is xmin, so --from and --to need a column. Name one with --column");
        return NULL;
    }
    json_array_append_new(plan->notices,
                          json_sprintf("The range is of the key %s. Name another column with --column.", key_column));
    return json_pack("[s]", key_column);
}

/* Returns a newly allocated condition for a run with --from or --to: the rows that have any of the range's columns in
 * it. The range includes its start and excludes its end. */
static char *build_range_filter(const Relation *relation, Plan *plan, GError **error)
{
    const char *from = relation->source->range->from;
    const char *to = relation->source->range->to;
    json_auto_t *columns = choose_range_columns(relation, plan, error);
    if (!columns)
        return NULL;

    g_autoptr(GString) filter = g_string_new(NULL);
    json_each (name, columns) {
        g_autofree char *column = sql_quote_ident(json_string_value(name));
        g_autoptr(GString) within = g_string_new(NULL);
        if (from) {
            g_autofree char *literal = sql_quote_literal(from);
            sql_append(within, " AND ", "%s >= %s", column, literal);
        }
        if (to) {
            g_autofree char *literal = sql_quote_literal(to);
            sql_append(within, " AND ", "%s < %s", column, literal);
        }
        sql_append(filter, " OR ", "%s", within->str);
    }
    return g_strdup(filter->str);
}

/* Sets Plan.ignores_checkpoint if rows may have changed since `checkpoint` in a way that no filter would find. Appends
 * to `attached` what definition_check() does. Every check runs, since each also leaves something for the next run. */
static bool check_checkpoint(const Relation *relation, const PostgresCheckpoint *checkpoint, bool by_xmin, Plan *plan,
                             json_t *attached, GError **error)
{
    if (!definition_check(relation, checkpoint, by_xmin, plan, attached, error))
        return false;

    /* An attached partition's rows may have old watermarks. A filter can pick them out only by their tableoid. */
    if (json_array_size(attached) > 0 && !relation->has_tuple_ids)
        postgres_checkpoint_discard(checkpoint, plan,
                                    "A partition has been attached to the source, so all rows were read.");

    if (!history_check(relation, checkpoint, plan, error))
        return false;
    return xmin_scan_check_checkpoint(relation, checkpoint, plan, error);
}

/* Sets Changes.life and Changes.needs_mark, once it is known whether the checkpoint is trusted. */
static void plan_mark(const Relation *relation, const PostgresCheckpoint *checkpoint, Plan *plan, Changes *changes)
{
    const PostgresCheckpoint none = {.exists = false};
    const PostgresCheckpoint *passed_on = plan->ignores_checkpoint ? &none : checkpoint;
    changes->life = server_life(relation->server);
    changes->needs_mark = history_needs_mark(relation->source, relation->server, passed_on);

    if (changes->needs_mark && relation->set) {
        json_object_set(plan->accumulator->state, "mark", (json_t *)relation->set->mark ?: json_null());
        changes->needs_mark = false;
    }
}

/* Sets Plan.ignores_checkpoint if the log alone cannot bring the table's copy up to date. The server's history has been
 * checked for the log as a whole. */
static bool check_log_checkpoint(const Relation *relation, const PostgresCheckpoint *checkpoint, const Log *log,
                                 const Names *key, Plan *plan, GError **error)
{
    if (log->plan->begins_era && checkpoint->log_table)
        postgres_checkpoint_discard(checkpoint, plan, NULL);

    /* The hashes are those of an xmin scan, so that `verify` can find the rows that are newer than the checkpoint. */
    history_note_life(relation->server, plan);
    if (!definition_check(relation, checkpoint, true, plan, NULL, error))
        return false;

    const LogTable *table = log_find_table(log, relation->table);
    const char *obstacle = log_follow_check_changes(log, table, relation->column_names, key);
    if (obstacle) {
        g_autofree char *notice = g_strdup_printf("All rows of the table were read, because %s.", obstacle);
        postgres_checkpoint_discard(checkpoint, plan, notice);
    }

    const char *notice = log_follow_check_catalog(log, table, checkpoint->log_table);
    if (notice)
        postgres_checkpoint_discard(checkpoint, plan, notice);
    return true;
}

/* Returns a new {attnum: name} of the columns that are read. */
static json_t *name_columns(const Relation *relation)
{
    json_t *names = json_object();
    json_each (name, relation->column_names) {
        g_autofree char *number = json_scalar_text(json_array_get(relation->column_numbers, name_index));
        json_object_set(names, number, name);
    }
    return names;
}

/* Returns a new TablePast.former_names, or NULL if the columns are as they were. Both are from name_columns(). */
static json_t *list_former_names(const json_t *present, const json_t *last)
{
    if (!last || json_equal(present, last))
        return NULL;

    json_t *former_names = json_array();
    json_each_member (number, name, present)
        json_array_append(former_names, json_get(last, number) ?: json_null());
    return former_names;
}

/* For a table in the log whose history a route keeps: has the first batch list its states, if the log has them all. */
static void plan_states(const Relation *relation, const PostgresCheckpoint *last, const Log *log, Plan *plan,
                        Changes *changes)
{
    plan->traits.has_log = true;
    json_auto_t *column_names = name_columns(relation);
    json_object_set(plan->accumulator->state, "column_names", column_names);

    const LogTable *table = log_find_table(log, relation->table);
    const json_t *known = last->log_table;
    if (!plan_stream(plan)->change_key || log_follow_check_continuity(log, table, known))
        return;
    plan->traits.lists_states = true;
    changes->may_be_rewritten = log_follow_may_be_rewritten(table, known);
    changes->former_names = list_former_names(column_names, last->column_names);

    /* A table that stands alone has not read its log yet. If its batch met a TRUNCATE there, the run would give up its
     * position, and the states with it. */
    if (!relation->set && relation->source->checkpoint && log_follow_has_new_file(table, known))
        postgres_checkpoint_discard(last, plan, "The table may have been truncated, so all rows were read.");
}

/* Does the work of changes_find() for a table that is in the log. `key` is from log_table_choose_key(). */
static bool follow_log(const Relation *relation, const Log *log, Names *key, Plan *plan, Changes *changes,
                       GError **error)
{
    const ConnectorContext *source = relation->source;
    PostgresCheckpoint last = postgres_checkpoint_from_json(source->checkpoint ?: source->bypassed_checkpoint);
    const LogTable *table = log_find_table(log, relation->table);
    json_auto_t *known = json_deep_copy(last.log_table);
    if (known && !log_follow_admit_empty_partitions(relation->db, log, table, known, error))
        return false;
    last.log_table = known;

    /* Only a history goes on from a checkpoint that has been bypassed. */
    PostgresCheckpoint checkpoint = source->checkpoint ? last : (PostgresCheckpoint){.exists = false};
    if (!check_log_checkpoint(relation, &checkpoint, log, key, plan, error))
        return false;
    if (json_array_size(key) > 0)
        plan_stream(plan)->change_key = json_incref(key);
    if (collection_keeps_history(source->collection))
        plan_states(relation, &last, log, plan, changes);
    plan_mark(relation, &checkpoint, plan, changes);

    json_t *state = plan->accumulator->state;
    json_t *described = log_follow_describe(relation->db, log, table, error);
    if (!described)
        return false;
    json_object_set_new(state, "log_table", described);
    json_object_set(state, "partitions", relation->partitions);
    if (relation->set)
        json_object_set_new(state, "snapshot", json_string(log_landed_snapshot(log)));
    changes->filter = g_strdup("true");

    changes->are_in_log = checkpoint.exists && !plan->ignores_checkpoint;
    if (!changes->are_in_log) {
        if (!log_require_snapshot(log, error))
            return false;
        return relation_take_snapshot(relation, &changes->snapshot, error);
    }

    plan->traits.lists_deleted_rows = true;
    plan->traits.reads_only_changes = true;
    plan_stream(plan)->format = ROWS_COPY_TEXT;
    return true;
}

/* Does the work of changes_find() for a run that follows its watermarks from the checkpoint on. */
static bool follow_checkpoint(const Relation *relation, Plan *plan, Changes *changes, GError **error)
{
    PostgresScan scan = relation->settings.scan;
    if (scan == POSTGRES_SCAN_XMIN && !relation->has_tuple_ids)
        return fail_setting(error, "scan", "is xmin, which needs a table that this role may read whole");
    bool by_xmin = relation->has_tuple_ids && scan != POSTGRES_SCAN_WATERMARK;

    const ConnectorContext *source = relation->source;
    PostgresCheckpoint checkpoint = postgres_checkpoint_from_json(source->checkpoint);

    /* The log has not kept the counts by which a scan finds deleted rows. */
    if (checkpoint.log_table && source->moves_checkpoint)
        postgres_checkpoint_discard(&checkpoint, plan, "This run does not follow the log, so all rows were read.");

    json_auto_t *attached = json_array();
    if (!check_checkpoint(relation, &checkpoint, by_xmin, plan, attached, error))
        return false;

    plan_mark(relation, &checkpoint, plan, changes);

    /* From here on, a run that cannot trust its checkpoint is planned as if it were the first. */
    if (plan->ignores_checkpoint)
        checkpoint = (PostgresCheckpoint){.exists = false};

    /* The bounds are fixed before the snapshot is taken, which the watermark scan relies on. */
    changes->watermarks = watermark_field_fix_bounds(relation, by_xmin, plan, error);
    if (!changes->watermarks)
        return false;

    if (by_xmin)
        changes->filter = xmin_scan_plan(relation, &checkpoint, plan, &changes->snapshot, error);
    else
        changes->filter = watermark_scan_plan(relation, &checkpoint, attached, plan, &changes->snapshot, error);
    return changes->filter != NULL;
}

bool changes_find(const Relation *relation, Log *log, Plan *plan, Changes *changes, GError **error)
{
    /* All tables of a set share this time, also those that are polled or that another batch reads. */
    const ConnectorContext *source = relation->source;
    bool keeps_history = collection_keeps_history(source->collection);
    if (log && keeps_history)
        plan->source_time = g_strdup(log->plan->time);

    if (source->range && keeps_history && relation->settings.follows_log)
        return fail(error, ERROR_CONFIG,
                    "a range would put rows into the history ahead of the states that are still in the log. To read "
                    "rows again, use --full");

    const LogTable *logged = log_find_table(log, relation->table);
    if (log && logged) {
        log_note_landing(log, logged, postgres_checkpoint_from_json(relation->source->checkpoint).log_table);
        json_auto_t *key = log_table_choose_key(logged, relation->column_names);
        if (key)
            return follow_log(relation, log, key, plan, changes, error);

        json_array_append_new(plan->notices, log_table_explain_excluded_key(logged));
    }
    if (!log_require_snapshot(log, error))
        return false;
    if (relation->settings.follows_log && !relation->has_tuple_ids)
        return fail_setting(error, "watermark", "is log, which needs a table that this role may read whole");

    bool has_watermarks = json_array_size(relation->settings.watermarks) > 0;
    if (has_watermarks && !source->range)
        return follow_checkpoint(relation, plan, changes, error);

    if (!relation_take_snapshot(relation, &changes->snapshot, error))
        return false;

    if (source->range)
        changes->filter = build_range_filter(relation, plan, error);
    else
        changes->filter = g_strdup("true");
    return changes->filter != NULL;
}
