/* Keeps the output of a COPY in a temporary file on the worker.
 *
 * Some rows must outlast a TRUNCATE or a ROLLBACK in the target, and so cannot wait in a table there. The file has no
 * name, and is gone when the spool is freed or the process ends. */
#pragma once

#include "common/db/db.h"

typedef struct Spool Spool;

/* Runs `copy_out`, which is a COPY TO STDOUT, and returns a new spool with all of its output. Fails with the database's
 * error, or with ERROR_TRANSIENT if the file cannot be written. */
Spool *spool_fill(Db *db, const char *copy_out, GError **error);

/* Runs `copy_in`, which is a COPY FROM STDIN in the same format, and sends it the spool's rows. Fails with the
 * database's error, or with ERROR_TRANSIENT if the file cannot be read. */
bool spool_drain(Spool *spool, Db *db, const char *copy_in, GError **error);

void spool_free(Spool *spool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spool, spool_free)
