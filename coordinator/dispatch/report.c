#include "coordinator/dispatch/report.h"

/* Returns NULL for a kind of task whose result the coordinator does not look into. */
static const Codec *find_result_codec(TaskKind kind)
{
    switch (kind) {
    case TASK_SETTLE:
        return &RECEIPT_CODEC;
    case TASK_PLAN:
        return &PLAN_RESULT_CODEC;
    case TASK_READ:
        return &READ_RESULT_CODEC;
    case TASK_MERGE:
        return &MERGE_RESULT_CODEC;
    case TASK_COMPARE:
        return &VERIFICATION_CODEC;
    case TASK_PREPARE:
        return &PREPARE_RESULT_CODEC;
    case TASK_WRITE:
        return &WRITE_RESULT_CODEC;
    case TASK_PUBLISH:
        return &PUBLISH_RESULT_CODEC;
    case TASK_PEEK:
        return &PEEK_RESULT_CODEC;
    case TASK_REPLICATION_SLOT:
        return &REPLICATION_SLOT_REPORT_CODEC;
    case TASK_SWEEP:
        return &SWEEP_RESULT_CODEC;
    default:
        return NULL;
    }
}

TaskResult *report_decode_result(TaskKind kind, const json_t *json, GError **error)
{
    g_autoptr(TaskResult) result = g_new(TaskResult, 1);
    *result = (TaskResult){.json = json, .codec = find_result_codec(kind)};
    if (!result->codec)
        return g_steal_pointer(&result);

    result->decoded = codec_decode(result->codec, json, error);
    if (!result->decoded) {
        error_add_context(error, "reading a worker's result for the %s task", task_kind_name(kind));
        return NULL;
    }
    return g_steal_pointer(&result);
}

void report_free_result(TaskResult *result)
{
    if (result->decoded)
        codec_free(result->codec, result->decoded);
    g_free(result);
}
