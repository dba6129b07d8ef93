#include "worker/task/set/set_read.h"

#include "worker/interface/batch.h"
#include "worker/load/settle.h"
#include "worker/load/staging/set_part.h"
#include "worker/task/plan.h"
#include "worker/task/read.h"
#include "worker/task/set/set_survey.h"

static const char OUT_OF_STEP_NOTICE[] =
    "The target is missing, empty or out of step with the checkpoint, so all rows were read.";

typedef struct {
    Task *task;
    const BatchAttempt *attempt;
    TargetSession *session;
    ReadResult *result;
    json_t *parts;          /* the encoded SetParts that have yet to be stored */
    bool waits_for_commits; /* the session's commits still wait for the disk */
} SetRead;

static void set_read_clear(SetRead *read)
{
    g_clear_pointer(&read->session, target_session_free);
    read_result_free(read->result);
    json_decref(read->parts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SetRead, set_read_clear)

static bool join_source(Task *task, GError **error)
{
    task_release_source(task);
    if (!task->connector->set)
        return true;
    return task->connector->set->join(&task->source, task->run->plan->context, error);
}

/* Each table takes several commits to stage. Only set_parts_store() then waits for the disk, for all of them. */
static bool stop_waiting_for_commits(SetRead *read, GError **error)
{
    if (!read->waits_for_commits)
        return true;

    read->waits_for_commits = false;
    return db_script(read->session->db, "SET synchronous_commit = off", error);
}

static bool store_parts(SetRead *read, GError **error)
{
    if (json_array_size(read->parts) == 0)
        return true;
    if (!set_parts_store(read->session, read->parts, error))
        return false;

    read->result->accumulator->set_parts += (int64_t)json_array_size(read->parts);
    json_array_clear(read->parts);
    return true;
}

/* Returns a new spec of the set for `spec`, a batch of the table that `part` is about. */
static json_t *wrap_spec(const SetPart *part, int64_t planned_in, json_t *spec)
{
    return set_batch_to_json(&(SetBatch){.position = part->position, .spec = spec, .planned_in = planned_in});
}

/* Reads one of a table's own batches, and notes the outcome in `part`. Whatever the coordinator must know of it goes
 * into the result of the set's batch, but for a remainder, which is returned in `*remainder`. */
static bool read_rows(SetRead *read, TableTask *table, const SetBatch *batch, SetPart *part, json_t **remainder,
                      GError **error)
{
    BatchAttempt attempt = *read->attempt;
    attempt.spec = batch->spec;
    table->request.kind = TASK_READ;
    g_autoptr(ReadResult) result = task_read_in_session(&table->task, table->session, &attempt, 0, error);
    if (!result)
        return false;

    read->result->rows += result->rows;
    read->result->accumulator->has_more |= result->accumulator->has_more;
    json_each (spec, result->added)
        json_array_append_new(read->result->added, wrap_spec(part, batch->planned_in, spec));
    if (result->remainder)
        *remainder = wrap_spec(part, batch->planned_in, result->remainder);

    part->rows = result->rows;
    part->accumulator = g_steal_pointer(&result->accumulator);
    return true;
}

/* Reads all of a table's own batches, and notes the outcome in `part`. */
static bool read_whole_table(SetRead *read, TableTask *table, SetPart *part, GError **error)
{
    table->request.kind = TASK_READ;
    g_autoptr(ReadResult) result = task_read_whole_plan(&table->task, table->session, read->attempt, error);
    if (!result)
        return false;

    read->result->rows += result->rows;
    read->result->accumulator->has_more |= result->accumulator->has_more;
    part->rows = result->rows;
    part->accumulator = g_steal_pointer(&result->accumulator);
    return true;
}

/* Does for a table what settling does for a run that stands alone. Its checkpoint is trusted only if the receipt names
 * the run that left it, and the table is intact. Sets `*is_out_of_step` if that makes the run give it up. */
static bool settle_table(const SetRead *read, const SurveyedTable *surveyed, bool *is_out_of_step, GError **error)
{
    TableTask *table = surveyed->task;
    RunContext *run = table->task.run;
    g_autoptr(Receipt) receipt = settle_tables(table->session, error);
    if (!receipt)
        return false;

    *is_out_of_step = run->checkpoint_load && !(receipt_is_for(receipt, run->checkpoint_load) && receipt->is_intact);
    if (*is_out_of_step) {
        g_clear_pointer(&run->checkpoint, json_decref);
        g_clear_pointer(&run->checkpoint_load, g_free);
    }
    if (surveyed->bypassed_load && !(receipt_is_for(receipt, surveyed->bypassed_load) && receipt->is_intact))
        g_clear_pointer(&run->bypassed_checkpoint, json_decref);

    /* A table that turns out to need a list makes the whole set plan again, which costs far more than a list does. */
    codec_free_list(&TABLE_STATE_CODEC, run->tables);
    run->tables = g_steal_pointer(&receipt->tables);
    list_each (TableState, state, run->tables)
        state->prefers_list = surveyed->has_lost_rows || run->is_replanned;

    run->staging_name = g_strdup_printf("%s_t%" G_GINT64_FORMAT "_%" G_GINT64_FORMAT, read->task->run->staging_name,
                                        surveyed->position, read->attempt->attempt);
    task_init_source(&table->task);
    table->task.source.outline = surveyed->outline;
    return true;
}

/* Settles and plans a table. Reads it too if it needs only one batch, or if no other session can join this one's
 * snapshot. Otherwise adds its batches to the run. */
static bool stage_table(SetRead *read, const SurveyedTable *surveyed, SetPart *part, GError **error)
{
    TableTask *table = surveyed->task;
    bool is_out_of_step;
    if (!stop_waiting_for_commits(read, error))
        return false;
    if (!settle_table(read, surveyed, &is_out_of_step, error))
        return false;
    if (!task_plan_sync(&table->task, error))
        return false;

    Plan *plan = table->task.run->plan;
    if (is_out_of_step)
        json_array_append_new(plan->notices, json_string(OUT_OF_STEP_NOTICE));
    target_session_follow_plan(table->session);
    part->run = table_task_save(table);

    int64_t planned_in = read->attempt->attempt;
    if (read->task->connector->set && !read->task->run->plan->needs_snapshot_holder)
        return read_whole_table(read, table, part, error);

    /* The first batch lists the table's states, from the log that only this session has read. */
    bool reads_first = read->task->connector->set && (json_array_size(plan->batches) == 1 || plan->traits.lists_states);
    json_each (spec, plan->batches)
        if (spec_index > 0 || !reads_first)
            json_array_append_new(read->result->added, wrap_spec(part, planned_in, spec));
    if (!reads_first)
        return true;

    SetBatch first_batch = {.spec = json_array_get(plan->batches, 0), .planned_in = planned_in};
    json_t *remainder = NULL;
    if (!read_rows(read, table, &first_batch, part, &remainder, error))
        return false;
    if (remainder)
        json_array_append_new(read->result->added, remainder);
    return true;
}

/* Whether the error of one table is to fail that table alone, and let the batch go on. */
static bool is_left_to_table(const SetRead *read, const GError *problem)
{
    const Collection *set = read->task->run->collection;
    if (set->landing != LAND_EACH)
        return false;
    if (error_is(problem, ERROR_TRANSIENT))
        return read->attempt->failures >= set->retries;

    return error_is(problem, ERROR_CONFIG) || error_is(problem, ERROR_DATA) || error_is(problem, ERROR_PERMANENT) ||
           error_is(problem, ERROR_STALE_PLAN);
}

/* Adds a table's part to those that are to be stored. Takes over `problem`, which is why the table could not be staged
 * or else NULL, and fails with it unless it is left to the table. */
static bool keep_part(SetRead *read, const TableTask *table, SetPart *part, GError *problem, GError **error)
{
    if (problem) {
        table_task_blame(table, &problem);
        if (!is_left_to_table(read, problem)) {
            g_propagate_error(error, problem);
            return false;
        }
        part->failure = error_to_json(problem);
        g_error_free(problem);

        /* The failure may have left either session in the middle of a statement. */
        if (!target_session_reconnect(read->session, task_target_url(read->task), error))
            return false;
        read->waits_for_commits = true;
        if (!join_source(read->task, error))
            return false;
    }

    json_array_append_new(read->parts, set_part_to_json(part));
    return true;
}

static SetPart *begin_part(const SetRead *read, int64_t position)
{
    SetPart *part = set_part_new();
    part->position = position;
    part->batch = read->attempt->number;
    part->attempt = read->attempt->attempt;
    return part;
}

static bool sync_table(SetRead *read, const SurveyedTable *surveyed, GError **error)
{
    /* An earlier table's failure may have given the set another connection. */
    TableTask *table = surveyed->task;
    table->session->db = read->session->db;
    target_session_follow_plan(table->session);

    g_autoptr(SetPart) part = begin_part(read, surveyed->position);
    part->table = set_table_copy(table->table);
    GError *problem = NULL;
    stage_table(read, surveyed, part, &problem);
    return keep_part(read, table, part, problem, error);
}

static void surveyed_table_free(void *data)
{
    SurveyedTable *table = data;
    table_task_free(table->task);
    json_decref(table->outline);
    g_free(table->bypassed_load);
    g_free(table);
}

/* Adds a SurveyedTable to `tables`, for an element of what tidemark.table_set_describe() has returned. */
static bool add_table(const SetRead *read, const json_t *described, int64_t position, GPtrArray *tables, GError **error)
{
    g_autoptr(SetTable) definition = set_table_from_json(json_get(described, "definition"), error);
    if (!definition)
        return false;
    json_auto_t *own = json_pack("{sO* sO* sO*}", "base", json_get(described, "checkpoint"), "base_load",
                                 json_get(described, "checkpoint_load"), "bypassed", json_get(described, "bypassed"));
    g_autoptr(TableTask) task = table_task_new(read->task, read->session, definition, own, error);
    if (!task)
        return false;

    if (json_flag(described, "is_paused")) {
        g_autofree char *notice = g_strdup_printf("%s is paused, and was left out.", task->task.run->collection->name);
        accumulator_add_notice(read->result->accumulator, notice);
        return true;
    }

    SurveyedTable *table = g_new(SurveyedTable, 1);
    *table = (SurveyedTable){
        .task = g_steal_pointer(&task),
        .position = position,
        .is_set_by_operator = json_flag(described, "is_set_by_operator"),
        .bypassed_load = g_strdup(json_text(described, "bypassed_load")),
    };
    g_ptr_array_add(tables, table);
    return true;
}

/* Surveys the batch's tables from the index `first` on, as many as one survey takes, and stages those that need it. */
static bool sync_tables(SetRead *read, const SetBatch *batch, size_t first, GError **error)
{
    json_t *first_names = json_array();
    for (size_t i = first; i < MIN(first + TABLES_PER_SURVEY, json_array_size(batch->tables)); i++)
        json_array_append(first_names, json_array_get(batch->tables, i));
    json_auto_t *descriptions = set_ask(read->task, "describe", json_pack("{so}", "tables", first_names), error);
    if (!descriptions)
        return false;

    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(surveyed_table_free);
    json_each (described, descriptions) {
        int64_t position = batch->position + (int64_t)(first + described_index);
        if (!json_is_null(described) && !add_table(read, described, position, tables, error))
            return false;
    }
    if (!set_survey(read->task, read->session, tables, read->result->accumulator, error))
        return false;

    list_each (const SurveyedTable, table, tables)
        if (!table->is_unchanged && !sync_table(read, table, error))
            return false;
    return store_parts(read, error);
}

/* Reads a batch that the plan of one table has added. */
static bool read_added_batch(SetRead *read, const SetBatch *batch, GError **error)
{
    g_autoptr(SetPart) planned = set_parts_find_plan(read->session, batch->position, batch->planned_in, error);
    if (!planned)
        return false;
    g_autoptr(TableTask) table = table_task_new(read->task, read->session, planned->table, planned->run, error);
    if (!table)
        return false;

    g_autoptr(SetPart) part = begin_part(read, batch->position);
    GError *problem = NULL;
    if (read_rows(read, table, batch, part, &read->result->remainder, &problem)) {
        /* The coordinator finds the chains and the groups among all batches. Those of two tables are never compared. */
        read->result->accumulator->discards_rows = part->accumulator->discards_rows;
        read->result->accumulator->overlap_group = g_strdup(part->accumulator->overlap_group);
    }

    if (!keep_part(read, table, part, problem, error))
        return false;
    return store_parts(read, error);
}

static bool read_batch(SetRead *read, const SetBatch *batch, GError **error)
{
    if (!batch->tables)
        return read_added_batch(read, batch, error);

    for (size_t first = 0; first < json_array_size(batch->tables); first += TABLES_PER_SURVEY)
        if (!sync_tables(read, batch, first, error))
            return false;

    const SetOps *hooks = read->task->connector->set;
    if (hooks && hooks->conclude)
        return hooks->conclude(&read->task->source, read->result->accumulator, error);
    return true;
}

json_t *set_read(Task *task, GError **error)
{
    g_autoptr(SetBatch) batch = set_batch_from_json(task->request->batch.spec, error);
    if (!batch)
        return NULL;

    g_auto(SetRead) read = {
        .task = task,
        .attempt = &task->request->batch,
        .session = task_open_target(task, error),
        .result = batch_new_result(),
        .parts = json_array(),
        .waits_for_commits = true,
    };
    if (!read.session)
        return NULL;
    if (!join_source(task, error))
        return NULL;
    if (!read_batch(&read, batch, error))
        return NULL;
    return read_result_to_json(read.result);
}
