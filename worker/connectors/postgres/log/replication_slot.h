/* The logical replication slot that makes the source keep its log until a collection has landed it.
 *
 * Reading a slot never moves it. It is advanced only to the position of a committed checkpoint, so a run that fails
 * leaves all its changes for the next. Unless a comment says otherwise, call these functions outside a transaction. */
#pragma once

#include "common/base/codec.h"
#include "common/db/db.h"

typedef struct {
    char *name;
    bool exists;
    bool is_usable;      /* it is of this database and of pgoutput, and the server still has the log that it needs */
    char *confirmed_lsn; /* the server passes over all that committed before this. NULL unless it is usable */
    int64_t user_pid;    /* of the session that is using it now, or 0 */

    /* About the server. */
    char *wal_level;
    char *database_id;
    char *role;
    char *end_lsn; /* of the log */
    bool has_room; /* for one more slot */
} ReplicationSlot;

DECLARE_CODEC(ReplicationSlot, replication_slot, REPLICATION_SLOT_CODEC)

/* Describes the slot `name`, which need not exist. The server must be a primary. It is safe inside a transaction. */
ReplicationSlot *replication_slot_describe(Db *db, const char *name, GError **error);

/* As replication_slot_describe(), after a short wait for any session that uses the slot to let go of it. One that has
 * been told to end may take a moment. */
ReplicationSlot *replication_slot_await_free(Db *db, const char *name, GError **error);

/* Fails with a config error that says what to change, if the server's settings allow no such slot. */
bool replication_slot_check_server(const ReplicationSlot *slot, GError **error);

/* Makes a slot that is not usable anew. The server waits for all its open writers, and after `timeout_ms` this fails
 * with an error that names the oldest. */
bool replication_slot_create(Db *db, const ReplicationSlot *slot, int64_t timeout_ms, GError **error);

/* Moves the slot up to `lsn`, unless it is there already, or is not usable. */
bool replication_slot_advance(Db *db, const ReplicationSlot *slot, const char *lsn, GError **error);

/* Drops the slot, if it exists. */
bool replication_slot_drop(Db *db, const ReplicationSlot *slot, GError **error);
