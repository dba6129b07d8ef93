#include "worker/connectors/rest/request.h"

#include "common/base/json.h"
#include "common/base/redact.h"

static const Setting GRAPHQL[] = {
    {"query", SETTING_TEXT, .required = true, .identity = true, .help = "A GraphQL query, which is posted."},
    {"variables", SETTING_OBJECT, .identity = true, .help = "Its variables, which may use ours."},
    {},
};

const Setting REQUEST_SETTINGS[] = {
    {"method", SETTING_TEXT, .choices = SETTING_CHOICES("GET", "POST", "PUT", "PATCH"), .identity = true,
     .help = "By default `GET`, or with a body `POST`."},
    {"path", SETTING_TEXT, .identity = true, .help = "Added to the connection's `url`."},
    {"query", SETTING_PAIRS, .identity = true, .help = "Parameters."},
    {"headers", SETTING_PAIRS, .help = "Headers."},
    {"body", SETTING_ANY, .identity = true, .help = "A map or a list, sent as JSON."},
    {"form", SETTING_PAIRS, .identity = true, .help = "Fields, sent as a form."},
    {"graphql", SETTING_GROUP, .members = GRAPHQL, .is_optional = true, .has_shorthand = true},
    {},
};

/* Finds the next ${name}. Returns where it opens, or NULL; `*name` is then newly allocated, and `*rest` follows it. */
static const char *find_variable(const char *text, char **name, const char **rest)
{
    const char *open = strstr(text, "${");
    if (!open)
        return NULL;
    size_t length = strcspn(open + 2, "}");
    bool is_closed = open[2 + length];
    *name = g_strndup(is_closed ? open + 2 : open, is_closed ? length : length + 2);
    *rest = open + 2 + length + is_closed;
    return open;
}

/* In a path, a value must not be able to name another place, as ".." or nothing at all would. */
static char *fill_text(const char *text, const json_t *variables, bool is_path)
{
    g_autoptr(GString) filled = g_string_new(NULL);
    char *name;
    for (const char *open, *rest; (open = find_variable(text, &name, &rest)); text = rest) {
        g_autofree char *value = json_scalar_text(json_get(variables, name));
        g_free(name);
        if (!value || (is_path && g_strv_contains(SETTING_CHOICES("", ".", ".."), value)))
            return NULL;
        g_string_append_len(filled, text, open - text);
        if (is_path)
            g_string_append_uri_escaped(filled, value, NULL, false);
        else
            g_string_append(filled, value);
    }
    return g_strconcat(filled->str, text, NULL);
}

json_t *request_fill(const char *text, const json_t *variables)
{
    g_autofree char *name = NULL;
    const char *rest;
    if (find_variable(text, &name, &rest) == text && !*rest)
        return json_incref(json_get(variables, name));
    g_autofree char *filled = fill_text(text, variables, false);
    return json_string(filled);
}

/* Adds to `texts` every string within `value`, by its setting's name. */
static void collect_texts(json_t *value, const char *setting, json_t *texts)
{
    if (json_is_string(value))
        json_object_set(texts, setting, value);
    json_each_member (name, member, value) {
        g_autofree char *inner = g_strconcat(setting, ".", name, NULL);
        collect_texts(member, inner, texts);
    }
    json_each (entry, value) {
        g_autofree char *inner = g_strdup_printf("%s.%zu", setting, entry_index + 1);
        collect_texts(entry, inner, texts);
    }
}

/* {variable: [each setting that uses it]} */
static json_t *find_uses(const json_t *collection)
{
    json_auto_t *texts = json_object();
    collect_texts(json_get(collection, "request"), "request", texts);
    collect_texts(json_get(json_get(collection, "page"), "first"), "page.first", texts);

    json_t *uses = json_object();
    json_each_member (setting, text, texts) {
        char *name;
        for (const char *rest = json_string_value(text); find_variable(rest, &name, &rest); g_free(name)) {
            if (!json_get(uses, name))
                json_object_set_new(uses, name, json_array());
            json_array_append_new(json_get(uses, name), json_string(setting));
        }
    }
    return uses;
}

json_t *request_list_uses(const json_t *collection, const char *variable)
{
    json_auto_t *uses = find_uses(collection);
    return json_incref(json_get(uses, variable)) ?: json_array();
}

json_t *request_list_variables(const json_t *collection)
{
    json_auto_t *uses = find_uses(collection);
    json_t *names = json_array();
    json_each_member (name, settings, uses)
        json_array_append_new(names, json_string(name));
    return names;
}

bool request_uses(const json_t *collection, const char *variable)
{
    json_auto_t *uses = find_uses(collection);
    return json_get(uses, variable) != NULL;
}

static bool check_variables(const json_t *collection, GError **error)
{
    static const char *const NEEDS[][2] = {{"page", NULL},
                                           {"window.from", NULL},
                                           {"window.to", NULL},
                                           {"resume", "resume"},
                                           {"resume.start", "resume"},
                                           {"folder", "tree"},
                                           {"parent.NAME", "for_each"}};
    json_auto_t *uses = find_uses(collection);
    json_each_member (name, settings, uses) {
        const json_t *setting = json_array_get(settings, 0);
        json_auto_t *known = json_array();
        const char *const *found = NULL;
        for (size_t i = 0; i < G_N_ELEMENTS(NEEDS); i++) {
            json_array_append_new(known, json_string(NEEDS[i][0]));
            found =
                strcmp(NEEDS[i][0], g_str_has_prefix(name, "parent.") ? "parent.NAME" : name) == 0 ? NEEDS[i] : found;
        }
        g_autofree char *hint = settings_suggest(name, known);
        if (!found)
            return fail_setting(error, json_string_value(setting),
                                "uses an unknown variable, or one with no closing brace. %s", hint);
        if (found[1] && !json_get(collection, found[1]))
            return fail_setting(error, json_string_value(setting), "uses ${%s}, which needs the setting %s", name,
                                found[1]);
    }
    return true;
}

static bool check_path(const json_t *collection, const char *path, GError **error)
{
    static const char *const FIRST_VALUES[][3] = {
        {"${page}", "page", "first"}, {"${window.from}", "window", "start"}, {"${folder}", "tree", "root"}};
    if (g_regex_match_simple("^https?://", path, G_REGEX_CASELESS, 0))
        return fail_setting(error, "request.path", "must be only what follows the connection's url, as /tickets");
    for (size_t i = 0; i < G_N_ELEMENTS(FIRST_VALUES); i++) {
        const json_t *group = json_get(collection, FIRST_VALUES[i][1]);
        if (strstr(path, FIRST_VALUES[i][0]) && !json_get(group, FIRST_VALUES[i][2]) && !json_get(group, "count"))
            return fail_setting(error, "request.path",
                                "uses %s, which is unset at first. Set %s.%s, or move the parameter to request.query",
                                FIRST_VALUES[i][0], FIRST_VALUES[i][1], FIRST_VALUES[i][2]);
    }
    return true;
}

static bool check_body(const json_t *request, GError **error)
{
    json_t *body = json_get(request, "body");
    int bodies = !!body + !!json_get(request, "form") + !!json_get(request, "graphql");
    if (bodies > 1 || (bodies && json_text_is(request, "method", "GET")))
        return fail_setting(error, "request", "may have only one of body, form and graphql, and none with GET");
    if (body && !json_is_object(body) && !json_is_array(body))
        return fail_setting(error, "request.body", "must be a map or a list");
    if (strstr(json_text(json_get(request, "graphql"), "query") ?: "", "${"))
        return fail_setting(error, "request.graphql.query",
                            "cannot have ${...} in its text. Pass the value in variables");
    return true;
}

bool request_check(const json_t *collection, json_t *secrets, GError **error)
{
    const json_t *request = json_get(collection, "request");
    const char *path = json_text(request, "path") ?: "";
    http_collect_secrets(path, secrets);
    json_auto_t *texts = json_object();
    collect_texts(json_get(request, "body"), "", texts);
    collect_texts(json_get(json_get(request, "graphql"), "variables"), "", texts);
    json_each_member (setting, text, texts)
        if (redact_name_is_sensitive(strrchr(setting, '.') ?: "") && !strstr(json_string_value(text), "${"))
            json_array_append(secrets, text);
    return check_variables(collection, error) && check_path(collection, path, error) && check_body(request, error) &&
           http_check_headers(json_get(request, "headers"), "request.headers", error);
}

/* Appends those of `pairs` that are set. */
static void append_parameters(GString *text, char first_separator, const json_t *pairs, const json_t *variables)
{
    json_each_member (name, pattern, pairs) {
        g_autofree char *value = fill_text(json_string_value(pattern), variables, false);
        if (!value)
            continue;
        http_append_parameter(text, first_separator, name, value);
        first_separator = '&';
    }
}

static char *build_url(const json_t *settings, const char *base_url, const json_t *variables, GError **error)
{
    /* Settings that an older release stored do not list these among their secrets. */
    redact_add_path_tokens(json_text(settings, "path"));

    g_autofree char *sent = g_strndup(base_url, strcspn(base_url, "#"));
    g_auto(GStrv) base = g_strsplit(sent, "?", 2);
    g_autofree char *path = fill_text(json_text(settings, "path") ?: "", variables, true);
    if (!path) {
        error_set(error, ERROR_PERMANENT,
                  "a variable in request.path has no value, or one that cannot stand in a path");
        return NULL;
    }
    GString *url = g_string_new(base[0]);
    if (*path && *path != '?') {
        g_string_truncate(url, url->len - g_str_has_suffix(url->str, "/"));
        g_string_append(url, *path == '/' ? "" : "/");
    }
    g_string_append(url, path);
    if (base[1] && *base[1])
        g_string_append(g_string_append_c(url, strchr(url->str, '?') ? '&' : '?'), base[1]);
    append_parameters(url, strchr(url->str, '?') ? '&' : '?', json_get(settings, "query"), variables);
    return g_string_free(url, false);
}

/* Returns NULL for a value that is left out, as a map or a list is when all that it had is. */
static json_t *fill_value(json_t *value, const json_t *variables)
{
    if (json_is_string(value))
        return request_fill(json_string_value(value), variables);
    if (!json_object_size(value) && !json_array_size(value))
        return json_incref(value);
    json_auto_t *filled = json_is_object(value) ? json_object() : json_array();
    json_each_member (name, member, value)
        json_object_set_new(filled, name, fill_value(member, variables));
    json_each (entry, value)
        json_array_append_new(filled, fill_value(entry, variables));
    return json_object_size(filled) || json_array_size(filled) ? g_steal_pointer(&filled) : NULL;
}

static void build_body(Request *request, const json_t *settings, const json_t *variables)
{
    json_t *pattern = json_get(settings, "body") ?: json_get(settings, "graphql");
    if (pattern) {
        json_auto_t *body = fill_value(pattern, variables);
        request->body = body ? json_format(body) : g_strdup(json_is_array(pattern) ? "[]" : "{}");
        request->call.content_type = "application/json";
    } else if (json_get(settings, "form")) {
        GString *form = g_string_new(NULL);
        append_parameters(form, 0, json_get(settings, "form"), variables);
        request->body = g_string_free(form, false);
        request->call.content_type = "application/x-www-form-urlencoded";
    }
}

bool request_build(Request *request, const json_t *settings, const char *base, const char *url, const json_t *variables,
                   GError **error)
{
    *request =
        (Request){.url = url ? g_strdup(url) : build_url(settings, base, variables, error), .headers = json_object()};
    if (!request->url)
        return false;
    json_each_member (name, pattern, json_get(settings, "headers")) {
        g_autofree char *value = fill_text(json_string_value(pattern), variables, false);
        if (value && strpbrk(value, "\r\n"))
            return fail(error, ERROR_PERMANENT, "the value for the header %s has a line break in it", name);
        json_object_set_new(request->headers, name, json_string(value));
    }
    build_body(request, settings, variables);
    request->call =
        (HttpCall){json_text(settings, "method")
                       ?: request->body ? "POST"
                                        : "GET",
                   request->url, request->headers, .body = request->body, .content_type = request->call.content_type};
    return true;
}

void request_clear(Request *request)
{
    g_free(request->url);
    g_free(request->body);
    json_decref(request->headers);
}
