/* A PostgreSQL session. All of Tidemark's SQL goes through here: to its own database, to sources and to targets.
 *
 * It is libpq with three things added. The settings that affect how values are written as text are pinned (db_pins.h).
 * A statement can have a deadline (db_transport.h). And every failure is given a class and a SQLSTATE (db_error.h).
 * Arguments travel as parameters, through DB_ARGS() (db_args.h). Wherever a function takes `args`, NULL means none.
 *
 * The session may be behind a pooler in transaction mode (db_pooler.h). It works the same there for a caller that keeps
 * to these rules:
 *
 *   - BEGIN is the first statement of its call. What follows a COMMIT or a ROLLBACK in one call has no pinned settings.
 *   - Inside a transaction, settings are changed with SET LOCAL.
 *   - Outside a transaction, a SET is a call of its own, with no semicolon.
 *   - Temporary tables, cursors and advisory locks end with their transaction.
 *   - No statement is of the kind that cannot run in a transaction, such as VACUUM. */
#pragma once

#include <libpq-fe.h>

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/db/db_args.h"
#include "common/db/db_transport.h"
#include "common/db/db_url.h"

typedef struct Db Db;

/* What a session is opened for. */
typedef struct {
    /* The session's application_name. */
    const char *tag;

    /* How long a statement may take. With 0 the deadline is the caller's affair, as in a slot, which is killed when its
     * task's deadline passes. */
    int timeout_ms;

    /* The session will write. If the URL has several hosts, it connects to the one that is the primary. */
    bool writes;
} DbUse;

/* Opening and closing. */

/* Connects to `url`, which is any connection string that libpq takes, and pins the settings. Fails with ERROR_PERMANENT
 * if the server is older than PostgreSQL 14. A session never reconnects: after db_is_lost(), open another. */
Db *db_open(const char *url, DbUse use, GError **error);

/* Disconnects, which rolls back any open transaction. */
void db_free(Db *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Db, db_free)

/* Whether the session can no longer be used: its connection broke or timed out, or its server has become read-only. */
bool db_is_lost(const Db *db);

/* Whether the session is behind a pooler. */
bool db_is_pooled(const Db *db);

/* Says whether this process is using another pooled session too. If so, this one may be waiting for the very server
 * session that the other one has, and its statements fail with ERROR_BUSY after a short wait rather than a long one. */
void db_set_may_wait_for_self(Db *db, bool may_wait_for_self);

/* From now until db_reset(), prepares each statement with parameters that is run more than once. They outlast that
 * reset, for a next user of the session who calls this too. See db_plans.h. */
void db_keep_plans(Db *db);

/* Has the next db_reset() drop all prepared statements. Call it before a user's SQL, which may make or drop some. */
void db_distrust_plans(Db *db);

/* Rolls back, and discards all that was set or made in the session, including its tag and its pinned settings. Only
 * what db_keep_plans() has prepared may stay. Returns false if the session is lost or in the middle of a statement, and
 * it must then be closed. */
bool db_reset(Db *db);

/* Sets the tag and pins the settings again, after db_reset() or after SQL that may have changed them. */
bool db_prepare_session(Db *db, const char *tag, GError **error);

/* Running statements. */

/* Runs one statement, and returns its result, which the caller frees. */
PGresult *db_query(Db *db, const char *sql, const DbArg *args, GError **error);

/* Runs one statement, and discards any rows that it returns. */
bool db_exec(Db *db, const char *sql, const DbArg *args, GError **error);

/* Runs one statement, and parses the first value of its first row as JSON. Returns a JSON null if that value is NULL or
 * there is no row, so a NULL pointer always means failure. The caller releases the result. */
json_t *db_get_json(Db *db, const char *sql, const DbArg *args, GError **error);

/* Runs one statement, and sets `*value` to the first value of its first row. Sets it to 0 if that value is NULL, if
 * there is no row, or if the statement fails. */
bool db_get_integer(Db *db, const char *sql, const DbArg *args, int64_t *value, GError **error);

/* Works as db_get_integer() does, for a boolean, with false in place of 0. */
bool db_get_flag(Db *db, const char *sql, const DbArg *args, bool *value, GError **error);

/* Runs several statements, which can have no parameters. Outside a transaction they take effect all or none. */
bool db_script(Db *db, const char *sql, GError **error);

/* Commits. Fails with ERROR_PERMANENT if an earlier error had spoiled the transaction, so that it was rolled back. */
bool db_commit(Db *db, GError **error);

/* Returns a result with no rows, which has the columns that a statement would return. The statement is neither run nor
 * checked for privileges. If an error points at a name in the statement, error_object_name() gives that name. */
PGresult *db_describe(Db *db, const char *sql, GError **error);

/* Works as db_describe() does, but a failure does not spoil a transaction that is open. */
PGresult *db_try_describe(Db *db, const char *sql, GError **error);

/* Copying rows. */

/* Sends data to a COPY FROM STDIN that db_exec() has started. A bad row is reported only by db_copy_finish(). */
bool db_copy_write(Db *db, const char *data, size_t size, GError **error);

/* Ends a COPY FROM STDIN, and fails if the server has refused any of its data. */
bool db_copy_finish(Db *db, GError **error);

/* Takes one message of a COPY TO STDOUT, which is one row, after any header. `data` is valid only during the call. */
typedef bool (*DbCopyReader)(void *context, const char *data, size_t size, GError **error);

/* Runs a COPY TO STDOUT, and passes each message to `reader`. Succeeds only if the server confirms that all rows were
 * sent. If `reader` fails, the COPY is left unfinished, and the session must be closed. */
bool db_copy_read(Db *db, const char *sql, DbCopyReader reader, void *context, GError **error);
