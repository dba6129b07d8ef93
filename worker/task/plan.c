#include "worker/task/plan.h"

#include "common/db/sqlstate.h"
#include "worker/load/core/type_parts.h"
#include "worker/load/mirror/mirror_plan.h"
#include "worker/load/staging/replay.h"
#include "worker/load/staging/staging_tables.h"
#include "worker/load/staging/state_list.h"
#include "worker/load/staging/type_width.h"
#include "worker/load/transform/route_key.h"
#include "worker/load/transform/transform.h"
#include "worker/task/field_filter.h"
#include "worker/task/field_plan.h"
#include "worker/task/set/set_plan.h"
#include "worker/task/verify.h"

enum { MAX_BATCHES = 100000 };

static const char KEYLESS_NOTICE[] = "There is no key, so a row that changes will be added beside its old version. "
                                     "Set key or, if that is wanted, into.mode: append.";

/* Gives the run a plan with no batches, in place of any that it had. */
static Plan *begin_plan(Task *task)
{
    plan_free(task->run->plan);
    task->run->plan = source_new_plan(&task->source);
    task->run->plan->has_merge_hook = connector_has_capability(&task->connector->spec, CAN_MERGE);
    return task->run->plan;
}

/* Has the connector fill in a new plan for the run. */
static bool split_read(Task *task, GError **error)
{
    Plan *plan = begin_plan(task);
    if (task->run->range && !plan->is_incremental)
        return fail(error, ERROR_CONFIG, "--from and --to need a collection with a watermark");
    if (task->run->range && task->run->range->column && !task->connector->ranges_by_column)
        return fail(error, ERROR_CONFIG, "--column needs a PostgreSQL source. Here a range is one of the watermark");
    if (!task->connector->read->batches(&task->source, plan, error)) {
        /* Planning may look at a sample of the rows. */
        if (error && error_is(*error, ERROR_DATA))
            field_filter_hide_quotes(task->run->collection, error);
        return false;
    }
    if (!field_plan_apply(&task->source, plan, error))
        return false;

    size_t batch_count = json_array_size(plan->batches);
    if (batch_count > MAX_BATCHES)
        return fail(error, ERROR_CONFIG, "the read has %zu batches, over the limit of %d. Make them larger",
                    batch_count, MAX_BATCHES);
    return true;
}

/* Whether an error says that the table of an earlier route is missing. An expression may read that table, which a first
 * run has yet to make. */
static bool lacks_earlier_table(const TableLoad *load, const GError *problem)
{
    if (!error_has_sqlstate(problem, SQLSTATE_UNDEFINED_TABLE))
        return false;

    list_each (const Route, route, load->collection->routes)
        if (route_index < load->index && g_strcmp0(route->table, error_object_name(problem)) == 0)
            return true;
    return false;
}

/* Finds the mistakes in a route's expressions that can be found before any row is read. */
static bool check_route(const TableLoad *load, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (transform_check(load, &problem) || lacks_earlier_table(load, problem))
        return true;

    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

/* Whether later runs will add each new version of a row beside the old one, though the user has not asked for that. It
 * is said on a complete read only, so that not every run repeats it. */
static bool will_keep_old_versions(const TableLoad *load)
{
    const RunContext *run = load->run;
    const TableState *state = load->index < run->tables->len ? run->tables->pdata[load->index] : NULL;
    bool is_mirrored = run->plan->traits.is_table && state && state->follows_deletes;
    if (!load->collection->watermark || !run_is_complete_read(run) || is_mirrored || load->route->mode != MODE_DEFAULT)
        return false;

    json_auto_t *key = route_key_find(load);
    return json_array_size(key) == 0;
}

/* Notes in the plan how the types of its staging tables are defined, so that the publish can tell whether the staged
 * values still mean what they did. */
static bool note_staged_types(const TargetSession *session, GError **error)
{
    json_auto_t *tables = json_array();
    list_each (const Staging, staging, session->stagings)
        json_array_append_new(tables, json_string(staging->table));

    json_auto_t *parts = type_parts_list(session->db, tables, error);
    if (!parts)
        return false;

    if (json_object_size(parts) > 0)
        json_replace(&session->run->plan->staged_type_parts, g_steal_pointer(&parts));
    return true;
}

/* Makes the tables that the batches of the run's plan fill, and checks the routes against them. */
static bool prepare_target(TargetSession *session, GError **error)
{
    Plan *plan = session->run->plan;
    list_each (Stream, stream, plan->streams)
        stream->width = stream->columns->len;

    if (!type_width_choose(session, error))
        return false;
    if (!staging_create(session, error))
        return false;
    if (!note_staged_types(session, error))
        return false;
    if (!state_list_create(session, error))
        return false;
    list_each (const TableLoad, load, session->loads)
        if (!check_route(load, error))
            return false;

    const TableLoad *first = target_first_load(session);
    if (first && will_keep_old_versions(first))
        json_array_append_new(plan->notices, json_string(KEYLESS_NOTICE));
    return true;
}

/* Opens the target, cuts the run's plan down if it is for a verification, and prepares the target for it. */
static bool open_and_prepare_target(Task *task, GError **error)
{
    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return false;
    if (task->run->verification && !task_fit_plan_to_pass(task, session, error))
        return false;
    return prepare_target(session, error);
}

bool task_plan_in_session(Task *task, TargetSession *session, GError **error)
{
    if (!split_read(task, error))
        return false;
    return prepare_target(session, error);
}

static bool plan_replay(Task *task, GError **error)
{
    Plan *plan = begin_plan(task);
    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return false;
    if (!replay_plan(session, plan, error))
        return false;
    return prepare_target(session, error);
}

static bool plan_verification(Task *task, GError **error)
{
    if (!split_read(task, error))
        return false;
    return open_and_prepare_target(task, error);
}

/* Plans to read everything in spite of the checkpoint, and tells the user why. */
static bool plan_complete_read(Task *task, const char *notice, GError **error)
{
    task_release_source(task);
    if (task->source.checkpoint) {
        task->source.bypassed_checkpoint = g_steal_pointer(&task->source.checkpoint);
        task->source.rereads_for_target = true;
    }
    if (!split_read(task, error))
        return false;

    task->run->plan->ignores_checkpoint = true;
    json_array_append_new(task->run->plan->notices, json_string(notice));
    return open_and_prepare_target(task, error);
}

bool task_plan_sync(Task *task, GError **error)
{
    /* The last try at publishing may have found that only a complete read will do. */
    const char *notice = mirror_find_call_for_complete_read(task->run);
    if (notice && task->source.checkpoint)
        return plan_complete_read(task, notice, error);

    if (!split_read(task, error))
        return false;
    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return false;
    if (mirror_plan_unread(session))
        return prepare_target(session, error);

    /* No report on the unread rows would show which rows have left the source. */
    g_clear_pointer(&session, target_session_free);
    return plan_complete_read(task, MIRROR_COMPLETE_READ_NOTICE, error);
}

static bool plan_by_purpose(Task *task, PlanResult *result, GError **error)
{
    if (task->run->collection->table_globs)
        return set_plan(task, result->matched_tables, error);
    if (run_is_replay(task->run))
        return plan_replay(task, error);
    if (task->run->verification)
        return plan_verification(task, error);
    return task_plan_sync(task, error);
}

json_t *task_plan(Task *task, GError **error)
{
    g_autoptr(PlanResult) result = plan_result_new();
    if (!plan_by_purpose(task, result, error))
        return NULL;

    /* The run keeps its plan, and only lends it to the result. */
    RunContext *run = task->run;
    result->staging_name = g_strdup(run->staging_name);
    result->batches = json_incref(run->plan->batches);
    result->plan = run->plan;
    json_t *encoded = plan_result_to_json(result);
    result->plan = NULL;
    return encoded;
}
