/* Keeps a slot's PostgreSQL sessions open between tasks, since connecting costs more than reading a small batch.
 *
 * A task acquires a session and releases it when it is done. A released session is idle, and the next task that wants
 * the same URL gets it again. A slot closes its idle sessions after a moment, so that it does not use up a server's
 * connections. The sessions belong to the process, and these functions are not thread-safe. */
#pragma once

#include "common/db/db.h"

/* How long a slot keeps an idle session. */
enum { SESSION_KEPT_MS = 1000 };

/* A Db that must be released, and not freed. It has a name of its own so that g_autoptr(Session) does that. */
typedef Db Session;

/* Returns an idle session for the same `url` and `use.writes`, under the new tag, or else opens one with db_open(). */
Session *session_acquire(const char *url, DbUse use, GError **error);

/* Rolls back the session's transaction, discards its state and its tag, and keeps it as idle. A session that is in no
 * state for that is closed. */
void session_release(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_release)

/* Closes the sessions that have been idle for at least `age_ms`. Returns whether any session is still open. */
bool session_close_idle(int age_ms);
