/* Planning: the connector splits the read, and the target gets ready for it. */
#include "common/db/sqlstate.h"
#include "common/protocol/accumulator.h"
#include "worker/load/mirror/mirror_plan.h"
#include "worker/load/staging/replay.h"
#include "worker/load/staging/staging.h"
#include "worker/load/staging/unread.h"
#include "worker/load/transform/transform.h"
#include "worker/task/task_internal.h"

enum { MAX_BATCHES = 100000 };

static json_t *describe_plan(const Task *task, const Plan *plan)
{
    json_t *described =
        json_pack("{sO sO sO sO sO sO si si si}", "context", plan->context, "accumulator", plan->accumulator, "notices",
                  plan->notices, "key", plan->key, "declared", plan->declared, "derived", plan->derived, "format",
                  plan->format, "width", (int)json_array_size(plan->columns), "closing", plan->closing);
    const struct {
        const char *name;
        bool is_set;
    } flags[] = {
        {"incremental", plan->incremental},
        {"restarts", plan->restarts},
        {"holds", plan->holds},
        {"backfill", plan->backfill},
        {"key_is_unique", plan->key_is_unique},
        {"overlaps", plan->overlaps},
        {"misses_moves", plan->misses_moves},
        {"repeats", plan->repeats},
        {"has_parts", plan->has_parts},
        {"may_have_misfits", plan->may_have_misfits},
        {"newest_first", plan->newest_first},
        {"is_snapshot", plan->is_snapshot},
        {"is_table", plan->is_table},
        {"may_miss_late_rows", plan->may_miss_late_rows},
        {"reads_only_changes", plan->reads_only_changes},
        {"can_hash_rows", plan->can_hash_rows},
        {"merges", connector_has_capability(&task->connector->spec, "merge")},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (flags[i].is_set)
            json_object_set_new(described, flags[i].name, json_true());
    json_object_set(described, "tombstones", plan->tombstones);
    json_object_set_new(described, "place", json_string(plan->place));
    json_object_set(described, "column_ids", plan->column_ids);

    json_auto_t *fields = json_array();
    json_each (column, plan->columns)
        json_array_append(fields, json_get(column, "name"));
    if (plan->is_table)
        json_object_set(described, "fields", fields);
    return described;
}

static bool split_read(Task *task, Plan *plan, GError **error)
{
    if (task->source.range && !plan->incremental)
        return fail(error, ERROR_CONFIG, "--from and --to need a collection with a watermark");
    return task->connector->strategy.batches(&task->source, plan, error) &&
           (json_array_size(plan->batches) <= MAX_BATCHES ||
            fail(error, ERROR_CONFIG, "the read has %zu batches, over the limit of %d. Make them larger",
                 json_array_size(plan->batches), MAX_BATCHES));
}

/* An expression may read the table of an earlier route, which a first run has yet to make. */
static bool lacks_earlier_table(const TargetSession *load, size_t index, const GError *problem)
{
    if (!error_has_sqlstate(problem, SQLSTATE_UNDEFINED_TABLE) || !error_object_name(problem))
        return false;

    json_each (route, json_get(load->settings, "into"))
        if (route_index < index && json_text_is(route, "table", error_object_name(problem)))
            return true;
    return false;
}

static bool check_routes(TargetSession *load, const Plan *plan, GError **error)
{
    load_each_route (load) {
        if (!transform_check(load, error) && !lacks_earlier_table(load, route_index, *error))
            return false;
        g_clear_error(error);
        json_auto_t *key = transform_find_key(load);
        bool is_mirrored = plan->is_table && mirror_is_every_route(load->order);
        if (json_get(load->settings, "watermark") && run_is_complete_read(load) && !json_array_size(key) &&
            !is_mirrored && !json_get(load->into, "mode") && route_index == 0)
            json_array_append_new(plan->notices,
                                  json_string("There is no key, so a row that changes will be added beside its old "
                                              "version. Set key or, if that is wanted, into.mode: append."));
    }
    return true;
}

/* Makes the tables that the batches fill. `described` is the plan as the coordinator is to store it. */
static json_t *prepare_target(TargetSession *load, const Plan *plan, json_t *described, GError **error)
{
    load->plan = described;
    if (!staging_create(load, plan, error))
        return NULL;
    if (!unread_create(load, error))
        return NULL;
    if (!check_routes(load, plan, error))
        return NULL;
    return json_pack("{ss sO sO}", "load", load->name, "plan", described, "batches", plan->batches);
}

/* Finishes a plan that asks nothing about unread rows. */
static json_t *finish_plan(const Task *task, TargetSession *load, const Plan *plan, GError **error)
{
    json_auto_t *described = describe_plan(task, plan);
    return prepare_target(load, plan, described, error);
}

json_t *task_plan_in(Task *task, TargetSession *load, GError **error)
{
    g_auto(Plan) plan = plan_new(&task->source);
    return split_read(task, &plan, error) ? finish_plan(task, load, &plan, error) : NULL;
}

/* A collection with `tables` reads nothing itself, and has its plan list its members. */
static json_t *plan_members(Task *task, GError **error)
{
    json_auto_t *members = task_list_members(task, error);
    if (!members)
        return NULL;

    /* It has a checkpoint, so that a change which spoils its members' needs --reload. */
    g_auto(Plan) plan = plan_new(&task->source);
    json_object_set_new(accumulator_state(plan.accumulator), "tables",
                        json_integer((json_int_t)json_array_size(members)));

    g_autoptr(TargetSession) load = task_open_target(task, error);
    if (!load)
        return NULL;
    if (json_get(task->order, "verification") && !task_fit_to_pass(task, load, &plan, error))
        return NULL;
    json_t *result = finish_plan(task, load, &plan, error);
    json_object_set(result, "members", members);
    return result;
}

static json_t *plan_replay(Task *task, GError **error)
{
    g_auto(Plan) plan = plan_new(&task->source);
    g_autoptr(TargetSession) load = task_open_target(task, error);
    if (!load || !replay_plan(load, &plan, error))
        return NULL;
    return finish_plan(task, load, &plan, error);
}

static json_t *plan_verification(Task *task, GError **error)
{
    g_auto(Plan) plan = plan_new(&task->source);
    if (!split_read(task, &plan, error))
        return NULL;

    g_autoptr(TargetSession) load = task_open_target(task, error);
    if (!load || !task_fit_to_pass(task, load, &plan, error))
        return NULL;
    return finish_plan(task, load, &plan, error);
}

/* Plans to read everything in spite of the checkpoint, and tells the user why. */
static json_t *plan_complete_read(Task *task, const char *notice, GError **error)
{
    task_release_source(task);
    task->source.checkpoint = NULL;
    g_auto(Plan) plan = plan_new(&task->source);
    if (!split_read(task, &plan, error))
        return NULL;
    plan.restarts = true;
    json_array_append_new(plan.notices, json_string(notice));

    g_autoptr(TargetSession) load = task_open_target(task, error);
    return load ? finish_plan(task, load, &plan, error) : NULL;
}

static json_t *plan_sync(Task *task, GError **error)
{
    const char *notice = mirror_find_call_for_complete_read(task->order);
    if (notice && task->source.checkpoint)
        return plan_complete_read(task, notice, error);

    g_auto(Plan) plan = plan_new(&task->source);
    if (!split_read(task, &plan, error))
        return NULL;
    g_autoptr(TargetSession) load = task_open_target(task, error);
    if (!load)
        return NULL;

    json_auto_t *described = describe_plan(task, &plan);
    load->plan = described;
    if (mirror_plan_unread(load, described))
        return prepare_target(load, &plan, described, error);

    g_clear_pointer(&load, load_free);
    return plan_complete_read(task, MIRROR_COMPLETE_READ_NOTICE, error);
}

json_t *task_plan(Task *task, GError **error)
{
    if (json_get(task->source.settings, "tables"))
        return plan_members(task, error);
    if (json_flag(task->source.range, "replay"))
        return plan_replay(task, error);
    if (json_get(task->order, "verification"))
        return plan_verification(task, error);
    return plan_sync(task, error);
}
