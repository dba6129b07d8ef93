#include "worker/load/alter/shared_type.h"

#include "common/db/sql.h"
#include "worker/load/alter/shared_type.sql.h"
#include "worker/load/core/bisect.h"
#include "worker/load/table/cast.h"

/* Sets `*refusal` to the error of the first value of `incoming` that `type` does not take, if there is one. */
static bool try_type(const Rows *rows, const Column *incoming, const Column *column, const char *type, GError **refusal,
                     GError **error)
{
    Column retyped = {.type = (char *)type, .base_type = column->base_type};
    g_autofree char *value = cast_expression(incoming, &retyped);
    g_autofree char *trial = sql_template(SQL_TRY_VALUES, "value", value, "rows", rows->relation);
    return bisect_try(rows->load->db, trial, refusal, error);
}

bool shared_type_choose(const Rows *rows, const Column *column, const Column *incoming, char **type, GError **error)
{
    json_auto_t *found =
        db_get_json(rows->load->db, SQL_FIND_PLAIN_TYPE, DB_ARGS(rows->load->table, column->name), error);
    if (!found)
        return false;
    const char *plain_type = json_string_value(found);
    if (strcmp(plain_type, column->type) == 0)
        return true;

    g_autoptr(GError) refusal = NULL;
    if (!try_type(rows, incoming, column, column->type, &refusal, error))
        return false;
    g_autoptr(GError) plain_refusal = NULL;
    if (refusal && !try_type(rows, incoming, column, plain_type, &plain_refusal, error))
        return false;

    /* A row that fails in the same way with either type is simply bad, and no reason to give the type up. */
    bool is_due_to_type = refusal && !(plain_refusal && strcmp(refusal->message, plain_refusal->message) == 0);
    *type = g_strdup(is_due_to_type ? plain_type : column->type);
    return true;
}
