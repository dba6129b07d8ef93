#include "worker/connectors/rest/target_check.h"

#include <string.h>

#include "worker/connectors/rest/target_settings.h"
#include "worker/connectors/rest/template.h"

static bool is_id(const char *variable)
{
    return strcmp(variable, "remote_id") == 0 || strcmp(variable, "remote_id.number") == 0;
}

static bool is_version(const char *variable)
{
    return strcmp(variable, "remote_version") == 0 || strcmp(variable, "remote_version.number") == 0;
}

/* Checks a variable that `request` uses. `is_about_one_row` is whether the place where it stands is. */
static bool check_variable(const RestTarget *target, const TargetRequest *request, const char *variable,
                           bool is_about_one_row, GError **error)
{
    if (strcmp(variable, "rows") == 0) {
        if (!request->is_bulk || is_about_one_row)
            return fail_setting(error, "", "may use ${rows} only as the list of rows, with batch_rows above 1");
        return true;
    }

    bool is_row = strcmp(variable, "row") == 0 || g_str_has_prefix(variable, "row.");
    if (!is_row && !is_id(variable) && !is_version(variable))
        return fail_setting(error, "",
                            "may use only ${row}, ${row.FIELD}, ${rows}, ${remote_id} and ${remote_version}");
    if (!is_about_one_row)
        return fail_setting(error, "", "may use ${%s} only where it is about one row", variable);
    if (is_row)
        return true;

    if (request->kind == REQUEST_CREATE || request->kind == REQUEST_LOOKUP)
        return fail_setting(error, "", "cannot use ${%s}, since that is not known yet", variable);
    if (is_id(variable) && !target->remote_id)
        return fail_setting(error, "", "uses ${%s}, which needs the setting remote_id", variable);
    if (is_version(variable) && !target->remote_version)
        return fail_setting(error, "", "uses ${%s}, which needs the setting remote_version", variable);
    return true;
}

static bool check_variables(const RestTarget *target, const TargetRequest *request, GError **error)
{
    /* The fields of `add` are filled in for each row, also where the rest of the request is about many. */
    json_auto_t *without_add = json_copy(request->parsed);
    json_object_del(without_add, "add");
    json_auto_t *uses_outside_add = template_find_uses(without_add, NULL);
    json_auto_t *uses_in_add = template_find_uses(request->add, NULL);

    bool is_about_one_row = !request->is_bulk && request->kind != REQUEST_REMOVE_ALL;
    json_each_member (variable, settings, uses_outside_add) {
        if (!check_variable(target, request, variable, is_about_one_row, error))
            return false;
    }
    json_each_member (variable, settings, uses_in_add) {
        if (!check_variable(target, request, variable, request->kind != REQUEST_REMOVE_ALL, error))
            return false;
    }
    return true;
}

static bool check_body(const TargetRequest *request, GError **error)
{
    const RequestSettings *settings = &request->settings;
    if (!settings->body && !settings->graphql)
        return true;

    if ((settings->body && settings->graphql) || strcmp(settings->method, "GET") == 0)
        return fail_setting(error, "", "may have only one of body and graphql, and neither with GET");
    if (settings->body && !json_is_object(settings->body) && !json_is_array(settings->body))
        return fail_setting(error, "body", "must be a map or a list");

    /* A value that was pasted into the text of a GraphQL document would not be escaped for it. */
    if (settings->graphql && strstr(json_text(settings->graphql, "query"), "${"))
        return fail_setting(error, "graphql.query", "cannot have ${...} in its text. Pass the value in variables");

    if (request->is_bulk && !json_get(request->uses, "rows"))
        return fail_setting(error, "", "would not send its rows. Put ${rows} in its body or its variables");
    return true;
}

/* Fails for a request that is meant for one row, and does not say which. It might remove, or find, any row. */
static bool check_names_row(const TargetRequest *request, GError **error)
{
    const RequestSettings *settings = &request->settings;
    bool has_template = settings->body || settings->graphql;
    bool names_row = false;
    json_each_member (variable, using_settings, request->uses)
        names_row |= !is_version(variable);

    if (request->kind == REQUEST_LOOKUP && !names_row)
        return fail_setting(error, "", "must name its row, with ${row.FIELD} in its address, its body or its match");

    /* With no body of its own, a POST has the row's key as its body. */
    bool posts_key = !has_template && strcmp(settings->method, "POST") == 0;
    if (request->kind == REQUEST_REMOVE && !names_row && !posts_key)
        return fail_setting(error, "", "must name its row, with ${row.FIELD} or ${remote_id}");

    if (request->kind != REQUEST_REMOVE_ALL && has_template && !names_row)
        return fail_setting(error, "", "would not send its row. Put ${row} in its body or its variables");
    return true;
}

/* Checks one request. An error names its setting from the request down. */
static bool check_request(const RestTarget *target, const TargetRequest *request, GError **error)
{
    if (!check_body(request, error))
        return false;
    if (!check_variables(target, request, error))
        return false;
    if (!check_names_row(request, error))
        return false;
    return http_check_headers(request->settings.headers, "headers", error);
}

/* Checks that a row's id and version can be learned, and are put to use. */
static bool check_id_and_version(const RestTarget *target, GError **error)
{
    if (target->update->uses_id && !target->create && !target->lookup)
        return fail_setting(error, "request",
                            "uses ${remote_id}, which a new row does not have. Add create, or lookup");

    if (target->remote_version && !target->sends_if_match && !target->update->uses_version)
        return fail_setting(error, "remote_version", "is never sent. Use ${remote_version} in request");

    bool has_id_in_header = target->remote_id && target->remote_id->root == PATH_HEADER;
    bool has_version_in_header = target->remote_version && target->remote_version->root == PATH_HEADER;
    if (target->update->is_bulk && (has_id_in_header || has_version_in_header))
        return fail_setting(error, "batch_rows", "must be 1 where a header has the row's id or version");
    return true;
}

static bool check_match(const RestTarget *target, GError **error)
{
    json_each_member (field, wanted, target->lookup_settings.match) {
        g_autoptr(Path) path = path_parse(field, PATH_BARE, "lookup.match", error);
        if (!path)
            return false;
    }
    return true;
}

bool rest_target_check(const json_t *write_settings, json_t *secrets, GError **error)
{
    g_autoptr(RestTarget) target = rest_target_new(write_settings, error);
    if (!target)
        return false;

    /* Only the header's name is in question, so it is checked with an empty value. */
    json_auto_t *header = json_pack("{ss}", target->idempotency_header, "");
    if (!http_check_headers(header, "idempotency_header", error))
        return false;

    const TargetRequest *requests[] = {target->update, target->create, target->remove, target->remove_all,
                                       target->lookup};
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
        if (!requests[i])
            continue;

        target_request_collect_secrets(requests[i], secrets);
        if (!check_request(target, requests[i], error)) {
            error_nest_setting(error, target_request_setting(requests[i]->kind));
            return false;
        }
    }

    if (!check_id_and_version(target, error))
        return false;
    return check_match(target, error);
}
