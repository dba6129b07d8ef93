#include "worker/load/staging/unread.h"

#include "common/db/sql.h"

char *unread_table(const TargetSession *session)
{
    return g_strconcat("tidemark_load.", session->run->staging_name, "_unread", NULL);
}

bool unread_create(const TargetSession *session, GError **error)
{
    const Plan *plan = session->run->plan;
    g_autofree char *columns = NULL;
    if (plan->unread_detail == UNREAD_LISTED || plan->unread_detail == UNREAD_DELETED)
        columns = sql_quote_idents(plan->unread_columns);
    else if (plan->unread_detail == UNREAD_HASHED)
        columns = g_strdup("0::bigint AS " UNREAD_HASH);
    else
        return true;

    const Staging *staging = session->stagings->pdata[0];
    g_autofree char *list = unread_table(session);
    return target_exec(session, NULL, error,
                       "CREATE UNLOGGED TABLE {{list}} AS SELECT {{columns}} FROM {{staging}} WITH NO DATA", "list",
                       list, "columns", columns, "staging", staging->table);
}

ListWriter *unread_writer_new(const TargetSession *session)
{
    const Plan *plan = session->run->plan;
    size_t field_count = plan->unread_detail == UNREAD_HASHED ? 1 : json_array_size(plan->unread_columns);
    return list_writer_new(session, unread_table(session), plan_stream(plan)->format, field_count,
                           "listing the unchanged rows");
}
