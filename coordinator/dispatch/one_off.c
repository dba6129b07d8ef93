#include "coordinator/dispatch/one_off.h"

#include "common/base/clock.h"
#include "common/base/json.h"

enum { MAX_WAIT_MS = 60 * 1000 };

struct Errands {
    Fleet *fleet;
    GQueue open;
};

typedef struct {
    Errands *errands;
    json_t *order;
    int timeout_ms;
    ErrandHandler handler;
    void *context;
    int64_t added_ms;
} Errand;

Errands *errands_new(Fleet *fleet)
{
    Errands *errands = g_new(Errands, 1);
    *errands = (Errands){fleet, G_QUEUE_INIT};
    return errands;
}

static void finish(Errand *errand, const json_t *result, const GError *error)
{
    fleet_recall(errand->errands->fleet, errand);
    g_queue_remove(&errand->errands->open, errand);
    errand->handler(errand->context, errand->order, result, error);
    json_decref(errand->order);
    g_free(errand);
}

void errands_free(Errands *errands)
{
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_TRANSIENT, "the coordinator is stopping");
    while (errands->open.head)
        finish(errands->open.head->data, NULL, error);
    g_free(errands);
}

void errands_add(Errands *errands, json_t *order, int timeout_ms, ErrandHandler handler, void *context)
{
    Errand *errand = g_new(Errand, 1);
    *errand = (Errand){errands, order, timeout_ms, handler, context, clock_now_ms()};
    g_queue_push_tail(&errands->open, errand);
}

void errands_cancel(Errands *errands, const void *context)
{
    for (GList *link = errands->open.head; link; link = link->next) {
        if (((Errand *)link->data)->context == context) {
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

void errands_serve(Errands *errands)
{
    for (GList *link = errands->open.head, *next; link; link = next) {
        next = link->next;
        Errand *errand = link->data;
        if (fleet_count_tasks(errands->fleet, errand))
            continue;
        const char *connector = json_text(json_get(errand->order, "source"), "type");
        Worker *worker = fleet_find_room(errands->fleet, errand->order);
        if (worker) {
            fleet_assign(errands->fleet, worker, errand->order, errand->timeout_ms, handle_report, errand);
        } else if (clock_now_ms() - errand->added_ms > MIN(errand->timeout_ms, MAX_WAIT_MS)) {
            g_autoptr(GError) error = NULL;
            error_set(&error, ERROR_TRANSIENT, "no worker with the %s connector has a free slot", connector);
            finish(errand, NULL, error);
        }
    }
}

bool errands_are_done(const Errands *errands)
{
    return errands->open.length == 0;
}
