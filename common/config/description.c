#include "common/config/description.h"

#include "common/base/codec.h"
#include "common/base/watermark.h"
#include "common/config/rate_settings.h"
#include "common/config/route_settings.h"

#include <string.h>

/* The name of each SettingType in a description. */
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
    {"keep_alive_ms", SETTING_INTEGER, .min = 1000, .max = 3600000, .help = "How long an idle process is kept."},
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

/* The settings that every installed connector has beside its own. */
static const Setting SHARED_CONNECTION[] = {RATE_SETTINGS, SILENCE_SETTING, {}};
static const Setting SHARED_COLLECTION[] = {{"window", SETTING_GROUP, .members = WINDOW}, {}};
static const Setting SHARED_TARGET[] = {
    {"batch_rows", SETTING_INTEGER, .default_value = "1000", .min = 1, .max = 100000,
     .help = "The most rows in one call."},
    {},
};

/* Frees a table from parse_table(), which may be NULL. Its texts belong to the description. */
static void free_table(const Setting *table)
{
    for (const Setting *setting = table; setting && setting->name; setting++)
        g_free((void *)setting->choices);
    g_free((void *)table);
}

/* Returns a new array of the texts in a JSON array, which ends with NULL. The texts are borrowed. */
static const char **list_texts(const json_t *array)
{
    const char **texts = g_new0(const char *, json_array_size(array) + 1);
    json_each (text, array)
        texts[text_index] = json_string_value(text);
    return texts;
}

/* Makes a row of a settings table from an entry of a description, which has been checked and so has a known type. */
static Setting parse_setting(const json_t *given)
{
    SettingType type = SETTING_TEXT;
    while (!json_text_is(given, "type", TYPES[type]))
        type++;

    Setting setting = {
        .name = json_text(given, "name"),
        .type = type,
        .required = json_flag(given, "required"),
        .secret = json_flag(given, "secret"),
        .identity = json_flag(given, "identity"),
        .help = json_text(given, "help") ?: "",
        .importance = json_text(given, "importance"),
        .default_value = json_text(given, "default"),
        .min = INT64_MIN,
    };
    if (json_get(given, "choices"))
        setting.choices = list_texts(json_get(given, "choices"));
    return setting;
}

/* Returns a new table of the settings in one section of a description, followed by the `shared` ones. None may have the
 * name of one of those, or of one of the `taken` settings beside which the table will stand. */
static const Setting *parse_table(const json_t *description, const char *section, const Setting *shared,
                                  const Setting *taken, GError **error)
{
    json_each (given, json_get(description, section)) {
        /* A connector that is written to may have tables of its own. */
        const char *name = json_text(given, "name");
        bool is_target_table = taken == INTO_SETTINGS && strcmp(name, "table") == 0;
        if (settings_find(SETTING_TABLES(shared, taken), name) && !is_target_table) {
            error_set_setting(error, section, "has \"%s\", which is a setting of Tidemark's own", name);
            return NULL;
        }
    }

    GArray *settings = g_array_new(true, true, sizeof(Setting));
    json_each (given, json_get(description, section)) {
        Setting setting = parse_setting(given);
        g_array_append_val(settings, setting);
    }
    for (const Setting *setting = shared; setting->name; setting++)
        g_array_append_vals(settings, setting, 1);
    return (Setting *)g_array_free(settings, false);
}

static bool parse_capabilities(const Names *names, unsigned *capabilities, GError **error)
{
    json_each (item, names) {
        const char *name = json_string_value(item);
        Capability capability = capability_from_name(name);
        if (!capability) {
            json_auto_t *known = capabilities_list(UINT_MAX);
            g_autofree char *hint = suggest_known_name(name, known);
            return fail_setting(error, "capabilities", "has \"%s\", which is none. %s", name, hint);
        }
        *capabilities |= capability;
    }
    return true;
}

/* These two check the shared settings. An installed connector checks its own when it runs. */
static bool check_connection(const json_t *connection, json_t *secrets, GError **error)
{
    return rate_settings_check(connection, error);
}

static bool check_collection(const json_t *collection, json_t *secrets, GError **error)
{
    Lookback lookback;
    return lookback_parse(json_text(json_get(collection, "window"), "lookback"), &lookback, error);
}

/* Fills in the spec from its own `description`. */
static bool fill_spec(ConnectorSpec *spec, GError **error)
{
    const json_t *description = spec->description;
    spec->name = json_text(description, "name");
    spec->help = json_text(description, "help") ?: "";
    if (!parse_capabilities(json_get(description, "capabilities"), &spec->capabilities, error))
        return false;

    spec->connection_settings = parse_table(description, "connection", SHARED_CONNECTION, CONNECTION_SETTINGS, error);
    if (!spec->connection_settings)
        return false;
    spec->collection_settings = parse_table(description, "collection", SHARED_COLLECTION, COLLECTION_SETTINGS, error);
    if (!spec->collection_settings)
        return false;
    spec->target_settings = parse_table(description, "target", SHARED_TARGET, INTO_SETTINGS, error);
    return spec->target_settings != NULL;
}

bool description_parse(const json_t *description, ConnectorSpec *spec, GError **error)
{
    *spec = (ConnectorSpec){
        .check_connection = check_connection,
        .check_collection = check_collection,
        .description = settings_parse(SETTING_TABLES(DESCRIPTION), description, error),
    };
    if (spec->description && fill_spec(spec, error))
        return true;

    description_clear(spec);
    return false;
}

void description_clear(ConnectorSpec *spec)
{
    free_table(spec->connection_settings);
    free_table(spec->collection_settings);
    free_table(spec->target_settings);
    json_decref(spec->description);
    *spec = (ConnectorSpec){0};
}

/* The spec of a built-in connector is a constant, and has no description. */
static void free_unless_built_in(void *data)
{
    ConnectorSpec *spec = data;
    if (!spec->description)
        return;

    description_clear(spec);
    g_free(spec);
}

static bool has_spec_named(const GPtrArray *specs, const char *name)
{
    list_each (const ConnectorSpec, spec, specs)
        if (g_strcmp0(spec->name, name) == 0)
            return true;
    return false;
}

GPtrArray *description_gather(const GPtrArray *built_in, const json_t *descriptions)
{
    GPtrArray *specs = g_ptr_array_new_with_free_func(free_unless_built_in);
    g_ptr_array_extend(specs, (GPtrArray *)built_in, NULL, NULL);
    json_each (description, descriptions) {
        if (has_spec_named(specs, json_text(description, "name")))
            continue;

        ConnectorSpec spec;
        if (description_parse(description, &spec, NULL))
            g_ptr_array_add(specs, g_memdup2(&spec, sizeof spec));
    }
    return specs;
}

/* A required member of a group matters only to someone who uses that group. */
static const char *find_importance(const Setting *setting, bool is_member)
{
    if (setting->importance)
        return setting->importance;
    if (setting->required && !is_member)
        return "high";
    return setting->default_value ? "low" : "medium";
}

static json_t *describe_setting(const Setting *setting, const char *name, bool is_member)
{
    json_t *choices = NULL;
    if (setting->choices) {
        choices = json_array();
        for (const char *const *choice = setting->choices; *choice; choice++)
            json_array_append_new(choices, json_string(*choice));
    }

    return json_pack("{ss ss sb ss* sb ss sb so* ss}", "name", name, "type", TYPES[setting->type], "required",
                     setting->required, "default", setting->default_value, "secret", setting->secret, "importance",
                     find_importance(setting, is_member), "identity", setting->identity, "choices", choices, "help",
                     setting->help);
}

/* Returns a flat list of a table's settings, in which a member of a group is named as "page.next". `prefix` is that of
 * the group that the table belongs to. `table` may be NULL. A setting that has no help is internal, and is left out. */
static json_t *describe_table(const Setting *table, const char *prefix)
{
    json_t *list = json_array();
    for (const Setting *setting = table; setting && setting->name; setting++) {
        g_autofree char *name = g_strconcat(prefix, setting->name, NULL);
        if (setting->help)
            json_array_append_new(list, describe_setting(setting, name, *prefix != '\0'));

        g_autofree char *inner_prefix = g_strconcat(name, ".", NULL);
        json_auto_t *members = describe_table(setting->members, inner_prefix);
        json_array_extend(list, members);
    }
    return list;
}

json_t *description_of(const ConnectorSpec *spec)
{
    const char *version = json_text(spec->description, "version") ?: TIDEMARK_VERSION;
    bool writes = connector_has_capability(spec, CAN_WRITE) || connector_has_capability(spec, CAN_WRITE_STREAM);

    json_t *description = json_pack("{ss ss ss}", "name", spec->name, "version", version, "help", spec->help ?: "");
    json_object_set_new(description, "capabilities", capabilities_list(spec->capabilities));
    json_object_set_new(description, "connection", describe_table(spec->connection_settings, ""));
    json_object_set_new(description, "collection", describe_table(spec->collection_settings, ""));
    json_object_set_new(description, "target", describe_table(writes ? spec->target_settings : NULL, ""));
    return description;
}
