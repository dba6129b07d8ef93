/* A transaction in which every statement sees the database as of one moment.
 *
 * ODBC's own isolation levels promise no such thing, and in some databases they lock all that is read. So this uses the
 * SQL of the databases that are known to have snapshots. */
#pragma once

#include "worker/connectors/odbc/session.h"

bool odbc_snapshot_is_supported(const Odbc *odbc);

typedef enum {
    SNAPSHOT_AT_FIRST_READ, /* once the table is locked against DDL. This suits a transaction that reads one table */
    SNAPSHOT_AT_ONCE,
} SnapshotMoment;

/* Begins the transaction. A server is told to end the session if it is silent for `max_idle_ms`, so that a frozen
 * reader does not block DDL for ever. */
bool odbc_snapshot_begin(Odbc *odbc, SnapshotMoment moment, int64_t max_idle_ms, GError **error);

/* Fails with ERROR_TRANSIENT if the snapshot has been lost since it began. */
bool odbc_snapshot_check(Odbc *odbc, GError **error);

/* Checks the snapshot, and ends its transaction. */
bool odbc_snapshot_end(Odbc *odbc, GError **error);
