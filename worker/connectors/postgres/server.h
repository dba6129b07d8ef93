/* Which server a session has reached, and how long it has been running.
 *
 * Managed services refuse some of the functions that tell this, so a fact may be unknown. */
#pragma once

#include "common/db/db.h"

typedef struct {
    char *system_id;  /* made by initdb, and kept by every physical copy. NULL if unknown */
    char *timeline;   /* changes at a failover or a recovery from an archive. NULL if unknown */
    char *started;    /* when the postmaster started */
    char *recovered;  /* changes at each recovery from a crash, and never at a clean restart. NULL if unknown */
    int64_t next_xid; /* with its epoch, so it never wraps around */
    int64_t version;  /* as in server_version_num */
    bool is_standby;
} Server;

/* Call it outside a transaction, which a refused function would spoil. */
Server *server_describe(Db *db, GError **error);
void server_free(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_free)

/* {started, recovered}, newly made: what tells one uninterrupted life of one server from any other. */
json_t *server_life_to_json(const Server *server);
/* Finds out whether the session's server is still in that life. Safe inside a transaction. */
bool server_is_in_life(Db *db, const json_t *life, bool *is_same, GError **error);
