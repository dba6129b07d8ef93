#include "worker/task/task.h"

#include "common/base/breakpoint.h"
#include "common/base/redact.h"
#include "worker/connectors/external/catalog.h"
#include "worker/task/inspect.h"
#include "worker/task/plan.h"
#include "worker/task/preview.h"
#include "worker/task/query.h"
#include "worker/task/read.h"
#include "worker/task/set/set_inspect.h"
#include "worker/task/set/set_publish.h"
#include "worker/task/set/set_read.h"
#include "worker/task/steps.h"
#include "worker/task/verify.h"
#include "worker/task/write.h"
#include "worker/task/write_live.h"

typedef json_t *(*TaskFunction)(Task *task, GError **error);

static const TaskFunction TASK_FUNCTIONS[] = {
    [TASK_SETTLE] = task_settle,
    [TASK_PLAN] = task_plan,
    [TASK_READ] = task_read,
    [TASK_MERGE] = task_merge,
    [TASK_COMPARE] = task_compare,
    [TASK_PREPARE] = task_fill_outbox,
    [TASK_WRITE] = task_write,
    [TASK_PUBLISH] = task_publish,
    [TASK_CLEAN_UP] = task_clean_up,
    [TASK_CHECK] = task_check,
    [TASK_DESCRIBE] = task_describe,
    [TASK_DISCOVER] = task_discover,
    [TASK_PREVIEW] = task_preview,
    [TASK_DEAD_LETTERS] = task_list_dead_letters,
    [TASK_PEEK] = task_peek,
    [TASK_SUBSCRIBE] = task_subscribe,
    [TASK_QUERY] = task_query,
    [TASK_WRITE_LIVE] = task_write_live,
    [TASK_REPLICATION_SLOT] = task_review_slot,
    [TASK_SWEEP] = task_sweep,
};

/* A table set reads and publishes its tables one after the other, each with a task of its own within the set's. */
static TaskFunction find_function(const Task *task)
{
    TaskKind kind = task->request->kind;
    const Collection *collection = task->run->collection;
    bool is_table_set = collection && collection->table_globs;

    if (is_table_set && kind == TASK_READ)
        return set_read;
    if (is_table_set && kind == TASK_PUBLISH)
        return set_publish;
    if (is_table_set && kind == TASK_PREVIEW)
        return set_preview;
    return TASK_FUNCTIONS[kind];
}

Task *task_new(TaskRequest *request, const char *local_url, TaskHost host)
{
    redact_add_all(request->run->secrets);

    Task *task = g_new(Task, 1);
    *task = (Task){.request = request, .run = request->run, .host = host};
    if (local_url)
        task->local_settings = json_pack("{ss}", "url", local_url);
    task_init_source(task);
    return task;
}

void task_free(Task *task)
{
    task_release_source(task);
    json_decref(task->local_settings);
    g_free(task);
}

ConnectorContext *task_find_source(Task *task, GError **error)
{
    const Connector *connector = catalog_find(task->run->source->type, error);
    if (!connector)
        return NULL;

    task_set_connector(task, connector);
    return &task->source;
}

/* Whether the task is a step of a run in which the source's connector is at work. */
static bool reads_source(const Task *task)
{
    TaskKind kind = task->request->kind;
    return kind == TASK_PLAN || kind == TASK_READ || kind == TASK_MERGE;
}

/* Gives a summary to the error of a read, unless it has one. Almost any such error may quote rows: by a server's own
 * words, by an address that was made from a row, or by a value that does not fit a setting. */
static void summarize_read_error(const Task *task, GError **error)
{
    if (!error || error_summary(*error) || task->connector->summarizes_errors)
        return;

    const char *source = task->source.name;
    const char *setting = error_setting(*error);
    g_autofree char *summary = NULL;
    if (setting)
        summary = g_strdup_printf("the setting %s does not fit the source %s", setting, source);
    else if (error_is(*error, ERROR_AUTH))
        summary = g_strdup_printf("%s refused the credentials", source);
    else
        summary = g_strdup_printf("reading from %s did not succeed", source);
    error_set_summary(error, summary);
}

json_t *task_run(Task *task, GError **error)
{
    const RunContext *run = task->run;
    bool uses_local = connection_is_local(run->source) || connection_is_local(run->target);
    if (uses_local && !task->local_settings) {
        error_set(error, ERROR_CONFIG, "this worker has no connection local. Set TIDEMARK_DATABASE_URL for it");
        return NULL;
    }

    breakpoint(task_kind_name(task->request->kind));
    if (run->source && !task_find_source(task, error))
        return NULL;

    json_t *result = find_function(task)(task, error);
    if (!result && reads_source(task))
        summarize_read_error(task, error);
    return result;
}

bool task_hold(Task *task, GError **error)
{
    return task->connector->read->hold(&task->source, error);
}
