/* Reads the slot once, and keeps the changes that a run is to land, table by table, in a temporary file.
 *
 * The read is one statement, a COPY of pg_logical_slot_peek_binary_changes(). That costs the source about half of what
 * the replication protocol does, ends by itself, works through a pooler, and leaves the slot where it was. */
#pragma once

#include "worker/connectors/postgres/log/log_position.h"
#include "worker/connectors/postgres/log/log_table.h"
#include "worker/connectors/postgres/log/pgoutput.h"

/* Which transactions are wanted: those that `from` lacks, that commit before `bound`, and that `snapshot` sees. */
typedef struct {
    const LogPosition *from;
    const char *publication;
    const char *snapshot;
    uint64_t bound; /* the log must have been flushed this far */

    /* The run lands only the beginning of a long backlog, and nothing that follows a transaction which it leaves. */
    bool is_cut;
} LogRange;

typedef struct {
    int64_t changes_before; /* how many of the table's changes came before it */
    uint64_t commit_lsn;
    int64_t committed_at_us;
} LoggedTruncate;

/* The changes of one table. */
typedef struct {
    int64_t count;
    int64_t growth; /* the inserts, less the deletes */
    bool has_only_inserts;
    GArray *truncates;     /* of LoggedTruncate */
    GPtrArray *relations;  /* of PgoutputRelation: each form in which the table has sent changes */
    GPtrArray *partitions; /* of PgoutputRelation: likewise for its partitions */
    struct Lane *lane;
} TableChanges;

typedef struct LogChanges LogChanges;

/* Reads the changes of the followed ones among `tables`, a list of LogTable. Fails with ERROR_STALE_PLAN if the slot is
 * gone, is in use, or has moved past the start of the range. */
LogChanges *log_changes_read(Db *db, const LogRange *range, const GPtrArray *tables, GError **error);
void log_changes_free(LogChanges *changes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogChanges, log_changes_free)

/* Where the next run must start: at the first transaction that was left for it, or else at the bound. */
uint64_t log_changes_end(const LogChanges *changes);

/* Adds to `ids` the oids, as text, of the tables that have had changes and are not followed. A publication that the
 * user has made may have such tables, and one of them may join the collection later. */
void log_changes_list_others(const LogChanges *changes, Names *ids);

/* Returns NULL if the table has had no change in the range. */
const TableChanges *log_changes_of(const LogChanges *changes, const LogTable *table);

/* An insert, an update or a delete. */
typedef struct {
    PgoutputMessage message;
    unsigned relation;       /* its index in TableChanges.relations */
    uint64_t commit_lsn;     /* which is the same for all changes of one transaction */
    int64_t committed_at_us; /* since 1970 */
} LoggedChange;

typedef bool (*ChangeReader)(void *context, const LoggedChange *change, GError **error);

/* Passes a table's changes to `reader`, in the order in which they were committed. It may be repeated. */
bool table_changes_replay(const TableChanges *changes, ChangeReader reader, void *context, GError **error);
