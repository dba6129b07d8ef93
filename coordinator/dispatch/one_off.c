#include "coordinator/dispatch/one_off.h"

#include "common/base/clock.h"
#include "common/base/json.h"

enum { MAX_WAIT_MS = 60 * 1000 };

struct OneOffTasks {
    Fleet *fleet;
    GQueue open;
};

typedef struct {
    OneOffTasks *errands;
    json_t *order;
    int timeout_ms;
    OneOffHandler handler;
    void *context;
    int64_t added_ms;
} OneOffTask;

OneOffTasks *one_off_tasks_new(Fleet *fleet)
{
    OneOffTasks *errands = g_new(OneOffTasks, 1);
    *errands = (OneOffTasks){fleet, G_QUEUE_INIT};
    return errands;
}

static void finish(OneOffTask *errand, const json_t *result, const GError *error)
{
    fleet_cancel_tasks(errand->errands->fleet, errand);
    g_queue_remove(&errand->errands->open, errand);
    errand->handler(errand->context, errand->order, result, error);
    json_decref(errand->order);
    g_free(errand);
}

void one_off_tasks_free(OneOffTasks *errands)
{
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_TRANSIENT, "the coordinator is stopping");
    while (errands->open.head)
        finish(errands->open.head->data, NULL, error);
    g_free(errands);
}

void one_off_tasks_add(OneOffTasks *errands, json_t *order, int timeout_ms, OneOffHandler handler, void *context)
{
    OneOffTask *errand = g_new(OneOffTask, 1);
    *errand = (OneOffTask){errands, order, timeout_ms, handler, context, clock_now_ms()};
    g_queue_push_tail(&errands->open, errand);
}

void one_off_tasks_cancel(OneOffTasks *errands, const void *context)
{
    for (GList *link = errands->open.head; link; link = link->next) {
        if (((OneOffTask *)link->data)->context == context) {
            finish(link->data, NULL, NULL);
            return;
        }
    }
}

static void handle_report(void *errand, const Report *report)
{
    if (report->result || report->error)
        finish(errand, report->result, report->error);
}

void one_off_tasks_serve(OneOffTasks *errands)
{
    for (GList *link = errands->open.head, *next; link; link = next) {
        next = link->next;
        OneOffTask *errand = link->data;
        if (fleet_count_tasks(errands->fleet, errand))
            continue;
        const char *connector = json_text(json_get(errand->order, "source"), "type");
        Worker *worker = fleet_find_free_worker(errands->fleet, errand->order);
        if (worker) {
            fleet_assign(errands->fleet, worker, errand->order, errand->timeout_ms, handle_report, errand);
        } else if (clock_now_ms() - errand->added_ms > MIN(errand->timeout_ms, MAX_WAIT_MS)) {
            g_autoptr(GError) error = NULL;
            error_set(&error, ERROR_TRANSIENT, "no worker with the %s connector has a free slot", connector);
            finish(errand, NULL, error);
        }
    }
}

bool one_off_tasks_are_done(const OneOffTasks *errands)
{
    return errands->open.length == 0;
}
