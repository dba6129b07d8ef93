/* `write` and `remove-all`: straight to a collection's source, with no run and no outbox. */
#include "common/base/error.h"
#include "common/base/redact.h"
#include "common/config/write_settings.h"
#include "worker/format/json/raw_json.h"
#include "worker/task/task_internal.h"

enum { THROTTLED_POLL_MS = 500 };

/* With the source's names for its fields. */
static char *rename_fields(const char *text, const json_t *fields, GError **error)
{
    json_auto_t *members = raw_json_split(text);
    json_auto_t *renamed = json_object();
    json_each_member (name, value, members) {
        if (fields && !json_get(fields, name)) {
            error_set(error, ERROR_DATA, "it has the field \"%s\", which live.fields does not", name);
            return NULL;
        }
        json_object_set(renamed, json_text(json_get(fields, name), "field") ?: name, value);
    }
    if (json_object_size(members))
        return raw_json_join(renamed);
    error_set(error, ERROR_DATA, "it is no JSON object with fields");
    return NULL;
}

static void note_refusal(json_t *result, size_t index, const char *reason)
{
    g_autofree char *valid = redact_to_utf8(reason);
    json_array_append_new(json_get(result, "refused"),
                          json_pack("{sI ss}", "row", (json_int_t)index + 1, "reason", valid));
}

static bool deliver(ConnectorContext *source, WriteRequest *delivery, GError **error)
{
    for (;; g_usleep(THROTTLED_POLL_MS * G_TIME_SPAN_MILLISECOND)) {
        g_autoptr(GError) problem = NULL;
        delivery->is_untouched = false;
        if (source->connector->write(source, delivery, &problem))
            return true;
        if (!error_is(problem, ERROR_RATE_LIMITED) || !delivery->is_untouched) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
    }
}

/* Sends the next group, from `*next` on, and moves that past it. */
static bool write_group(Task *task, const json_t *live, WriteRequest delivery, size_t *next, json_t *result,
                        GError **error)
{
    const json_t *rows = json_get(task->order, "rows");
    size_t most = MIN((size_t)json_int(delivery.outlet, "batch_rows"), json_array_size(rows));
    g_autofree OutgoingRow *parcels = delivery.parcels = g_new0(OutgoingRow, most);
    g_autofree size_t *places = g_new0(size_t, most);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (; *next < json_array_size(rows) && delivery.count < most; ++*next) {
        g_autoptr(GError) fault = NULL;
        char *record = rename_fields(json_string_value(json_array_get(rows, *next)), json_get(live, "fields"), &fault);
        if (fault) {
            note_refusal(result, *next, fault->message);
            continue;
        }
        g_ptr_array_add(texts, record);
        g_ptr_array_add(texts, g_strdup_printf("%s-%zu", json_text(task->order, "id"), *next + 1));
        places[delivery.count] = *next;
        parcels[delivery.count++] = (OutgoingRow){texts->pdata[texts->len - 1], record};
    }
    bool is_sent = !delivery.count || deliver(&task->source, &delivery, error);
    json_t *written = json_get(result, "written");
    for (size_t i = 0; i < delivery.count; i++) {
        g_autofree char *refusal = parcels[i].refusal;
        if (refusal)
            note_refusal(result, places[i], refusal);
        json_integer_set(written, json_integer_value(written) + (is_sent && !refusal));
    }
    return is_sent || fail_while(error, "after %" G_GINT64_FORMAT " rows were written", json_int(result, "written"));
}

json_t *task_write_live(Task *task, GError **error)
{
    ConnectorContext *source = &task->source;
    const ConnectorSpec *spec = &task->connector->spec;
    const json_t *live = json_get(source->settings, "live"), *outlet = json_get(live, "outlet");
    const char *verb = json_text(task->order, "verb");
    source->settings = json_get(live, "settings") ?: source->settings;
    if (!write_settings_require(spec, outlet, verb, NULL, error) ||
        (!outlet && !fail_setting(error, "live.into", "is needed, to say where rows are written")))
        return NULL;
    if (json_text_is(task->order, "verb", "remove_all"))
        return task->connector->remove_all(source, outlet, error) ? json_object() : NULL;
    json_auto_t *result = json_pack("{si s[]}", "written", 0, "refused");
    WriteRequest delivery = {outlet, json_get(source->settings, "key"),
                             .removes = json_text_is(task->order, "verb", "remove")};
    for (size_t next = 0; next < json_array_size(json_get(task->order, "rows"));)
        if (!write_group(task, live, delivery, &next, result, error))
            return NULL;
    return g_steal_pointer(&result);
}
