#include "worker/db/session.h"

#include "common/base/clock.h"

typedef struct {
    Db *db;
    char *url;
    bool writes;
    int64_t released_ms; /* 0 while it is in use */
} Entry;

static GList *entries;

static void close_entry(GList *link)
{
    Entry *entry = link->data;
    db_free(entry->db);
    g_free(entry->url);
    g_free(entry);
    entries = g_list_delete_link(entries, link);
}

bool sessions_close_idle(int age_ms)
{
    for (GList *link = entries, *next; link; link = next) {
        next = link->next;
        const Entry *entry = link->data;
        if (entry->released_ms && clock_now_ms() - entry->released_ms >= age_ms)
            close_entry(link);
    }
    return entries != NULL;
}

static Db *reuse(const char *url, DbUse use)
{
    for (GList *link = entries; link; link = link->next) {
        Entry *entry = link->data;
        if (!entry->released_ms || entry->writes != use.writes || strcmp(entry->url, url) != 0)
            continue;
        entry->released_ms = 0;
        if (db_prepare_session(entry->db, use.tag, NULL))
            return entry->db;
        close_entry(link);
        break;
    }
    return NULL;
}

/* A task with two pooled sessions may need both from one pool, and must not wait long for the second. */
static void review_pooled_sessions(void)
{
    int in_use = 0;
    for (GList *link = entries; link; link = link->next) {
        const Entry *entry = link->data;
        if (!entry->released_ms && db_is_pooled(entry->db))
            in_use++;
    }

    for (GList *link = entries; link; link = link->next) {
        const Entry *entry = link->data;
        db_set_may_wait_for_self(entry->db, in_use > 1);
    }
}

static Db *open_entry(const char *url, DbUse use, GError **error)
{
    Db *db = db_open(url, use, error);
    if (!db) {
        /* Our own idle sessions may be what leaves the server no room. */
        sessions_close_idle(0);
        return NULL;
    }

    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){.db = db, .url = g_strdup(url), .writes = use.writes};
    entries = g_list_prepend(entries, entry);
    return db;
}

Session *session_acquire(const char *url, DbUse use, GError **error)
{
    Db *db = reuse(url, use);
    if (!db)
        db = open_entry(url, use, error);

    review_pooled_sessions();
    return db;
}

void session_release(Session *session)
{
    GList *link = entries;
    while (((Entry *)link->data)->db != session)
        link = link->next;

    if (db_reset(session))
        ((Entry *)link->data)->released_ms = clock_now_ms();
    else
        close_entry(link);

    review_pooled_sessions();
}
