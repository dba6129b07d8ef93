#include "common/config/set_settings.h"

#include "common/base/json.h"

static const char NEEDS_TABLES[] = "is only for a collection with tables";

static bool check_is_plain(const json_t *given, GError **error)
{
    if (json_get(given, "land"))
        return fail_setting(error, "land", NEEDS_TABLES);
    if (json_get(given, "overrides"))
        return fail_setting(error, "overrides", NEEDS_TABLES);

    const json_t *into = json_get(given, "into");
    bool has_schema_column = json_get(into, "schema_column") != NULL;
    json_each (entry, into)
        has_schema_column |= json_get(entry, "schema_column") != NULL;
    if (has_schema_column)
        return fail_setting(error, "into.schema_column", NEEDS_TABLES);
    return true;
}

/* `given` is the setting `tables`, which is one glob or a list. Its type is checked later. */
static bool check_globs(json_t *given, GError **error)
{
    json_auto_t *globs = json_is_array(given) ? json_incref(given) : json_pack("[O]", given);
    bool takes_tables = false;
    json_each (item, globs) {
        const char *glob = json_string_value(item) ?: "";
        if (strcmp(glob, "!") == 0)
            return fail_setting(error, "tables", "has a \"!\" with no glob after it");
        takes_tables |= glob[0] != '!';
    }

    if (!takes_tables)
        return fail_setting(error, "tables", "has no glob that takes tables in. Add one, such as \"*.*\"");
    return true;
}

bool set_settings_check(const json_t *given, json_t *merged, const Setting *const *tables, GError **error)
{
    if (!json_get(merged, "tables"))
        return check_is_plain(given, error);
    if (!settings_find(tables, "table"))
        return fail_setting(error, "tables", "needs a source that has tables");

    const json_t *into = json_get(merged, "into");
    if (json_get(merged, "table") || json_is_array(into) || json_get(into, "table") || json_get(into, "shape"))
        return fail_setting(error, "tables", "gives each table one of its own name, so no other can be named");
    if (!check_globs(json_get(merged, "tables"), error))
        return false;

    json_object_set_new(merged, "table", json_string("*"));
    return true;
}

void set_settings_finish(json_t *settings, const json_t *merged)
{
    json_t *routes = json_get(settings, "into");
    if (json_get(settings, "tables")) {
        if (json_get(json_get(merged, "into"), "schema"))
            json_object_set_new(json_array_get(routes, 0), "is_schema_given", json_true());
        return;
    }

    json_object_del(settings, "land");
    json_object_del(settings, "overrides");
    json_each (route, routes)
        json_object_del(route, "schema_column");
}

/* Whether the glob `wide` surely matches every table that `narrow` does. */
static bool covers(const char *wide, const char *narrow)
{
    const char *last_dot = strrchr(narrow, '.');
    if (!strchr(wide, '.') && last_dot)
        narrow = last_dot + 1;
    return strcmp(wide, "*.*") == 0 || g_pattern_match_simple(wide, narrow);
}

json_t *set_settings_with_override(const json_t *settings, const json_t *overrides, const char *glob)
{
    json_t *changed = json_deep_copy(settings);
    bool is_past = false;
    json_each_member (other_glob, override, overrides) {
        if (!is_past && covers(other_glob, glob)) {
            json_auto_t *copy = json_deep_copy(override);
            json_object_update_recursive(changed, copy);
        }
        is_past |= strcmp(other_glob, glob) == 0;
    }
    return changed;
}
