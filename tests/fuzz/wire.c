/* Each line is a message to a coordinator's fleet, which hands out a task whenever it finds room, and to a
 * worker's pool. */
#include "common/base/json.h"
#include "coordinator/dispatch/fleet.h"
#include "tests/fuzz/fuzz.h"
#include "worker/runtime/pool.h"

static void take_report(void *fleet, const Report *report)
{
    if (report->error)
        json_decref(error_to_json(report->error));
}

static json_t *echo(void *unused, const json_t *question, GError **error)
{
    return json_deep_copy(question);
}

static void assign_task(Fleet *fleet, Worker *worker, TaskKind kind)
{
    Assignment assignment = {
        .request = task_request_new(kind, run_context_new()),
        .free_request = task_request_free,
        .timeout_ms = 1000,
        .handler = take_report,
        .owner = fleet,
    };
    fleet_assign(fleet, worker, &assignment);
}

static void hear(Fleet *fleet, Pool *pool, const json_t *message, TaskKind kind)
{
    g_autoptr(GBytes) peer = g_bytes_new_static("peer", 4);
    fleet_handle_message(fleet, peer, message);
    Worker *worker = fleet_find_free_worker(fleet, NULL);
    if (worker)
        assign_task(fleet, worker, kind);
    json_decref(known_workers_describe(fleet_workers(fleet)));
    g_assert(fleet_count_rows(fleet, fleet) >= 0);

    g_autoptr(CoordinatorMessage) decoded = message_from_coordinator(json_deep_copy(message));
    if (decoded->type == COORDINATOR_SENT_ANSWER)
        pool_answer(pool, &decoded->answer);
    if (decoded->type == COORDINATOR_SENT_HEARTBEAT)
        pool_reconcile(pool, pool, &decoded->heartbeat);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", -1);
    Fleet *fleet = fleet_new(wire_listen("127.0.0.1:0", "key", NULL), "c", 1000, echo, NULL);
    Pool *pool = pool_new(1, (PoolCallbacks){0});
    for (char **line = lines; *line; line++) {
        g_autoptr(GBytes) body = g_bytes_new(*line, strlen(*line));
        json_auto_t *message = wire_decode(body, NULL);
        TaskKind kind = g_str_hash(*line) % (TASK_SWEEP + 1); /* so that every kind of result comes to be decoded */
        if (message)
            hear(fleet, pool, message, kind);
    }
    fleet_serve(fleet);
    pool_free(pool);
    fleet_free(fleet);
    return 0;
}
