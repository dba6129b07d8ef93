#include "worker/session.h"

#include "common/clock.h"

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

Session *session_acquire(const char *url, DbUse use, GError **error)
{
    Db *db = reuse(url, use);
    if (db)
        return db;
    db = db_open(url, use, error);
    if (db)
        entries = g_list_prepend(entries, g_memdup2(&(Entry){db, g_strdup(url), use.writes}, sizeof(Entry)));
    else /* ours may be what the server has no room for */
        sessions_close_idle(0);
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
}
