#include "worker/task/set/set_after.h"

#include "worker/load/publish.h"
#include "worker/load/publish_table.h"
#include "worker/task/set/set_after.sql.h"

static json_t *count_writes(const TargetSession *session, GError **error)
{
    return db_get_json(session->db, SQL_COUNT_WRITES, DB_ARGS(session->installation, session->first_name), error);
}

/* Notes the tables that this transaction has landed, and takes them out of `written`, a result of count_writes(). */
static bool note_landed_tables(const StagedTables *tables, const GArray *indexes, json_t *written, GError **error)
{
    size_t count = indexes ? indexes->len : json_array_size(tables->positions);
    for (size_t i = 0; i < count; i++) {
        g_autoptr(StagedTable) table =
            staged_table_open(tables, indexes ? g_array_index(indexes, size_t, i) : i, error);
        if (!table)
            return false;
        if (!publish_note_users_sql(table->task->session, error))
            return table_task_blame(table->task, error);
        json_object_del(written, table->task->session->first_name);
    }
    return true;
}

/* The table may have been looked at last when the run began. `growth`, the number of rows that `after` has added
 * less those that it has deleted, lets the count show whether someone else has deleted any since. */
static bool note_other_table(const StagedTables *tables, const char *first_name, int64_t growth, GError **error)
{
    json_auto_t *descriptions = set_ask(tables->task, "describe", json_pack("{s[s]}", "tables", first_name), error);
    if (!descriptions)
        return false;
    const json_t *described = json_array_get(descriptions, 0);
    if (!json_is_object(described))
        return true;

    g_autoptr(SetTable) definition = set_table_from_json(json_get(described, "definition"), error);
    if (!definition)
        return false;
    json_auto_t *own = json_pack("{sO*}", "base", json_get(described, "checkpoint"));
    g_autoptr(TableTask) task = table_task_new(tables->task, tables->session, definition, own, error);
    if (!task)
        return false;

    if (!publish_table_note_users_sql(target_first_load(task->session), &growth, error))
        return table_task_blame(task, error);
    return true;
}

bool set_run_after(const StagedTables *tables, const GArray *indexes, GError **error)
{
    const Names *statements = tables->task->run->collection->after_sql;
    if (!statements)
        return true;

    json_auto_t *before = count_writes(tables->session, error);
    if (!before)
        return false;
    if (!publish_run_users_sql(tables->session, statements, "after", error))
        return false;
    json_auto_t *after = count_writes(tables->session, error);
    if (!after)
        return false;
    if (!note_landed_tables(tables, indexes, after, error))
        return false;

    json_each_member (first_name, counts, after) {
        const json_t *earlier = json_get(before, first_name);
        if (json_int(counts, "writes") == json_int(earlier, "writes"))
            continue;
        if (!note_other_table(tables, first_name, json_int(counts, "growth") - json_int(earlier, "growth"), error))
            return false;
    }
    return true;
}
