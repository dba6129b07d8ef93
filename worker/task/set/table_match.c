#include "worker/task/set/table_match.h"

#include "common/config/set_overrides.h"
#include "common/config/setting.h"
#include "worker/task/set/table_places.h"

/* What has been found so far, while the source's tables are gone through. */
typedef struct {
    const Collection *set;
    bool qualifies;        /* a table that is new to the set is qualified */
    json_t *unseen;        /* {setting `table`: definition} of the known tables that the source has not listed yet */
    Names *override_globs; /* all of them */
    Names *named_fields;   /* the columns that the settings name */
    Names *watermarks;     /* of the set and of its overrides */

    /* The entries of the settings that have matched something. */
    Names *used_globs;
    Names *used_overrides;
    Names *used_fields;
    Names *used_watermarks;
} Search;

static void search_clear(Search *search)
{
    json_decref(search->unseen);
    json_decref(search->override_globs);
    json_decref(search->named_fields);
    json_decref(search->used_globs);
    json_decref(search->used_overrides);
    json_decref(search->used_fields);
    json_decref(search->watermarks);
    json_decref(search->used_watermarks);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

static bool is_negative(const char *glob)
{
    return glob[0] == '!';
}

static bool has_wildcard(const char *glob)
{
    return strpbrk(glob, "*?") != NULL;
}

/* Whether the globs can match tables of more than one schema. A glob with no dot counts as one over `public`. */
static bool spans_schemas(const Names *globs)
{
    json_auto_t *schemas = json_array();
    json_each (item, globs) {
        const char *glob = json_string_value(item);
        if (is_negative(glob))
            continue;

        const char *dot = strchr(glob, '.');
        g_autofree char *schema = dot ? g_strndup(glob, (size_t)(dot - glob)) : g_strdup("public");
        if (has_wildcard(schema))
            return true;
        json_add_text(schemas, schema);
    }
    return json_array_size(schemas) > 1;
}

/* Returns a new table, with no fields yet, for an entry from the connector's `discover` hook. */
static SetTable *read_entry(const json_t *entry)
{
    SetTable *table = set_table_new();
    table->name = g_strdup(json_text(entry, "name"));
    table->table = g_strdup(json_text(json_get(entry, "settings"), "table"));

    const char *path = json_text(entry, "path") ?: json_text(entry, "label");
    g_autofree char *suffix = g_strconcat(".", table->name, NULL);
    if (g_str_has_suffix(path, suffix))
        table->schema = g_strndup(path, strlen(path) - strlen(suffix));
    return table;
}

/* Which globs can take a table in. */
typedef struct {
    bool needs_schema;     /* only one with a dot, since the table's name alone would not find it */
    bool needs_exact_name; /* only one with no wildcard */
} Reach;

/* Whether a glob takes the table in, and none leaves it out. Notes all that match. */
static bool is_taken(Search *search, const SetTable *table, Reach reach)
{
    bool is_in = false;
    bool is_out = false;
    json_each (item, search->set->table_globs) {
        const char *glob = json_string_value(item);
        if (is_negative(glob)) {
            if (!set_table_matches(table, glob + 1))
                continue;
            is_out = true;
        } else {
            bool is_out_of_reach =
                (reach.needs_schema && !strchr(glob, '.')) || (reach.needs_exact_name && has_wildcard(glob));
            if (is_out_of_reach || !set_table_matches(table, glob))
                continue;
            is_in = true;
        }
        json_add_text(search->used_globs, glob);
    }
    return is_in && !is_out;
}

/* Notes the overrides and the named columns that are about `table`. */
static void note_used_settings(Search *search, const SetTable *table)
{
    json_each (glob, search->override_globs)
        if (set_table_matches(table, json_string_value(glob)))
            json_add_text(search->used_overrides, json_string_value(glob));

    /* A table whose columns are not known may have any. */
    json_each (name, table->fields ?: search->named_fields)
        json_add_text(search->used_fields, json_string_value(name));

    json_each (name, search->watermarks)
        if (!json_has_text(table->absent_watermarks, json_string_value(name)))
            json_add_text(search->used_watermarks, json_string_value(name));
}

/* Returns a new list for SetTable.absent_watermarks, or NULL, for an entry from the connector's `discover` hook. A
 * connector that suggests a watermark has one that is no column, and that serves better than reading everything. */
static Names *find_absent_watermarks(const Search *search, const json_t *entry)
{
    const Names *fields = json_get(entry, "fields");
    if (!fields || json_get(json_get(entry, "settings"), "watermark"))
        return NULL;

    Names *absent = json_array();
    json_each (name, search->watermarks)
        if (!json_has_text(fields, json_string_value(name)))
            json_array_append(absent, name);
    return absent;
}

/* Returns a new list of those of a table's `fields` that the settings name. */
static Names *find_named_fields(const Search *search, const Names *fields)
{
    Names *found = json_array();
    json_each (name, search->named_fields)
        if (json_has_text(fields, json_string_value(name)))
            json_array_append(found, name);
    return found;
}

/* Adds a match for an entry from the connector's `discover` hook, if the set takes its table. */
static void consider_entry(Search *search, const json_t *entry, GArray *matches)
{
    g_autoptr(SetTable) table = read_entry(entry);
    json_auto_t *known = json_incref(json_get(search->unseen, table->table));
    json_object_del(search->unseen, table->table);

    Reach reach = {
        .needs_schema = !json_text_is(entry, "label", table->name),
        .needs_exact_name = json_flag(entry, "is_internal") && !known,
    };
    bool is_in_set = is_taken(search, table, reach);
    if (json_get(entry, "fields"))
        table->fields = find_named_fields(search, json_get(entry, "fields"));
    table->absent_watermarks = find_absent_watermarks(search, entry);

    /* A setting that is about a table which the set has had is no slip, even if the table is now left out. */
    if (is_in_set || known)
        note_used_settings(search, table);
    if (!is_in_set)
        return;

    table->is_qualified = known ? json_flag(known, "is_qualified") : search->qualifies && table->schema;
    TableMatch match = {.table = g_steal_pointer(&table), .bytes = -1};
    if (json_get(entry, "bytes"))
        match.bytes = json_int(entry, "bytes");
    g_array_append_val(matches, match);
}

/* Notes the settings that are about the tables which have left the source. */
static bool note_gone_tables(Search *search, GError **error)
{
    json_each_member (setting, definition, search->unseen) {
        g_autoptr(SetTable) table = set_table_from_json(definition, error);
        if (!table)
            return false;

        is_taken(search, table, (Reach){0});
        note_used_settings(search, table);
    }
    return true;
}

/* An entry of a setting that matches nothing is most likely a slip. */
static bool check_all_used(const Names *entries, const Names *used, const char *setting, GError **error)
{
    json_each (entry, entries)
        if (!json_has_text(used, json_string_value(entry)))
            return fail_setting(error, setting, "has \"%s\", which matches nothing", json_string_value(entry));
    return true;
}

/* A `!` may be there for tables that are yet to come, so one that matches nothing is no error. */
static bool check_globs_used(const Search *search, Names *notices, GError **error)
{
    json_each (item, search->set->table_globs) {
        const char *glob = json_string_value(item);
        if (json_has_text(search->used_globs, glob))
            continue;

        if (!is_negative(glob))
            return fail_setting(error, "tables", "has \"%s\", which matches nothing", glob);
        if (!has_wildcard(glob))
            json_array_append_new(notices, json_sprintf("The source has no table for \"%s\" to leave out.", glob));
    }
    return true;
}

static bool check_settings_used(const Search *search, Names *notices, GError **error)
{
    if (!check_globs_used(search, notices, error))
        return false;
    if (!check_all_used(search->override_globs, search->used_overrides, "overrides", error))
        return false;
    if (!check_all_used(search->watermarks, search->used_watermarks, "watermark", error))
        return false;

    json_auto_t *masked = set_overrides_collect(search->set->settings, "mask");
    json_auto_t *optional = set_overrides_collect(search->set->settings, "mask_optional");
    json_each (name, optional)
        json_remove_text(masked, json_string_value(name));
    if (!check_all_used(masked, search->used_fields, "mask", error))
        return false;

    json_auto_t *excluded = set_overrides_collect(search->set->settings, "exclude");
    return check_all_used(excluded, search->used_fields, "exclude", error);
}

static bool check_places(const Collection *set, const GArray *matches, GError **error)
{
    g_auto(TablePlaces) places = table_places_new(set);
    for (unsigned i = 0; i < matches->len; i++)
        if (!table_places_claim(&places, g_array_index(matches, TableMatch, i).table, error))
            return false;
    return true;
}

static void table_match_clear(void *data)
{
    TableMatch *match = data;
    set_table_free(match->table);
}

GArray *table_match_all(const Collection *set, const json_t *tables, const json_t *known, Names *notices,
                        GError **error)
{
    const Route *route = set->routes->pdata[0];
    g_auto(Search) search = {
        .set = set,
        .qualifies = route->schema_column || spans_schemas(set->table_globs),
        .unseen = json_object(),
        .override_globs = set_overrides_list_globs(set->settings),
        .named_fields = set_table_list_named_fields(set),
        .used_globs = json_array(),
        .used_overrides = json_array(),
        .used_fields = json_array(),
        .watermarks = set_overrides_collect(set->settings, "watermark"),
        .used_watermarks = json_array(),
    };
    json_each (definition, known)
        json_object_set(search.unseen, json_text(definition, "table"), definition);

    g_autoptr(GArray) matches = g_array_new(false, false, sizeof(TableMatch));
    g_array_set_clear_func(matches, table_match_clear);
    json_each (entry, tables)
        consider_entry(&search, entry, matches);

    if (!note_gone_tables(&search, error))
        return NULL;
    if (!check_settings_used(&search, notices, error))
        return NULL;
    if (!check_places(set, matches, error))
        return NULL;

    if (matches->len == 0)
        json_array_append_new(notices, json_string("The source has no table that matches, so nothing was read."));
    return g_steal_pointer(&matches);
}

json_t *table_match_list_log_settings(const Collection *set, const GArray *matches)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < matches->len; i++) {
        json_auto_t *derived = set_table_derive_collection(set, g_array_index(matches, TableMatch, i).table);
        if (settings_ask_for_log(json_get(derived, "settings")))
            json_array_append(list, json_get(derived, "settings"));
    }
    return list;
}
