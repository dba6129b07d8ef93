/* How a task has ended, as the fleet tells it to the task's owner.
 *
 * A worker sends its result as JSON. It is decoded here, as it arrives, into the struct that task_result.h lists for
 * the kind of task. */
#pragma once

#include "common/protocol/task_request.h"
#include "common/protocol/task_result.h"

typedef struct {
    const json_t *json; /* as it arrived. A kind of task that is not listed below has only this */
    const Codec *codec; /* of the member below that is set; NULL if none is */

    union {
        void *decoded;
        Receipt *receipt;            /* TASK_SETTLE */
        PlanResult *plan;            /* TASK_PLAN */
        ReadResult *read;            /* TASK_READ */
        MergeResult *merge;          /* TASK_MERGE */
        Verification *verification;  /* TASK_COMPARE */
        PrepareResult *prepare;      /* TASK_PREPARE */
        WriteResult *write;          /* TASK_WRITE */
        PublishResult *publish;      /* TASK_PUBLISH */
        PeekResult *peek;            /* TASK_PEEK */
        ReplicationSlotReport *slot; /* TASK_REPLICATION_SLOT */
        SweepResult *sweep;          /* TASK_SWEEP */
    };
} TaskResult;

/* All of a report is borrowed, for the length of the handler's call. The handler may take over members of the result's
 * struct, since that is freed afterwards.
 *
 * If there is neither a result nor an error, the worker had no slot for the task, or was stopped first. The request may
 * then simply be sent again. */
typedef struct {
    const TaskRequest *request;
    const TaskResult *result; /* or NULL */
    const GError *error;      /* or NULL */
    int64_t elapsed_ms;       /* since the request was sent */
} Report;

/* Decodes the result of a task of `kind`, and borrows `json`. Fails with ERROR_PERMANENT if a member is missing or has
 * the wrong type. */
TaskResult *report_decode_result(TaskKind kind, const json_t *json, GError **error);
void report_free_result(TaskResult *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskResult, report_free_result)
