#include "worker/connectors/rest/row_steps.h"

#include <string.h>

#include "worker/connectors/rest/row_lookup.h"
#include "worker/connectors/rest/write_request.h"
#include "worker/format/json/raw_json.h"

enum { MAX_REQUESTS_PER_ROW = 5 };

#define IN_DOUBT                                                                                                       \
    "the API may have it already, since a request to create it had no clear answer. Add into.lookup to find it or, "   \
    "if sending it again cannot make a second one, set into.create.idempotent: true"
#define CHANGED_BY_OTHERS                                                                                              \
    "the API has another version of it than Tidemark last wrote. To write it all the same, set into.on_conflict: "     \
    "overwrite"
#define CHANGED_SINCE_LOAD                                                                                             \
    "the API has changed it since it was loaded. Run the load, or set into.on_conflict: overwrite"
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

void target_row_clear(void *data)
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
    return api_source(writer->api)->collection != NULL;
}

/* Whether a row can be read at the address where it is written. */
static bool has_address(const RestTarget *target, const TargetRow *row)
{
    return target->read_back && write_request_check_row(target->read_back, row, NULL);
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
    else if (!lacks_version && remote_row_has_values(remote, writer->target, row->outgoing->record))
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

/* Chooses the next request for a row that is no longer sought under its former id. */
static bool plan_without_former_id(RowWriter *writer, TargetRow *row, GError **error)
{
    row->has_former_id = false;
    row->has_known_version = false;
    g_clear_pointer(&row->id, g_free);
    g_clear_pointer(&row->version, g_free);

    if (writer->delivery->removes)
        return plan_removal(writer, row, error);
    if (writer->target->lookup)
        return plan_by_lookup(writer, row, error);
    return plan_write(writer, row, error);
}

/* Chooses the first request for a row that has come back while its removal was unanswered. An update at the row's own
 * address finds out whether it is still there. Where there is no such address, the removal is finished first. */
static bool plan_with_former_id(RowWriter *writer, TargetRow *row, GError **error)
{
    const RestTarget *target = writer->target;
    bool removes = writer->delivery->removes;
    if (!removes && target->lookup)
        return plan_without_former_id(writer, row, error);

    bool updates = !removes && (has_address(target, row) || !target->remove);
    row->step = updates ? STEP_UPDATE : STEP_REMOVE;
    row->has_former_id = true;
    return true;
}

/* Whether a row that was found holds what Tidemark has sent to it, now or in an earlier version. */
static bool is_own_write(const RowWriter *writer, const TargetRow *row, const RemoteRow *remote)
{
    if (!writer->delivery->removes && remote_row_has_values(remote, writer->target, row->outgoing->record))
        return true;
    return remote_row_has_earlier_values(remote, writer->target, row->outgoing);
}

/* Reads the version of a row that a two-way sync has loaded without one. Refuses the row if it has changed since. */
static bool fetch_version(RowWriter *writer, TargetRow *row, GError **error)
{
    const RestTarget *target = writer->target;
    g_auto(RemoteRow) remote = {0};
    if (!row_lookup(writer, target->read_back, row, &remote, error))
        return false;
    if (remote.presence != PRESENCE_FOUND)
        return true;

    if (remote_row_contradicts(&remote, row->outgoing->loaded_record) && !is_own_write(writer, row, &remote)) {
        refuse_row(row, CHANGED_SINCE_LOAD);
        return true;
    }

    row->has_known_version = true;
    adopt_remote_row(writer, row, &remote);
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

bool row_steps_choose_first(RowWriter *writer, TargetRow *row, GError **error)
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

    if (outgoing->is_new && outgoing->remote_id)
        return plan_with_former_id(writer, row, error);

    bool is_planned = writer->delivery->removes ? plan_removal(writer, row, error) : plan_write(writer, row, error);
    if (!is_planned)
        return false;

    bool changes_remote_row = row->step == STEP_UPDATE || row->step == STEP_REMOVE;
    bool lacks_version = outgoing->loaded_record && !row->version && !writer->target->overwrites;
    if (changes_remote_row && lacks_version && has_address(writer->target, row))
        return fetch_version(writer, row, error);
    return true;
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

void row_steps_keep_answered_id(TargetRow *row)
{
    bool is_written = row->outcome.kind == OUTCOME_TAKEN || (row->step == STEP_CREATE && row->outcome.id);
    if (!is_written || row->step == STEP_REMOVE)
        return;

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

/* Goes on with a row whose removal has been done, or has found nothing to remove. */
static bool handle_removed(RowWriter *writer, TargetRow *row, GError **error)
{
    if (row->has_former_id)
        return plan_without_former_id(writer, row, error);

    take_row(row);
    return true;
}

static bool handle_written(RowWriter *writer, TargetRow *row, GError **error)
{
    if (!complete_id_and_version(writer, row, error))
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
    if (row->has_former_id)
        return plan_without_former_id(writer, row, error);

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

    /* A lookup by a field that we are just changing misses our row, and may find another that has the new value. */
    bool has_other_id = remote.id && row->id && strcmp(remote.id, row->id) != 0;
    bool is_elsewhere = remote.presence == PRESENCE_ABSENT || has_other_id;
    if (is_elsewhere && !has_address(target, row) && !asks_by_key(writer)) {
        refuse_row(row, row->outcome.reason);
        return true;
    }

    if (remote.presence == PRESENCE_ABSENT) {
        if (row->step == STEP_REMOVE)
            return handle_removed(writer, row, error);
        return handle_gone(writer, row, error);
    }

    bool has_other_version = remote.version && g_strcmp0(remote.version, row->version) != 0;
    if (!has_other_id && !has_other_version) {
        refuse_row(row, row->outcome.reason);
        return true;
    }

    if (row->has_known_version && !has_other_id && !target->overwrites && !is_own_write(writer, row, &remote))
        refuse_row(row, CHANGED_BY_OTHERS);
    else
        adopt_remote_row(writer, row, &remote);
    return true;
}

bool row_steps_choose_next(RowWriter *writer, TargetRow *row, GError **error)
{
    OutcomeKind kind = row->outcome.kind;
    if (row->step == STEP_REMOVE && (kind == OUTCOME_TAKEN || kind == OUTCOME_GONE))
        return handle_removed(writer, row, error);
    if (kind == OUTCOME_TAKEN)
        return handle_written(writer, row, error);
    if (row->step == STEP_CREATE)
        return handle_failed_create(writer, row, error);
    if (kind == OUTCOME_DECLINED)
        return handle_declined(writer, row, error);
    if (kind == OUTCOME_GONE)
        return handle_gone(writer, row, error);

    refuse_row(row, row->outcome.reason);
    return true;
}

bool row_steps_start_request(const TargetRequest *request, TargetRow *row)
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
