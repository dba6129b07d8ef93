/* The socket between a supervisor and one of its slots. Each message is a JSON object, written as
 * common/protocol/message_text.h says.
 *
 * The supervisor sends
 *
 *   a task request     just as it came from a coordinator
 *   an answer          to one of the slot's worker requests, also just as it came
 *   {"hold": true}     about once a second while the slot holds a snapshot, to have it keep that alive
 *   {"release": true}  when that snapshot is no longer needed
 *
 * The slot sends
 *
 *   {"rows": N}                        now and then, for its progress
 *   {"question": {...}}                a worker request, for the supervisor to pass to a coordinator
 *   {"result", "holds"} or {"error"}   its report, when the task has ended
 *   {"released": true}                 when it has given up its snapshot, and can take another task
 *
 * The supervisor's socket is non-blocking, so for the supervisor nothing here waits. A slot's socket blocks. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

typedef struct Channel Channel;

/* Takes over `fd`, which channel_free() closes. */
Channel *channel_new(int fd);
void channel_free(Channel *channel);

/* Queues `message`, and writes as much as the socket will take. If the other end has gone, the message is lost, and the
 * next channel_receive() shows that. */
void channel_send(Channel *channel, const json_t *message);

/* Writes more of what is queued. Returns true if some is left because the socket is full, so that the caller should
 * poll for room and call again. */
bool channel_flush(Channel *channel);

/* Returns the next message as a new object. Returns NULL if no whole message has come yet to a non-blocking socket, or
 * if the channel has closed. A line that is not JSON closes the channel. */
json_t *channel_receive(Channel *channel);

/* Whether a whole message has already been read from the socket and waits here, so that no poll would announce it. */
bool channel_has_message(const Channel *channel);

/* Whether channel_receive() has found that the other end has gone, or has sent something that is not JSON. */
bool channel_is_closed(const Channel *channel);

/* The socket, for polling. */
int channel_fd(const Channel *channel);
