/* A live query: straight from the source to a client, with no lease, no checkpoint and nothing stored. */
#include "worker/query/query.h"
#include "common/base/error.h"
#include "worker/format/json/raw_json.h"
#include "worker/task/query_local.h"
#include "worker/task/task_internal.h"

#include <string.h>

/* What reading some of a plan's batches needs of it. */
static json_t *seal_part(const ConnectorContext *source, const Plan *plan, json_t *specs)
{
    json_auto_t *part =
        json_pack("{so sO sO sO si sb}", "specs", specs, "context", plan->context, "columns", plan->columns, "declared",
                  plan->declared, "format", plan->format, "overlaps", plan->overlaps);
    g_autofree char *text = json_format(part);
    json_auto_t *sealed = source_seal(source, text, true);
    return json_incref(json_get(sealed, "sealed"));
}

static bool open_part(const ConnectorContext *source, const char *token, Plan *plan, GError **error)
{
    json_auto_t *sealed = json_pack("{ss}", "sealed", token);
    g_autofree char *text = source_unseal(source, sealed, NULL);
    json_auto_t *part = text ? json_parse(text, strlen(text), NULL) : NULL;
    json_array_extend(plan->batches, json_get(part, "specs"));
    json_object_update(plan->context, json_get(part, "context"));
    json_array_extend(plan->columns, json_get(part, "columns"));
    json_array_extend(plan->declared, json_get(part, "declared"));
    plan->format = (RowFormat)json_int(part, "format");
    plan->overlaps = json_flag(part, "overlaps");
    return part || fail(error, ERROR_CONFIG, "the batch is none that query.plan gave for this collection");
}

static bool make_plan(ConnectorContext *source, Plan *plan, GError **error)
{
    return source->connector->strategy.batches(source, plan, error) &&
           (!plan->backfill ||
            fail(error, ERROR_CONFIG, "unsupported: a feed has no rows of its own. Query its backfill"));
}

/* Batches that overlap are one part, since only one reader can tell their copies. */
static json_t *list_parts(ConnectorContext *source, Plan *plan, GError **error)
{
    if (!make_plan(source, plan, error) || !local_check_whole(plan->accumulator, error))
        return NULL;
    json_t *parts = json_array();
    json_each (spec, plan->overlaps ? NULL : plan->batches)
        json_array_append_new(parts, seal_part(source, plan, json_pack("[O]", spec)));
    if (plan->overlaps)
        json_array_append_new(parts, seal_part(source, plan, json_incref(plan->batches)));
    return json_pack("{so}", "batches", parts);
}

static json_t *describe_outcome(const json_t *params, const json_t *query, const Plan *plan, bool is_answered,
                                const Reply *reply)
{
    json_auto_t *steps = query_list_steps(query);
    json_auto_t *last = raw_json_split(reply_last_row(reply));
    if (json_flag(params, "explain"))
        return json_pack("{sO so}", "source", is_answered ? steps : plan->pushed, "tidemark",
                         is_answered ? json_array() : json_incref(steps));
    if (json_flag(params, "exists"))
        return json_pack("{sb}", "exists", reply_count(reply) > 0);
    return json_flag(params, "is_count") ? json_pack("{so}", "count", raw_json_parse(last, "count"))
                                         : json_pack("{sI}", "rows", (json_int_t)reply_count(reply));
}

static json_t *answer(Task *task, const json_t *params, Plan *plan, GError **error)
{
    ConnectorContext *source = &task->source;
    const Connector *connector = task->connector;
    bool is_one_value = json_flag(params, "exists") || json_flag(params, "is_count"),
         is_part = json_get(params, "batch") != NULL, is_answered = false;
    g_autoptr(Reply) reply = reply_new(source, task->order,
                                       json_flag(params, "explain") ? REPLY_NOTHING
                                       : is_one_value               ? REPLY_SILENT
                                                                    : REPLY_ROWS);
    source->one_session = true;
    if ((is_part && !open_part(source, json_text(params, "batch"), plan, error)) ||
        (connector->answer && json_flag(source->query, "pushdown") &&
         !connector->answer(source, json_array_get(plan->batches, 0), reply, &is_answered, error)))
        return NULL;
    if (!is_answered && ((!is_part && !make_plan(source, plan, error)) ||
                         (reply_is_wanted(reply) && !local_answer(source, plan, task_target_url(task),
                                                                  json_flag(params, "typed"), reply, error))))
        return NULL;
    return reply_flush(reply, error) ? describe_outcome(params, source->query, plan, is_answered, reply) : NULL;
}

json_t *task_query(Task *task, GError **error)
{
    ConnectorContext *source = &task->source;
    const json_t *params = json_get(task->order, "params"), *live = json_get(source->settings, "live");
    json_auto_t *settings = json_deep_copy(json_get(live, "settings") ?: source->settings);
    json_auto_t *query = query_parse(params, settings, json_get(live, "fields"), error);
    if (!query ||
        (json_get(settings, "tables") &&
         !fail_setting(error, "tables", "stands for several collections. Query one that has a table")) ||
        (query_find_hook(query) && json_flag(query, "pushdown") &&
         !connector_require_capability(&task->connector->spec, query_find_hook(query), NULL, error)))
        return NULL;
    source->settings = settings;
    source->query = query;
    source->must_be_whole = true;
    g_auto(Plan) plan = plan_new(source);
    if (task->connector->narrow && json_flag(query, "pushdown"))
        task->connector->narrow(settings, query, plan.pushed);
    return json_flag(params, "plans") ? list_parts(source, &plan, error) : answer(task, params, &plan, error);
}
