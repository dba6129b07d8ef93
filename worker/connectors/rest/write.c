#include "worker/connectors/rest/write.h"

#include "worker/connectors/rest/row_steps.h"
#include "worker/connectors/rest/write_send.h"

/* An API may think about a write for as long as the connection's `timeout`. */
enum { NO_SILENCE_LIMIT = 0 };

/* Sends one request, and chooses what follows for each of its rows. */
static bool send_group(RowWriter *writer, const TargetRequest *request, RowGroup group, GError **error)
{
    g_autoptr(GError) failure = NULL;
    write_send(writer, request, group, &failure);

    /* A list that was halved may fail after some of its rows were answered. What is known of those must not be lost. */
    for (size_t i = 0; i < group.count; i++)
        row_steps_keep_answered_id(group.rows[i]);
    if (failure) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }

    for (size_t i = 0; i < group.count; i++) {
        if (!row_steps_choose_next(writer, group.rows[i], error))
            return false;
    }
    return true;
}

/* Sends `request` for the rows whose next step is `step`: in one list if it takes one, and otherwise one by one. */
static bool send_step(RowWriter *writer, GArray *rows, RowStep step, const TargetRequest *request, GError **error)
{
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    for (unsigned i = 0; i < rows->len; i++) {
        TargetRow *row = &g_array_index(rows, TargetRow, i);
        if (row->step == step && row_steps_start_request(request, row))
            g_ptr_array_add(due, row);
    }
    if (due->len == 0)
        return true;

    size_t rows_per_request = request->is_bulk ? due->len : 1;
    for (size_t first = 0; first < due->len; first += rows_per_request) {
        RowGroup group = {.rows = (TargetRow **)due->pdata + first, .count = rows_per_request};
        if (!send_group(writer, request, group, error))
            return false;
    }
    return true;
}

static bool has_unfinished_row(const GArray *rows)
{
    for (unsigned i = 0; i < rows->len; i++) {
        if (g_array_index(rows, TargetRow, i).step != STEP_DONE)
            return true;
    }
    return false;
}

static bool write_rows(RowWriter *writer, GError **error)
{
    const WriteRequest *delivery = writer->delivery;
    g_autoptr(GArray) rows = g_array_sized_new(false, false, sizeof(TargetRow), (unsigned)delivery->count);
    g_array_set_clear_func(rows, target_row_clear);
    for (size_t i = 0; i < delivery->count; i++) {
        TargetRow row = {.outgoing = &delivery->rows[i]};
        g_array_append_val(rows, row);
        if (!row_steps_choose_first(writer, &g_array_index(rows, TargetRow, i), error))
            return false;
    }

    const RestTarget *target = writer->target;
    while (has_unfinished_row(rows)) {
        if (!send_step(writer, rows, STEP_CREATE, target->create, error))
            return false;
        if (!send_step(writer, rows, STEP_UPDATE, target->update, error))
            return false;
        if (!send_step(writer, rows, STEP_REMOVE, target->remove, error))
            return false;
    }
    return true;
}

/* What the calls of one task share, in the context's `state`. */
typedef struct {
    Api *api;
    RestTarget *target;
} TaskState;

static void task_state_free(void *data)
{
    TaskState *state = data;
    g_clear_pointer(&state->api, api_free);
    g_clear_pointer(&state->target, rest_target_free);
    g_free(state);
}

static TaskState *get_task_state(ConnectorContext *source, const json_t *write_settings, GError **error)
{
    if (!source->state) {
        source->state = g_new0(TaskState, 1);
        source->free_state = task_state_free;
    }

    TaskState *state = source->state;
    if (!state->target)
        state->target = rest_target_new(write_settings, error);
    if (!state->target)
        return NULL;

    /* A request on a connection that the server has just closed has an unknown fate. Where that makes its row a dead
     * letter, each call gets a new connection. */
    if (state->target->is_at_most_once)
        g_clear_pointer(&state->api, api_free);
    if (!state->api)
        state->api = api_new(source, NO_SILENCE_LIMIT);
    return state;
}

bool rest_write(ConnectorContext *source, WriteRequest *delivery, GError **error)
{
    delivery->is_untouched = true;
    TaskState *state = get_task_state(source, delivery->write_settings, error);
    if (!state)
        return false;

    RowWriter writer = {.api = state->api, .target = state->target, .delivery = delivery};
    bool is_written = write_rows(&writer, error);
    delivery->is_untouched = !writer.has_written;
    return is_written;
}

bool rest_remove_all(ConnectorContext *source, const json_t *write_settings, GError **error)
{
    TaskState *state = get_task_state(source, write_settings, error);
    if (!state)
        return false;

    RowWriter writer = {.api = state->api, .target = state->target, .has_asked = true};
    return write_send(&writer, state->target->remove_all, (RowGroup){0}, error);
}
