#include "worker/db/session.h"

#include "common/base/clock.h"
#include "worker/db/session_apart.h"

typedef struct {
    Db *db;
    char *url;
    bool writes;
    bool is_apart;
    bool is_idle;
    int64_t idle_since_ms;
} OpenSession;

/* Every OpenSession of this process, whether it is in use or idle, with the newest first. */
static GList *open_sessions;

/* Disconnects a session, removes it from `open_sessions`, and frees it. */
static void close_session(OpenSession *session)
{
    open_sessions = g_list_remove(open_sessions, session);
    db_free(session->db);
    g_free(session->url);
    g_free(session);
}

bool session_close_idle(int age_ms)
{
    GList *link = open_sessions;
    while (link) {
        /* Closing a session frees its link, so the loop moves on first. */
        OpenSession *session = link->data;
        link = link->next;

        if (session->is_idle && clock_now_ms() - session->idle_since_ms >= age_ms)
            close_session(session);
    }
    return open_sessions != NULL;
}

static OpenSession *find_idle_session(const char *url, bool writes, bool is_apart)
{
    for (GList *link = open_sessions; link; link = link->next) {
        OpenSession *session = link->data;
        bool is_of_kind = session->writes == writes && session->is_apart == is_apart;
        if (session->is_idle && is_of_kind && strcmp(session->url, url) == 0)
            return session;
    }
    return NULL;
}

/* Returns the entry for a Db, which must have come from session_acquire(). */
static OpenSession *find_session_of(const Db *db)
{
    for (GList *link = open_sessions; link; link = link->next) {
        OpenSession *session = link->data;
        if (session->db == db)
            return session;
    }
    g_assert_not_reached();
}

/* Takes an idle session into use. Returns NULL if there is none that still works. */
static Db *reuse_idle_session(const char *url, DbUse use, bool is_apart)
{
    OpenSession *session = find_idle_session(url, use.writes, is_apart);
    if (!session)
        return NULL;

    /* The server may have ended the session while it was idle. That is no error, because the caller opens another. */
    if (!db_prepare_session(session->db, use.tag, NULL)) {
        close_session(session);
        return NULL;
    }

    session->is_idle = false;
    return session->db;
}

static Db *open_new_session(const char *url, DbUse use, bool is_apart, GError **error)
{
    Db *db = db_open(url, use, error);
    if (!db) {
        /* Our own idle sessions may be what leaves the server no room. */
        session_close_idle(0);
        return NULL;
    }

    OpenSession *session = g_new(OpenSession, 1);
    *session = (OpenSession){.db = db, .url = g_strdup(url), .writes = use.writes, .is_apart = is_apart};
    open_sessions = g_list_prepend(open_sessions, session);
    return db;
}

/* Tells every session whether this process is using more than one pooled session. A task with two may need both from
 * one pool, and must not wait long for the second while it holds the first. */
static void update_may_wait_for_self(void)
{
    int pooled_in_use = 0;
    for (GList *link = open_sessions; link; link = link->next) {
        const OpenSession *session = link->data;
        if (!session->is_idle && db_is_pooled(session->db))
            pooled_in_use++;
    }

    for (GList *link = open_sessions; link; link = link->next) {
        const OpenSession *session = link->data;
        db_set_may_wait_for_self(session->db, pooled_in_use > 1);
    }
}

static Session *acquire(const char *url, DbUse use, bool is_apart, GError **error)
{
    Db *db = reuse_idle_session(url, use, is_apart);
    if (!db)
        db = open_new_session(url, use, is_apart, error);

    update_may_wait_for_self();
    return db;
}

Session *session_acquire(const char *url, DbUse use, GError **error)
{
    return acquire(url, use, false, error);
}

Session *session_acquire_apart(const char *url, DbUse use, GError **error)
{
    return acquire(url, use, true, error);
}

void session_release(Session *session)
{
    OpenSession *released = find_session_of(session);
    if (db_reset(released->db)) {
        released->is_idle = true;
        released->idle_since_ms = clock_now_ms();
    } else {
        close_session(released);
    }

    update_may_wait_for_self();
}
