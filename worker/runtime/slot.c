#include "worker/runtime/slot.h"

#include <poll.h>

#include "common/base/breakpoint.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/redact.h"
#include "common/db/db.h"
#include "common/protocol/wire.h"
#include "worker/connectors/external/kept_process.h"
#include "worker/db/session.h"
#include "worker/runtime/channel.h"
#include "worker/task/task.h"

enum { ASK_AGAIN_MS = 1000, ASK_PATIENCE_MS = 40 * 1000 };

/* A new session makes a continuous run several times slower, so a slot that serves one keeps its sessions longer. */
enum { CONTINUOUS_SESSION_KEPT_MS = 5000 };

/* How long an idle session is kept, which depends on the last task. */
static int session_kept_ms = SESSION_KEPT_MS;

static void send_progress(void *context, int64_t rows)
{
    json_auto_t *progress = json_pack("{sI}", "rows", (json_int_t)rows);
    channel_send(context, progress);

    /* A long task must not keep the idle processes of earlier ones alive. */
    kept_process_end_idle();
}

/* Returns the answer with that number, or NULL if none comes within ASK_AGAIN_MS. Answers to earlier requests are
 * dropped. */
static json_t *await_answer(Channel *channel, int64_t number)
{
    struct pollfd watched = {.fd = channel_fd(channel), .events = POLLIN};
    while (channel_has_message(channel) || poll(&watched, 1, ASK_AGAIN_MS) > 0) {
        json_auto_t *message = channel_receive(channel);
        if (!message)
            return NULL;
        if (json_int(message, "number") == number)
            return g_steal_pointer(&message);
    }
    return NULL;
}

/* Sends a request to the task's coordinator, by way of the supervisor, and returns the answer. Messages may be lost, so
 * the request is repeated under one number until an answer comes. */
static json_t *ask(void *context, json_t *request, GError **error)
{
    static int64_t last_number;
    Channel *channel = context;
    int64_t number = ++last_number;
    json_object_set_new(request, "number", json_integer(number));
    json_auto_t *message = json_pack("{sO}", "question", request);

    int64_t deadline_ms = clock_now_ms() + ASK_PATIENCE_MS;
    while (clock_now_ms() < deadline_ms && !channel_is_closed(channel)) {
        channel_send(channel, message);
        json_auto_t *answer = await_answer(channel, number);
        if (!answer)
            continue;

        if (json_get(answer, "error"))
            g_propagate_error(error, error_from_json(json_get(answer, "error")));
        return json_incref(json_get(answer, "result"));
    }
    error_set(error, ERROR_TRANSIENT, "no coordinator answered");
    return NULL;
}

/* Runs the task, and fails it if its result is too large to be sent. */
static json_t *carry_out(Task *task, GError **error)
{
    json_auto_t *result = task_run(task, error);
    size_t size = result ? json_dumpb(result, NULL, 0, JSON_COMPACT) : 0;
    if (size <= WIRE_MAX_MESSAGE_BYTES / 2)
        return g_steal_pointer(&result);
    error_set(error, ERROR_PERMANENT, "the task's result is %zu bytes, over the limit of %d. Use fewer batches", size,
              WIRE_MAX_MESSAGE_BYTES / 2);
    return NULL;
}

/* Keeps a plan's snapshot alive, once for each message from the supervisor. Returns true once the supervisor releases
 * it, and false if the snapshot is lost, which the run's batches then find out for themselves. */
static bool hold(Task *task, Channel *channel)
{
    for (;;) {
        json_auto_t *ping = channel_receive(channel);
        if (!ping)
            return false;
        if (json_flag(ping, "release"))
            return true;

        session_close_idle(session_kept_ms);
        g_autoptr(GError) error = NULL;
        if (!task_hold(task, &error)) {
            log_info("stopped holding a plan: %s", error->message);
            return false;
        }
    }
}

/* Ends the sessions and the connectors' processes that no task has wanted for a while. Returns whether any is left. */
static bool end_unwanted(void)
{
    bool has_sessions = session_close_idle(session_kept_ms);
    bool has_processes = kept_process_end_idle();
    return has_sessions || has_processes;
}

/* Waits for the supervisor's next message, and meanwhile ends what is idle. Returns NULL if the supervisor has gone. */
static json_t *await_message(Channel *channel)
{
    struct pollfd watched = {.fd = channel_fd(channel), .events = POLLIN};
    while (end_unwanted() && !channel_has_message(channel)) {
        if (poll(&watched, 1, SESSION_KEPT_MS) != 0)
            break;
    }
    return channel_receive(channel);
}

/* Tells the supervisor how a task has ended. `held` is the staging name of a plan that this slot goes on to hold. */
static void send_report(Channel *channel, json_t *result, const GError *error, const char *held)
{
    json_auto_t *report = json_pack("{sO* ss*}", "result", result, "holds", held);
    if (error)
        json_object_set_new(report, "error", error_to_json(error));
    channel_send(channel, report);
}

/* Carries out the task request in `message`. Returns false if the slot is to end afterwards. */
static bool serve_request(Channel *channel, const json_t *message, const char *local_url)
{
    redact_forget_all();
    if (local_url)
        db_url_redact(local_url);

    g_autoptr(GError) error = NULL;
    g_autoptr(TaskRequest) request = task_request_from_json(message, &error);
    if (!request) {
        send_report(channel, NULL, error, NULL);
        return true;
    }

    session_kept_ms = request->run->is_continuous ? CONTINUOUS_SESSION_KEPT_MS : SESSION_KEPT_MS;
    TaskHost host = {.progress = send_progress, .ask = ask, .context = channel};
    g_autoptr(Task) task = task_new(request, local_url, host);
    int64_t began_ms = clock_now_ms();
    json_auto_t *result = carry_out(task, &error);

    const char *kind = task_kind_name(request->kind);
    LogLevel level = request->batch.number && !request->run->is_continuous ? LOG_INFO : LOG_DEBUG;
    log_about(message, level, "%s %s in %" G_GINT64_FORMAT " ms", kind, result ? "done" : "failed",
              clock_now_ms() - began_ms);

    /* A slot that holds a snapshot takes no other task, and so needs no other session or process. Only in a continuous
     * run is the hold so short that they are worth keeping. */
    bool holds = result && request->kind == TASK_PLAN && request->run->plan->needs_snapshot_holder;
    if (holds && !request->run->is_continuous) {
        session_close_idle(0);
        kept_process_end_all();
    }

    g_autofree char *moment = g_strconcat(kind, ".done", NULL);
    breakpoint(moment);
    send_report(channel, result, error, holds ? request->run->staging_name : NULL);

    if (!holds)
        return true;
    if (!hold(task, channel))
        return false;

    task_release_source(task);
    if (!request->run->is_continuous)
        session_close_idle(0);

    json_auto_t *released = json_pack("{sb}", "released", true);
    channel_send(channel, released);
    return true;
}

void slot_serve(int fd, const char *local_url)
{
    Channel *channel = channel_new(fd);
    for (;;) {
        json_auto_t *message = await_message(channel);
        if (!message)
            break;

        /* Any other message is an answer that came twice, to a request of an earlier task. */
        if (json_text_is(message, "type", "order") && !serve_request(channel, message, local_url))
            break;
    }
    session_close_idle(0);
    kept_process_end_all();
    channel_free(channel);
}
