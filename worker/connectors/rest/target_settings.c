#include "worker/connectors/rest/target_settings.h"

#include <string.h>

#include "worker/connectors/rest/template.h"

static const Setting GRAPHQL_SETTINGS[] = {
    {"query", SETTING_TEXT, .required = true, .help = "A GraphQL document, which is posted."},
    {"variables", SETTING_OBJECT, .help = "Its variables, which may use ours."},
    {},
};

/* The rows that every request has. `says_where` is whether another address means another place for the rows. */
/* clang-format off */
#define SHARED_REQUEST_SETTINGS(says_where) \
    {"path", SETTING_TEXT, .identity = (says_where), \
     .help = "Added to the connection's `url`. It and what follows may use `${row.FIELD}` and `${remote_id}`."}, \
    {"query", SETTING_PAIRS, .identity = (says_where), .help = "Parameters."}, \
    {"headers", SETTING_PAIRS, .help = "Headers."}, \
    {"body", SETTING_ANY, .help = "A body in place of the row. `${row}` is the whole row, and `${rows}` a list of them."}, \
    {"graphql", SETTING_GROUP, .members = GRAPHQL_SETTINGS, .is_optional = true, .has_shorthand = true}

#define ADD_SETTING {"add", SETTING_OBJECT, .help = "Fields to add to each row, as `{_rev: \"${remote_version}\"}`."}
/* clang-format on */

static const Setting REQUEST_SETTINGS[] = {
    {"method", SETTING_TEXT, .choices = SETTING_CHOICES("POST", "PUT", "PATCH", "DELETE"),
     .help = "By default `POST`, or to remove `DELETE`."},
    SHARED_REQUEST_SETTINGS(true),
    ADD_SETTING,
    {},
};

static const Setting CREATE_SETTINGS[] = {
    {"method", SETTING_TEXT, .choices = SETTING_CHOICES("POST", "PUT", "PATCH"), .help = "By default `POST`."},
    SHARED_REQUEST_SETTINGS(true),
    ADD_SETTING,
    {"idempotent", SETTING_BOOLEAN,
     .help = "Whether sending it twice makes one row, as where the API honours idempotency keys. By default, if it is "
             "a `PUT` to the row's own address, or you have set `idempotency_header` or `idempotency_field`."},
    {},
};

static const Setting LOOKUP_SETTINGS[] = {
    {"method", SETTING_TEXT, .choices = SETTING_CHOICES("GET", "POST"),
     .help = "By default `GET`, or with a body `POST`."},
    SHARED_REQUEST_SETTINGS(false),
    {"records", SETTING_TEXT, .default_value = "body", .help = "A path to the record, or to a list of records."},
    {"match", SETTING_PAIRS,
     .help = "What the row's record has, as `{ref: \"${row.id}\"}`. By default, the fields that the request uses."},
    {"remote_id", SETTING_TEXT, .help = "A path in the record to its id. By default, the last name in `remote_id`."},
    {"remote_version", SETTING_TEXT, .help = "Likewise for its version."},
    {"when", SETTING_TEXT, .default_value = "always", .choices = SETTING_CHOICES("always", "in_doubt"),
     .help = "Whether to look before every create, or only after one that had no answer or was refused."},
    {},
};

const Setting REST_TARGET_SETTINGS[] = {
    {"request", SETTING_GROUP, .members = REQUEST_SETTINGS, .is_optional = true, .required = true,
     .help = "The request that writes a row, which is its body. With `create`, it only updates."},
    {"create", SETTING_GROUP, .members = CREATE_SETTINGS, .is_optional = true,
     .help = "The request for a row that the API does not have yet."},
    {"remove", SETTING_OBJECT, .help = "The one that removes a row, like `request`. Only the key's fields are known."},
    {"remove_all", SETTING_OBJECT, .help = "The one for `remove-all`."},
    {"lookup", SETTING_GROUP, .members = LOOKUP_SETTINGS, .is_optional = true,
     .help = "The one that finds a row in the API by a field of yours."},
    {"remote_id", SETTING_TEXT,
     .help = "A path to the id that the API gives a row, as `body.id` or `header.location`. It is `${remote_id}`."},
    {"remote_version", SETTING_TEXT,
     .help = "A path to the row's version, as `body.rev` or `header.etag`. It is `${remote_version}`."},
    {"on_conflict", SETTING_TEXT, .choices = SETTING_CHOICES("refuse", "overwrite"),
     .help = "What to do if the version shows that someone else has changed the row. By default, `refuse`."},
    {"on_gone", SETTING_TEXT, .choices = SETTING_CHOICES("create", "refuse"),
     .help = "What to do if an update finds its row gone. By default `create`, where that cannot create it twice."},
    {"batch_rows", SETTING_INTEGER, .default_value = "1", .min = 1, .max = 100000,
     .help = "Above 1, a request's body is a list of up to so many rows."},
    {"wrap", SETTING_TEXT, .help = "Where in the body the row or the list goes, as `body.data`."},
    {"results", SETTING_TEXT, .help = "For bulk, a path to a list in the reply, with an entry for each row in order."},
    {"error", SETTING_TEXT, .default_value = "error",
     .help =
         "A path in such an entry, or in the reply about one row. Any value there but null or false refuses the row."},
    {"index", SETTING_TEXT, .help = "A path to its row's place, from 0, where the list has only some of the rows."},
    {"proof", SETTING_TEXT, .choices = SETTING_CHOICES("body", "status"),
     .help = "`status` takes a 2xx reply as a success even if it is a web page or looks like an error."},
    {"idempotency_header", SETTING_TEXT,
     .help = "The header for a request's idempotency key. By default, `Idempotency-Key`."},
    {"idempotency_field", SETTING_TEXT, .help = "A field to add to each row, with its own."},
    {},
};

static const struct {
    const char *setting;
    const Setting *members;
    const char *method; /* the default where the settings give no body */
} REQUEST_KINDS[] = {
    [REQUEST_UPDATE] = {.setting = "request", .members = REQUEST_SETTINGS, .method = "POST"},
    [REQUEST_CREATE] = {.setting = "create", .members = CREATE_SETTINGS, .method = "POST"},
    [REQUEST_REMOVE] = {.setting = "remove", .members = REQUEST_SETTINGS, .method = "DELETE"},
    [REQUEST_REMOVE_ALL] = {.setting = "remove_all", .members = REQUEST_SETTINGS, .method = "DELETE"},
    [REQUEST_LOOKUP] = {.setting = "lookup", .members = LOOKUP_SETTINGS, .method = "GET"},
};

const char *target_request_setting(TargetRequestKind kind)
{
    return REQUEST_KINDS[kind].setting;
}

void target_request_collect_secrets(const TargetRequest *request, json_t *secrets)
{
    if (request->settings.path)
        url_collect_secrets(request->settings.path, secrets);
    settings_collect_secrets(SETTING_TABLES(REQUEST_KINDS[request->kind].members), request->parsed, secrets);
    request_collect_body_secrets(&request->settings, secrets);
}

/* Takes over `parsed`. */
static TargetRequest *target_request_new(TargetRequestKind kind, json_t *parsed, bool is_bulk)
{
    json_t *uses = template_find_uses(parsed, NULL);
    TargetRequest *request = g_new(TargetRequest, 1);
    *request = (TargetRequest){
        .kind = kind,
        .parsed = parsed,
        .settings = request_decode_settings(parsed),
        .add = json_get(parsed, "add"),
        .is_bulk = is_bulk,
        .uses = uses,
        .uses_id = json_get(uses, "remote_id") || json_get(uses, "remote_id.number"),
        .uses_version = json_get(uses, "remote_version") || json_get(uses, "remote_version.number"),
    };

    bool has_body = request->settings.body || request->settings.graphql;
    if (!request->settings.method)
        request->settings.method = has_body ? "POST" : REQUEST_KINDS[kind].method;
    return request;
}

static void target_request_free(TargetRequest *request)
{
    json_decref(request->parsed);
    json_decref(request->uses);
    g_free(request);
}

/* Sets `*request`, unless the settings have no request of that kind. */
static bool decode_request(const json_t *write_settings, TargetRequestKind kind, TargetRequest **request,
                           GError **error)
{
    const json_t *given = json_get(write_settings, REQUEST_KINDS[kind].setting);
    if (!given)
        return true;

    json_t *parsed = settings_parse(SETTING_TABLES(REQUEST_KINDS[kind].members), given, error);
    if (!parsed) {
        error_nest_setting(error, REQUEST_KINDS[kind].setting);
        return false;
    }

    bool carries_rows = kind == REQUEST_UPDATE || kind == REQUEST_CREATE;
    *request = target_request_new(kind, parsed, carries_rows && json_int(write_settings, "batch_rows") > 1);
    return true;
}

/* Whether a request is a PUT or a PATCH to an address of its row's own. */
static bool has_own_address(const TargetRequest *request)
{
    const RequestSettings *settings = &request->settings;
    bool replaces = strcmp(settings->method, "PUT") == 0 || strcmp(settings->method, "PATCH") == 0;
    return replaces && settings->path && strstr(settings->path, "${");
}

/* Returns a request that reads what `update` writes, or NULL if that has no address of its own. */
static TargetRequest *make_read_back(const TargetRequest *update)
{
    if (!has_own_address(update))
        return NULL;

    json_t *parsed = json_pack("{ss sO* sO*}", "path", update->settings.path, "query", update->settings.query,
                               "headers", update->settings.headers);
    return target_request_new(REQUEST_LOOKUP, parsed, false);
}

static bool decode_requests(RestTarget *target, GError **error)
{
    TargetRequest **requests[] = {
        [REQUEST_UPDATE] = &target->update,         [REQUEST_CREATE] = &target->create,
        [REQUEST_REMOVE] = &target->remove,         [REQUEST_LOOKUP] = &target->lookup,
        [REQUEST_REMOVE_ALL] = &target->remove_all,
    };
    for (TargetRequestKind kind = 0; kind < G_N_ELEMENTS(requests); kind++) {
        if (!decode_request(target->write_settings, kind, requests[kind], error))
            return false;
    }

    target->read_back = make_read_back(target->update);
    return true;
}

static bool decode_paths(RestTarget *target, GError **error)
{
    const json_t *into = target->write_settings;
    const json_t *lookup = json_get(into, "lookup");
    LookupSettings *in_lookup = &target->lookup_settings;
    const struct {
        const char *setting;
        const char *text;
        unsigned roots;
        Path **path;
    } paths[] = {
        {"wrap", json_text(into, "wrap"), PATH_BODY, &target->wrap},
        {"results", json_text(into, "results"), PATH_BODY, &target->results},
        {"error", json_text(into, "error"), PATH_BARE, &target->error},
        {"index", json_text(into, "index"), PATH_BARE, &target->index},
        {"remote_id", json_text(into, "remote_id"), PATH_BODY | PATH_HEADER, &target->remote_id},
        {"remote_version", json_text(into, "remote_version"), PATH_BODY | PATH_HEADER, &target->remote_version},
        {"lookup.records", json_text(lookup, "records"), PATH_BODY, &in_lookup->records},
        {"lookup.remote_id", json_text(lookup, "remote_id"), PATH_BARE, &in_lookup->remote_id},
        {"lookup.remote_version", json_text(lookup, "remote_version"), PATH_BARE, &in_lookup->remote_version},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        if (!paths[i].text)
            continue;
        *paths[i].path = path_parse(paths[i].text, paths[i].roots, paths[i].setting, error);
        if (!*paths[i].path)
            return false;
    }
    return true;
}

static bool is_create_idempotent(const RestTarget *target)
{
    if (!target->create)
        return false;

    const json_t *stated = json_get(target->create->parsed, "idempotent");
    if (stated)
        return json_is_true(stated);

    /* The header is sent to every API, so only naming it shows that this one honours it. It does not help a list,
     * which may have other rows when it is sent again. */
    bool names_header = json_get(target->write_settings, "idempotency_header") && !target->create->is_bulk;
    return names_header || target->idempotency_field || has_own_address(target->create);
}

static bool recreates_gone_rows(const RestTarget *target)
{
    const char *on_gone = json_text(target->write_settings, "on_gone");
    if (on_gone)
        return strcmp(on_gone, "create") == 0;

    /* A row that was created once is never marked as in doubt again. So if the answer to its second create is lost,
     * only the API can keep the next attempt from making a third. */
    return !target->create || target->lookup || target->is_create_idempotent || rest_target_chooses_ids(target);
}

RestTarget *rest_target_new(const json_t *write_settings, GError **error)
{
    const json_t *lookup = json_get(write_settings, "lookup");
    g_autoptr(RestTarget) target = g_new(RestTarget, 1);
    *target = (RestTarget){
        .write_settings = json_incref((json_t *)write_settings),
        .lookup_settings.precedes_every_create = json_text_is(lookup, "when", "always"),
        .lookup_settings.match = json_get(lookup, "match"),
        .trusts_status = json_text_is(write_settings, "proof", "status"),
        .overwrites = json_text_is(write_settings, "on_conflict", "overwrite"),
        .idempotency_header = json_text(write_settings, "idempotency_header") ?: "Idempotency-Key",
        .idempotency_field = json_text(write_settings, "idempotency_field"),

        /* `delivery` is a setting of every target, from common/config/write_settings.c. */
        .is_at_most_once = json_text_is(write_settings, "delivery", "at_most_once"),
    };
    if (!decode_requests(target, error))
        return NULL;
    if (!decode_paths(target, error))
        return NULL;

    const Path *version = target->remote_version;
    target->sends_if_match = version && version->root == PATH_HEADER && !g_ascii_strcasecmp(version->steps[0], "etag");
    target->is_create_idempotent = is_create_idempotent(target);
    target->recreates = recreates_gone_rows(target);
    return g_steal_pointer(&target);
}

void rest_target_free(RestTarget *target)
{
    g_clear_pointer(&target->update, target_request_free);
    g_clear_pointer(&target->create, target_request_free);
    g_clear_pointer(&target->remove, target_request_free);
    g_clear_pointer(&target->remove_all, target_request_free);
    g_clear_pointer(&target->lookup, target_request_free);
    g_clear_pointer(&target->read_back, target_request_free);

    g_clear_pointer(&target->wrap, path_free);
    g_clear_pointer(&target->results, path_free);
    g_clear_pointer(&target->error, path_free);
    g_clear_pointer(&target->index, path_free);
    g_clear_pointer(&target->remote_id, path_free);
    g_clear_pointer(&target->remote_version, path_free);
    g_clear_pointer(&target->lookup_settings.records, path_free);
    g_clear_pointer(&target->lookup_settings.remote_id, path_free);
    g_clear_pointer(&target->lookup_settings.remote_version, path_free);

    json_decref(target->write_settings);
    g_free(target);
}

bool rest_target_chooses_ids(const RestTarget *target)
{
    return target->read_back && !target->update->uses_id;
}
