/* Each parse_*() function here returns a new JSON value, or NULL with an error about the setting "". On the way up,
 * settings_parse() and parse_list() put names and positions in front, and so build a path such as responses.2.do. */
#include "common/config/setting.h"

#include "common/base/json.h"
#include "common/base/redact.h"

/* Declares `setting` and sets it to each row of each of `tables` in turn. This is two loops, so do not `break`. */
#define each_setting(setting, tables)                                                                                  \
    for (const Setting *const *setting##_table = (tables); *setting##_table; setting##_table++)                        \
        for (const Setting *setting = *setting##_table; setting->name; setting++)

const Setting *settings_find(const Setting *const *tables, const char *name)
{
    each_setting (setting, tables)
        if (strcmp(setting->name, name) == 0)
            return setting;
    return NULL;
}

/* Sets the error "must be EXPECTED" about the value that is being parsed, and returns NULL. */
static json_t *refuse_value(GError **error, const char *expected)
{
    error_set_setting(error, "", "must be %s", expected);
    return NULL;
}

/* Returns a new reference to `given` if it is an array, and otherwise a new array with `given` as its one element. */
static json_t *as_list(const json_t *given)
{
    if (json_is_array(given))
        return json_incref((json_t *)given);
    return json_pack("[O]", given);
}

static json_t *parse_text(const Setting *setting, const json_t *given, GError **error)
{
    g_autofree char *text = json_scalar_text(given);
    if (!text)
        return refuse_value(error, "one value, not a list or a map");
    if (!*text)
        return refuse_value(error, "text that is not empty");

    if (setting->choices && !g_strv_contains(setting->choices, text)) {
        g_autofree char *choices = g_strjoinv(", ", (char **)setting->choices);
        error_set_setting(error, "", "is \"%s\", but must be one of: %s", text, choices);
        return NULL;
    }
    return json_string(text);
}

static json_t *parse_integer(const Setting *setting, const json_t *given, GError **error)
{
    g_autofree char *text = json_scalar_text(given);
    if (!text)
        return refuse_value(error, "a whole number");

    /* Underscores may group the digits, as in 10_000. */
    g_autoptr(GString) digits = g_string_new(text);
    g_string_replace(digits, "_", "", 0);

    int64_t max = setting->max;
    if (max == 0)
        max = INT64_MAX;

    int64_t value;
    if (!g_ascii_string_to_signed(digits->str, 10, setting->min, max, &value, NULL)) {
        error_set_setting(error, "",
                          "is \"%s\", but must be a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT, text,
                          setting->min, max);
        return NULL;
    }
    return json_integer(value);
}

static json_t *parse_boolean(const json_t *given, GError **error)
{
    g_autofree char *text = json_scalar_text(given);
    if (text) {
        g_autofree char *word = g_ascii_strdown(text, -1);
        if (g_strv_contains(SETTING_CHOICES("true", "yes", "on"), word))
            return json_true();
        if (g_strv_contains(SETTING_CHOICES("false", "no", "off"), word))
            return json_false();
    }
    return refuse_value(error, "true or false");
}

/* Parses a duration such as "30s" into an integer of milliseconds. */
static json_t *parse_duration(const Setting *setting, const json_t *given, GError **error)
{
    g_autofree char *text = json_scalar_text(given);
    int64_t duration_ms;
    if (!text || !duration_parse(text, &duration_ms))
        return refuse_value(error, "a duration with its unit, such as 500ms, 30s, 10m, 1h or 30d");

    bool has_bounds = setting->max != 0;
    if (has_bounds && (duration_ms < setting->min || duration_ms > setting->max)) {
        g_autofree char *min = duration_format(setting->min);
        g_autofree char *max = duration_format(setting->max);
        error_set_setting(error, "", "is %s, but must be from %s to %s", text, min, max);
        return NULL;
    }
    return json_integer(duration_ms);
}

/* Parses one name, or a list of names, into an array of texts. None may be empty, and none may come twice. */
static json_t *parse_names(const json_t *given, GError **error)
{
    json_auto_t *items = as_list(given);
    json_auto_t *names = json_array();

    /* A list may be very long, so repeats are found with a hash table and not by searching `names`. */
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    json_each (item, items) {
        g_autofree char *name = json_scalar_text(item);
        if (!name || !*name || g_hash_table_contains(seen, name))
            return refuse_value(error, "a name, or a list of different names");

        g_hash_table_add(seen, g_strdup(name));
        json_array_append_new(names, json_string(name));
    }
    return g_steal_pointer(&names);
}

/* Parses one value, or a list of at least one, into an array of texts. A text may be empty, and may come twice. */
static json_t *parse_words(const json_t *given, GError **error)
{
    static const char EXPECTED[] = "a value, or a list of values";

    json_auto_t *items = as_list(given);
    if (json_array_size(items) == 0)
        return refuse_value(error, EXPECTED);

    json_auto_t *words = json_array();
    json_each (item, items) {
        /* A word from the command line may be any bytes at all. */
        g_autofree char *word = json_scalar_text(item);
        if (!word || !g_utf8_validate(word, -1, NULL))
            return refuse_value(error, EXPECTED);
        json_array_append_new(words, json_string_nocheck(word));
    }
    return g_steal_pointer(&words);
}

/* Parses a map with keys of the user's choice into an object of texts. */
static json_t *parse_pairs(const json_t *given, GError **error)
{
    if (!json_is_object(given))
        return refuse_value(error, "a map of names to values");

    json_auto_t *pairs = json_object();
    json_each_member (name, value, given) {
        g_autofree char *text = json_scalar_text(value);
        if (!text) {
            error_set_setting(error, name, "must be one value. Put it in quotes if it has braces or brackets");
            return NULL;
        }
        json_object_set_new(pairs, name, json_string(text));
    }
    return g_steal_pointer(&pairs);
}

/* Parses an object of the setting's `members`. `given` is NULL for a group that was left out, which gets its defaults.
 */
static json_t *parse_group(const Setting *setting, const json_t *given, GError **error)
{
    /* With a shorthand, `schedule: 5m` stands for `schedule: {cron: 5m}`. */
    if (setting->has_shorthand && given && !json_is_object(given)) {
        json_auto_t *written_out = json_pack("{sO}", setting->members[0].name, given);
        return settings_parse(SETTING_TABLES(setting->members), written_out, error);
    }

    return settings_parse(SETTING_TABLES(setting->members), given, error);
}

/* Parses one object of the setting's `members`, or a list of such, into an array. */
static json_t *parse_list(const Setting *setting, const json_t *given, GError **error)
{
    json_auto_t *items = as_list(given);
    json_auto_t *entries = json_array();
    json_each (item, items) {
        json_t *entry = parse_group(setting, item, error);
        if (!entry) {
            /* The error's path must match what the user wrote, and an entry that stands alone has no position. */
            if (json_is_array(given))
                error_nest_entry(error, item_index);
            return NULL;
        }
        json_array_append_new(entries, entry);
    }
    return g_steal_pointer(&entries);
}

/* Parses `given` as the type of `setting` demands. `given` is NULL only for a group. */
static json_t *parse_value(const Setting *setting, const json_t *given, GError **error)
{
    switch (setting->type) {
    case SETTING_TEXT:
        return parse_text(setting, given, error);
    case SETTING_INTEGER:
        return parse_integer(setting, given, error);
    case SETTING_BOOLEAN:
        return parse_boolean(given, error);
    case SETTING_DURATION:
        return parse_duration(setting, given, error);
    case SETTING_NAMES:
        return parse_names(given, error);
    case SETTING_WORDS:
        return parse_words(given, error);
    case SETTING_PAIRS:
        return parse_pairs(given, error);
    case SETTING_GROUP:
        return parse_group(setting, given, error);
    case SETTING_LIST:
        return parse_list(setting, given, error);
    case SETTING_ANY:
        return json_incref((json_t *)given);
    case SETTING_OBJECT:
        if (!json_is_object(given))
            return refuse_value(error, "a map of names to values");
        return json_incref((json_t *)given);
    }
    g_assert_not_reached();
}

/* Fails, with a hint, if the object `given` has a member that none of `tables` has a row for. */
static bool check_no_unknown_settings(const Setting *const *tables, const json_t *given, GError **error)
{
    json_each_member (name, value, given) {
        if (settings_find(tables, name))
            continue;

        json_auto_t *known = json_array();
        each_setting (setting, tables)
            json_array_append_new(known, json_string(setting->name));
        g_autofree char *hint = suggest_known_name(name, known);
        return fail_setting(error, name, "is not a known setting. %s", hint);
    }
    return true;
}

/* Parses the value that the object `given` has for `setting`, or else its default, and puts it into the object
 * `parsed`. A setting with neither is left out, unless it is required or is a group. */
static bool parse_setting(const Setting *setting, const json_t *given, json_t *parsed, GError **error)
{
    /* A default is written as a user would write it, and so goes through the same parser. */
    json_auto_t *raw = json_incref(json_get(given, setting->name));
    if (!raw && setting->default_value)
        raw = json_string(setting->default_value);

    if (!raw) {
        if (setting->required)
            return fail_setting(error, setting->name, "is missing. %s", setting->help);

        /* A group is parsed even if it was not given, so that its members get their defaults. */
        bool is_always_present = setting->type == SETTING_GROUP && !setting->is_optional;
        if (!is_always_present)
            return true;
    }

    json_t *value = parse_value(setting, raw, error);
    if (!value) {
        error_nest_setting(error, setting->name);
        return false;
    }
    json_object_set_new(parsed, setting->name, value);
    return true;
}

json_t *settings_parse(const Setting *const *tables, const json_t *given, GError **error)
{
    if (given && !json_is_object(given))
        return refuse_value(error, "a map of settings");

    /* Unknown settings come first, so that a misspelt one is not reported as another that is missing. */
    if (!check_no_unknown_settings(tables, given, error))
        return NULL;

    json_auto_t *parsed = json_object();
    each_setting (setting, tables)
        if (!parse_setting(setting, given, parsed, error))
            return NULL;
    return g_steal_pointer(&parsed);
}

void settings_add_secret(json_t *secrets, json_t *value)
{
    if (json_is_integer(value)) {
        json_array_append_new(secrets, json_sprintf("%lld", json_integer_value(value)));
        return;
    }
    if (!json_is_string(value))
        return;

    json_array_append(secrets, value);

    /* A server may echo "Bearer abcd" as just "abcd", so the last word is a secret by itself too. */
    const char *last_space = strrchr(json_string_value(value), ' ');
    if (last_space)
        json_array_append_new(secrets, json_string(last_space + 1));
}

/* Adds to `secrets` the values of `pairs`: all of them if the setting is marked secret, and otherwise those whose key
 * is named like a credential, such as an Authorization among plain headers. */
static void collect_pair_secrets(const Setting *setting, const json_t *pairs, json_t *secrets)
{
    json_each_member (name, value, pairs) {
        if (setting->secret) {
            settings_add_secret(secrets, value);
            continue;
        }

        /* A value such as ${parent.token} only stands for a secret, and is none itself. */
        if (redact_name_is_sensitive(name) && !strstr(json_string_value(value), "${"))
            settings_add_secret(secrets, value);
    }
}

void settings_collect_secrets(const Setting *const *tables, const json_t *parsed, json_t *secrets)
{
    each_setting (setting, tables) {
        json_t *value = json_get(parsed, setting->name);
        if (setting->type == SETTING_GROUP)
            settings_collect_secrets(SETTING_TABLES(setting->members), value, secrets);
        else if (setting->type == SETTING_PAIRS)
            collect_pair_secrets(setting, value, secrets);
        else if (setting->secret)
            settings_add_secret(secrets, value);
    }
}

json_t *settings_identity(const Setting *const *tables, const json_t *parsed)
{
    json_t *identity = json_object();
    each_setting (setting, tables) {
        json_t *value = json_get(parsed, setting->name);
        json_auto_t *kept = NULL;
        if (setting->type == SETTING_GROUP)
            kept = settings_identity(SETTING_TABLES(setting->members), value);
        else if (setting->identity)
            kept = json_incref(value);

        /* Empty groups are left out, so that a release may add settings without changing any identity. */
        bool is_empty_object = json_is_object(kept) && json_object_size(kept) == 0;
        if (kept && !is_empty_object)
            json_object_set(identity, setting->name, kept);
    }
    return identity;
}

bool settings_check_names(const json_t *names, const char *setting, const json_t *columns, const char *extra_column,
                          GError **error)
{
    json_each (item, names) {
        const char *name = json_string_value(item);
        if (json_has_text(columns, name) || g_strcmp0(name, extra_column) == 0)
            continue;

        g_autofree char *hint = suggest_known_name(name, columns);
        return fail_setting(error, setting, "names \"%s\", which is not among the columns that are read. %s", name,
                            hint);
    }
    return true;
}
