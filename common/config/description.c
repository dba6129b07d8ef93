#include "common/config/description.h"

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/watermark.h"
#include "common/config/rate_settings.h"
#include "common/config/route_settings.h"

#include <string.h>

static const char *const TYPES[] = {"text", "integer", "boolean", "duration", "names",  "list",
                                    "map",  "group",   "groups",  "any",      "object", NULL};
G_STATIC_ASSERT(G_N_ELEMENTS(TYPES) == SETTING_OBJECT + 2);

static const Setting SETTING[] = {
    {"name", SETTING_TEXT, .required = true, .help = "The setting's name."},
    {"type", SETTING_TEXT, .default_value = "text",
     .choices = SETTING_CHOICES("text", "integer", "boolean", "duration", "names", "list", "map", "any")},
    {"required", SETTING_BOOLEAN},
    {"default", SETTING_TEXT},
    {"secret", SETTING_BOOLEAN},
    {"importance", SETTING_TEXT, .choices = SETTING_CHOICES("high", "medium", "low")},
    {"identity", SETTING_BOOLEAN},
    {"choices", SETTING_NAMES},
    {"help", SETTING_TEXT},
    {},
};

static const Setting DESCRIPTION[] = {
    {"name", SETTING_TEXT, .required = true, .help = "Its file gives it one."},
    {"protocol", SETTING_INTEGER, .required = true, .min = DESCRIPTION_PROTOCOL, .max = DESCRIPTION_PROTOCOL,
     .help = "Give 1."},
    {"version", SETTING_TEXT, .required = true, .help = "Give the connector's own."},
    {"help", SETTING_TEXT},
    {"capabilities", SETTING_NAMES},
    {"public_state", SETTING_BOOLEAN},
    {"connection", SETTING_LIST, .members = SETTING},
    {"collection", SETTING_LIST, .members = SETTING},
    {"target", SETTING_LIST, .members = SETTING},
    {},
};

static const Setting WINDOW[] = {
    {"lookback", SETTING_TEXT,
     .help = "With a watermark, how far before the checkpoint to start: a duration (default 10m), or a count (1000)."},
    {},
};

static const Setting SHARED_CONNECTION[] = {PACE_SETTINGS, SILENCE_SETTING, {}};
static const Setting SHARED_COLLECTION[] = {{"window", SETTING_GROUP, .members = WINDOW}, {}};
static const Setting SHARED_TARGET[] = {
    {"batch_rows", SETTING_INTEGER, .default_value = "1000", .min = 1, .max = 100000,
     .help = "The most rows in one call."},
    {},
};

static void free_table(const Setting *table)
{
    for (const Setting *setting = table; setting && setting->name; setting++)
        g_free((void *)setting->choices);
    g_free((void *)table);
}

static Setting parse_setting(const json_t *given)
{
    SettingType type = SETTING_TEXT;
    while (!json_text_is(given, "type", TYPES[type]))
        type++;
    const json_t *choices = json_get(given, "choices");
    const char **texts = choices ? g_new0(const char *, json_array_size(choices) + 1) : NULL;
    for (size_t i = 0; texts && i < json_array_size(choices); i++)
        texts[i] = json_string_value(json_array_get(choices, i));
    return (Setting){json_text(given, "name"),
                     type,
                     json_flag(given, "required"),
                     json_flag(given, "secret"),
                     .identity = json_flag(given, "identity"),
                     .help = json_text(given, "help") ?: "",
                     .importance = json_text(given, "importance"),
                     .default_value = json_text(given, "default"),
                     .min = INT64_MIN,
                     .choices = texts};
}

/* `taken` are the settings beside which these will stand. */
static bool parse_table(const json_t *description, const char *section, const Setting *shared, const Setting *taken,
                        const Setting **table, GError **error)
{
    GArray *settings = g_array_new(true, true, sizeof(Setting));
    const char *clash = NULL;
    json_each (given, json_get(description, section)) {
        const char *name = json_text(given, "name");
        if (settings_find(SETTING_TABLES(shared, taken), name) &&
            (taken != INTO_SETTINGS || strcmp(name, "table") != 0))
            clash = name;
        g_array_append_vals(settings, (Setting[]){parse_setting(given)}, 1);
    }
    for (; shared->name; shared++)
        g_array_append_vals(settings, shared, 1);
    *table = (Setting *)g_array_free(settings, false);
    return !clash || fail_setting(error, section, "has \"%s\", which is a setting of Tidemark's own", clash);
}

static bool check_capabilities(const json_t *capabilities, GError **error)
{
    json_auto_t *known = capabilities_list(UINT_MAX);
    json_each (name, capabilities) {
        g_autofree char *hint = settings_suggest(json_string_value(name), known);
        if (!json_has_text(known, json_string_value(name)))
            return fail_setting(error, "capabilities", "has \"%s\", which is none. %s", json_string_value(name), hint);
    }
    return true;
}

static bool check_connection(const json_t *connection, json_t *secrets, GError **error)
{
    return pace_check(connection, error);
}

static bool check_collection(const json_t *collection, json_t *secrets, GError **error)
{
    return lookback_parse(json_text(json_get(collection, "window"), "lookback"), &(Lookback){0}, error);
}

bool description_parse(const json_t *description, ConnectorSpec *spec, GError **error)
{
    json_t *parsed = settings_parse(SETTING_TABLES(DESCRIPTION), description, error);
    *spec = (ConnectorSpec){json_text(parsed, "name"), json_text(parsed, "help") ?: "",
                            .check_connection = check_connection, .check_collection = check_collection,
                            .description = parsed};
    json_each (name, json_get(parsed, "capabilities"))
        spec->capabilities |= capability_from_name(json_string_value(name));
    bool is_sound =
        parsed && check_capabilities(json_get(parsed, "capabilities"), error) &&
        parse_table(parsed, "connection", SHARED_CONNECTION, CONNECTION_SETTINGS, &spec->connection_settings, error) &&
        parse_table(parsed, "collection", SHARED_COLLECTION, COLLECTION_SETTINGS, &spec->collection_settings, error) &&
        parse_table(parsed, "target", SHARED_TARGET, INTO_SETTINGS, &spec->target_settings, error);
    if (!is_sound)
        description_clear(spec);
    return is_sound;
}

void description_clear(ConnectorSpec *spec)
{
    free_table(spec->connection_settings);
    free_table(spec->collection_settings);
    free_table(spec->target_settings);
    json_decref(spec->description);
    *spec = (ConnectorSpec){0};
}

static void free_if_described(void *spec)
{
    if (!((ConnectorSpec *)spec)->description)
        return;
    description_clear(spec);
    g_free(spec);
}

GPtrArray *description_gather(const GPtrArray *built_in, const json_t *descriptions)
{
    GPtrArray *specs = g_ptr_array_new_with_free_func(free_if_described);
    g_ptr_array_extend(specs, (GPtrArray *)built_in, NULL, NULL);
    json_each (description, descriptions) {
        bool is_new = true;
        for (unsigned i = 0; i < specs->len; i++)
            is_new &= !json_text_is(description, "name", ((ConnectorSpec *)specs->pdata[i])->name);
        ConnectorSpec spec;
        if (is_new && description_parse(description, &spec, NULL))
            g_ptr_array_add(specs, g_memdup2(&spec, sizeof spec));
    }
    return specs;
}

static json_t *describe_table(const Setting *table, const char *prefix, json_t *list)
{
    for (const Setting *setting = table; setting && setting->name; setting++) {
        g_autofree char *name = g_strconcat(prefix, setting->name, NULL);
        g_autofree char *inner = g_strconcat(name, ".", NULL);
        json_t *choices = setting->choices ? json_array() : NULL;
        for (const char *const *choice = setting->choices; choice && *choice; choice++)
            json_array_append_new(choices, json_string(*choice));
        const char *usual = setting->required && !*prefix ? "high" : setting->default_value ? "low" : "medium";
        json_auto_t *row = json_pack("{ss ss sb ss* sb ss sb so* ss}", "name", name, "type", TYPES[setting->type],
                                     "required", setting->required, "default", setting->default_value, "secret",
                                     setting->secret, "importance", setting->importance ?: usual, "identity",
                                     setting->identity, "choices", choices, "help", setting->help);
        json_array_append(list, row);
        describe_table(setting->members, inner, list);
    }
    return list;
}

json_t *description_of(const ConnectorSpec *spec)
{
    json_t *capabilities = capabilities_list(spec->capabilities);
    bool writes = connector_has_capability(spec, CAN_WRITE) || connector_has_capability(spec, CAN_WRITE_STREAM);
    return json_pack("{ss ss ss so so so so}", "name", spec->name, "version",
                     json_text(spec->description, "version") ?: TIDEMARK_VERSION, "help", spec->help ?: "",
                     "capabilities", capabilities, "connection",
                     describe_table(spec->connection_settings, "", json_array()), "collection",
                     describe_table(spec->collection_settings, "", json_array()), "target",
                     describe_table(writes ? spec->target_settings : NULL, "", json_array()));
}
