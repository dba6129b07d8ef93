/* Reading: one attempt at one batch, from the connector into staging. */
#include "common/base/breakpoint.h"
#include "common/base/clock.h"
#include "common/protocol/accumulator.h"
#include "worker/load/staging/replay.h"
#include "worker/load/staging/unread.h"
#include "worker/load/staging/writer.h"
#include "worker/load/table/dead_letter.h"
#include "worker/task/task_internal.h"

enum { PROGRESS_ROWS = 1024, PROGRESS_MS = 200 };

/* A Batch, and the runner's side of it. */
typedef struct {
    Batch batch;
    const Task *task;
    Writer *writer;
    UnreadWriter *unread_writer;
    bool is_committed; /* its rows are, though it may still be listing the unread ones */
    int64_t rows, limit, faults;
    int64_t reported_ms;
} Attempt;

/* A share of the run's rows can be checked only when all are read. */
static bool admit_fault(Attempt *attempt, const char *fault, GError **error)
{
    int64_t allowed = attempt->limit ?: letters_allowed(attempt->task->source.settings, -1);
    accumulator_raise_flag(attempt->batch.accumulator, "faults");
    if (++attempt->faults <= allowed)
        return true;
    return allowed ? fail(error, ERROR_DATA,
                          "more rows are rejected than the %" G_GINT64_FORMAT " that max_rejected allows, as %s",
                          allowed, fault)
                   : fail(error, ERROR_DATA, "%s", fault);
}

static bool emit(Batch *batch, const Row *row, GError **error)
{
    Attempt *attempt = (Attempt *)batch;
    const Task *task = attempt->task;
    if (!attempt->rows && !unread_writer_commit(attempt->unread_writer, error))
        return false;
    if ((row->fault && !admit_fault(attempt, row->fault, error)) || !writer_add(attempt->writer, row, error))
        return false;
    if (task->connector->strategy.fold && !row->fault)
        task->connector->strategy.fold(&task->source, batch->accumulator, row);

    if (++attempt->rows == 1)
        breakpoint("read.begun");
    if (task->host.progress && attempt->rows % PROGRESS_ROWS == 0 &&
        clock_now_ms() - attempt->reported_ms > PROGRESS_MS) {
        attempt->reported_ms = clock_now_ms();
        task->host.progress(task->host.context, attempt->rows);
    }
    if (attempt->rows == attempt->limit)
        return fail(error, ERROR_STOPPED, "the read has reached its limit of rows");
    return true;
}

static bool commit_rows(Attempt *attempt, GError **error)
{
    if (attempt->is_committed || !attempt->rows)
        return true;
    attempt->is_committed = true;
    return writer_commit(attempt->writer, error);
}

/* The rows and the list share a session, which has room for one COPY at a time. */
static bool emit_unread(UnreadRows *unread, const Row *row, GError **error)
{
    Attempt *attempt = unread->context;
    if (!commit_rows(attempt, error))
        return false;
    unread->count++;
    return unread_writer_add(attempt->unread_writer, row, error);
}

json_t *task_read_in(Task *task, const TargetSession *load, int64_t limit, GError **error)
{
    json_auto_t *accumulator = json_object();
    json_auto_t *added = json_array();
    g_autoptr(Writer) writer = writer_new(load, accumulator);
    g_autoptr(UnreadWriter) unread_writer = unread_writer_new(load);
    Attempt attempt = {
        .batch = {json_object_get(load->order, "spec"), json_get(load->plan, "context"), accumulator, added,
                  .repairs = json_text_is(load->settings, "bad_characters", "replace"), .emit = emit,
                  .takes_misfits = true},
        .task = task,
        .writer = writer,
        .unread_writer = unread_writer,
        .limit = limit,
    };
    attempt.batch.unread = (UnreadRows){
        .detail = unread_detail(load),
        .columns = json_get(load->plan, "unread_columns"),
        .emit = emit_unread,
        .context = &attempt,
    };
    if (task->connector->strategy.seed)
        task->connector->strategy.seed(&task->source, accumulator);

    bool is_read = task->connector->read(&task->source, &attempt.batch, error);
    json_auto_t *remainder = attempt.batch.remainder;
    if (limit && attempt.rows == limit)
        g_clear_error(error);
    else if (!is_read)
        return NULL;
    json_object_update_new(accumulator, json_pack("{ss* so*}", "listing", attempt.batch.listing, "voids",
                                                  attempt.batch.voids ? json_true() : NULL));
    accumulator_count_unread(accumulator, attempt.batch.unread.count);

    /* The rows are committed before anyone hears of them. */
    if (!commit_rows(&attempt, error) || !unread_writer_commit(unread_writer, error))
        return NULL;
    return json_pack("{sI sO sO sO*}", "rows", (json_int_t)attempt.rows, "accumulator", accumulator, "added", added,
                     "remainder", remainder);
}

json_t *task_read(Task *task, GError **error)
{
    g_autoptr(TargetSession) load = task_open_target(task, error);
    return !load ? NULL : load_is_replay(load) ? replay_read(load, error) : task_read_in(task, load, 0, error);
}
