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

bool set_session_read_log(const ConnectorContext *set, GError **error)
{
    SetSession *session = set->state;
    if (!session->log_plan || session->log)
        return true;

    session->log = log_join(session->db, session->log_plan, error);
    if (!session->log)
        return false;
    return log_read(session->log, set, session->db, error);
}
