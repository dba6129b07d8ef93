#include "worker/task/set/table_match.h"

#include "common/config/setting.h"

/* What has been found so far, while the source's tables are gone through. */
typedef struct {
    const Collection *collection;
    json_t *labels;      /* {name: label} of the tables that have matched */
    Names *used_globs;   /* that have matched a table */
    Names *named_fields; /* the columns that the settings name */
    Names *used_fields;  /* those that a table which has matched has */
} Search;

static void search_clear(Search *search)
{
    json_decref(search->labels);
    json_decref(search->used_globs);
    json_decref(search->named_fields);
    json_decref(search->used_fields);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

/* `table` is an entry from the connector's `discover` hook. A glob with a dot, as sales.*, is matched against the
 * table's full name. One without matches only a table that needs no schema to be found, whose label is then its bare
 * name. */
static bool glob_matches(const char *glob, const json_t *table)
{
    const char *label = json_text(table, "label");
    if (strchr(glob, '.'))
        return g_pattern_match_simple(glob, json_text(table, "path") ?: label);
    return json_text_is(table, "name", label) && g_pattern_match_simple(glob, label);
}

/* Whether any glob matches the table. Notes all that do. */
static bool any_glob_matches(Search *search, const json_t *table)
{
    bool is_matched = false;
    json_each (glob, search->collection->table_globs) {
        if (glob_matches(json_string_value(glob), table)) {
            is_matched = true;
            json_add_text(search->used_globs, json_string_value(glob));
        }
    }
    return is_matched;
}

/* Returns a new list of those of a table's `fields` that the settings name. */
static Names *find_named_fields(Search *search, const Names *fields)
{
    Names *found = json_array();
    json_each (name, search->named_fields) {
        if (json_has_text(fields, json_string_value(name))) {
            json_array_append(found, name);
            json_add_text(search->used_fields, json_string_value(name));
        }
    }
    return found;
}

static bool add_table(Search *search, const json_t *table, GArray *matches, GError **error)
{
    const char *name = json_text(table, "name");
    const char *rival = json_text(search->labels, name);
    if (rival)
        return fail_setting(error, "tables",
                            "matches %s and %s, which would be one table. Give each schema a collection", rival,
                            json_text(table, "label"));
    json_object_set(search->labels, name, json_get(table, "label"));

    TableMatch match = {.table = set_table_new(), .bytes = -1};
    match.table->name = g_strdup(name);
    match.table->table = g_strdup(json_text(json_get(table, "settings"), "table"));
    if (json_get(table, "fields"))
        match.table->fields = find_named_fields(search, json_get(table, "fields"));
    if (json_get(table, "bytes"))
        match.bytes = json_int(table, "bytes");
    g_array_append_val(matches, match);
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

static void table_match_clear(void *data)
{
    TableMatch *match = data;
    set_table_free(match->table);
}

GArray *table_match_all(const Collection *set, const json_t *tables, GError **error)
{
    g_auto(Search) search = {
        .collection = set,
        .labels = json_object(),
        .used_globs = json_array(),
        .named_fields = set_table_list_named_fields(set),
        .used_fields = json_array(),
    };
    g_autoptr(GArray) matches = g_array_new(false, false, sizeof(TableMatch));
    g_array_set_clear_func(matches, table_match_clear);

    json_each (table, tables)
        if (any_glob_matches(&search, table) && !add_table(&search, table, matches, error))
            return NULL;

    if (!check_all_used(set->table_globs, search.used_globs, "tables", error))
        return NULL;
    if (!check_all_used(set->exclude, search.used_fields, "exclude", error))
        return NULL;
    return g_steal_pointer(&matches);
}
