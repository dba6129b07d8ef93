/* A collection's `request`, with its ${variables} filled in and escaped for where they stand.
 *
 * `variables` is an object of strings and integers, by name. One that is absent is unset, and the parameter,
 * header or member of the body that uses it is left out. */
#pragma once

#include "common/config/setting.h"
#include "worker/http/http.h"

extern const Setting REQUEST_SETTINGS[];

/* Checks that only the variables which the collection has are used, and that those in the path are always set.
 * Adds any secrets among its texts to the array `secrets`. */
bool request_check(const json_t *collection, json_t *secrets, GError **error);

/* The names of the variables that the request and `page.first` use, as a new array. */
json_t *request_list_variables(const json_t *collection);
bool request_uses(const json_t *collection, const char *variable);
/* The settings that use a variable, as "request.headers.Authorization", in a new array. */
json_t *request_list_uses(const json_t *collection, const char *variable);

/* A text with variables in it, as a new value, or NULL if one is unset. One variable alone keeps its type. */
json_t *request_fill(const char *text, const json_t *variables);

/* An HttpCall that owns its parts. */
typedef struct {
    HttpCall call;
    char *url, *body;
    json_t *headers;
} Request;

/* `url`, unless it is NULL, stands in for what the settings would add to `base`. */
bool request_build(Request *request, const json_t *settings, const char *base, const char *url, const json_t *variables,
                   GError **error);
void request_clear(Request *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)
