#include "worker/task/set/nested_copies.h"

#include "worker/task/set/nested_copies.sql.h"

bool nested_copies_refuse(const StagedTables *tables, GError **error)
{
    const TargetSession *session = tables->session;
    bool has_parents = false;
    if (json_array_size(tables->positions) > 0 &&
        !db_get_flag(session->db, SQL_ANY_PARENT, DB_NO_ARGS, &has_parents, error))
        return false;
    if (!has_parents)
        return true;

    json_auto_t *names = staged_tables_name_targets(tables, error);
    if (!names)
        return false;
    const DbArg *args = DB_ARGS(session->installation, session->first_name, names);
    json_auto_t *nested = db_get_json(session->db, SQL_FIND_NESTED, args, error);
    if (!nested)
        return false;
    if (json_is_null(nested))
        return true;

    return fail(error, ERROR_CONFIG,
                "the target's table %s is a part of %s, but each is to be a copy by itself, so rows would be doubled "
                "or lost. Run this in the target: %s",
                json_text(nested, "inner"), json_text(nested, "outer"), json_text(nested, "remedy"));
}
