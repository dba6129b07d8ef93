/* The output of a COPY, kept in a temporary file on the worker, for rows that must outlast a TRUNCATE or a ROLLBACK. */
#pragma once

#include "common/db/db.h"

typedef struct Spool Spool;

/* Runs `copy_out`, a COPY TO STDOUT, and keeps all that it gives. */
Spool *spool_fill(Db *db, const char *copy_out, GError **error);
/* Runs `copy_in`, a COPY FROM STDIN, on those rows. */
bool spool_drain(Spool *spool, Db *db, const char *copy_in, GError **error);

void spool_free(Spool *spool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spool, spool_free)
