#include "worker/http/url.h"

#include "common/base/json.h"
#include "common/base/redact.h"

/* The characters that RFC 9110 allows in a header's name. */
static const char HEADER_NAME_PATTERN[] = "^[-!#$%&'*+.^_`|~0-9A-Za-z]+\\z";

bool http_check_headers(const json_t *headers, const char *setting, GError **error)
{
    json_each_member (name, value, headers) {
        bool has_valid_name = g_regex_match_simple(HEADER_NAME_PATTERN, name, 0, 0);
        if (!has_valid_name || strpbrk(json_string_value(value), "\r\n"))
            return fail_setting(error, setting, "has a line break or a bad name, which a header cannot hold");
    }
    return true;
}

json_t *url_parse_query(const char *address)
{
    json_t *parameters = json_object();
    const char *question_mark = strchr(address, '?');
    if (!question_mark)
        return parameters;

    GUriParamsIter iterator;
    g_uri_params_iter_init(&iterator, question_mark + 1, -1, "&", G_URI_PARAMS_PARSE_RELAXED);
    while (true) {
        g_autofree char *name = NULL;
        g_autofree char *value = NULL;
        if (!g_uri_params_iter_next(&iterator, &name, &value, NULL))
            return parameters;
        json_object_set_new(parameters, name, json_string(value));
    }
}

void url_collect_secrets(const char *address, json_t *secrets)
{
    json_auto_t *parameters = url_parse_query(address);
    json_each_member (name, value, parameters) {
        /* A value such as ${parent.token} only stands for a secret, and is none itself. */
        bool has_variable = strstr(json_string_value(value), "${") != NULL;
        if (redact_name_is_sensitive(name) && !has_variable)
            json_array_append(secrets, value);
    }

    redact_list_path_tokens(address, secrets);
}

static bool has_http_scheme_and_host(GUri *uri)
{
    const char *scheme = g_uri_get_scheme(uri);
    if (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0)
        return false;

    const char *host = g_uri_get_host(uri);
    return host && *host;
}

bool url_check(const char *url, const char *setting, json_t *secrets, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(url, URI_FLAGS, NULL);
    if (!uri || !has_http_scheme_and_host(uri))
        return fail_setting(error, setting, "must begin with https:// or http:// and a host");
    if (g_uri_get_userinfo(uri))
        return fail_setting(error, setting, "must not hold a user or a password. Put credentials under auth");

    if (secrets)
        url_collect_secrets(url, secrets);
    return true;
}

void url_append_parameter(GString *text, char separator, const char *name, const char *value)
{
    if (separator)
        g_string_append_c(text, separator);
    g_string_append_uri_escaped(text, name, NULL, false);
    g_string_append_c(text, '=');
    g_string_append_uri_escaped(text, value, NULL, false);
}

size_t url_origin_length(const char *url)
{
    const char *host = strstr(url, "://") + strlen("://");
    size_t scheme_length = (size_t)(host - url);
    return scheme_length + strcspn(host, "/?#");
}

bool url_is_within_origin(GUri *address, const char *origin_url)
{
    const char *host = g_uri_get_host(address);
    if (!host)
        return false;

    g_autoptr(GUri) origin = g_uri_parse(origin_url, URI_FLAGS, NULL);
    return strcmp(g_uri_get_scheme(address), g_uri_get_scheme(origin)) == 0 &&
           g_ascii_strcasecmp(host, g_uri_get_host(origin)) == 0 && g_uri_get_port(address) == g_uri_get_port(origin);
}

char *url_move_to_origin(const char *url, const char *origin_url)
{
    if (!url_check(url, "", NULL, NULL))
        return g_strdup(url);

    g_autofree char *origin = g_strndup(origin_url, url_origin_length(origin_url));
    return g_strconcat(origin, url + url_origin_length(url), NULL);
}

char *url_last_segment(const char *url)
{
    g_autofree char *path = g_strndup(url, strcspn(url, "?#"));
    g_autofree char *segment = g_path_get_basename(path);
    return g_uri_unescape_string(segment, NULL) ?: g_steal_pointer(&segment);
}
