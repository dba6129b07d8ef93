#include "worker/connectors/postgres/source_snapshot.h"

#include "worker/connectors/postgres/source_snapshot.sql.h"

bool snapshot_take(Db *db, SourceSnapshot *snapshot, GError **error)
{
    json_auto_t *taken = db_get_json(db, SQL_TAKE_SNAPSHOT, DB_NO_ARGS, error);
    if (!taken)
        return false;

    *snapshot = (SourceSnapshot){
        .text = g_strdup(json_text(taken, "text")),
        .id = g_strdup(json_text(taken, "id")),
        .holder = g_strdup(json_text(taken, "holder")),
    };
    return true;
}

void snapshot_clear(SourceSnapshot *snapshot)
{
    g_free(snapshot->text);
    g_free(snapshot->id);
    g_free(snapshot->holder);
}
