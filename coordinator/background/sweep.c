#include "coordinator/background/sweep.h"

#include "common/base/log.h"
#include "coordinator/background/sweep.sql.h"

enum { SWEEP_TIMEOUT_MS = 10 * 60 * 1000 };

json_t *sweep_list_targets(Store *store, GError **error)
{
    return store_get_json(store, SQL_LIST_TARGETS, NULL, error);
}

static void log_failure(const char *target, const GError *error)
{
    log_warn("could not look for orphaned staging in %s: %s", target, error->message);
}

/* The OneOffHandler of a sweep's task. */
static void log_outcome(void *unused, const TaskRequest *request, const TaskResult *result, const GError *error)
{
    const char *target = request->run->source->name;
    if (error)
        log_failure(target, error);
    else if (result && result->sweep->dropped)
        log_info("dropped %" G_GINT64_FORMAT " orphaned staging tables in %s", result->sweep->dropped, target);
}

/* Returns the request to sweep one connection, which is still sealed. The task has that connection as its source. */
static TaskRequest *make_request(Store *store, json_t *target, GError **error)
{
    /* Of the terms, `installation` and `token` belong to the task's context, and `keep` to the request itself. */
    json_auto_t *terms = store_get_json(store, "SELECT tidemark.history_sweep_terms()", NULL, error);
    if (!terms)
        return NULL;
    json_object_set(terms, "source", target);
    RunContext *run = store_open_run_context(store, terms, error);
    if (!run)
        return NULL;

    TaskRequest *request = task_request_new(TASK_SWEEP, run);
    request->active = json_incref(json_get(terms, "keep"));
    return request;
}

void sweep_targets(Store *store, OneOffTasks *tasks, const json_t *targets)
{
    json_each (target, targets) {
        g_autoptr(GError) error = NULL;
        TaskRequest *request = make_request(store, target, &error);
        if (request)
            one_off_tasks_add(tasks, request, SWEEP_TIMEOUT_MS, log_outcome, NULL);
        else
            log_failure(json_text(target, "name"), error);
    }
}
