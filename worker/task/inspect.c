#include "worker/task/inspect.h"
#include "common/config/schedule.h"

#include "common/base/clock.h"
#include "common/base/redact.h"
#include "common/config/set_overrides.h"
#include "worker/connectors/external/catalog.h"
#include "worker/load/table/dead_letter.h"
#include "worker/task/set/set_inspect.h"

enum {
    PEEK_INTERVAL_MS = 500,
    PEEK_REST_FACTOR = 10, /* after a slow look, the source is left alone for this many times as long */
    CONTINUOUS_PEEK_INTERVAL_MS = 100,
    CONTINUOUS_PEEK_REST_FACTOR = 4,
};

/* Adds to the `result` of a check what the connector says about following the log. */
static bool check_log(Task *task, json_t *result, GError **error)
{
    const Collection *collection = task->run->collection;
    json_auto_t *tables = NULL;
    if (collection->table_globs)
        tables = set_list_log_settings(task, error);
    else
        tables = json_pack("[O]", collection->settings);
    if (!tables)
        return false;

    json_auto_t *lacks = json_array();
    json_auto_t *lines = json_pack("[O]", json_get(result, "detail"));
    if (!task->connector->log->check(&task->source, tables, lacks, lines, error))
        return false;

    g_autofree char *detail = json_join(lines, "\n");
    json_object_set_new(result, "detail", json_string(detail));
    json_object_set(result, "lacks", lacks);
    return true;
}

json_t *task_check(Task *task, GError **error)
{
    const InspectOps *hooks = task->connector->inspect;
    g_autofree char *detail = NULL;
    if (task->run->collection && task->run->collection->table_globs)
        detail = set_check(task, error);
    else if (task->run->collection && hooks->probe)
        detail = hooks->probe(&task->source, error);
    else
        detail = hooks->ping(&task->source, error);
    if (!detail)
        return NULL;

    g_autofree char *redacted = redact_to_utf8(detail);
    json_auto_t *result = json_pack("{ss}", "detail", redacted);

    const Collection *collection = task->run->collection;
    bool follows_log = task->connector->log && collection && set_overrides_may_follow_log(collection->settings);
    if (follows_log && !check_log(task, result, error))
        return NULL;
    return g_steal_pointer(&result);
}

json_t *task_describe(Task *task, GError **error)
{
    return catalog_describe_all();
}

json_t *task_discover(Task *task, GError **error)
{
    json_auto_t *tables = task->connector->inspect->discover(&task->source, error);
    if (!tables)
        return NULL;

    const LogOps *log = task->connector->log;
    bool has_log = false;
    if (log && !log->is_available(&task->source, &has_log, error))
        return NULL;
    return json_pack("{sO sb}", "tables", tables, "has_log", has_log);
}

json_t *task_list_dead_letters(Task *task, GError **error)
{
    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return NULL;

    json_t *dead_letters = dead_letters_list(session, task->request->set_tables, task->request->limit, error);
    if (!dead_letters)
        return NULL;
    return json_pack("{so}", "letters", dead_letters);
}

json_t *task_peek(Task *task, GError **error)
{
    g_autoptr(PeekResult) result = peek_result_new();

    /* A source that cannot be looked at announces itself by webhook. One may be lost, so the marker is the hour, and
     * the collection runs at least that often. */
    if (!schedule_can_peek(&task->connector->spec, task->run->collection->settings)) {
        result->change_marker = g_strdup_printf("%" G_GINT64_FORMAT, g_get_real_time() / G_TIME_SPAN_HOUR);
        result->wait_ms = MINUTE_MS;
        result->is_blind = true;
        return peek_result_to_json(result);
    }

    Peek look = {
        .is_continuous = task->run->is_continuous,
        .patience_ms = task->request->peek.patience_ms,
        .idle_ms = task->request->peek.idle_ms,
        .last_memo = task->request->peek.memo,
        .wait_ms = task->run->is_continuous ? CONTINUOUS_PEEK_INTERVAL_MS : PEEK_INTERVAL_MS,
    };
    int64_t began_ms = clock_now_ms();
    result->change_marker = task->connector->arrival->peek(&task->source, &look, error);
    result->memo = look.memo;
    result->is_blind = look.is_blind;
    if (!result->change_marker)
        return NULL;

    /* The time that the look has spent waiting counts as rest. */
    int64_t worked_ms = clock_now_ms() - began_ms - look.waited_ms;
    int64_t rest_factor = task->run->is_continuous ? CONTINUOUS_PEEK_REST_FACTOR : PEEK_REST_FACTOR;
    int64_t rest_ms = MIN(worked_ms * rest_factor, MINUTE_MS);
    result->wait_ms = MAX(look.wait_ms, rest_ms - look.waited_ms);
    return peek_result_to_json(result);
}

json_t *task_subscribe(Task *task, GError **error)
{
    const char *verb = SUBSCRIPTION_VERB_NAMES[task->request->subscription.verb];
    return task->connector->arrival->subscribe(&task->source, verb, task->request->subscription.last, error);
}

/* Sets `*is_in_use` if the slot's collection still reads its database, though by other settings. */
static bool find_slot_in_use(Task *task, bool *is_in_use, GError **error)
{
    const Connection *present = task->run->target;
    *is_in_use = false;
    if (!present)
        return true;

    ConnectorContext other = task->source;
    other.name = present->name;
    other.connection = present->settings ?: task->local_settings;
    if (!task->connector->log->is_same_source(&task->source, &other, is_in_use, error))
        return false;

    /* The old credentials may no longer work. */
    if (*is_in_use)
        task->source = other;
    return true;
}

json_t *task_review_slot(Task *task, GError **error)
{
    const LogOps *hooks = task->connector->log;
    if (!hooks) {
        error_set(error, ERROR_PERMANENT, "the connector %s has no replication slots", task->connector->spec.name);
        return NULL;
    }

    bool is_in_use = true;
    if (task->request->replication_slot.drops && !find_slot_in_use(task, &is_in_use, error))
        return NULL;

    const char *name = task->request->replication_slot.name;
    if (!is_in_use) {
        if (!hooks->drop_slot(&task->source, name, error))
            return NULL;
        return replication_slot_report_to_json(&(ReplicationSlotReport){.is_dropped = true});
    }

    g_autoptr(ReplicationSlotReport) report = hooks->measure_slot(&task->source, name, error);
    if (!report)
        return NULL;
    return replication_slot_report_to_json(report);
}
