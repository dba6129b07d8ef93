#include "coordinator/dispatch/one_off.h"

#include "common/base/clock.h"

enum { MAX_WAIT_FOR_SLOT_MS = 60 * 1000 };

struct OneOffTasks {
    Fleet *fleet;
    GQueue unfinished; /* of OneOffTask, waiting or in flight, oldest first */
};

typedef struct {
    OneOffTasks *tasks;
    TaskRequest *request; /* the fleet only borrows it, since it may have to be sent again */
    int timeout_ms;
    OneOffHandler handler;
    void *context;
    int64_t added_ms;
} OneOffTask;

OneOffTasks *one_off_tasks_new(Fleet *fleet)
{
    OneOffTasks *tasks = g_new(OneOffTasks, 1);
    *tasks = (OneOffTasks){.fleet = fleet, .unfinished = G_QUEUE_INIT};
    return tasks;
}

/* Kills the task if it is still in flight, calls its handler, and frees it. */
static void finish_task(OneOffTask *task, const TaskResult *result, const GError *error)
{
    fleet_cancel_tasks(task->tasks->fleet, task);
    g_queue_remove(&task->tasks->unfinished, task);

    task->handler(task->context, task->request, result, error);
    task_request_free(task->request);
    g_free(task);
}

void one_off_tasks_free(OneOffTasks *tasks)
{
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_TRANSIENT, "the coordinator is stopping");
    while (!g_queue_is_empty(&tasks->unfinished))
        finish_task(g_queue_peek_head(&tasks->unfinished), NULL, error);
    g_free(tasks);
}

void one_off_tasks_add(OneOffTasks *tasks, TaskRequest *request, int timeout_ms, OneOffHandler handler, void *context)
{
    OneOffTask *task = g_new(OneOffTask, 1);
    *task = (OneOffTask){
        .tasks = tasks,
        .request = request,
        .timeout_ms = timeout_ms,
        .handler = handler,
        .context = context,
        .added_ms = clock_now_ms(),
    };
    g_queue_push_tail(&tasks->unfinished, task);
}

void one_off_tasks_cancel(OneOffTasks *tasks, const void *context)
{
    for (GList *link = tasks->unfinished.head; link; link = link->next) {
        OneOffTask *task = link->data;
        if (task->context == context) {
            finish_task(task, NULL, NULL);
            return;
        }
    }
}

static void handle_report(void *owner, const Report *report)
{
    /* With neither a result nor an error, the worker had no slot. The task stays in the queue, and is sent again. */
    if (report->result || report->error)
        finish_task(owner, report->result, report->error);
}

/* Sends a waiting task if a worker has a free slot. Otherwise fails and frees it, if it has waited long enough. */
static void send_or_give_up(OneOffTask *task)
{
    Fleet *fleet = task->tasks->fleet;
    Worker *worker = fleet_find_free_worker(fleet, task->request->run);
    if (worker) {
        Assignment assignment = {
            .request = task->request,
            .timeout_ms = task->timeout_ms,
            .handler = handle_report,
            .owner = task,
        };
        fleet_assign(fleet, worker, &assignment);
        return;
    }

    int64_t waited_ms = clock_now_ms() - task->added_ms;
    if (waited_ms > MIN(task->timeout_ms, MAX_WAIT_FOR_SLOT_MS)) {
        g_autoptr(GError) error = NULL;
        error_set(&error, ERROR_TRANSIENT, "no worker with the %s connector has a free slot",
                  task->request->run->source->type);
        finish_task(task, NULL, error);
    }
}

void one_off_tasks_serve(OneOffTasks *tasks)
{
    GList *link = tasks->unfinished.head;
    while (link) {
        OneOffTask *task = link->data;
        link = link->next; /* now, since the task may be freed */

        bool is_in_flight = fleet_count_tasks(tasks->fleet, task) > 0;
        if (!is_in_flight)
            send_or_give_up(task);
    }
}

bool one_off_tasks_are_done(const OneOffTasks *tasks)
{
    return tasks->unfinished.length == 0;
}
