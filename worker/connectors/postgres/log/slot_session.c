#include "worker/connectors/postgres/log/slot_session.h"

#include "worker/db/session_apart.h"

Session *slot_session_open(const ConnectorContext *source, const Db *db)
{
    if (!source->fence.is_continuous || source->has_one_session || db_is_pooled(db))
        return NULL;

    const char *url = json_text(source->connection, "url");
    g_autoptr(Session) apart = session_acquire_apart(url, (DbUse){.tag = "tidemark"}, NULL);
    if (!apart || !fence_retag(&source->fence, "read", apart, NULL))
        return NULL;
    return g_steal_pointer(&apart);
}
