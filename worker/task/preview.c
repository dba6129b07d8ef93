/* A preview: the first steps of a run, on its first few rows, in one transaction that is never committed. */
#include "common/db/sql.h"
#include "common/protocol/accumulator.h"
#include "worker/load/core/schema.h"
#include "worker/load/staging/staging.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/transform/convert.h"
#include "worker/load/transform/select_rows.h"
#include "worker/task/preview.sql.h"
#include "worker/task/task_internal.h"

enum { MAX_BATCHES = 50 };

/* Adds to `order` what merging would have. */
static bool read_sample(Task *task, const TargetSession *load, json_t *order, json_t *batches, int64_t *count,
                        GError **error)
{
    json_auto_t *merged = json_object();
    json_auto_t *results = json_array();
    int64_t limit = json_int(order, "limit");
    for (size_t i = 0; i < MIN(json_array_size(batches), MAX_BATCHES) && *count < limit; i++) {
        json_int_t batch = (json_int_t)i + 1;
        json_object_update_new(
            order, json_pack("{sO sI si}", "spec", json_array_get(batches, i), "batch", batch, "attempt", 1));
        json_auto_t *result = task_read_in(task, load, limit - *count, error);
        if (!result)
            return false;
        *count += json_int(result, "rows");
        accumulator_merge(merged, json_get(result, "accumulator"));
        json_array_append_new(results, json_pack("[I i O I i]", batch, 1, json_get(result, "rows"), batch, 1));
        json_array_extend(batches, json_get(result, "added"));
        json_array_append(batches, json_get(result, "remainder"));
    }
    return json_object_update_new(order, json_pack("{sO sO* sO*}", "results", results, "columns",
                                                   json_get(merged, "columns"), "flags", json_get(merged, "flags"))) ==
           0;
}

static json_t *select_rows(const Rows *rows, GError **error)
{
    if (!rows->columns)
        return json_pack("{s[] s[] s[]}", "columns", "rows", "lines");
    json_auto_t *names = columns_list_names(rows->columns);
    g_autofree char *columns = sql_quote_idents(names);
    g_autofree char *texts = sql_join_template(names, "{{name}}::text", ", ");
    g_autofree char *sql = sql_template(SQL_SELECT_PREVIEW, "texts", texts, "columns", columns, "rows", rows->relation);
    json_t *table = db_get_json(rows->load->db, sql, NULL, error);
    json_t *described = json_array();
    columns_each (column, rows->columns)
        json_array_append_new(described, json_pack("{ss ss}", "name", column->name, "type", column->type));
    json_object_set_new(table, "columns", described);
    return table;
}

static json_t *preview_route(const TargetSession *load, int64_t count, const char *faults, GError **error)
{
    g_autoptr(Rows) rows = rows_new(load, count, NULL);
    Policy policy;
    g_autoptr(Table) target = load_writes_back(load) ? NULL : target_open(load, error);
    if (*error || !policy_choose(&(Table){load}, &policy, error) || !letters_take_faults(rows, faults, error) ||
        !route_rows(rows, &policy, error) ||
        (rows->columns &&
         (!convert_for_comparison(rows, target ?: &(Table){load}, true, error) || !rows_drop_tombstones(rows, error))))
        return NULL;
    json_auto_t *table = select_rows(rows, error);
    json_t *rejected = table ? letters_describe_rejects(rows, error) : NULL;
    if (!rejected)
        return NULL;
    json_object_update_new(table, json_pack("{ss so sI}", "table", load->label, "rejected", rejected, "skipped",
                                            (json_int_t)rows->skipped));
    return g_steal_pointer(&table);
}

json_t *task_preview(Task *task, GError **error)
{
    if (json_get(task->source.settings, "tables")) {
        error_set_setting(error, "tables", "stands for several collections. Preview one that has a table");
        return NULL;
    }
    json_auto_t *order = json_copy((json_t *)task->order);
    g_autoptr(TargetSession) load = task_open_target(task, error);
    if (!load)
        return NULL;
    load->order = order;
    task->preview = load;
    if (!db_script(load->db, "BEGIN", error))
        return NULL;
    if (!schema_migrate_in_transaction(load->db, error))
        return NULL;

    json_auto_t *planned = task_plan_in(task, load, error);
    int64_t count = 0, faulty;
    const char *faults;
    if (!planned || !read_sample(task, load, order, json_get(planned, "batches"), &count, error) ||
        !staging_take_faults(load, &faults, &faulty, error))
        return NULL;
    json_auto_t *tables = json_array();
    load_each_route (load) {
        if (json_array_append_new(tables, preview_route(load, count - faulty, faults, error)) != 0) {
            error_move_setting(error, "into", json_text(load->into, "setting"));
            return NULL;
        }
    }
    return json_pack("{sI sO}", "read", (json_int_t)count, "tables", tables);
}
