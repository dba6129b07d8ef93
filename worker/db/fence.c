#include "worker/db/fence.h"

#include "worker/db/fence.sql.h"

/* How long a transaction behind a pooler gets to end by itself. See fence_end_older_sessions(). */
enum { POOLED_GRACE_MS = 1000 };

Fence fence_for(const char *installation, const char *first_name, int64_t token)
{
    if (!installation)
        installation = "";

    /* The scope is the start of a hash, because an application_name has room for only 63 bytes. */
    g_autofree char *owner = g_strconcat(installation, first_name, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, owner, -1);

    Fence fence = {.token = token};
    g_strlcpy(fence.scope, hash, sizeof fence.scope);
    return fence;
}

/* Returns the application_name for a session. SQL_END_OLDER_SESSIONS takes it apart again. */
static char *format_tag(const Fence *fence, const char *side)
{
    return g_strdup_printf("tidemark %s %s %" G_GINT64_FORMAT " %" G_GINT64_FORMAT, side, fence->scope, fence->token,
                           fence->task);
}

/* For a session that will be sent the same statements in run after run. */
static bool prepare_for_repeats(Db *db, DbUse use, GError **error)
{
    db_keep_plans(db);
    if (use.writes || db_is_pooled(db))
        return true;

    /* At a source, the statements with parameters look tables up in the catalog. PostgreSQL would plan most of them
     * anew each time, at ten times the cost of running them. In a target this setting would reach users' triggers. */
    return db_script(db, "SET plan_cache_mode = force_generic_plan", error);
}

Session *fence_connect(const Fence *fence, const char *side, const char *url, GError **error)
{
    g_autofree char *tag = format_tag(fence, side);
    DbUse use = {.tag = tag, .writes = strcmp(side, "load") == 0};
    g_autoptr(Session) db = session_acquire(url, use, error);
    if (!db)
        return NULL;
    if (fence->is_continuous && !prepare_for_repeats(db, use, error))
        return NULL;
    return g_steal_pointer(&db);
}

bool fence_retag(const Fence *fence, const char *side, Db *db, GError **error)
{
    g_autofree char *tag = format_tag(fence, side);
    return db_prepare_session(db, tag, error);
}

/* Ends the sessions that are older than `fence`, but spares those behind a pooler whose transaction began less than
 * POOLED_GRACE_MS ago. Sets `*spared_count` to how many it spared. */
static bool end_stuck_sessions(const Fence *fence, const char *side, Db *db, int64_t *spared_count, GError **error)
{
    const DbArg *args = DB_ARGS(side, fence->scope, fence->token, fence->task, POOLED_GRACE_MS);
    if (!db_get_integer(db, SQL_END_OLDER_SESSIONS, args, spared_count, error))
        return fail_while(error, "ending stale sessions");
    return true;
}

bool fence_end_older_sessions(const Fence *fence, const char *side, Db *db, GError **error)
{
    /* Tasks that are part of no run, such as live queries, go on side by side. */
    if (fence->token == 0)
        return true;

    int64_t spared_count;
    if (!end_stuck_sessions(fence, side, db, &spared_count, error))
        return false;
    if (spared_count == 0)
        return true;

    /* A pooled server session has our tag only during one of our transactions, and passes to another client as soon as
     * that ends. PostgreSQL cannot check a tag and end its session in one step, so we might end that other client's
     * work. A pooled transaction that has only just begun is therefore given time to end by itself, and is ended only
     * if it turns out to be stuck. */
    g_usleep(POOLED_GRACE_MS * G_TIME_SPAN_MILLISECOND);

    /* Inside a transaction, pg_stat_activity would otherwise show what it showed the first time. */
    if (!db_exec(db, "SELECT pg_stat_clear_snapshot()", NULL, error))
        return false;
    return end_stuck_sessions(fence, side, db, &spared_count, error);
}

bool fence_identify_table(Db *db, const char *table, char **identity, GError **error)
{
    *identity = NULL;
    json_auto_t *found = db_get_json(db, SQL_IDENTIFY_TABLE, DB_ARGS(table), error);
    if (!found)
        return false;

    if (json_is_string(found))
        *identity = g_strdup(json_string_value(found));
    return true;
}
