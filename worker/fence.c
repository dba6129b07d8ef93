#include "worker/fence.h"

#include "worker/fence.sql.h"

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

bool fence_end_older_sessions(const Fence *fence, const char *side, Db *db, GError **error)
{
    if (!fence->token) /* tasks of no run, such as live queries, go on side by side */
        return true;
    return db_exec(db, SQL_END_OLDER_SESSIONS, DB_ARGS(side, fence->scope, fence->token, fence->task), error) ||
           fail_while(error, "ending stale sessions");
}

bool fence_identify_table(Db *db, const char *table, char **identity, GError **error)
{
    json_auto_t *found = db_get_json(db, SQL_IDENTIFY_TABLE, DB_ARGS(table), error);
    *identity = g_strdup(json_string_value(found));
    return found != NULL;
}
