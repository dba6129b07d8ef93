#include "worker/connectors/postgres/xmin_scan.h"

#include "common/db/sql.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/postgres/watermark_field.h"
#include "worker/connectors/postgres/xmin_scan.sql.h"

bool xmin_scan_check_checkpoint(const Relation *relation, const PostgresCheckpoint *checkpoint, Plan *plan,
                                GError **error)
{
    if (!checkpoint->snapshot)
        return true;

    bool is_comparable;
    if (!db_get_flag(relation->db, SQL_IS_COMPARABLE, DB_ARGS(checkpoint->snapshot), &is_comparable, error))
        return false;

    if (!is_comparable)
        postgres_checkpoint_discard(checkpoint, plan,
                                    "The source's transaction ids are behind the last run's, or too far ahead, so all "
                                    "rows were read.");
    return true;
}

/* Puts into the plan's accumulator what the next run compares with: the snapshot, and the table's partitions. */
static void save_for_next_run(const Relation *relation, const PostgresCheckpoint *checkpoint,
                              const SourceSnapshot *snapshot, Plan *plan)
{
    json_t *state = plan->accumulator->state;
    json_object_set_new(state, "snapshot", json_string(snapshot->text));

    /* An empty list is stored only to replace one that the checkpoint has. */
    if (json_array_size(relation->partitions) > 0 || checkpoint->partitions)
        json_object_set(state, "partitions", relation->partitions);
}

char *xmin_scan_first_new_xid_sql(const char *previous)
{
    return sql_template(SQL_FIRST_NEW_XID, "previous", previous);
}

/* Returns a newly allocated condition for the rows whose writers the snapshot `previous` may not have seen. */
static char *build_written_since(const char *previous)
{
    g_autofree char *literal = sql_quote_literal(previous);
    g_autofree char *first_new_xid = xmin_scan_first_new_xid_sql(literal);
    return sql_template(SQL_WRITTEN_SINCE, "first_new_xid", first_new_xid);
}

/* Adds to `filter` all rows of the partitions that have been attached since the checkpoint. Such rows are new to the
 * table, but old by their xmin. `written_since` is from build_written_since(). */
static bool add_new_partitions(GString *filter, const Relation *relation, const PostgresCheckpoint *checkpoint,
                               const char *written_since, GError **error)
{
    if (json_array_size(relation->partitions) == 0)
        return true;

    g_autofree char *sql = sql_template(SQL_FIND_NEW_PARTITIONS, "written_since", written_since);
    json_auto_t *ids = db_get_json(relation->db, sql, DB_ARGS(relation->partitions, checkpoint->partitions), error);
    if (!ids)
        return false;

    if (json_is_string(ids))
        sql_append(filter, " OR ", "tableoid = ANY ('%s'::oid[])", json_string_value(ids));
    return true;
}

/* Adds to `filter` the rows whose watermark is past its value in `positions`. As a rule their xmin has brought them in
 * already. This is for an operator who has set the checkpoint's watermark back, to have rows read again. */
static void add_rows_past_positions(GString *filter, const json_t *positions)
{
    json_each_member (field, value, positions) {
        g_autofree char *column = sql_quote_ident(field);
        g_autofree char *position = json_scalar_text(value);
        g_autofree char *literal = sql_quote_literal(position ?: "");
        sql_append(filter, " OR ", "%s > %s", column, literal);
    }
}

/* Whether the target can take the changed rows alone: it matches them by a key, or it is a mirror, which learns from
 * UnreadRows which rows are old. */
static bool can_take_changes_alone(const ConnectorContext *source, const Plan *plan)
{
    if (plan_stream(plan)->key_is_unique || source->mirrors)
        return true;

    bool source_has_key = json_array_size(plan_stream(plan)->key) > 0;
    return collection_is_keyed(source->collection, source_has_key);
}

/* Returns a newly allocated condition for all rows from the lowest watermark of any changed row on.
 *
 * With no key, the target tells new rows from old by counting equal ones, and must be shown them all. Equal rows have
 * equal watermarks, so a whole range of the first watermark holds every row that equals a changed one. */
static char *widen_to_watermark_range(const Relation *relation, const char *changed_rows, GError **error)
{
    const char *field = json_string_value(json_array_get(relation->settings.watermarks, 0));

    /* Equal rows do not have equal xmins, so with that as the watermark every row must be read. */
    if (!relation_base_type(relation, field))
        return g_strdup("true");

    json_auto_t *lowest = watermark_field_find_lowest(relation, field, changed_rows, error);
    if (!lowest)
        return NULL;

    g_autofree char *column = sql_quote_ident(field);
    if (!json_is_string(lowest))
        return g_strdup_printf("%s IS NULL", column);

    g_autofree char *literal = sql_quote_literal(json_string_value(lowest));
    return g_strdup_printf("%s IS NULL OR %s >= %s", column, column, literal);
}

char *xmin_scan_plan(const Relation *relation, const PostgresCheckpoint *checkpoint, Plan *plan,
                     SourceSnapshot *snapshot, GError **error)
{
    if (!relation_take_snapshot(relation, snapshot, error))
        return NULL;
    save_for_next_run(relation, checkpoint, snapshot, plan);

    /* A first run has no snapshot to compare with, and reads all rows. A checkpoint that an operator has set has none
     * either, and is followed by its watermarks this once. */
    if (!checkpoint->snapshot) {
        Lookback no_lookback = {.duration_ms = 0, .count = 0};
        return watermark_field_build_filter(relation, checkpoint->positions, no_lookback);
    }

    g_autofree char *written_since = build_written_since(checkpoint->snapshot);
    g_autoptr(GString) filter = g_string_new(written_since);
    if (!add_new_partitions(filter, relation, checkpoint, written_since, error))
        return NULL;
    add_rows_past_positions(filter, checkpoint->positions);

    if (!can_take_changes_alone(relation->source, plan))
        return widen_to_watermark_range(relation, filter->str, error);

    plan->traits.reads_only_changes = true;
    return g_strdup(filter->str);
}
