#include "worker/runtime/slot.h"

#include <poll.h>

#include "common/base/breakpoint.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/redact.h"
#include "common/db/db.h"
#include "common/protocol/wire.h"
#include "worker/db/session.h"
#include "worker/runtime/channel.h"
#include "worker/task/task.h"

enum { ASK_AGAIN_MS = 1000, ASK_PATIENCE_MS = 40 * 1000 };

static void send_progress(void *context, int64_t rows)
{
    json_auto_t *progress = json_pack("{sI}", "rows", (json_int_t)rows);
    channel_send(context, progress);
}

static json_t *await_answer(Channel *channel, int64_t number)
{
    while (channel_has_message(channel) ||
           poll(&(struct pollfd){.fd = channel_fd(channel), .events = POLLIN}, 1, ASK_AGAIN_MS) > 0) {
        json_auto_t *message = channel_receive(channel);
        if (!message || json_int(message, "number") == number)
            return g_steal_pointer(&message);
    }
    return NULL;
}

static json_t *ask(void *channel, json_t *question, GError **error)
{
    static int64_t number;
    json_object_set_new(question, "number", json_integer(++number));
    json_auto_t *message = json_pack("{sO}", "question", question);
    for (int64_t deadline_ms = clock_now_ms() + ASK_PATIENCE_MS;
         clock_now_ms() < deadline_ms && !channel_is_closed(channel);) {
        channel_send(channel, message);
        json_auto_t *answer = await_answer(channel, number);
        if (json_get(answer, "error"))
            g_propagate_error(error, error_from_json(json_get(answer, "error")));
        if (answer)
            return json_incref(json_get(answer, "result"));
    }
    error_set(error, ERROR_TRANSIENT, "no coordinator answered");
    return NULL;
}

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

/* Ends when the supervisor kills us, or what we hold is lost; the readers then find that out. */
static void hold(Task *task, Channel *channel)
{
    g_autoptr(GError) error = NULL;
    for (json_t *ping; !error && (ping = channel_receive(channel)); json_decref(ping))
        task_hold(task, &error);
    if (error)
        log_info("stopped holding a plan: %s", error->message);
}

static json_t *await_order(Channel *channel)
{
    struct pollfd watched = {.fd = channel_fd(channel), .events = POLLIN};
    while (sessions_close_idle(SESSION_KEPT_MS) && !channel_has_message(channel) &&
           poll(&watched, 1, SESSION_KEPT_MS) == 0)
        continue;
    return channel_receive(channel);
}

static bool serve_order(Channel *channel, const char *local_url)
{
    json_auto_t *order = await_order(channel);
    if (!order)
        return false;
    if (!json_text_is(order, "type", "order")) /* an answer that came twice */
        return true;
    redact_forget_all();
    if (local_url)
        db_url_redact(local_url);
    g_autoptr(Task) task = task_new(order, local_url, (TaskHost){send_progress, ask, channel});
    g_autoptr(GError) error = NULL;
    int64_t began_ms = clock_now_ms();
    json_auto_t *result = carry_out(task, &error);
    log_about(order, json_get(order, "batch") ? LOG_INFO : LOG_DEBUG, "%s %s in %" G_GINT64_FORMAT " ms",
              json_text(order, "kind"), result ? "done" : "failed", clock_now_ms() - began_ms);
    const char *held = result && json_flag(json_get(result, "plan"), "holds") ? json_text(result, "load") : NULL;
    if (held)
        sessions_close_idle(0);

    g_autofree char *moment = g_strconcat(json_text(order, "kind"), ".done", NULL);
    breakpoint(moment);
    json_auto_t *report =
        json_pack("{sO* so* ss*}", "result", result, "error", error ? error_to_json(error) : NULL, "holds", held);
    channel_send(channel, report);
    if (held)
        hold(task, channel);
    return !held;
}

void slot_serve(int fd, const char *local_url)
{
    Channel *channel = channel_new(fd);
    while (serve_order(channel, local_url))
        continue;
    sessions_close_idle(0);
    channel_free(channel);
}
