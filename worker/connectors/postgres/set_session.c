#include "worker/connectors/postgres/set_session.h"

SetSession *set_session_of(const ConnectorContext *table)
{
    return table->set ? table->set->state : NULL;
}

bool set_session_next_table(SetSession *session, GError **error)
{
    session->is_unused = false;
    db_keep_plans(session->db);
    return db_script(session->db, "ROLLBACK TO before_table", error);
}
