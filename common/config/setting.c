#include "common/config/setting.h"

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/redact.h"

enum { MAX_SUGGESTED_BYTES = 100, MAX_LISTED = 30 };

#define each_setting(setting, tables)                                                                                  \
    for (const Setting *const *setting##_table = (tables); *setting##_table; setting##_table++)                        \
        for (const Setting *setting = *setting##_table; setting->name; setting++)

static size_t edit_distance(const char *a, const char *b)
{
    size_t length = strlen(b);
    g_autofree size_t *row = g_new(size_t, length + 1);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (g_ascii_tolower(*a) != g_ascii_tolower(b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

char *settings_suggest(const char *unknown, const json_t *known)
{
    g_autofree char *typed = g_strndup(unknown, MAX_SUGGESTED_BYTES);
    const char *nearest = NULL;
    size_t least = *typed ? MAX(strlen(typed) / 2, 2) + 1 : 0;
    json_auto_t *listed = json_array();
    json_each (candidate, known) {
        size_t distance = edit_distance(typed, json_string_value(candidate));
        if (distance < least) {
            least = distance;
            nearest = json_string_value(candidate);
        }
        if (candidate_index < MAX_LISTED)
            json_array_append(listed, candidate);
    }
    if (nearest)
        return g_strdup_printf("Did you mean \"%s\"?", nearest);
    g_autofree char *list = json_join(listed, ", ");
    bool is_cut = json_array_size(known) > MAX_LISTED;
    return g_strdup_printf("Known here: %s%s", *list ? list : "none", is_cut ? ", …" : "");
}

const Setting *settings_find(const Setting *const *tables, const char *name)
{
    each_setting (setting, tables)
        if (strcmp(setting->name, name) == 0)
            return setting;
    return NULL;
}

/* The parsers below report on the setting "", and settings_parse() puts its name in front. */
static json_t *refuse(GError **error, const char *expected)
{
    error_set_setting(error, "", "must be %s", expected);
    return NULL;
}

static json_t *parse_text(const Setting *setting, const char *text, GError **error)
{
    if (!*text)
        return refuse(error, "text that is not empty");
    if (!setting->choices || g_strv_contains(setting->choices, text))
        return json_string(text);
    g_autofree char *choices = g_strjoinv(", ", (char **)setting->choices);
    error_set_setting(error, "", "is \"%s\", but must be one of: %s", text, choices);
    return NULL;
}

static json_t *parse_integer(const Setting *setting, const char *text, GError **error)
{
    g_autoptr(GString) digits = g_string_new(text);
    g_string_replace(digits, "_", "", 0);
    int64_t value;
    int64_t max = setting->max ?: INT64_MAX;
    if (g_ascii_string_to_signed(digits->str, 10, setting->min, max, &value, NULL))
        return json_integer(value);
    error_set_setting(error, "", "is \"%s\", but must be a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT,
                      text, setting->min, max);
    return NULL;
}

static json_t *parse_boolean(const char *text, GError **error)
{
    g_autofree char *word = g_ascii_strdown(text, -1);
    if (g_strv_contains(SETTING_CHOICES("true", "yes", "on"), word))
        return json_true();
    if (g_strv_contains(SETTING_CHOICES("false", "no", "off"), word))
        return json_false();
    return refuse(error, "true or false");
}

static json_t *parse_duration(const Setting *setting, const char *text, GError **error)
{
    int64_t duration_ms;
    if (!duration_parse(text, &duration_ms))
        return refuse(error, "a duration with its unit, such as 500ms, 30s, 10m, 1h or 30d");
    if (!setting->max || (duration_ms >= setting->min && duration_ms <= setting->max))
        return json_integer(duration_ms);
    g_autofree char *min = duration_format(setting->min);
    g_autofree char *max = duration_format(setting->max);
    error_set_setting(error, "", "is %s, but must be from %s to %s", text, min, max);
    return NULL;
}

static json_t *parse_names(const json_t *given, GError **error)
{
    json_auto_t *list = json_is_array(given) ? json_copy((json_t *)given) : json_pack("[O]", given);
    json_auto_t *names = json_array();
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    json_each (item, list) {
        g_autofree char *name = json_scalar_text(item);
        if (!name || !*name || !g_hash_table_add(seen, g_strdup(name)))
            return refuse(error, "a name, or a list of different names");
        json_array_append_new(names, json_string(name));
    }
    return g_steal_pointer(&names);
}

static json_t *parse_words(const json_t *given, GError **error)
{
    json_auto_t *list = json_is_array(given) ? json_copy((json_t *)given) : json_pack("[O]", given);
    json_auto_t *words = json_array();
    json_each (item, list) {
        g_autofree char *word = json_scalar_text(item);
        json_array_append_new(words, json_string(word));
    }
    return json_array_size(words) && json_array_size(words) == json_array_size(list)
               ? g_steal_pointer(&words)
               : refuse(error, "a value, or a list of values");
}

static json_t *parse_pairs(const json_t *given, GError **error)
{
    if (!json_is_object(given))
        return refuse(error, "a map of names to values");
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

static json_t *parse_group(const Setting *setting, const json_t *given, GError **error)
{
    bool abridged = setting->has_shorthand && given && !json_is_object(given);
    json_auto_t *whole = abridged ? json_pack("{sO}", setting->members->name, given) : NULL;
    return settings_parse(SETTING_TABLES(setting->members), whole ?: given, error);
}

static json_t *parse_list(const Setting *setting, const json_t *given, GError **error)
{
    json_auto_t *entries = json_is_array(given) ? json_incref((json_t *)given) : json_pack("[O]", given);
    json_auto_t *parsed = json_array();
    json_each (entry, entries) {
        if (json_array_append_new(parsed, parse_group(setting, entry, error)) != 0) {
            if (json_is_array(given))
                error_nest_entry(error, entry_index);
            return NULL;
        }
    }
    return g_steal_pointer(&parsed);
}

static json_t *parse_value(const Setting *setting, const json_t *given, GError **error)
{
    g_autofree char *text = json_scalar_text(given);
    switch (setting->type) {
    case SETTING_TEXT:
        return text ? parse_text(setting, text, error) : refuse(error, "one value, not a list or a map");
    case SETTING_INTEGER:
        return text ? parse_integer(setting, text, error) : refuse(error, "a whole number");
    case SETTING_BOOLEAN:
        return parse_boolean(text ?: "", error);
    case SETTING_DURATION:
        return parse_duration(setting, text ?: "", error);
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
        return json_is_object(given) ? json_incref((json_t *)given) : refuse(error, "a map of names to values");
    }
    g_assert_not_reached();
}

static bool check_keys(const Setting *const *tables, const json_t *given, GError **error)
{
    if (given && !json_is_object(given))
        return fail_setting(error, "", "must be a map of settings");
    json_each_member (name, value, given) {
        if (settings_find(tables, name))
            continue;
        json_auto_t *known = json_array();
        each_setting (setting, tables)
            json_array_append_new(known, json_string(setting->name));
        g_autofree char *hint = settings_suggest(name, known);
        return fail_setting(error, name, "is not a known setting. %s", hint);
    }
    return true;
}

json_t *settings_parse(const Setting *const *tables, const json_t *given, GError **error)
{
    if (!check_keys(tables, given, error))
        return NULL;
    json_auto_t *parsed = json_object();
    each_setting (setting, tables) {
        json_auto_t *fallback = json_string(setting->default_value);
        const json_t *value = json_get(given, setting->name) ?: fallback;
        if (!value && setting->required) {
            error_set_setting(error, setting->name, "is missing. %s", setting->help);
            return NULL;
        }
        if (!value && (setting->type != SETTING_GROUP || setting->is_optional))
            continue;
        if (json_object_set_new(parsed, setting->name, parse_value(setting, value, error)) != 0) {
            error_nest_setting(error, setting->name);
            return NULL;
        }
    }
    return g_steal_pointer(&parsed);
}

/* A server may echo "Bearer abcd" as just "abcd", so the last word counts by itself too. */
static void add_secret(json_t *secrets, json_t *value)
{
    if (json_is_integer(value))
        json_array_append_new(secrets, json_sprintf("%lld", json_integer_value(value)));
    if (!json_is_string(value))
        return;
    json_array_append(secrets, value);
    const char *last_word = strrchr(json_string_value(value), ' ');
    if (last_word)
        json_array_append_new(secrets, json_string(last_word + 1));
}

void settings_collect_secrets(const Setting *const *tables, const json_t *parsed, json_t *secrets)
{
    each_setting (setting, tables) {
        json_t *value = json_get(parsed, setting->name);
        if (setting->type == SETTING_GROUP) {
            settings_collect_secrets(SETTING_TABLES(setting->members), value, secrets);
        } else if (setting->type == SETTING_PAIRS) {
            json_each_member (name, item, value)
                if (setting->secret || (redact_name_is_sensitive(name) && !strstr(json_string_value(item), "${")))
                    add_secret(secrets, item);
        } else if (setting->secret) {
            add_secret(secrets, value);
        }
    }
}

json_t *settings_identity(const Setting *const *tables, const json_t *parsed)
{
    json_t *identity = json_object();
    each_setting (setting, tables) {
        json_t *value = json_get(parsed, setting->name);
        json_auto_t *part = setting->type == SETTING_GROUP ? settings_identity(SETTING_TABLES(setting->members), value)
                            : setting->identity            ? json_incref(value)
                                                           : NULL;
        /* Empty groups are left out, so that a release may add settings without changing any identity. */
        if (part && (!json_is_object(part) || json_object_size(part)))
            json_object_set(identity, setting->name, part);
    }
    return identity;
}

bool settings_check_names(const json_t *names, const char *setting, const json_t *known, const char *also,
                          GError **error)
{
    json_each (item, names) {
        const char *name = json_string_value(item);
        if (json_has_text(known, name) || g_strcmp0(name, also) == 0)
            continue;
        g_autofree char *hint = settings_suggest(name, known);
        return fail_setting(error, setting, "names \"%s\", which is not among the columns that are read. %s", name,
                            hint);
    }
    return true;
}
