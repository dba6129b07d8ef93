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

    int64_t held_bytes;    /* of log that the server keeps for it, from where decoding would restart */
    int64_t pending_bytes; /* of log after `confirmed_lsn` */

    /* About the server. */
    char *database_id;
    char *end_lsn;       /* of the log */
    int64_t limit_bytes; /* its max_slot_wal_keep_size; negative if it has none */
} ReplicationSlot;

DECLARE_CODEC(ReplicationSlot, replication_slot, REPLICATION_SLOT_CODEC)

/* Describes the slot `name`, which need not exist. It is safe inside a transaction. */
ReplicationSlot *replication_slot_describe(Db *db, const char *name, GError **error);

/* As replication_slot_describe(), after a short wait for any session that uses the slot to let go of it. One that has
 * been told to end may take a moment. */
ReplicationSlot *replication_slot_await_free(Db *db, const char *name, GError **error);

/* Makes a slot that is not usable anew. The server waits for all its open writers, and after `timeout_ms` this fails
 * with an error that names the oldest. */
bool replication_slot_create(Db *db, const ReplicationSlot *slot, int64_t timeout_ms, GError **error);

/* Moves the slot up to `lsn`, unless it is there already, or is not usable. */
bool replication_slot_advance(Db *db, const ReplicationSlot *slot, const char *lsn, GError **error);

/* Drops the slot, if it exists. */
bool replication_slot_drop(Db *db, const ReplicationSlot *slot, GError **error);

/* What to tell the user if `limit_bytes` is negative. */
extern const char REPLICATION_SLOT_NO_LIMIT_NOTICE[];
