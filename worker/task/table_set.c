/* The tables that a collection with `tables` stands for. */
#include "worker/task/task_internal.h"

static bool matches(const json_t *patterns, const json_t *table, json_t *used)
{
    bool is_matched = false;
    json_each (pattern, patterns) {
        const char *glob = json_string_value(pattern);
        const char *name = (strchr(glob, '.') ? json_text(table, "path") : NULL) ?: json_text(table, "label");
        if (g_pattern_match_simple(glob, name) && (strchr(glob, '.') || json_text_is(table, "name", name))) {
            is_matched = true;
            json_object_set_new(used, glob, json_true());
        }
    }
    return is_matched;
}

/* What is about a column is left out for the tables that lack it. */
static json_t *describe_member(const json_t *settings, const json_t *table, json_t *used)
{
    json_t *own = json_pack("{sO}", "table", json_get(json_get(table, "settings"), "table"));
    const json_t *fields = json_get(table, "fields");
    if (fields)
        json_object_update_new(own, json_pack("{s[] s{}}", "exclude", "columns"));
    json_each (name, fields ? json_get(settings, "exclude") : NULL)
        if (json_has_text(fields, json_string_value(name)) && json_array_append(json_get(own, "exclude"), name) == 0)
            json_object_set_new(used, json_string_value(name), json_true());
    json_each_member (name, declared, fields ? json_get(settings, "columns") : NULL)
        if (json_has_text(fields, name) || json_get(declared, "default"))
            json_object_set(json_get(own, "columns"), name, declared);
    return json_pack("{sO so}", "name", json_get(table, "name"), "settings", own);
}

static bool check_used(const json_t *settings, const char *setting, const json_t *used, GError **error)
{
    json_each (name, json_get(settings, setting))
        if (!json_get(used, json_string_value(name)))
            return fail_setting(error, setting, "has \"%s\", which matches nothing", json_string_value(name));
    return true;
}

json_t *task_list_members(Task *task, GError **error)
{
    const json_t *settings = task->source.settings;
    if (task->source.range || !connector_has_capability(&task->connector->spec, "discover")) {
        error_set_setting(error, "tables",
                          task->source.range ? "is set, so name one of its collections for this"
                                             : "needs a connector that can list them");
        return NULL;
    }
    json_auto_t *tables = task->connector->discover(&task->source, error);
    json_auto_t *members = json_array();
    json_auto_t *labels = json_object();
    json_auto_t *globs = json_object();
    json_auto_t *excluded = json_object();
    json_each (table, tables) {
        if (!matches(json_get(settings, "tables"), table, globs))
            continue;
        const char *name = json_text(table, "name");
        if (json_get(labels, name)) {
            error_set_setting(error, "tables",
                              "matches %s and %s, which would be one table. Give each schema a collection",
                              json_text(labels, name), json_text(table, "label"));
            return NULL;
        }
        json_object_set(labels, name, json_get(table, "label"));
        json_array_append_new(members, describe_member(settings, table, excluded));
    }
    return tables && check_used(settings, "tables", globs, error) && check_used(settings, "exclude", excluded, error)
               ? g_steal_pointer(&members)
               : NULL;
}
