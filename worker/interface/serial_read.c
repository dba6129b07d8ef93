#include "worker/interface/serial_read.h"

#include "worker/interface/retry.h"

/* Someone is waiting for the answer, so a batch gets fewer attempts than in a run. */
enum { MAX_FAILURES = 3 };

static bool take_row(void *context, const Row *row, GError **error)
{
    SerialRead *read = context;
    if (read->take_row(read->context, row, error))
        return true;

    read->is_stopped = error && error_is(*error, ERROR_STOPPED);
    return false;
}

/* Rows cannot be taken back, so only an attempt that gave none is made again. */
static ReadResult *read_with_retries(SerialRead *read, const json_t *spec, GError **error)
{
    const Collection *collection = read->source->collection;
    Retry retry = retry_new(collection->timeout_ms, MIN(collection->retries, MAX_FAILURES));
    RowSink sink = {.take_row = take_row, .context = read};
    for (;;) {
        g_autoptr(ReadResult) result = batch_new_result();
        g_autoptr(GError) problem = NULL;
        if (batch_read(read->source, read->plan, spec, &sink, result, &problem))
            return g_steal_pointer(&result);

        if (result->rows > 0 || !retry_wait(&retry, problem)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return NULL;
        }
    }
}

/* Reads the batch `first` and its remainders, and then the batches that those have added. */
static bool read_chain(SerialRead *read, json_t *first, int64_t parent_chain, GError **error)
{
    int64_t chain = ++read->chain_count;
    read->chain = chain;
    read->parent_chain = parent_chain;

    json_auto_t *added = json_array();
    json_auto_t *spec = json_incref(first);
    while (spec) {
        g_autoptr(ReadResult) result = read_with_retries(read, spec, error);
        if (!result)
            return false;
        if (read->is_stopped)
            return true;
        if (read->end_batch && !read->end_batch(read->context, result->accumulator, error))
            return false;

        json_array_extend(added, result->added);
        json_replace(&spec, g_steal_pointer(&result->remainder));
    }

    json_each (child, added)
        if (!read->is_stopped && !read_chain(read, child, chain, error))
            return false;
    return true;
}

bool serial_read_plan(SerialRead *read, GError **error)
{
    json_each (spec, read->plan->batches)
        if (!read->is_stopped && !read_chain(read, spec, 0, error))
            return false;
    return true;
}
