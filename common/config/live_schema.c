#include "common/config/live_schema.h"

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/config/mask.h"
#include "common/config/write_settings.h"

const Setting LIVE_SETTINGS[] = {
    {"fields", SETTING_OBJECT,
     .help = "The only fields, each by its live name: the source's name, or a map of `field` and `type`."},
    {"key", SETTING_NAMES, .help = "The source's fields that identify a row."},
    {"into", SETTING_OBJECT, .help = "The connector's target settings, for `write`."},
    {},
};

static const Setting FIELD_SETTINGS[] = {{"field", SETTING_TEXT}, {"type", SETTING_TEXT}, {}};

/* What a collection says with these about its own table or query does not hold for another. */
static const char *const SETTINGS_OF_ONE_TABLE[] = {"table", "query", "exclude", "key", "watermark", "columns"};

/* Sets the member `fields` of `live`. A name alone stands for {field: name}, and `field` defaults to the live name. */
static bool parse_fields(const json_t *given, json_t *live, GError **error)
{
    json_t *fields = json_object();
    json_object_set_new(live, "fields", fields);
    json_each_member (name, value, given) {
        json_auto_t *long_form = json_is_object(value) ? json_incref(value) : json_pack("{sO}", "field", value);
        json_t *field = settings_parse(SETTING_TABLES(FIELD_SETTINGS), long_form, error);
        if (!field) {
            error_nest_setting(error, name);
            error_nest_setting(error, "fields");
            return false;
        }

        if (!json_get(field, "field"))
            json_object_set_new(field, "field", json_string(name));
        json_object_set_new(fields, name, field);
    }
    return true;
}

/* Sets the member `settings` of `live`, if the user's `live` overrides any of the connector's settings. */
static bool parse_read_settings(const ConnectorSpec *spec, const json_t *given, const json_t *settings, json_t *live,
                                json_t *secrets, GError **error)
{
    json_auto_t *overrides = json_copy(json_get(given, "live"));
    json_object_del(overrides, "fields");
    json_object_del(overrides, "into");
    if (!json_object_size(overrides))
        return true;

    /* Columns that the collection leaves out may be secret, and must not show merely because the table is another. */
    bool reads_another_table = json_get(overrides, "table") || json_get(overrides, "query");
    bool excludes_columns =
        json_get(given, "exclude") && settings_find(SETTING_TABLES(spec->collection_settings), "exclude");
    if (reads_another_table && excludes_columns && !json_get(overrides, "exclude") && !json_get(live, "fields"))
        return fail_setting(error, "exclude",
                            "is needed, since the collection's own is about another table. It may be []");

    /* `unparsed` gathers the connector's settings as the file has them, and `whole` all settings as they are parsed. */
    json_auto_t *unparsed = json_object();
    for (const Setting *setting = spec->collection_settings; setting->name; setting++)
        if (json_get(given, setting->name))
            json_object_set(unparsed, setting->name, json_get(given, setting->name));
    json_auto_t *whole = json_copy((json_t *)settings);
    json_object_del(whole, "live");
    for (size_t i = 0; reads_another_table && i < G_N_ELEMENTS(SETTINGS_OF_ONE_TABLE); i++) {
        json_object_del(unparsed, SETTINGS_OF_ONE_TABLE[i]);
        json_object_del(whole, SETTINGS_OF_ONE_TABLE[i]);
    }
    if (reads_another_table)
        mask_make_optional(whole);
    json_object_update(unparsed, overrides);

    const Setting *const *tables = SETTING_TABLES(LIVE_SETTINGS, spec->collection_settings);
    json_t *parsed = settings_parse(tables, unparsed, error);
    if (!parsed)
        return false;
    json_object_update_new(whole, parsed);

    /* An `exclude` that is not the connector's own only names fields of records, and holds for any table. */
    if (!settings_find(tables, "exclude") && json_get(settings, "exclude"))
        json_object_set(whole, "exclude", json_get(settings, "exclude"));
    json_object_set(live, "settings", whole);

    settings_collect_secrets(tables, whole, secrets);
    if (spec->check_collection)
        return spec->check_collection(whole, secrets, error);
    return true;
}

/* Sets the member `outlet` of `live`, from `given`, which is live.into or NULL. `settings` are those of the live read.
 */
static bool parse_write_settings(const ConnectorSpec *spec, const json_t *given, const json_t *settings, json_t *live,
                                 json_t *secrets, GError **error)
{
    bool can_remove = connector_has_capability(spec, CAN_REMOVE) || connector_has_capability(spec, CAN_REMOVE_ALL);
    if (!can_remove && !connector_require_writing(spec, "into", error))
        return false;

    /* By default a table or a topic is written where it is read. */
    json_auto_t *into = given ? json_copy((json_t *)given) : json_object();
    for (const Setting *setting = spec->target_settings; setting->name; setting++)
        if (setting->type == SETTING_TEXT && !json_get(into, setting->name) && json_get(settings, setting->name))
            json_object_set(into, setting->name, json_get(settings, setting->name));

    json_t *write_settings = write_settings_take(spec, into, secrets, error);
    if (!write_settings)
        return false;
    json_object_set_new(live, "outlet", write_settings);

    if (json_object_size(into))
        return fail_setting(error, "into", "has %s, which only a run's can",
                            json_object_iter_key(json_object_iter(into)));
    return true;
}

static bool parse_live(const ConnectorSpec *spec, const json_t *given, const json_t *settings, json_t *live,
                       json_t *secrets, GError **error)
{
    const json_t *given_fields = json_get(json_get(given, "live"), "fields");
    if (given_fields && !parse_fields(given_fields, live, error))
        return false;
    if (!parse_read_settings(spec, given, settings, live, secrets, error))
        return false;

    const json_t *read_settings = json_get(live, "settings") ?: settings;
    const json_t *given_into = json_get(json_get(given, "live"), "into");
    if (given_into)
        return parse_write_settings(spec, given_into, read_settings, live, secrets, error);

    /* Nobody has asked for writing. If the defaults are not enough for it, the collection simply cannot be written. */
    parse_write_settings(spec, NULL, read_settings, live, secrets, NULL);
    return true;
}

json_t *live_schema_parse(const ConnectorSpec *spec, const json_t *given, const json_t *settings, json_t *secrets,
                          GError **error)
{
    json_auto_t *live = json_object();
    if (!parse_live(spec, given, settings, live, secrets, error)) {
        error_nest_setting(error, "live");
        return NULL;
    }
    return g_steal_pointer(&live);
}
