/* The settings of an `into` that writes rows to a REST API: their table, and their decoded form. */
#pragma once

#include "worker/connectors/rest/request.h"

extern const Setting REST_TARGET_SETTINGS[];

typedef enum { REQUEST_UPDATE, REQUEST_CREATE, REQUEST_REMOVE, REQUEST_REMOVE_ALL, REQUEST_LOOKUP } TargetRequestKind;

/* One of the requests of an `into`. REQUEST_UPDATE is `into.request`, which also creates rows if there is no `create`.
 */
typedef struct {
    TargetRequestKind kind;
    json_t *parsed;
    RequestSettings settings; /* borrows from `parsed`. Its `method` is never NULL */
    const json_t *add;        /* {field: template} for the fields to add to each row, or NULL */
    bool is_bulk;             /* it carries a list of rows */

    /* The variables that it uses anywhere, as template_find_uses() gives them. */
    json_t *uses;
    bool uses_id;
    bool uses_version;
} TargetRequest;

/* The settings of `into.lookup` that say how to read its answer. Each is NULL if it was not given. */
typedef struct {
    bool precedes_every_create;
    Path *records;
    const json_t *match; /* {bare path: template} */
    Path *remote_id;
    Path *remote_version;
} LookupSettings;

/* Every pointer is NULL if its setting was not given. */
typedef struct {
    json_t *write_settings; /* what all this was decoded from */

    TargetRequest *update;
    TargetRequest *create;
    TargetRequest *remove;
    TargetRequest *remove_all;
    TargetRequest *lookup;
    LookupSettings lookup_settings;

    /* A GET of the address at which `update` writes one row. NULL if `update` has no such address. */
    TargetRequest *read_back;

    Path *wrap; /* where in the body the row or the list goes */

    /* How an answer reports on each row. */
    bool trusts_status; /* its body is not searched for signs of failure */
    Path *results;      /* to a list of entries */
    Path *error;        /* in an entry, to why its row was refused */
    Path *index;        /* in an entry, to its row's place in the request; NULL if there is one for every row */
    Path *remote_id;
    Path *remote_version;

    bool sends_if_match; /* the version is an ETag that no request places by itself */
    bool overwrites;     /* `on_conflict` is overwrite */
    bool recreates;      /* a row that an update finds gone is created again */

    const char *idempotency_header;
    const char *idempotency_field;
    bool is_create_idempotent; /* sending a create twice makes one row */
    bool is_at_most_once;      /* a request must never be sent twice */
} RestTarget;

/* Decodes the parsed settings of an `into`. Fails with a config error, which cannot happen once rest_target_check() has
 * passed. */
RestTarget *rest_target_new(const json_t *write_settings, GError **error);
void rest_target_free(RestTarget *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RestTarget, rest_target_free)

/* Whether the address of `update` is made from a row's own fields, as /items/${row.id} is. The API then knows a row by
 * an id that we have chosen. */
bool rest_target_chooses_ids(const RestTarget *target);

/* Returns the name under `into` of a request's setting, such as "create". */
const char *target_request_setting(TargetRequestKind kind);

/* Adds the secrets in a request's address, headers and body to the array `secrets`. */
void target_request_collect_secrets(const TargetRequest *request, json_t *secrets);
