/* Turns the settings of a request into one HTTP request.
 *
 * This serves a collection's `request`, its `resume.initial`, and the requests that write to a REST target. Their
 * ${variables} are filled in as template.h describes, and escaped for where they stand. A parameter, a header or a
 * member of the body whose variable is unset is left out. */
#pragma once

#include "worker/http/api.h"

/* The settings of one request. Every member borrows from the parsed settings, and is NULL if it was not given. */
typedef struct {
    const json_t *json; /* the whole group of settings, for finding the variables in it */
    const char *method;
    const char *path;
    const json_t *query;   /* {name: template} */
    const json_t *headers; /* {name: template} */

    /* A request has at most one of these three bodies. */
    json_t *body;
    const json_t *form; /* {name: template} */
    json_t *graphql;    /* {query, variables}, which is posted as JSON */
} RequestSettings;

/* `json` is a parsed group of settings, or NULL for a plain GET of the connection's `url`. */
RequestSettings request_decode_settings(const json_t *json);

/* Adds to `secrets` each text in the request's body or GraphQL variables that stands under a name such as "password". A
 * text with a variable in it is only a template, and no secret itself. The request's form, query and
 * headers need nothing here, since settings_collect_secrets() looks at those. */
void request_collect_body_secrets(const RequestSettings *request, json_t *secrets);

/* A request that is ready to be sent. `call` points at the other members, which the request owns. */
typedef struct {
    HttpCall call;
    char *url;
    json_t *headers;
    char *body; /* NULL if there is none */
} RestRequest;

void request_clear(RestRequest *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RestRequest, request_clear)

/* Fills in `request`, which must be cleared even after a failure. Its address is `base_url` with the path and the
 * parameters of `settings` added. If the API has given a whole address, pass that as `whole_url` to use it instead;
 * otherwise pass NULL. `variables` may be NULL.
 *
 * Fails with ERROR_PERMANENT if a variable's value cannot stand in the path or in a header. */
bool request_build(RestRequest *request, const RequestSettings *settings, const char *base_url, const char *whole_url,
                   const json_t *variables, GError **error);

/* Sends a request, and replaces `*found` with the value at `path` in the response's body. The value's kind is KIND_NULL
 * if the body has none. `is_patient` is as in ApiReader. Fails as api_call() does. */
bool request_fetch_value(Api *api, const RestRequest *request, const Path *path, bool is_patient, JsonValue *found,
                         GError **error);
