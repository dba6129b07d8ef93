/* The command line's end of JSON-RPC, over HTTP.
 *
 * A client knows one or more coordinators. It chooses one by asking each for /healthz, and sends every call there until
 * a call gets no proper answer. The next call then chooses again, beginning with the next address. The client never
 * repeats a call itself. invocation_call() does, for methods that are safe to repeat. */
#pragma once

#include "common/base/error.h"

typedef struct Client Client;

/* Makes a client, without connecting. `urls` are the coordinators' addresses, with commas between. `tokens` is a list
 * as secret_split() takes it, of which the first is sent. Both strings are copied. */
Client *client_new(const char *urls, const char *tokens);
void client_free(Client *client);

/* Chooses a coordinator, unless one is chosen: one that says it is healthy, or else one that says it is not. Sends no
 * token. If no coordinator answers, it fails with the error of the last one that it tried. */
bool client_connect(Client *client, GError **error);

/* Calls a method once, and returns its result, which the caller owns. Borrows `params`.
 *
 * An error from the method keeps its class. If the call got no answer, or the coordinator's database gave none, the
 * error is ERROR_BUSY. The call may or may not have taken effect then, and the next goes to another coordinator. */
json_t *client_call(Client *client, const char *method, json_t *params, GError **error);

/* Where the lines of a streamed answer go. See "Streams" in docs/rpc.md. */
typedef struct {
    /* Gets each line of JSON before the final response, without its line end. By setting `*error`, it ends the call
     * with that error. */
    bool (*take_line)(void *context, const char *line, GError **error);
    void *context;

    /* A signal on this descriptor ends the call. See process_catch_stop_signals(). */
    int stop_fd;
} ClientStream;

/* Does as client_call(), for a method whose answer is a stream. The stream may be of any length and take any time, so
 * long as it does not fall silent. Succeeds only if the stream has ended with its result. */
json_t *client_stream(Client *client, const char *method, json_t *params, const ClientStream *stream, GError **error);
