#include "worker/load/write_back/outbox_address.h"

#include "worker/load/write_back/outbox_address.sql.h"

/* Returns the value of `into.moved_to` that vouches for both the address and the place, newly allocated. */
static char *name_place(const TableLoad *load, const char *address)
{
    return g_strdup_printf("%s-%.8s", address, load->collection->write_back.destination);
}

bool outbox_address_is_same_place(const TableLoad *load, const char *address)
{
    g_autofree char *place = name_place(load, address);
    return json_text_is(load->collection->write_back.settings, "moved_to", place);
}

bool outbox_address_check_ids(const TableLoad *load, const char *address, bool has_same_key, GError **error)
{
    const WriteBack *write_back = &load->collection->write_back;
    if (!write_back->creates)
        return true;

    bool has_ids;
    if (!db_get_flag(load->db, SQL_HAS_IDS, DB_ARGS(load->session->installation, load->session->first_name), &has_ids,
                     error))
        return false;
    if (!has_ids)
        return true;

    int64_t next_generation = json_int(write_back->settings, "generation") + 1;
    if (!has_same_key)
        return fail(error, ERROR_CONFIG,
                    "the rows have another key than the one that they were created under, and would be created twice. "
                    "Send the key under its old name, with into.projection. To send every row as new, set "
                    "into.generation to %" G_GINT64_FORMAT " and run with --reload %s",
                    next_generation, load->collection->name);

    g_autofree char *place = name_place(load, address);
    return fail(error, ERROR_CONFIG,
                "the rows were created through another connection or path, and could be created twice. If that led to "
                "the same rows, set into.moved_to to %s. To send every row as new, set into.generation to "
                "%" G_GINT64_FORMAT " and run with --reload %s",
                place, next_generation, load->collection->name);
}

bool outbox_address_check(const TableLoad *load, const char *address, GError **error)
{
    const TargetSession *session = load->session;
    const WriteBack *write_back = &load->collection->write_back;

    bool has_rows_elsewhere;
    if (!db_get_flag(load->db, SQL_HAS_ROWS_ELSEWHERE, DB_ARGS(session->installation, session->first_name, address),
                     &has_rows_elsewhere, error))
        return false;

    bool has_moved =
        json_text_is(write_back->settings, "moved_to", address) || outbox_address_is_same_place(load, address);
    if (has_rows_elsewhere && !has_moved)
        return fail(error, ERROR_CONFIG,
                    "the connection %s has another address than the one that the rows were written to. If that is "
                    "another system, set into.generation to %" G_GINT64_FORMAT " and run with --reload %s, to send it "
                    "every row. If the same system has moved, set into.moved_to to %s",
                    write_back->connection, json_int(write_back->settings, "generation") + 1, load->collection->name,
                    address);

    return db_exec(load->db, SQL_NOTE_ADDRESS, DB_ARGS(session->installation, session->first_name, address), error);
}
