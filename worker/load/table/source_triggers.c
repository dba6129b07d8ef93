#include "worker/load/table/source_triggers.h"

#include "worker/load/table/source_triggers.sql.h"

static bool alter_triggers(const Table *table, const char *script, GError **error)
{
    /* A table cannot be altered while checks of its deferred constraints are pending. */
    g_autofree char *sql = g_strconcat("SET CONSTRAINTS ALL IMMEDIATE; ", script, NULL);
    return db_script(table->load->db, sql, error);
}

char *source_triggers_suspend(Table *table, GError **error)
{
    /* The table of a two-way sync is an application's own, and no mere copy. */
    const TableLoad *load = table->load;
    const Names *names = load->stream->triggers;
    if (!load->route->is_of_set || load->route->two_way || !table->existed || json_array_size(names) == 0)
        return g_strdup("");

    json_auto_t *switches = db_get_json(load->db, SQL_SPELL_SWITCHES, DB_ARGS(load->table, names), error);
    if (!switches)
        return NULL;
    if (json_is_null(switches))
        return g_strdup("");

    if (!json_flag(switches, "is_owner")) {
        error_set(error, ERROR_PERMANENT,
                  "it has triggers or rules of the source (%s), which would change the copy. Drop or disable them, or "
                  "make Tidemark's role the table's owner, so that it can disable them for each load",
                  json_text(switches, "names"));
        return NULL;
    }
    if (json_flag(switches, "has_rule") && !table_lock_out_readers(table, error))
        return NULL;
    if (!alter_triggers(table, json_text(switches, "disable"), error))
        return NULL;
    return g_strdup(json_text(switches, "restore"));
}

bool source_triggers_resume(const Table *table, const char *script, GError **error)
{
    if (!*script)
        return true;
    return alter_triggers(table, script, error);
}
