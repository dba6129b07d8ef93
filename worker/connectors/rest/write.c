#include "worker/connectors/rest/write.h"

#include <string.h>

#include "common/base/redact.h"
#include "worker/connectors/rest/request.h"
#include "worker/connectors/rest/target_settings.h"
#include "worker/connectors/rest/template.h"
#include "worker/format/json/raw_json.h"

enum {
    MAX_QUOTED_BYTES = 500, /* of the API's reason for refusing a row */
    NO_SILENCE_LIMIT = 0,   /* an API may think about a write for as long as the connection's `timeout` */
};

enum {
    STATUS_MULTI_STATUS = 207,
    STATUS_BAD_REQUEST = 400,
    STATUS_NOT_FOUND = 404,
    STATUS_CONFLICT = 409,
    STATUS_GONE = 410,
    STATUS_PRECONDITION_FAILED = 412,
    STATUS_TOO_LARGE = 413,
    STATUS_UNPROCESSABLE = 422,
};

/* What holds for all requests of one call of rest_write(). */
typedef struct {
    Api *api;
    WriteRequest *delivery;
    RestTargetSettings settings;
    RequestSettings request; /* of `into.request` or, for removes, of `into.remove` */
    int request_count;       /* how many have been started */
} RowSender;

/* The rows that go in one request. */
typedef struct {
    OutgoingRow *rows;
    size_t count;
} RowGroup;

/* Returns a row's JSON text, newly allocated, with its idempotency key in `idempotency_field` if that is set. */
static char *format_record(const RestTargetSettings *settings, const OutgoingRow *outgoing)
{
    json_auto_t *members = raw_json_split(outgoing->record);
    if (settings->idempotency_field)
        raw_json_put_value(members, settings->idempotency_field, json_string(outgoing->token));
    return raw_json_join(members);
}

/* Returns the JSON text of a list of the group's rows, newly allocated. */
static char *format_record_list(const RestTargetSettings *settings, RowGroup group)
{
    json_auto_t *records = json_array();
    for (size_t i = 0; i < group.count; i++) {
        g_autofree char *record = format_record(settings, &group.rows[i]);
        json_array_append_new(records, json_string(record));
    }
    return raw_json_join(records);
}

/* Returns a request's body, newly allocated: one row or a list of rows, inside the maps that `wrap` names. With
 * `wrap: body.data.rows`, that is {"data": {"rows": ...}}. */
static char *format_body(const RowSender *sender, RowGroup group)
{
    const RestTargetSettings *settings = &sender->settings;
    char *body;
    if (settings->is_bulk && !sender->delivery->removes)
        body = format_record_list(settings, group);
    else
        body = format_record(settings, &group.rows[0]);
    if (!settings->wrap)
        return body;

    /* The maps are added from the innermost outwards. */
    g_autoptr(Path) wrap = path_parse(settings->wrap, PATH_BODY, "wrap", NULL);
    for (unsigned depth = g_strv_length(wrap->steps); depth > 0; depth--) {
        json_auto_t *outer = json_object();
        raw_json_put(outer, wrap->steps[depth - 1], body);
        g_free(body);
        body = raw_json_join(outer);
    }
    return body;
}

/* Returns a request's idempotency key, newly allocated: that of its one row, or else a hash of all its rows' keys. */
static char *make_idempotency_key(RowGroup group)
{
    if (group.count == 1)
        return g_strdup(group.rows[0].token);

    g_autoptr(GString) tokens = g_string_new(NULL);
    for (size_t i = 0; i < group.count; i++)
        g_string_append(tokens, group.rows[i].token);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, tokens->str, -1);
}

/* Returns a new object with the variable ${row.FIELD} for each field of a row that is not null. */
static json_t *make_row_variables(const OutgoingRow *outgoing)
{
    json_t *variables = json_object();
    json_auto_t *members = raw_json_split(outgoing->record);
    json_each_member (field, json, members) {
        g_autofree char *name = g_strconcat("row.", field, NULL);
        g_autofree char *value = raw_json_unquote(json_string_value(json));
        if (value)
            template_set_variable(variables, name, json_string(value));
    }
    return variables;
}

/* Fails with ERROR_DATA unless every variable of a request is set. A parameter with an unset variable would be left
 * out, which could make the request one about every row. The message becomes the reason why the row is refused. */
static bool check_variables_are_set(const RequestSettings *settings, const json_t *variables, GError **error)
{
    json_auto_t *uses = template_find_uses(settings->json, NULL);
    json_each_member (variable, using_settings, uses) {
        if (!json_get(variables, variable))
            return fail(error, ERROR_DATA, "it has no value for ${%s}", variable);
    }
    return true;
}

/* Builds the request for a group of rows. Fails if a row's values do not fit the request. Only a request about a single
 * row may use variables, so a failure is always about the group's one row. */
static bool build_write_request(RestRequest *request, const RowSender *sender, RowGroup group, const char *base_url,
                                GError **error)
{
    json_auto_t *variables = make_row_variables(&group.rows[0]);
    if (!check_variables_are_set(&sender->request, variables, error))
        return false;
    if (!request_build(request, &sender->request, base_url, NULL, variables, error))
        return false;

    g_autofree char *key = make_idempotency_key(group);
    json_object_set_new(request->headers, sender->settings.idempotency_header, json_string(key));

    if (!sender->request.method)
        request->call.method = sender->delivery->removes ? "DELETE" : "POST";

    if (strcmp(request->call.method, "DELETE") != 0)
        request->body = format_body(sender, group);
    request->call.body = request->body;
    request->call.content_type = "application/json";
    return true;
}

/* Returns the beginning of what an API has said, newly allocated. It is redacted before it is cut, since half a secret
 * would not be recognised. */
static char *quote_api(const char *text)
{
    g_autofree char *redacted = redact(text);
    return g_strndup(redacted, MAX_QUOTED_BYTES);
}

/* Fills in `value` with what the JSON text `entry` has at a path from the settings. */
static void pick_from_entry(const char *entry, const char *path_text, JsonValue *value)
{
    g_autoptr(Path) path = path_parse(path_text, PATH_BARE, "", NULL);
    json_value_pick(value, entry, strlen(entry), path->steps);
}

/* Reads the number at `into.index` in an entry of the results, which must be the place of one of `row_count` rows. */
static bool read_entry_index(const RestTargetSettings *settings, const char *entry, size_t row_count, uint64_t *index,
                             GError **error)
{
    g_auto(JsonValue) value = {0};
    pick_from_entry(entry, settings->index, &value);
    if (!value.text || !g_ascii_string_to_unsigned(value.text, 10, 0, row_count - 1, index, NULL))
        return fail(error, ERROR_PERMANENT,
                    "an entry of the reply does not have the place of a row, counted from 0, where into.index points");
    return true;
}

/* Returns the reason that an entry of the results gives at `into.error` for refusing its row, newly allocated. Returns
 * NULL if the row was taken, which APIs say with null, false, or something empty. */
static char *read_entry_refusal(const RestTargetSettings *settings, const char *entry)
{
    static const char *const NO_ERROR[] = {"false", "\"\"", "[]", "{}", NULL};

    g_auto(JsonValue) reason = {.wants_json = true};
    pick_from_entry(entry, settings->error, &reason);
    if (!reason.json || g_strv_contains(NO_ERROR, reason.json))
        return NULL;
    return quote_api(reason.text ?: reason.json);
}

/* Refuses the rows of `group` that a response reports an error for. `results` is the JSON text at `into.results`, or
 * NULL. Fails if it does not account for the rows, because nothing then says which of them were taken. */
static bool apply_results(const RestTargetSettings *settings, const char *results, RowGroup group, GError **error)
{
    /* With `into.index`, the list has only some of the rows, and may be absent if all went well. */
    json_auto_t *entries = raw_json_split(results);
    bool accounts_for_rows;
    if (settings->index)
        accounts_for_rows = !results || json_is_array(entries);
    else
        accounts_for_rows = json_array_size(entries) == group.count;
    if (!accounts_for_rows)
        return fail(error, ERROR_PERMANENT, "the reply has no list of %zu entries where into.results points",
                    group.count);

    json_each (entry, entries) {
        const char *text = json_string_value(entry);
        uint64_t place = entry_index;
        if (settings->index && !read_entry_index(settings, text, group.count, &place, error))
            return false;

        /* A row may have several entries, and the first reason stands. */
        OutgoingRow *outgoing = &group.rows[place];
        if (!outgoing->refusal)
            outgoing->refusal = read_entry_refusal(settings, text);
    }
    return true;
}

/* Whether the responses say what became of each row. Those to removes never do. */
static bool expects_results(const RowSender *sender)
{
    return sender->settings.results && !sender->delivery->removes;
}

/* Sends a request, and fills in `results` with what the response has at `into.results`, if that is expected. */
static bool send_request(RowSender *sender, const RestRequest *request, JsonValue *results, GError **error)
{
    /* Only the first request may give up when the connection's rate has no turn for it. After that, rows may have
     * arrived, and giving up would have them sent again. */
    bool is_patient = sender->request_count > 0;
    sender->request_count++;
    sender->delivery->is_untouched = false;

    if (!expects_results(sender)) {
        ApiReader ignore_body = {.is_patient = is_patient};
        return api_call(sender->api, &request->call, &ignore_body, error);
    }

    g_autoptr(Path) results_path = path_parse(sender->settings.results, PATH_BODY, "results", NULL);
    return request_fetch_value(sender->api, request, results_path, is_patient, results, error);
}

/* For a request that has succeeded as a whole: finds out whether any of its rows were refused all the same. */
static bool check_accepted(const RowSender *sender, const JsonValue *results, RowGroup group, GError **error)
{
    if (expects_results(sender))
        return apply_results(&sender->settings, results->json, group, error);

    if (http_status(api_http(sender->api)) == STATUS_MULTI_STATUS)
        return fail_setting(error, "into.results",
                            "is needed, since the answer 207 says that only some rows were taken");
    return true;
}

/* Returns the status of the last response, if the response rules made it a plain failure. Returns 0 if no response
 * came, or if the rules ask for something else, such as a retry. */
static long find_failure_status(const Api *api)
{
    if (api_action(api) != DO_FAIL || !api_was_answered(api))
        return 0;
    return http_status(api_http(api));
}

/* Whether a failed request's status blames the rows in it, as opposed to the settings or the API. */
static bool status_blames_rows(long status, size_t row_count)
{
    if (status == STATUS_BAD_REQUEST || status == STATUS_CONFLICT || status == STATUS_TOO_LARGE ||
        status == STATUS_UNPROCESSABLE)
        return true;

    /* For a list, the statuses below are more likely about the address than about any row. A 2xx is a failure only
     * where a response rule has made it one. */
    if (row_count > 1)
        return false;
    bool is_2xx = status / 100 == 2;
    return is_2xx || status == STATUS_NOT_FOUND || status == STATUS_GONE || status == STATUS_PRECONDITION_FAILED;
}

/* Whether the last request, which failed, has surely changed nothing: it never left, or was answered with a 4xx. */
static bool had_no_effect(const Api *api)
{
    if (!api_was_sent(api))
        return true;
    return api_was_answered(api) && http_status(api_http(api)) / 100 == 4;
}

static bool send_group(RowSender *sender, RowGroup group, GError **error);

/* Sends each half of a group in a request of its own. */
static bool send_halves(RowSender *sender, RowGroup group, GError **error)
{
    RowGroup first = {.rows = group.rows, .count = group.count / 2};
    RowGroup second = {.rows = group.rows + first.count, .count = group.count - first.count};
    if (!send_group(sender, first, error))
        return false;
    return send_group(sender, second, error);
}

/* Deals with `cause`, the error of the request for `group`. If the rows are to blame, finds those at fault and refuses
 * them. Otherwise fails with that error. */
static bool handle_failed_request(RowSender *sender, RowGroup group, const GError *cause, GError **error)
{
    /* A row that is not there need not be removed. */
    long status = find_failure_status(sender->api);
    if (sender->delivery->removes && (status == STATUS_NOT_FOUND || status == STATUS_GONE))
        return true;

    if (status_blames_rows(status, group.count)) {
        if (group.count > 1)
            return send_halves(sender, group, error);

        g_autofree char *answer = quote_api(http_body_start(api_http(sender->api))->str);
        group.rows[0].refusal = g_strdup_printf("HTTP %ld: %s", status, answer);
        return true;
    }

    sender->delivery->is_untouched = sender->request_count == 1 && had_no_effect(sender->api);
    g_propagate_error(error, g_error_copy(cause));
    return false;
}

/* Sends a group of rows in one request, or in more if it has to be halved. Returns true once each row has been taken,
 * or has its `refusal` set. */
static bool send_group(RowSender *sender, RowGroup group, GError **error)
{
    g_autofree char *base_url = api_base_url(sender->api, error);
    if (!base_url)
        return false;

    g_auto(RestRequest) request = {0};
    g_autoptr(GError) cause = NULL;
    if (!build_write_request(&request, sender, group, base_url, &cause)) {
        group.rows[0].refusal = g_strdup(cause->message);
        return true;
    }

    g_auto(JsonValue) results = {.wants_json = true};
    if (!send_request(sender, &request, &results, &cause))
        return handle_failed_request(sender, group, cause, error);
    return check_accepted(sender, &results, group, error);
}

static void free_api(void *api)
{
    api_free(api);
}

/* Returns the task's HTTP client, which the context keeps and frees, so that a connection serves many calls. */
static Api *get_task_api(ConnectorContext *source, const RestTargetSettings *settings)
{
    /* libcurl sends a request again by itself if a connection that it has reused turns out to be dead. So where a row
     * must never be sent twice, each call gets a new client. */
    if (settings->is_at_most_once)
        g_clear_pointer(&source->state, free_api);

    if (!source->state)
        source->state = api_new(source, NO_SILENCE_LIMIT);
    source->free_state = free_api;
    return source->state;
}

bool rest_write(ConnectorContext *source, WriteRequest *delivery, GError **error)
{
    delivery->is_untouched = true;

    RestTargetSettings settings = rest_target_decode(delivery->write_settings);
    const json_t *given_request = delivery->removes ? settings.remove : settings.request;
    json_auto_t *parsed_request = rest_target_parse_request(given_request, error);
    if (!parsed_request)
        return false;

    RowSender sender = {
        .api = get_task_api(source, &settings),
        .delivery = delivery,
        .settings = settings,
        .request = request_decode_settings(parsed_request),
    };

    /* The runner passes no more rows than fit one request, but each remove needs a request of its own. */
    size_t rows_per_request = delivery->removes ? 1 : delivery->count;
    for (size_t first = 0; first < delivery->count; first += rows_per_request) {
        RowGroup group = {.rows = &delivery->rows[first], .count = rows_per_request};
        if (!send_group(&sender, group, error))
            return false;
    }
    return true;
}

bool rest_remove_all(ConnectorContext *source, const json_t *write_settings, GError **error)
{
    json_auto_t *parsed_request = rest_target_parse_request(rest_target_decode(write_settings).remove_all, error);
    if (!parsed_request)
        return false;
    RequestSettings settings = request_decode_settings(parsed_request);
    if (!settings.method)
        settings.method = "DELETE";

    g_autoptr(Api) api = api_new(source, NO_SILENCE_LIMIT);
    g_autofree char *base_url = api_base_url(api, error);
    if (!base_url)
        return false;

    g_auto(RestRequest) request = {0};
    if (!request_build(&request, &settings, base_url, NULL, NULL, error))
        return false;

    ApiReader ignore_body = {.is_patient = true};
    return api_call(api, &request.call, &ignore_body, error);
}
