/* tidemark checkpoint. */
#include "cli/commands/commands.h"

enum { FIRST_VALUE = 2 };

static const PrintColumn COLUMNS[] = {
    {"COLLECTION", "collection", CELL_TEXT},
    {"RUN", "run_id", CELL_TEXT},
    {"COMMITTED", "committed_at", CELL_TIME},
    {"VALUE", "value", CELL_TEXT},
    {},
};

/* JSON as `show` prints it, or FIELD=VALUE for each field, or the one field's VALUE. */
static json_t *parse_value(const json_t *args, GError **error)
{
    const char *first = json_string_value(json_array_get(args, FIRST_VALUE));
    if (*first == '{') {
        json_t *value = json_parse(first, strlen(first), NULL);
        if (!value)
            error_set(error, ERROR_CONFIG, "the value is not valid JSON");
        return value;
    }
    if (!strchr(first, '=') && json_array_size(args) == FIRST_VALUE + 1)
        return json_pack("{ss}", "watermark", first);
    json_t *positions = json_object();
    for (size_t i = FIRST_VALUE; i < json_array_size(args); i++) {
        g_auto(GStrv) parts = g_strsplit(json_string_value(json_array_get(args, i)), "=", 2);
        json_object_set_new(positions, parts[0] ?: "", json_string(parts[0] && parts[1] ? parts[1] : ""));
    }
    return json_pack("{so}", "watermark", positions);
}

static bool checkpoint(Invocation *invocation, GError **error)
{
    const char *verb = json_string_value(json_array_get(invocation->args, 0));
    bool sets = strcmp(verb, "set") == 0, lists = strcmp(verb, "history") == 0;
    if (!g_strv_contains(SETTING_CHOICES("show", "history", "set", "reset"), verb) ||
        sets != (json_array_size(invocation->args) > FIRST_VALUE))
        return fail(error, ERROR_CONFIG, "usage: tidemark checkpoint %s", CHECKPOINT_COMMAND.usage);
    json_auto_t *value = sets ? parse_value(invocation->args, error) : NULL;
    json_auto_t *pattern = json_pack("[O]", json_array_get(invocation->args, 1));
    json_auto_t *names = !*error ? invocation_select(invocation, pattern, error) : NULL;

    g_autofree char *method = g_strconcat("checkpoint.", strcmp(verb, "show") == 0 ? "get" : verb, NULL);
    json_auto_t *rows = json_array();
    json_each (name, names) {
        json_t *limit = lists ? json_get(invocation->options, "limit") : NULL;
        json_auto_t *result = invocation_call(
            invocation, method, json_pack("{sO sO* sO*}", "collection", name, "value", value, "limit", limit), error);
        if (!result)
            return false;
        if (lists)
            json_array_extend(rows, json_get(result, "checkpoints"));
        else
            json_array_append(rows, result);
    }
    if (names)
        invocation_print(invocation, COLUMNS, rows);
    return names != NULL;
}

const Command CHECKPOINT_COMMAND = {
    .name = "checkpoint",
    .usage = "show|history|set|reset COLLECTION [FIELD=VALUE…]",
    .help = "Reads or moves a checkpoint. Moving one is refused while the collection is running.",
    .options = OPTIONS(OPTION_FILE, OPTION_LIMIT, OPTION_JSON),
    .min_args = 2,
    .max_args = -1,
    .run = checkpoint,
};
