#include "worker/load/history/state_types.h"

#include "common/db/sql.h"
#include "worker/load/history/state_types.sql.h"
#include "worker/load/table/cast.h"

/* `logged` is an element of what SQL_LIST_TYPES returns. */
static bool respell_column(const StateRows *states, const json_t *logged, GError **error)
{
    int64_t place = json_int(logged, "place");
    const Column *staged = states->staged->pdata[place - 1];
    const char *old_type = json_text(logged, "name");

    /* A masked value is no longer of the old type. */
    if (strcmp(old_type, staged->base_type) == 0 || json_get(states->load->stream->masked_types, staged->name))
        return true;

    const char *by_way_of = cast_widens_real(old_type, staged->type) ? staged->type : "text";
    g_autofree char *place_text = g_strdup_printf("%" G_GINT64_FORMAT, place);
    return table_exec(states->load, NULL, error, SQL_RESPELL_VALUES, "list", states->list, "field", staged->value,
                      "old_type", old_type, "by_way_of", by_way_of, "place", place_text, "id", json_text(logged, "id"));
}

bool state_types_respell(const StateRows *states, GError **error)
{
    /* A change of type always leads to a complete read. */
    const TableLoad *load = states->load;
    if (!run_is_complete_read(load->run))
        return true;

    g_autofree char *sql = sql_template(SQL_LIST_TYPES, "list", states->list);
    json_auto_t *types = db_get_json(load->db, sql, NULL, error);
    if (!types)
        return false;

    json_each (logged, types)
        if (!respell_column(states, logged, error))
            return false;
    return true;
}
