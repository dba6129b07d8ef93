#include "worker/connectors/postgres/postgres.h"

#include "common/base/watermark.h"
#include "common/db/sqlstate.h"
#include "worker/connectors/postgres/changes.h"
#include "worker/connectors/postgres/copy.h"
#include "worker/connectors/postgres/postgres.sql.h"
#include "worker/connectors/postgres/split.h"
#include "worker/connectors/postgres/write.h"
#include "worker/query/select.h"

static const Setting CONNECTION[] = {
    {"url", SETTING_TEXT, .required = true, .help = "A libpq connection string, as postgres://user:password@host/db."},
    {},
};

static const Setting WINDOW[] = {
    {"lookback", SETTING_TEXT,
     .help = "With `scan: watermark`, how far before the checkpoint to start: a duration for a time (default 10m), "
             "a count for a number (default 0, on a standby 1000)."},
    {"format", SETTING_TEXT, .choices = SETTING_CHOICES("number"),
     .help = "Says that a numeric watermark is a counter, though it is large enough to be a Unix time."},
    {},
};

static const Setting COLLECTION[] = {
    {"table", SETTING_TEXT, .identity = true, .help = "The table or view to read, as `name` or `schema.name`."},
    {"query", SETTING_TEXT, .identity = true, .help = "A SELECT to read instead. It runs read-only."},
    {"exclude", SETTING_NAMES, .help = "Columns that are never read."},
    {"batch_rows", SETTING_INTEGER, .default_value = "100000", .min = 1, .help = "About how many rows go in a batch."},
    {"scan", SETTING_TEXT, .choices = SETTING_CHOICES("xmin", "watermark"),
     .help = "How changed rows are found. `xmin`, the default for a table, misses nothing and scans the table. "
             "`watermark`, the only way for a view or a query, can use an index."},
    {"visible_rows", SETTING_BOOLEAN,
     .help = "Says that the rows which row security lets the role see are all that is wanted. While a policy applies, "
             "every run reads all of them."},
    {"window", SETTING_GROUP, .members = WINDOW},
    {},
};

static bool check_connection(const json_t *connection, json_t *secrets, GError **error)
{
    if (!db_url_secrets(json_text(connection, "url"), secrets))
        return fail_setting(error, "url",
                            "must be as postgres://user:password@host:port/database. "
                            "In a password, write @ as %%40, / as %%2F and %% as %%25");
    return true;
}

static bool check_collection(const json_t *collection, json_t *secrets, GError **error)
{
    if (json_get(collection, "table") && json_get(collection, "query"))
        return fail_setting(error, "query", "cannot stand beside table. Remove one of the two");
    if (!json_get(collection, "table") && !json_get(collection, "query"))
        return fail_setting(error, "table", "is missing. Name a table or a view, or give a query");
    Lookback lookback;
    return lookback_parse(json_text(json_get(collection, "window"), "lookback"), &lookback, error);
}

static char *ping(ConnectorContext *source, GError **error)
{
    g_autoptr(Session) db = relation_connect(source, error);
    json_auto_t *detail = db ? db_get_json(db,
                                           "SELECT to_json(format('PostgreSQL %s, database %s, as %s', "
                                           "current_setting('server_version'), current_database(), current_user))",
                                           NULL, error)
                             : NULL;
    return g_strdup(json_string_value(detail));
}

static json_t *discover(ConnectorContext *source, GError **error)
{
    g_autoptr(Session) db = relation_connect(source, error);
    return db ? db_get_json(db, SQL_DISCOVER, NULL, error) : NULL;
}

/* Our transactions only read, so a serialization failure is a standby's way of ending one that holds up its replay. */
static bool fail_with_advice(GError **error)
{
    if (!error || !error_has_sqlstate(*error, SQLSTATE_SERIALIZATION_FAILURE))
        return false;

    g_autoptr(GError) conflict = g_steal_pointer(error);
    return fail(error, ERROR_TRANSIENT,
                "%s Set hot_standby_feedback = on at the standby, raise its max_standby_streaming_delay, or read "
                "the primary",
                conflict->message);
}

static bool read_batch(ConnectorContext *source, Batch *batch, GError **error)
{
    if (!copy_batch(source, batch, error))
        return fail_with_advice(error);
    return true;
}

static bool batches(ConnectorContext *source, Plan *plan, GError **error)
{
    g_autoptr(Relation) relation = relation_open(source, plan, error);
    if (!relation)
        return fail_with_advice(error);
    if (!changes_plan(relation, plan, error))
        return fail_with_advice(error);

    /* Nobody holds a live read's snapshot, and without one only a key keeps a row in its batch. */
    relation->has_tuple_ids &= !source->query;
    if (!split_plan(relation, plan, error))
        return false;
    if (json_flag(plan->context, "needs_mark"))
        json_object_set_new(json_array_get(plan->batches, 0), "leaves_mark", json_true());

    /* A lone batch needs no snapshot but its own. */
    plan->needs_snapshot_holder = json_array_size(plan->batches) > 1 && !source->query;
    if (!plan->needs_snapshot_holder) {
        json_object_del(plan->context, "snapshot");
        return true;
    }
    source->state = g_steal_pointer(&relation->db);
    source->free_state = (GDestroyNotify)session_release;
    /* If this worker freezes, its pings stop, and the server frees the table by itself. */
    return db_exec(source->state, "SET LOCAL idle_in_transaction_session_timeout = '30s'", NULL, error);
}

static bool answer(ConnectorContext *source, const json_t *spec, Reply *reply, bool *is_answered, GError **error)
{
    *is_answered = true;
    g_autoptr(Plan) plan = source_new_plan(source);
    g_autoptr(Relation) relation = relation_open(source, &plan, error);
    if (!relation)
        return fail_with_advice(error);

    json_auto_t *columns = select_describe_typed(source->query, plan.columns);
    const char *where = json_text(spec, "where") ?: "true";
    g_autofree char *from = g_strdup_printf("(SELECT * FROM %s WHERE %s) live", relation->from, where);
    Selection selection = {source->query, columns, from, .filters = true};
    if (!select_check(relation->db, &selection, error))
        return false;
    if (!select_send_columns(relation->db, &selection, reply, error))
        return false;
    if (!select_send_rows(relation->db, &selection, reply, error))
        return fail_with_advice(error);
    return true;
}

static void reduce(Plan *plan, const char *filter, const char *checksums)
{
    json_object_set_new(plan->context, "filter",
                        json_sprintf("(%s) AND %s", json_text(plan->context, "filter"), filter));
    if (!checksums)
        return;
    json_object_update_new(plan->context,
                           json_pack("{ss s[] sb}", "checksums", checksums, "watermarks", "binary", true));
    plan_stream(plan)->format = ROWS_COPY_BINARY;
    g_clear_pointer(&plan_stream(plan)->type_signatures, json_decref);
}

static bool hold(ConnectorContext *source, GError **error)
{
    return db_exec(source->state, "SELECT", NULL, error);
}

static bool clean_up(ConnectorContext *source, GError **error)
{
    g_autoptr(Session) db = relation_connect(source, error);
    return db && fence_end_older_sessions(&source->fence, "read", db, error);
}

const Connector POSTGRES_CONNECTOR = {
    .spec = {"postgres", "A PostgreSQL table, view or query. Also the type of every target.", CONNECTION, COLLECTION,
             check_connection, check_collection,
             .capabilities = CAN_DISCOVER | CAN_READ | CAN_BATCHES | CAN_WATERMARK | CAN_FILTER | CAN_ORDER |
                             CAN_COUNT | CAN_EVALUATE | CAN_WRITE | CAN_REMOVE | CAN_REMOVE_ALL,
             .target_settings = POSTGRES_TARGET_SETTINGS},
    .inspect = &(const InspectOps){.ping = ping, .discover = discover},
    .read = &(const ReadOps){.batches = batches,
                             .read = read_batch,
                             .fold = connector_fold_watermarks,
                             .hold = hold,
                             .clean_up = clean_up},
    .write = &(const WriteOps){.write = postgres_write, .remove_all = postgres_remove_all},
    .query = &(const QueryOps){.answer = answer},
    .verify = &(const VerifyOps){.reduce = reduce},
};
