/* The main loop of a slot's process: carries out its supervisor's task requests, one at a time.
 *
 * pool.h describes a slot's life, and channel.h the messages that it exchanges with its supervisor. */
#pragma once

/* Serves the channel on `fd`, which is taken over. Returns when the supervisor closes the channel, or when a snapshot
 * that the slot was holding is lost. `local_url` is the connection `local`, or NULL if this worker has none. */
void slot_serve(int fd, const char *local_url);
