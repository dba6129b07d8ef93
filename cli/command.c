#include "cli/command.h"

#include <unistd.h>

#include "common/base/log.h"
#include "common/base/process.h"

/* What GOption fills in for one option. */
typedef struct {
    gboolean flag;
    char **values;
    char *help;
} Given;

const char *option_placeholder(const Setting *option)
{
    static const char *const NAMES[SETTING_OBJECT + 1] = {
        [SETTING_INTEGER] = "N", [SETTING_DURATION] = "DURATION", [SETTING_NAMES] = "NAME"};
    return option->type == SETTING_BOOLEAN ? NULL : NAMES[option->type] ?: "VALUE";
}

static void given_clear(void *data)
{
    g_strfreev(((Given *)data)->values);
    g_free(((Given *)data)->help);
}

static void add_entry(GOptionContext *context, const Setting *option, Given *given)
{
    bool is_flag = option->type == SETTING_BOOLEAN;
    given->help = option->default_value ? g_strdup_printf("%s Default: %s", option->help, option->default_value)
                                        : g_strdup(option->help);
    GOptionEntry entries[] = {
        {
            .long_name = option->name,
            .short_name = strcmp(option->name, "file") == 0 ? 'f' : '\0',
            .flags = option->help ? G_OPTION_FLAG_NONE : G_OPTION_FLAG_HIDDEN,
            .arg = is_flag ? G_OPTION_ARG_NONE : G_OPTION_ARG_FILENAME_ARRAY, /* bytes, whatever the locale */
            .arg_data = is_flag ? (void *)&given->flag : (void *)&given->values,
            .description = given->help,
            .arg_description = option_placeholder(option),
        },
        {},
    };
    g_option_context_add_main_entries(context, entries, NULL);
}

static json_t *texts_to_json(char *const *texts)
{
    json_t *array = json_array();
    for (; texts && *texts; texts++)
        if (strcmp(*texts, "--") != 0)
            json_array_append_new(array, json_string_nocheck(*texts));
    return array;
}

static bool parse_options(const Command *command, char ***argv, Invocation *invocation, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(command->usage);
    g_option_context_set_summary(context, command->help);
    g_option_context_set_ignore_unknown_options(context, command->passes_options);
    unsigned count = 0;
    while (command->options[count].name)
        count++;
    g_autoptr(GArray) givens = g_array_set_size(g_array_new(false, true, sizeof(Given)), count);
    g_array_set_clear_func(givens, given_clear);
    for (unsigned i = 0; i < count; i++)
        add_entry(context, &command->options[i], &g_array_index(givens, Given, i));

    g_autoptr(GError) problem = NULL;
    if (!g_option_context_parse_strv(context, argv, &problem))
        return fail(error, ERROR_CONFIG, "%s. See tidemark %s --help", problem->message, command->name);

    json_auto_t *raw = json_object();
    for (unsigned i = 0; i < count; i++) {
        const Given *given = &g_array_index(givens, Given, i);
        json_auto_t *values = texts_to_json(given->values);
        json_t *last = json_array_get(values, json_array_size(values) - 1);
        if (given->flag || last)
            json_object_set(raw, command->options[i].name,
                            given->flag ? json_true()
                            : command->options[i].type == SETTING_NAMES || command->options[i].type == SETTING_WORDS
                                ? values
                                : last);
    }
    invocation->options = settings_parse(SETTING_TABLES(command->options), raw, &problem);
    return invocation->options || fail(error, ERROR_CONFIG, "--%s %s", error_setting(problem), problem->message);
}

static bool parse_arguments(const Command *command, char **argv, Invocation *invocation, GError **error)
{
    for (char **arg = argv; *arg; arg++)
        if (!g_utf8_validate(*arg, -1, NULL))
            return fail(error, ERROR_CONFIG, "an argument is not UTF-8");
    g_auto(GStrv) rest = g_strdupv(argv);
    if (!parse_options(command, &rest, invocation, error))
        return false;
    invocation->args = texts_to_json(rest + 1);
    int count = (int)json_array_size(invocation->args);
    if (count < command->min_args || (command->max_args >= 0 && count > command->max_args))
        return fail(error, ERROR_CONFIG, "usage: tidemark %s %s", command->name, command->usage ?: "[OPTION…]");
    return true;
}

int command_execute(const Command *command, char **argv)
{
    g_autofree char *title = g_strconcat("tidemark ", command->name, NULL);
    g_set_prgname(title);
    log_init(command->name);

    Invocation invocation = {.stop_fd = process_catch_stop_signals()};
    g_autoptr(GError) error = NULL;
    if (parse_arguments(command, argv, &invocation, &error)) {
        invocation.home = home_new(json_text(invocation.options, "file") ?: "tidemark.yaml");
        command->run(&invocation, &error);
    }
    if (!error && fflush(stdout) != 0)
        error_set(&error, ERROR_PERMANENT, "cannot write to standard output");
    if (error)
        invocation_report(&invocation, NULL, error);

    g_clear_pointer(&invocation.cluster, cluster_close);
    g_clear_pointer(&invocation.document, document_free);
    g_clear_pointer(&invocation.home, home_free);
    json_decref(invocation.options);
    json_decref(invocation.args);
    close(invocation.stop_fd);
    return invocation.status;
}
