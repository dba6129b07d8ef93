/* A worker's link to one coordinator's address.
 *
 * A link belongs to the address, and not to a process: when a coordinator is restarted, another one with a new name
 * answers there. The link keeps track of who that is, when it was last heard, and when our next heartbeat is due. It
 * also filters out task requests that come twice.
 *
 * Each link has a socket of its own. ZeroMQ could connect one socket to all coordinators, but it would deal messages
 * among them in turn, and so send every other one to a peer that is dead. */
#pragma once

#include "common/protocol/wire.h"
#include "worker/runtime/message.h"

/* The supervisor reads these members, and only the functions below change them. */
typedef struct {
    const char *address;
    Wire *wire;

    /* There are several keys while the cluster key is being rotated. Each refusal moves on to the next. */
    char *const *cluster_keys; /* ends with NULL */
    size_t key_index;

    /* What we know of the coordinator that answers at the address. */
    char *coordinator;        /* its name; NULL until it is heard, and again once it has been given up */
    int64_t last_task_number; /* of the newest task request that it has sent */
    int64_t timeout_ms;       /* how long it may be silent */
    bool has_waiting_run;     /* by its last heartbeat, one of its runs is waiting for a slot */
    Rank waiting_rank;        /* of the best such run */

    int64_t heard_ms; /* when it last sent anything, or when the socket was opened */
    int64_t next_heartbeat_ms;
    bool has_logged_outage; /* the log already says that no coordinator can be reached here */
} Link;

/* Begins to connect to HOST:PORT. Borrows both arguments. Fails only for an address that is malformed. */
Link *link_new(const char *address, char *const *cluster_keys, GError **error);
void link_free(Link *link);

/* Returns the next heartbeat, answer, or task request that has not come before, for the caller to free. Returns NULL if
 * none is waiting. */
CoordinatorMessage *link_receive(Link *link);

/* If the coordinator has refused us or has been silent for its timeout, forgets it, opens a new socket, and returns
 * true. The caller must then give up the tasks that came over this link. */
bool link_reset_if_dead(Link *link);

/* Whether a coordinator has been heard here lately, and so is likely to get what we send. */
bool link_is_live(const Link *link);

/* Returns true if a heartbeat is due, and then schedules the next. The caller must send the one that is due. */
bool link_take_due_heartbeat(Link *link);

/* Brings the next heartbeat forward, because the coordinator is waiting for what it will say. */
void link_hasten_heartbeat(Link *link);
