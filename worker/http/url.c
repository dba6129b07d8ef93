#include "worker/http/url.h"

#include "common/base/json.h"
#include "common/base/redact.h"

bool http_check_headers(const json_t *headers, const char *setting, GError **error)
{
    json_each_member (name, value, headers)
        if (!g_regex_match_simple("^[-!#$%&'*+.^_`|~0-9A-Za-z]+\\z", name, 0, 0) ||
            strpbrk(json_string_value(value), "\r\n"))
            return fail_setting(error, setting, "has a line break or a bad name, which a header cannot hold");
    return true;
}

json_t *http_parse_query(const char *address)
{
    const char *query = address + strcspn(address, "?");
    json_t *parameters = json_object();
    GUriParamsIter params;
    g_uri_params_iter_init(&params, query + (*query == '?'), -1, "&", G_URI_PARAMS_PARSE_RELAXED);
    for (char *name, *value; g_uri_params_iter_next(&params, &name, &value, NULL); g_free(name), g_free(value))
        json_object_set_new(parameters, name, json_string(value));
    return parameters;
}

void http_collect_secrets(const char *address, json_t *secrets)
{
    json_auto_t *parameters = http_parse_query(address);
    json_each_member (name, value, parameters)
        if (redact_name_is_sensitive(name) && !strstr(json_string_value(value), "${"))
            json_array_append(secrets, value);

    redact_list_path_tokens(address, secrets);
}

bool http_check_url(const char *url, const char *setting, json_t *secrets, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(url, URI_FLAGS, NULL);
    if (!uri || !g_regex_match_simple("^https?$", g_uri_get_scheme(uri), 0, 0) || !*(g_uri_get_host(uri) ?: ""))
        return fail_setting(error, setting, "must begin with https:// or http:// and a host");
    if (g_uri_get_userinfo(uri))
        return fail_setting(error, setting, "must not hold a user or a password. Put credentials under auth");
    http_collect_secrets(url, secrets);
    return true;
}

void http_append_parameter(GString *text, char separator, const char *name, const char *value)
{
    if (separator)
        g_string_append_c(text, separator);
    g_string_append_c(g_string_append_uri_escaped(text, name, NULL, false), '=');
    g_string_append_uri_escaped(text, value, NULL, false);
}
