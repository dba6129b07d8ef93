/* A snapshot of the source, which a planner takes and other sessions may import. */
#pragma once

#include "common/db/db.h"

typedef struct {
    char *text;   /* as a pg_snapshot, xmin:xmax:list */
    char *id;     /* by which other sessions can import it; NULL on a standby, which exports none */
    char *holder; /* the virtual id of the transaction that took it, which must stay open for them to do so */
} SourceSnapshot;

/* Takes and exports a snapshot in the planner's transaction, and fills in `snapshot`, which the caller clears. */
bool snapshot_take(Db *db, SourceSnapshot *snapshot, GError **error);
void snapshot_clear(SourceSnapshot *snapshot);
