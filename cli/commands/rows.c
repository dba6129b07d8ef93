/* The commands that show rows: as they would land, and as they were rejected. */
#include <stdio.h>

#include "cli/commands/commands.h"
#include "cli/output/progress.h"

static const PrintColumn LETTER_COLUMNS[] = {
    {"ID", "id", CELL_TEXT},
    {"RUN", "run_id", CELL_TEXT},
    {"TABLE", "table", CELL_TEXT},
    {"PLACE", "place", CELL_TEXT},
    {"REASON", "reason", CELL_TEXT},
    {"RECORD", "record", CELL_TEXT},
    {},
};

/* Records stay the text that they came as, since parsing would round their numbers. */
static void print_letters_as_json(const json_t *letters)
{
    putchar('[');
    json_each (letter, letters) {
        json_auto_t *rest = json_copy(letter);
        json_object_del(rest, "record");
        g_autofree char *text = json_format(rest);
        printf("%s\n{\"record\":%s,%s", letter_index ? "," : "", json_text(letter, "record"), text + 1);
    }
    putchar(']');
}

static void print_preview_as_json(const json_t *tables)
{
    putchar('[');
    json_each (table, tables) {
        json_auto_t *head = json_pack("{sO sO sO}", "table", json_get(table, "table"), "columns",
                                      json_get(table, "columns"), "skipped", json_get(table, "skipped"));
        g_autofree char *text = json_format(head);
        g_autofree char *lines = json_join(json_get(table, "lines"), ",\n");
        printf("%s\n{\"rows\":[\n%s],\n\"rejected\":", table_index ? "," : "", lines);
        print_letters_as_json(json_get(table, "rejected"));
        printf(",\n%s", text + 1);
    }
    puts("]");
}

static void print_preview(const json_t *table, int64_t read)
{
    const json_t *columns = json_get(table, "columns");
    g_autofree PrintColumn *printed = g_new0(PrintColumn, json_array_size(columns) + 1);
    json_auto_t *rows = json_pack("[{}]");
    json_each (column, columns) {
        printed[column_index] = (PrintColumn){json_text(column, "name"), json_text(column, "name")};
        json_object_set(json_array_get(rows, 0), json_text(column, "name"), json_get(column, "type"));
    }
    json_each (values, json_get(table, "rows")) {
        json_t *row = json_object();
        json_each (value, values)
            json_object_set(row, printed[value_index].key, value);
        json_array_append_new(rows, row);
    }
    printf("%s: of %" G_GINT64_FORMAT " rows read, %" G_GINT64_FORMAT " skipped, %zu rejected\n",
           json_text(table, "table"), read, json_int(table, "skipped"), json_array_size(json_get(table, "rejected")));
    if (printed->heading)
        print_table(printed, rows);
    if (json_array_size(json_get(table, "rejected")))
        print_table(LETTER_COLUMNS + 3, json_get(table, "rejected"));
}

static bool preview(Invocation *invocation, GError **error)
{
    json_t *name = json_array_get(invocation->args, 0);
    json_t *params = invocation_address(invocation, json_string_value(name), error);
    if (!params)
        return false;
    json_object_set(params, "limit", json_get(invocation->options, "limit"));
    json_auto_t *result = invocation_call(invocation, "collection.preview", params, error);
    if (!result)
        return fail_in_collection(error, json_string_value(name));
    if (json_flag(invocation->options, "json"))
        print_preview_as_json(json_get(result, "tables"));
    json_each (table, json_flag(invocation->options, "json") ? NULL : json_get(result, "tables")) {
        fputs(table_index ? "\n" : "", stdout);
        print_preview(table, json_int(result, "read"));
    }
    return true;
}

const Command PREVIEW_COMMAND = {
    .name = "preview",
    .usage = "COLLECTION",
    .help = "Reads a few rows, and shows what they would become. Stores nothing.",
    .options = OPTIONS(
        OPTION_FILE,
        {"limit", SETTING_INTEGER, .default_value = "20", .min = 1, .max = 10000, .help = "How many rows to read."},
        OPTION_JSON),
    .min_args = 1,
    .max_args = 1,
    .run = preview,
};

static bool dead_letters(Invocation *invocation, GError **error)
{
    const char *verb = json_string_value(json_array_get(invocation->args, 0));
    bool lists = strcmp(verb, "list") == 0;
    if (!lists && strcmp(verb, "replay") != 0)
        return fail(error, ERROR_CONFIG, "usage: tidemark dead-letters %s", DEAD_LETTERS_COMMAND.usage);
    json_auto_t *pattern = json_pack("[O]", json_array_get(invocation->args, 1));
    json_auto_t *names = invocation_open_cluster(invocation, (ClusterNeeds){.workers = 1}, error)
                             ? invocation_select(invocation, pattern, error)
                             : NULL;
    json_auto_t *found = json_array();
    json_each (name, names) {
        g_autofree char *id = g_uuid_string_random();
        json_auto_t *result = lists ? invocation_call(invocation, "dead_letter.list",
                                                      json_pack("{sO sO}", "collection", name, "limit",
                                                                json_get(invocation->options, "limit")),
                                                      error)
                                    : invocation_call(invocation, "dead_letter.replay",
                                                      json_pack("{sO ss}", "collection", name, "id", id), error);
        if (!result)
            return false;
        json_array_extend(found, json_get(result, "letters"));
        json_array_append(found, json_get(result, "run"));
    }
    if (!names || !lists)
        return names && watch_runs(invocation, found, "succeeded", error);
    if (!json_flag(invocation->options, "json")) {
        print_table(LETTER_COLUMNS, found);
        return true;
    }
    print_letters_as_json(found);
    return puts("") >= 0;
}

const Command DEAD_LETTERS_COMMAND = {
    .name = "dead-letters",
    .usage = "list|replay COLLECTION",
    .help = "Lists the rows that were rejected, or loads them after a fix.",
    .options = OPTIONS(OPTION_FILE, OPTION_LIMIT, OPTION_JSON),
    .min_args = 2,
    .max_args = 2,
    .run = dead_letters,
};
