#include "worker/interface/batch.h"

typedef struct {
    const ConnectorContext *source;
    const RowSink *sink;
    ReadResult *result;
    bool is_stopped; /* the sink has all the rows that it wants */
} Driver;

/* Folds a row into the batch's accumulator, and gives it to the sink. */
static bool pass_row(Batch *batch, const Row *row, GError **error)
{
    Driver *driver = batch->runner;
    const ReadOps *hooks = driver->source->connector->read;
    if (hooks->fold && row->operation != ROW_INVALID)
        hooks->fold(driver->source, batch->accumulator, row);
    driver->result->rows++;

    if (driver->sink->take_row(driver->sink->context, row, error))
        return true;

    /* The connector may put an error of its own in the place of this one, so the reason is noted here. */
    driver->is_stopped = error && error_is(*error, ERROR_STOPPED);
    return false;
}

/* Returns a JSON object's text with ROW_TOMBSTONE as its first field. */
static GString *mark_as_tombstone(const char *object, size_t size)
{
    const char *end = object + size;
    const char *members = (const char *)memchr(object, '{', size) + 1;
    while (g_ascii_isspace(*members))
        members++;

    GString *marked = g_string_new("{\"" ROW_TOMBSTONE "\":true");
    if (*members != '}')
        g_string_append_c(marked, ',');
    return g_string_append_len(marked, members, end - members);
}

/* Batch.emit. Staging and dead letters keep only a row's record, so a delete must show in the record itself. */
static bool emit_row(Batch *batch, const Row *row, GError **error)
{
    if (row->operation != ROW_DELETE)
        return pass_row(batch, row, error);

    g_autoptr(GString) record = mark_as_tombstone(row->data, row->size);
    Row tombstone = *row;
    tombstone.data = record->str;
    tombstone.size = record->len;
    return pass_row(batch, &tombstone, error);
}

static bool emit_unread_row(UnreadRows *unread, const Row *row, GError **error)
{
    const Driver *driver = unread->runner;
    unread->count++;
    return driver->sink->take_unread_row(driver->sink->context, row, error);
}

static bool emit_state(Batch *batch, const RowState *state, GError **error)
{
    const RowSink *sink = ((const Driver *)batch->runner)->sink;
    if (!sink->take_state)
        return true;
    return sink->take_state(sink->context, state, error);
}

ReadResult *batch_new_result(void)
{
    ReadResult *result = read_result_new();
    result->accumulator = accumulator_new();
    return result;
}

bool batch_read(ConnectorContext *source, const Plan *plan, const json_t *spec, const RowSink *sink, ReadResult *result,
                GError **error)
{
    Driver driver = {.source = source, .sink = sink, .result = result};
    Batch batch = {
        .spec = spec,
        .context = plan->context,
        .repairs = source->collection->bad_characters == BAD_CHARACTERS_REPLACE,
        .takes_misfits = sink->takes_misfits,
        .emit = emit_row,
        .emit_state = emit_state,
        .runner = &driver,
        .accumulator = result->accumulator,
        .added = result->added,
    };
    if (sink->take_unread_row)
        batch.unread = (UnreadRows){
            .detail = plan->unread_detail,
            .columns = plan->unread_columns,
            .emit = emit_unread_row,
            .runner = &driver,
        };

    const ReadOps *hooks = source->connector->read;
    if (hooks->seed)
        hooks->seed(source, result->accumulator);

    g_autoptr(GError) problem = NULL;
    bool is_read = hooks->read(source, &batch, &problem);
    result->remainder = batch.remainder;
    if (!is_read && !driver.is_stopped) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }

    result->accumulator->overlap_group = g_strdup(batch.overlap_group);
    result->accumulator->discards_rows = batch.discards_rows;
    result->accumulator->unread += batch.unread.count;
    return true;
}
