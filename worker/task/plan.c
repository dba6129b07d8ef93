/* Planning: the connector splits the read, and the target gets ready for it. */
#include "common/accumulator.h"
#include "worker/load/replay.h"
#include "worker/load/staging.h"
#include "worker/load/transform.h"
#include "worker/task/state.h"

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
        {"newest_first", plan->newest_first},
        {"merges", spec_can(&task->connector->spec, "merge")},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (flags[i].is_set)
            json_object_set_new(described, flags[i].name, json_true());
    json_object_set(described, "tombstones", plan->tombstones);
    json_object_set_new(described, "place", json_string(plan->place));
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
static bool lacks_earlier_table(const Load *load, size_t index, const GError *problem)
{
    json_each (route, json_get(load->settings, "into")) {
        g_autofree char *ending = g_strconcat(json_text(route, "table"), "\" does not exist", NULL);
        if (route_index < index && strstr(problem->message, ending))
            return true;
    }
    return false;
}

static bool check_routes(Load *load, const Plan *plan, GError **error)
{
    load_each_route (load) {
        if (!transform_check(load, error) && !lacks_earlier_table(load, route_index, *error))
            return false;
        g_clear_error(error);
        json_auto_t *key = transform_find_key(load);
        if (json_get(load->settings, "watermark") && load_is_full(load) && !json_array_size(key) &&
            !json_get(load->into, "mode") && route_index == 0)
            json_array_append_new(plan->notices,
                                  json_string("There is no key, so a row that changes will be added beside its old "
                                              "version. Set key or, if that is wanted, into.mode: append."));
    }
    return true;
}

static json_t *prepare_target(const Task *task, Load *load, const Plan *plan, GError **error)
{
    json_auto_t *described = describe_plan(task, plan);
    load->plan = described;
    return staging_create(load, plan, error) && check_routes(load, plan, error)
               ? json_pack("{ss sO sO}", "load", load->name, "plan", described, "batches", plan->batches)
               : NULL;
}

json_t *task_plan_in(Task *task, Load *load, GError **error)
{
    g_auto(Plan) plan = plan_new(&task->source);
    return split_read(task, &plan, error) ? prepare_target(task, load, &plan, error) : NULL;
}

json_t *task_plan(Task *task, GError **error)
{
    g_auto(Plan) plan = plan_new(&task->source);
    bool replays = json_flag(task->source.range, "replay"),
         is_family = json_get(task->source.settings, "tables") != NULL;
    bool verifies = json_get(task->order, "verification") != NULL;
    json_auto_t *members = is_family ? task_list_members(task, error) : NULL;
    if (is_family ? !members : !replays && !split_read(task, &plan, error))
        return NULL;
    if (is_family) /* a checkpoint, so that a change which spoils its members' needs --reload */
        json_object_set_new(accumulator_state(plan.accumulator), "tables",
                            json_integer((json_int_t)json_array_size(members)));
    g_autoptr(Load) load = task_open_target(task, error);
    json_t *result = load && (!replays || replay_plan(load, &plan, error)) &&
                             (!verifies || task_fit_to_pass(task, load, &plan, error))
                         ? prepare_target(task, load, &plan, error)
                         : NULL;
    json_object_set(result, "members", members);
    return result;
}
