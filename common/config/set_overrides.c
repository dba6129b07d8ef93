#include "common/config/set_overrides.h"

#include "common/config/collection.h"
#include "common/config/route_settings.h"

/* A set is one run, from one source to one target, and these settings are about that run. */
static const char *const WHOLE_SET_SETTINGS[] = {
    "source",    "target",      "staging",        "tables",       "table",    "query",       "overrides",
    "land",      "before",      "after",          "then",         "schedule", "stale_after", "full_schedule",
    "priority",  "concurrency", "retries",        "timeout",      "webhook",  "live",        "mask_key",
    "keep_runs", "arrival_url", "arrival_secret", "renamed_from", "wait_for", "on_success",  NULL,
};
static const char *const WHOLE_SET_INTO_SETTINGS[] = {"schema_column", "shape", "unnest", NULL};

/* The members of an `into` that a route keeps in its stage. */
static const char *const STAGE_SETTINGS[] = {"condition", "projection", "transformer", NULL};

static bool check_none_given(const json_t *given, const char *const *refused, GError **error)
{
    json_each_member (name, value, given)
        if (g_strv_contains(refused, name))
            return fail_setting(error, name, "belongs to the whole set, so no override can have it");
    return true;
}

bool set_overrides_check(const char *glob, const json_t *given, GError **error)
{
    if (glob[0] == '!')
        return fail_setting(error, "", "cannot begin with \"!\". Give the other tables a later override of their own");
    if (!json_is_object(given))
        return fail_setting(error, "", "must be a map of settings");
    if (!check_none_given(given, WHOLE_SET_SETTINGS, error))
        return false;

    const json_t *into = json_object_get(given, "into");
    if (into && !json_is_object(into))
        return fail_setting(error, "into", "must be a map, since each table of a set lands in one table");
    if (!check_none_given(into, WHOLE_SET_INTO_SETTINGS, error)) {
        error_nest_setting(error, "into");
        return false;
    }
    return true;
}

/* Returns a new copy of `settings` in the shape of a patch. A set has one route, and that has at most one stage. */
static json_t *flatten_into(const json_t *settings)
{
    json_t *flat = json_deep_copy(settings);
    json_t *route = json_array_get(json_get(flat, "into"), 0);
    json_t *stage = json_array_get(json_get(route, "stages"), 0);
    json_object_update(route, stage);
    json_object_del(route, "stages");

    json_object_set(flat, "into", route);
    json_object_del(flat, "overrides");
    return flat;
}

/* Undoes flatten_into(), in place. */
static void restore_into(json_t *flat)
{
    json_t *route = json_get(flat, "into");
    json_auto_t *stage = json_object();
    for (const char *const *name = STAGE_SETTINGS; *name; name++) {
        if (json_get(route, *name))
            json_object_set(stage, *name, json_get(route, *name));
        json_object_del(route, *name);
    }

    json_t *stages = json_array();
    if (json_object_size(stage) > 0) {
        json_object_set(stage, "setting", json_get(route, "setting"));
        json_array_append(stages, stage);
    }
    json_object_set_new(route, "stages", stages);
    json_object_set_new(flat, "into", json_pack("[O]", route));
}

/* Returns a new patch with the values of `parsed` for the settings that `given` has, at any depth. */
static json_t *pick_given(const json_t *parsed, const json_t *given)
{
    json_t *patch = json_object();
    json_each_member (name, given_value, given) {
        const json_t *value = json_get(parsed, name);
        if (json_is_object(given_value) && (!value || json_is_object(value)))
            json_object_set_new(patch, name, pick_given(value, given_value));
        else
            json_object_set_new(patch, name, json_deep_copy(value) ?: json_null());
    }
    return patch;
}

/* Maps are merged, null removes a setting, and any other value replaces it. A map that ends up empty is removed. */
static void merge_patch(json_t *settings, const json_t *patch)
{
    json_each_member (name, value, patch) {
        if (json_is_null(value)) {
            json_object_del(settings, name);
        } else if (json_is_object(value)) {
            if (!json_is_object(json_get(settings, name)))
                json_object_set_new(settings, name, json_object());
            merge_patch(json_get(settings, name), value);
            if (json_object_size(json_get(settings, name)) == 0)
                json_object_del(settings, name);
        } else {
            json_object_set_new(settings, name, json_deep_copy(value));
        }
    }
}

/* As merge_patch(), but `exclude` adds up. An override that leaves out one more column must not let the others in. */
static void apply_patch(json_t *settings, const json_t *patch)
{
    json_auto_t *excluded = json_incref(json_get(settings, "exclude"));
    merge_patch(settings, patch);
    if (!json_is_array(excluded) || json_get(settings, "exclude") == excluded)
        return;

    json_each (name, json_get(settings, "exclude"))
        json_add_text(excluded, json_string_value(name));
    json_object_set(settings, "exclude", excluded);
}

/* Returns a new object with those of the `flat` settings that give a checkpoint its meaning. */
static json_t *find_identity(const Setting *const *tables, const json_t *flat)
{
    json_t *identity = settings_identity(tables, flat);
    settings_equate_log_with_xmin(flat, identity);
    json_object_set_new(identity, "into", settings_identity(SETTING_TABLES(INTO_SETTINGS), json_get(flat, "into")));

    /* A column's type may change freely, but not its name. */
    json_auto_t *renamed = json_object();
    json_each_member (field, column, json_get(flat, "columns"))
        if (json_get(column, "name"))
            json_object_set_new(renamed, field, json_pack("{sO}", "name", json_get(column, "name")));
    if (json_object_size(renamed) > 0)
        json_object_set(identity, "columns", renamed);
    return identity;
}

json_t *set_overrides_new(const Setting *const *tables, const json_t *set)
{
    json_auto_t *flat = flatten_into(set);
    return json_pack("{so s{}}", "identity", find_identity(tables, flat), "patches");
}

void set_overrides_add(json_t *overrides, const char *glob, const json_t *given, const Setting *const *tables,
                       const json_t *parsed)
{
    json_auto_t *flat = flatten_into(parsed);
    json_auto_t *identity = find_identity(tables, flat);
    json_t *patch = pick_given(flat, given);
    json_t *identity_patch = pick_given(identity, given);

    /* The setting into.table may name a schema too. */
    const char *table = json_text(json_get(given, "into"), "table");
    if (table && strchr(table, '.')) {
        json_t *schema = json_get(json_get(flat, "into"), "schema");
        json_object_set(json_get(patch, "into"), "schema", schema);
        json_object_set(json_get(identity_patch, "into"), "schema", schema);
    }

    json_t *both = json_pack("{so so}", "settings", patch, "identity", identity_patch);
    json_object_set_new(json_get(overrides, "patches"), glob, both);
}

static const json_t *find_patches(const json_t *set)
{
    return json_get(json_get(set, "overrides"), "patches");
}

/* `kind` is "settings" or "identity". */
static const json_t *find_patch(const json_t *set, const json_t *glob, const char *kind)
{
    const json_t *both = json_get(find_patches(set), json_string_value(glob));
    return json_get(both, kind);
}

Names *set_overrides_list_globs(const json_t *set)
{
    Names *globs = json_array();
    json_each_member (glob, both, find_patches(set))
        json_array_append_new(globs, json_string(glob));
    return globs;
}

static void add_names(Names *names, const json_t *value)
{
    json_each (name, value)
        json_add_text(names, json_string_value(name));
    json_each_member (name, member, value)
        json_add_text(names, name);
}

Names *set_overrides_collect(const json_t *set, const char *setting)
{
    Names *names = json_array();
    add_names(names, json_get(set, setting));
    json_each_member (glob, both, find_patches(set))
        add_names(names, json_get(json_get(both, "settings"), setting));
    return names;
}

json_t *set_overrides_apply(const json_t *set, const Names *globs)
{
    json_t *settings = flatten_into(set);
    json_each (glob, globs)
        apply_patch(settings, find_patch(set, glob, "settings"));
    restore_into(settings);
    return settings;
}

bool set_overrides_may_follow_log(const json_t *settings)
{
    if (settings_ask_for_log(settings))
        return true;

    json_each_member (glob, both, find_patches(settings)) {
        json_auto_t *globs = json_pack("[s]", glob);
        json_auto_t *overridden = set_overrides_apply(settings, globs);
        if (settings_ask_for_log(overridden))
            return true;
    }
    return false;
}

bool set_overrides_give_into(const json_t *set, const Names *globs, const char *setting)
{
    json_each (glob, globs) {
        const json_t *into = json_get(find_patch(set, glob, "settings"), "into");
        if (json_get(into, setting))
            return true;
    }
    return false;
}

char *set_overrides_hash_identity(const json_t *set, const Names *globs)
{
    if (json_array_size(globs) == 0)
        return NULL;

    const json_t *of_set = json_get(json_get(set, "overrides"), "identity");
    json_auto_t *identity = json_deep_copy(of_set);
    json_each (glob, globs)
        apply_patch(identity, find_patch(set, glob, "identity"));
    if (json_equal(identity, of_set))
        return NULL;

    g_autofree char *text = json_dumps(identity, JSON_COMPACT | JSON_SORT_KEYS);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}
