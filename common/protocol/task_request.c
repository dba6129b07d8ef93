#include "common/protocol/task_request.h"

#include "common/protocol/message_text.h"

static const char *const KIND_NAMES[] = {
    [TASK_SETTLE] = "settle",
    [TASK_PLAN] = "plan",
    [TASK_READ] = "read",
    [TASK_MERGE] = "merge",
    [TASK_COMPARE] = "compare",
    [TASK_PREPARE] = "prepare",
    [TASK_WRITE] = "write",
    [TASK_PUBLISH] = "publish",
    [TASK_CLEAN_UP] = "clean_up",
    [TASK_CHECK] = "check",
    [TASK_DESCRIBE] = "describe",
    [TASK_DISCOVER] = "discover",
    [TASK_PREVIEW] = "preview",
    [TASK_DEAD_LETTERS] = "letters",
    [TASK_PEEK] = "peek",
    [TASK_SUBSCRIBE] = "subscribe",
    [TASK_QUERY] = "query",
    [TASK_WRITE_LIVE] = "write_live",
    [TASK_REPLICATION_SLOT] = "replication_slot",
    [TASK_SWEEP] = "sweep",
};

const char *const SUBSCRIPTION_VERB_NAMES[] = {
    [SUBSCRIPTION_CREATE] = "subscribe",
    [SUBSCRIPTION_RENEW] = "renew",
    [SUBSCRIPTION_CANCEL] = "unsubscribe",
};

static const char *const LIVE_WRITE_VERB_NAMES[] = {
    [LIVE_WRITE] = "write",
    [LIVE_REMOVE] = "remove",
    [LIVE_REMOVE_ALL] = "remove_all",
};

static const Member BATCH_ATTEMPT_MEMBERS[] = {
    {"batch", MEMBER_INTEGER(BatchAttempt, number), .is_required = true},
    {"attempt", MEMBER_INTEGER(BatchAttempt, attempt), .is_required = true},
    {"failures", MEMBER_INTEGER(BatchAttempt, failures)},
    {"spec", MEMBER_ANY(BatchAttempt, spec), .is_required = true},
    {},
};
const Codec BATCH_ATTEMPT_CODEC = {"an attempt at a batch", sizeof(BatchAttempt), BATCH_ATTEMPT_MEMBERS};

static const Member BATCH_RESULT_MEMBERS[] = {
    {"batch", MEMBER_INTEGER(BatchResult, batch), .is_required = true},
    {"attempt", MEMBER_INTEGER(BatchResult, attempt), .is_required = true},
    {"rows", MEMBER_INTEGER(BatchResult, rows), .is_required = true},
    {"first", MEMBER_INTEGER(BatchResult, chain), .is_required = true},
    {"group", MEMBER_INTEGER(BatchResult, overlap_group), .is_required = true},
    {"discarded", MEMBER_FLAG(BatchResult, is_discarded)},
    {},
};
const Codec BATCH_RESULT_CODEC = {"a batch's result", sizeof(BatchResult), BATCH_RESULT_MEMBERS};

static const Member READ_OUTCOME_MEMBERS[] = {
    {"results", MEMBER_LIST(ReadOutcome, batches, BATCH_RESULT_CODEC), .is_required = true},
    {"merged", MEMBER_STRUCT(ReadOutcome, merged, ACCUMULATOR_CODEC), .is_required = true},
    {"positions", MEMBER_OBJECT(ReadOutcome, positions), .is_never_null = true},
    {},
};
const Codec READ_OUTCOME_CODEC = {"the outcome of a read", sizeof(ReadOutcome), READ_OUTCOME_MEMBERS};

static const Member DOUBT_MEMBERS[] = {
    {"run", MEMBER_INTEGER(Doubt, run), .is_required = true},
    {"collection", MEMBER_TEXT(Doubt, first_name), .is_required = true},
    {"load", MEMBER_TEXT(Doubt, staging_name), .is_required = true},
    {},
};
const Codec DOUBT_CODEC = {"a run in doubt", sizeof(Doubt), DOUBT_MEMBERS};

/* The members of each kind of request, beside `kind` and those of the run. */

static const Member SETTLE_MEMBERS[] = {
    {"doubts", MEMBER_LIST(TaskRequest, doubts, DOUBT_CODEC)},
    {},
};

static const Member READ_MEMBERS[] = {
    {NULL, MEMBER_INLINE(TaskRequest, batch, BATCH_ATTEMPT_CODEC)},
    {},
};

static const Member WRITE_MEMBERS[] = {
    {"batch", MEMBER_INTEGER(TaskRequest, batch.number), .is_required = true},
    {"failures", MEMBER_INTEGER(TaskRequest, batch.failures)},
    {},
};

static const Member MERGE_MEMBERS[] = {
    {"states", MEMBER_ARRAY(TaskRequest, states), .is_required = true},
    {},
};

static const Member OUTCOME_MEMBERS[] = {
    {NULL, MEMBER_INLINE(TaskRequest, outcome, READ_OUTCOME_CODEC)},
    {},
};

static const Member DEAD_LETTER_MEMBERS[] = {
    {"limit", MEMBER_INTEGER(TaskRequest, limit), .is_required = true},
    {"set_tables", MEMBER_NAMES(TaskRequest, set_tables)},
    {},
};

static const Member PREVIEW_MEMBERS[] = {
    {"limit", MEMBER_INTEGER(TaskRequest, limit), .is_required = true},
    {"records", MEMBER_TEXT(TaskRequest, records)},
    {},
};

static const Member PEEK_MEMBERS[] = {
    {"patience_ms", MEMBER_INTEGER(TaskRequest, peek.patience_ms)},
    {"idle_ms", MEMBER_INTEGER(TaskRequest, peek.idle_ms)},
    {"memo", MEMBER_TEXT(TaskRequest, peek.memo)},
    {},
};

static const Member SUBSCRIBE_MEMBERS[] = {
    {"verb", MEMBER_CHOICE(TaskRequest, subscription.verb, SUBSCRIPTION_VERB_NAMES), .is_required = true},
    {"last", MEMBER_ANY(TaskRequest, subscription.last)},
    {},
};

static const Member QUERY_MEMBERS[] = {
    {"params", MEMBER_OBJECT(TaskRequest, live.params), .is_required = true},
    {"stream", MEMBER_TEXT(TaskRequest, live.stream), .is_required = true},
    {},
};

static const Member WRITE_LIVE_MEMBERS[] = {
    {"verb", MEMBER_CHOICE(TaskRequest, live_write.verb, LIVE_WRITE_VERB_NAMES), .is_required = true},
    {MESSAGE_PAYLOAD, MEMBER_ANY(TaskRequest, live_write.rows)},
    {"partial", MEMBER_FLAG(TaskRequest, live_write.is_partial)},
    {"id", MEMBER_TEXT(TaskRequest, live_write.id)},
    {"stream", MEMBER_TEXT(TaskRequest, live.stream)},
    {},
};

static const Member REPLICATION_SLOT_MEMBERS[] = {
    {"name", MEMBER_TEXT(TaskRequest, replication_slot.name), .is_required = true},
    {"drops", MEMBER_FLAG(TaskRequest, replication_slot.drops)},
    {},
};

static const Member SWEEP_MEMBERS[] = {
    {"keep", MEMBER_NAMES(TaskRequest, active), .is_required = true},
    {},
};

static const Member NO_MEMBERS[] = {{}};

/* How much of a RunContext a kind of task cannot do without. Each includes those before it. */
typedef enum { NEEDS_NOTHING, NEEDS_SOURCE, NEEDS_COLLECTION, NEEDS_PLAN } Needs;

static const struct {
    Needs needs;
    const Member *members;
} KINDS[] = {
    [TASK_SETTLE] = {NEEDS_COLLECTION, SETTLE_MEMBERS},
    [TASK_PLAN] = {NEEDS_COLLECTION, NO_MEMBERS},
    [TASK_READ] = {NEEDS_PLAN, READ_MEMBERS},
    [TASK_MERGE] = {NEEDS_PLAN, MERGE_MEMBERS},
    [TASK_COMPARE] = {NEEDS_PLAN, OUTCOME_MEMBERS},
    [TASK_PREPARE] = {NEEDS_PLAN, OUTCOME_MEMBERS},
    [TASK_WRITE] = {NEEDS_PLAN, WRITE_MEMBERS},
    [TASK_PUBLISH] = {NEEDS_PLAN, OUTCOME_MEMBERS},
    [TASK_CLEAN_UP] = {NEEDS_COLLECTION, NO_MEMBERS},
    [TASK_CHECK] = {NEEDS_SOURCE, NO_MEMBERS},
    [TASK_DESCRIBE] = {NEEDS_NOTHING, NO_MEMBERS},
    [TASK_DISCOVER] = {NEEDS_SOURCE, NO_MEMBERS},
    [TASK_PREVIEW] = {NEEDS_COLLECTION, PREVIEW_MEMBERS},
    [TASK_DEAD_LETTERS] = {NEEDS_COLLECTION, DEAD_LETTER_MEMBERS},
    [TASK_PEEK] = {NEEDS_COLLECTION, PEEK_MEMBERS},
    [TASK_SUBSCRIBE] = {NEEDS_COLLECTION, SUBSCRIBE_MEMBERS},
    [TASK_QUERY] = {NEEDS_COLLECTION, QUERY_MEMBERS},
    [TASK_WRITE_LIVE] = {NEEDS_COLLECTION, WRITE_LIVE_MEMBERS},
    [TASK_REPLICATION_SLOT] = {NEEDS_SOURCE, REPLICATION_SLOT_MEMBERS},
    [TASK_SWEEP] = {NEEDS_SOURCE, SWEEP_MEMBERS},
};
G_STATIC_ASSERT(G_N_ELEMENTS(KINDS) == G_N_ELEMENTS(KIND_NAMES));

static const Member KIND_MEMBERS[] = {
    {"kind", MEMBER_CHOICE(TaskRequest, kind, KIND_NAMES), .is_required = true},
    {},
};
static const Codec KIND_CODEC = {"a task request", sizeof(TaskRequest), KIND_MEMBERS};

static Codec find_codec(TaskKind kind)
{
    return (Codec){.name = "a task request", .size = sizeof(TaskRequest), .members = KINDS[kind].members};
}

const char *task_kind_name(TaskKind kind)
{
    return KIND_NAMES[kind];
}

int64_t read_outcome_count_rows(const ReadOutcome *outcome)
{
    int64_t count = 0;
    list_each (const BatchResult, result, outcome->batches)
        count += result->rows;
    return count;
}

TaskRequest *task_request_new(TaskKind kind, RunContext *run)
{
    Codec codec = find_codec(kind);
    TaskRequest *request = codec_new(&codec);
    request->kind = kind;
    request->run = run;
    return request;
}

void task_request_free(TaskRequest *request)
{
    Codec codec = find_codec(request->kind);
    run_context_free(request->run);
    codec_free(&codec, request);
}

json_t *task_request_to_json(const TaskRequest *request)
{
    Codec codec = find_codec(request->kind);
    json_t *json = run_context_to_json(request->run);
    json_object_update_new(json, codec_encode(&KIND_CODEC, request));
    json_object_update_new(json, codec_encode(&codec, request));
    return json;
}

/* Returns the key of a member that the request's kind needs and that its run lacks, or NULL. */
static const char *find_missing_member(const TaskRequest *request)
{
    const RunContext *run = request->run;
    Needs needs = KINDS[request->kind].needs;
    if (needs >= NEEDS_SOURCE && !run->source)
        return "source";
    if (needs >= NEEDS_COLLECTION && !run->collection)
        return "collection";
    if (needs >= NEEDS_PLAN && !run->plan)
        return "plan";
    if (needs >= NEEDS_PLAN && !run->staging_name)
        return "load";
    return NULL;
}

TaskRequest *task_request_from_json(const json_t *json, GError **error)
{
    TaskRequest head = {0};
    if (!codec_read(&KIND_CODEC, &head, json, error))
        return NULL;
    RunContext *run = run_context_from_json(json, error);
    if (!run)
        return NULL;

    g_autoptr(TaskRequest) request = task_request_new(head.kind, run);
    Codec codec = find_codec(head.kind);
    if (!codec_read(&codec, request, json, error))
        return NULL;

    const char *missing = find_missing_member(request);
    if (missing) {
        error_set(error, ERROR_PERMANENT, "a task request lacks its member \"%s\"", missing);
        return NULL;
    }

    /* The number is a string on the wire, because heartbeats use it as the key of an object. */
    const char *number = json_text(json, "task");
    if (number)
        request->number = g_ascii_strtoll(number, NULL, 10);
    return g_steal_pointer(&request);
}
