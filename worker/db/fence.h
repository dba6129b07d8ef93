/* Lets a task end the database sessions that older tasks of its collection have left behind.
 *
 * A frozen worker keeps its sessions, and they keep their locks, and no timeout frees a COPY. So each session carries a
 * tag in its application_name, which says where its task stands among all the tasks of its collection:
 *
 *     tidemark SIDE SCOPE TOKEN TASK        as in    tidemark load 3fa94c01b7de 1714550400123 7
 *
 * SIDE is "read" or "load". It keeps a source's sessions apart from a target's, since the two may be one database. The
 * other three make up the Fence. A task may end any session of the same side and scope that has a lower token, or the
 * same token and a lower task number. A stale task that wakes up can thus end only sessions that are staler still. */
#pragma once

#include "worker/db/session.h"

enum { FENCE_SCOPE_LENGTH = 12 };

typedef struct {
    char scope[FENCE_SCOPE_LENGTH + 1]; /* a hash that stands for the installation and the collection */
    int64_t token;                      /* the lease's fencing token, or 0 for a task that is part of no run */
    int64_t task;                       /* grows with each task that the lease's holder sends out */
    bool is_continuous;                 /* as in RunContext. The task's sessions then keep their plans for the next */
} Fence;

/* Returns a fence that is newer than every task of a lower token, and older than every task of `token`. `first_name` is
 * the name that the collection had when it was first stored. `installation` may be NULL. */
Fence fence_for(const char *installation, const char *first_name, int64_t token);

/* Acquires a session that is tagged with the fence. `side` is "read" for a session that reads a source, or "load" for
 * one that writes. The caller releases the session. */
Session *fence_connect(const Fence *fence, const char *side, const char *url, GError **error);

/* Puts back a session's tag and its pinned settings, after a user's SQL that may have changed them. */
bool fence_retag(const Fence *fence, const char *side, Db *db, GError **error);

/* Ends the sessions in the database of `db` that belong to the same user, side and scope, and are older than `fence`.
 * It may take a second if some of them are behind a pooler. It does nothing for a fence that has no token. */
bool fence_end_older_sessions(const Fence *fence, const char *side, Db *db, GError **error);

/* Sets `*identity` to text that is the same only for the same table of the same running server, however that server was
 * reached, or to NULL if there is no such table. `table` is quoted. The caller frees the text. */
bool fence_identify_table(Db *db, const char *table, char **identity, GError **error);
