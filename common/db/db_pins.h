/* The settings that Tidemark pins in every PostgreSQL session, and the SQL that pins them.
 *
 * How values are written and read as text must not depend on the settings of a server, a database or a role. Nor may
 * those settings cut a read short, hide rows, or take back a commit that we have acted on.
 *
 * On a direct connection the settings are pinned once, for the session. Behind a pooler each transaction may get
 * another server session, which other clients use before and after us, so they are pinned again in each transaction
 * and end with it. Only db.c and db_pooler.c use this. The caller frees each result. */
#pragma once

#include <stdbool.h>

/* Follows the tag in application_name when the server session is only on loan from a pooler. worker/db/fence.sql looks
 * for it. */
#define DB_POOLED_TAG_SUFFIX " pooled"

/* What a connection has found out about its server. */
typedef struct {
    int version;               /* as 150004 */
    int announced_pid;         /* the process id that the connection was given at login */
    bool refuses_client_check; /* the server cannot watch for a lost client, as on Windows */
    bool is_pooled;            /* the announced process is not the one that runs our statements */

    /* These three are known only behind a pooler. */
    bool url_sets_search_path;   /* a pooler that accepts search_path in the URL applies it by itself */
    bool must_be_writable;       /* the session writes, and its role is not read-only by default */
    char synchronous_commit[16]; /* the role's default, but never "off" */
} DbServer;

/* Returns one statement that is safe to send before we know what is at the other end. On a direct connection it pins
 * the settings for the session, and behind a pooler only for the present transaction. The first value of its result
 * says whether there is a pooler. With `is_in_transaction`, the caller's own limit on idling is left as it is. */
char *db_pins_for_session(const DbServer *server, const char *tag, bool is_in_transaction);

/* Returns the statements to send ahead of each BEGIN behind a pooler, in the same query. They also undo what other
 * clients may have set. None of them takes a snapshot, so the transaction can still choose its isolation level and
 * import a snapshot. */
char *db_pins_for_transaction(const DbServer *server, const char *tag);
