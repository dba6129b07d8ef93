#include "worker/connectors/postgres/postgres.h"

#include "common/config/set_overrides.h"
#include "common/db/sqlstate.h"
#include "worker/connectors/postgres/context.h"
#include "worker/connectors/postgres/log/log_inspect.h"
#include "worker/connectors/postgres/log/log_peek.h"
#include "worker/connectors/postgres/log/log_setup.h"
#include "worker/connectors/postgres/log/publication.h"
#include "worker/connectors/postgres/log/slot_session.h"
#include "worker/connectors/postgres/plan.h"
#include "worker/connectors/postgres/postgres.sql.h"
#include "worker/connectors/postgres/read.h"
#include "worker/connectors/postgres/relation.h"
#include "worker/connectors/postgres/set.h"
#include "worker/connectors/postgres/survey.h"
#include "worker/connectors/postgres/write.h"
#include "worker/query/select.h"

/* The `ping` hook: returns a newly allocated line that names the server, the database and the role. */
static char *ping(ConnectorContext *source, GError **error)
{
    g_autoptr(Session) db = relation_connect(source, error);
    if (!db)
        return NULL;

    json_auto_t *line = db_get_json(db, SQL_DESCRIBE_SESSION, NULL, error);
    if (!line)
        return NULL;
    return g_strdup(json_string_value(line));
}

/* Returns false. If the error that is already set is a standby's recovery conflict, first adds what to do about it.
 *
 * Our transactions only read, so a serialization failure is a standby's way of ending one that holds up its replay. */
static bool fail_with_standby_advice(GError **error)
{
    if (!error || !error_has_sqlstate(*error, SQLSTATE_SERIALIZATION_FAILURE))
        return false;

    g_autoptr(GError) conflict = g_steal_pointer(error);
    error_set(error, ERROR_TRANSIENT,
              "%s Set hot_standby_feedback = on at the standby, raise its max_standby_streaming_delay, or read "
              "the primary",
              conflict->message);
    error_set_summary(error, error_summary(conflict));
    return false;
}

/* The `batches` hook. */
static bool plan_batches(ConnectorContext *source, Plan *plan, GError **error)
{
    if (!postgres_plan(source, plan, error))
        return fail_with_standby_advice(error);
    return true;
}

/* The `read` hook. */
static bool read_batch(ConnectorContext *source, Batch *batch, GError **error)
{
    if (!postgres_read(source, batch, error))
        return fail_with_standby_advice(error);
    return true;
}

/* Has the source run all of a live query over the rows that meet the SQL condition `where`, and sends the result to
 * `reply`. `plan` is an empty one, in which the relation's columns are described. */
static bool run_live_query(const ConnectorContext *source, Plan *plan, const char *where, Reply *reply, GError **error)
{
    g_autoptr(Relation) relation = relation_open(source, plan, error);
    if (!relation)
        return fail_with_standby_advice(error);

    g_autoptr(GPtrArray) fields = query_fields_of_columns(source->query, plan_stream(plan));
    g_autofree char *from = g_strdup_printf("(SELECT * FROM %s WHERE %s) live", relation->from, where);
    Selection selection = {.query = source->query, .fields = fields, .from = from};

    if (!select_check(relation->db, &selection, error))
        return false;
    if (!select_send_columns(relation->db, &selection, reply, error))
        return false;
    if (!select_send_rows(relation->db, &selection, reply, error))
        return fail_with_standby_advice(error);
    return true;
}

/* The `answer` hook. PostgreSQL can answer every live query. `spec` limits it to one batch, unless that is NULL. */
static bool answer(ConnectorContext *source, const json_t *spec, Reply *reply, bool *is_answered, GError **error)
{
    *is_answered = true;

    const char *where = "true";
    if (spec)
        where = postgres_batch_spec_from_json(spec).where;

    g_autoptr(Plan) plan = source_new_plan(source);
    return run_live_query(source, plan, where, reply, error);
}

/* The `clean_up` hook: ends the sessions that earlier tasks of the collection have left at the source, and
 * moves its slot or, after a failure, looks after its publication. */
static bool clean_up(ConnectorContext *source, GError **error)
{
    g_autoptr(Session) db = relation_connect(source, error);
    if (!db)
        return false;
    if (!fence_end_older_sessions(&source->fence, "read", db, error))
        return false;
    if (source->landed_checkpoint || !set_overrides_may_follow_log(source->collection->settings)) {
        g_autoptr(Session) apart = slot_session_open(source, db);
        return log_setup_confirm(apart ?: db, source->landed_checkpoint, error);
    }

    /* The application cannot update a published table that has lost its key, so that must not wait for a good run. */
    g_autofree char *publication = log_setup_name(source);
    return publication_withdraw_unfit(db, publication, error);
}

const Connector POSTGRES_CONNECTOR = {
    .spec =
        {
            .name = "postgres",
            .help = "A PostgreSQL table, view or query. Also the type of every target.",
            .connection_settings = POSTGRES_CONNECTION_SETTINGS,
            .collection_settings = POSTGRES_COLLECTION_SETTINGS,
            .check_connection = postgres_settings_check_connection,
            .check_collection = postgres_settings_check_collection,
            .can_peek = settings_ask_for_log,
            .capabilities = CAN_DISCOVER | CAN_READ | CAN_BATCHES | CAN_WATERMARK | CAN_FILTER | CAN_ORDER | CAN_COUNT |
                            CAN_EVALUATE | CAN_WRITE | CAN_REMOVE | CAN_REMOVE_ALL,
            .target_settings = POSTGRES_TARGET_SETTINGS,
        },
    .inspect = &(const InspectOps){.ping = ping, .discover = postgres_discover},
    .read = &(const ReadOps){.batches = plan_batches,
                             .read = read_batch,
                             .fold = connector_fold_watermarks,
                             .hold = postgres_plan_hold,
                             .clean_up = clean_up},
    .set = &(const SetOps){.open = postgres_set_open,
                           .join = postgres_set_join,
                           .survey = postgres_survey,
                           .prepare_log = postgres_set_prepare_log,
                           .conclude = postgres_set_conclude},
    .write = &(const WriteOps){.write = postgres_write, .remove_all = postgres_remove_all},
    .query = &(const QueryOps){.answer = answer},
    .arrival = &(const ArrivalOps){.peek = log_peek},
    .verify = &(const VerifyOps){.reduce = postgres_plan_reduce},
    .log = &POSTGRES_LOG_OPS,
    .summarizes_errors = true,
    .ranges_by_column = true,
};
