#include "common/config/config.h"

#include "common/base/json.h"
#include "common/base/redact.h"
#include "common/base/secret.h"
#include "common/config/live_schema.h"
#include "common/config/references.h"
#include "common/config/route_settings.h"
#include "common/config/schedule.h"
#include "common/config/write_settings.h"
#include "common/db/sql.h"

static const Setting FILE_SETTINGS[] = {
    {"defaults", SETTING_OBJECT, .help = "Collection settings that apply where a collection does not set them."},
    {"connections", SETTING_OBJECT, .help = "Outside systems, by name."},
    {"collections", SETTING_OBJECT, .help = "Data sets to sync, by name."},
    {"shapes", SETTING_OBJECT, .help = "Canonical types that collections map into, by name."},
    {},
};

const Setting CONNECTION_SETTINGS[] = {
    {"type", SETTING_TEXT, .required = true, .help = "The connector."},
    {"concurrency", SETTING_INTEGER, .default_value = "8", .min = 1, .max = 10000,
     .help = "Batches read from this connection at once, across the cluster."},
    {},
};

const Setting COLLECTION_SETTINGS[] = {
    {"source", SETTING_TEXT, .required = true, .identity = true, .help = "The connection to read, or `local`."},
    {"target", SETTING_TEXT, .default_value = "local", .identity = true,
     .help = "The connection to load, or to write back to."},
    {"staging", SETTING_TEXT, .default_value = "local",
     .help = "For a target that is no PostgreSQL, the PostgreSQL connection that keeps what was sent."},
    {"key", SETTING_NAMES, .identity = true,
     .help = "The fields that identify a row. By default, the source's primary key."},
    {"watermark", SETTING_NAMES, .identity = true,
     .help = "The fields that grow when a row changes. Without any, every run reads everything."},
    {"etag", SETTING_TEXT,
     .help = "A field that changes whenever the row does. A row whose etag is the same is not written."},
    {"tables", SETTING_NAMES,
     .help = "Globs, as `sales.*`, in place of `table`. Each run lists the tables that match, and runs a collection "
             "`NAME.TABLE` for each."},
    {"columns", SETTING_OBJECT,
     .help = "By source field: a PostgreSQL type, or a map of `type`, `default` and `name`. The others are inferred."},
    {"names", SETTING_TEXT, .choices = SETTING_CHOICES("snake_case"), .identity = true,
     .help = "How to spell the columns' names. By default, as the source does."},
    {"freeze_schema", SETTING_BOOLEAN, .help = "Never add a column to a table that exists, nor change a type."},
    {"max_rejected", SETTING_TEXT, .default_value = "0",
     .help = "How many of a run's rows may become dead letters, as `10` or `1%`."},
    {"bad_characters", SETTING_TEXT, .default_value = "reject", .choices = SETTING_CHOICES("reject", "replace"),
     .help = "What becomes of a row with a NUL or half a surrogate pair. `replace` puts U+FFFD there."},
    {"into", SETTING_ANY, .members = INTO_SETTINGS, .help = "Where the rows go: one entry, or a list."},
    {"live", SETTING_OBJECT, .members = LIVE_SETTINGS,
     .help = "For `query` and `write`: these, and any of the connector's settings that differ, as `table`."},
    {"before", SETTING_WORDS, .help = "SQL to run in the publishing transaction, before the rows are applied."},
    {"after", SETTING_WORDS, .help = "Likewise, after them."},
    {"then", SETTING_NAMES, .help = "Collections to run after each success."},
    {"allow_shrink", SETTING_BOOLEAN, .default_value = "false",
     .help =
         "Let a run leave the table with under half of more than 100 rows, or empty it when the source is no table."},
    {"concurrency", SETTING_INTEGER, .default_value = "4", .min = 1, .max = 10000, .help = "Batches read at once."},
    {"retries", SETTING_INTEGER, .default_value = "5", .max = 1000,
     .help = "Further attempts at a batch or a step after a transient error."},
    {"timeout", SETTING_DURATION, .default_value = "1h", .min = 100, .max = 7 * DAY_MS,
     .help = "The deadline of one attempt at a batch or a step, and of a wait for any worker."},
    {"stale_after", SETTING_DURATION, .help = "How far behind the target may fall before `status` calls it stale."},
    {"schedule", SETTING_GROUP, .members = SCHEDULE_SETTINGS, .has_shorthand = true,
     .help = "When to run. One value stands for `cron`."},
    {"full_schedule", SETTING_GROUP, .members = SCHEDULE_SETTINGS, .has_shorthand = true,
     .help = "When to read everything, whatever the checkpoint."},
    {"priority", SETTING_INTEGER, .default_value = "0", .min = -100, .max = 100,
     .help = "Runs with a higher one get free slots first. Equal ones share them."},
    {"webhook", SETTING_TEXT, .secret = true,
     .help = "An address to POST to when the collection begins to fail, goes stale, or recovers."},
    {"arrival_secret", SETTING_TEXT, .secret = true,
     .help = "With `schedule: on_arrival`, what signs a POST to `/hooks/NAME`, which starts a run."},
    {"arrival_url", SETTING_TEXT,
     .help = "That path's whole address, for a connector that can subscribe it to its source."},
    {"keep_runs", SETTING_INTEGER, .default_value = "1000", .min = 1, .max = 100000,
     .help = "How many runs, and how many checkpoints, to keep as history."},
    {"renamed_from", SETTING_TEXT, .help = "The collection's former name. It keeps its checkpoint, history and table."},
    {},
};

static const ConnectorSpec *find_spec(const GPtrArray *specs, const char *type, GError **error)
{
    json_auto_t *known = json_array();
    for (unsigned i = 0; i < specs->len; i++) {
        const ConnectorSpec *spec = specs->pdata[i];
        if (g_strcmp0(spec->name, type) == 0)
            return spec;
        json_array_append_new(known, json_string(spec->name));
    }
    g_autofree char *hint = settings_suggest(type ?: "", known);
    error_set_setting(error, "type", "%s. %s",
                      type ? "names no connector that is built in, or in a worker's connector folder" : "is missing",
                      hint);
    return NULL;
}

/* Takes over `settings` and `found`, the secrets found in them so far. */
static json_t *make_entry(json_t *settings, json_t *found, const Setting *const *tables, const json_t *secrets)
{
    settings_collect_secrets(tables, settings, found);
    g_autofree char *text = json_format(settings);
    json_each (secret, secrets) {
        g_autofree char *quoted = json_format(secret);
        if (json_is_string(secret) && memmem(text, strlen(text), quoted + 1, strlen(quoted) - 2))
            json_array_append(found, secret);
    }
    redact_add_all(found);
    return json_pack("{so so}", "settings", settings, "secrets", found);
}

static json_t *parse_connection(const json_t *given, const ConfigContext *context, GError **error)
{
    const ConnectorSpec *spec = find_spec(context->specs, json_text(given, "type"), error);
    if (!spec)
        return NULL;
    const Setting *const *tables = SETTING_TABLES(CONNECTION_SETTINGS, spec->connection_settings);
    json_auto_t *settings = settings_parse(tables, given, error);
    json_auto_t *found = json_array();
    if (!settings || (spec->check_connection && !spec->check_connection(settings, found, error)))
        return NULL;
    return make_entry(g_steal_pointer(&settings), g_steal_pointer(&found), tables, context->secrets);
}

/* The type of the connection that the setting `role` names. */
static const char *connection_type(const json_t *collection, const char *role, const json_t *connections,
                                   GError **error)
{
    const char *name = json_text(collection, role);
    if (g_strcmp0(name, "local") == 0)
        return "postgres";
    if (name && json_get(connections, name))
        return json_text(json_get(json_get(connections, name), "settings"), "type");
    json_auto_t *known = json_pack("[s]", "local");
    json_each_member (other, entry, connections)
        json_array_append_new(known, json_string(other));
    g_autofree char *hint = settings_suggest(name ?: "", known);
    error_set_setting(error, role, "%s. %s", name ? "names no connection" : "must name the connection to read", hint);
    return NULL;
}

static bool check_target(const json_t *settings, const json_t *connections, GError **error)
{
    const char *role = json_get(settings, "sink") ? "staging" : "target",
               *type = connection_type(settings, role, connections, error);
    if (!type)
        return false;
    if (strcmp(type, "postgres") != 0)
        return fail_setting(error, role, "is a %s connection, but must be PostgreSQL", type);
    if (into_any(settings, "mode", "replace") && json_array_size(json_get(settings, "watermark")))
        return fail_setting(error, "into.mode", "is replace, which needs a complete read. Remove it, or watermark");
    if (!g_regex_match_simple("^(\\d{1,15}|(\\d{1,2}(\\.\\d{1,9})?|100) ?%)\\z", json_text(settings, "max_rejected"), 0,
                              0))
        return fail_setting(error, "max_rejected", "must be a count, or a share such as 0.5%%");
    return true;
}

/* Removes from `merged` what only `defaults` gave, and is for `other` connector and not for `tables`. */
static void drop_foreign_defaults(json_t *merged, const json_t *given, const Setting *const *tables,
                                  const Setting *other)
{
    for (; other->name; other++) {
        const Setting *own = settings_find(tables, other->name);
        if (!own && !json_get(given, other->name))
            json_object_del(merged, other->name);
        else if (own && own->members && other->members)
            drop_foreign_defaults(json_get(merged, other->name), json_get(given, other->name),
                                  SETTING_TABLES(own->members), other->members);
    }
}

static bool check_schedule(const json_t *settings, const char *name, GError **error)
{
    const json_t *schedule = json_get(settings, name);
    int64_t tick_s;
    bool sound = json_get(schedule, "cron")
                     ? schedule_next(schedule, time(NULL), &tick_s, error)
                     : json_text_is(schedule, "zone", "UTC") || fail_setting(error, "cron", "is missing");
    if (!sound)
        error_nest_setting(error, name);
    return sound;
}

static bool check_operation(const json_t *settings, GError **error)
{
    const char *webhook = json_text(settings, "webhook");
    if (webhook && !g_regex_match_simple("^https?://[^\\s/]\\S*\\z", webhook, 0, 0))
        return fail_setting(error, "webhook", "must begin with https:// or http:// and a host");
    if (json_get(settings, "arrival_secret") &&
        json_string_length(json_get(settings, "arrival_secret")) < SECRET_MIN_LENGTH)
        return fail_setting(error, "arrival_secret", "must have at least %d characters", SECRET_MIN_LENGTH);
    if (json_text_is(json_get(settings, "full_schedule"), "cron", "on_arrival"))
        return fail_setting(error, "full_schedule", "must be a time or an interval");
    return check_schedule(settings, "schedule", error) && check_schedule(settings, "full_schedule", error);
}

static bool check_capabilities(const ConnectorSpec *spec, const json_t *settings, GError **error)
{
    static const struct {
        const char *setting;
        Capability capability;
    } NEEDS[] = {{"source", CAN_READ}, {"tables", CAN_DISCOVER}, {"arrival_url", CAN_SUBSCRIBE}};
    bool only_writes =
        !json_get(json_get(settings, "schedule"), "cron") && connector_require_writing(spec, NULL, NULL); /* live */
    for (size_t i = only_writes; i < G_N_ELEMENTS(NEEDS); i++)
        if (json_get(settings, NEEDS[i].setting) &&
            !connector_require_capability(spec, NEEDS[i].capability, NEEDS[i].setting, error))
            return false;
    if (json_get(settings, "arrival_url") &&
        !(json_get(settings, "arrival_secret") && json_text_is(json_get(settings, "schedule"), "cron", "on_arrival")))
        return fail_setting(error, "arrival_url", "needs arrival_secret, and schedule: on_arrival");
    return !spec->description || !json_get(settings, "watermark") ||
           connector_require_capability(spec, CAN_WATERMARK, "watermark", error);
}

static bool check_name(const char *name, const char *setting, GError **error)
{
    if (strlen(name) > SQL_MAX_NAME_BYTES || !g_regex_match_simple("^\\w[\\w .-]*\\z", name, 0, 0))
        return fail_setting(error, setting, "must be a name of up to %d bytes, from letters, digits, spaces and _ . -",
                            SQL_MAX_NAME_BYTES);
    return true;
}

static const char *find_first_name(const char *name, const json_t *settings, const json_t *sections,
                                   const json_t *first_names, GError **error)
{
    const char *former = json_text(settings, "renamed_from");
    if (former && json_get(json_get(sections, "collections"), former)) {
        error_set_setting(error, "renamed_from", "names a collection that is still in the file");
        return NULL;
    }
    if (former && !check_name(former, "renamed_from", error))
        return NULL;
    return json_text(first_names, name) ?: former ? json_text(first_names, former) ?: former : name;
}

/* The sections that a collection refers to, parsed. */
typedef struct {
    const json_t *raw, *connections, *shapes;
    const GPtrArray *specs;
} Sections;

/* A collection with `tables` stands for others, and its connector checks it as it would one of them. */
static bool stand_in_for_table(json_t *merged, const Setting *const *tables, GError **error)
{
    if (!json_get(merged, "tables"))
        return true;
    if (!settings_find(tables, "table"))
        return fail_setting(error, "tables", "needs a source that has tables");
    const json_t *into = json_get(merged, "into");
    if (json_get(merged, "table") || json_is_array(into) || json_get(into, "table") || json_get(into, "shape"))
        return fail_setting(error, "tables", "gives each table one of its own name, so no other can be named");
    return json_object_set_new(merged, "table", json_string("*")) == 0;
}

static bool resolve_rows(json_t *settings, const char *first_name, const json_t *given, const Sections *sections,
                         json_t *secrets, GError **error)
{
    const char *type = connection_type(settings, "target", sections->connections, error);
    const ConnectorSpec *sink = type && strcmp(type, "postgres") != 0 ? find_spec(sections->specs, type, error) : NULL;
    json_auto_t *into = json_deep_copy(json_get(given, "into"));
    json_auto_t *outlet = sink && connector_require_writing(sink, "target", error)
                              ? write_settings_take(sink, into, secrets, error)
                              : NULL;
    if (!type || (sink && !outlet))
        return false;
    json_t *routes = into_resolve(first_name, into, sink ? NULL : json_get(json_get(sections->raw, "defaults"), "into"),
                                  sections->shapes, error);
    return json_object_set_new(settings, "into", routes) == 0 &&
           (!sink || write_settings_attach(sink, settings, outlet, error)) &&
           (!json_get(settings, "columns") ||
            json_object_set_new(settings, "columns", columns_parse(json_get(settings, "columns"), error)) == 0);
}

static char *hash_identity(const Setting *const *tables, const json_t *settings)
{
    json_auto_t *identity = settings_identity(tables, settings);
    json_object_set_new(identity, "into", into_identity(json_get(settings, "into")));
    json_object_set(identity, "destination", json_get(settings, "destination"));
    json_each_member (field, column, json_get(settings, "columns")) {
        g_autofree char *setting = g_strconcat("columns.", field, NULL);
        json_object_set(identity, setting, json_get(column, "name"));
    }
    g_autofree char *text = json_dumps(identity, JSON_COMPACT | JSON_SORT_KEYS);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

static json_t *parse_collection(const char *name, const Sections *sections, const ConfigContext *context,
                                GError **error)
{
    const json_t *given = json_object_get(json_get(sections->raw, "collections"), name);
    const GPtrArray *specs = context->specs;
    json_auto_t *merged = json_deep_copy(json_get(sections->raw, "defaults")) ?: json_object();
    if (json_object_update_recursive(merged, (json_t *)given) != 0) {
        error_set_setting(error, "", "must be a map of settings");
        return NULL;
    }
    const char *type = connection_type(merged, "source", sections->connections, error);
    const ConnectorSpec *spec = type ? find_spec(specs, type, error) : NULL;
    if (!spec)
        return NULL;
    const Setting *const *tables = SETTING_TABLES(COLLECTION_SETTINGS, spec->collection_settings);
    for (unsigned i = 0; i < specs->len; i++)
        drop_foreign_defaults(merged, given, tables, ((const ConnectorSpec *)specs->pdata[i])->collection_settings);

    json_auto_t *settings = stand_in_for_table(merged, tables, error) ? settings_parse(tables, merged, error) : NULL;
    const char *first_name =
        settings ? find_first_name(name, settings, sections->raw, context->first_names, error) : NULL;
    json_auto_t *found = json_array();
    if (!first_name || !resolve_rows(settings, first_name, given, sections, found, error) ||
        !check_target(settings, sections->connections, error) || !check_operation(settings, error) ||
        !check_capabilities(spec, settings, error) ||
        (spec->check_collection && !spec->check_collection(settings, found, error)) ||
        json_object_set_new(settings, "live", live_schema_parse(spec, merged, settings, found, error)) != 0)
        return NULL;
    g_autofree char *hash = hash_identity(tables, settings);
    json_t *entry = make_entry(g_steal_pointer(&settings), g_steal_pointer(&found), tables, context->secrets);
    json_object_update_new(entry, json_pack("{ss ss}", "identity", hash, "first_name", first_name));
    return entry;
}

static json_t *fail_within(GError **error, const char *section, const char *name)
{
    if (error && g_str_has_prefix(error_setting(*error) ?: "", "shapes."))
        return NULL;
    error_nest_setting(error, name);
    error_nest_setting(error, section);
    return NULL;
}

json_t *config_parse(const json_t *file, const ConfigContext *context, GError **error)
{
    redact_add_all(context->secrets);
    json_auto_t *sections = settings_parse(SETTING_TABLES(FILE_SETTINGS), file, error);
    if (!sections)
        return NULL;

    json_auto_t *connections = json_object();
    json_each_member (name, given, json_get(sections, "connections")) {
        bool named = strcmp(name, "local") != 0
                         ? check_name(name, "", error)
                         : fail_setting(error, "", "is Tidemark's own database. Choose another name");
        json_t *entry = named ? parse_connection(given, context, error) : NULL;
        if (!entry)
            return fail_within(error, "connections", name);
        json_object_set_new(connections, name, entry);
    }

    json_auto_t *shapes = shapes_parse(json_get(sections, "shapes"), error);
    if (!shapes)
        return NULL;
    json_auto_t *collections = json_object();
    json_each_member (name, given, json_get(sections, "collections")) {
        json_t *entry =
            check_name(name, "", error)
                ? parse_collection(name, &(Sections){sections, connections, shapes, context->specs}, context, error)
                : NULL;
        if (!entry)
            return fail_within(error, "collections", name);
        json_object_set_new(collections, name, entry);
    }
    json_t *linked = config_resolve_references(collections, error);
    return linked ? json_pack("{sO so}", "connections", connections, "collections", linked) : NULL;
}

json_t *config_select(const json_t *known, const json_t *patterns, GError **error)
{
    if (!json_array_size(patterns))
        return json_deep_copy(known);
    json_auto_t *selected = json_array();
    json_each (pattern, patterns) {
        bool matched = false;
        json_each (name, known) {
            if (!g_pattern_match_simple(json_string_value(pattern), json_string_value(name)))
                continue;
            matched = true;
            if (!json_has_text(selected, json_string_value(name)))
                json_array_append(selected, name);
        }
        if (!matched) {
            g_autofree char *hint = settings_suggest(json_string_value(pattern), known);
            error_set(error, ERROR_CONFIG, "no collection matches \"%s\". %s", json_string_value(pattern), hint);
            return NULL;
        }
    }
    return g_steal_pointer(&selected);
}
