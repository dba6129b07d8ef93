#include "worker/task/preview.h"

#include "common/db/sql.h"
#include "worker/load/child/child_load.h"
#include "worker/load/core/schema.h"
#include "worker/load/staging/staging.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/transform/pipeline.h"
#include "worker/task/given_records.h"
#include "worker/task/plan.h"
#include "worker/task/preview.sql.h"
#include "worker/task/read.h"

/* A source whose batches are nearly empty is not searched to its end. */
enum { MAX_BATCHES = 50 };

static void add_batch_result(ReadOutcome *outcome, const BatchAttempt *batch, const ReadResult *read)
{
    BatchResult *result = codec_new(&BATCH_RESULT_CODEC);
    *result = (BatchResult){
        .batch = batch->number,
        .attempt = batch->attempt,
        .rows = read->rows,
        .chain = batch->number,
        .overlap_group = 1,
    };
    g_ptr_array_add(outcome->batches, result);
    accumulator_merge(outcome->merged, read->accumulator);
}

/* Stages batches until there are as many rows as the request asks for. Returns what a coordinator would make of them.
 */
static ReadOutcome *read_sample(Task *task, const TargetSession *session, GError **error)
{
    g_autoptr(ReadOutcome) outcome = read_outcome_new();
    outcome->merged = accumulator_new();

    /* The list of specs grows while it is gone through. */
    json_t *specs = task->run->plan->batches;
    int64_t rows_wanted = task->request->limit;
    for (size_t i = 0; i < json_array_size(specs) && i < MAX_BATCHES && rows_wanted > 0; i++) {
        BatchAttempt batch = {.number = (int64_t)i + 1, .attempt = 1, .spec = json_array_get(specs, i)};
        g_autoptr(ReadResult) read = task_read_in_session(task, session, &batch, rows_wanted, error);
        if (!read)
            return NULL;

        rows_wanted -= read->rows;
        add_batch_result(outcome, &batch, read);
        json_array_extend(specs, read->added);
        if (read->remainder)
            json_array_append(specs, read->remainder);
    }
    return g_steal_pointer(&outcome);
}

/* Returns {columns, rows, lines}: the rows once as arrays of text, and once as JSON objects. */
static json_t *describe_rows(const Rows *rows, GError **error)
{
    if (!rows->columns)
        return json_pack("{s[] s[] s[]}", "columns", "rows", "lines");

    json_auto_t *names = columns_list_names(rows->columns);
    g_autofree char *columns = sql_quote_idents(names);
    g_autofree char *texts = sql_join_template(names, "{{name}}::text", ", ");
    g_autofree char *sql = sql_template(SQL_SELECT_PREVIEW, "texts", texts, "columns", columns, "rows", rows->relation);
    json_t *description = db_get_json(rows->load->db, sql, NULL, error);
    if (!description)
        return NULL;

    json_t *typed_columns = json_array();
    columns_each (column, rows->columns)
        json_array_append_new(typed_columns, json_pack("{ss ss}", "name", column->name, "type", column->type));
    json_object_set_new(description, "columns", typed_columns);
    return description;
}

static bool preview_route(const TableLoad *load, json_t *tables, GError **error);

/* Adds to `tables` the child tables of the route, with the elements of `rows`. */
static bool preview_children(const Rows *rows, json_t *tables, GError **error)
{
    Parents parents = {
        .load = rows->load,
        .relation = rows->relation,
        .columns = rows->columns,
        .key = rows->key,
        .is_live = "true",
    };

    list_each (const Route, route, rows->load->route->children) {
        bool has_array;
        if (!child_load_find_array(&parents, route, &has_array, error))
            return false;
        if (!has_array)
            continue;

        g_autoptr(ChildLoad) child = child_load_new(&parents, route, error);
        if (!child || !child_load_stage(child, error) || !preview_route(child_load_table(child), tables, error)) {
            error_move_setting(error, "into", route->setting_path);
            return false;
        }
    }
    return true;
}

/* Adds to the result's `tables` the rows as they would land in `table`, and in its child tables. */
static bool preview_table(const Table *table, json_t *tables, GError **error)
{
    g_autoptr(PreparedRows) prepared = pipeline_run(PIPELINE_PREVIEW, table, NULL, error);
    if (!prepared)
        return false;
    Rows *rows = prepared->rows;
    if (rows->columns && !rows_drop_tombstones(rows, error))
        return false;

    json_auto_t *description = describe_rows(rows, error);
    if (!description)
        return false;
    json_t *rejected = dead_letters_describe_rejects(rows, error);
    if (!rejected)
        return false;

    json_object_set_new(description, "table", json_string(table->load->label));
    json_object_set_new(description, "rejected", rejected);
    json_object_set_new(description, "skipped", json_integer(rows->skipped));
    json_array_append(tables, description);

    if (!rows->columns)
        return true;
    return preview_children(rows, tables, error);
}

static bool preview_route(const TableLoad *load, json_t *tables, GError **error)
{
    /* A write-back has no table whose types its rows would take. */
    if (load_writes_back(load))
        return preview_table(&(Table){.load = load}, tables, error);

    g_autoptr(Table) table = table_open(load, error);
    if (!table)
        return false;
    return preview_table(table, tables, error);
}

static json_t *preview_in_session(Task *task, TargetSession *session, GError **error)
{
    if (!db_script(session->db, "BEGIN", error))
        return NULL;
    if (!schema_migrate_in_transaction(session->db, error))
        return NULL;
    if (!task_plan_in_session(task, session, error))
        return NULL;

    g_autoptr(ReadOutcome) outcome = read_sample(task, session, error);
    if (!outcome)
        return NULL;
    session->outcome = outcome;
    if (!staging_keep_winners(session, error))
        return NULL;

    json_auto_t *tables = json_array();
    list_each (const TableLoad, load, session->loads) {
        if (!preview_route(load, tables, error)) {
            load_blame_route(load, error);
            return NULL;
        }
    }
    return json_pack("{sI sO}", "read", (json_int_t)read_outcome_count_rows(outcome), "tables", tables);
}

json_t *task_preview(Task *task, GError **error)
{
    if (task->request->records)
        given_records_replace_source(task);

    /* Freeing the session rolls its transaction back. */
    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return NULL;
    session->is_preview = true;

    task->preview = session;
    json_t *result = preview_in_session(task, session, error);
    task->preview = NULL;
    return result;
}
