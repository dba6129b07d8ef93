/* The session in which a batch of a table set plans and reads its tables, one after the other.
 *
 * The set's planner exports a snapshot and holds it, but locks no table, so a set never makes a migration wait for more
 * than the tables that are being read. Each table is locked when its turn comes, and let go when the next begins. One
 * that has been rewritten or replaced since the snapshot makes the run plan again, as snapshot.h says. */
#pragma once

#include "worker/connectors/postgres/log/log.h"
#include "worker/connectors/postgres/server.h"
#include "worker/connectors/postgres/source_snapshot.h"
#include "worker/interface/connector.h"

typedef struct {
    Session *db; /* in a transaction that has the set's snapshot */
    Server *server;
    SourceSnapshot snapshot;

    const json_t
        *mark;      /* that the set has left in this life of the server, for all its tables; or NULL. See history.h */
    json_t *open;   /* the transactions that the snapshot may have missed, from watermark_scan_list_missed() */
    bool is_unused; /* no table has been touched in it yet */

    const json_t *log_plan; /* an encoded LogPlan, if the set follows the log; else NULL */
    Log *log;               /* NULL until set_session_read_log() has read it */
} SetSession;

/* The session of the set that a table is being synced in, or NULL if the table runs alone. */
SetSession *set_session_of(const ConnectorContext *table);

/* Lets go of the last table, and makes the transaction ready for the next, even after an error. */
bool set_session_next_table(SetSession *session, GError **error);

/* Sets SetSession.log, if the set follows the log and that has not been read yet. A batch that only reads a part of one
 * table never needs it. */
bool set_session_read_log(const ConnectorContext *set, GError **error);
