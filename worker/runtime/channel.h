/* The socket between a supervisor and one of its slots: a JSON object to a line.
 *
 *   to the slot     an order; {"hold": true} about once a second while it holds a plan; answers
 *   from the slot   {"rows": N} now and then; {"question"}; at the end {"result", "holds"} or {"error"}
 *
 * On a non-blocking socket, as the supervisor's is, nothing here waits. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

typedef struct Channel Channel;

/* Takes over `fd`. */
Channel *channel_new(int fd);
void channel_free(Channel *channel);

/* Queues `message`, and writes what the socket will take. */
void channel_send(Channel *channel, const json_t *message);

/* Writes more, and says whether any is still left. */
bool channel_flush(Channel *channel);

/* The next message, or NULL if there is none for now or the other end has gone. */
json_t *channel_receive(Channel *channel);

/* Whether one has been read from the socket already, so that no poll would announce it. */
bool channel_has_message(const Channel *channel);
bool channel_is_closed(const Channel *channel);
int channel_fd(const Channel *channel);
