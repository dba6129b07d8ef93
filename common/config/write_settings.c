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
    /* An unknown name is taken too, so that its error suggests one of the connector's settings. */
    const Setting *const *tables = SETTING_TABLES(WRITE_SETTINGS, spec->target_settings);
    json_auto_t *given = json_object();
    json_each_member (name, value, into)
        if (settings_find(tables, name) || !settings_find(SETTING_TABLES(INTO_SETTINGS), name))
            json_object_set(given, name, value);
    json_each_member (name, value, given)
        json_object_del(into, name);

    json_auto_t *write_settings = settings_parse(tables, given, error);
    if (!write_settings) {
        error_nest_setting(error, "into");
        return NULL;
    }

    settings_collect_secrets(tables, write_settings, secrets);
    if (spec->check_target && !spec->check_target(write_settings, secrets, error)) {
        error_nest_setting(error, "into");
        return NULL;
    }
    return g_steal_pointer(&write_settings);
}

bool connector_require_writing(const ConnectorSpec *spec, const char *setting, GError **error)
{
    if (connector_has_capability(spec, CAN_WRITE_STREAM))
        return true;
    return connector_require_capability(spec, CAN_WRITE, setting, error);
}

bool write_settings_require(const ConnectorSpec *spec, const json_t *write_settings, Capability capability,
                            const char *setting, GError **error)
{
    bool can_stream = (capability == CAN_WRITE && connector_has_capability(spec, CAN_WRITE_STREAM)) ||
                      (capability == CAN_REMOVE && connector_has_capability(spec, CAN_REMOVE_STREAM));
    if (!can_stream && !connector_require_capability(spec, capability, setting, error))
        return false;

    const char *name = capability_name(capability);
    if (json_get(write_settings, name) || !settings_find(SETTING_TABLES(spec->target_settings), name))
        return true;
    if (setting)
        return fail_setting(error, setting, "needs into.%s, which says how", name);
    return fail(error, ERROR_CONFIG, "unsupported: the collection has no live.into.%s", name);
}

/* Refuses the settings that need a table in PostgreSQL. */
static bool check_can_write_back(const json_t *settings, const json_t *route, GError **error)
{
    bool has_more_tables = json_array_size(json_get(settings, "into")) > 1 || json_get(route, "children");
    if (has_more_tables || json_get(settings, "tables"))
        return fail_setting(error, "into", "must be one entry, of one collection, where the target is no PostgreSQL");

    bool has_users_sql = json_get(settings, "before") || json_get(settings, "after");
    if (has_users_sql || json_get(route, "scope") || json_text_is(route, "missing", "mark") ||
        json_text_is(route, "mode", "patch"))
        return fail_setting(error, "target",
                            "is no PostgreSQL, so before, after, scope, missing: mark and mode: patch cannot be used");
    return true;
}

/* Hashes the connection's name and those write settings that say where in it the rows go. */
static char *hash_destination(const ConnectorSpec *spec, json_t *connection, const json_t *write_settings)
{
    json_t *place = settings_identity(SETTING_TABLES(WRITE_SETTINGS, spec->target_settings), write_settings);

    /* Rows are where they were created. Correcting the request that updates them must not have them created again. */
    if (json_get(write_settings, "create"))
        json_object_del(place, "request");

    json_auto_t *identity = json_pack("[Oo]", connection, place);
    g_autofree char *text = json_dumps(identity, JSON_COMPACT | JSON_SORT_KEYS);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

bool write_settings_attach(const ConnectorSpec *spec, json_t *settings, json_t *write_settings, GError **error)
{
    json_t *route = json_array_get(json_get(settings, "into"), 0);
    if (!check_can_write_back(settings, route, error))
        return false;

    bool removes = route_deletes(route);
    const char *removing_setting = json_get(route, "deleted") ? "into.deleted" : "into.missing";
    if (removes && !write_settings_require(spec, write_settings, CAN_REMOVE, removing_setting, error))
        return false;

    /* The connection stands in for a schema, so that counts and dead letters name the place as "crm.contacts". */
    json_t *connection = json_get(settings, "target");
    g_autofree char *destination = hash_destination(spec, connection, write_settings);
    json_object_set(route, "schema", connection);
    json_object_set(settings, "sink", connection);
    json_object_set(settings, "target", json_get(settings, "staging"));
    json_object_set(settings, "outlet", write_settings);
    json_object_set_new(settings, "destination", json_string(destination));
    json_object_set_new(settings, "removes", json_boolean(removes));
    return true;
}
