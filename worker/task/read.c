#include "worker/task/read.h"

#include "common/base/breakpoint.h"
#include "common/base/clock.h"
#include "worker/interface/batch.h"
#include "worker/load/staging/replay.h"
#include "worker/load/staging/state_list.h"
#include "worker/load/staging/unread.h"
#include "worker/load/staging/writer.h"
#include "worker/task/field_filter.h"

/* The clock is looked at every so many rows, and progress is reported if so much time has passed. */
enum { PROGRESS_ROWS = 1024, PROGRESS_MS = 200 };

/* The runner's side of one attempt. The rows and the lists beside them share a session, which has room for one COPY
 * at a time. So each writer commits before another begins. */
typedef struct {
    const Task *task;
    ReadResult *result;
    FieldFilter *filter; /* or NULL */
    Writer *writer;
    ListWriter *unread_writer;
    ListWriter *state_writer;
    ListWriter *open_list; /* the one of those two that has had the last row, or NULL */
    GString *state_line;
    int64_t limit; /* or 0 */
    int64_t invalid_rows;
    int64_t reported_ms;
} Attempt;

/* Counts a row that could not be parsed, and fails if this batch alone has more of them than the run may reject. A
 * limit that is a share of the run's rows can be checked only when all are read. A preview shows all such rows. */
static bool admit_invalid_row(Attempt *attempt, const char *reason, GError **error)
{
    attempt->result->accumulator->has_parse_errors = true;
    attempt->invalid_rows++;

    int64_t allowed = collection_max_rejected(attempt->task->run->collection, ROW_COUNT_UNKNOWN);
    if (attempt->limit || attempt->invalid_rows <= allowed)
        return true;
    if (allowed == 0)
        return fail(error, ERROR_DATA, "%s", reason);
    return fail(error, ERROR_DATA,
                "more rows are rejected than the %" G_GINT64_FORMAT " that max_rejected allows, as %s", allowed,
                reason);
}

static void report_progress(Attempt *attempt)
{
    const TaskHost *host = &attempt->task->host;
    if (!host->progress || clock_now_ms() - attempt->reported_ms <= PROGRESS_MS)
        return;

    attempt->reported_ms = clock_now_ms();
    host->progress(host->context, attempt->result->rows);
}

/* Turns to the writer `list`, or with NULL to that of the rows, and commits what the one before it has. */
static bool turn_to(Attempt *attempt, ListWriter *list, GError **error)
{
    ListWriter *before = attempt->open_list;
    if (before == list)
        return true;

    attempt->open_list = list;
    if (before)
        return list_writer_commit(before, error);
    return writer_commit(attempt->writer, error);
}

static bool take_row(void *context, const Row *row, GError **error)
{
    Attempt *attempt = context;
    if (!turn_to(attempt, NULL, error))
        return false;

    row = field_filter_apply(attempt->filter, row);
    if (row->operation == ROW_INVALID && !admit_invalid_row(attempt, row->parse_error, error))
        return false;
    if (!writer_add(attempt->writer, row, error))
        return false;

    int64_t rows = attempt->result->rows;
    if (rows == 1)
        breakpoint("read.begun");
    if (rows % PROGRESS_ROWS == 0)
        report_progress(attempt);
    if (rows == attempt->limit)
        return fail(error, ERROR_STOPPED, "the read has reached its limit of rows");
    return true;
}

static bool take_unread_row(void *context, const Row *row, GError **error)
{
    Attempt *attempt = context;
    if (!turn_to(attempt, attempt->unread_writer, error))
        return false;
    return list_writer_add(attempt->unread_writer, field_filter_apply_to_unread(attempt->filter, row), error);
}

static bool take_state(void *context, const RowState *state, GError **error)
{
    Attempt *attempt = context;
    if (!turn_to(attempt, attempt->state_writer, error))
        return false;

    RowState filtered = *state;
    filtered.row = *field_filter_apply_to_state(attempt->filter, &state->row);
    attempt->result->accumulator->states++;
    state_list_spell(&filtered, attempt->result->accumulator->states, attempt->state_line);

    Row line = {.data = attempt->state_line->str, .size = attempt->state_line->len};
    return list_writer_add(attempt->state_writer, &line, error);
}

/* Reads every batch of the plan into one result, with the remainders and the further batches that they lead to. */
static bool read_whole_plan(Task *task, const RowSink *sink, ReadResult *result, GError **error)
{
    const Plan *plan = task->run->plan;
    json_auto_t *pending = json_copy(plan->batches);
    for (size_t i = 0; i < json_array_size(pending); i++) {
        if (!batch_read(&task->source, plan, json_array_get(pending, i), sink, result, error))
            return false;

        if (result->remainder)
            json_array_insert_new(pending, i + 1, g_steal_pointer(&result->remainder));
        json_array_extend(pending, result->added);
        json_array_clear(result->added);
    }
    return true;
}

typedef enum { READ_ONE_BATCH, READ_WHOLE_PLAN } ReadExtent;

static ReadResult *read_into_staging(Task *task, const TargetSession *session, const BatchAttempt *batch,
                                     ReadExtent extent, int64_t limit, GError **error)
{
    g_autoptr(ReadResult) result = batch_new_result();
    g_autoptr(Writer) writer = writer_new(session, batch, result->accumulator);
    g_autoptr(ListWriter) unread_writer = unread_writer_new(session);
    g_autoptr(ListWriter) state_writer = state_list_writer_new(session);
    g_autoptr(GString) state_line = g_string_new(NULL);
    g_autoptr(FieldFilter) filter = field_filter_new(task->run->collection, task->run->plan);
    Attempt attempt = {
        .task = task,
        .result = result,
        .filter = filter,
        .writer = writer,
        .unread_writer = unread_writer,
        .state_writer = state_writer,
        .state_line = state_line,
        .limit = limit,
    };
    RowSink sink = {
        .take_row = take_row,
        .take_unread_row = take_unread_row,
        .take_state = take_state,
        .takes_misfits = true,
        .context = &attempt,
    };
    bool is_read;
    if (extent == READ_ONE_BATCH)
        is_read = batch_read(&task->source, task->run->plan, batch->spec, &sink, result, error);
    else
        is_read = read_whole_plan(task, &sink, result, error);
    if (!is_read) {
        field_filter_hide_quotes(task->run->collection, error);
        return NULL;
    }
    field_filter_amend(filter, result->accumulator);

    /* The rows are committed before anyone hears of them. */
    if (!turn_to(&attempt, NULL, error))
        return NULL;
    if (!writer_commit(writer, error))
        return NULL;
    breakpoint("read.staged");
    return g_steal_pointer(&result);
}

ReadResult *task_read_in_session(Task *task, const TargetSession *session, const BatchAttempt *batch, int64_t limit,
                                 GError **error)
{
    return read_into_staging(task, session, batch, READ_ONE_BATCH, limit, error);
}

ReadResult *task_read_whole_plan(Task *task, const TargetSession *session, const BatchAttempt *batch, GError **error)
{
    return read_into_staging(task, session, batch, READ_WHOLE_PLAN, 0, error);
}

static ReadResult *read_dead_letters(const TargetSession *session, const BatchAttempt *batch, GError **error)
{
    g_autoptr(ReadResult) result = batch_new_result();
    if (!replay_read(session, batch, result, error))
        return NULL;
    return g_steal_pointer(&result);
}

json_t *task_read(Task *task, GError **error)
{
    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return NULL;

    const BatchAttempt *batch = &task->request->batch;
    g_autoptr(ReadResult) result = NULL;
    if (run_is_replay(task->run))
        result = read_dead_letters(session, batch, error);
    else
        result = task_read_in_session(task, session, batch, 0, error);

    if (!result)
        return NULL;
    return read_result_to_json(result);
}
