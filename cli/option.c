#include "cli/option.h"

#include "common/base/json.h"

/* Where GLib's parser stores what the command line gave for one option. */
typedef struct {
    gboolean is_set; /* for a flag */
    char **values;   /* for any other option: one for each time that it was given, or NULL */
    char *help;      /* kept here because the parser only borrows it */
} GivenOption;

bool option_is_public(const Setting *option)
{
    return option->help != NULL;
}

bool option_is_file(const Setting *option)
{
    return g_strcmp0(option->name, "file") == 0;
}

bool option_takes_value(const Setting *option)
{
    return option->type != SETTING_BOOLEAN;
}

bool option_repeats(const Setting *option)
{
    return option->type == SETTING_NAMES || option->type == SETTING_WORDS;
}

const char *option_placeholder(const Setting *option)
{
    switch (option->type) {
    case SETTING_BOOLEAN:
        return NULL;
    case SETTING_INTEGER:
        return "N";
    case SETTING_DURATION:
        return "DURATION";
    case SETTING_NAMES:
        return "NAME";
    default:
        return "VALUE";
    }
}

char *option_describe(const Setting *option)
{
    if (option->default_value)
        return g_strdup_printf("%s Default: %s", option->help, option->default_value);
    return g_strdup(option->help);
}

static void clear_given_option(void *element)
{
    GivenOption *given = element;
    g_strfreev(given->values);
    g_free(given->help);
}

/* Tells the parser about one option, and that what is given for it goes into `given`. */
static void add_to_parser(GOptionContext *parser, const Setting *option, GivenOption *given)
{
    given->help = option_describe(option);
    GOptionEntry entry = {
        .long_name = option->name,
        .description = given->help,
        .arg_description = option_placeholder(option),
    };

    if (option_is_file(option))
        entry.short_name = 'f';
    if (!option_is_public(option))
        entry.flags = G_OPTION_FLAG_HIDDEN;

    if (option_takes_value(option)) {
        /* GLib would recode a string by the locale. It passes a file name on byte for byte. */
        entry.arg = G_OPTION_ARG_FILENAME_ARRAY;
        entry.arg_data = &given->values;
    } else {
        entry.arg = G_OPTION_ARG_NONE;
        entry.arg_data = &given->is_set;
    }

    const GOptionEntry entries[] = {entry, {}};
    g_option_context_add_main_entries(parser, entries, NULL);
}

/* Makes a JSON array of `words`, which are UTF-8. It leaves out "--", the mark for the end of the options, which the
 * parser sometimes leaves among the arguments. */
static json_t *words_to_json(char *const *words)
{
    json_t *array = json_array();
    for (char *const *word = words; *word; word++)
        if (strcmp(*word, "--") != 0)
            json_array_append_new(array, json_string_nocheck(*word));
    return array;
}

/* Returns what was given for an option as a new, untyped JSON value, or NULL if the option was not given. */
static json_t *given_to_json(const Setting *option, const GivenOption *given)
{
    if (given->is_set)
        return json_true();
    if (!given->values)
        return NULL;

    json_auto_t *values = words_to_json(given->values);
    size_t count = json_array_size(values);
    if (count == 0)
        return NULL;

    if (option_repeats(option))
        return g_steal_pointer(&values);
    return json_incref(json_array_get(values, count - 1));
}

/* Types and checks the given options, and fills in defaults. `given` has one GivenOption for each row of `options`. */
static json_t *check_given_options(const Setting *options, const GArray *given, GError **error)
{
    json_auto_t *untyped = json_object();
    for (unsigned i = 0; i < given->len; i++) {
        json_t *value = given_to_json(&options[i], &g_array_index(given, GivenOption, i));
        if (value)
            json_object_set_new(untyped, options[i].name, value);
    }

    g_autoptr(GError) problem = NULL;
    json_t *typed = settings_parse(SETTING_TABLES(options), untyped, &problem);
    if (!typed)
        error_set(error, ERROR_CONFIG, "--%s %s", error_setting(problem), problem->message);
    return typed;
}

json_t *option_parse_all(GOptionContext *parser, const Setting *options, char **argv, json_t **args, GError **error)
{
    unsigned count = 0;
    while (options[count].name)
        count++;

    /* The parser keeps pointers into this array, so the array gets its final size first. */
    g_autoptr(GArray) given = g_array_new(false, true, sizeof(GivenOption));
    g_array_set_size(given, count);
    g_array_set_clear_func(given, clear_given_option);
    for (unsigned i = 0; i < count; i++)
        add_to_parser(parser, &options[i], &g_array_index(given, GivenOption, i));

    /* Parsing takes the options out of `remaining`, and leaves the command's name and its arguments. */
    g_auto(GStrv) remaining = g_strdupv(argv);
    g_autoptr(GError) problem = NULL;
    if (!g_option_context_parse_strv(parser, &remaining, &problem)) {
        error_set(error, ERROR_CONFIG, "%s. See tidemark %s --help", problem->message, argv[0]);
        return NULL;
    }

    json_t *typed = check_given_options(options, given, error);
    if (!typed)
        return NULL;

    *args = words_to_json(remaining + 1);
    return typed;
}
