/* Sessions that are pooled apart from all others, for work that would spoil what those have cached.
 *
 * Decoding the log or advancing a slot makes PostgreSQL forget all that the session knows of the catalog, and the plan
 * of every prepared statement. session.c has the code. */
#pragma once

#include "common/db/db.h"

/* Works as session_acquire() does, but the session is never one that session_acquire() has had or will have. */
Db *session_acquire_apart(const char *url, DbUse use, GError **error);
