#include "worker/task/write_live.h"

#include "common/base/redact.h"
#include "common/config/write_settings.h"
#include "worker/format/json/raw_json.h"
#include "worker/format/json/record_outline.h"
#include "worker/interface/retry.h"

static const Capability NEEDED_CAPABILITY[] = {
    [LIVE_WRITE] = CAN_WRITE,
    [LIVE_REMOVE] = CAN_REMOVE,
    [LIVE_REMOVE_ALL] = CAN_REMOVE_ALL,
};

typedef struct {
    Task *task;
    const json_t *settings; /* the write settings, from live.into */
    const json_t *fields;   /* live.fields, as {name: {field}}; or NULL */
    size_t next_row;        /* the index of the first of the request's rows that has not been taken */
    const char *next_text;  /* where that row begins among the request's */
    const char *rows_end;
    size_t failed_row; /* after a failure, the index of the first row that was neither written nor refused */
    int64_t written;
    json_t *refused;
    json_t *assigned;

    /* Rows mostly have the fields of the row before, so the names are checked and renamed only when they differ. */
    RecordOutline outline;   /* of the row at hand */
    GString *known_names;    /* RecordOutline.names of the last row whose fields were renamed */
    GPtrArray *source_names; /* what the source calls each of the `known_names`, as a JSON string */
} LiveWrite;

static void live_write_clear(LiveWrite *write)
{
    json_decref(write->refused);
    json_decref(write->assigned);
    record_outline_clear(&write->outline);
    g_string_free(write->known_names, true);
    g_ptr_array_unref(write->source_names);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LiveWrite, live_write_clear)

/* The rows of one call of the connector's `write` hook. */
typedef struct {
    GArray *rows;     /* of OutgoingRow */
    GArray *indexes;  /* of size_t: where each row is among the request's */
    GPtrArray *texts; /* owns the rows' tokens and records */
} Group;

static void group_clear(Group *group)
{
    for (unsigned i = 0; i < group->rows->len; i++) {
        const OutgoingRow *row = &g_array_index(group->rows, OutgoingRow, i);
        g_free(row->refusal);
        g_free(row->assigned_id);
        g_free(row->assigned_version);
    }
    g_array_unref(group->rows);
    g_array_unref(group->indexes);
    g_ptr_array_unref(group->texts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Group, group_clear)

/* Returns the members of a JSON object's text under the source's names, as raw_json_split() gives them. The values keep
 * their spelling. */
static json_t *rename_fields(const char *text, const json_t *fields, GError **error)
{
    json_auto_t *members = raw_json_split(text);
    if (!json_object_size(members)) {
        error_set(error, ERROR_DATA, "it is no JSON object with fields");
        return NULL;
    }

    json_auto_t *renamed = json_object();
    json_each_member (name, value, members) {
        if (fields && !json_get(fields, name)) {
            error_set(error, ERROR_DATA, "it has the field \"%s\", which live.fields does not", name);
            return NULL;
        }
        const char *source_name = json_text(json_get(fields, name), "field");
        json_object_set(renamed, source_name ?: name, value);
    }
    return g_steal_pointer(&renamed);
}

/* Returns the record of the row at hand, whose fields are the `known_names`. `size` is about how long it will be. */
static char *join_known_fields(const LiveWrite *write, size_t size)
{
    GString *record = g_string_sized_new(size);
    for (unsigned i = 0; i < write->source_names->len; i++) {
        const OutlineValue *value = &g_array_index(write->outline.values, OutlineValue, i);
        g_string_append_c(record, i == 0 ? '{' : ',');
        g_string_append(record, write->source_names->pdata[i]);
        g_string_append_c(record, ':');
        g_string_append_len(record, value->start, (gssize)value->size);
    }
    g_string_append_c(record, '}');
    return g_string_free(record, false);
}

/* Returns the row `text` as the connector is to get it, newly allocated. Fails with ERROR_DATA if it cannot be sent. */
static char *make_record(LiveWrite *write, const char *text, GError **error)
{
    const RecordOutline *outline = &write->outline;
    if (record_outline_parse(&write->outline, text) && g_string_equal(outline->names, write->known_names))
        return join_known_fields(write, strlen(text));

    json_auto_t *members = rename_fields(text, write->fields, error);
    if (!members)
        return NULL;

    /* If a name came twice, only its last value is left, so the members no longer line up with the outline. */
    if (json_object_size(members) == outline->values->len) {
        g_string_truncate(write->known_names, 0);
        g_string_append_len(write->known_names, outline->names->str, (gssize)outline->names->len);
        g_ptr_array_set_size(write->source_names, 0);
        json_each_member (name, value, members)
            g_ptr_array_add(write->source_names, json_quote(name));
    }
    return raw_json_join(members);
}

static void note_refusal(const LiveWrite *write, size_t index, const char *reason)
{
    g_autofree char *redacted = redact_to_utf8(reason);
    json_array_append_new(write->refused, json_pack("{sI ss}", "row", (json_int_t)index + 1, "reason", redacted));
}

/* Counts a row as written, and notes the id and the version that the source has given it, if any. */
static void note_written(LiveWrite *write, size_t index, const OutgoingRow *row)
{
    write->written++;
    if (!row->assigned_id && !row->assigned_version)
        return;

    json_t *entry = json_pack("{sI ss* ss*}", "row", (json_int_t)index + 1, "id", row->assigned_id, "version",
                              row->assigned_version);
    json_array_append_new(write->assigned, entry);
}

/* Takes the request's next rows until the group is full. A row that cannot be sent is refused here. */
static void fill_group(LiveWrite *write, Group *group)
{
    const TaskRequest *request = write->task->request;
    size_t group_size = (size_t)json_int(write->settings, "batch_rows");
    while (write->next_text < write->rows_end && group->rows->len < group_size) {
        size_t index = write->next_row++;
        const char *text = write->next_text;
        write->next_text += strlen(text) + 1;

        g_autoptr(GError) problem = NULL;
        char *record = make_record(write, text, &problem);
        if (problem) {
            note_refusal(write, index, problem->message);
            continue;
        }

        char *token = g_strdup_printf("%s-%zu", request->live_write.id, index + 1);
        OutgoingRow row = {.token = token, .record = record};
        g_ptr_array_add(group->texts, record);
        g_ptr_array_add(group->texts, token);
        g_array_append_val(group->rows, row);
        g_array_append_val(group->indexes, index);
    }
}

/* Sends a group. It waits out a rate limit, but only if surely no row has arrived, and tries again after nothing else.
 */
static bool deliver(const LiveWrite *write, const Group *group, GError **error)
{
    ConnectorContext *source = &write->task->source;
    Retry retry = retry_new(source->collection->timeout_ms, 0);
    for (;;) {
        WriteRequest request = {
            .write_settings = write->settings,
            .key = json_get(source->settings, "key"),
            .removes = write->task->request->live_write.verb == LIVE_REMOVE,
            .rows = &g_array_index(group->rows, OutgoingRow, 0),
            .count = group->rows->len,
        };
        g_autoptr(GError) problem = NULL;
        if (source->connector->write->write(source, &request, &problem))
            return true;

        if (!request.is_untouched || !retry_wait(&retry, problem)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
    }
}

static bool write_next_group(LiveWrite *write, GError **error)
{
    g_auto(Group) group = {
        .rows = g_array_new(false, false, sizeof(OutgoingRow)),
        .indexes = g_array_new(false, false, sizeof(size_t)),
        .texts = g_ptr_array_new_with_free_func(g_free),
    };
    fill_group(write, &group);
    bool is_delivered = group.rows->len == 0 || deliver(write, &group, error);

    /* Even a call that has failed may have dealt with some of its rows. */
    write->failed_row = write->next_row;
    for (unsigned i = 0; i < group.rows->len; i++) {
        const OutgoingRow *row = &g_array_index(group.rows, OutgoingRow, i);
        size_t index = g_array_index(group.indexes, size_t, i);
        if (!row->refusal && (is_delivered || row->is_taken))
            note_written(write, index, row);
        else if (row->refusal && index < write->failed_row)
            note_refusal(write, index, row->refusal);
        else
            write->failed_row = MIN(write->failed_row, index);
    }
    return is_delivered;
}

static json_t *make_result(const LiveWrite *write)
{
    json_t *result = json_pack("{sI sO}", "written", (json_int_t)write->written, "refused", write->refused);
    if (json_array_size(write->assigned) > 0)
        json_object_set(result, "assigned", write->assigned);
    return result;
}

/* Writes group after group, until the rows end or one fails. */
static json_t *write_all_groups(LiveWrite *write, GError **error)
{
    while (write->next_text < write->rows_end) {
        g_autoptr(GError) problem = NULL;
        if (write_next_group(write, &problem))
            continue;

        if (!write->task->request->live_write.is_partial) {
            g_propagate_error(error, g_steal_pointer(&problem));
            error_add_context(error, "after %" G_GINT64_FORMAT " rows were written", write->written);
            return NULL;
        }

        json_t *result = make_result(write);
        json_t *failed =
            json_pack("{sI so}", "row", (json_int_t)write->failed_row + 1, "error", error_to_json(problem));
        json_object_set_new(result, "failed", failed);
        return result;
    }
    return make_result(write);
}

json_t *task_write_live(Task *task, GError **error)
{
    const json_t *live = task->run->collection->live;
    const json_t *settings = json_get(live, "outlet");
    LiveWriteVerb verb = task->request->live_write.verb;
    if (!write_settings_require(&task->connector->spec, settings, NEEDED_CAPABILITY[verb], NULL, error))
        return NULL;
    if (!settings) {
        error_set_setting(error, "live.into", "is needed, to say where rows are written");
        return NULL;
    }

    /* The collection's `live` may give the connector other settings than a run does. */
    if (json_get(live, "settings"))
        task->source.settings = json_get(live, "settings");

    if (verb == LIVE_REMOVE_ALL) {
        if (!task->connector->write->remove_all(&task->source, settings, error))
            return NULL;
        return json_object();
    }

    const json_t *rows = task->request->live_write.rows;
    const char *first_text = json_string_value(rows) ?: "";
    g_auto(LiveWrite) write = {
        .next_text = first_text,
        .rows_end = first_text + json_string_length(rows),
        .task = task,
        .settings = settings,
        .fields = json_get(live, "fields"),
        .refused = json_array(),
        .assigned = json_array(),
        .outline = record_outline_make(),
        .known_names = g_string_new(NULL),
        .source_names = g_ptr_array_new_with_free_func(g_free),
    };
    return write_all_groups(&write, error);
}
