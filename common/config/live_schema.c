#include "common/config/live_schema.h"

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/config/write_settings.h"

const Setting LIVE_SETTINGS[] = {
    {"fields", SETTING_OBJECT,
     .help = "The only fields, each by its live name: the source's name, or a map of `field` and `type`."},
    {"key", SETTING_NAMES, .help = "The source's fields that identify a row."},
    {"into", SETTING_OBJECT, .help = "The connector's target settings, for `write`."},
    {},
};

static const Setting FIELD[] = {{"field", SETTING_TEXT}, {"type", SETTING_TEXT}, {}};

static bool parse_fields(const json_t *given, json_t *live, GError **error)
{
    json_t *fields = json_object();
    json_object_set_new(live, "fields", fields);
    json_each_member (name, value, given) {
        json_auto_t *whole = json_is_object(value) ? json_incref(value) : json_pack("{sO}", "field", value);
        if (json_object_set_new(fields, name, settings_parse(SETTING_TABLES(FIELD), whole, error)) != 0) {
            error_nest_setting(error, name);
            error_nest_setting(error, "fields");
            return false;
        }
        json_object_update_missing_new(json_get(fields, name), json_pack("{ss}", "field", name));
    }
    return true;
}

/* What a collection says about its own table does not hold for another. */
static bool parse_read(const ConnectorSpec *spec, const json_t *given, const json_t *settings, json_t *live,
                       json_t *secrets, GError **error)
{
    json_auto_t *own = json_copy(json_get(given, "live"));
    json_object_del(own, "fields");
    json_object_del(own, "into");
    if (!json_object_size(own))
        return true;
    bool is_elsewhere = json_get(own, "table") || json_get(own, "query");
    if (is_elsewhere && json_get(given, "exclude") && !json_get(own, "exclude") && !json_get(live, "fields"))
        return fail_setting(error, "exclude",
                            "is needed, since the collection's own is about another table. It may be []");
    const Setting *const *tables = SETTING_TABLES(LIVE_SETTINGS, spec->collection_settings);
    json_auto_t *merged = json_object();
    json_t *whole = json_copy((json_t *)settings);
    json_object_set_new(live, "settings", whole);
    for (const Setting *setting = spec->collection_settings; setting->name; setting++)
        json_object_set(merged, setting->name, json_get(given, setting->name));
    for (const char *const *name = SETTING_CHOICES("table", "query", "exclude", "key", "watermark", "columns");
         *name && is_elsewhere; name++) {
        json_object_del(merged, *name);
        json_object_del(whole, *name);
    }
    json_object_update(merged, own);
    json_object_del(whole, "live");
    if (json_object_update_new(whole, settings_parse(tables, merged, error)) != 0)
        return false;
    settings_collect_secrets(tables, whole, secrets);
    return !spec->check_collection || spec->check_collection(whole, secrets, error);
}

/* A table or a topic is written where it is read. An outlet that nobody asked for may lack something, and is left out.
 */
static bool parse_outlet(const ConnectorSpec *spec, const json_t *given, const json_t *settings, json_t *live,
                         json_t *secrets, GError **error)
{
    if (!connector_require_writing(spec, "into", given ? error : NULL) && !connector_has_capability(spec, CAN_REMOVE) &&
        !connector_has_capability(spec, CAN_REMOVE_ALL))
        return !given;
    g_clear_error(error);
    json_auto_t *into = json_copy((json_t *)given) ?: json_object();
    for (const Setting *setting = spec->target_settings; setting->name; setting++)
        if (setting->type == SETTING_TEXT && !json_get(into, setting->name))
            json_object_set(into, setting->name, json_get(settings, setting->name));
    if (json_object_set_new(live, "outlet", write_settings_take(spec, into, secrets, given ? error : NULL)) != 0)
        return !given;
    return !json_object_size(into) ||
           fail_setting(error, "into", "has %s, which only a run's can", json_object_iter_key(json_object_iter(into)));
}

json_t *live_schema_parse(const ConnectorSpec *spec, const json_t *given, const json_t *settings, json_t *secrets,
                          GError **error)
{
    const json_t *asked = json_get(given, "live");
    json_auto_t *live = json_object();
    if ((json_get(asked, "fields") && !parse_fields(json_get(asked, "fields"), live, error)) ||
        !parse_read(spec, given, settings, live, secrets, error) ||
        !parse_outlet(spec, json_get(asked, "into"), json_get(live, "settings") ?: settings, live, secrets, error)) {
        error_nest_setting(error, "live");
        return NULL;
    }
    return g_steal_pointer(&live);
}
