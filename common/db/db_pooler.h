/* Makes a session behind a connection pooler behave like a direct one. Only common/db/db.c uses this.
 *
 * A pooler in transaction mode, such as PgBouncer, lends us a server session only from a BEGIN to its COMMIT, and
 * lends it to other clients in between. Settings that were pinned for the session would be lost to us, and would harm
 * those clients. So behind a pooler this module opens every transaction itself, with a preamble that gives the pinned
 * settings and the tag as SET LOCAL:
 *
 *     The caller sends           The pooler gets
 *     SELECT 1                   SET LOCAL ...; BEGIN    then SELECT 1    then COMMIT
 *     BEGIN READ ONLY; LOCK t    SET LOCAL ...; BEGIN READ ONLY    then LOCK t
 *     SET x = 1                  nothing, but each later preamble also has SET LOCAL x = 1
 *
 * Nothing of ours stays in a server session, and nothing that another client left there affects us.
 *
 * The first query of a transaction is also where we wait for a server session. A full pool may be full of our own
 * transactions, each waiting for another: a snapshot for its readers, or a reader for its target. That wait therefore
 * ends in ERROR_BUSY. The task then gives up the sessions that it has, and the run tries again with fewer. */
#pragma once

#include "common/db/db_pins.h"
#include "common/db/db_transport.h"

/* How long to wait for a server session. The short wait is for when we may be the ones who keep the pool full. */
enum {
    DB_POOLER_SHORT_WAIT_MS = 1500,
    DB_POOLER_LONG_WAIT_MS = 30 * 1000,
};

/* The state of one session behind a pooler. */
typedef struct {
    DbTransport *transport; /* borrowed */
    bool writes;            /* the session was opened for writing, and not for reading a source */
    GString *preamble;      /* the statements that go ahead of each BEGIN */
    bool owes_commit;       /* the open transaction is one that this module began, for a single statement */
    bool is_reserved;       /* the open transaction is an empty one, which only keeps a server session for us */
    bool may_wait_for_self; /* see db_set_may_wait_for_self() in db.h */
} DbPooler;

/* Asks the server for the defaults that the preamble has to put back, and stores them in `server`. */
bool db_pooler_read_defaults(DbPooler *pooler, DbServer *server, GError **error);

/* Builds the preamble anew, with `tag` as the application_name. That forgets any SET that the caller has sent. Unless
 * the session writes or `is_in_transaction`, it also reserves a server session, which may fail with ERROR_BUSY. */
bool db_pooler_prepare(DbPooler *pooler, const DbServer *server, const char *tag, bool is_in_transaction,
                       GError **error);

/* Makes sure that `sql`, which the caller is about to send outside any transaction of its own, will run in one that has
 * the preamble. Returns the part of `sql` that is left to send, which may be empty, or NULL on an error. Pass the
 * result of sending it to db_pooler_after_statement(). */
const char *db_pooler_before_statement(DbPooler *pooler, const char *sql, GError **error);

/* Ends the transaction that db_pooler_before_statement() began for a single statement, if it began one, unless that
 * statement is a COPY that is still under way. Takes over the statement's `result`, which is NULL if the statement
 * failed. Returns `result`, or NULL if the commit fails. */
PGresult *db_pooler_after_statement(DbPooler *pooler, PGresult *result, GError **error);
