#include "common/config/route_settings.h"

#include "common/config/match.h"
#include "common/db/sql.h"

enum { MAX_ROUTES = 100 };

const Setting INTO_SETTINGS[] = {
    {"table", SETTING_TEXT, .identity = true,
     .help = "The target table, or `schema.table`. By default, the collection's name."},
    {"schema", SETTING_TEXT, .identity = true, .help = "The table's schema, made if missing. By default, `public`."},
    {"shape", SETTING_TEXT, .help = "A shape to map into, in place of a table."},
    {"condition", SETTING_TEXT, .identity = true,
     .help = "A PostgreSQL expression that a row must meet. The others are skipped."},
    {"projection", SETTING_PAIRS, .identity = true,
     .help = "The columns, each as a PostgreSQL expression over the row."},
    {"transformer", SETTING_WORDS, .identity = true,
     .help = "Or a program, with its arguments, that turns each row into any number."},
    {"mode", SETTING_TEXT, .choices = SETTING_CHOICES("replace", "merge", "append", "create_only", "patch"),
     .help = "How rows are applied. By default a source table's copy is a mirror, and so is the table of a stateless "
             "collection that made it. Other rows are merged with a key, and appended without."},
    {"key", SETTING_NAMES, .identity = true, .help = "The table's key, where it differs from the collection's."},
    {"missing", SETTING_TEXT, .choices = SETTING_CHOICES("keep", "delete", "mark"),
     .help = "What becomes of the rows that the source no longer has. A source table shows them on every run, and any "
             "other source on a complete read. By default a mirror deletes them, and other tables keep them."},
    {"deleted", SETTING_OBJECT, .help = "A match that makes a row a tombstone, which removes the row with its key."},
    {"scope", SETTING_PAIRS, .identity = true,
     .help = "Columns to fill with fixed values. They become part of the key, and confine deleting."},
    {"match", SETTING_OBJECT, .identity = true, .help = "A match that a row must meet. The others are skipped."},
    {"row", SETTING_TEXT, .identity = true, .help = "A path to the row inside each JSON record, as `data.object`."},
    {"allow_shrink", SETTING_BOOLEAN, .help = "As the collection's `allow_shrink`, for this table."},
    {},
};

const Setting SHAPE_SETTINGS[] = {
    {"columns", SETTING_OBJECT, .required = true,
     .help = "Its columns, as `{email: text}` or `{tier: {type: text, default: basic}}`."},
    {"into", SETTING_ANY, .required = true,
     .help = "Where its rows go: tables or other shapes, as a collection's `into`."},
    {},
};

static const Setting COLUMN_SETTINGS[] = {{"type", SETTING_TEXT}, {"default", SETTING_ANY}, {"name", SETTING_TEXT}, {}};

json_t *columns_parse(const json_t *given, GError **error)
{
    json_auto_t *columns = json_object();
    json_each_member (field, value, given) {
        json_auto_t *whole = json_is_object(value) ? json_incref(value) : json_pack("{sO}", "type", value);
        json_t *column = settings_parse(SETTING_TABLES(COLUMN_SETTINGS), whole, error);
        json_object_set_new(columns, field, column);
        if (!column || (json_string_length(json_get(column, "name")) > SQL_MAX_NAME_BYTES &&
                        !fail_setting(error, "name", "is longer than PostgreSQL's %d bytes", SQL_MAX_NAME_BYTES))) {
            error_nest_setting(error, field);
            error_nest_setting(error, "columns");
            return NULL;
        }
    }
    return g_steal_pointer(&columns);
}

static bool check_column_name(const char *name, const char *setting, GError **error)
{
    return sql_is_column_name(name) ||
           fail_setting(error, setting, "has the column \"%s\", whose name is reserved or too long", name);
}

static bool check_entry(const json_t *entry, GError **error)
{
    if (json_get(entry, "projection") && json_get(entry, "transformer"))
        return fail_setting(error, "transformer", "cannot stand beside projection. Put a shape between the two");
    if (json_get(entry, "shape") && json_get(entry, "table"))
        return fail_setting(error, "shape", "cannot stand beside table. Remove one of the two");
    if (json_get(entry, "projection") && !json_object_size(json_get(entry, "projection")))
        return fail_setting(error, "projection", "has no column");
    json_each_member (name, expression, json_get(entry, "projection"))
        if (!check_column_name(name, "projection", error))
            return false;
    g_autoptr(GPtrArray) deleted = match_parse(json_get(entry, "deleted"), PATH_BARE, "deleted", error);
    g_autoptr(GPtrArray) match = deleted ? match_parse(json_get(entry, "match"), PATH_BARE, "match", error) : NULL;
    g_autoptr(Path) row = match ? path_parse(json_text(entry, "row") ?: "none", PATH_BARE, "row", error) : NULL;
    return row != NULL;
}

/* Each entry gains `setting`: its path, after `prefix`. */
static json_t *parse_entries(const json_t *given, const char *prefix, GError **error)
{
    json_auto_t *list = json_is_array(given) ? json_copy((json_t *)given) : json_pack("[O?]", given);
    json_auto_t *entries = json_array();
    json_each (item, list) {
        g_autofree char *path = json_is_array(given) ? g_strdup_printf("into.%zu", item_index + 1) : g_strdup("into");
        json_auto_t *entry = settings_parse(SETTING_TABLES(INTO_SETTINGS), json_is_null(item) ? NULL : item, error);
        if (!entry || !check_entry(entry, error)) {
            error_nest_setting(error, path);
            return NULL;
        }
        json_object_set_new(entry, "setting", json_sprintf("%s%s", prefix, path));
        json_array_append(entries, entry);
    }
    if (!json_array_size(entries))
        error_set_setting(error, "into", "is an empty list");
    return json_array_size(entries) ? g_steal_pointer(&entries) : NULL;
}

static json_t *parse_shape(const char *name, const json_t *given, GError **error)
{
    g_autofree char *prefix = g_strdup_printf("shapes.%s.", name);
    json_auto_t *shape = settings_parse(SETTING_TABLES(SHAPE_SETTINGS), given, error);
    if (!shape || json_object_set_new(shape, "columns", columns_parse(json_get(shape, "columns"), error)) != 0 ||
        json_object_set_new(shape, "into", parse_entries(json_get(shape, "into"), prefix, error)) != 0)
        return NULL;
    json_each_member (column, declared, json_get(shape, "columns"))
        if (!check_column_name(column, "columns", error) ||
            ((!json_get(declared, "type") || json_get(declared, "name")) &&
             !fail_setting(error, "columns", "must give %s a type, and no other name", column)))
            return NULL;
    json_each (entry, json_get(shape, "into")) {
        if (json_get(entry, "match") || json_get(entry, "row") || json_get(entry, "deleted")) {
            error_set_setting(error, "into", "has match, row or deleted, which belong to the collection's into");
            return NULL;
        }
        if (!json_get(entry, "shape") && !json_get(entry, "table"))
            json_object_set_new(entry, "table", json_string(name));
    }
    return g_steal_pointer(&shape);
}

#define fail_entry(error, entry, member, ...)                                                                          \
    (error_set_setting((error), (member), __VA_ARGS__), error_nest_setting((error), json_text((entry), "setting")),    \
     false)

static char *suggest_member(const char *unknown, const json_t *object)
{
    json_auto_t *known = json_array();
    json_each_member (name, value, object)
        json_array_append_new(known, json_string(name));
    return settings_suggest(unknown, known);
}

/* A column that was left out would be NULL, over what another source has put there. */
static bool check_fit(const json_t *entry, const json_t *brought, const json_t *columns, GError **error)
{
    json_each_member (name, expression, json_get(entry, "projection")) {
        g_autofree char *hint = suggest_member(name, columns);
        if (!json_get(columns, name))
            return fail_entry(error, entry, "projection", "has \"%s\", which the shape %s does not. %s", name,
                              json_text(entry, "shape"), hint);
    }
    json_each_member (name, declared, brought ? columns : NULL)
        if (!json_get(brought, name) && !json_get(declared, "default"))
            return fail_entry(error, entry, "projection", "must fill \"%s\" of the shape %s, if only with \"NULL\"",
                              name, json_text(entry, "shape"));
    return true;
}

typedef struct {
    const json_t *shapes;
    json_t *routes;
    json_t *visited; /* the shapes on the way here */
} RouteSearch;

/* A copy of the route so far, gone on through one more entry. What an earlier entry has said stands. */
static json_t *extend(const json_t *route, const json_t *entry, const json_t *shape)
{
    json_t *longer = json_deep_copy(route) ?: json_pack("{s[]}", "stages");
    json_auto_t *stage = json_pack("{sO*}", "columns", json_get(shape, "columns"));
    json_each_member (name, value, entry) {
        if (g_strv_contains(SETTING_CHOICES("condition", "projection", "transformer"), name))
            json_object_set(stage, name, value);
        else if (strcmp(name, "scope") == 0 && json_get(longer, name))
            json_object_update_missing(json_get(longer, name), value);
        else if (strcmp(name, "shape") != 0 && !json_get(longer, name))
            json_object_set_new(longer, name, json_deep_copy(value));
    }
    if (json_object_size(stage) && json_object_set(stage, "setting", json_get(entry, "setting")) == 0)
        json_array_append(json_get(longer, "stages"), stage);
    return longer;
}

/* `columns` has the names that come to the entry, or is NULL where only reading will tell. */
static bool follow(const RouteSearch *walk, const json_t *route, const json_t *entry, const json_t *columns,
                   GError **error)
{
    const char *name = json_text(entry, "shape");
    const json_t *shape = name ? json_get(walk->shapes, name) : NULL;
    const json_t *brought = json_get(entry, "transformer") ? NULL : json_get(entry, "projection") ?: columns;
    json_auto_t *longer = extend(route, entry, shape);
    json_each (key, name || !brought ? NULL : json_get(longer, "key"))
        if (!json_get(brought, json_string_value(key)))
            return fail_entry(error, entry, "key", "names \"%s\", which is not among the table's columns",
                              json_string_value(key));
    if (!name)
        return json_array_append(walk->routes, longer) == 0 &&
               (json_array_size(walk->routes) <= MAX_ROUTES ||
                fail_entry(error, entry, "", "leads to more than %d tables", MAX_ROUTES));
    g_autofree char *hint = suggest_member(name, walk->shapes);
    if (!shape)
        return fail_entry(error, entry, "shape", "names no shape. %s", hint);
    if (json_get(walk->visited, name) || json_object_size(walk->visited) == MAX_ROUTES)
        return fail_entry(error, entry, "shape", "leads round in a circle, through %s", name);
    if (!check_fit(entry, brought, json_get(shape, "columns"), error))
        return false;
    json_object_set_new(walk->visited, name, json_true());
    json_each (next, json_get(shape, "into"))
        if (!follow(walk, longer, next, json_get(shape, "columns"), error))
            return false;
    return json_object_del(walk->visited, name) == 0;
}

json_t *shapes_parse(const json_t *given, GError **error)
{
    json_auto_t *shapes = json_object();
    json_each_member (name, shape, given) {
        if (json_object_set_new(shapes, name, parse_shape(name, shape, error)) != 0) {
            error_nest_setting(error, name);
            error_nest_setting(error, "shapes");
            return NULL;
        }
    }
    json_each_member (name, shape, shapes) {
        json_auto_t *entry = json_pack("{ss ss}", "shape", name, "setting", "shapes");
        json_auto_t *routes = json_array();
        json_auto_t *visited = json_object();
        if (!follow(&(RouteSearch){shapes, routes, visited}, NULL, entry, NULL, error))
            return NULL;
    }
    return g_steal_pointer(&shapes);
}

static bool resolve_table(json_t *route, const char *default_table, const json_t *defaults, GError **error)
{
    g_autofree char *schema = NULL;
    g_autofree char *table = NULL;
    const char *given = json_text(route, "table") ?: json_text(defaults, "table");
    if (!given)
        table = g_strdup(default_table);
    else if (!sql_split_table(given, &schema, &table))
        return fail_entry(error, route, "table", "must be table or schema.table");
    if (schema && json_get(route, "schema"))
        return fail_entry(error, route, "schema", "is already part of into.table. Remove one of the two");
    json_object_update_missing(route, (json_t *)defaults);
    schema = schema ?: g_strdup(json_text(route, "schema") ?: "public");
    if (strlen(schema) > SQL_MAX_NAME_BYTES || strlen(table) > SQL_MAX_NAME_BYTES)
        return fail_entry(error, route, "table", "has a name longer than PostgreSQL's %d bytes", SQL_MAX_NAME_BYTES);
    if (g_strv_contains(SETTING_CHOICES("tidemark", "tidemark_load"), schema) || g_str_has_prefix(schema, "pg_"))
        return fail_entry(error, route, "", "is in the schema %s, which is reserved. Choose another", schema);
    return json_object_update_new(route, json_pack("{ss ss}", "schema", schema, "table", table)) == 0;
}

static bool check_route(const json_t *route, const json_t *routes, GError **error)
{
    if (json_text_is(route, "mode", "replace") && json_text_is(route, "missing", "keep"))
        return fail_entry(error, route, "missing", "is keep, but replace removes such rows. Use mode: merge");
    if (json_text_is(route, "mode", "append") && route_deletes(route))
        return fail_entry(error, route, "mode", "is append, which removes no row. Remove it, or missing and deleted");
    if (json_text_is(route, "mode", "patch") && json_array_size(json_get(route, "stages")))
        return fail_entry(error, route, "mode",
                          "is patch, whose records are too partial for a condition or a projection");
    for (size_t i = 0; json_array_get(routes, i) != route; i++)
        if (json_equal(json_get(json_array_get(routes, i), "schema"), json_get(route, "schema")) &&
            json_equal(json_get(json_array_get(routes, i), "table"), json_get(route, "table")))
            return fail_entry(error, route, "", "leads to the table %s a second time", json_text(route, "table"));
    return true;
}

json_t *into_resolve(const char *default_table, const json_t *given, const json_t *defaults, const json_t *shapes,
                     GError **error)
{
    /* A map in `defaults` fills in each entry. One that goes on to a shape, or a list, stands for a whole `into`. */
    bool fills = json_is_object(defaults) && !json_get(defaults, "shape");
    json_auto_t *entries = parse_entries(given ?: fills ? NULL : defaults, "", error);
    json_auto_t *fillers = entries ? parse_entries(fills ? defaults : NULL, "", error) : NULL;
    json_t *filler = json_array_get(fillers, 0);
    json_auto_t *routes = json_array();
    json_auto_t *visited = json_object();
    json_each (entry, filler ? entries : NULL) {
        for (const char *const *name = SETTING_CHOICES("condition", "projection", "transformer"); *name; name++)
            json_object_set(entry, *name, json_get(entry, *name) ?: json_get(filler, *name));
        if (!follow(&(RouteSearch){shapes, routes, visited}, NULL, entry, NULL, error))
            return NULL;
    }
    json_each (route, routes)
        if (!resolve_table(route, default_table, filler, error) || !check_route(route, routes, error))
            return NULL;
    return filler ? g_steal_pointer(&routes) : NULL;
}

json_t *into_identity(const json_t *routes)
{
    json_t *identity = json_array();
    json_each (route, routes) {
        json_array_append_new(identity, settings_identity(SETTING_TABLES(INTO_SETTINGS), route));
        json_each (stage, json_get(route, "stages"))
            json_array_append_new(identity, json_pack("[oO?]", settings_identity(SETTING_TABLES(INTO_SETTINGS), stage),
                                                      json_get(stage, "columns")));
    }
    return identity;
}

static bool removes_absent(const json_t *route)
{
    return json_text_is(route, "mode", "replace") ||
           (json_get(route, "missing") && !json_text_is(route, "missing", "keep"));
}

bool route_deletes(const json_t *route)
{
    return removes_absent(route) || json_get(route, "deleted");
}

static bool changes_columns(const json_t *route)
{
    json_each (stage, json_get(route, "stages"))
        if (json_get(stage, "projection") || json_get(stage, "transformer") || json_get(stage, "columns"))
            return true;
    return false;
}

bool into_any(const json_t *collection, const char *setting, const char *value)
{
    json_each (route, json_get(collection, "into"))
        if (value ? json_text_is(route, setting, value) : json_get(route, setting) != NULL)
            return true;
    return false;
}

bool into_removes_absent(const json_t *collection)
{
    json_each (route, json_get(collection, "into"))
        if (removes_absent(route))
            return true;
    return false;
}

const json_t *into_source_key(const json_t *collection)
{
    const json_t *first = json_array_get(json_get(collection, "into"), 0);
    bool is_sources = !changes_columns(first) && !json_get(collection, "columns") && !json_get(collection, "names");
    return json_get(collection, "key") ?: is_sources ? json_get(first, "key") : NULL;
}

bool into_is_keyed(const json_t *collection, bool source_has_key)
{
    json_each (route, json_get(collection, "into"))
        if (json_text_is(route, "mode", "append") ||
            !(json_get(route, "key") || ((source_has_key || json_get(collection, "key")) && !changes_columns(route))))
            return false;
    return true;
}

static char *to_snake_case(const char *field)
{
    g_autoptr(GRegex) gaps = g_regex_new(
        "[^\\p{L}\\p{M}\\p{N}]+|(?<=[\\p{Ll}\\p{N}])(?=\\p{Lu})|(?<=\\p{Lu})(?=\\p{Lu}\\p{Ll}{2})", 0, 0, NULL);
    g_autofree char *spaced = g_strstrip(g_regex_replace_literal(gaps, field, -1, 0, " ", 0, NULL));
    return *spaced ? g_strdelimit(g_utf8_strdown(spaced, -1), " ", '_') : g_strdup(field);
}

char *field_column_name(const json_t *settings, const char *field)
{
    g_autofree char *name = g_strdup(json_text(json_get(json_get(settings, "columns"), field), "name"))
                                ?: json_get(settings, "names") ? to_snake_case(field)
                                                               : g_strdup(field);
    if (sql_is_column_name(name))
        return g_steal_pointer(&name);
    return sql_name_with_hash(name + g_str_has_prefix(name, SQL_OWN_PREFIX), field);
}
