#include "worker/task/write.h"

#include "common/base/breakpoint.h"
#include "common/base/clock.h"
#include "common/base/redact.h"
#include "common/db/sql.h"
#include "worker/connectors/external/catalog.h"
#include "worker/load/write_back/outbox.h"
#include "worker/load/write_back/two_way.h"
#include "worker/task/write.sql.h"

/* The columns of SQL_TAKE_GROUP. */
enum { COLUMN_TOKEN, COLUMN_RECORD, COLUMN_REMOVES, COLUMN_ID, COLUMN_COPY };

typedef struct {
    const TableLoad *load;
    int64_t batch;
    ConnectorContext *target; /* for the hooks of the connector that is written to */
    const json_t *settings;   /* the write settings */
    const json_t *outbox;     /* what outbox_fill() returned */
    bool is_at_most_once;
} Sender;

/* Gives each row of a group the `state` in the outbox, or the state refused if it has a refusal. */
static bool note_outcomes(const Sender *sender, const PGresult *group, const OutgoingRow *rows, const char *state,
                          GError **error)
{
    json_auto_t *outcomes = json_object();
    for (int i = 0; i < PQntuples(group); i++) {
        g_autofree char *reason = redact_to_utf8(rows[i].refusal);
        json_t *outcome =
            json_pack("{ss ss ss ss*}", "id", PQgetvalue(group, i, COLUMN_ID), "copy",
                      PQgetvalue(group, i, COLUMN_COPY), "state", reason ? "refused" : state, "reason", reason);
        json_object_set_new(outcomes, rows[i].token, outcome);
    }

    const TargetSession *session = sender->load->session;
    g_autofree char *partner = two_way_partner_sql(sender->load);
    g_autofree char *sql = sql_template(SQL_NOTE_OUTCOMES, "partner", partner);
    return db_exec(session->db, sql, DB_ARGS(session->installation, session->first_name, outcomes), error);
}

/* Sends the rows of a group, and notes in the outbox what became of them. */
static bool deliver(const Sender *sender, const PGresult *group, OutgoingRow *rows, GError **error)
{
    WriteRequest request = {
        .write_settings = sender->settings,
        .key = json_get(sender->outbox, "key"),
        .types = json_get(sender->outbox, "types"),
        .removes = *PQgetvalue(group, 0, COLUMN_REMOVES) == 't',
        .rows = rows,
        .count = (size_t)PQntuples(group),
    };
    bool is_sent = sender->target->connector->write->write(sender->target, &request, error);
    breakpoint("write.sent");
    if (is_sent)
        return note_outcomes(sender, group, rows, "sent", error);

    /* Taking the group has marked its rows as in doubt, but they surely have not arrived, and may still be sent. */
    if (sender->is_at_most_once && request.is_untouched)
        note_outcomes(sender, group, rows, "waiting", NULL);
    return false;
}

/* Sends the batch's next group. Sets `*is_finished` instead, if it has no row left. */
static bool send_group(const Sender *sender, bool *is_finished, GError **error)
{
    const TargetSession *session = sender->load->session;
    int64_t group_size = json_int(sender->settings, "batch_rows");
    g_autoptr(PGresult) group = db_query(
        session->db, SQL_TAKE_GROUP,
        DB_ARGS(session->installation, session->first_name, sender->batch, group_size, sender->is_at_most_once), error);
    if (!group)
        return false;
    int count = PQntuples(group);
    *is_finished = count == 0;
    if (*is_finished)
        return true;

    g_autofree OutgoingRow *rows = g_new0(OutgoingRow, count);
    for (int i = 0; i < count; i++) {
        rows[i].token = PQgetvalue(group, i, COLUMN_TOKEN);
        rows[i].record = PQgetvalue(group, i, COLUMN_RECORD);
    }
    bool is_delivered = deliver(sender, group, rows, error);

    bool has_refusals = false;
    for (int i = 0; i < count; i++) {
        has_refusals |= rows[i].refusal != NULL;
        g_free(rows[i].refusal);
    }
    if (!is_delivered)
        return false;
    if (has_refusals)
        return outbox_check_refusals(sender->load, sender->outbox, error);
    return true;
}

/* Sends groups until the batch is finished, or until it is time to give the slot back, well within the task's deadline.
 */
static bool send_batch(const Sender *sender, WriteResult *result, GError **error)
{
    int64_t deadline_ms = clock_now_ms() + MIN(sender->load->collection->timeout_ms / 4, MINUTE_MS);
    for (int64_t groups_sent = 0;; groups_sent++) {
        g_autoptr(GError) problem = NULL;
        bool is_finished = false;
        if (send_group(sender, &is_finished, &problem)) {
            result->has_more = !is_finished;
            if (is_finished || clock_now_ms() > deadline_ms)
                return true;
            continue;
        }

        /* A setback after some progress costs no attempt. If it lasts, the next attempt meets it at once. */
        if (groups_sent > 0 && (error_is(problem, ERROR_RATE_LIMITED) || error_is_retryable(problem)))
            return true;

        g_propagate_error(error, g_steal_pointer(&problem));
        return fail_while(error, "writing to %s", sender->target->name);
    }
}

/* Returns what the receipt has about the outbox, unless a newer run has taken the receipt. */
static json_t *read_outbox(const TargetSession *session, GError **error)
{
    json_auto_t *outbox = db_get_json(session->db, SQL_READ_PREPARED,
                                      DB_ARGS(session->installation, session->first_name, session->fence.token), error);
    if (json_is_null(outbox)) {
        error_set(error, ERROR_LEASE_LOST, "the receipt in the target has a newer token than this run's");
        return NULL;
    }
    return g_steal_pointer(&outbox);
}

/* Turns the task's connector context from its source to the connection that it writes to. The collection's own settings
 * are about the source, so that connector is given none. */
static ConnectorContext *turn_to_write_back_target(Task *task, GError **error)
{
    const Connection *connection = task->run->write_back_target;
    const Connector *connector = catalog_find(connection->type, error);
    if (!connector)
        return NULL;

    task->source = (ConnectorContext){
        .connector = connector,
        .name = connection->name,
        .connection = connection->settings,
        .fence = task->source.fence,
        .ask = task->source.ask,
        .runner = task,
    };
    return &task->source;
}

json_t *task_write(Task *task, GError **error)
{
    ConnectorContext *target = turn_to_write_back_target(task, error);
    if (!target)
        return NULL;
    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return NULL;
    json_auto_t *outbox = read_outbox(session, error);
    if (!outbox)
        return NULL;

    const json_t *settings = task->run->collection->write_back.settings;
    Sender sender = {
        .load = target_first_load(session),
        .batch = task->request->batch.number,
        .target = target,
        .settings = settings,
        .outbox = outbox,
        .is_at_most_once = json_text_is(settings, "delivery", "at_most_once"),
    };

    /* An acknowledgement that a crash takes back only has its row sent again, under the same key. */
    if (!sender.is_at_most_once && !db_script(session->db, "SET synchronous_commit = off", error))
        return NULL;

    WriteResult result = {0};
    if (!send_batch(&sender, &result, error))
        return NULL;
    return write_result_to_json(&result);
}
