/* A slot's database sessions, which outlast a task by a moment, since connecting costs more than a small batch. */
#pragma once

#include "common/db/db.h"

enum { SESSION_KEPT_MS = 1000 };

typedef Db Session;

/* As db_open(), but it may be one that an earlier task has released. */
Session *session_acquire(const char *url, DbUse use, GError **error);
/* Ends its transaction, forgets its state and its tag, and keeps it. */
void session_release(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_release)

/* Closes those that have been unused for `age_ms`, and says whether any is left. */
bool sessions_close_idle(int age_ms);
