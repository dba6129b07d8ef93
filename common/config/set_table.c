#include "common/config/set_table.h"

#include "common/db/sql.h"

static const Member SET_TABLE_MEMBERS[] = {
    {"name", MEMBER_TEXT(SetTable, name), .is_required = true},
    {"table", MEMBER_TEXT(SetTable, table), .is_required = true},
    {"fields", MEMBER_NAMES(SetTable, fields)},
    {},
};
const Codec SET_TABLE_CODEC = {"a table of a set", sizeof(SetTable), SET_TABLE_MEMBERS};

/* The settings of a set that its tables do not inherit. */
static const char *const SET_ONLY_SETTINGS[] = {
    "tables", "land", "schedule", "full_schedule", "stale_after", "renamed_from", "arrival_url",
};

SetTable *set_table_copy(const SetTable *table)
{
    json_auto_t *encoded = set_table_to_json(table);
    return set_table_from_json(encoded, NULL);
}

Names *set_table_list_named_fields(const Collection *set)
{
    Names *fields = json_array();
    json_each (name, set->exclude)
        json_add_text(fields, json_string_value(name));
    json_each_member (name, declared, set->declared_columns)
        json_add_text(fields, name);
    return fields;
}

/* A name that is too long for a collection, or that has characters which no collection's name may have, gets
 * underscores for those and ends in a hash, which keeps it apart from others. */
char *set_table_collection_name(const char *set_name, const SetTable *table)
{
    static GRegex *forbidden; /* compiled once, since a set may have thousands of tables */
    if (!forbidden)
        forbidden = g_regex_new("[^\\w .-]", 0, 0, NULL);

    g_autofree char *whole = g_strconcat(set_name, ".", table->name, NULL);
    g_autofree char *name = g_regex_replace_literal(forbidden, whole, -1, 0, "_", 0, NULL);
    if (strcmp(name, whole) == 0 && strlen(name) <= SQL_MAX_NAME_BYTES)
        return g_steal_pointer(&name);
    return sql_name_with_hash(name, whole);
}

/* Leaves a table only those entries of `exclude` and `columns` that are about its own `fields`. The others would be
 * mistakes in its collection. A column that has a default is one that any table may lack. */
static void narrow_column_settings(const Collection *set, const Names *fields, json_t *settings)
{
    Names *exclude = json_array();
    json_each (name, set->exclude)
        if (json_has_text(fields, json_string_value(name)))
            json_array_append(exclude, name);
    json_object_set_new(settings, "exclude", exclude);

    /* With the whole list, a table's run can tell that an excluded column has been renamed. */
    if (set->exclude)
        json_object_set(settings, "exclude_of_set", set->exclude);

    json_t *columns = json_object();
    json_each_member (name, declared, set->declared_columns)
        if (json_has_text(fields, name) || json_get(declared, "default"))
            json_object_set(columns, name, declared);
    json_object_set_new(settings, "columns", columns);
}

/* Returns the set's own settings, with the table in place of the globs. */
static json_t *derive_settings(const Collection *set, const SetTable *table)
{
    json_t *settings = json_deep_copy(set->settings);
    for (size_t i = 0; i < G_N_ELEMENTS(SET_ONLY_SETTINGS); i++)
        json_object_del(settings, SET_ONLY_SETTINGS[i]);
    json_object_set_new(settings, "table", json_string(table->table));
    if (table->fields)
        narrow_column_settings(set, table->fields, settings);

    /* A live write goes to the table that the collection reads. */
    json_t *live_write_settings = json_get(json_get(settings, "live"), "outlet");
    if (live_write_settings)
        json_object_set_new(live_write_settings, "table", json_string(table->table));

    /* A table set has exactly one route, and each table lands under its own name. */
    json_t *route = json_array_get(json_get(settings, "into"), 0);
    json_object_set_new(route, "table", json_string(table->name));
    return settings;
}

json_t *set_table_derive_collection(const Collection *set, const SetTable *table)
{
    g_autofree char *name = set_table_collection_name(set->name, table);
    g_autofree char *first_name = set_table_collection_name(set->first_name, table);
    return json_pack("{ss ss ss* so}", "name", name, "first_name", first_name, "state_key", set->state_key, "settings",
                     derive_settings(set, table));
}

char *set_table_identity(const char *set_identity, const SetTable *table)
{
    return g_strdup_printf("%s %s", set_identity, table->table);
}
