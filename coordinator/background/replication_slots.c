#include "coordinator/background/replication_slots.h"

#include "common/base/clock.h"
#include "common/base/log.h"

enum {
    POLL_MS = 1000,
    TASK_TIMEOUT_MS = 25 * 1000,
    CLAIM_MS = 2 * TASK_TIMEOUT_MS, /* a task may wait for a slot as long as it may run */
};

static const char *const CHOICE_NAMES[] = {[SLOTS_DUE] = "due", [SLOTS_ABANDONED] = "abandoned", [SLOTS_ALL] = "all"};

/* The tasks of one call to replication_slots_review(). It is counted by g_rc_box, and each task has a reference. */
typedef struct {
    Services *services;
    SlotReviewHandler handler;
    void *context;
    Names *dropped;
    json_t *failed;
} Review;

typedef struct {
    Review *review;
    json_t *claim; /* a row of tidemark.replication_slot_claim() */
} SlotTask;

static void finish_review(void *data)
{
    Review *review = data;
    if (review->handler)
        review->handler(review->services, review->context, review->dropped, review->failed);
    json_decref(review->dropped);
    json_decref(review->failed);
}

/* The OneOffHandler of a slot's task, whose context is the SlotTask. It frees that. */
static void store_outcome(void *context, const TaskRequest *request, const TaskResult *result, const GError *error)
{
    g_autofree SlotTask *task = context;
    Review *review = task->review;
    const char *name = json_text(task->claim, "name");

    g_autofree char *problem = NULL;
    const json_t *report = NULL;
    if (error) {
        problem = error_describe(error);
        json_array_append(review->failed, json_get(task->claim, "id"));
        log_warn("could not %s the replication slot %s: %s", json_flag(task->claim, "drops") ? "drop" : "look at", name,
                 problem);
    } else if (result) {
        report = result->json;
    }

    if (result && result->slot->is_dropped) {
        json_add_text(review->dropped, name);
        log_info("dropped the replication slot %s", name);
    }
    if (problem || report)
        store_exec(review->services->store, "SELECT tidemark.replication_slot_store($1, $2, $3)",
                   DB_ARGS(task->claim, report, problem), NULL);

    json_decref(task->claim);
    g_rc_box_release_full(review, finish_review);
}

static void queue_task(Review *review, json_t *claim)
{
    SlotTask *task = g_new(SlotTask, 1);
    *task = (SlotTask){.review = g_rc_box_acquire(review), .claim = json_incref(claim)};

    g_autoptr(GError) error = NULL;
    RunContext *run = store_open_run_context(review->services->store, claim, &error);
    if (!run) {
        store_outcome(task, NULL, NULL, error);
        return;
    }

    TaskRequest *request = task_request_new(TASK_REPLICATION_SLOT, run);
    request->replication_slot.name = g_strdup(json_text(claim, "name"));
    request->replication_slot.drops = json_flag(claim, "drops");
    one_off_tasks_add(review->services->one_off_tasks, request, TASK_TIMEOUT_MS, store_outcome, task);
}

bool replication_slots_review(Services *services, SlotChoice choice, SlotReviewHandler handler, void *context,
                              GError **error)
{
    json_auto_t *claims =
        store_get_json(services->store, "SELECT jsonb_agg(claim) FROM tidemark.replication_slot_claim($1, $2) claim",
                       DB_ARGS(CHOICE_NAMES[choice], CLAIM_MS), error);
    if (!claims)
        return false;

    Review *review = g_rc_box_new(Review);
    *review = (Review){
        .services = services,
        .handler = handler,
        .context = context,
        .dropped = json_array(),
        .failed = json_array(),
    };
    json_each (claim, claims)
        queue_task(review, claim);
    g_rc_box_release_full(review, finish_review);
    return true;
}

void replication_slots_serve(Services *services)
{
    /* A claim keeps other coordinators from a replication slot for a while, so we make none while no worker is free. */
    if (clock_now_ms() < services->next_replication_slots_poll_ms || !fleet_find_free_worker(services->fleet, NULL))
        return;

    services->next_replication_slots_poll_ms = clock_now_ms() + POLL_MS;
    replication_slots_review(services, SLOTS_DUE, NULL, NULL, NULL);
}
