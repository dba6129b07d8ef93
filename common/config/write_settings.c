#include "common/config/write_settings.h"

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/redact.h"
#include "common/config/route_settings.h"

#include <string.h>

const Setting WRITE_SETTINGS[] = {
    {"delivery", SETTING_TEXT, .default_value = "at_least_once",
     .choices = SETTING_CHOICES("at_least_once", "at_most_once"),
     .help = "Whether a row whose fate is unknown is sent again."},
    {"generation", SETTING_INTEGER, .identity = true,
     .help = "Change it to send every row again, as to a system that was emptied or replaced."},
    {"moved_to", SETTING_TEXT,
     .help = "Says that a new address, connection or path has the same rows. A run that fails for it gives the value."},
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
    if (json_text_is(route, "mode", "history"))
        return fail_setting(error, "into.mode", "is history, which needs a table in PostgreSQL as its target");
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
    if (connector_has_capability(spec, CAN_CREATE))
        json_object_set_new(settings, "creates", json_true());
    if (connector_has_capability(spec, CAN_CHANGED_FIELDS))
        json_object_set_new(settings, "wants_changed_fields", json_true());
    return true;
}

/* Whether a setting, a parameter or an ODBC attribute of this name says how to get in, and not where. */
static bool is_about_access(const char *name)
{
    return redact_name_is_sensitive(name) ||
           g_regex_match_simple("^(uid|pwd|user|username|driver)$", name, G_REGEX_CASELESS, 0);
}

/* A GRegexEvalCallback that keeps a matched NAME=VALUE unless it is about access. */
static gboolean keep_unless_about_access(const GMatchInfo *match, GString *result, void *unused)
{
    g_autofree char *name = g_match_info_fetch(match, 1);
    g_autofree char *pair = g_match_info_fetch(match, 0);
    if (!is_about_access(g_strstrip(name)))
        g_string_append(result, pair);
    return false;
}

/* Returns a URL or an ODBC connection string without its credentials, and without a slash at its end. */
static char *strip_credentials(const char *address)
{
    static const char ODBC_ATTRIBUTE[] = "([^=;]+)=\\s*(\\{([^}]|\\}\\})*\\}|[^;]*);?";
    static const char URL_PARAMETER[] = "(?<=[?&])([^=&]+)=[^&]*&?";

    bool is_url = g_uri_peek_scheme(address) != NULL;
    g_autoptr(GRegex) pair = g_regex_new(is_url ? URL_PARAMETER : ODBC_ATTRIBUTE, 0, 0, NULL);
    g_autofree char *without_pairs =
        g_regex_replace_eval(pair, address, -1, 0, 0, keep_unless_about_access, NULL, NULL);

    g_autoptr(GRegex) user_or_end = g_regex_new("(?<=://)[^/?]*@|[/?&;]+$", 0, 0, NULL);
    return g_regex_replace_literal(user_or_end, without_pairs, -1, 0, "", 0, NULL);
}

/* Returns a new object with the settings that say which system a connection leads to. */
static json_t *pick_address(const ConnectorSpec *spec, const json_t *connection)
{
    json_t *address = settings_identity(SETTING_TABLES(spec->connection_settings), connection);
    if (json_text(connection, "url"))
        json_object_set(address, "url", json_get(connection, "url"));
    if (json_object_size(address) > 0)
        return address;

    /* An installed connector has not said which they are, so any of its texts may be. */
    for (const Setting *setting = spec->connection_settings; setting && setting->name; setting++) {
        json_t *value = json_get(connection, setting->name);
        if (json_is_string(value) && !setting->secret && !is_about_access(setting->name))
            json_object_set(address, setting->name, value);
    }
    return address;
}

char *write_settings_hash_address(const ConnectorSpec *spec, const json_t *connection)
{
    json_auto_t *address = pick_address(spec, connection);
    const char *url = json_text(address, "url");
    if (url) {
        g_autofree char *stripped = strip_credentials(url);
        json_object_set_new(address, "url", json_string(stripped));
    }

    /* The user may have to type it, so it is short, and begins with a word that keeps YAML from seeing a number. */
    g_autofree char *text = json_dumps(address, JSON_COMPACT | JSON_SORT_KEYS);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return g_strdup_printf("address-%.12s", hash);
}
