/* tidemark write and remove-all: the commands that change a collection's source at once, outside any run. */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "common/base/clock.h"
#include "common/base/process.h"

enum {
    /* `write` sends its input in chunks, one to a call. Each call has a cost of its own, but must also end within
     * the collection's timeout. So chunks start short, and grow for as long as their calls are quick. */
    MIN_CHUNK_ROWS = 1000,
    MAX_CHUNK_ROWS = 16000,
    QUICK_CALL_MS = 200,

    MAX_LINE_MIB = 3,
    MAX_LINE_BYTES = MAX_LINE_MIB << 20,

    /* Escaping doubles this at most, and a request may have 8 MiB. */
    CHUNK_BYTES = MAX_LINE_BYTES,
};

static const char BYTE_ORDER_MARK[] = "\ufeff";

/* The rows of one call of row.write. */
typedef struct {
    json_t *rows;         /* an array of strings, each the JSON text of one row */
    GArray *line_numbers; /* of int64_t: the line of standard input that each row came from */
    unsigned max_rows;
} Chunk;

/* Standard input, a line at a time. */
typedef struct {
    char *line;
    size_t capacity;
    size_t size; /* of a line that has been read, and is in no chunk yet; or 0 */
    int64_t line_number;
} Input;

static void input_clear(Input *input)
{
    g_free(input->line);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Input, input_clear)

/* How far `write` has come. */
typedef struct {
    int64_t rows_written;
    int64_t rows_refused;
} WriteTotals;

static Chunk *chunk_new(unsigned max_rows)
{
    Chunk *chunk = g_new(Chunk, 1);
    chunk->rows = json_array();
    chunk->line_numbers = g_array_new(false, false, sizeof(int64_t));
    chunk->max_rows = max_rows;
    return chunk;
}

static void chunk_free(Chunk *chunk)
{
    json_decref(chunk->rows);
    g_array_unref(chunk->line_numbers);
    g_free(chunk);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chunk, chunk_free)

static bool chunk_is_empty(const Chunk *chunk)
{
    return chunk->line_numbers->len == 0;
}

static bool is_input_ready(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    return poll(&input, 1, 0) > 0;
}

/* Whether a chunk has enough rows to be sent. A long one does not wait for a slow producer. */
static bool chunk_is_full(const Chunk *chunk)
{
    unsigned rows = chunk->line_numbers->len;
    if (rows >= chunk->max_rows)
        return true;
    return rows >= MIN_CHUNK_ROWS && !is_input_ready();
}

/* Adds a line of input as a row, unless it is blank. Trims `line` in place. */
static void chunk_add_line(Chunk *chunk, char *line, int64_t line_number)
{
    const char *row = g_strstrip(line);
    if (!*row)
        return;

    /* Some editors begin a UTF-8 file with a byte order mark, which is not JSON. */
    if (g_str_has_prefix(row, BYTE_ORDER_MARK))
        row += strlen(BYTE_ORDER_MARK);

    json_array_append_new(chunk->rows, json_string_nocheck(row));
    g_array_append_val(chunk->line_numbers, line_number);
}

/* The line of input that the row at `index` came from, counting rows from 0. Returns 0 if there is no such row. */
static int64_t chunk_line_number(const Chunk *chunk, int64_t index)
{
    if (index < 0 || index >= chunk->line_numbers->len)
        return 0;
    return g_array_index(chunk->line_numbers, int64_t, index);
}

/* Reads the next line, unless one is waiting. Leaves `size` at 0 at the end of the input. */
static bool await_line(Input *input, GError **error)
{
    if (input->size > 0)
        return true;

    ssize_t size = getline(&input->line, &input->capacity, stdin);
    if (size <= 0)
        return true;
    input->size = (size_t)size;
    input->line_number++;

    if (size > MAX_LINE_BYTES || !g_utf8_validate(input->line, size, NULL))
        return fail(error, ERROR_DATA, "line %" G_GINT64_FORMAT " is not UTF-8, or is over the limit of %d MiB",
                    input->line_number, MAX_LINE_MIB);
    return true;
}

/* Fills `chunk` from standard input, until it is full or the input ends. It stays empty only at the end of the input,
 * however many blank lines come first. */
static bool read_lines(Chunk *chunk, Input *input, GError **error)
{
    size_t bytes = 0;
    while (!chunk_is_full(chunk)) {
        if (!await_line(input, error))
            return false;

        bytes += input->size;
        if (input->size == 0 || (bytes > CHUNK_BYTES && !chunk_is_empty(chunk)))
            break;

        chunk_add_line(chunk, input->line, input->line_number);
        input->size = 0;
    }
    return true;
}

/* Does as read_lines(), and lets Ctrl-C end the process meanwhile. A caught signal would not end a wait for input. */
static bool read_lines_interruptibly(Chunk *chunk, Input *input, GError **error)
{
    process_release_stop_signals();
    bool is_read = read_lines(chunk, input, error);

    /* Once signals are caught again, the invocation's own descriptor hears them. The new one is not needed. */
    int spare_fd = process_catch_stop_signals();
    close(spare_fd);
    return is_read;
}

/* The callback for a stream in which only the result matters. */
static bool ignore_line(void *context, const char *line, GError **error)
{
    return true;
}

/* Calls one of the `row` methods, which answer with a stream, and returns its result. Borrows `params`. The call is
 * made only once, since a write may not be safe to repeat. */
static json_t *call_row_method(const Invocation *invocation, const char *method, json_t *params, GError **error)
{
    ClientStream stream = {.take_line = ignore_line, .stop_fd = invocation->stop_fd};
    json_t *result = client_stream(invocation->cluster->client, method, params, &stream, error);
    if (!result)
        fail_in_collection(error, json_text(params, "collection"));
    return result;
}

/* Reports a row of `chunk` that the source refused, by its line. `refusal` is {row, reason}, and counts rows from 1. */
static void report_refusal(Invocation *invocation, const Chunk *chunk, const json_t *refusal)
{
    int64_t line_number = chunk_line_number(chunk, json_int(refusal, "row") - 1);

    g_autoptr(GError) problem = NULL;
    error_set(&problem, ERROR_DATA, "line %" G_GINT64_FORMAT " was refused: %s", line_number,
              json_text(refusal, "reason"));
    invocation_report(invocation, NULL, problem);
}

/* Prints what the source calls a row of `chunk`, by its line. `assigned` is {row, id, version}. */
static void print_assigned(const Invocation *invocation, const Chunk *chunk, const json_t *assigned)
{
    int64_t line_number = chunk_line_number(chunk, json_int(assigned, "row") - 1);
    const char *id = json_text(assigned, "id");
    if (invocation_wants_json(invocation)) {
        json_auto_t *entry = json_pack("{sI ss* ss*}", "line", (json_int_t)line_number, "id", id, "version",
                                       json_text(assigned, "version"));
        g_autofree char *text = json_format(entry);
        puts(text);
    } else if (id) {
        g_autofree char *quoted_id = json_quote(id);
        printf("line %" G_GINT64_FORMAT " has the id %s\n", line_number, quoted_id);
    }
}

/* Adds to an error the line of the chunk's row at `index`, before which all rows have been dealt with. Always returns
 * false. */
static bool fail_from_row(GError **error, const Chunk *chunk, int64_t index)
{
    if (chunk_is_empty(chunk))
        return false;
    return fail_while(error, "from line %" G_GINT64_FORMAT " on", chunk_line_number(chunk, index));
}

/* Sends a chunk to the source, and adds the outcome to `totals`. A refused row is reported and shows in the exit
 * status, but is no failure here. `params` identifies the collection, and gets the chunk's rows. */
static bool send_chunk(Invocation *invocation, json_t *params, const Chunk *chunk, WriteTotals *totals, GError **error)
{
    json_object_set(params, "rows", chunk->rows);
    json_auto_t *result = call_row_method(invocation, "row.write", params, error);
    if (!result)
        return fail_from_row(error, chunk, 0);

    totals->rows_written += json_int(result, "written");
    json_each (refusal, json_get(result, "refused")) {
        totals->rows_refused++;
        report_refusal(invocation, chunk, refusal);
    }
    json_each (assigned, json_get(result, "assigned"))
        print_assigned(invocation, chunk, assigned);

    const json_t *failed = json_get(result, "failed");
    if (!failed)
        return true;

    g_propagate_error(error, error_from_json(json_get(failed, "error")));
    fail_in_collection(error, json_text(params, "collection"));
    return fail_from_row(error, chunk, json_int(failed, "row") - 1);
}

/* Sends all of standard input, a chunk at a time, and stops at the first chunk that cannot be read or sent. */
static bool send_all_input(Invocation *invocation, json_t *params, WriteTotals *totals, GError **error)
{
    g_auto(Input) input = {0};
    unsigned max_rows = MIN_CHUNK_ROWS;
    while (true) {
        g_autoptr(Chunk) chunk = chunk_new(max_rows);
        if (!read_lines_interruptibly(chunk, &input, error))
            return fail_from_row(error, chunk, 0);
        if (chunk_is_empty(chunk))
            return true;

        int64_t began_ms = clock_now_ms();
        if (!send_chunk(invocation, params, chunk, totals, error))
            return false;

        bool was_quick = clock_now_ms() - began_ms < QUICK_CALL_MS;
        max_rows = was_quick ? MIN(4 * chunk->line_numbers->len, MAX_CHUNK_ROWS) : max_rows / 2;
        max_rows = MAX(max_rows, MIN_CHUNK_ROWS);
    }
}

static void print_totals(const Invocation *invocation, const WriteTotals *totals)
{
    if (invocation_wants_json(invocation)) {
        json_auto_t *counts = json_object();
        json_object_set_new(counts, "written", json_integer(totals->rows_written));
        json_object_set_new(counts, "refused", json_integer(totals->rows_refused));
        print_json(counts);
        return;
    }

    const char *verb = json_flag(invocation->options, "remove") ? "removed" : "written";
    printf("%" G_GINT64_FORMAT " %s, %" G_GINT64_FORMAT " refused\n", totals->rows_written, verb, totals->rows_refused);
}

static bool execute_write(Invocation *invocation, GError **error)
{
    json_auto_t *params = invocation_open_collection(invocation, invocation_arg(invocation, 0), error);
    if (!params)
        return false;
    invocation_copy_option(invocation, "remove", params);
    json_object_set_new(params, "partial", json_true());

    WriteTotals totals = {0};
    bool is_all_sent = send_all_input(invocation, params, &totals, error);

    /* The totals are printed after a failure too, because the earlier chunks have changed the source. */
    print_totals(invocation, &totals);
    return is_all_sent;
}

static const Setting WRITE_OPTIONS[] = {
    OPTION_FILE,
    {.name = "remove", .type = SETTING_BOOLEAN, .help = "Remove the rows with their keys instead."},
    OPTION_JSON,
    {},
};

const Command WRITE_COMMAND = {
    .name = "write",
    .usage = "COLLECTION",
    .help = "Writes JSON lines from standard input to the collection's source, live.",
    .options = WRITE_OPTIONS,
    .min_args = 1,
    .max_args = 1,
    .run = execute_write,
};

static bool execute_remove_all(Invocation *invocation, GError **error)
{
    const char *name = invocation_arg(invocation, 0);
    if (!json_flag(invocation->options, "yes"))
        return fail(error, ERROR_CONFIG,
                    "this would remove every row from the source of %s. If you mean that, add --yes", name);

    json_auto_t *params = invocation_open_collection(invocation, name, error);
    if (!params)
        return false;

    /* The method has a guard of its own, and wants the collection's name a second time. */
    json_object_set_new(params, "confirm", json_string(name));
    json_auto_t *result = call_row_method(invocation, "row.remove_all", params, error);
    return result != NULL;
}

static const Setting REMOVE_ALL_OPTIONS[] = {
    OPTION_FILE,
    {.name = "yes", .type = SETTING_BOOLEAN, .help = "Confirm it. Without this, nothing is removed."},
    {},
};

const Command REMOVE_ALL_COMMAND = {
    .name = "remove-all",
    .usage = "COLLECTION",
    .help = "Removes every row from the collection's source, live.",
    .options = REMOVE_ALL_OPTIONS,
    .min_args = 1,
    .max_args = 1,
    .run = execute_remove_all,
};
