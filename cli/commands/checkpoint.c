/* tidemark checkpoint: shows or moves the position from which a collection's next run reads. */
#include "cli/commands/commands.h"
#include "cli/selection.h"

/* The positions of the command's arguments. Only `set` takes values. */
enum {
    VERB_ARG = 0,
    PATTERN_ARG = 1,
    FIRST_VALUE_ARG = 2,
};

typedef struct {
    const char *name;
    const char *method;
    bool takes_value;   /* the arguments after the collection give the new checkpoint */
    bool gives_history; /* the method takes --limit, and returns an array of checkpoints in place of one */
    bool shows_tables;  /* a table set's tables are listed after it */
} Verb;

static const Verb VERBS[] = {
    {.name = "show", .method = "checkpoint.get", .shows_tables = true},
    {.name = "history", .method = "checkpoint.history", .gives_history = true},
    {.name = "set", .method = "checkpoint.set", .takes_value = true},
    {.name = "reset", .method = "checkpoint.reset"},
};

static const PrintColumn CHECKPOINT_COLUMNS[] = {
    {.heading = "COLLECTION", .key = "collection"},
    {.heading = "RUN", .key = "run_id"},
    {.heading = "COMMITTED", .key = "committed_at", .kind = CELL_TIME},
    {.heading = "VALUE", .key = "value"},
    {},
};

/* The verb called `name`, or NULL. */
static const Verb *find_verb(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(VERBS); i++)
        if (strcmp(VERBS[i].name, name) == 0)
            return &VERBS[i];
    return NULL;
}

/* Returns a new object {FIELD: VALUE} from the arguments of `set` that have the form FIELD=VALUE. An argument with no =
 * names a field whose value is empty. */
static json_t *parse_field_values(const Invocation *invocation)
{
    json_t *values = json_object();
    for (size_t i = FIRST_VALUE_ARG; i < json_array_size(invocation->args); i++) {
        const char *arg = invocation_arg(invocation, i);
        size_t field_length = strcspn(arg, "=");
        g_autofree char *field = g_strndup(arg, field_length);

        const char *value = arg + field_length;
        if (*value == '=')
            value++;
        json_object_set_new(values, field, json_string(value));
    }
    return values;
}

/* Returns the new checkpoint that the arguments of `set` give. They have one of three forms:
 *
 *     {"watermark": {"id": 5}}    a whole checkpoint, as `show` prints it
 *     5                           the value of a watermark that has only one field
 *     id=5 at=2024-01-31          a value for each field of the watermark */
static json_t *parse_checkpoint(const Invocation *invocation, GError **error)
{
    const char *first = invocation_arg(invocation, FIRST_VALUE_ARG);
    if (first[0] == '{') {
        json_t *checkpoint = json_parse(first, strlen(first), NULL);
        if (!checkpoint)
            error_set(error, ERROR_CONFIG, "the value is not valid JSON");
        return checkpoint;
    }

    bool is_only_value = json_array_size(invocation->args) == FIRST_VALUE_ARG + 1;
    if (is_only_value && !strchr(first, '='))
        return json_pack("{ss}", "watermark", first);

    return json_pack("{so}", "watermark", parse_field_values(invocation));
}

/* Returns the parameters of the verb's method, all but the collection's name. Fails for a malformed checkpoint. */
static json_t *build_shared_params(const Invocation *invocation, const Verb *verb, GError **error)
{
    json_auto_t *params = json_object();

    if (verb->takes_value) {
        json_t *checkpoint = parse_checkpoint(invocation, error);
        if (!checkpoint)
            return NULL;
        json_object_set_new(params, "value", checkpoint);
    }

    if (verb->gives_history)
        invocation_copy_option(invocation, "limit", params);
    return g_steal_pointer(&params);
}

/* Calls the verb's method on each collection in the array `names`, and returns a new array of all the checkpoints that
 * the calls gave. It stops at the first error. */
static json_t *call_on_each(Invocation *invocation, const Verb *verb, const json_t *names, json_t *shared_params,
                            GError **error)
{
    json_auto_t *checkpoints = json_array();
    json_each (name, names) {
        json_t *params = json_pack("{sO}", "collection", name);
        json_object_update(params, shared_params);

        json_auto_t *result = invocation_call(invocation, verb->method, params, error);
        if (!result)
            return NULL;

        if (verb->gives_history)
            json_array_extend(checkpoints, json_get(result, "checkpoints"));
        else
            json_array_append(checkpoints, result);
    }
    return g_steal_pointer(&checkpoints);
}

/* Adds to `names` the tables of each table set that it has, whose checkpoints say where the set's next run starts. */
static bool add_tables_of_sets(Invocation *invocation, json_t *names, GError **error)
{
    json_auto_t *listed = invocation_call(invocation, "collection.list", json_object(), error);
    if (!listed)
        return false;

    json_auto_t *tables = json_array();
    json_each (collection, json_get(listed, "collections")) {
        const char *set = json_text(collection, "table_set");
        if (set && json_has_text(names, set))
            json_array_append(tables, json_get(collection, "collection"));
    }
    json_array_extend(names, tables);
    return true;
}

static bool execute_checkpoint(Invocation *invocation, GError **error)
{
    const Verb *verb = find_verb(invocation_arg(invocation, VERB_ARG));
    bool has_value = json_array_size(invocation->args) > FIRST_VALUE_ARG;
    if (!verb || verb->takes_value != has_value)
        return command_fail_usage(&CHECKPOINT_COMMAND, error);

    json_auto_t *shared_params = build_shared_params(invocation, verb, error);
    if (!shared_params)
        return false;

    json_auto_t *names = selection_of_stored_matching(invocation, invocation_arg(invocation, PATTERN_ARG), error);
    if (!names)
        return false;
    if (verb->shows_tables && !add_tables_of_sets(invocation, names, error))
        return false;

    json_auto_t *checkpoints = call_on_each(invocation, verb, names, shared_params, error);
    if (!checkpoints)
        return false;

    invocation_print(invocation, CHECKPOINT_COLUMNS, checkpoints);
    return true;
}

const Command CHECKPOINT_COMMAND = {
    .name = "checkpoint",
    .usage = "show|history|set|reset COLLECTION [FIELD=VALUE…]",
    .help = "Reads or moves a checkpoint. Moving one is refused while the collection is running.",
    .options = OPTIONS(OPTION_FILE, OPTION_LIMIT, OPTION_JSON),
    .min_args = 2,
    .max_args = ARGS_UNLIMITED,
    .run = execute_checkpoint,
};
