#include "worker/interface/serial_read.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/json.h"

enum { MAX_FAILURES = 3, THROTTLED_POLL_MS = 500 };

typedef struct {
    Batch batch;
    SerialRead *walk;
    bool has_rows;
} Step;

static bool emit(Batch *batch, const Row *row, GError **error)
{
    Step *step = (Step *)batch;
    const ConnectorContext *source = step->walk->source;
    step->has_rows = true;
    if (source->connector->strategy.fold && !row->fault)
        source->connector->strategy.fold(source, batch->accumulator, row);
    return step->walk->take(step->walk, row, error);
}

/* Rows cannot be taken back, so only an attempt that gave none is made again. */
static bool read_once(SerialRead *walk, const json_t *spec, json_t *added, json_t **remainder, GError **error)
{
    ConnectorContext *source = walk->source;
    int64_t deadline_ms = clock_now_ms() + json_int(source->settings, "timeout");
    for (int failures = 0;;) {
        json_auto_t *accumulator = json_object();
        json_auto_t *own = json_array();
        Step step = {{spec, walk->plan->context, accumulator, own,
                      .repairs = json_text_is(source->settings, "bad_characters", "replace"), .emit = emit},
                     walk};
        if (source->connector->strategy.seed)
            source->connector->strategy.seed(source, accumulator);
        g_autoptr(GError) problem = NULL;
        bool is_read = source->connector->read(source, &step.batch, &problem);
        *remainder = step.batch.remainder;
        if (is_read)
            return json_array_extend(added, own) == 0 &&
                   (!walk->end_batch || walk->end_batch(walk, &step.batch, error));
        g_clear_pointer(remainder, json_decref);
        bool is_throttled = error_is(problem, ERROR_RATE_LIMITED) && clock_now_ms() < deadline_ms;
        if (step.has_rows ||
            !(is_throttled || (error_is_retryable(problem) &&
                               ++failures <= MIN(json_int(source->settings, "retries"), MAX_FAILURES)))) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
        g_usleep((gulong)(is_throttled ? THROTTLED_POLL_MS : clock_backoff_ms(failures)) * G_TIME_SPAN_MILLISECOND);
    }
}

static bool walk_from(SerialRead *walk, const json_t *first, int64_t parent, GError **error)
{
    int64_t series = walk->series = ++walk->count;
    walk->parent = parent;
    json_auto_t *added = json_array();
    for (json_t *next = json_incref((json_t *)first); next;) {
        json_auto_t *spec = g_steal_pointer(&next);
        if (!read_once(walk, spec, added, &next, error)) {
            json_decref(next);
            return false;
        }
    }
    json_each (spec, added)
        if (!walk_from(walk, spec, series, error))
            return false;
    return true;
}

bool serial_read_plan(SerialRead *walk, GError **error)
{
    json_each (spec, walk->plan->batches)
        if (!walk_from(walk, spec, 0, error))
            return false;
    return true;
}
