#include "worker/runtime/message.h"

static CoordinatorHeartbeat decode_heartbeat(const json_t *json)
{
    const json_t *waiting_rank = json_get(json, "wants");
    return (CoordinatorHeartbeat){
        .coordinator = json_text(json, "coordinator"),
        .timeout_ms = json_int(json, "timeout_ms"),
        .tasks = json_get(json, "tasks"),
        .snapshot_holds = json_get(json, "holds"),
        .has_waiting_run = waiting_rank != NULL,
        .waiting_rank = rank_from_json(waiting_rank),
    };
}

static TaskEnvelope decode_task_request(const json_t *json)
{
    const json_t *rank = json_get(json, "rank");
    TaskEnvelope request = {
        .json = json,
        .coordinator = json_text(json, "coordinator"),
        .task_id = json_text(json, "task"),
        .token = json_int(json, "token"),
        .has_rank = rank != NULL,
        .rank = rank_from_json(rank),
    };

    /* The id is sent as text because heartbeats use it as the key of an object. */
    if (request.task_id)
        request.task_number = g_ascii_strtoll(request.task_id, NULL, 10);
    return request;
}

static CoordinatorAnswer decode_answer(const json_t *json)
{
    const json_t *result = json_get(json, "result");
    return (CoordinatorAnswer){
        .json = json,
        .slot_pid = json_int(json, "slot"),
        .shields = json_flag(result, "shields"),
    };
}

CoordinatorMessage *message_from_coordinator(json_t *json)
{
    CoordinatorMessage *message = g_new(CoordinatorMessage, 1);
    *message = (CoordinatorMessage){
        .json = json,
        .coordinator = json_text(json, "coordinator"),
        .type = COORDINATOR_SENT_UNKNOWN,
    };

    if (json_text_is(json, "type", "heartbeat")) {
        message->type = COORDINATOR_SENT_HEARTBEAT;
        message->heartbeat = decode_heartbeat(json);
    } else if (json_text_is(json, "type", "order")) { /* the wire's name for a task request */
        message->type = COORDINATOR_SENT_TASK_REQUEST;
        message->task_request = decode_task_request(json);
    } else if (json_text_is(json, "type", "answer")) {
        message->type = COORDINATOR_SENT_ANSWER;
        message->answer = decode_answer(json);
    }
    return message;
}

void message_from_coordinator_free(CoordinatorMessage *message)
{
    json_decref(message->json);
    g_free(message);
}

SlotMessage message_from_slot(json_t *json)
{
    /* A slot's messages have no `type`, and are told apart by their members. */
    json_t *worker_request = json_get(json, "question");
    if (worker_request)
        return (SlotMessage){.type = SLOT_SENT_WORKER_REQUEST, .worker_request = worker_request};

    if (json_get(json, "rows"))
        return (SlotMessage){.type = SLOT_SENT_PROGRESS, .rows = json_int(json, "rows")};

    SlotReport report = {
        .json = json,
        .result = json_get(json, "result"),
        .held_staging_name = json_text(json, "holds"),
    };
    return (SlotMessage){.type = SLOT_SENT_REPORT, .report = report};
}
