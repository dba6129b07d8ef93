/* The commands that write to a source live. */
#include "cli/commands/commands.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CALL_ROWS = 1000, CALL_BYTES = 1 << 20, MAX_LINE_BYTES = 3 << 20 };

static bool ignore(void *context, const char *line, GError **error)
{
    return true;
}

static json_t *call(const Invocation *invocation, const char *method, json_t *params, GError **error)
{
    json_t *result = client_stream(invocation->cluster->client, method, params,
                                   &(ClientStream){ignore, NULL, invocation->stop_fd}, error);
    if (!result)
        fail_in_collection(error, json_text(params, "collection"));
    return result;
}

/* Reads the next lines that are not blank into `rows`, and their numbers into `numbers`. */
static bool read_rows(int64_t *number, json_t *rows, json_t *numbers, GError **error)
{
    g_autofree char *line = NULL;
    size_t room = 0, bytes = 0;
    for (ssize_t size;
         json_array_size(rows) < CALL_ROWS && (bytes < CALL_BYTES || !json_array_size(rows)) &&
         (size = getline(&line, &room, stdin)) > 0;
         bytes += (size_t)size) {
        if (++*number && (size > MAX_LINE_BYTES || !g_utf8_validate(line, size, NULL)))
            return fail(error, ERROR_DATA, "line %" G_GINT64_FORMAT " is not UTF-8, or is over the limit of 3 MiB",
                        *number);
        if (*g_strstrip(line) &&
            json_array_append_new(rows,
                                  json_string(line + (g_str_has_prefix(line, "\ufeff") ? strlen("\ufeff") : 0))) == 0)
            json_array_append_new(numbers, json_integer(*number));
    }
    return true;
}

static bool write_rows(Invocation *invocation, GError **error)
{
    json_auto_t *params = invocation_address(invocation, json_string_value(json_array_get(invocation->args, 0)), error);
    json_object_set(params, "remove", json_get(invocation->options, "remove"));
    int64_t number = 0, written = 0, refused = 0;
    while (params) {
        json_auto_t *rows = json_array();
        json_auto_t *numbers = json_array();
        process_release_stop_signals(); /* Ctrl-C must end a wait for input */
        bool is_read = read_rows(&number, rows, numbers, error);
        close(process_catch_stop_signals());
        json_auto_t *result = is_read && json_array_size(rows) && json_object_set(params, "rows", rows) == 0
                                  ? call(invocation, "row.write", params, error)
                                  : NULL;
        if (!result && *error && json_array_size(numbers))
            error_add_context(error, "from line %lld on", json_integer_value(json_array_get(numbers, 0)));
        if (!result)
            break;
        written += json_int(result, "written");
        refused += (int64_t)json_array_size(json_get(result, "refused"));
        json_each (refusal, json_get(result, "refused")) {
            g_autoptr(GError) problem = NULL;
            error_set(&problem, ERROR_DATA, "line %lld was refused: %s",
                      json_integer_value(json_array_get(numbers, json_int(refusal, "row") - 1)),
                      json_text(refusal, "reason"));
            invocation_report(invocation, NULL, problem);
        }
    }
    json_auto_t *counts = json_pack("{sI sI}", "written", (json_int_t)written, "refused", (json_int_t)refused);
    if (params && json_flag(invocation->options, "json"))
        print_json(counts);
    else if (params)
        printf("%" G_GINT64_FORMAT " %s, %" G_GINT64_FORMAT " refused\n", written,
               json_flag(params, "remove") ? "removed" : "written", refused);
    return !*error;
}

const Command WRITE_COMMAND = {
    .name = "write",
    .usage = "COLLECTION",
    .help = "Writes JSON lines from standard input to the collection's source, live.",
    .options = OPTIONS(OPTION_FILE, {"remove", SETTING_BOOLEAN, .help = "Remove the rows with their keys instead."},
                       OPTION_JSON),
    .min_args = 1,
    .max_args = 1,
    .run = write_rows,
};

static bool remove_all(Invocation *invocation, GError **error)
{
    const char *name = json_string_value(json_array_get(invocation->args, 0));
    if (!json_flag(invocation->options, "yes"))
        return fail(error, ERROR_CONFIG,
                    "this would remove every row from the source of %s. If you mean that, add --yes", name);
    json_auto_t *params = invocation_address(invocation, name, error);
    json_auto_t *result = json_object_set_new(params, "confirm", json_string(name)) == 0
                              ? call(invocation, "row.remove_all", params, error)
                              : NULL;
    return result != NULL;
}

const Command REMOVE_ALL_COMMAND = {
    .name = "remove-all",
    .usage = "COLLECTION",
    .help = "Removes every row from the collection's source, live.",
    .options = OPTIONS(OPTION_FILE, {"yes", SETTING_BOOLEAN, .help = "Confirm it. Without this, nothing is removed."}),
    .min_args = 1,
    .max_args = 1,
    .run = remove_all,
};
