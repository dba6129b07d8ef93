#include "worker/rest/request.h"

#include "common/json.h"
#include "common/setting.h"
#include "worker/rest/http.h"

/* Returns NULL if a variable is unset, and then sets `*unset`, unless that is NULL, to its name. */
static char *fill(const char *text, const json_t *variables, bool escapes, char **unset)
{
    g_autoptr(GString) filled = g_string_new(NULL);
    for (const char *open; (open = strstr(text, "${"));) {
        g_autofree char *name = g_strndup(open + 2, strcspn(open + 2, "}"));
        const char *value = open[2 + strlen(name)] ? json_text(variables, name) : NULL;
        if (!value) {
            if (unset)
                *unset = g_steal_pointer(&name);
            return NULL;
        }
        g_string_append_len(filled, text, open - text);
        if (escapes)
            g_string_append_uri_escaped(filled, value, NULL, false);
        else
            g_string_append(filled, value);
        text = open + strlen(name) + strlen("${}");
    }
    return g_strconcat(filled->str, text, NULL);
}

/* Every text of the request, by its setting's name. */
static json_t *texts_of(const json_t *collection)
{
    json_t *texts = json_object();
    json_each_member (part, value, json_get(collection, "request")) {
        g_autofree char *setting = g_strconcat("request.", part, NULL);
        if (json_is_string(value))
            json_object_set(texts, setting, value);
        json_each_member (name, text, value) {
            g_autofree char *member = g_strconcat(setting, ".", name, NULL);
            json_object_set(texts, member, text);
        }
    }
    return texts;
}

bool request_check(const json_t *collection, GError **error)
{
    json_auto_t *all = json_pack("{ss ss ss}", "page", "", "window.from", "", "window.to", "");
    json_auto_t *texts = texts_of(collection);
    json_each_member (setting, text, texts) {
        g_autofree char *unknown = NULL;
        g_free(fill(json_string_value(text), all, false, &unknown));
        if (!unknown)
            continue;
        json_auto_t *known = json_pack("[sss]", "page", "window.from", "window.to");
        g_autofree char *hint = settings_suggest(unknown, known);
        return fail_setting(error, setting, "uses an unknown variable, or one with no closing brace. %s", hint);
    }

    const json_t *request = json_get(collection, "request"), *window = json_get(collection, "window");
    const char *path = json_text(request, "path") ?: "";
    if (g_regex_match_simple("^https?://", path, G_REGEX_CASELESS, 0))
        return fail_setting(error, "request.path", "must be only what follows the connection's url, as /tickets");
    if (strstr(path, "${page}") && !json_get(json_get(collection, "page"), "first"))
        return fail_setting(error, "request.path",
                            "uses ${page}, which is unset at first. Set page.first, or move "
                            "the parameter to request.query");
    if (strstr(path, "${window.from}") && !json_get(window, "start"))
        return fail_setting(error, "request.path",
                            "uses ${window.from}, which is unset at first. Set window.start, "
                            "or move the parameter to request.query");
    return http_check_headers(json_get(request, "headers"), "request.headers", error);
}

bool request_uses(const json_t *collection, const char *variable)
{
    g_autofree char *use = g_strconcat("${", variable, "}", NULL);
    json_auto_t *texts = texts_of(collection);
    json_each_member (setting, text, texts)
        if (strstr(json_string_value(text), use))
            return true;
    return false;
}

static void add_query(GString *url, const char *query)
{
    if (*query)
        g_string_append(g_string_append_c(url, strchr(url->str, '?') ? '&' : '?'), query);
}

char *request_url(const json_t *connection, const json_t *collection, const json_t *variables)
{
    const json_t *request = json_get(collection, "request");
    g_autofree char *sent = g_strndup(json_text(connection, "url"), strcspn(json_text(connection, "url"), "#"));
    g_auto(GStrv) base = g_strsplit(sent, "?", 2);
    g_autofree char *path = fill(json_text(request, "path") ?: "", variables, true, NULL);
    if (!path)
        return NULL;

    GString *url = g_string_new(base[0]);
    if (*path && *path != '?') {
        g_string_truncate(url, url->len - g_str_has_suffix(url->str, "/"));
        g_string_append(url, *path == '/' ? "" : "/");
    }
    g_string_append(url, path);
    add_query(url, base[1] ?: "");
    json_each_member (name, text, json_get(request, "query")) {
        g_autofree char *value = fill(json_string_value(text), variables, false, NULL);
        if (!value)
            continue;
        g_autoptr(GString) parameter = g_string_append_uri_escaped(g_string_new(NULL), name, NULL, false);
        g_string_append_uri_escaped(g_string_append_c(parameter, '='), value, NULL, false);
        add_query(url, parameter->str);
    }
    return g_string_free(url, false);
}

json_t *request_headers(const json_t *collection, const json_t *variables, GError **error)
{
    json_auto_t *headers = json_object();
    json_each_member (name, text, json_get(json_get(collection, "request"), "headers")) {
        g_autofree char *value = fill(json_string_value(text), variables, false, NULL);
        if (value && strpbrk(value, "\r\n")) {
            error_set(error, ERROR_PERMANENT, "the value for the header %s has a line break in it", name);
            return NULL;
        }
        if (value)
            json_object_set_new(headers, name, json_string(value));
    }
    return g_steal_pointer(&headers);
}
