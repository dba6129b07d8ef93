#include "common/db/db_plans.h"

#include "common/base/clock.h"

/* These bound the memory of the server, and our own. */
enum { MAX_PREPARED = 200, MAX_SEEN = 200 };

enum { PLANS_KEPT_MS = MINUTE_MS };

struct DbPlans {
    GHashTable *prepared; /* {text: name} */
    GHashTable *seen;     /* the texts of the latest other statements */
    int64_t began_ms;
};

DbPlans *db_plans_new(void)
{
    DbPlans *plans = g_new(DbPlans, 1);
    plans->prepared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    plans->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    plans->began_ms = clock_now_ms();
    return plans;
}

void db_plans_free(DbPlans *plans)
{
    g_hash_table_unref(plans->prepared);
    g_hash_table_unref(plans->seen);
    g_free(plans);
}

bool db_plans_are_old(const DbPlans *plans)
{
    return clock_now_ms() - plans->began_ms > PLANS_KEPT_MS;
}

bool db_plans_find(DbPlans *plans, DbTransport *transport, const char *sql, const char **name, GError **error)
{
    *name = g_hash_table_lookup(plans->prepared, sql);
    if (*name || g_hash_table_size(plans->prepared) == MAX_PREPARED)
        return true;

    /* Many statements have a table's name in them, and never come again. */
    if (g_hash_table_size(plans->seen) == MAX_SEEN)
        g_hash_table_remove_all(plans->seen);
    bool is_new = g_hash_table_add(plans->seen, g_strdup(sql));
    if (is_new)
        return true;

    g_autofree char *new_name = g_strdup_printf("tidemark_%u", g_hash_table_size(plans->prepared));
    bool was_sent = PQsendPrepare(transport->connection, new_name, sql, 0, NULL);
    g_autoptr(PGresult) result = db_transport_collect(transport, was_sent, error);
    if (!result)
        return false;

    *name = new_name;
    g_hash_table_insert(plans->prepared, g_strdup(sql), g_steal_pointer(&new_name));
    return true;
}
