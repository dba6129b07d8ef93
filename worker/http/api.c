#include "worker/http/api.h"

#include "common/base/redact.h"
#include "worker/http/oauth.h"

static const Setting BASIC[] = {
    {"user", SETTING_TEXT, .required = true, .secret = true, .help = "The user, or an API key."},
    {"password", SETTING_TEXT, .secret = true, .help = "The password."},
    {},
};

const Setting AUTH_SETTINGS[] = {
    {"bearer", SETTING_TEXT, .secret = true, .help = "A token, sent as `Authorization: Bearer TOKEN`."},
    {"header", SETTING_PAIRS, .secret = true, .help = "Headers that hold credentials, as `{X-Api-Key: KEY}`."},
    {"query", SETTING_PAIRS, .secret = true, .help = "Parameters that do, as `{api_key: KEY}`."},
    {"basic", SETTING_GROUP, .members = BASIC, .is_optional = true},
    {"oauth2", SETTING_GROUP, .members = OAUTH_SETTINGS, .is_optional = true},
    {},
};

struct Api {
    const ConnectorContext *source;
    Http *http;
    Rules *rules;
    OAuth *oauth; /* NULL for other credentials */
    int64_t asked_ms;
    bool hides_bodies;
    bool was_sent, was_answered; /* the last call */
    Verdict verdict;

    /* Of the response that is arriving. */
    JsonStream *stream;
    int64_t bytes_left;
    GError *body_error;
};

/* `auth.header` and `auth.query` may also be one {name, value}. */
static json_t *auth_pairs(const json_t *connection, const char *kind)
{
    json_t *given = json_get(json_get(connection, "auth"), kind);
    if (json_object_size(given) == 2 && json_get(given, "name") && json_get(given, "value"))
        return json_pack("{sO}", json_text(given, "name"), json_get(given, "value"));
    return json_copy(given) ?: json_object();
}

static json_t *connection_headers(const json_t *connection, const char *access_token)
{
    const json_t *auth = json_get(connection, "auth"), *basic = json_get(auth, "basic");
    json_t *headers = json_copy(json_get(connection, "headers")) ?: json_object();
    json_object_update_new(headers, auth_pairs(connection, "header"));
    const char *bearer = access_token ?: json_text(auth, "bearer") ?: json_text(connection, "token");
    g_autofree char *authorization = bearer ? g_strconcat("Bearer ", bearer, NULL)
                                     : basic
                                         ? basic_authorization(json_text(basic, "user"), json_text(basic, "password"))
                                         : NULL;
    json_object_set_new(headers, "Authorization", json_string(authorization));
    return headers;
}

bool api_check_connection(const json_t *connection, json_t *secrets, GError **error)
{
    const json_t *auth = json_get(connection, "auth"), *oauth = json_get(auth, "oauth2");
    if (!!json_get(auth, "bearer") + !!json_get(auth, "basic") + !!oauth > 1)
        return fail_setting(error, "auth", "may have only one of bearer, basic and oauth2");
    json_auto_t *headers = connection_headers(connection, NULL);
    g_autoptr(Rules) rules = rules_new(NULL, connection, error);
    return rules && http_check_url(json_text(connection, "url"), "url", secrets, error) &&
           (!oauth || http_check_url(json_text(oauth, "token_url"), "auth.oauth2.token_url", secrets, error)) &&
           http_check_headers(json_get(connection, "headers"), "headers", error) &&
           http_check_headers(headers, "auth", error) && pace_check(connection, error);
}

bool api_needs_coordinator(const json_t *connection)
{
    return json_get(json_get(json_get(connection, "auth"), "oauth2"), "refresh_token") != NULL;
}

Api *api_new(const ConnectorContext *source, int silence_s)
{
    const json_t *oauth = json_get(json_get(source->connection, "auth"), "oauth2");

    /* Settings that an older release stored do not list these among their secrets. */
    redact_add_path_tokens(json_text(source->connection, "url"));
    redact_add_path_tokens(json_text(oauth, "token_url"));

    Api *api = g_new(Api, 1);
    *api = (Api){source, http_new(json_int(source->connection, "timeout"), silence_s),
                 rules_new(source->settings, source->connection, NULL), oauth ? oauth_new(source, oauth) : NULL};
    return api;
}

void api_free(Api *api)
{
    http_free(api->http);
    rules_free(api->rules);
    g_clear_pointer(&api->oauth, oauth_free);
    g_free(api);
}

static size_t origin_length(const char *url)
{
    const char *host = strstr(url, "://") + strlen("://");
    return (size_t)(host - url) + strcspn(host, "/?#");
}

char *api_base(Api *api, GError **error)
{
    const char *url = json_text(api->source->connection, "url");
    const json_t *oauth = json_get(json_get(api->source->connection, "auth"), "oauth2");
    if (!json_get(oauth, "origin_field"))
        return g_strdup(url);
    const json_t *token = oauth_get_token(api->oauth, error);
    if (!token)
        return NULL;
    const char *origin = json_text(token, "origin") ?: "";
    bool downgrades = g_str_has_prefix(json_text(oauth, "token_url"), "https:") && !g_str_has_prefix(origin, "https:");
    if (!downgrades && http_check_url(origin, "", NULL, NULL))
        return g_strdup_printf("%.*s%s", (int)origin_length(origin), origin, url + origin_length(url));
    error_set(error, ERROR_PERMANENT, "the token's reply has no https address in %s", json_text(oauth, "origin_field"));
    return NULL;
}

static bool feed(void *context, const char *data, size_t size)
{
    Api *api = context;
    api->bytes_left -= (int64_t)size;
    if (api->bytes_left < 0)
        return fail(&api->body_error, ERROR_PERMANENT,
                    "the answer is over the limit of %" G_GINT64_FORMAT
                    " MiB. Ask for smaller pages, or raise max_page_mb",
                    json_int(api->source->connection, "max_page_mb"));
    return json_stream_feed(api->stream, data, size, &api->body_error);
}

/* What is wrong with a body matters only if the rules accept its response. */
static void finish_body(Api *api)
{
    if (http_status(api->http) / 100 == 2 && api->stream) {
        if (!api->body_error)
            json_stream_finish(api->stream, &api->body_error);
        return;
    }
    const GString *body = http_beginning(api->http);
    g_autoptr(JsonStream) stream = json_stream_new(NULL, NULL);
    rules_watch(api->rules, stream);
    if (json_stream_feed(stream, body->str, body->len, NULL))
        json_stream_finish(stream, NULL);
}

static bool exchange(Api *api, const char *base, const HttpCall *call, const ApiReader *reader, GError **error)
{
    const json_t *connection = api->source->connection;
    const json_t *token = api->oauth ? oauth_get_token(api->oauth, error) : NULL;
    if (api->oauth && !token)
        return false;
    json_auto_t *headers = connection_headers(connection, json_text(token, "access_token"));
    json_object_update(headers, (json_t *)call->headers);
    json_auto_t *query = auth_pairs(connection, "query");
    HttpCall whole = {call->method, call->url, headers, query, call->body, call->content_type};

    g_autoptr(JsonStream) stream = api->stream = reader->open ? reader->open(reader->context) : NULL;
    if (stream)
        rules_watch(api->rules, stream);
    api->bytes_left = json_int(connection, "max_page_mb") << 20;
    api->was_answered = http_send(api->http, base, &whole, stream ? feed : NULL, api, error);
    api->was_sent = http_was_sent(api->http);
    if (!api->was_answered) {
        http_explain(api->http, false, error);
        return false;
    }
    finish_body(api);
    api->verdict = rules_judge(api->rules, api->http);
    return true;
}

static bool fail_by_verdict(const Api *api, GError **error)
{
    long status = http_status(api->http);
    g_autofree char *what = g_strdup_printf("HTTP %ld%s", status,
                                            api->verdict.is_users ? ", which a rule in responses matches"
                                            : status / 100 == 2   ? " with errors"
                                                                  : "");
    switch (api->verdict.action) {
    case DO_THROTTLE:
        return budget_throttle(api->source, api->verdict.wait_ms, what, error);
    case DO_REAUTH:
        return fail(error, ERROR_AUTH, "%s, so the credentials were refused. Check the connection's auth", what);
    case DO_RESET:
        return fail(error, ERROR_EXPIRED, "%s, so the position has expired", what);
    default:
        return fail(error, api->verdict.action == DO_RETRY ? ERROR_TRANSIENT : ERROR_PERMANENT, "%s", what);
    }
}

bool api_call(Api *api, const HttpCall *call, const ApiReader *reader, GError **error)
{
    for (bool is_renewed = false;; is_renewed = true) {
        api->verdict = (Verdict){DO_FAIL};
        api->was_sent = api->was_answered = false;
        g_autofree char *base = api_base(api, error);
        bool answered = base && budget_spend(api->source, reader->is_patient || is_renewed, &api->asked_ms, error) &&
                        exchange(api, base, call, reader, error);
        g_autoptr(GError) body_error = g_steal_pointer(&api->body_error);
        Action action = api->verdict.action;
        if (!answered || (action == DO_ACCEPT && !body_error))
            return answered;
        if (action == DO_REAUTH && api->oauth && !is_renewed) {
            oauth_refuse_token(api->oauth);
            continue;
        }
        if (action == DO_ACCEPT)
            g_propagate_error(error, g_steal_pointer(&body_error));
        else
            fail_by_verdict(api, error);
        http_explain(
            api->http,
            !api->hides_bodies || http_status(api->http) / 100 != 2 || http_beginning(api->http)->str[0] == '<', error);
        return false;
    }
}

Action api_action(const Api *api)
{
    return api->verdict.action;
}

bool api_was_sent(const Api *api)
{
    return api->was_sent;
}

bool api_was_answered(const Api *api)
{
    return api->was_answered;
}

const Http *api_http(const Api *api)
{
    return api->http;
}

void api_hide_bodies(Api *api)
{
    api->hides_bodies = true;
}
