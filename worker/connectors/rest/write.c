#include "worker/connectors/rest/write.h"

#include "common/base/error.h"
#include "common/base/redact.h"
#include "common/config/path.h"
#include "worker/connectors/rest/request.h"
#include "worker/format/json/raw_json.h"
#include "worker/http/api.h"

#include <string.h>

enum { QUOTED_BYTES = 500 };

static const Setting REQUEST[] = {
    {"method", SETTING_TEXT, .choices = SETTING_CHOICES("POST", "PUT", "PATCH", "DELETE"),
     .help = "By default `POST`, or to remove `DELETE`."},
    {"path", SETTING_TEXT, .identity = true,
     .help = "Added to the connection's `url`. It and the next two may use `${row.FIELD}`."},
    {"query", SETTING_PAIRS, .identity = true, .help = "Parameters."},
    {"headers", SETTING_PAIRS, .help = "Headers."},
    {},
};

const Setting REST_TARGET_SETTINGS[] = {
    {"request", SETTING_GROUP, .members = REQUEST, .is_optional = true, .required = true,
     .help = "The request that writes a row, which is its body."},
    {"remove", SETTING_OBJECT, .help = "The one that removes a row, likewise. Only the key's fields are known."},
    {"remove_all", SETTING_OBJECT, .help = "The one for `remove-all`."},
    {"batch_rows", SETTING_INTEGER, .default_value = "1", .min = 1, .max = 100000,
     .help = "Above 1, a request's body is a list of up to so many rows."},
    {"wrap", SETTING_TEXT, .help = "Where in the body the row or the list goes, as `body.data`."},
    {"results", SETTING_TEXT, .help = "For bulk, a path to a list in the reply, with an entry for each row in order."},
    {"error", SETTING_TEXT, .default_value = "error",
     .help = "A path in such an entry. Any value there but null or false refuses the row."},
    {"index", SETTING_TEXT, .help = "A path to its row's place, from 0, where the list has only some of the rows."},
    {"idempotency_header", SETTING_TEXT, .default_value = "Idempotency-Key",
     .help = "The header for a request's idempotency key."},
    {"idempotency_field", SETTING_TEXT, .help = "A field to add to each row, with its own."},
    {},
};

static bool check_request(const json_t *outlet, const char *name, json_t *secrets, GError **error)
{
    json_auto_t *request = settings_parse(SETTING_TABLES(REQUEST), json_get(outlet, name), error);
    g_autofree char *text = request ? json_format(request) : NULL;
    bool has_row = strcmp(name, "remove") == 0 || (strcmp(name, "request") == 0 && json_int(outlet, "batch_rows") == 1);
    http_collect_secrets(json_text(request, "path") ?: "", secrets);
    settings_collect_secrets(SETTING_TABLES(REQUEST), request, secrets);
    if (text && g_regex_match_simple(has_row ? "\\$\\{(?!row\\.[^}]+\\})" : "\\$\\{", text, 0, 0))
        error_set_setting(error, "", "may use only ${row.FIELD}, and that only where it is about one row");
    else if (text && json_get(outlet, name) && strcmp(name, "remove") == 0 && !strstr(text, "${row.") &&
             !json_text_is(request, "method", "POST"))
        error_set_setting(error, "", "must name its row, with ${row.FIELD}");
    else if (text && http_check_headers(json_get(request, "headers"), "headers", error))
        return true;
    error_nest_setting(error, name);
    return false;
}

bool rest_check_target(const json_t *outlet, json_t *secrets, GError **error)
{
    for (const char *const *name = SETTING_CHOICES("wrap", "results", "error", "index"); *name; name++) {
        bool is_in_body = strcmp(*name, "wrap") == 0 || strcmp(*name, "results") == 0;
        g_autoptr(Path) path = json_get(outlet, *name) ? path_parse(json_text(outlet, *name),
                                                                    is_in_body ? PATH_BODY : PATH_BARE, *name, error)
                                                       : NULL;
        if (json_get(outlet, *name) && !path)
            return false;
    }
    json_auto_t *header = json_pack("{ss}", json_text(outlet, "idempotency_header"), "");
    return http_check_headers(header, "idempotency_header", error) &&
           check_request(outlet, "request", secrets, error) && check_request(outlet, "remove", secrets, error) &&
           check_request(outlet, "remove_all", secrets, error);
}

static char *write_body(const WriteRequest *delivery, const OutgoingRow *parcels, size_t count)
{
    const json_t *outlet = delivery->outlet;
    json_auto_t *rows = json_array();
    for (size_t i = 0; i < count; i++) {
        json_auto_t *members = raw_json_split(parcels[i].record);
        if (json_get(outlet, "idempotency_field"))
            raw_json_put_value(members, json_text(outlet, "idempotency_field"), json_string(parcels[i].token));
        g_autofree char *text = raw_json_join(members);
        json_array_append_new(rows, json_string(text));
    }
    char *body = json_int(outlet, "batch_rows") > 1 && !delivery->removes
                     ? raw_json_join(rows)
                     : g_strdup(json_string_value(json_array_get(rows, 0)));
    g_autoptr(Path) wrap = path_parse(json_text(outlet, "wrap") ?: "body", PATH_BODY, "", NULL);
    for (unsigned i = g_strv_length(wrap->steps); i-- > 0;) {
        json_auto_t *outer = json_pack("{ss}", wrap->steps[i], body);
        g_free(body);
        body = raw_json_join(outer);
    }
    return body;
}

static char *write_key(const OutgoingRow *parcels, size_t count)
{
    g_autoptr(GString) tokens = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append(tokens, parcels[i].token);
    return count == 1 ? g_strdup(tokens->str) : g_compute_checksum_for_string(G_CHECKSUM_SHA256, tokens->str, -1);
}

typedef struct {
    Api *api;
    WriteRequest *delivery;
    Path *results;
    JsonValue found;
    int requests;
} Sender;

static JsonStream *open_reply(void *context)
{
    Sender *sender = context;
    JsonStream *stream = json_stream_new(NULL, NULL);
    json_value_clear(&sender->found);
    json_stream_watch(stream, sender->results->steps, &sender->found);
    return stream;
}

static void pick(JsonValue *found, const char *entry, const char *text)
{
    g_autoptr(Path) path = path_parse(text, PATH_BARE, "", NULL);
    json_value_pick(found, entry, strlen(entry), path->steps);
}

/* The beginning of a server's words, newly allocated. They are redacted first, since half a secret would not be. */
static char *quote(const char *text)
{
    g_autofree char *redacted = redact(text);
    return g_strndup(redacted, QUOTED_BYTES);
}

static bool read_results(const Sender *sender, OutgoingRow *parcels, size_t count, GError **error)
{
    const json_t *outlet = sender->delivery->outlet;
    json_auto_t *entries = raw_json_split(sender->found.json);
    if (json_get(outlet, "index") ? sender->found.json && !json_is_array(entries) : json_array_size(entries) != count)
        return fail(error, ERROR_PERMANENT, "the reply has no list of %zu entries where into.results points", count);
    json_each (entry, entries) {
        g_auto(JsonValue) failure = {.wants_json = true};
        g_auto(JsonValue) index = {0};
        pick(&failure, json_string_value(entry), json_text(outlet, "error"));
        uint64_t place = entry_index;
        if (json_get(outlet, "index") &&
            (pick(&index, json_string_value(entry), json_text(outlet, "index")),
             !g_ascii_string_to_unsigned(index.text ?: "", 10, 0, count - 1, &place, NULL)))
            return fail(error, ERROR_PERMANENT, "an entry of the reply has no row's place where into.index points");
        if (failure.json && !g_strv_contains(SETTING_CHOICES("false", "\"\"", "[]", "{}"), failure.json) &&
            !parcels[place].refusal)
            parcels[place].refusal = quote(failure.text ?: failure.json);
    }
    return true;
}

static bool build(Request *request, const Sender *sender, const OutgoingRow *parcels, size_t count, const char *base,
                  GError **error)
{
    const WriteRequest *delivery = sender->delivery;
    json_auto_t *settings = settings_parse(SETTING_TABLES(REQUEST),
                                           json_get(delivery->outlet, delivery->removes ? "remove" : "request"), NULL);
    json_auto_t *members = raw_json_split(parcels->record);
    json_auto_t *variables = json_object();
    json_each_member (name, text, members) {
        g_autofree char *variable = g_strconcat("row.", name, NULL);
        g_autofree char *value = raw_json_unquote(json_string_value(text));
        json_object_set_new(variables, variable, json_string(value));
    }
    json_auto_t *template = json_pack("{sO}", "request", settings);
    json_auto_t *used = request_list_variables(template);
    json_each (variable, used) /* a parameter that was left out could make the request one about every row */
        if (!json_get(variables, json_string_value(variable)))
            return fail(error, ERROR_DATA, "it has no value for ${%s}", json_string_value(variable));
    if (!request_build(request, settings, base, NULL, variables, error))
        return false;
    g_autofree char *key = write_key(parcels, count);
    json_object_set_new(request->headers, json_text(delivery->outlet, "idempotency_header"), json_string(key));
    request->call.method = g_intern_string(json_text(settings, "method") ?: delivery->removes ? "DELETE" : "POST");
    request->call.body = request->body =
        strcmp(request->call.method, "DELETE") == 0 ? NULL : write_body(delivery, parcels, count);
    request->call.content_type = "application/json";
    return true;
}

/* A request in bulk that is refused whole is halved, until the rows at fault stand alone. */
static bool send_parcels(Sender *sender, OutgoingRow *parcels, size_t count, GError **error)
{
    WriteRequest *delivery = sender->delivery;
    g_autofree char *base = api_base(sender->api, error);
    g_auto(Request) request = {0};
    g_autoptr(GError) problem = NULL;
    if (!base || !build(&request, sender, parcels, count, base, &problem))
        return base && (parcels->refusal = g_strdup(problem->message));
    bool has_results = sender->results && !delivery->removes, is_first = !sender->requests++;
    delivery->is_untouched = false;
    if (api_call(sender->api, &request.call, &(ApiReader){has_results ? open_reply : NULL, sender, !is_first},
                 &problem))
        return has_results ? read_results(sender, parcels, count, error)
                           : http_status(api_http(sender->api)) != 207 ||
                                 fail_setting(error, "into.results",
                                              "is needed, since the answer 207 says that only some rows were taken");
    const Http *http = api_http(sender->api);
    long status = api_action(sender->api) == DO_FAIL && api_was_answered(sender->api) ? http_status(http) : 0;
    if (delivery->removes && (status == 404 || status == 410))
        return true;
    bool is_about_rows = status == 400 || status == 409 || status == 413 || status == 422 ||
                         (count == 1 && (status == 404 || status == 410 || status == 412 || status / 100 == 2));
    if (is_about_rows && count > 1)
        return send_parcels(sender, parcels, count / 2, error) &&
               send_parcels(sender, parcels + count / 2, count - count / 2, error);
    if (is_about_rows) {
        g_autofree char *answer = quote(http_beginning(http)->str);
        parcels->refusal = g_strdup_printf("HTTP %ld: %s", status, answer);
        return true;
    }
    delivery->is_untouched =
        is_first && (!api_was_sent(sender->api) || (api_was_answered(sender->api) && http_status(http) / 100 == 4));
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

bool rest_write(ConnectorContext *source, WriteRequest *delivery, GError **error)
{
    /* libcurl sends a request again by itself if a connection that it has reused turns out to be dead. */
    if (source->state && json_text_is(delivery->outlet, "delivery", "at_most_once"))
        api_free(g_steal_pointer(&source->state));
    source->state = source->state ?: api_new(source, 0);
    source->free_state = (GDestroyNotify)api_free;
    g_autoptr(Path) results = json_get(delivery->outlet, "results")
                                  ? path_parse(json_text(delivery->outlet, "results"), PATH_BODY, "", NULL)
                                  : NULL;
    Sender sender = {source->state, delivery, results, {.wants_json = true}};
    bool is_sent = true;
    delivery->is_untouched = true;
    for (size_t i = 0, step = delivery->removes ? 1 : delivery->count; is_sent && i < delivery->count; i += step)
        is_sent = send_parcels(&sender, delivery->parcels + i, step, error);
    json_value_clear(&sender.found);
    return is_sent;
}

bool rest_remove_all(ConnectorContext *source, const json_t *outlet, GError **error)
{
    g_autoptr(Api) api = api_new(source, 0);
    g_autofree char *base = api_base(api, error);
    json_auto_t *settings = settings_parse(SETTING_TABLES(REQUEST), json_get(outlet, "remove_all"), NULL);
    g_auto(Request) request = {0};
    if (!base || !request_build(&request, settings, base, NULL, NULL, error))
        return false;
    request.call.method = json_text(settings, "method") ?: "DELETE";
    return api_call(api, &request.call, &(ApiReader){.is_patient = true}, error);
}
