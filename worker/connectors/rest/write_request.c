#include "worker/connectors/rest/write_request.h"

#include <string.h>

#include "worker/connectors/rest/template.h"
#include "worker/format/json/raw_json.h"

/* Sets the variable `name` to the string `text`, and `name.number` to the same as a number, if it is one. */
static void put_remote_value(json_t *values, const char *name, const char *text)
{
    if (!text)
        return;
    raw_json_put_value(values, name, json_string(text));

    bool is_number = *text && strspn(text, "0123456789") == strlen(text) && (text[0] != '0' || !text[1]);
    g_autofree char *number_name = g_strconcat(name, ".number", NULL);
    if (is_number)
        raw_json_put(values, number_name, text);
}

/* Returns a new object with the JSON text of each of a row's variables, but for ${row} itself. */
static json_t *list_json_values(const TargetRow *row)
{
    json_t *values = json_object();
    json_auto_t *fields = raw_json_split(row->outgoing->record);
    json_each_member (field, json, fields) {
        g_autofree char *name = g_strconcat("row.", field, NULL);
        json_object_set(values, name, json);
    }

    put_remote_value(values, "remote_id", row->id);
    put_remote_value(values, "remote_version", row->version);
    return values;
}

/* Returns a new object with the plain text of each of `values` that is not null. */
static json_t *unquote_values(const json_t *values)
{
    json_t *variables = json_object();
    json_each_member (name, json, values) {
        g_autofree char *text = raw_json_unquote(json_string_value(json));
        if (text)
            template_set_variable(variables, name, json_string(text));
    }
    return variables;
}

json_t *write_request_variables(const TargetRow *row)
{
    json_auto_t *values = list_json_values(row);
    return unquote_values(values);
}

/* Whether a variable is one that a row need not have, or that does not come from list_json_values(). */
static bool is_never_missing(const char *variable)
{
    return strcmp(variable, "row") == 0 || strcmp(variable, "rows") == 0 ||
           g_str_has_prefix(variable, "remote_version");
}

/* Whether all of the `settings` that use a variable are parts of the request's body. */
static bool is_only_in_body(const json_t *settings)
{
    json_each (setting, settings) {
        const char *path = json_string_value(setting);
        if (!g_str_has_prefix(path, "request.body") && !g_str_has_prefix(path, "request.graphql") &&
            !g_str_has_prefix(path, "request.add"))
            return false;
    }
    return true;
}

bool write_request_check_row(const TargetRequest *request, const TargetRow *row, GError **error)
{
    if (json_object_size(request->uses) == 0)
        return true;

    json_auto_t *values = list_json_values(row);
    bool carries_row = request->kind == REQUEST_UPDATE || request->kind == REQUEST_CREATE;
    bool is_patch = strcmp(request->settings.method, "PATCH") == 0;
    json_each_member (variable, settings, request->uses) {
        const char *json = json_text(values, variable);
        if (is_never_missing(variable) || (json && strcmp(json, "null") != 0))
            continue;

        /* A body can say null, and that of a PATCH can leave a field out. But a parameter that was left out could make
         * the request one about every row. */
        bool is_field = g_str_has_prefix(variable, "row.");
        if (carries_row && is_field && is_only_in_body(settings) && (json || is_patch))
            continue;
        return fail(error, ERROR_DATA, "it has no value for ${%s}", variable);
    }
    return true;
}

/* Returns the JSON text of a string in a template, newly allocated, or NULL if one of its variables has no value. */
static char *fill_string(const char *text, const json_t *values)
{
    if (!strstr(text, "${"))
        return json_quote(text);

    size_t length = strlen(text);
    bool is_one_variable = g_str_has_prefix(text, "${") && strcspn(text, "}") == length - 1;
    if (is_one_variable) {
        g_autofree char *name = g_strndup(text + strlen("${"), length - strlen("${}"));
        return g_strdup(json_text(values, name));
    }

    json_auto_t *variables = unquote_values(values);
    g_autofree char *filled = template_fill_text(text, variables);
    if (!filled)
        return NULL;
    return json_quote(filled);
}

/* Returns the JSON text of `template` with its variables replaced, newly allocated. A string whose variable has no
 * value is left out of its map or its list. */
static char *fill_json(const json_t *template, const json_t *values)
{
    if (json_is_string(template))
        return fill_string(json_string_value(template), values);
    if (!json_is_object(template) && !json_is_array(template))
        return json_format(template);

    json_auto_t *parts = json_is_object(template) ? json_object() : json_array();
    json_each_member (name, member, template) {
        g_autofree char *filled = fill_json(member, values);
        raw_json_put(parts, name, filled);
    }
    json_each (entry, template) {
        g_autofree char *filled = fill_json(entry, values);
        if (filled)
            json_array_append_new(parts, json_string_nocheck(filled));
    }
    return raw_json_join(parts);
}

/* Returns a row's idempotency key for one request, newly allocated.
 *
 * An API that honours keys answers a known one as it did before. So the update that follows a create, and one that is
 * tried again with a newer version, must not have the key of the request before. But a create that may have
 * arrived keeps its key, even if the row has changed since. */
static char *make_row_key(const RestTarget *target, const TargetRequest *request, const TargetRow *row)
{
    if (request->kind == REQUEST_CREATE && row->outgoing->doubt_token && !row->is_proven_absent)
        return g_strdup(row->outgoing->doubt_token);

    bool is_only_request = !target->create && !row->id && !row->version;
    if (request->kind == REQUEST_CREATE || is_only_request)
        return g_strdup(row->outgoing->token);

    /* Some APIs insist on the form of a random UUID. */
    g_autofree char *parts = g_strjoin("\n", row->outgoing->token, row->id ?: "", row->version ?: "", NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, parts, -1);
    return g_strdup_printf("%.8s-%.4s-4%.3s-8%.3s-%.12s", hash, hash + 8, hash + 12, hash + 15, hash + 18);
}

/* Returns a request's idempotency key, newly allocated: that of its one row, or else a hash of all its rows' keys. */
static char *make_request_key(const RestTarget *target, const TargetRequest *request, RowGroup group)
{
    if (group.count == 1)
        return make_row_key(target, request, group.rows[0]);

    g_autoptr(GString) keys = g_string_new(NULL);
    for (size_t i = 0; i < group.count; i++) {
        g_autofree char *key = make_row_key(target, request, group.rows[i]);
        g_string_append(keys, key);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, keys->str, -1);
}

/* Returns a row's JSON text, newly allocated, with the fields of `add` and `idempotency_field`. */
static char *format_record(const RestTarget *target, const TargetRequest *request, const TargetRow *row)
{
    if (!request->add && !target->idempotency_field)
        return g_strdup(row->outgoing->record);

    json_auto_t *fields = raw_json_split(row->outgoing->record);
    if (request->add) {
        json_auto_t *values = list_json_values(row);
        json_each_member (name, template, request->add) {
            g_autofree char *json = fill_json(template, values);
            raw_json_put(fields, name, json);
        }
    }
    if (target->idempotency_field) {
        g_autofree char *key = make_row_key(target, request, row);
        raw_json_put_value(fields, target->idempotency_field, json_string(key));
    }
    return raw_json_join(fields);
}

/* Returns the JSON text of a request's row or of its list of rows, newly allocated. */
static char *format_records(const RestTarget *target, const TargetRequest *request, RowGroup group)
{
    if (!request->is_bulk)
        return format_record(target, request, group.rows[0]);

    json_auto_t *records = json_array();
    for (size_t i = 0; i < group.count; i++) {
        g_autofree char *record = format_record(target, request, group.rows[i]);
        json_array_append_new(records, json_string_nocheck(record));
    }
    return raw_json_join(records);
}

/* Returns the JSON text `inner` inside the maps that `wrap` names, newly allocated. With body.data.rows, that is
 * {"data": {"rows": ...}}. `wrap` may be NULL. */
static char *wrap_json(const char *inner, const Path *wrap)
{
    char *text = g_strdup(inner);
    if (!wrap)
        return text;

    /* The maps are added from the innermost outwards. */
    for (unsigned depth = g_strv_length(wrap->steps); depth > 0; depth--) {
        json_auto_t *outer = json_object();
        raw_json_put(outer, wrap->steps[depth - 1], text);
        g_free(text);
        text = raw_json_join(outer);
    }
    return text;
}

/* Returns a request's body, newly allocated, or NULL if it has none. Adds ${row} or ${rows} to `values`. */
static char *format_body(const RestTarget *target, const TargetRequest *request, RowGroup group, json_t *values)
{
    const RequestSettings *settings = &request->settings;
    g_autofree char *records = NULL;
    if (group.count > 0)
        records = format_records(target, request, group);

    const json_t *template = settings->body ?: settings->graphql;
    if (template) {
        raw_json_put(values, request->is_bulk ? "rows" : "row", records);
        return fill_json(template, values);
    }

    if (!records || strcmp(settings->method, "DELETE") == 0 || strcmp(settings->method, "GET") == 0)
        return NULL;
    return wrap_json(records, target->wrap);
}

/* Adds the headers that keep a write from being applied twice, or to a row that has changed. */
static void add_write_headers(json_t *headers, const RestTarget *target, const TargetRequest *request, RowGroup group)
{
    g_autofree char *key = make_request_key(target, request, group);
    json_object_set_new(headers, target->idempotency_header, json_string(key));

    const char *version = group.rows[0]->version;
    if (target->sends_if_match && version && !request->uses_version && request->kind != REQUEST_CREATE)
        json_object_set_new(headers, "If-Match", json_string(version));
}

bool write_request_build(RestRequest *built, const RestTarget *target, const TargetRequest *request, RowGroup group,
                         const char *base_url, GError **error)
{
    bool uses_row = !request->is_bulk && group.count == 1 && json_object_size(request->uses) > 0;
    json_auto_t *values = uses_row ? list_json_values(group.rows[0]) : json_object();
    json_auto_t *variables = unquote_values(values);

    /* request_build() would fill in a body through jansson, which cannot hold every number. */
    RequestSettings without_body = request->settings;
    without_body.body = NULL;
    without_body.graphql = NULL;
    if (!request_build(built, &without_body, base_url, NULL, variables, error))
        return false;

    built->body = format_body(target, request, group, values);
    built->call.body = built->body;
    built->call.content_type = "application/json";
    if (request->kind == REQUEST_LOOKUP)
        return true;

    built->call.is_write = true;
    built->call.is_unrepeatable =
        target->is_at_most_once || (request->kind == REQUEST_CREATE && !target->is_create_idempotent);
    if (group.count > 0)
        add_write_headers(built->headers, target, request, group);
    return true;
}
