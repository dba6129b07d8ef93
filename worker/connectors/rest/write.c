#include "worker/connectors/rest/write.h"

#include <string.h>

#include "worker/connectors/rest/row_lookup.h"
#include "worker/connectors/rest/write_request.h"
#include "worker/connectors/rest/write_send.h"
#include "worker/format/json/raw_json.h"

enum {
    NO_SILENCE_LIMIT = 0, /* an API may think about a write for as long as the connection's `timeout` */
    MAX_REQUESTS_PER_ROW = 5,
};

#define IN_DOUBT                                                                                                       \
    "the API may have it already, since a request to create it had no clear answer. Add into.lookup to find it or, "   \
    "if sending it again cannot make a second one, set into.create.idempotent: true"
#define CHANGED_BY_OTHERS                                                                                              \
    "the API has another version of it than Tidemark last wrote. To write it all the same, set into.on_conflict: "     \
    "overwrite"
#define NO_ID "its id in the API is not known. Add into.lookup to find it"

/* Replaces a text that is owned with a copy of `text`, which may be NULL. */
static void replace_text(char **owned, const char *text)
{
    char *copy = g_strdup(text);
    g_free(*owned);
    *owned = copy;
}

static void outcome_clear(Outcome *outcome)
{
    g_free(outcome->reason);
    g_free(outcome->id);
    g_free(outcome->version);
    *outcome = (Outcome){0};
}

static void target_row_clear(void *data)
{
    TargetRow *row = data;
    g_free(row->id);
    g_free(row->version);
    g_free(row->create_refusal);
    outcome_clear(&row->outcome);
}

/* A live write has no outbox, so nothing is known of its rows but what they say themselves. */
static bool is_live(const RowWriter *writer)
{
    return writer->delivery->types == NULL;
}

static void take_row(TargetRow *row)
{
    row->step = STEP_DONE;
    row->outgoing->is_taken = true;
    replace_text(&row->outgoing->assigned_id, row->id);
    replace_text(&row->outgoing->assigned_version, row->version);
}

static void refuse_row(TargetRow *row, const char *reason)
{
    row->step = STEP_DONE;
    row->outgoing->refusal = g_strdup(reason);
}

/* Goes on with the row that the API was found to have: removes it, updates it, or finds that it has our values. */
static void adopt_remote_row(const RowWriter *writer, TargetRow *row, const RemoteRow *remote)
{
    replace_text(&row->id, remote->id ?: row->id);
    replace_text(&row->version, remote->version);

    bool lacks_version = writer->target->remote_version && !row->version;
    if (writer->delivery->removes)
        row->step = STEP_REMOVE;
    else if (!lacks_version && remote_row_has_values(remote, writer->target, row))
        take_row(row);
    else
        row->step = STEP_UPDATE;
}

/* Goes on with a row that the API does not have. */
static void plan_absent_row(const RowWriter *writer, TargetRow *row)
{
    const RestTarget *target = writer->target;
    row->is_proven_absent = true;
    g_clear_pointer(&row->id, g_free);
    g_clear_pointer(&row->version, g_free);

    if (writer->delivery->removes)
        take_row(row);
    else if (target->create)
        row->step = STEP_CREATE;
    else if (target->update->uses_id)
        refuse_row(row, "into.lookup does not find it, and there is no into.create");
    else
        row->step = STEP_UPDATE;
}

/* Chooses a row's next request by what `into.lookup` finds. */
static bool plan_by_lookup(RowWriter *writer, TargetRow *row, GError **error)
{
    g_auto(RemoteRow) remote = {0};
    if (!row_lookup(writer, writer->target->lookup, row, &remote, error))
        return false;

    if (remote.presence == PRESENCE_FOUND)
        adopt_remote_row(writer, row, &remote);
    else if (remote.presence == PRESENCE_ABSENT)
        plan_absent_row(writer, row);
    else
        refuse_row(row, remote.problem);
    return true;
}

static bool plan_removal(RowWriter *writer, TargetRow *row, GError **error)
{
    const RestTarget *target = writer->target;
    const OutgoingRow *outgoing = row->outgoing;
    row->step = STEP_REMOVE;
    if (row->id || !target->remove->uses_id)
        return true;

    /* A row that was never created need not be removed, unless a lookup can tell that someone else made it. */
    bool was_never_created = outgoing->is_new && !outgoing->is_in_doubt && !is_live(writer);
    bool can_look_up = target->lookup && write_request_check_row(target->lookup, row, NULL);
    if (can_look_up)
        return plan_by_lookup(writer, row, error);

    if (was_never_created)
        take_row(row);
    else
        refuse_row(row, NO_ID " by its key");
    return true;
}

/* Chooses the first request for a row that the API is not known to have, where there is an `into.create`. */
static bool plan_new_row(RowWriter *writer, TargetRow *row, GError **error)
{
    const RestTarget *target = writer->target;
    bool is_in_doubt = row->outgoing->is_in_doubt;
    if (target->lookup && (is_in_doubt || target->lookup_settings.precedes_every_create))
        return plan_by_lookup(writer, row, error);

    /* Where we choose the address, an update finds out whether the row is there. */
    if (is_in_doubt && rest_target_chooses_ids(target))
        row->step = STEP_UPDATE;
    else if (!is_in_doubt || target->is_create_idempotent)
        row->step = STEP_CREATE;
    else
        refuse_row(row, IN_DOUBT);
    return true;
}

static bool plan_write(RowWriter *writer, TargetRow *row, GError **error)
{
    const RestTarget *target = writer->target;
    if (target->create && row->outgoing->is_new && !row->id && !is_live(writer))
        return plan_new_row(writer, row, error);

    row->step = STEP_UPDATE;
    if (row->id || !target->update->uses_id)
        return true;
    if (target->lookup)
        return plan_by_lookup(writer, row, error);

    if (is_live(writer))
        row->step = STEP_CREATE;
    else
        refuse_row(row, NO_ID);
    return true;
}

/* Returns a live row's own id or version, newly allocated, or NULL. That is the field with the last name of `path`, as
 * in a row that was read from the API: `number` for body.number. A header has no such name, so `fallback` is used. */
static char *read_own_field(const OutgoingRow *outgoing, const Path *path, const char *fallback)
{
    if (!path)
        return NULL;

    const char *name = fallback;
    if (path->root == PATH_BODY && path->steps[0])
        name = path->steps[g_strv_length(path->steps) - 1];
    json_auto_t *fields = raw_json_split(outgoing->record);
    return raw_json_unquote(json_text(fields, name));
}

/* Chooses a row's first request. */
static bool plan_row(RowWriter *writer, TargetRow *row, GError **error)
{
    const OutgoingRow *outgoing = row->outgoing;
    if (is_live(writer)) {
        row->id = read_own_field(outgoing, writer->target->remote_id, "id");
        row->version = read_own_field(outgoing, writer->target->remote_version, "etag");
    } else {
        row->id = g_strdup(outgoing->remote_id);
        row->version = g_strdup(outgoing->remote_version);
    }
    row->has_known_version = row->version != NULL;

    if (writer->delivery->removes)
        return plan_removal(writer, row, error);
    return plan_write(writer, row, error);
}

/* Whether a row can be read at the address where it is written. */
static bool has_address(const RestTarget *target, const TargetRow *row)
{
    return target->read_back && write_request_check_row(target->read_back, row, NULL);
}

/* Fills in `remote` with what the API has for a row now. Its presence stays unknown if there is no way to ask. */
static bool read_remote_row(RowWriter *writer, TargetRow *row, RemoteRow *remote, GError **error)
{
    const RestTarget *target = writer->target;
    if (has_address(target, row))
        return row_lookup(writer, target->read_back, row, remote, error);
    if (target->lookup)
        return row_lookup(writer, target->lookup, row, remote, error);
    return true;
}

/* Keeps the id and the version in the answer to a write. They are handed on at once, since they must be stored even if
 * the row's next request fails. */
static void keep_answered_id(TargetRow *row)
{
    if (!row->id)
        row->id = g_strdup(row->outcome.id);
    replace_text(&row->version, row->outcome.version);
    replace_text(&row->outgoing->assigned_id, row->id);
    replace_text(&row->outgoing->assigned_version, row->version);
}

/* Asks the API for the id or the version that the answer to a write has left out, as a 204 does. */
static bool complete_id_and_version(RowWriter *writer, TargetRow *row, GError **error)
{
    const RestTarget *target = writer->target;
    bool lacks_id = target->remote_id && !row->id;
    bool lacks_version = target->remote_version && !row->version && !is_live(writer);
    if (!lacks_id && !lacks_version)
        return true;

    g_auto(RemoteRow) remote = {0};
    if (!read_remote_row(writer, row, &remote, error))
        return false;
    replace_text(&row->id, row->id ?: remote.id);
    replace_text(&row->version, row->version ?: remote.version);

    if (target->remote_id && !row->id)
        return fail(error, ERROR_PERMANENT,
                    "the answer has no id where into.remote_id points, though the row may have been written");
    if (lacks_version && !row->version && remote.presence != PRESENCE_FOUND)
        return fail(error, ERROR_PERMANENT,
                    "the answer has no version where into.remote_version points, though the row may have been written");
    return true;
}

static bool handle_taken(RowWriter *writer, TargetRow *row, GError **error)
{
    if (row->step != STEP_REMOVE && !complete_id_and_version(writer, row, error))
        return false;

    /* The API may only have repeated its answer to an earlier create, which had older values. */
    if (row->step == STEP_CREATE && row->outgoing->is_in_doubt && !row->is_proven_absent) {
        row->step = STEP_UPDATE;
        return true;
    }

    take_row(row);
    return true;
}

/* Deals with a create that was not taken, which may be because the API has the row already. */
static bool handle_failed_create(RowWriter *writer, TargetRow *row, GError **error)
{
    const RestTarget *target = writer->target;
    if (target->lookup && !row->is_proven_absent && !row->id) {
        g_auto(RemoteRow) remote = {0};
        if (!row_lookup(writer, target->lookup, row, &remote, error))
            return false;
        if (remote.presence == PRESENCE_FOUND) {
            adopt_remote_row(writer, row, &remote);
            return true;
        }
    }

    /* If an update then finds no row, it is the reason for the failed create that the user needs. */
    if (!target->lookup && !row->is_proven_absent && rest_target_chooses_ids(target)) {
        row->create_refusal = g_strdup(row->outcome.reason);
        row->step = STEP_UPDATE;
        return true;
    }

    refuse_row(row, row->outcome.reason);
    return true;
}

/* Deals with an update of a row that the API does not have at its address. */
static bool handle_gone(RowWriter *writer, TargetRow *row, GError **error)
{
    const RestTarget *target = writer->target;
    bool can_create = target->create || (row->version && !target->update->uses_id);
    if (row->is_created || !can_create) {
        refuse_row(row, row->create_refusal ?: row->outcome.reason);
        return true;
    }

    bool was_there = row->id || (!row->outgoing->is_new && !is_live(writer));
    if (was_there && !target->recreates) {
        g_autofree char *reason = g_strdup_printf(
            "the API no longer has it (%s). To create it again, set into.on_gone: create", row->outcome.reason);
        refuse_row(row, reason);
        return true;
    }

    /* An earlier attempt may have created it again, and lost the answer. */
    row->has_known_version = false;
    if (target->lookup && target->update->uses_id)
        return plan_by_lookup(writer, row, error);

    plan_absent_row(writer, row);
    return true;
}

/* Whether `into.lookup` names a row only by the fields of its key. */
static bool asks_by_key(const RowWriter *writer)
{
    json_each_member (variable, settings, writer->target->lookup->uses) {
        if (!g_str_has_prefix(variable, "row.") || !json_has_text(writer->delivery->key, variable + strlen("row.")))
            return false;
    }
    return true;
}

/* Deals with an update or a removal that the API has declined. Answers that mean "stale version" or "no such row" come
 * in many forms, so the row is read to find out. */
static bool handle_declined(RowWriter *writer, TargetRow *row, GError **error)
{
    const RestTarget *target = writer->target;
    g_auto(RemoteRow) remote = {0};
    if ((target->remote_version || target->lookup) && !read_remote_row(writer, row, &remote, error))
        return false;

    /* A lookup also misses a row whose field we are just changing, unless it asks by the row's key. */
    if (remote.presence == PRESENCE_ABSENT && (has_address(target, row) || asks_by_key(writer))) {
        if (row->step != STEP_REMOVE)
            return handle_gone(writer, row, error);
        take_row(row);
        return true;
    }

    bool has_other_id = remote.id && row->id && strcmp(remote.id, row->id) != 0;
    bool has_other_version = remote.version && g_strcmp0(remote.version, row->version) != 0;
    if (!has_other_id && !has_other_version) {
        refuse_row(row, row->outcome.reason);
        return true;
    }

    bool is_own_write = row->step == STEP_UPDATE && remote_row_has_values(&remote, target, row);
    if (row->has_known_version && !is_own_write && !target->overwrites)
        refuse_row(row, CHANGED_BY_OTHERS);
    else
        adopt_remote_row(writer, row, &remote);
    return true;
}

/* Chooses what follows from the outcome of a row's last request. */
static bool handle_outcome(RowWriter *writer, TargetRow *row, GError **error)
{
    OutcomeKind kind = row->outcome.kind;
    if (kind == OUTCOME_TAKEN)
        return handle_taken(writer, row, error);
    if (row->step == STEP_CREATE)
        return handle_failed_create(writer, row, error);
    if (kind == OUTCOME_DECLINED)
        return handle_declined(writer, row, error);
    if (kind == OUTCOME_GONE && row->step == STEP_UPDATE)
        return handle_gone(writer, row, error);

    /* A row that is not there need not be removed. */
    if (kind == OUTCOME_GONE)
        take_row(row);
    else
        refuse_row(row, row->outcome.reason);
    return true;
}

/* Sends one request, and chooses what follows for each of its rows. */
static bool send_group(RowWriter *writer, const TargetRequest *request, RowGroup group, GError **error)
{
    g_autoptr(GError) failure = NULL;
    write_send(writer, request, group, &failure);

    /* A list that was halved may fail after some of its rows were answered. What is known of those must not be lost. */
    for (size_t i = 0; i < group.count; i++) {
        TargetRow *row = group.rows[i];
        bool is_made = row->outcome.kind == OUTCOME_TAKEN || (row->step == STEP_CREATE && row->outcome.id);
        if (is_made && row->step != STEP_REMOVE)
            keep_answered_id(row);
    }
    if (failure) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }

    for (size_t i = 0; i < group.count; i++) {
        if (!handle_outcome(writer, group.rows[i], error))
            return false;
    }
    return true;
}

/* Prepares a row for one more request. Refuses it, and returns false, if it cannot be sent. */
static bool start_request(const TargetRequest *request, TargetRow *row)
{
    if (row->request_count == MAX_REQUESTS_PER_ROW) {
        refuse_row(row, row->outcome.reason ?: "the API's row keeps changing");
        return false;
    }

    g_autoptr(GError) problem = NULL;
    if (!write_request_check_row(request, row, &problem)) {
        refuse_row(row, problem->message);
        return false;
    }

    outcome_clear(&row->outcome);
    row->request_count++;
    row->is_created |= row->step == STEP_CREATE;
    return true;
}

/* Sends `request` for the rows whose next step is `step`: in one list if it takes one, and otherwise one by one. */
static bool send_step(RowWriter *writer, GArray *rows, RowStep step, const TargetRequest *request, GError **error)
{
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    for (unsigned i = 0; i < rows->len; i++) {
        TargetRow *row = &g_array_index(rows, TargetRow, i);
        if (row->step == step && start_request(request, row))
            g_ptr_array_add(due, row);
    }
    if (due->len == 0)
        return true;

    size_t rows_per_request = request->is_bulk ? due->len : 1;
    for (size_t first = 0; first < due->len; first += rows_per_request) {
        RowGroup group = {.rows = (TargetRow **)due->pdata + first, .count = rows_per_request};
        if (!send_group(writer, request, group, error))
            return false;
    }
    return true;
}

static bool has_unfinished_row(const GArray *rows)
{
    for (unsigned i = 0; i < rows->len; i++) {
        if (g_array_index(rows, TargetRow, i).step != STEP_DONE)
            return true;
    }
    return false;
}

static bool write_rows(RowWriter *writer, GError **error)
{
    const WriteRequest *delivery = writer->delivery;
    g_autoptr(GArray) rows = g_array_sized_new(false, false, sizeof(TargetRow), (unsigned)delivery->count);
    g_array_set_clear_func(rows, target_row_clear);
    for (size_t i = 0; i < delivery->count; i++) {
        TargetRow row = {.outgoing = &delivery->rows[i]};
        g_array_append_val(rows, row);
        if (!plan_row(writer, &g_array_index(rows, TargetRow, i), error))
            return false;
    }

    const RestTarget *target = writer->target;
    while (has_unfinished_row(rows)) {
        if (!send_step(writer, rows, STEP_CREATE, target->create, error))
            return false;
        if (!send_step(writer, rows, STEP_UPDATE, target->update, error))
            return false;
        if (!send_step(writer, rows, STEP_REMOVE, target->remove, error))
            return false;
    }
    return true;
}

/* What the calls of one task share, in the context's `state`. */
typedef struct {
    Api *api;
    RestTarget *target;
} TaskState;

static void task_state_free(void *data)
{
    TaskState *state = data;
    g_clear_pointer(&state->api, api_free);
    g_clear_pointer(&state->target, rest_target_free);
    g_free(state);
}

static TaskState *get_task_state(ConnectorContext *source, const json_t *write_settings, GError **error)
{
    if (!source->state) {
        source->state = g_new0(TaskState, 1);
        source->free_state = task_state_free;
    }

    TaskState *state = source->state;
    if (!state->target)
        state->target = rest_target_new(write_settings, error);
    if (!state->target)
        return NULL;

    /* A request on a connection that the server has just closed has an unknown fate. Where that makes its row a dead
     * letter, each call gets a new connection. */
    if (state->target->is_at_most_once)
        g_clear_pointer(&state->api, api_free);
    if (!state->api)
        state->api = api_new(source, NO_SILENCE_LIMIT);
    return state;
}

bool rest_write(ConnectorContext *source, WriteRequest *delivery, GError **error)
{
    delivery->is_untouched = true;
    TaskState *state = get_task_state(source, delivery->write_settings, error);
    if (!state)
        return false;

    RowWriter writer = {.api = state->api, .target = state->target, .delivery = delivery};
    bool is_written = write_rows(&writer, error);
    delivery->is_untouched = !writer.has_written;
    return is_written;
}

bool rest_remove_all(ConnectorContext *source, const json_t *write_settings, GError **error)
{
    TaskState *state = get_task_state(source, write_settings, error);
    if (!state)
        return false;

    RowWriter writer = {.api = state->api, .target = state->target, .has_asked = true};
    return write_send(&writer, state->target->remove_all, (RowGroup){0}, error);
}
