/* The settings of an `into` that writes rows to a REST API: their table, their check, and their decoded form. */
#pragma once

#include "common/base/json.h"
#include "common/config/setting.h"

extern const Setting REST_TARGET_SETTINGS[];

/* Every pointer borrows from the parsed settings, and is NULL if it was not given. */
typedef struct {
    /* The three requests, each to be passed to rest_target_parse_request(). */
    const json_t *request;    /* writes a row, or several */
    const json_t *remove;     /* removes one row */
    const json_t *remove_all; /* removes every row */

    bool is_bulk;     /* `batch_rows` is above 1, so a body is a list of rows */
    const char *wrap; /* a path to where in the body the row or the list goes */

    /* How a response reports on each row. */
    const char *results; /* a path to a list of entries */
    const char *error;   /* a path in an entry, to why its row was refused */
    const char *index;   /* a path in an entry, to its row's place in the request; NULL if there is one for every row */

    const char *idempotency_header;
    const char *idempotency_field;
    bool is_at_most_once; /* a request must never be sent twice */
} RestTargetSettings;

/* The result borrows from `write_settings`, which are the parsed settings of an `into`. */
RestTargetSettings rest_target_decode(const json_t *write_settings);

/* Parses one of the three requests, which may be NULL, into a new object for request_decode_settings(). Fails with a
 * config error, which cannot happen once rest_target_check() has passed. */
json_t *rest_target_parse_request(const json_t *given, GError **error);

/* The connector's `check_target` hook: checks the paths, the requests and the header's name. A failure is a config
 * error about a setting. Adds the secrets in the requests to the array `secrets`. */
bool rest_target_check(const json_t *write_settings, json_t *secrets, GError **error);
