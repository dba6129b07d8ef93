#include "worker/task/write.h"

#include "common/base/breakpoint.h"
#include "common/base/clock.h"
#include "common/base/redact.h"
#include "common/db/sql.h"
#include "worker/connectors/external/catalog.h"
#include "worker/load/write_back/outbox.h"
#include "worker/load/write_back/outbox_table.h"
#include "worker/load/write_back/two_way_pair.h"
#include "worker/task/write.sql.h"

/* The columns of SQL_READ_GROUP. */
enum {
    COLUMN_TID,
    COLUMN_ID,
    COLUMN_COPY,
    COLUMN_TOKEN,
    COLUMN_RECORD,
    COLUMN_REMOVES,
    COLUMN_IS_NEW,
    COLUMN_IS_IN_DOUBT,
    COLUMN_REMOTE_ID,
    COLUMN_REMOTE_VERSION,
    COLUMN_CHANGED_FIELDS,
    COLUMN_IS_TWO_WAY,
    COLUMN_DOUBT_TOKEN,
    COLUMN_PLACE,
    COLUMN_EARLIER_RECORDS,
    COLUMN_LOADED_RECORD,
};

typedef struct {
    const TableLoad *load;
    int64_t batch;
    ConnectorContext *target; /* for the hooks of the connector that is written to */
    const json_t *settings;   /* the write settings */
    const json_t *outbox;     /* what outbox_fill() returned */
    bool is_at_most_once;
    bool creates;  /* as WriteBack.creates */
    int64_t place; /* of the last entry that was sent, or 0 */
} Sender;

/* Whether it does harm to send a row twice. The outbox must then have it on disk that a row is on its way before it is
 * sent, and that it has arrived before the next is. */
static bool marks_before_sending(const Sender *sender)
{
    return sender->is_at_most_once || sender->creates;
}

static bool get_flag(const PGresult *group, size_t row, int column)
{
    return *PQgetvalue(group, (int)row, column) == 't';
}

/* Returns NULL for a null. */
static const char *get_text(const PGresult *group, size_t row, int column)
{
    if (PQgetisnull(group, (int)row, column))
        return NULL;
    return PQgetvalue(group, (int)row, column);
}

/* Returns the batch's next entries, at most as many as one request has. */
static PGresult *take_group(const Sender *sender, GError **error)
{
    int64_t size = json_int(sender->settings, "batch_rows");
    g_autofree char *is_waiting = outbox_table_state_sql(sender->load, "waiting");
    g_autofree char *read = sql_template(SQL_READ_GROUP, "is_waiting", is_waiting);
    if (!marks_before_sending(sender))
        return db_query(sender->load->db, read, DB_ARGS(sender->batch, size, sender->place), error);

    g_autofree char *take = sql_template(SQL_TAKE_GROUP, "group", read);
    return db_query(sender->load->db, take,
                    DB_ARGS(sender->batch, size, sender->place, sender->is_at_most_once, sender->creates), error);
}

/* Returns the state that a row's entry has after the connector has returned, or NULL if the row may or may not have
 * arrived. */
static const char *find_state(const WriteRequest *request, const OutgoingRow *row, bool has_succeeded)
{
    if (row->refusal)
        return "refused";
    if (has_succeeded || row->is_taken)
        return "sent";
    if (request->is_untouched)
        return "waiting";
    return NULL;
}

/* Notes in the outbox what became of each row of a group, and what the other side calls it. */
static bool note_outcomes(const Sender *sender, const PGresult *group, const WriteRequest *request, bool has_succeeded,
                          GError **error)
{
    json_auto_t *outcomes = json_object();
    for (size_t i = 0; i < request->count; i++) {
        const OutgoingRow *row = &request->rows[i];
        g_autofree char *reason = redact_to_utf8(row->refusal);
        json_t *outcome = json_pack("{ss ss ss* ss* sb ss* ss*}", "id", get_text(group, i, COLUMN_ID), "copy",
                                    get_text(group, i, COLUMN_COPY), "state", find_state(request, row, has_succeeded),
                                    "reason", reason, "was_in_doubt", get_flag(group, i, COLUMN_IS_IN_DOUBT),
                                    "remote_id", row->assigned_id, "remote_version", row->assigned_version);
        if (!outcome)
            return fail(error, ERROR_PERMANENT, "it gave a row an id or a version that is not UTF-8");
        json_object_set_new(outcomes, row->token, outcome);
    }

    const TargetSession *session = sender->load->session;
    g_autofree char *partner = two_way_partner_sql(sender->load);
    g_autofree char *sql = sql_template(SQL_NOTE_OUTCOMES, "partner", partner, "acknowledgement", SQL_ACKNOWLEDGEMENT);
    return db_exec(session->db, sql, DB_ARGS(session->installation, session->first_name, outcomes), error);
}

/* Returns one column of a group as the text of an array. Its values must need no escapes. */
static char *list_column(const PGresult *group, int column)
{
    GString *list = g_string_new("{");
    for (int i = 0; i < PQntuples(group); i++) {
        g_string_append(list, i > 0 ? ",\"" : "\"");
        g_string_append(list, PQgetvalue(group, i, column));
        g_string_append_c(list, '"');
    }
    g_string_append_c(list, '}');
    return g_string_free(list, false);
}

/* Whether there is nothing to note of a group that was sent, except that it was, and its entries lie where they were
 * read. */
static bool has_plain_outcome(const Sender *sender, const PGresult *group, const WriteRequest *request)
{
    if (marks_before_sending(sender))
        return false;

    for (size_t i = 0; i < request->count; i++) {
        const OutgoingRow *row = &request->rows[i];
        if (row->refusal || row->assigned_id || row->assigned_version || get_flag(group, i, COLUMN_IS_TWO_WAY))
            return false;
    }
    return true;
}

static bool note_all_sent(const Sender *sender, const PGresult *group, GError **error)
{
    g_autofree char *tids = list_column(group, COLUMN_TID);
    g_autofree char *tokens = list_column(group, COLUMN_TOKEN);
    g_autofree char *sql = sql_template(SQL_NOTE_ALL_SENT, "acknowledgement", SQL_ACKNOWLEDGEMENT);
    return db_exec(sender->load->db, sql, DB_ARGS(tids, tokens), error);
}

/* Sends the rows of a group, and notes in the outbox what became of them. */
static bool deliver(const Sender *sender, const PGresult *group, OutgoingRow *rows, GError **error)
{
    WriteRequest request = {
        .write_settings = sender->settings,
        .key = json_get(sender->outbox, "key"),
        .types = json_get(sender->outbox, "types"),
        .removes = get_flag(group, 0, COLUMN_REMOVES),
        .rows = rows,
        .count = (size_t)PQntuples(group),
    };
    bool has_succeeded = sender->target->connector->write->write(sender->target, &request, error);
    breakpoint("write.sent");

    /* The connector's error is the one to report. If noting fails too, the rows are only as after a crash. */
    if (!has_succeeded) {
        note_outcomes(sender, group, &request, false, NULL);
        return false;
    }

    if (has_plain_outcome(sender, group, &request))
        return note_all_sent(sender, group, error);
    return note_outcomes(sender, group, &request, true, error);
}

/* Returns a new array with a row for each entry of a group, whose texts it borrows. */
static OutgoingRow *list_rows(const PGresult *group)
{
    size_t count = (size_t)PQntuples(group);
    OutgoingRow *rows = g_new(OutgoingRow, count);
    for (size_t i = 0; i < count; i++) {
        bool is_new = get_flag(group, i, COLUMN_IS_NEW);
        rows[i] = (OutgoingRow){
            .token = get_text(group, i, COLUMN_TOKEN),
            .record = get_text(group, i, COLUMN_RECORD),
            .is_new = is_new,
            .is_in_doubt = is_new && get_flag(group, i, COLUMN_IS_IN_DOUBT),
            .doubt_token = get_text(group, i, COLUMN_DOUBT_TOKEN),
            .remote_id = get_text(group, i, COLUMN_REMOTE_ID),
            .remote_version = get_text(group, i, COLUMN_REMOTE_VERSION),
            .changed_fields = get_text(group, i, COLUMN_CHANGED_FIELDS),
            .earlier_records = get_text(group, i, COLUMN_EARLIER_RECORDS),
            .loaded_record = get_text(group, i, COLUMN_LOADED_RECORD),
        };
    }
    return rows;
}

/* Sends the batch's next group. Sets `*is_finished` instead, if it has no row left. */
static bool send_group(Sender *sender, bool *is_finished, GError **error)
{
    g_autoptr(PGresult) group = take_group(sender, error);
    if (!group)
        return false;
    int count = PQntuples(group);

    /* An acknowledgement misses an entry that has moved, as by VACUUM FULL. So the last look is from the beginning. */
    if (count == 0) {
        *is_finished = sender->place == 0;
        sender->place = 0;
        return true;
    }
    sender->place = g_ascii_strtoll(PQgetvalue(group, count - 1, COLUMN_PLACE), NULL, 10);

    g_autofree OutgoingRow *rows = list_rows(group);
    bool is_delivered = deliver(sender, group, rows, error);

    bool has_refusals = false;
    for (int i = 0; i < count; i++) {
        has_refusals |= rows[i].refusal != NULL;
        g_free(rows[i].refusal);
        g_free(rows[i].assigned_id);
        g_free(rows[i].assigned_version);
    }
    if (!is_delivered)
        return false;
    if (has_refusals)
        return outbox_check_refusals(sender->load, sender->outbox, error);
    return true;
}

/* Sends groups until the batch is finished, or until it is time to give the slot back, well within the task's deadline.
 */
static bool send_batch(Sender *sender, WriteResult *result, GError **error)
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
        .creates = task->run->collection->write_back.creates,
    };

    /* An acknowledgement that a crash takes back only has its row sent again, under the same key. */
    if (!marks_before_sending(&sender) && !db_script(session->db, "SET synchronous_commit = off", error))
        return NULL;
    db_keep_plans(session->db);

    WriteResult result = {0};
    if (!send_batch(&sender, &result, error))
        return NULL;
    return write_result_to_json(&result);
}
