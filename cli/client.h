/* The CLI's end of JSON-RPC. */
#pragma once

#include "common/base/error.h"

typedef struct Client Client;

/* `urls` are the coordinators' addresses, with commas between. Sends the first of `tokens`, which is as
 * secret_split() takes it. Copies both strings. */
Client *client_new(const char *urls, const char *tokens);
void client_free(Client *client);

/* Chooses a coordinator that says it is well, or else any that answers, unless one is chosen. Sends no token. */
bool client_connect(Client *client, GError **error);

/* Makes one try, and borrows `params`. An error from the method keeps its class. Where the call got no
 * answer, or the coordinator's database gave none, the error is ERROR_BUSY: the call may or may not have
 * taken effect, and the next one goes to another coordinator. */
json_t *client_call(Client *client, const char *method, json_t *params, GError **error);

typedef struct {
    bool (*take)(void *context, const char *line, GError **error);
    void *context;
    int stop_fd; /* see process_catch_stop_signals() */
} ClientStream;

/* The same for a method whose answer is a stream, of any length. Succeeds only if it has ended with its result. */
json_t *client_stream(Client *client, const char *method, json_t *params, const ClientStream *stream, GError **error);
