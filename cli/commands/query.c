/* tidemark query. */
#include "cli/commands/commands.h"
#include "cli/output/query_output.h"
#include "common/base/error.h"
#include "common/base/json.h"

#include <stdio.h>
#include <string.h>

static json_t *parse_condition(const char *text, GError **error)
{
    g_auto(GStrv) parts = g_regex_split_simple(
        "^\\s*([^=!<>]+?)\\s*(?:(!=|<>|<=|>=|==|=|<|>) ?(.*)| (is null|is not null)\\s*)\\z", text, G_REGEX_DOTALL, 0);
    guint count = g_strv_length(parts);
    if (count >= 5)
        return *parts[2] ? json_pack("{ss ss ss}", "field", parts[1], "op",
                                     strcmp(parts[2], "<>") == 0 ? "!=" : parts[2] + (strcmp(parts[2], "==") == 0),
                                     "value", parts[3])
                         : json_pack("{ss ss}", "field", parts[1], "op", parts[4]);
    error_set(error, ERROR_CONFIG,
              "--where is \"%s\", but must be FIELD=VALUE, with any of = != < <= > >=, or FIELD is null", text);
    return NULL;
}

static bool add_options(const json_t *options, json_t *params, GError **error)
{
    json_t *where = json_array();
    json_object_update_new(params, json_pack("{so sb sb}", "where", where, "explain", json_flag(options, "explain"),
                                             "pushdown", !json_flag(options, "no-pushdown")));
    json_each (text, json_get(options, "where"))
        if (json_array_append_new(where, parse_condition(json_string_value(text), error)) != 0)
            return false;
    for (const char *const *option = SETTING_CHOICES("select", "order", "group", "sum", "min", "max"); *option;
         option++) {
        g_autofree char *joined = json_join(json_get(options, *option), ",");
        g_auto(GStrv) names = g_strsplit(joined, ",", -1);
        json_auto_t *list = json_array();
        for (char **name = names; *name; name++)
            json_array_append_new(list, json_string(g_strstrip(*name)));
        json_object_set(params, *option, *names ? list : NULL);
    }
    json_object_set(params, "limit", json_get(options, "limit"));
    return true;
}

static const char *choose_method(const json_t *options, const char *format, json_t *params)
{
    if (json_get(params, "group") || json_get(params, "sum") || json_get(params, "min") || json_get(params, "max")) {
        json_object_set_new(params, "count", json_boolean(json_flag(options, "count")));
        return "query.evaluate";
    }
    if (json_flag(options, "count") || json_flag(options, "exists"))
        return json_flag(options, "count") ? "query.count" : "query.exists";
    json_object_set_new(params, "typed", json_boolean(strcmp(format, "jsonl") != 0));
    return "query.fetch";
}

static void print_explanation(const json_t *result)
{
    for (const char *const *place = SETTING_CHOICES("source", "tidemark"); *place; place++) {
        g_autofree char *steps = json_join(json_get(result, *place), "; ");
        printf("%s: %s\n", **place == 's' ? "At the source" : "In Tidemark", *steps ? steps : "nothing");
    }
}

static bool query(Invocation *invocation, GError **error)
{
    const json_t *options = invocation->options;
    const char *name = json_string_value(json_array_get(invocation->args, 0)),
               *format = json_flag(options, "json") ? "jsonl" : json_text(options, "format");
    json_auto_t *params = json_object();
    if (!add_options(options, params, error) ||
        json_object_update_new(params, invocation_address(invocation, name, error)) != 0)
        return false;
    const char *method = choose_method(options, format, params);
    bool has_rows = !json_flag(options, "explain") && (strstr(method, "fetch") || strstr(method, "evaluate"));
    Output *output = output_new(has_rows ? format : "jsonl");
    json_auto_t *result = client_stream(invocation->cluster->client, method, params,
                                        &(ClientStream){output_take, output, invocation->stop_fd}, error);
    output_close(output, result != NULL);
    if (!result)
        return fail_in_collection(error, name);
    if (json_flag(options, "explain"))
        (json_flag(options, "json") ? print_json : print_explanation)(result);
    else if (!has_rows)
        print_json(json_flag(options, "json") ? result : json_get(result, "count") ?: json_get(result, "exists"));
    return true;
}

const Command QUERY_COMMAND = {
    .name = "query",
    .usage = "COLLECTION",
    .help = "Reads the source live. Stores nothing.",
    .options = OPTIONS(
        OPTION_FILE,
        {"where", SETTING_WORDS,
         .help = "`FIELD=VALUE`, with any of `=`, `!=`, `<`, `<=`, `>`, `>=`; or `FIELD is null`, or `is not null`. "
                 "May repeat."},
        {"select", SETTING_WORDS, .help = "Fields, with commas between."},
        {"order", SETTING_WORDS, .help = "Fields to sort by, with a minus in front for descending."},
        {"limit", SETTING_INTEGER, .min = 1, .help = "The most rows."},
        {"count", SETTING_BOOLEAN, .help = "Count the rows, or each group's."},
        {"exists", SETTING_BOOLEAN, .help = "Say only whether there is any."},
        {"group", SETTING_WORDS, .help = "Fields to group by."}, {"sum", SETTING_WORDS, .help = "Fields to add up."},
        {"min", SETTING_WORDS, .help = "Fields whose lowest value is wanted."},
        {"max", SETTING_WORDS, .help = "Fields whose highest value is."},
        {"format", SETTING_TEXT, .default_value = "table", .choices = SETTING_CHOICES("table", "csv", "jsonl", "arrow"),
         .help = "How to print the rows."},
        {"explain", SETTING_BOOLEAN, .help = "Show which steps the source would take, and read nothing."},
        {"no-pushdown", SETTING_BOOLEAN, .help = "Let it take none."}, OPTION_JSON),
    .min_args = 1,
    .max_args = 1,
    .run = query,
};
