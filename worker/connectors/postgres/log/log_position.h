/* Says exactly which of the source's transactions a copy has had. It is the member `log` of a checkpoint.
 *
 * Those are the transactions that committed before `lsn`, together with those that `snapshot` sees. An LSN alone would
 * not do, because a transaction becomes visible a moment after its commit is logged, and another may overtake it:
 *
 *     in the log      A commits at 100     B commits at 200     C commits at 300     the log ends at 400
 *     the snapshot    sees A               does not see B yet   sees C
 *
 * This run lands A and C, and leaves the LSN 200. The next is given B and C, and passes over C. It does no harm that B
 * lands after C, since B held the locks on its rows until it was visible, so C has changed none of them. */
#pragma once

#include "common/base/codec.h"

typedef struct {
    char *slot;
    char *lsn;
    char *snapshot; /* as the text of a pg_snapshot; NULL in a position that no run has reached yet */

    /* Names an unbroken series of positions. A table follows the log only if it has been read whole in the same era. */
    char *era;

    char *origin;  /* a hash of the server, the database and the publication, on which the LSN's meaning rests */
    char *members; /* a hash of the tables that are published, for all of which the open writers have been awaited */

    /* The oids, as text, of the tables that have had changes which no run took, as while they were paused. */
    Names *missed_tables;

    bool has_polled_tables; /* the collection has tables whose changes the slot does not show */
    bool was_quiet;         /* no table is polled, and the run that reached this position took no change from the log */
} LogPosition;

DECLARE_CODEC(LogPosition, log_position, LOG_POSITION_CODEC)

LogPosition *log_position_copy(const LogPosition *position);

/* Convert between an LSN and its text, as 16/B374D848. A text that is no LSN gives 0. The caller frees the text. */
uint64_t lsn_parse(const char *text);
char *lsn_format(uint64_t lsn);

/* A pg_snapshot, decoded. */
typedef struct {
    uint64_t first_open_xid; /* it sees every transaction before this one */
    uint64_t next_xid;       /* it sees no transaction from this one on */
    GArray *open_xids;       /* of uint64_t, in rising order: the earlier ones that it does not see */
} XidSnapshot;

/* Decodes the text xmin:xmax:list. The caller clears the result. */
XidSnapshot xid_snapshot_parse(const char *text);
void xid_snapshot_clear(XidSnapshot *snapshot);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(XidSnapshot, xid_snapshot_clear)

/* Whether the snapshot sees a transaction that has committed. The log has only the low 32 bits of its id. */
bool xid_snapshot_sees(const XidSnapshot *snapshot, uint32_t xid);
