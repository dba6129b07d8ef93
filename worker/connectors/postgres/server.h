/* Finds out which server a session has reached, and how long that has been running.
 *
 * A checkpoint means something only on the server that it came from, and only while that server has lost none of its
 * history. definition.c and history.c judge this from the facts here. Managed services refuse some of the functions
 * that tell them, so a fact may be unknown. */
#pragma once

#include "common/db/db.h"

typedef struct {
    char *system_id;  /* made by initdb, and kept by every physical copy. NULL if unknown */
    char *timeline;   /* changes at a failover or a recovery from an archive. NULL if unknown */
    char *started;    /* when the postmaster started */
    char *recovered;  /* changes at each recovery from a crash, and never at a clean restart. NULL if unknown */
    int64_t next_xid; /* the next transaction id, with its epoch, so it never wraps around */
    int64_t version;  /* as in server_version_num */
    bool is_standby;
} Server;

/* A server's "life" is the time for which it runs without a restart or a recovery. These two members of Server tell one
 * life from any other. They are borrowed. */
typedef struct {
    const char *started;
    const char *recovered;
} ServerLife;

/* Returns the facts about the session's server, which the caller frees. Call it outside a transaction, which a refused
 * function would spoil. Fails if the database does, or if it refuses even the facts that cannot be unknown. */
Server *server_describe(Db *db, GError **error);
void server_free(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_free)

/* Returns the life that `server` was in when it was described. */
ServerLife server_life(const Server *server);

/* Returns a new object {started, recovered}. */
json_t *server_life_to_json(ServerLife life);

/* Decodes such an object, and borrows from it. For NULL, both members are NULL. */
ServerLife server_life_from_json(const json_t *json);

/* Sets `*is_in_life` to whether the session's server is still in `life`. It is safe inside a transaction. */
bool server_is_in_life(Db *db, ServerLife life, bool *is_in_life, GError **error);
