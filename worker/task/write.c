/* One attempt at one batch of a run that writes back: from the outbox to the connector, a group at a time. */
#include "common/base/breakpoint.h"
#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/redact.h"
#include "common/db/sql.h"
#include "worker/connectors/external/catalog.h"
#include "worker/load/write_back/outbox.h"
#include "worker/load/write_back/two_way.h"
#include "worker/task/task_internal.h"
#include "worker/task/write.sql.h"

#include <string.h>

enum { COLUMN_TOKEN, COLUMN_RECORD, COLUMN_REMOVES, COLUMN_ID, COLUMN_COPY };

typedef struct {
    const TargetSession *load;
    ConnectorContext *sink;
    const json_t *outlet, *prepared;
    bool is_at_most_once;
} Writing;

static bool note_outcomes(const Writing *writing, const PGresult *group, const OutgoingRow *parcels, const char *state,
                          GError **error)
{
    json_auto_t *outcomes = json_object();
    for (int i = 0; i < PQntuples(group); i++) {
        g_autofree char *reason = redact_to_utf8(parcels[i].refusal);
        json_t *outcome =
            json_pack("{ss ss ss ss*}", "id", PQgetvalue(group, i, COLUMN_ID), "copy",
                      PQgetvalue(group, i, COLUMN_COPY), "state", reason ? "refused" : state, "reason", reason);
        json_object_set_new(outcomes, parcels[i].token, outcome);
    }

    const TargetSession *load = writing->load;
    g_autofree char *twin = twin_find_owner(load);
    g_autofree char *sql = sql_template(SQL_NOTE_OUTCOMES, "twin", twin);
    return db_exec(load->db, sql, DB_ARGS(load->installation, load->collection, outcomes), error);
}

/* Sets `*count` to 0 once the batch has no row left. */
static bool send_group(const Writing *writing, int *count, GError **error)
{
    const TargetSession *load = writing->load;
    g_autoptr(PGresult) group = db_query(load->db, SQL_TAKE_GROUP,
                                         DB_ARGS(load->installation, load->collection, json_int(load->order, "batch"),
                                                 json_int(writing->outlet, "batch_rows"), writing->is_at_most_once),
                                         error);
    if (!(*count = PQntuples(group)))
        return group != NULL;
    g_autofree OutgoingRow *parcels = g_new0(OutgoingRow, *count);
    for (int i = 0; i < *count; i++)
        parcels[i] = (OutgoingRow){PQgetvalue(group, i, COLUMN_TOKEN), PQgetvalue(group, i, COLUMN_RECORD)};
    WriteRequest delivery = {writing->outlet,
                             json_get(writing->prepared, "key"),
                             json_get(writing->prepared, "types"),
                             *PQgetvalue(group, 0, COLUMN_REMOVES) == 't',
                             parcels,
                             (size_t)*count};
    bool is_sent = writing->sink->connector->write(writing->sink, &delivery, error), has_refusals = false;
    breakpoint("write.sent");
    if (is_sent)
        is_sent = note_outcomes(writing, group, parcels, "sent", error);
    else if (writing->is_at_most_once && delivery.is_untouched)
        note_outcomes(writing, group, parcels, "waiting", NULL);
    for (int i = 0; i < *count; i++) {
        has_refusals |= parcels[i].refusal != NULL;
        g_free(parcels[i].refusal);
    }
    return is_sent && (!has_refusals || outbox_check_refusals(load, writing->prepared, error));
}

/* A setback after some progress costs no attempt. The next one meets it at once, if it lasts. */
static json_t *send_batch(const Writing *writing, GError **error)
{
    int64_t deadline_ms = clock_now_ms() + MIN(json_int(writing->load->settings, "timeout") / 4, MINUTE_MS);
    for (bool has_progress = false;; has_progress = true) {
        g_autoptr(GError) problem = NULL;
        int count = 0;
        bool is_sent = send_group(writing, &count, &problem);
        bool may_go_on = has_progress && (error_is(problem, ERROR_RATE_LIMITED) || error_is_retryable(problem));
        if (may_go_on || (is_sent && (!count || clock_now_ms() > deadline_ms)))
            return json_pack("{sb}", "more", may_go_on || count);
        if (problem) {
            g_propagate_error(error, g_steal_pointer(&problem));
            error_add_context(error, "writing to %s", writing->sink->name);
            return NULL;
        }
    }
}

json_t *task_write(Task *task, GError **error)
{
    const json_t *described = json_get(task->order, "sink"), *outlet = json_get(task->source.settings, "outlet");
    const Connector *connector = catalog_find(json_text(described, "type"), error);
    g_autoptr(TargetSession) load = connector ? task_open_target(task, error) : NULL;
    json_auto_t *prepared = load ? db_get_json(load->db, SQL_READ_PREPARED,
                                               DB_ARGS(load->installation, load->collection, load->fence.token), error)
                                 : NULL;
    if (json_is_null(prepared))
        error_set(error, ERROR_LEASE_LOST, "the receipt in the target has a newer token than this run's");
    if (!json_is_object(prepared))
        return NULL;
    /* The task is about the sink from here on, of which the collection's settings say nothing. */
    ConnectorContext *sink = &task->source;
    *sink = (ConnectorContext){connector, json_text(described, "name"), json_get(described, "settings"),
                               .fence = sink->fence, .ask = sink->ask};
    Writing writing = {load, sink, outlet, prepared, json_text_is(outlet, "delivery", "at_most_once")};
    /* An acknowledgement that a crash takes back only has the row sent again, under the same key. */
    return writing.is_at_most_once || db_script(load->db, "SET synchronous_commit = off", error)
               ? send_batch(&writing, error)
               : NULL;
}
