#include "worker/task/task_context.h"

#include "worker/load/core/exclusions.h"
#include "worker/load/mirror/mirror_plan.h"
#include "worker/load/table/position.h"

const char *task_target_url(const Task *task)
{
    const Connection *target = task->run->target;
    if (target && target->settings)
        return json_text(target->settings, "url");
    return json_text(task->local_settings, "url");
}

TargetSession *task_open_target(const Task *task, GError **error)
{
    if (task->set_session)
        return target_session_open_in_set(task->set_session, task->run);
    return target_session_open(task->run, &task->source.fence, task_target_url(task), error);
}

/* The seven functions below are what a connector may ask of the runner. See ConnectorContext. */

static json_t *ask(const ConnectorContext *source, json_t *request, GError **error)
{
    const Task *task = source->runner;
    json_auto_t *owned = request;
    return task->host.ask(task->host.context, owned, error);
}

static json_t *read_positions(const ConnectorContext *source, GError **error)
{
    g_autoptr(TargetSession) session = task_open_target(source->runner, error);
    if (!session)
        return NULL;
    return positions_read(session, error);
}

static json_t *read_parents(const ConnectorContext *source, const Names *columns, GError **error)
{
    g_autoptr(TargetSession) session = task_open_target(source->runner, error);
    if (!session)
        return NULL;
    return positions_read_parents(session, columns, error);
}

static json_t *read_names(const ConnectorContext *source, GError **error)
{
    const Task *task = source->runner;
    if (task->preview)
        return positions_read_names(task->preview, error);

    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return NULL;
    return positions_read_names(session, error);
}

static bool read_target_version(const ConnectorContext *source, int64_t *version, GError **error)
{
    const Task *task = source->runner;
    *version = 0;
    if (task->request->kind != TASK_PLAN)
        return true;

    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return false;
    return db_get_integer(session->db, "SHOW server_version_num", NULL, version, error);
}

static bool guard_exclusions(const ConnectorContext *source, const json_t *column_ids, GError **error)
{
    const Task *task = source->runner;
    if (!exclusions_exist(source->collection))
        return true;
    if (task->preview)
        return exclusions_check(task->preview, source->collection, column_ids, error);

    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return false;
    if (!exclusions_check(session, source->collection, column_ids, error))
        return false;

    /* A live query stores nothing. */
    if (task->request->kind != TASK_PLAN)
        return true;
    return exclusions_note(session, column_ids, error);
}

static bool note_slot(const ConnectorContext *source, const char *name, SlotStep step, GError **error)
{
    static const char *const STEP_NAMES[] = {
        [SLOT_PREPARING] = "preparing",
        [SLOT_USING] = "using",
        [SLOT_MADE] = "made",
        [SLOT_REMOVED] = "removed",
    };

    const Task *task = source->runner;
    const RunContext *run = task->run;
    json_t *request =
        json_pack("{ss sI sI sI ss ss}", "kind", "slot", "run", (json_int_t)run->id, "token", (json_int_t)run->token,
                  "version", (json_int_t)run->source_version, "name", name, "step", STEP_NAMES[step]);
    json_auto_t *answer = ask(source, request, error);
    return answer != NULL;
}

static Fence find_fence(const Task *task)
{
    if (task->set)
        return task->set->fence;

    const RunContext *run = task->run;
    const char *first_name = run->collection ? run->collection->first_name : NULL;
    Fence fence = fence_for(run->installation, first_name, run->token);
    fence.task = task->request->number;
    fence.is_continuous = run->is_continuous;
    return fence;
}

/* A table may well have a column that is called "log", which must not be taken for the version of its rows. So the
 * decoded watermark of a collection that follows the log is xmin, a name that no column can have. */
static void rename_log_watermark(const Task *task)
{
    Collection *collection = task->run->collection;
    if (collection && task->connector && task->connector->log && settings_ask_for_log(collection->settings))
        json_replace(&collection->watermark, json_pack("[s]", "xmin"));
}

void task_set_connector(Task *task, const Connector *connector)
{
    task->connector = connector;
    task->source.connector = connector;
    rename_log_watermark(task);
}

void task_init_source(Task *task)
{
    rename_log_watermark(task);

    const RunContext *run = task->run;
    ConnectorContext *source = &task->source;
    *source = (ConnectorContext){
        .connector = task->connector,
        .connection = task->local_settings,
        .set = task->set,
        .landed_checkpoint = run->landed_checkpoint,
        .range = run->range,
        .moves_checkpoint = run->id && !run->range && !run->verification,
        .state_key = "",
        .fence = find_fence(task),
        .has_one_session = run->single_session,
        .is_replanned = run->is_replanned,
        .bypassed_checkpoint = run->bypassed_checkpoint,
        .mirrors = mirror_is_every_route(run),
        .read_positions = read_positions,
        .read_parents = read_parents,
        .read_names = read_names,
        .read_target_version = read_target_version,
        .guard_exclusions = guard_exclusions,
        .note_slot = note_slot,
        .runner = task,
    };
    if (task->host.ask)
        source->ask = ask;
    if (!run_is_complete_read(run))
        source->checkpoint = run->checkpoint;

    if (run->source)
        source->name = run->source->name;
    if (run->source && run->source->settings)
        source->connection = run->source->settings;

    const Collection *collection = run->collection;
    if (collection) {
        source->collection = collection;
        source->settings = collection->settings;
        source->state_key = collection->state_key ?: "";
        source->must_be_whole = run->verification || collection_removes_missing(collection);
    }
}

void task_release_source(Task *task)
{
    if (task->source.state)
        task->source.free_state(g_steal_pointer(&task->source.state));
}
