#include "common/config/write_settings.h"

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/config/route_settings.h"

#include <string.h>

const Setting WRITE_SETTINGS[] = {
    {"delivery", SETTING_TEXT, .default_value = "at_least_once",
     .choices = SETTING_CHOICES("at_least_once", "at_most_once"),
     .help = "Whether a row whose fate is unknown is sent again."},
    {"generation", SETTING_INTEGER, .identity = true,
     .help = "Change it to send every row again, as to a system that was emptied or replaced."},
    {"two_way", SETTING_BOOLEAN,
     .help = "Whether the collection that loads this one's table reads what this one writes. By default, where both "
             "name one table, topic or path."},
    {},
};

json_t *write_settings_take(const ConnectorSpec *spec, json_t *into, json_t *secrets, GError **error)
{
    const Setting *const *tables = SETTING_TABLES(WRITE_SETTINGS, spec->target_settings);
    json_auto_t *given = json_object();
    json_each_member (name, value, into)
        if (settings_find(tables, name) || !settings_find(SETTING_TABLES(INTO_SETTINGS), name))
            json_object_set(given, name, value);
    json_each_member (name, value, given)
        json_object_del(into, name);
    json_auto_t *outlet = settings_parse(tables, given, error);
    settings_collect_secrets(tables, outlet, secrets);
    if (outlet && (!spec->check_target || spec->check_target(outlet, secrets, error)))
        return g_steal_pointer(&outlet);
    error_nest_setting(error, "into");
    return NULL;
}

bool connector_require_writing(const ConnectorSpec *spec, const char *setting, GError **error)
{
    return connector_has_capability(spec, CAN_WRITE_STREAM) ||
           connector_require_capability(spec, CAN_WRITE, setting, error);
}

bool write_settings_require(const ConnectorSpec *spec, const json_t *outlet, Capability capability, const char *setting,
                            GError **error)
{
    bool can_stream = (capability == CAN_WRITE && connector_has_capability(spec, CAN_WRITE_STREAM)) ||
                      (capability == CAN_REMOVE && connector_has_capability(spec, CAN_REMOVE_STREAM));
    if (!can_stream && !connector_require_capability(spec, capability, setting, error))
        return false;

    const char *name = capability_name(capability);
    if (json_get(outlet, name) || !settings_find(SETTING_TABLES(spec->target_settings), name))
        return true;
    if (setting)
        return fail_setting(error, setting, "needs into.%s, which says how", name);
    return fail(error, ERROR_CONFIG, "unsupported: the collection has no live.into.%s", name);
}

bool write_settings_attach(const ConnectorSpec *spec, json_t *settings, json_t *outlet, GError **error)
{
    json_t *route = json_array_get(json_get(settings, "into"), 0);
    if (json_array_size(json_get(settings, "into")) > 1 || json_get(settings, "tables"))
        return fail_setting(error, "into", "must be one entry, of one collection, where the target is no PostgreSQL");
    if (json_get(settings, "before") || json_get(settings, "after") || json_get(route, "scope") ||
        json_text_is(route, "missing", "mark") || json_text_is(route, "mode", "patch"))
        return fail_setting(error, "target",
                            "is no PostgreSQL, so before, after, scope, missing: mark and mode: patch cannot be used");
    bool removes = route_deletes(route);
    if (removes && !write_settings_require(spec, outlet, CAN_REMOVE,
                                           json_get(route, "deleted") ? "into.deleted" : "into.missing", error))
        return false;
    json_auto_t *identity = json_pack("[Oo]", json_get(settings, "target"),
                                      settings_identity(SETTING_TABLES(WRITE_SETTINGS, spec->target_settings), outlet));
    g_autofree char *text = json_dumps(identity, JSON_COMPACT | JSON_SORT_KEYS);
    g_autofree char *destination = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    json_object_set(route, "schema", json_get(settings, "target"));
    return json_object_update_new(settings, json_pack("{sO sO sO ss sb}", "sink", json_get(settings, "target"),
                                                      "target", json_get(settings, "staging"), "outlet", outlet,
                                                      "destination", destination, "removes", removes)) == 0;
}
