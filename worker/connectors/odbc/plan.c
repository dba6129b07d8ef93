#include "worker/connectors/odbc/plan.h"

#include "common/config/mask.h"
#include "common/db/sql.h"
#include "worker/connectors/odbc/catalog.h"
#include "worker/connectors/odbc/context.h"
#include "worker/connectors/odbc/pushdown.h"
#include "worker/connectors/odbc/ranges.h"
#include "worker/connectors/odbc/set.h"
#include "worker/connectors/odbc/snapshot.h"
#include "worker/connectors/odbc/value.h"
#include "worker/connectors/odbc/window.h"

/* Describes the table or the query that the settings name. A failure that will not pass is blamed on that setting. */
static OdbcRelation *describe_relation(Odbc *odbc, const OdbcSettings *settings, GError **error)
{
    g_autoptr(GError) problem = NULL;
    OdbcRelation *relation;
    if (settings->query)
        relation = catalog_describe_query(odbc, settings->query, &problem);
    else
        relation = catalog_describe_table(odbc, settings->table, &problem);
    if (relation)
        return relation;

    if (error_setting(problem))
        g_propagate_error(error, g_steal_pointer(&problem));
    else
        error_set_setting_from_cause(error, problem, odbc_settings_name_relation(settings), "cannot be read");
    return NULL;
}

/* Fills in the planner's `columns` with those that are not excluded. Fails with a config error if one has a name that
 * cannot be used, or the settings name one that is not there. */
static bool choose_columns(OdbcPlanner *planner, GError **error)
{
    const GPtrArray *all_columns = planner->relation->columns;
    json_auto_t *all_names = json_array();
    json_auto_t *read_names = json_array();

    for (unsigned i = 0; i < all_columns->len; i++) {
        OdbcColumn *column = g_ptr_array_index(all_columns, i);
        bool is_read = !json_has_text(planner->settings.excluded, column->name);
        bool is_repeated = json_has_text(all_names, column->name);
        if (is_repeated || (is_read && !sql_is_column_name(column->name)))
            return fail_setting(error, odbc_settings_name_relation(&planner->settings),
                                "has a column \"%s\" whose name is taken or too long. Rename it in a query",
                                column->name);

        json_array_append_new(all_names, json_string(column->name));
        if (is_read) {
            json_array_append_new(read_names, json_string(column->name));
            g_ptr_array_add(planner->columns, column);
        }
    }

    return source_check_columns(planner->source, all_names, read_names, NULL, error);
}

/* Fails if a column that earlier runs have excluded seems to have a new name. ODBC has no ids for columns, so each is
 * known by its type and by the name of the column before it, which a rename leaves as they are. */
static bool guard_exclusions(const OdbcPlanner *planner, GError **error)
{
    const ConnectorContext *source = planner->source;
    if (planner->settings.query)
        return true;

    json_auto_t *column_ids = json_object();
    const char *previous_name = "";
    list_each (const OdbcColumn, column, planner->relation->columns) {
        json_t *id = json_sprintf("%s after %s", odbc_type_name(column->type), previous_name);
        json_object_set_new(column_ids, column->name, id);
        previous_name = column->name;
    }
    return source->guard_exclusions(source, column_ids, error);
}

/* Returns the type in which a column's values are staged. As a rule that is the column's own.
 *
 * SQLite's timestamps are texts, which may all have offsets. A `timestamp` cannot hold those, so each would take the
 * slow way of a misfit. If the setting `columns` asks for a type that keeps offsets, they are staged in that. */
static OdbcType choose_staged_type(const OdbcPlanner *planner, const OdbcColumn *column)
{
    if (odbc_dialect(planner->odbc) != DIALECT_SQLITE || column->type != ODBC_TYPE_TIMESTAMP)
        return column->type;

    const json_t *declared = json_get(planner->settings.declared_columns, column->name);
    if (json_text_is(declared, "type", "timestamptz") || json_text_is(declared, "type", "timestamp with time zone"))
        return ODBC_TYPE_TIMESTAMPTZ;
    return column->type;
}

/* Whether the plan offers narrow types. A live query makes no table, and only a table enforces its types. */
static bool offers_narrow_types(const OdbcPlanner *planner)
{
    bool enforces_types = planner->relation->is_table && odbc_dialect(planner->odbc) != DIALECT_SQLITE;
    return enforces_types && !planner->source->query;
}

/* Lists each column that is read in the plan, for the target, and in `context`, with the SQL that selects it. */
static void select_columns(const OdbcPlanner *planner, OdbcContext *context)
{
    const ConnectorContext *source = planner->source;
    Stream *stream = plan_stream(planner->plan);
    stream->has_narrow_types = offers_narrow_types(planner);

    for (unsigned i = 0; i < planner->columns->len; i++) {
        const OdbcColumn *column = g_ptr_array_index(planner->columns, i);
        OdbcType type = choose_staged_type(planner, column);
        SourceColumn *planned = stream_add_column(stream, column->name, odbc_type_name(type));

        NarrowType narrow = {.kind = NARROW_NONE};
        if (stream->has_narrow_types)
            narrow = column->narrow;
        g_autofree char *narrow_name = narrow_type_name(narrow);
        if (narrow_name)
            json_array_insert_new(planned->types, 0, json_string(narrow_name));

        /* A column that a live query does not use keeps its place in the row, but is not sent. */
        g_autofree char *sql = NULL;
        if (odbc_pushdown_needs_column(source, column->name))
            sql = value_select_exactly(planner->odbc, column);
        else
            sql = g_strdup("NULL");
        g_ptr_array_add(context->columns, selected_column_new(column->name, type, narrow, sql));
    }
}

/* Sets the key of the plan and of `context` to the relation's own, if it has one that can be used. */
static void choose_key(const OdbcPlanner *planner, OdbcContext *context)
{
    const OdbcRelation *relation = planner->relation;
    Plan *plan = planner->plan;

    bool has_text_column = false;
    json_each (name, relation->unique_key) {
        /* A key of which a column is excluded is no key. */
        const OdbcColumn *column = odbc_column_find(planner->columns, json_string_value(name));
        if (!column)
            return;
        if (column->type == ODBC_TYPE_TEXT)
            has_text_column = true;
    }
    json_array_extend(plan_stream(plan)->key, relation->unique_key);
    json_array_extend(context->key, relation->unique_key);

    /* Two texts that differ only in their bad characters become equal when those are replaced. */
    bool may_collide = has_text_column && planner->settings.replaces_bad_characters;
    plan_stream(plan)->key_is_unique = relation->key_is_exact && plan->traits.is_snapshot && !may_collide;
}

/* Makes the run a complete read if the names or types of the columns are not the last run's. */
static void restart_if_columns_changed(const OdbcPlanner *planner)
{
    json_auto_t *types = json_object();
    for (unsigned i = 0; i < planner->columns->len; i++) {
        const OdbcColumn *column = g_ptr_array_index(planner->columns, i);
        json_object_set_new(types, column->name, json_string(odbc_type_name(column->type)));
    }

    /* Stored checkpoints have a hash of this text, so any change to its form makes every collection read everything. */
    g_autofree char *definition = json_format(types);
    source_restart_if_changed(planner->source, planner->plan, definition,
                              "The source's columns have changed, so all rows were read.");
}

/* Makes the run a complete read if the table or its key is not the last run's. Another table of the same name may have
 * other values under the same keys and watermarks. */
static void restart_if_table_replaced(const OdbcPlanner *planner)
{
    Plan *plan = planner->plan;

    /* Stored checkpoints have a hash of this text, so any change to its form makes every collection read everything. */
    g_autofree char *key = json_format(plan_stream(plan)->key);
    g_autofree char *identity = g_strconcat(key, planner->relation->identity ?: "", NULL);
    g_autofree char *hash = odbc_checkpoint_hash(identity);
    odbc_checkpoint_put_table_hash(plan->accumulator, hash);

    /* A checkpoint that an operator or an older release has written has no such hash, and is trusted. */
    const char *last_hash = planner->checkpoint.table_hash;
    bool is_replaced = last_hash && strcmp(last_hash, hash) != 0;
    if (is_replaced && !plan->ignores_checkpoint) {
        plan->ignores_checkpoint = true;
        json_array_append_new(plan->notices,
                              json_string("The source's table has been replaced or altered, so all rows were read."));
    }
}

/* Plans an incremental read. Sets the context's `watermarks`, its `digest`, and its `filter` unless all rows are to be
 * read. Puts the run's bounds, and what the next run compares with, into the plan's accumulator. */
static bool follow_watermarks(const OdbcPlanner *planner, OdbcContext *context, GError **error)
{
    Plan *plan = planner->plan;
    restart_if_columns_changed(planner);
    restart_if_table_replaced(planner);

    json_auto_t *bounds = odbc_window_fix_bounds(planner, error);
    if (!bounds)
        return false;

    /* A watermark that has no bound, as in an empty table, must not move. */
    json_each (field, planner->settings.watermarks) {
        if (json_get(bounds, json_string_value(field)))
            json_array_append(context->watermarks, field);
        else
            json_array_append_new(context->watermarks, json_null());
    }

    const json_t *positions = plan->ignores_checkpoint ? NULL : planner->checkpoint.positions;
    context->filter = odbc_window_build_filter(planner, positions);

    /* The next run's checkpoint will be at the bounds, unless the highest row is gone by the time of the read. */
    g_autoptr(Clause) next_filter = odbc_window_build_filter(planner, bounds);
    return digest_prepare(planner, context->filter, next_filter, &context->digest, error);
}

/* Returns the column to take ranges of: the key's first, or else the first watermark. Returns NULL if there is neither,
 * or if it holds bytes, which cannot be written as a boundary. */
static const OdbcColumn *choose_range_column(const OdbcPlanner *planner)
{
    const Plan *plan = planner->plan;
    const json_t *key = planner->settings.key ?: plan_stream(plan)->key;

    const json_t *name = json_array_get(key, 0);
    if (!name)
        name = json_array_get(planner->settings.watermarks, 0);

    const OdbcColumn *column = odbc_column_find(planner->columns, json_string_value(name));
    if (!column || column->type == ODBC_TYPE_BYTEA)
        return NULL;

    /* With no snapshot, each range is a batch, whose boundaries are stored. They must not be masked values. */
    if (!plan->traits.is_snapshot && collection_find_mask(planner->source->collection, column->name) != MASK_NONE)
        return NULL;
    return column;
}

/* Fills in the plan's batches, and tells `context` how they are read. `wanted` is the condition of the rows to read. */
static bool list_batches(const OdbcPlanner *planner, const Clause *wanted, OdbcContext *context, GError **error)
{
    Plan *plan = planner->plan;
    const OdbcColumn *range_column = choose_range_column(planner);
    context->paging =
        odbc_paging_choose(odbc_dialect(planner->odbc), planner->relation, range_column, planner->settings.batch_rows);

    /* No other session can join a snapshot, so one batch reads all rows, page by page. */
    if (plan->traits.is_snapshot) {
        g_autoptr(Clause) all_rows = clause_new_true();
        json_array_append_new(plan->batches, clause_to_json(all_rows));
        context->is_snapshot = true;
        return true;
    }

    g_autoptr(GPtrArray) ranges =
        odbc_ranges_list(planner->odbc, planner->relation->from, context->paging, wanted, error);
    if (!ranges)
        return false;

    for (unsigned i = 0; i < ranges->len; i++)
        json_array_append_new(plan->batches, clause_to_json(g_ptr_array_index(ranges, i)));
    context->is_split = range_column != NULL;
    return true;
}

/* Tells the user of a table that its set's snapshot does not cover. A set whose database has none says so itself. */
static void notice_missed_snapshot(const OdbcPlanner *planner)
{
    if (!planner->source->set || planner->relation->has_snapshots || !odbc_snapshot_is_supported(planner->odbc))
        return;

    json_t *notice = json_sprintf("The engine of %s has no snapshots, so it was not read as of the same moment as the "
                                  "other tables. InnoDB has them.",
                                  planner->settings.table);
    json_array_append_new(planner->plan->notices, notice);
}

/* Fills in the plan for a relation that has been described. */
static bool plan_relation(OdbcPlanner *planner, GError **error)
{
    const ConnectorContext *source = planner->source;
    Plan *plan = planner->plan;

    /* A live query takes no snapshot. It is cut into batches, so that its client can read them side by side. */
    bool is_live = source->query != NULL;
    plan->traits.is_snapshot = planner->relation->has_snapshots && !is_live;
    plan->traits.is_table = planner->relation->is_table;
    plan_stream(plan)->format = ROWS_COPY_TEXT;
    plan_stream(plan)->may_have_misfits = true;
    notice_missed_snapshot(planner);

    if (!choose_columns(planner, error))
        return false;
    if (!guard_exclusions(planner, error))
        return false;

    g_auto(OdbcContext) context = odbc_context_new();
    if (!planner->settings.query)
        context.table = g_strdup(planner->relation->from);
    select_columns(planner, &context);
    choose_key(planner, &context);

    if (planner->settings.watermarks) {
        if (!follow_watermarks(planner, &context, error))
            return false;
    }

    /* The rows to read are those that pass the filter, and of a live query only those that it may want. */
    g_autoptr(Clause) wanted = clause_new_true();
    if (context.filter)
        clause_add(wanted, " AND ", context.filter);
    if (is_live) {
        odbc_pushdown_add_conditions(planner, wanted);
        g_clear_pointer(&context.filter, clause_free);
        context.filter = clause_copy(wanted);
    }

    if (!list_batches(planner, wanted, &context, error))
        return false;

    json_object_update_new(plan->context, odbc_context_to_json(&context));
    return true;
}

/* Connects, describes the relation and fills in the plan. odbc_plan() adds the source's name to any error. */
static bool connect_and_plan(const ConnectorContext *source, Plan *plan, GError **error)
{
    g_autoptr(Odbc) own_session = NULL;
    Odbc *odbc = odbc_connect(source, &own_session, error);
    if (!odbc)
        return false;

    OdbcSettings settings = odbc_settings_from_collection(source->collection);
    g_autoptr(OdbcRelation) relation = describe_relation(odbc, &settings, error);
    if (!relation)
        return false;

    /* A table of PostgreSQL's that runs alone is cut into ranges instead, which workers read side by side. */
    if (source->set && odbc_dialect(odbc) == DIALECT_POSTGRESQL)
        relation->has_snapshots = true;

    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    OdbcPlanner planner = {
        .source = source,
        .settings = settings,
        .checkpoint = odbc_checkpoint_from_json(source->checkpoint),
        .odbc = odbc,
        .relation = relation,
        .columns = columns,
        .plan = plan,
    };
    return plan_relation(&planner, error);
}

bool odbc_plan(ConnectorContext *source, Plan *plan, GError **error)
{
    if (!connect_and_plan(source, plan, error))
        return fail_while(error, "reading from %s", source->name);
    return true;
}
