#include "worker/connectors/rest/target_settings.h"

#include <string.h>

#include "worker/connectors/rest/request.h"

static const Setting REQUEST_SETTINGS[] = {
    {"method", SETTING_TEXT, .choices = SETTING_CHOICES("POST", "PUT", "PATCH", "DELETE"),
     .help = "By default `POST`, or to remove `DELETE`."},
    {"path", SETTING_TEXT, .identity = true,
     .help = "Added to the connection's `url`. It and the next two may use `${row.FIELD}`."},
    {"query", SETTING_PAIRS, .identity = true, .help = "Parameters."},
    {"headers", SETTING_PAIRS, .help = "Headers."},
    {},
};

const Setting REST_TARGET_SETTINGS[] = {
    {"request", SETTING_GROUP, .members = REQUEST_SETTINGS, .is_optional = true, .required = true,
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

/* Which variables one of the three requests may use. */
typedef enum {
    ROW_VARIABLES_FORBIDDEN, /* the request is about several rows, so it may use none */
    ROW_VARIABLES_ALLOWED,   /* it is about one row, and may use ${row.FIELD} */
    ROW_VARIABLES_REQUIRED,  /* it removes one row, and must say which */
} RowVariables;

/* Beside the rows of this file's tables, the settings have `delivery`, which common/config/write_settings.c adds. */
RestTargetSettings rest_target_decode(const json_t *write_settings)
{
    return (RestTargetSettings){
        .request = json_get(write_settings, "request"),
        .remove = json_get(write_settings, "remove"),
        .remove_all = json_get(write_settings, "remove_all"),
        .is_bulk = json_int(write_settings, "batch_rows") > 1,
        .wrap = json_text(write_settings, "wrap"),
        .results = json_text(write_settings, "results"),
        .error = json_text(write_settings, "error"),
        .index = json_text(write_settings, "index"),
        .idempotency_header = json_text(write_settings, "idempotency_header"),
        .idempotency_field = json_text(write_settings, "idempotency_field"),
        .is_at_most_once = json_text_is(write_settings, "delivery", "at_most_once"),
    };
}

json_t *rest_target_parse_request(const json_t *given, GError **error)
{
    return settings_parse(SETTING_TABLES(REQUEST_SETTINGS), given, error);
}

/* Checks the variables of a request. An error has an empty path, which the caller nests in the request's setting. */
static bool check_variables(const RequestSettings *request, RowVariables row_variables, GError **error)
{
    g_autofree char *text = json_format(request->json);

    const char *any_variable = "\\$\\{";
    const char *any_variable_but_row = "\\$\\{(?!row\\.[^}]+\\})";
    const char *forbidden = row_variables == ROW_VARIABLES_FORBIDDEN ? any_variable : any_variable_but_row;
    if (g_regex_match_simple(forbidden, text, 0, 0))
        return fail_setting(error, "", "may use only ${row.FIELD}, and that only where it is about one row");

    /* A DELETE that names no row might remove them all. A POST has the row's key in its body. */
    bool names_row = strstr(text, "${row.") || g_strcmp0(request->method, "POST") == 0;
    if (row_variables == ROW_VARIABLES_REQUIRED && !names_row)
        return fail_setting(error, "", "must name its row, with ${row.FIELD}");
    return true;
}

/* Checks one request, and adds its secrets to `secrets`. An error names its setting from the request down. */
static bool check_request_members(const json_t *given, RowVariables row_variables, json_t *secrets, GError **error)
{
    json_auto_t *parsed = rest_target_parse_request(given, error);
    if (!parsed)
        return false;
    RequestSettings request = request_decode_settings(parsed);

    if (request.path)
        url_collect_secrets(request.path, secrets);
    settings_collect_secrets(SETTING_TABLES(REQUEST_SETTINGS), parsed, secrets);

    if (!check_variables(&request, row_variables, error))
        return false;
    return http_check_headers(request.headers, "headers", error);
}

/* Checks the request that is `given` for `setting`, unless it is NULL, and adds its secrets to `secrets`. */
static bool check_request(const json_t *given, const char *setting, RowVariables row_variables, json_t *secrets,
                          GError **error)
{
    if (!given)
        return true;
    if (!check_request_members(given, row_variables, secrets, error)) {
        error_nest_setting(error, setting);
        return false;
    }
    return true;
}

/* Checks the path that is given as `text` for `setting`, unless it is NULL. `roots` is as for path_parse(). */
static bool check_path(const char *text, unsigned roots, const char *setting, GError **error)
{
    if (!text)
        return true;

    g_autoptr(Path) path = path_parse(text, roots, setting, error);
    return path != NULL;
}

bool rest_target_check(const json_t *write_settings, json_t *secrets, GError **error)
{
    RestTargetSettings settings = rest_target_decode(write_settings);
    if (!check_path(settings.wrap, PATH_BODY, "wrap", error))
        return false;
    if (!check_path(settings.results, PATH_BODY, "results", error))
        return false;
    if (!check_path(settings.error, PATH_BARE, "error", error))
        return false;
    if (!check_path(settings.index, PATH_BARE, "index", error))
        return false;

    /* Only the header's name is in question, so it is checked with an empty value. */
    json_auto_t *header = json_pack("{ss}", settings.idempotency_header, "");
    if (!http_check_headers(header, "idempotency_header", error))
        return false;

    RowVariables in_write = settings.is_bulk ? ROW_VARIABLES_FORBIDDEN : ROW_VARIABLES_ALLOWED;
    if (!check_request(settings.request, "request", in_write, secrets, error))
        return false;
    if (!check_request(settings.remove, "remove", ROW_VARIABLES_REQUIRED, secrets, error))
        return false;
    return check_request(settings.remove_all, "remove_all", ROW_VARIABLES_FORBIDDEN, secrets, error);
}
