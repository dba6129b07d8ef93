#include "common/config/entry.h"

#include "common/base/codec.h"
#include "common/base/redact.h"
#include "common/base/secret.h"
#include "common/config/collection.h"
#include "common/config/common_settings.h"
#include "common/config/live_schema.h"
#include "common/config/mask.h"
#include "common/config/route_settings.h"
#include "common/config/schedule.h"
#include "common/config/set_overrides.h"
#include "common/config/set_settings.h"
#include "common/config/write_settings.h"
#include "common/db/sql.h"

static bool check_name(const char *name, const char *setting, GError **error)
{
    if (strlen(name) > SQL_MAX_NAME_BYTES || !g_regex_match_simple("^\\w[\\w .-]*\\z", name, 0, 0))
        return fail_setting(error, setting, "must be a name of up to %d bytes, from letters, digits, spaces and _ . -",
                            SQL_MAX_NAME_BYTES);
    return true;
}

/* Returns the spec of the connector `type`, which is NULL if the setting is missing. */
static const ConnectorSpec *find_spec(const GPtrArray *specs, const char *type, GError **error)
{
    json_auto_t *known = json_array();
    list_each (const ConnectorSpec, spec, specs) {
        if (g_strcmp0(spec->name, type) == 0)
            return spec;
        json_array_append_new(known, json_string(spec->name));
    }

    g_autofree char *hint = suggest_known_name(type ?: "", known);
    if (type)
        error_set_setting(error, "type", "names no connector that is built in, or in a worker's connector folder. %s",
                          hint);
    else
        error_set_setting(error, "type", "is missing. %s", hint);
    return NULL;
}

/* Whether a secret is in JSON text, as a whole string or as a part of one. */
static bool is_in_json(const json_t *secret, const char *text)
{
    if (!json_is_string(secret))
        return false;

    g_autofree char *quoted = json_format(secret);
    return memmem(text, strlen(text), quoted + 1, strlen(quoted) - strlen("\"\"")) != NULL;
}

/* Returns {settings, secrets}, and registers the secrets for redaction. `secrets` has those that the connector's checks
 * have found. This adds those that the tables mark, and those of the context that the settings contain. */
static json_t *make_entry(json_t *settings, Names *secrets, const Setting *const *tables, const EntryContext *context)
{
    settings_collect_secrets(tables, settings, secrets);
    g_autofree char *text = json_format(settings);
    json_each (secret, context->secrets)
        if (is_in_json(secret, text))
            json_array_append(secrets, secret);

    redact_add_all(secrets);
    return json_pack("{sO sO}", "settings", settings, "secrets", secrets);
}

json_t *entry_parse_connection(const char *name, const json_t *given, const EntryContext *context, GError **error)
{
    if (strcmp(name, "local") == 0) {
        error_set_setting(error, "", "is Tidemark's own database. Choose another name");
        return NULL;
    }
    if (!check_name(name, "", error))
        return NULL;
    const ConnectorSpec *spec = find_spec(context->specs, json_text(given, "type"), error);
    if (!spec)
        return NULL;

    const Setting *const *tables = SETTING_TABLES(CONNECTION_SETTINGS, spec->connection_settings);
    json_auto_t *settings = settings_parse(tables, given, error);
    if (!settings)
        return NULL;

    json_auto_t *secrets = json_array();
    if (spec->check_connection && !spec->check_connection(settings, secrets, error))
        return NULL;
    return make_entry(settings, secrets, tables, context);
}

/* Returns the type of the connection that a collection's `setting` names. */
static const char *find_connection_type(const json_t *collection, const char *setting, const EntryContext *context,
                                        GError **error)
{
    const char *name = json_text(collection, setting);
    if (g_strcmp0(name, "local") == 0)
        return "postgres";
    if (name && json_get(context->connections, name))
        return json_text(json_get(json_get(context->connections, name), "settings"), "type");

    json_auto_t *known = json_pack("[s]", "local");
    json_each_member (other, entry, context->connections)
        json_array_append_new(known, json_string(other));
    g_autofree char *hint = suggest_known_name(name ?: "", known);
    if (name)
        error_set_setting(error, setting, "names no connection. %s", hint);
    else
        error_set_setting(error, setting, "must name the connection to read. %s", hint);
    return NULL;
}

/* Checks the settings that say where and how the rows are loaded. */
static bool check_target(const json_t *settings, const EntryContext *context, GError **error)
{
    /* A collection that writes back has been turned into one that loads its `staging` connection. */
    const char *setting = json_get(settings, "sink") ? "staging" : "target";
    const char *type = find_connection_type(settings, setting, context, error);
    if (!type)
        return false;
    if (strcmp(type, "postgres") != 0)
        return fail_setting(error, setting, "is a %s connection, but must be PostgreSQL", type);

    if (!into_check_modes(settings, error))
        return false;

    static const char COUNT_OR_SHARE[] = "^(\\d{1,15}|(\\d{1,2}(\\.\\d{1,9})?|100) ?%)\\z";
    if (!g_regex_match_simple(COUNT_OR_SHARE, json_text(settings, "max_rejected"), 0, 0))
        return fail_setting(error, "max_rejected", "must be a count, or a share such as 0.5%%");
    return true;
}

/* Checks the group `schedule` or `full_schedule`, which is there with its defaults even if it was not given. */
static bool check_schedule(const json_t *settings, const char *name, GError **error)
{
    const json_t *schedule = json_get(settings, name);
    if (json_get(schedule, "cron")) {
        int64_t tick_s;
        if (schedule_next(schedule, time(NULL), &tick_s, error))
            return true;
    } else if (json_text_is(schedule, "zone", "UTC")) {
        return true;
    } else {
        error_set_setting(error, "cron", "is missing");
    }

    error_nest_setting(error, name);
    return false;
}

/* `address` is NULL if the setting is not given. */
static bool check_address(const char *address, const char *setting, GError **error)
{
    if (address && !g_regex_match_simple("^https?://[^\\s/]\\S*\\z", address, 0, 0))
        return fail_setting(error, setting, "must begin with https:// or http:// and a host");
    return true;
}

static bool check_on_success(const json_t *on_success, GError **error)
{
    json_each_member (name, value, json_get(on_success, "headers")) {
        if (!g_regex_match_simple("^[A-Za-z0-9_-]+\\z", name, 0, 0))
            return fail_setting(error, "on_success.headers", "has \"%s\", which is no name of a header", name);
        if (strpbrk(json_string_value(value), "\r\n"))
            return fail_setting(error, "on_success.headers", "has a line break in the value of %s", name);
    }
    return check_address(json_text(on_success, "url"), "on_success.url", error);
}

/* Checks the settings that say when the collection runs, and who is told. */
static bool check_operation(const json_t *settings, GError **error)
{
    if (!check_address(json_text(settings, "webhook"), "webhook", error))
        return false;
    if (!check_on_success(json_get(settings, "on_success"), error))
        return false;

    const char *arrival_secret = json_text(settings, "arrival_secret");
    if (arrival_secret && strlen(arrival_secret) < SECRET_MIN_LENGTH)
        return fail_setting(error, "arrival_secret", "must have at least %d characters", SECRET_MIN_LENGTH);
    if (schedule_follows_source(json_get(settings, "full_schedule")))
        return fail_setting(error, "full_schedule", "must be a time or an interval");

    if (!check_schedule(settings, "schedule", error))
        return false;
    return check_schedule(settings, "full_schedule", error);
}

/* Fails if the collection has `setting`, and its connector lacks the capability that this needs. */
static bool check_needs(const ConnectorSpec *spec, const json_t *settings, const char *setting, Capability capability,
                        GError **error)
{
    if (!json_get(settings, setting))
        return true;
    return connector_require_capability(spec, capability, setting, error);
}

static bool check_capabilities(const ConnectorSpec *spec, const json_t *settings, GError **error)
{
    /* A collection with no schedule may be there only for live writes, and its source then need not be readable. */
    const char *cron = json_text(json_get(settings, "schedule"), "cron");
    bool may_only_write = !cron && connector_require_writing(spec, NULL, NULL);
    if (!may_only_write && !check_needs(spec, settings, "source", CAN_READ, error))
        return false;

    if (!schedule_check_source(json_get(settings, "schedule"), spec, settings, error)) {
        error_nest_setting(error, "schedule");
        return false;
    }

    if (!check_needs(spec, settings, "tables", CAN_DISCOVER, error))
        return false;
    if (!check_needs(spec, settings, "arrival_url", CAN_SUBSCRIBE, error))
        return false;
    bool takes_arrivals = json_get(settings, "arrival_secret") && g_strcmp0(cron, "on_arrival") == 0;
    if (json_get(settings, "arrival_url") && !takes_arrivals)
        return fail_setting(error, "arrival_url", "needs arrival_secret, and schedule: on_arrival");

    /* A built-in connector has its own, more helpful, message about a watermark that it cannot follow. */
    if (spec->description)
        return check_needs(spec, settings, "watermark", CAN_WATERMARK, error);
    return true;
}

/* The section `defaults` serves collections of all connectors. This removes from `merged` what only `defaults` gave,
 * and what is a setting of the `other` connector's table but of none of the collection's own `tables`. */
static void drop_foreign_defaults(json_t *merged, const json_t *given, const Setting *const *tables,
                                  const Setting *other)
{
    for (const Setting *foreign = other; foreign->name; foreign++) {
        const Setting *own = settings_find(tables, foreign->name);
        if (!own && !json_get(given, foreign->name))
            json_object_del(merged, foreign->name);
        else if (own && own->members && foreign->members)
            drop_foreign_defaults(json_get(merged, foreign->name), json_get(given, foreign->name),
                                  SETTING_TABLES(own->members), foreign->members);
    }
}

/* Returns the name by which the target knows a collection: the one that it was first stored under. */
static const char *find_first_name(const char *name, const json_t *settings, const EntryContext *context,
                                   GError **error)
{
    const char *former = json_text(settings, "renamed_from");
    if (former && json_get(context->collections, former)) {
        error_set_setting(error, "renamed_from", "names a collection that is still in the file");
        return NULL;
    }
    if (former && !check_name(former, "renamed_from", error))
        return NULL;

    if (json_text(context->first_names, name))
        return json_text(context->first_names, name);
    if (!former)
        return name;
    return json_text(context->first_names, former) ?: former;
}

/* Replaces the collection's `into` by its routes. */
static bool set_routes(json_t *settings, const char *first_name, const json_t *into, const json_t *default_into,
                       const EntryContext *context, GError **error)
{
    json_t *routes = into_resolve(first_name, into, default_into, context->shapes, error);
    if (!routes)
        return false;

    json_object_set_new(settings, "into", routes);
    return true;
}

/* Resolves `into`, which for a target that is no PostgreSQL also has that connector's write settings. */
static bool resolve_into(json_t *settings, const char *first_name, const json_t *given, Names *secrets,
                         const EntryContext *context, GError **error)
{
    const char *type = find_connection_type(settings, "target", context, error);
    if (!type)
        return false;

    /* This is the collection's own `into`. That of `defaults` is not merged into it as other settings are. */
    json_auto_t *into = json_deep_copy(json_get(given, "into"));
    if (strcmp(type, "postgres") == 0)
        return set_routes(settings, first_name, into, json_get(context->defaults, "into"), context, error);

    const ConnectorSpec *spec = find_spec(context->specs, type, error);
    if (!spec)
        return false;
    if (!connector_require_writing(spec, "target", error))
        return false;
    json_auto_t *write_settings = write_settings_take(spec, into, secrets, error);
    if (!write_settings)
        return false;

    if (!set_routes(settings, first_name, into, NULL, context, error))
        return false;
    return write_settings_attach(spec, settings, write_settings, error);
}

/* Gives each entry of `columns` its long form. */
static bool resolve_columns(json_t *settings, GError **error)
{
    if (!json_get(settings, "columns"))
        return true;

    json_t *columns = columns_parse(json_get(settings, "columns"), error);
    if (!columns)
        return false;
    json_object_set_new(settings, "columns", columns);
    return true;
}

/* Returns a new object of the settings that give a checkpoint its meaning. */
static json_t *collect_identity(const Setting *const *tables, const json_t *settings)
{
    json_t *identity = settings_identity(tables, settings);
    json_object_set_new(identity, "into", into_identity(json_get(settings, "into")));
    if (json_get(settings, "destination"))
        json_object_set(identity, "destination", json_get(settings, "destination"));

    /* A table's record shows a change of its masks; see worker/load/alter/remask.h. A write-back has no such record. */
    if (json_get(settings, "sink") && json_get(settings, "mask"))
        json_object_set_new(identity, "mask",
                            json_pack("[OO?]", json_get(settings, "mask"), json_get(settings, "mask_key")));

    /* A column's type may change freely, but not its name. */
    json_each_member (field, column, json_get(settings, "columns")) {
        g_autofree char *setting = g_strconcat("columns.", field, NULL);
        if (json_get(column, "name"))
            json_object_set(identity, setting, json_get(column, "name"));
    }
    return identity;
}

static json_t *hash_identity(const json_t *identity)
{
    g_autofree char *text = json_dumps(identity, JSON_COMPACT | JSON_SORT_KEYS);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return json_string(hash);
}

/* Gives an entry its `identity`. When that hash changes, the collection needs --reload. One that follows the log also
 * gets `column_identity`, which is the hash that it would have if its watermark were a column called log. */
static void add_identities(json_t *entry, const Setting *const *tables, const json_t *settings)
{
    json_auto_t *identity = collect_identity(tables, settings);
    if (settings_ask_for_log(settings))
        json_object_set_new(entry, "column_identity", hash_identity(identity));

    settings_equate_log_with_xmin(settings, identity);
    json_object_set_new(entry, "identity", hash_identity(identity));
}

static bool check_collection(const ConnectorSpec *spec, const json_t *settings, Names *secrets,
                             const EntryContext *context, GError **error)
{
    if (!check_target(settings, context, error))
        return false;
    if (!mask_check_settings(settings, error))
        return false;
    if (!check_operation(settings, error))
        return false;
    if (!check_capabilities(spec, settings, error))
        return false;
    if (spec->check_collection)
        return spec->check_collection(settings, secrets, error);
    return true;
}

/* What stays the same while a collection and its overrides are parsed. */
typedef struct {
    const char *name;
    const ConnectorSpec *spec;
    const Setting *const *tables;
    const EntryContext *context;
    Names *secrets; /* those that have been found in the settings so far */
} Parse;

/* Returns the checked settings. `given` is the collection as the file has it, and `merged` is that over the section
 * `defaults`. */
static json_t *parse_settings(const Parse *parse, const json_t *given, const json_t *merged, GError **error)
{
    json_auto_t *settings = settings_parse(parse->tables, merged, error);
    if (!settings)
        return NULL;

    const char *first_name = find_first_name(parse->name, settings, parse->context, error);
    if (!first_name)
        return NULL;
    if (!resolve_into(settings, first_name, given, parse->secrets, parse->context, error))
        return NULL;
    if (!resolve_columns(settings, error))
        return NULL;
    set_settings_finish(settings, merged);
    if (!check_collection(parse->spec, settings, parse->secrets, parse->context, error))
        return NULL;

    json_t *live = live_schema_parse(parse->spec, merged, settings, parse->secrets, error);
    if (!live)
        return NULL;
    json_object_set_new(settings, "live", live);
    return g_steal_pointer(&settings);
}

/* Checks the set as it would be with the override `glob`, and adds that to the parsed `overrides`. */
static bool add_override(const Parse *parse, const json_t *given, const json_t *merged, const char *glob,
                         json_t *overrides, GError **error)
{
    const json_t *all_given = json_get(merged, "overrides");
    if (!set_overrides_check(glob, json_get(all_given, glob), error))
        return false;

    json_auto_t *own_given = set_settings_with_override(given, all_given, glob);
    json_auto_t *own_merged = set_settings_with_override(merged, all_given, glob);
    json_auto_t *settings = parse_settings(parse, own_given, own_merged, error);
    if (!settings)
        return false;

    settings_collect_secrets(parse->tables, settings, parse->secrets);
    set_overrides_add(overrides, glob, json_get(all_given, glob), parse->tables, settings);
    return true;
}

/* Replaces a set's `overrides` by their parsed form. */
static bool resolve_overrides(const Parse *parse, const json_t *given, const json_t *merged, json_t *settings,
                              GError **error)
{
    if (!json_get(settings, "overrides"))
        return true;

    json_t *overrides = set_overrides_new(parse->tables, settings);
    json_object_set_new(settings, "overrides", overrides);
    json_each_member (glob, override, json_get(merged, "overrides")) {
        if (!add_override(parse, given, merged, glob, overrides, error)) {
            error_nest_setting(error, glob);
            error_nest_setting(error, "overrides");
            return false;
        }
    }
    return true;
}

static json_t *parse_for_connector(const char *name, const ConnectorSpec *spec, const json_t *given, json_t *merged,
                                   const EntryContext *context, GError **error)
{
    const Setting *const *tables = SETTING_TABLES(COLLECTION_SETTINGS, spec->collection_settings);
    const Setting *const *tables_with_exclude =
        SETTING_TABLES(COLLECTION_SETTINGS, spec->collection_settings, EXCLUDE_SETTINGS);
    if (!settings_find(tables, "exclude"))
        tables = tables_with_exclude;

    list_each (const ConnectorSpec, other, context->specs)
        drop_foreign_defaults(merged, given, tables, other->collection_settings);
    if (!set_settings_check(given, merged, tables, error))
        return NULL;

    json_auto_t *secrets = json_array();
    Parse parse = {.name = name, .spec = spec, .tables = tables, .context = context, .secrets = secrets};
    json_auto_t *settings = parse_settings(&parse, given, merged, error);
    if (!settings)
        return NULL;
    if (!resolve_overrides(&parse, given, merged, settings, error))
        return NULL;

    json_t *entry = make_entry(settings, secrets, tables, context);
    add_identities(entry, tables, settings);
    json_object_set_new(entry, "first_name", json_string(find_first_name(name, settings, context, NULL)));
    return entry;
}

json_t *entry_parse_collection(const char *name, const json_t *given, const EntryContext *context, GError **error)
{
    if (!check_name(name, "", error))
        return NULL;
    if (!json_is_object(given)) {
        error_set_setting(error, "", "must be a map of settings");
        return NULL;
    }

    json_auto_t *merged = context->defaults ? json_deep_copy(context->defaults) : json_object();
    json_object_update_recursive(merged, (json_t *)given);
    const char *type = find_connection_type(merged, "source", context, error);
    if (!type)
        return NULL;
    const ConnectorSpec *spec = find_spec(context->specs, type, error);
    if (!spec)
        return NULL;
    return parse_for_connector(name, spec, given, merged, context, error);
}
