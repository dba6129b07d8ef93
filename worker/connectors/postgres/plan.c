#include "worker/connectors/postgres/plan.h"

#include "common/db/sql.h"
#include "common/db/sqlstate.h"
#include "worker/connectors/postgres/changes.h"
#include "worker/connectors/postgres/context.h"
#include "worker/connectors/postgres/log/log_setup.h"
#include "worker/connectors/postgres/split.h"

/* Adds a batch to the plan for each of `conditions`, an array of SQL. The first batch leaves any mark. */
static void add_batches(Plan *plan, const json_t *conditions, const Changes *changes)
{
    json_each (condition, conditions) {
        PostgresBatchSpec spec = {
            .where = json_string_value(condition),
            .leaves_mark = changes->needs_mark && condition_index == 0,
            .reads_slot = condition_index == 0 && json_get(plan->context, "log"),
            .lists_states = condition_index == 0 && plan->traits.lists_states,
            .may_be_rewritten = changes->may_be_rewritten,
            .former_names = condition_index == 0 ? changes->former_names : NULL,
        };
        json_array_append_new(plan->batches, postgres_batch_spec_to_json(&spec));
    }
}

/* Writes into the plan's context what every batch needs to know. Plan.needs_snapshot_holder must be settled by now. */
static void write_context(Plan *plan, const Relation *relation, const Changes *changes)
{
    /* Partitions are told apart by tableoid, which a view lacks and a grant on columns does not cover. */
    bool may_read_tableoid = relation->is_table && relation->may_read_whole;

    PostgresContext context = {
        .table = relation->table,
        .columns = relation->column_names,
        .column_numbers = relation->column_numbers,
        .shape = relation->shape,
        .is_binary = plan_stream(plan)->format == ROWS_COPY_BINARY,
        .has_row_security = relation->has_row_security,
        .filter = changes->filter,
        .watermarks = changes->watermarks,
        .is_table = relation->is_table,
        .storage =
            {
                .id = relation->id,
                .may_have_children = relation->may_have_children,
                .partitions = relation->partitions,
            },
        .may_gain_partitions = !may_read_tableoid,
        .nullable_key = relation->nullable_key,
        .needs_mark = changes->needs_mark,
        .reads_log = changes->are_in_log,
    };

    /* The batches of a set share a snapshot, which no restart of the server outlasts. */
    if (!relation->set)
        context.life = changes->life;

    /* A snapshot can be imported only while its transaction is open. */
    if (plan->needs_snapshot_holder) {
        context.snapshot_id = changes->snapshot.id;
        context.snapshot_holder = changes->snapshot.holder;
    }

    json_object_update_new(plan->context, postgres_context_to_json(&context));
}

/* Hands the relation's session, with its transaction still open, to the runner, which keeps it for the `hold` hook. */
static bool become_holder(ConnectorContext *source, Relation *relation, GError **error)
{
    Session *holder = g_steal_pointer(&relation->db);
    source->state = holder;
    source->free_state = (GDestroyNotify)session_release;

    /* If this worker freezes, postgres_plan_hold() is no longer called, and the server frees the table by itself. */
    return db_exec(holder, "SET LOCAL idle_in_transaction_session_timeout = '30s'", NULL, error);
}

/* Nobody has named a table of a set, so the error for one that the role may not read says how to be rid of it too. */
static void explain_missing_grant(const ConnectorContext *source, GError **error)
{
    if (!source->set || !error || !error_has_sqlstate(*error, SQLSTATE_INSUFFICIENT_PRIVILEGE))
        return;

    const char *table = json_text(source->settings, "table");
    g_autofree char *schema = NULL;
    g_autofree char *name = NULL;
    if (!sql_split_table(table, &schema, &name))
        return;

    g_autoptr(GError) cause = g_steal_pointer(error);
    g_autofree char *reason = error_describe(cause);
    error_set(error, ERROR_CONFIG,
              "%s. Give the role USAGE on the schema and run GRANT SELECT ON %s TO that role, or leave the table out "
              "by adding \"!%s.%s\" to tables",
              reason, table, schema, name);
}

/* For a table that stands alone: sets `*log` if this run follows it. A set's table that runs by itself has no slot of
 * its own, and is polled. */
static bool prepare_own_log(const ConnectorContext *source, Plan *plan, Log **log, GError **error)
{
    PostgresSettings settings = postgres_settings_from_json(source->settings);
    if (!settings.follows_log || !source->moves_checkpoint)
        return true;
    const Route *first_route = source->collection->routes->pdata[0];
    if (first_route->is_of_set)
        return true;

    json_auto_t *tables = json_pack("[s]", settings.table);
    return log_setup_prepare(source, tables, plan, log, error);
}

bool postgres_plan(ConnectorContext *source, Plan *plan, GError **error)
{
    g_autoptr(Log) own_log = NULL;
    if (!prepare_own_log(source, plan, &own_log, error))
        return false;

    g_autoptr(Relation) relation = relation_open(source, plan, error);
    if (!relation) {
        explain_missing_grant(source, error);
        return false;
    }

    g_auto(Changes) changes = {0};
    Log *log = relation->set ? relation->set->log : own_log;
    if (!changes_find(relation, log, plan, &changes, error))
        return fail_while(error, "finding the changed rows in %s", source->name);

    json_auto_t *conditions = NULL;
    if (changes.are_in_log)
        conditions = json_pack("[s]", "true");
    else
        conditions = split_list_conditions(relation, plan, &changes, error);
    if (!conditions)
        return false;
    add_batches(plan, conditions, &changes);

    /* A lone batch needs no snapshot but its own. A live query's batches are read whenever its client likes, so
     * nothing holds a snapshot for them. A table set has a holder of its own. */
    bool is_live = source->query != NULL;
    plan->needs_snapshot_holder = json_array_size(conditions) > 1 && !is_live && !relation->set;
    write_context(plan, relation, &changes);

    if (!plan->needs_snapshot_holder)
        return true;
    return become_holder(source, relation, error);
}

bool postgres_plan_hold(ConnectorContext *source, GError **error)
{
    Session *holder = source->state;
    return db_exec(holder, "SELECT", NULL, error);
}

void postgres_plan_reduce(Plan *plan, const char *filter, const char *checksums)
{
    PostgresContext context = postgres_context_from_json(plan->context);

    /* The plan of a collection with `tables` reads nothing itself, and has no filter. */
    const char *planned_filter = context.filter ?: "true";
    g_autofree char *both_filters = g_strdup_printf("(%s) AND %s", planned_filter, filter);
    context.filter = both_filters;

    /* Checksums have no watermarks, and their types are built in, so they can always travel in binary. */
    json_auto_t *no_watermarks = json_array();
    if (checksums) {
        context.checksums = checksums;
        context.watermarks = no_watermarks;
        context.is_binary = true;
        plan_stream(plan)->format = ROWS_COPY_BINARY;
        g_clear_pointer(&plan_stream(plan)->type_signatures, json_decref);
    }

    json_object_update_new(plan->context, postgres_context_to_json(&context));
}
