#include "worker/task/set/table_places.h"

#include "common/config/route_settings.h"
#include "common/db/sql.h"

TablePlaces table_places_new(const Collection *set)
{
    return (TablePlaces){.set = set, .collections = json_object(), .targets = json_object()};
}

void table_places_clear(TablePlaces *places)
{
    json_decref(places->collections);
    json_decref(places->targets);
}

/* Returns `name` as PostgreSQL would cut it, newly allocated. */
static char *cut_name(const char *name)
{
    const char *end;
    g_utf8_validate_len(name, strnlen(name, SQL_MAX_NAME_BYTES), &end);
    return g_strndup(name, (size_t)(end - name));
}

static bool claim_target(TablePlaces *places, const char *path, const json_t *route, GError **error)
{
    g_autofree char *schema = cut_name(json_text(route, "schema"));
    g_autofree char *table = cut_name(json_text(route, "table"));
    if (into_is_reserved_schema(schema))
        return fail_setting(error, "tables",
                            "matches %s, whose schema is reserved in the target. Set into.schema, or add \"!%s\"", path,
                            path);

    /* Tables with different scopes, as tenants have, may share a table. */
    g_autofree char *scope = json_format(json_get(route, "scope"));
    g_autofree char *key = g_strjoin("\n", schema, table, scope, NULL);
    const char *rival = json_text(places->targets, key);
    if (rival)
        return fail_setting(error, "tables",
                            "matches %s and %s, which would both land in %s.%s. Leave one out with \"!\", or give it "
                            "another into.table in overrides. For tenants, set into.schema_column",
                            rival, path, schema, table);

    json_object_set_new(places->targets, key, json_string(path));
    return true;
}

static bool claim_collection(TablePlaces *places, const char *path, const char *first_name, GError **error)
{
    const char *rival = json_text(places->collections, first_name);
    if (rival)
        return fail_setting(error, "tables",
                            "matches %s and %s, which would both be the collection %s. Leave one out with \"!\"", rival,
                            path, first_name);

    json_object_set_new(places->collections, first_name, json_string(path));
    return true;
}

/* Each override has been checked by itself, but two that meet in one table may contradict each other. */
static bool check_overrides_agree(const json_t *settings, const char *path, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (into_check_modes(settings, &problem))
        return true;

    g_autofree char *reason = error_describe(problem);
    return fail_setting(error, "overrides", "contradict each other for %s: %s", path, reason);
}

bool table_places_claim(TablePlaces *places, const SetTable *table, GError **error)
{
    g_autofree char *path = set_table_path(table);
    json_auto_t *collection = set_table_derive_collection(places->set, table);
    const json_t *settings = json_get(collection, "settings");
    const json_t *route = json_array_get(json_get(settings, "into"), 0);

    if (json_get(route, "schema_column") && !table->schema)
        return fail_setting(error, "into.schema_column", "needs a source with schemas, but %s is in none", path);
    if (json_get(places->set->settings, "overrides") && !check_overrides_agree(settings, path, error))
        return false;
    if (!claim_target(places, path, route, error))
        return false;
    return claim_collection(places, path, json_text(collection, "first_name"), error);
}
