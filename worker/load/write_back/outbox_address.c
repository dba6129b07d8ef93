#include "worker/load/write_back/outbox_address.h"

#include "worker/load/write_back/outbox_address.sql.h"

bool outbox_address_check(const TableLoad *load, const char *address, GError **error)
{
    const TargetSession *session = load->session;
    const WriteBack *write_back = &load->collection->write_back;

    bool has_rows_elsewhere;
    if (!db_get_flag(load->db, SQL_HAS_ROWS_ELSEWHERE, DB_ARGS(session->installation, session->first_name, address),
                     &has_rows_elsewhere, error))
        return false;

    if (has_rows_elsewhere && !json_text_is(write_back->settings, "moved_to", address))
        return fail(error, ERROR_CONFIG,
                    "the connection %s has another address than the one that the rows were written to. If that is "
                    "another system, set into.generation to %" G_GINT64_FORMAT " and run with --reload %s, to send it "
                    "every row. If the same system has moved, set into.moved_to to %s",
                    write_back->connection, json_int(write_back->settings, "generation") + 1, load->collection->name,
                    address);

    return db_exec(load->db, SQL_NOTE_ADDRESS, DB_ARGS(session->installation, session->first_name, address), error);
}
