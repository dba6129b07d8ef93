/* tidemark query: reads a collection's source live, and prints the answer.
 *
 * The options become the parameters of one of the four `query` methods. Two of them stream rows, which
 * cli/output/query_output.c prints as they arrive. The other two give a single value. */
#include "cli/commands/commands.h"
#include "cli/output/query_output.h"
#include "cli/where.h"

/* What a query asks for. */
typedef enum {
    ASK_ROWS,   /* the rows themselves */
    ASK_GROUPS, /* a row of aggregates for each group */
    ASK_COUNT,  /* how many rows there are */
    ASK_EXISTS, /* whether there is any row */
} Question;

static const char *const METHOD_FOR_QUESTION[] = {
    [ASK_ROWS] = "query.fetch",
    [ASK_GROUPS] = "query.evaluate",
    [ASK_COUNT] = "query.count",
    [ASK_EXISTS] = "query.exists",
};

/* The options that take lists of fields. Each becomes the parameter of the same name. */
static const char *const FIELD_LIST_OPTIONS[] = {"select", "order", "group", "sum", "min", "max"};

/* Returns a new array with a condition for each text in the array `texts`, which is NULL if there is no --where. */
static json_t *parse_conditions(const json_t *texts, GError **error)
{
    json_auto_t *conditions = json_array();
    json_each (text, texts) {
        json_t *condition = where_parse(json_string_value(text), error);
        if (!condition)
            return NULL;
        json_array_append_new(conditions, condition);
    }
    return g_steal_pointer(&conditions);
}

/* Returns a new array of the fields that an option lists. The option may repeat, and each value may have several fields
 * with commas between, so ["a, b", "c"] gives ["a", "b", "c"]. `values` is NULL if the option was not given. */
static json_t *split_field_list(const json_t *values)
{
    g_autofree char *joined = json_join(values, ",");
    g_auto(GStrv) names = g_strsplit(joined, ",", -1);

    json_t *fields = json_array();
    for (char **name = names; *name; name++)
        json_array_append_new(fields, json_string(g_strstrip(*name)));
    return fields;
}

/* Returns the parameters that every `query` method takes from the options. Fails for a malformed --where. */
static json_t *params_from_options(const Invocation *invocation, GError **error)
{
    const json_t *options = invocation->options;
    json_t *conditions = parse_conditions(json_get(options, "where"), error);
    if (!conditions)
        return NULL;

    json_t *params = json_object();
    json_object_set_new(params, "where", conditions);
    json_object_set_new(params, "explain", json_boolean(json_flag(options, "explain")));
    json_object_set_new(params, "pushdown", json_boolean(!json_flag(options, "no-pushdown")));

    for (size_t i = 0; i < G_N_ELEMENTS(FIELD_LIST_OPTIONS); i++) {
        const char *option = FIELD_LIST_OPTIONS[i];
        json_auto_t *fields = split_field_list(json_get(options, option));
        if (json_array_size(fields) > 0)
            json_object_set(params, option, fields);
    }

    invocation_copy_option(invocation, "limit", params);
    return params;
}

/* Decides what the query asks for. Beside a grouping or an aggregate, --count asks for a count in each group's row. */
static Question choose_question(const json_t *options, const json_t *params)
{
    if (json_get(params, "group") || json_get(params, "sum") || json_get(params, "min") || json_get(params, "max"))
        return ASK_GROUPS;
    if (json_flag(options, "count"))
        return ASK_COUNT;
    if (json_flag(options, "exists"))
        return ASK_EXISTS;
    return ASK_ROWS;
}

/* Whether the answer to the query is a stream of rows. With --explain, nothing is read. */
static bool answer_has_rows(const Invocation *invocation, Question question)
{
    if (json_flag(invocation->options, "explain"))
        return false;
    return question == ASK_ROWS || question == ASK_GROUPS;
}

/* The format in which the user wants rows. --json overrides --format. */
static QueryFormat wanted_format(const Invocation *invocation)
{
    if (invocation_wants_json(invocation))
        return QUERY_FORMAT_JSONL;
    return query_output_find_format(json_text(invocation->options, "format"));
}

/* Adds the parameters that only the method for `question` takes. */
static void add_question_params(const Invocation *invocation, Question question, json_t *params)
{
    if (question == ASK_GROUPS)
        json_object_set_new(params, "count", json_boolean(json_flag(invocation->options, "count")));

    /* JSON lines can show each row as it comes. The other formats must be told the columns before the first row. */
    if (question == ASK_ROWS)
        json_object_set_new(params, "typed", json_boolean(wanted_format(invocation) != QUERY_FORMAT_JSONL));
}

/* Calls the method for `question`, prints any rows as they arrive, and returns the result that ends the stream. */
static json_t *stream_answer(const Invocation *invocation, Question question, json_t *params, GError **error)
{
    /* Without rows, the other formats would still print a header or an empty Arrow stream. JSON lines print nothing. */
    QueryFormat format = QUERY_FORMAT_JSONL;
    if (answer_has_rows(invocation, question))
        format = wanted_format(invocation);

    QueryOutput *output = query_output_new(format);
    ClientStream stream = {.take_line = query_output_take_line, .context = output, .stop_fd = invocation->stop_fd};
    json_t *result = client_stream(invocation->cluster->client, METHOD_FOR_QUESTION[question], params, &stream, error);
    query_output_close(output, result != NULL);
    return result;
}

/* Prints one line of --explain: the steps, in the array `steps`, that are taken at one place. */
static void print_steps(const char *place, const json_t *steps)
{
    g_autofree char *joined = json_join(steps, "; ");
    if (*joined)
        printf("%s: %s\n", place, joined);
    else
        printf("%s: nothing\n", place);
}

/* Prints the result of a query whose answer has no rows: its explanation, its count, or whether a row exists. */
static void print_result(const Invocation *invocation, Question question, const json_t *result)
{
    if (invocation_wants_json(invocation)) {
        print_json(result);
    } else if (json_flag(invocation->options, "explain")) {
        print_steps("At the source", json_get(result, "source"));
        print_steps("In Tidemark", json_get(result, "tidemark"));
    } else if (question == ASK_COUNT) {
        print_json(json_get(result, "count"));
    } else {
        print_json(json_get(result, "exists"));
    }
}

static bool execute_query(Invocation *invocation, GError **error)
{
    /* The options are checked first, so that a mistake in them starts no cluster. */
    json_auto_t *params = params_from_options(invocation, error);
    if (!params)
        return false;

    const char *name = invocation_arg(invocation, 0);
    json_auto_t *collection_params = invocation_open_collection(invocation, name, error);
    if (!collection_params)
        return false;
    json_object_update(params, collection_params);

    Question question = choose_question(invocation->options, params);
    add_question_params(invocation, question, params);

    json_auto_t *result = stream_answer(invocation, question, params, error);
    if (!result)
        return fail_in_collection(error, name);

    if (!answer_has_rows(invocation, question))
        print_result(invocation, question, result);
    return true;
}

static const Setting QUERY_OPTIONS[] = {
    OPTION_FILE,
    {.name = "where",
     .type = SETTING_WORDS,
     .help = "`FIELD=VALUE`, with any of `=`, `!=`, `<`, `<=`, `>`, `>=`; or `FIELD is null`, or `is not null`. "
             "May repeat."},
    {.name = "select", .type = SETTING_WORDS, .help = "Fields to print, with commas between."},
    {.name = "order", .type = SETTING_WORDS, .help = "Fields to sort by, with a minus in front for descending."},
    {.name = "limit", .type = SETTING_INTEGER, .min = 1, .help = "The most rows to print."},
    {.name = "count", .type = SETTING_BOOLEAN, .help = "Count the rows, or each group's."},
    {.name = "exists", .type = SETTING_BOOLEAN, .help = "Say only whether there is any row."},
    {.name = "group", .type = SETTING_WORDS, .help = "Fields to group by."},
    {.name = "sum", .type = SETTING_WORDS, .help = "Fields to add up."},
    {.name = "min", .type = SETTING_WORDS, .help = "Fields whose lowest value is wanted."},
    {.name = "max", .type = SETTING_WORDS, .help = "Fields whose highest value is wanted."},
    {.name = "format",
     .type = SETTING_TEXT,
     .default_value = "table",
     .choices = QUERY_FORMAT_NAMES,
     .help = "How to print the rows."},
    {.name = "explain", .type = SETTING_BOOLEAN, .help = "Show which steps the source would take, and read nothing."},
    {.name = "no-pushdown", .type = SETTING_BOOLEAN, .help = "Take every step in Tidemark, and none at the source."},
    OPTION_JSON,
    {},
};

const Command QUERY_COMMAND = {
    .name = "query",
    .usage = "COLLECTION",
    .help = "Reads the source live. Stores nothing.",
    .options = QUERY_OPTIONS,
    .min_args = 1,
    .max_args = 1,
    .run = execute_query,
};
