#include "coordinator/dispatch/run_log.h"

void run_log(const RunContext *run, const BatchAttempt *batch, LogLevel level, const char *format, ...)
{
    /* A continuous schedule makes several runs a second, whose ordinary progress would drown all else in the log. */
    if (run->is_continuous && level == LOG_INFO)
        level = LOG_DEBUG;

    json_auto_t *subject = json_object();
    if (run->collection)
        json_object_set_new(subject, "collection", json_pack("{ss?}", "name", run->collection->name));
    if (run->id)
        json_object_set_new(subject, "run", json_integer(run->id));
    if (batch && batch->number)
        json_object_set_new(subject, "batch", json_integer(batch->number));
    if (batch && batch->attempt)
        json_object_set_new(subject, "attempt", json_integer(batch->attempt));

    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);

    log_about(subject, level, "%s", message);
}
