#include "worker/connectors/rest/request_check.h"

#include <string.h>

#include "worker/connectors/rest/template.h"

/* "parent.NAME" stands for every variable that begins with "parent.". */
static const char *const KNOWN_VARIABLES[] = {"page",         "window.from", "window.to",   "resume",
                                              "resume.start", "folder",      "parent.NAME", NULL};

/* Fails about `setting`, and suggests the known variable that is spelled most like `variable`. */
static bool fail_unknown_variable(const char *variable, const char *setting, GError **error)
{
    json_auto_t *known = json_array();
    for (const char *const *name = KNOWN_VARIABLES; *name; name++)
        json_array_append_new(known, json_string(*name));

    g_autofree char *hint = suggest_known_name(variable, known);
    return fail_setting(error, setting, "uses an unknown variable, or one with no closing brace. %s", hint);
}

/* Returns the name of the setting that `variable` gets its value from, if the collection lacks it; otherwise NULL. */
static const char *find_missing_setting(const RestSettings *settings, const char *variable)
{
    bool is_resume = strcmp(variable, "resume") == 0 || strcmp(variable, "resume.start") == 0;
    if (is_resume && !settings->resume.is_set)
        return "resume";
    if (strcmp(variable, "folder") == 0 && !settings->tree.is_set)
        return "tree";
    if (g_str_has_prefix(variable, "parent.") && !settings->for_each)
        return "for_each";
    return NULL;
}

/* Fails for a variable that does not exist, or that nothing in this collection would give a value. */
static bool check_variables(const RestSettings *settings, GError **error)
{
    json_auto_t *uses = template_find_uses(settings->request.json, settings->page.first);
    json_each_member (variable, using_settings, uses) {
        const char *first_use = json_string_value(json_array_get(using_settings, 0));
        if (!g_strv_contains(KNOWN_VARIABLES, variable) && !g_str_has_prefix(variable, "parent."))
            return fail_unknown_variable(variable, first_use, error);

        const char *missing = find_missing_setting(settings, variable);
        if (missing)
            return fail_setting(error, first_use, "uses ${%s}, which needs the setting %s", variable, missing);
    }
    return true;
}

/* Fails for a variable in request.path that has no value in the first request. `setting` would give it one. */
static bool fail_unset_in_path(const char *variable, const char *setting, GError **error)
{
    return fail_setting(error, "request.path",
                        "uses %s, which is unset at first. Set %s, or move the parameter to request.query", variable,
                        setting);
}

static bool check_path(const RestSettings *settings, GError **error)
{
    const char *path = settings->request.path;
    if (!path)
        return true;
    if (g_regex_match_simple("^https?://", path, G_REGEX_CASELESS, 0))
        return fail_setting(error, "request.path", "must be only what follows the connection's url, as /tickets");

    /* A parameter with an unset variable is left out, but a part of a path cannot be. */
    if (strstr(path, "${page}") && !settings->page.first && settings->page.count == PAGE_COUNT_NONE)
        return fail_unset_in_path("${page}", "page.first", error);
    if (strstr(path, "${window.from}") && !settings->window.start)
        return fail_unset_in_path("${window.from}", "window.start", error);
    if (strstr(path, "${folder}") && !settings->tree.root)
        return fail_unset_in_path("${folder}", "tree.root", error);
    return true;
}

static bool check_body(const RequestSettings *request, GError **error)
{
    int body_count = (request->body != NULL) + (request->form != NULL) + (request->graphql != NULL);
    bool is_get = g_strcmp0(request->method, "GET") == 0;
    if (body_count > 1 || (body_count == 1 && is_get))
        return fail_setting(error, "request", "may have only one of body, form and graphql, and none with GET");

    if (request->body && !json_is_object(request->body) && !json_is_array(request->body))
        return fail_setting(error, "request.body", "must be a map or a list");

    /* A value that was pasted into the text of a GraphQL query would not be escaped for it. */
    const char *graphql_query = json_text(request->graphql, "query");
    if (graphql_query && strstr(graphql_query, "${"))
        return fail_setting(error, "request.graphql.query",
                            "cannot have ${...} in its text. Pass the value in variables");
    return true;
}

bool request_check(const RestSettings *settings, json_t *secrets, GError **error)
{
    /* The secrets are collected first, so that they are known even if a check fails. */
    const RequestSettings *request = &settings->request;
    if (request->path)
        url_collect_secrets(request->path, secrets);
    request_collect_body_secrets(request, secrets);

    if (!check_variables(settings, error))
        return false;
    if (!check_path(settings, error))
        return false;
    if (!check_body(request, error))
        return false;
    return http_check_headers(request->headers, "request.headers", error);
}
