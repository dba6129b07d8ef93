#include "worker/task/query.h"

#include "common/config/mask.h"
#include "worker/format/json/raw_json.h"
#include "worker/query/query.h"
#include "worker/task/field_plan.h"
#include "worker/task/query_local.h"

/* Returns a token for reading some of a plan's batches later, which query.plan gives its client. It is the plan and
 * those specs, sealed, because they may hold secrets and must not be forged. */
static json_t *seal_batches(const ConnectorContext *source, const Plan *plan, json_t *specs)
{
    json_auto_t *content =
        json_pack("{so sO sO*}", "plan", plan_to_json(plan), "specs", specs, "masks", source->collection->masks);
    g_autofree char *text = json_format(content);
    json_auto_t *sealed = source_seal(source, text, SEAL_ALWAYS);
    return json_incref(json_get(sealed, "sealed"));
}

/* Returns the plan of a token from seal_batches(), with only the token's batches. */
static Plan *open_batches(const ConnectorContext *source, const char *token, GError **error)
{
    json_auto_t *sealed = json_pack("{ss}", "sealed", token);
    g_autofree char *text = source_unseal(source, sealed, NULL);
    json_auto_t *content = text ? json_parse(text, strlen(text), NULL) : NULL;
    Plan *plan = plan_from_json(json_get(content, "plan"), NULL);

    /* A batch from before the collection got its masks would give raw values. */
    if (plan && !json_equal(json_get(content, "masks") ?: json_null(), source->collection->masks ?: json_null()))
        g_clear_pointer(&plan, plan_free);
    if (!plan) {
        error_set(
            error, ERROR_CONFIG,
            "the parameter \"batch\" is not a batch of collection \"%s\". Call query.plan for this collection, and "
            "pass one of the batches that it returns",
            source->collection->name);
        return NULL;
    }

    json_array_extend(plan->batches, json_get(content, "specs"));
    return plan;
}

static Plan *make_plan(ConnectorContext *source, GError **error)
{
    g_autoptr(Plan) plan = source_new_plan(source);
    if (!source->connector->read->batches(source, plan, error))
        return NULL;
    if (!field_plan_apply(source, plan, error))
        return NULL;

    if (plan->runs_backfill) {
        error_set(error, ERROR_CONFIG, "unsupported: a feed has no rows of its own. Query its backfill");
        return NULL;
    }
    return g_steal_pointer(&plan);
}

/* For query.plan: returns {batches}, a token for each part that a client may read by itself. */
static json_t *list_batches(ConnectorContext *source, GError **error)
{
    g_autoptr(Plan) plan = make_plan(source, error);
    if (!plan)
        return NULL;
    if (!query_local_check_whole(plan->accumulator, error))
        return NULL;

    /* Batches that overlap are one part, since only one reader can tell their copies of a row. */
    if (plan->traits.batches_overlap)
        return json_pack("{s[o]}", "batches", seal_batches(source, plan, plan->batches));

    json_t *tokens = json_array();
    json_each (spec, plan->batches) {
        json_auto_t *specs = json_pack("[O]", spec);
        json_array_append_new(tokens, seal_batches(source, plan, specs));
    }
    return json_pack("{so}", "batches", tokens);
}

static ReplyMode choose_reply_mode(const json_t *params)
{
    if (json_flag(params, "explain"))
        return REPLY_NOTHING;
    if (json_flag(params, "exists") || json_flag(params, "is_count"))
        return REPLY_SILENT;
    return REPLY_ROWS;
}

/* Says which steps of the query the source takes, and which Tidemark does. */
static json_t *explain(const ConnectorContext *source, bool is_answered_by_source)
{
    json_t *steps = query_list_steps(source->query);
    if (is_answered_by_source)
        return json_pack("{so s[]}", "source", steps, "tidemark");
    return json_pack("{sO so}", "source", source->pushed, "tidemark", steps);
}

/* The result of a query whose rows have all been added to the reply. */
static json_t *describe_reply(const json_t *params, const Reply *reply)
{
    if (json_flag(params, "exists"))
        return json_pack("{sb}", "exists", reply_count(reply) > 0);

    if (json_flag(params, "is_count")) {
        json_auto_t *only_row = raw_json_split(reply_last_row(reply));
        return json_pack("{so}", "count", raw_json_parse(only_row, "count"));
    }
    return json_pack("{sI}", "rows", (json_int_t)reply_count(reply));
}

/* Offers the connector the whole query, within the one batch of `part` unless that is NULL. */
static bool offer_to_source(ConnectorContext *source, const Plan *part, Reply *reply, bool *is_answered, GError **error)
{
    const QueryOps *hooks = source->connector->query;
    *is_answered = false;
    if (!hooks || !hooks->answer || !source->query->allows_pushdown)
        return true;

    /* The connector's own answer would have the excluded and the masked fields. */
    if (field_plan_is_needed(source))
        return true;

    const json_t *spec = part ? json_array_get(part->batches, 0) : NULL;
    return hooks->answer(source, spec, reply, is_answered, error);
}

/* Reads the batches of `part`, or with NULL of a new plan, and applies the query to their rows. */
static bool answer_here(Task *task, const Plan *part, Reply *reply, GError **error)
{
    /* Even an explanation needs the plan, since planning is when the connector says what it pushes to the source. */
    g_autoptr(Plan) whole = NULL;
    if (!part) {
        whole = make_plan(&task->source, error);
        if (!whole)
            return false;
    }
    if (!reply_is_wanted(reply))
        return true;

    bool wants_types = json_flag(task->request->live.params, "typed");
    return query_local_answer(&task->source, part ?: whole, task_target_url(task), wants_types, reply, error);
}

static json_t *answer(Task *task, GError **error)
{
    ConnectorContext *source = &task->source;
    const json_t *params = task->request->live.params;

    /* The batches are read in this process, which therefore cannot also hold a snapshot for them. */
    source->has_one_session = true;

    g_autoptr(Plan) part = NULL;
    if (json_get(params, "batch")) {
        part = open_batches(source, json_text(params, "batch"), error);
        if (!part)
            return NULL;
    }

    g_autoptr(Reply) reply = reply_new(source, task->request, choose_reply_mode(params));
    bool is_answered;
    if (!offer_to_source(source, part, reply, &is_answered, error))
        return NULL;
    if (!is_answered && !answer_here(task, part, reply, error))
        return NULL;
    if (!reply_flush(reply, error))
        return NULL;

    if (json_flag(params, "explain"))
        return explain(source, is_answered);
    return describe_reply(params, reply);
}

static bool check_can_query(const Task *task, const Query *query, GError **error)
{
    if (task->source.collection->table_globs)
        return fail_setting(error, "tables", "stands for several collections. Query one that has a table");

    Capability needed = query_needed_capability(query);
    if (needed && query->allows_pushdown)
        return connector_require_capability(&task->connector->spec, needed, NULL, error);
    return true;
}

/* Whether the query names a field that is masked, in whole or in part. The source has only the raw values, so it could
 * neither filter nor order by the masked ones, and its answer would tell a client what the raw ones are. */
static bool names_masked_field(const Collection *collection, const Query *query)
{
    json_each (item, query->named_fields) {
        const char *field = json_string_value(item);
        if (collection_find_mask(collection, field) != MASK_NONE)
            return true;

        g_autofree char *path_start = g_strconcat(field, ".", NULL);
        json_each_member (entry, method, collection->masks)
            if (g_str_has_prefix(entry, path_start))
                return true;
    }
    return false;
}

json_t *task_query(Task *task, GError **error)
{
    ConnectorContext *source = &task->source;
    const json_t *params = task->request->live.params;

    /* The collection's `live` may give the connector other settings than a run does. They are copied, because the
     * connector may narrow them. */
    const json_t *live = task->run->collection->live;
    json_auto_t *settings = json_deep_copy(json_get(live, "settings") ?: source->settings);
    g_autoptr(Collection) collection = collection_with_settings(task->run->collection, settings, error);
    if (!collection)
        return NULL;
    source->settings = settings;
    source->collection = collection;

    g_autoptr(Query) query = query_parse(params, settings, json_get(live, "fields"), error);
    if (!query)
        return NULL;
    if (names_masked_field(collection, query))
        query->allows_pushdown = false;
    if (!check_can_query(task, query, error))
        return NULL;

    json_auto_t *pushed = json_array();
    source->query = query;
    source->pushed = pushed;
    source->must_be_whole = true;
    const QueryOps *hooks = task->connector->query;
    if (hooks && hooks->narrow && query->allows_pushdown)
        hooks->narrow(settings, query, pushed);

    if (json_flag(params, "plans"))
        return list_batches(source, error);
    return answer(task, error);
}
