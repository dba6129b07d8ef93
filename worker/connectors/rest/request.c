#include "worker/connectors/rest/request.h"

#include <string.h>

#include "common/base/redact.h"
#include "worker/connectors/rest/template.h"

RequestSettings request_decode_settings(const json_t *json)
{
    return (RequestSettings){
        .json = json,
        .method = json_text(json, "method"),
        .path = json_text(json, "path"),
        .query = json_get(json, "query"),
        .headers = json_get(json, "headers"),
        .body = json_get(json, "body"),
        .form = json_get(json, "form"),
        .graphql = json_get(json, "graphql"),
    };
}

/* Whether any name in a dotted path, such as "credentials.value" or "api_keys.1", is one that a secret would have. */
static bool has_sensitive_name(const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, ".", -1);
    for (char **name = names; *name; name++)
        if (redact_name_is_sensitive(*name))
            return true;
    return false;
}

void request_collect_body_secrets(const RequestSettings *request, json_t *secrets)
{
    json_auto_t *texts = json_object();
    template_collect_texts(request->body, "", texts);
    template_collect_texts(json_get(request->graphql, "variables"), "", texts);

    json_each_member (path, text, texts) {
        if (has_sensitive_name(path) && !strstr(json_string_value(text), "${"))
            settings_add_secret(secrets, text);
    }
}

void request_clear(RestRequest *request)
{
    g_free(request->url);
    json_decref(request->headers);
    g_free(request->body);
}

/* Appends name=value to a query or a form for each of `parameters` whose variables are all set. `first_separator` goes
 * before the first of them, unless it is 0, and an ampersand before each of the others. */
static void append_parameters(GString *text, char first_separator, const json_t *parameters, const json_t *variables)
{
    char separator = first_separator;
    json_each_member (name, text_template, parameters) {
        g_autofree char *value = template_fill_text(json_string_value(text_template), variables);
        if (!value)
            continue;

        url_append_parameter(text, separator, name, value);
        separator = '&';
    }
}

/* Returns the character that must come before one more parameter of `url`. */
static char choose_parameter_separator(const GString *url)
{
    return strchr(url->str, '?') ? '&' : '?';
}

/* Appends `path` to `url` with one slash between them. A path that is empty, or is only a query, gets no slash. */
static void append_path(GString *url, const char *path)
{
    if (path[0] != '\0' && path[0] != '?') {
        if (g_str_has_suffix(url->str, "/"))
            g_string_truncate(url, url->len - 1);
        if (path[0] != '/')
            g_string_append_c(url, '/');
    }
    g_string_append(url, path);
}

/* Joins the connection's address with the request's path and parameters. Any of the three may bring parameters:
 *
 *   base_url "https://host/v1?k=1", path "/a?b=2", query {c: 3}  ->  https://host/v1/a?b=2&k=1&c=3
 *
 * The result is newly allocated. */
static char *build_url(const RequestSettings *settings, const char *base_url, const json_t *variables, GError **error)
{
    /* Settings that an older release stored do not list the tokens in their path among their secrets. */
    redact_add_path_tokens(settings->path);

    g_autofree char *path = template_fill_path(settings->path ?: "", variables);
    if (!path) {
        error_set(error, ERROR_PERMANENT,
                  "a variable in request.path has no value, or one that cannot stand in a path");
        return NULL;
    }

    /* A fragment is never sent, so anything that was appended after one would be lost. */
    g_autofree char *base_without_fragment = g_strndup(base_url, strcspn(base_url, "#"));
    g_auto(GStrv) base_parts = g_strsplit(base_without_fragment, "?", 2);
    const char *base_query = base_parts[1];

    GString *url = g_string_new(base_parts[0]);
    append_path(url, path);
    if (base_query && *base_query) {
        g_string_append_c(url, choose_parameter_separator(url));
        g_string_append(url, base_query);
    }
    append_parameters(url, choose_parameter_separator(url), settings->query, variables);
    return g_string_free(url, false);
}

/* Returns a new object of the headers whose variables are all set. Fails for a value with a line break, which would
 * add a header of its own. */
static json_t *build_headers(const RequestSettings *settings, const json_t *variables, GError **error)
{
    json_auto_t *headers = json_object();
    json_each_member (name, text_template, settings->headers) {
        g_autofree char *value = template_fill_text(json_string_value(text_template), variables);
        if (!value)
            continue;
        if (strpbrk(value, "\r\n")) {
            error_set(error, ERROR_PERMANENT, "the value for the header %s has a line break in it", name);
            return NULL;
        }
        json_object_set_new(headers, name, json_string(value));
    }
    return g_steal_pointer(&headers);
}

/* Returns the text of a JSON body, newly allocated. If every member is left out, it is an empty map or list. */
static char *build_json_body(json_t *body_template, const json_t *variables)
{
    json_auto_t *body = template_fill_json(body_template, variables);
    if (body)
        return json_format(body);
    if (json_is_array(body_template))
        return g_strdup("[]");
    return g_strdup("{}");
}

/* Gives `request` its body and the body's content type, if the settings have a body. */
static void add_body(RestRequest *request, const RequestSettings *settings, const json_t *variables)
{
    if (settings->body || settings->graphql) {
        request->body = build_json_body(settings->body ?: settings->graphql, variables);
        request->call.content_type = "application/json";
    } else if (settings->form) {
        GString *form = g_string_new(NULL);
        append_parameters(form, 0, settings->form, variables);
        request->body = g_string_free(form, false);
        request->call.content_type = "application/x-www-form-urlencoded";
    }
    request->call.body = request->body;
}

bool request_build(RestRequest *request, const RequestSettings *settings, const char *base_url, const char *whole_url,
                   const json_t *variables, GError **error)
{
    *request = (RestRequest){0};

    if (whole_url)
        request->url = g_strdup(whole_url);
    else
        request->url = build_url(settings, base_url, variables, error);
    if (!request->url)
        return false;
    request->call.url = request->url;

    request->headers = build_headers(settings, variables, error);
    if (!request->headers)
        return false;
    request->call.headers = request->headers;

    add_body(request, settings, variables);

    if (settings->method)
        request->call.method = settings->method;
    else if (request->body)
        request->call.method = "POST";
    else
        request->call.method = "GET";
    return true;
}

typedef struct {
    const Path *path;
    JsonValue *found;
} WantedValue;

/* The ApiReader of request_fetch_value(): returns a stream that picks one value out of a response's body. */
static JsonStream *open_value_stream(void *context)
{
    const WantedValue *wanted = context;
    json_value_clear(wanted->found);

    JsonStream *stream = json_stream_new(NULL, NULL);
    json_stream_watch(stream, wanted->path->steps, wanted->found);
    return stream;
}

bool request_fetch_value(Api *api, const RestRequest *request, const Path *path, bool is_patient, JsonValue *found,
                         GError **error)
{
    WantedValue wanted = {.path = path, .found = found};
    ApiReader reader = {.open = open_value_stream, .context = &wanted, .is_patient = is_patient};
    return api_call(api, &request->call, &reader, error);
}
