/* The messages that reach a supervisor, from coordinators and from its slots, as structs.
 *
 * A supervisor mostly passes messages on, and has no use for what a task is about. So only the members that it acts on
 * are decoded. Each struct also keeps the whole message as `json`, which is what gets passed on, and from which every
 * text and object in the struct is borrowed. A member that is missing reads as NULL, 0 or false.
 *
 * common/protocol/wire.h gives the format of a coordinator's messages, and channel.h that of a slot's. */
#pragma once

#include "common/base/json.h"
#include "common/protocol/rank.h"

/* What a supervisor needs to know about a task request, to choose a slot for it and to report on it. */
typedef struct {
    const json_t *json;
    const char *coordinator; /* who sent it; NULL for a task of the supervisor's own */
    const char *task_id;     /* `task_number` as the wire spells it; NULL for a task of the supervisor's own */
    int64_t task_number;     /* grows with each task request of one coordinator */
    int64_t token;           /* the fencing token of its run's lease; 0 for a task outside any run */
    bool has_rank;           /* a task outside any run has none */
    Rank rank;
} TaskEnvelope;

typedef struct {
    const char *coordinator;
    int64_t timeout_ms;  /* how long a silence may last before each side gives the other up */
    const json_t *tasks; /* {task id: true} for each task that the coordinator believes this worker to be running */
    const json_t *snapshot_holds; /* {staging name: token} for each snapshot that it wants held open; see pool.h */
    bool has_waiting_run;
    Rank waiting_rank; /* of the best of its runs that are waiting for a slot */
} CoordinatorHeartbeat;

/* A coordinator's answer to a worker request. */
typedef struct {
    const json_t *json;
    int64_t slot_pid; /* the slot that asked */
    bool shields;     /* the slot is to renew a shared token, and must not be killed meanwhile */
} CoordinatorAnswer;

typedef enum {
    COORDINATOR_SENT_UNKNOWN,
    COORDINATOR_SENT_HEARTBEAT,
    COORDINATOR_SENT_TASK_REQUEST,
    COORDINATOR_SENT_ANSWER,
} CoordinatorMessageType;

typedef struct {
    json_t *json;
    const char *coordinator;
    CoordinatorMessageType type; /* says which of the following is filled in */
    union {
        CoordinatorHeartbeat heartbeat;
        TaskEnvelope task_request;
        CoordinatorAnswer answer;
    };
} CoordinatorMessage;

/* Decodes a message from wire_receive(), and takes it over. */
CoordinatorMessage *message_from_coordinator(json_t *json);
void message_from_coordinator_free(CoordinatorMessage *message);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CoordinatorMessage, message_from_coordinator_free)

/* How a task ended. A task that has neither a result nor `is_busy` has failed, and `json` holds its error. */
typedef struct {
    json_t *json;
    const json_t *result;
    const char *held_staging_name; /* the task has planned a run, and its slot keeps the snapshot open; else NULL */
    bool is_busy;                  /* the task was turned away or was stopped, and may simply be requested again */
} SlotReport;

typedef enum { SLOT_SENT_WORKER_REQUEST, SLOT_SENT_PROGRESS, SLOT_SENT_REPORT } SlotMessageType;

typedef struct {
    SlotMessageType type; /* says which of the following is filled in */
    union {
        json_t *worker_request;
        int64_t rows; /* read so far */
        SlotReport report;
    };
} SlotMessage;

/* Decodes a message from channel_receive(), and borrows it. */
SlotMessage message_from_slot(json_t *json);
