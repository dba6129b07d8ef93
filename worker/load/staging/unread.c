#include "worker/load/staging/unread.h"

#include "common/db/sql.h"
#include "worker/load/staging/kept_staging.h"

char *unread_table(const TargetSession *session)
{
    return g_strconcat("tidemark_load.", staging_base_name(session->run), "_unread", NULL);
}

char *unread_spell_creation(const TargetSession *session)
{
    const Plan *plan = session->run->plan;
    g_autofree char *columns = NULL;
    if (plan->unread_detail == UNREAD_LISTED || plan->unread_detail == UNREAD_DELETED)
        columns = sql_quote_idents(plan->unread_columns);
    else if (plan->unread_detail == UNREAD_HASHED)
        columns = g_strdup("0::bigint AS " UNREAD_HASH);
    else
        return g_strdup("");

    const Staging *staging = session->stagings->pdata[0];
    g_autofree char *list = unread_table(session);
    const char *form = "UNLOGGED TABLE {{list}}";
    if (plan->kept_staging)
        form = "TABLE {{list}} " STAGING_KEPT_OPTIONS;
    g_autofree char *table = sql_template(form, "list", list);
    return g_strdup_printf("CREATE %s AS SELECT %s FROM %s WITH NO DATA", table, columns, staging->table);
}

ListWriter *unread_writer_new(const TargetSession *session)
{
    const Plan *plan = session->run->plan;
    size_t field_count = plan->unread_detail == UNREAD_HASHED ? 1 : json_array_size(plan->unread_columns);
    return list_writer_new(session, unread_table(session), plan_stream(plan)->format, field_count,
                           "listing the unchanged rows");
}
