/* The CLI's end of JSON-RPC. */
#pragma once

#include "common/error.h"

typedef struct Client Client;

/* `urls` are the coordinators' addresses, with commas between. Copies both strings. */
Client *client_new(const char *urls, const char *token);
void client_free(Client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_free)

/* Chooses the first coordinator that says it is well, unless one is chosen. Sends no token. */
bool client_connect(Client *client, GError **error);

/* Takes over `params`. An error from the method keeps its class. No call is ever sent twice, but the
 * next one after a transient failure chooses a coordinator afresh. */
json_t *client_call(Client *client, const char *method, json_t *params, GError **error);
