#include "worker/runtime/message.h"

#include "tests/unit/unit.h"

TEST(a_task_request_is_kept_whole_beside_its_envelope)
{
    json_t *json = json_of("{'type': 'order', 'coordinator': 'a', 'task': '12', 'token': 70, 'kind': 'read',"
                           " 'rank': {'priority': 3, 'tasks': 1, 'queued_us': 9}}");
    g_autoptr(CoordinatorMessage) message = message_from_coordinator(json);

    ck_assert(message->type == COORDINATOR_SENT_TASK_REQUEST);
    const TaskEnvelope *request = &message->task_request;
    ck_assert(request->json == json);
    ck_assert_str_eq(request->task_id, "12");
    ck_assert_int_eq(request->task_number, 12);
    ck_assert_int_eq(request->token, 70);
    ck_assert(request->has_rank && request->rank.priority == 3);
}

TEST(a_heartbeat_that_wants_nothing_has_no_waiting_run)
{
    json_t *json = json_of("{'type': 'heartbeat', 'coordinator': 'a', 'timeout_ms': 5000, 'tasks': {}, 'holds': {}}");
    g_autoptr(CoordinatorMessage) message = message_from_coordinator(json);

    ck_assert(message->type == COORDINATOR_SENT_HEARTBEAT);
    ck_assert_int_eq(message->heartbeat.timeout_ms, 5000);
    ck_assert(!message->heartbeat.has_waiting_run);
}

static const struct {
    const char *json;
    SlotMessageType type;
} SLOT_MESSAGES[] = {
    {"{'rows': 0}", SLOT_SENT_PROGRESS},
    {"{'question': {'kind': 'spend'}}", SLOT_SENT_WORKER_REQUEST},
    {"{'result': {'rows': 5}}", SLOT_SENT_REPORT},
    {"{'error': {'class': 'data'}}", SLOT_SENT_REPORT},
};

TEST_EACH(a_slots_messages_are_told_apart_by_their_members, SLOT_MESSAGES)
{
    json_auto_t *json = json_of(row->json);
    ck_assert(message_from_slot(json).type == row->type);
}
