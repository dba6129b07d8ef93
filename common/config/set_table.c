#include "common/config/set_table.h"

#include "common/config/mask.h"
#include "common/config/set_overrides.h"
#include "common/db/sql.h"

static const Member SET_TABLE_MEMBERS[] = {
    {"name", MEMBER_TEXT(SetTable, name), .is_required = true},
    {"schema", MEMBER_TEXT(SetTable, schema)},
    {"is_qualified", MEMBER_FLAG(SetTable, is_qualified)},
    {"table", MEMBER_TEXT(SetTable, table), .is_required = true},
    {"fields", MEMBER_NAMES(SetTable, fields)},
    {"absent_watermarks", MEMBER_NAMES(SetTable, absent_watermarks)},
    {},
};
const Codec SET_TABLE_CODEC = {"a table of a set", sizeof(SetTable), SET_TABLE_MEMBERS};

/* The settings of a set that its tables do not inherit. */
static const char *const SET_ONLY_SETTINGS[] = {
    "tables",       "land",        "schedule", "full_schedule", "stale_after",
    "renamed_from", "arrival_url", "wait_for", "on_success",
};

/* The settings that name columns, each of which need be in only some of a set's tables. */
static const char *const COLUMN_SETTINGS[] = {"exclude", "columns", "mask"};

SetTable *set_table_copy(const SetTable *table)
{
    json_auto_t *encoded = set_table_to_json(table);
    return set_table_from_json(encoded, NULL);
}

char *set_table_path(const SetTable *table)
{
    if (!table->schema)
        return g_strdup(table->name);
    return g_strconcat(table->schema, ".", table->name, NULL);
}

bool set_table_matches(const SetTable *table, const char *glob)
{
    if (!strchr(glob, '.'))
        return g_pattern_match_simple(glob, table->name);

    g_autofree char *path = set_table_path(table);
    return g_pattern_match_simple(glob, path);
}

Names *set_table_list_named_fields(const Collection *set)
{
    Names *fields = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(COLUMN_SETTINGS); i++) {
        json_auto_t *names = set_overrides_collect(set->settings, COLUMN_SETTINGS[i]);
        json_each (name, names)
            json_add_text(fields, json_string_value(name));
    }
    return fields;
}

/* A name that is too long for a collection, or that has characters which no collection's name may have, gets
 * underscores for those and ends in a hash, which keeps it apart from others. */
char *set_table_collection_name(const char *set_name, const SetTable *table)
{
    static GRegex *forbidden; /* compiled once, since a set may have thousands of tables */
    if (!forbidden)
        forbidden = g_regex_new("[^\\w .-]", 0, 0, NULL);

    g_autofree char *path = set_table_path(table);
    g_autofree char *whole = g_strconcat(set_name, ".", table->is_qualified ? path : table->name, NULL);
    g_autofree char *name = g_regex_replace_literal(forbidden, whole, -1, 0, "_", 0, NULL);
    if (strcmp(name, whole) == 0 && strlen(name) <= SQL_MAX_NAME_BYTES)
        return g_steal_pointer(&name);
    return sql_name_with_hash(name, whole);
}

/* Leaves a table only those entries of `exclude` and `columns` that are about its own `fields`. The others would be
 * mistakes in its collection. A column that has a default is one that any table may lack. */
static void narrow_column_settings(const Names *fields, json_t *settings)
{
    /* With the whole list, a table's run can tell that an excluded column has been renamed. */
    json_t *whole_exclude = json_get(settings, "exclude");
    if (whole_exclude)
        json_object_set(settings, "exclude_of_set", whole_exclude);

    Names *exclude = json_array();
    json_each (name, whole_exclude)
        if (json_has_text(fields, json_string_value(name)))
            json_array_append(exclude, name);
    json_object_set_new(settings, "exclude", exclude);

    json_t *columns = json_object();
    json_each_member (name, declared, json_get(settings, "columns"))
        if (json_has_text(fields, name) || json_get(declared, "default"))
            json_object_set(columns, name, declared);
    json_object_set_new(settings, "columns", columns);
}

/* Has a table read whole if it lacks any column of its watermark, since the others would not show every change. One
 * that is appended to would then get all its rows again in each run, so it keeps the setting, and fails by it. */
static void drop_absent_watermark(const SetTable *table, json_t *settings)
{
    bool is_absent = false;
    json_each (name, json_get(settings, "watermark"))
        is_absent |= json_has_text(table->absent_watermarks, json_string_value(name));

    const json_t *route = json_array_get(json_get(settings, "into"), 0);
    if (is_absent && !json_text_is(route, "mode", "append"))
        json_object_del(settings, "watermark");
}

/* Returns a new list of the globs of those overrides that match the table. */
static Names *find_overrides(const json_t *set, const SetTable *table)
{
    json_auto_t *globs = set_overrides_list_globs(set);
    Names *matching = json_array();
    json_each (glob, globs)
        if (set_table_matches(table, json_string_value(glob)))
            json_array_append(matching, glob);
    return matching;
}

/* Whether the table lands in a schema of the same name as its own. `overrides` are from find_overrides(). */
static bool keeps_schema(const json_t *set, const Names *overrides, const SetTable *table)
{
    const json_t *route = json_array_get(json_get(set, "into"), 0);
    if (!table->is_qualified || json_get(route, "schema_column"))
        return false;

    /* Settings that release 984c3c8 stored lack the flag. */
    bool set_names_schema = json_flag(route, "is_schema_given") || !json_text_is(route, "schema", "public");
    return !set_names_schema && !set_overrides_give_into(set, overrides, "schema");
}

/* Gives the route the table that it is to load, and for a tenant the scope that tells its rows from the others'. */
static void place_route(const json_t *set, const Names *overrides, const SetTable *table, json_t *route)
{
    json_object_set_new(route, "is_of_set", json_true());
    if (!set_overrides_give_into(set, overrides, "table"))
        json_object_set_new(route, "table", json_string(table->name));
    if (keeps_schema(set, overrides, table))
        json_object_set_new(route, "schema", json_string(table->schema));

    const char *schema_column = json_text(route, "schema_column");
    if (schema_column) {
        json_t *scope = json_pack("{ss?}", schema_column, table->schema);
        json_object_update_missing(scope, json_get(route, "scope"));
        json_object_set_new(route, "scope", scope);
    }
}

/* Returns the set's own settings, with the table's overrides, and with the table in place of the globs. */
static json_t *derive_settings(const Collection *set, const SetTable *table)
{
    json_auto_t *overrides = find_overrides(set->settings, table);
    json_t *settings = set_overrides_apply(set->settings, overrides);
    for (size_t i = 0; i < G_N_ELEMENTS(SET_ONLY_SETTINGS); i++)
        json_object_del(settings, SET_ONLY_SETTINGS[i]);
    json_object_set_new(settings, "table", json_string(table->table));

    /* A table keeps all masks, so that they hold for a column which it gains or renames before the set's next run. */
    mask_make_optional(settings);
    if (table->fields)
        narrow_column_settings(table->fields, settings);
    drop_absent_watermark(table, settings);

    /* A live write goes to the table that the collection reads. */
    json_t *live_write_settings = json_get(json_get(settings, "live"), "outlet");
    if (live_write_settings)
        json_object_set_new(live_write_settings, "table", json_string(table->table));

    /* A table set has exactly one route. */
    place_route(set->settings, overrides, table, json_array_get(json_get(settings, "into"), 0));
    return settings;
}

json_t *set_table_derive_collection(const Collection *set, const SetTable *table)
{
    g_autofree char *name = set_table_collection_name(set->name, table);
    g_autofree char *first_name = set_table_collection_name(set->first_name, table);
    return json_pack("{ss ss ss* so}", "name", name, "first_name", first_name, "state_key", set->state_key, "settings",
                     derive_settings(set, table));
}

char *set_table_identity(const json_t *set_settings, const char *set_identity, const SetTable *table)
{
    GString *identity = g_string_new(NULL);
    g_string_printf(identity, "%s %s", set_identity, table->table);

    json_auto_t *overrides = find_overrides(set_settings, table);
    g_autofree char *overridden = set_overrides_hash_identity(set_settings, overrides);
    if (overridden)
        g_string_append_printf(identity, " %s", overridden);

    /* `into.schema: public` moves such a table, and yet leaves the set's identity as it is by default. */
    if (keeps_schema(set_settings, overrides, table) && strcmp(table->schema, "public") != 0)
        g_string_append(identity, " in its schema");
    return g_string_free(identity, false);
}
