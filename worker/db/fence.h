/* Where a task stands among all the tasks of its collection, and its database sessions with it.
 *
 * A frozen worker keeps its sessions, and they keep their locks, and no timeout frees a COPY. So each
 * session carries its fence in application_name, and a task may end any session that is older than
 * itself. A stale task that wakes up can then end only those that are staler still. */
#pragma once

#include "worker/db/session.h"

enum { FENCE_SCOPE_LENGTH = 12 };

typedef struct {
    char scope[FENCE_SCOPE_LENGTH + 1]; /* stands for the installation and the collection */
    int64_t token;                      /* the lease's */
    int64_t task;                       /* grows with each order of the lease's holder */
} Fence;

Fence fence_from_order(const json_t *order);

/* One that stands before every task of `token`. */
Fence fence_for(const char *installation, const char *first_name, int64_t token);

/* Opens a tagged session. `side` is "read" or "load": a source and a target may be one database. */
Session *fence_connect(const Fence *fence, const char *side, const char *url, GError **error);
/* Puts back its tag and its pinned settings. */
bool fence_retag(const Fence *fence, const char *side, Db *db, GError **error);
bool fence_end_older_sessions(const Fence *fence, const char *side, Db *db, GError **error);

/* Sets `*identity` to text that is the same only for the same table of the same running server,
 * however it was reached, or to NULL if there is no such table. `table` is quoted. */
bool fence_identify_table(Db *db, const char *table, char **identity, GError **error);
