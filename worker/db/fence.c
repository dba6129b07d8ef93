#include "worker/db/fence.h"

#include "worker/db/fence.sql.h"

enum { POOLED_GRACE_MS = 1000 };

Fence fence_for(const char *installation, const char *first_name, int64_t token)
{
    Fence fence = {.token = token};
    g_autofree char *owner = g_strconcat(installation ?: "", first_name, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, owner, -1);
    g_strlcpy(fence.scope, hash, sizeof fence.scope);
    return fence;
}

Fence fence_from_order(const json_t *order)
{
    Fence fence = fence_for(json_text(order, "installation"), json_text(json_get(order, "collection"), "first_name"),
                            json_int(order, "token"));
    fence.task = g_ascii_strtoll(json_text(order, "task") ?: "", NULL, 10);
    return fence;
}

static char *tag_of(const Fence *fence, const char *side)
{
    return g_strdup_printf("tidemark %s %s %" G_GINT64_FORMAT " %" G_GINT64_FORMAT, side, fence->scope, fence->token,
                           fence->task);
}

Session *fence_connect(const Fence *fence, const char *side, const char *url, GError **error)
{
    g_autofree char *tag = tag_of(fence, side);
    return session_acquire(url, (DbUse){tag, .writes = strcmp(side, "load") == 0}, error);
}

bool fence_retag(const Fence *fence, const char *side, Db *db, GError **error)
{
    g_autofree char *tag = tag_of(fence, side);
    return db_prepare_session(db, tag, error);
}

static bool end_stuck_sessions(const Fence *fence, const char *side, Db *db, int64_t *spared, GError **error)
{
    if (!db_get_integer(db, SQL_END_OLDER_SESSIONS,
                        DB_ARGS(side, fence->scope, fence->token, fence->task, POOLED_GRACE_MS), spared, error))
        return fail_while(error, "ending stale sessions");
    return true;
}

/* A pooled server session has our tag only during one of our transactions, and passes to another client as soon as
 * that ends. PostgreSQL cannot check a tag and end its session in one step. So a pooled transaction that has only just
 * begun is given time to end by itself, and is ended only if it turns out to be stuck. */
bool fence_end_older_sessions(const Fence *fence, const char *side, Db *db, GError **error)
{
    if (!fence->token) /* tasks of no run, such as live queries, go on side by side */
        return true;

    int64_t spared;
    if (!end_stuck_sessions(fence, side, db, &spared, error))
        return false;
    if (!spared)
        return true;

    g_usleep(POOLED_GRACE_MS * G_TIME_SPAN_MILLISECOND);

    /* Inside a transaction, pg_stat_activity would otherwise show what it showed the first time. */
    if (!db_exec(db, "SELECT pg_stat_clear_snapshot()", NULL, error))
        return false;
    return end_stuck_sessions(fence, side, db, &spared, error);
}

bool fence_identify_table(Db *db, const char *table, char **identity, GError **error)
{
    json_auto_t *found = db_get_json(db, SQL_IDENTIFY_TABLE, DB_ARGS(table), error);
    *identity = g_strdup(json_string_value(found));
    return found != NULL;
}
