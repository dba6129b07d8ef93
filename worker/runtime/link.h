/* A worker's link to one coordinator's address, whoever answers there.
 *
 * Each has its own socket, since a shared one would deal every other message to a dead peer. */
#pragma once

#include "common/protocol/wire.h"

typedef struct {
    const char *address;
    char *const *keys; /* tried in turn */
    Wire *wire;
    char *coordinator; /* who answers there; NULL after silence */
    json_t *wants;     /* the rank of its best run that is waiting for a slot, or NULL */

    size_t key;
    int64_t last_task;
    int64_t timeout_ms, heard_ms, next_beat_ms;
    bool warned;
} Link;

/* Borrows both. Fails only for an address that cannot be one. */
Link *link_new(const char *address, char *const *keys, GError **error);
void link_free(Link *link);

/* The next heartbeat, answer, or order that has not been seen before; or NULL. */
json_t *link_receive(Link *link);

/* Starts afresh, and returns true, if the coordinator has been silent for too long or has refused us. */
bool link_reset_if_dead(Link *link);

/* Whether its coordinator has been heard from lately. */
bool link_is_live(const Link *link);

/* Whether it is time for a heartbeat, which the caller then sends. link_beat_soon() brings that forward. */
bool link_take_beat(Link *link);
void link_beat_soon(Link *link);
