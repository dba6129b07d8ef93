#include "common/config/route_settings.h"

#include "common/config/match.h"
#include "common/config/route.h"
#include "common/db/sql.h"

enum { MAX_ROUTES = 100 };

const Setting INTO_SETTINGS[] = {
    {"table", SETTING_TEXT, .identity = true,
     .help = "The target table, or `schema.table`. By default, the collection's name."},
    {"schema", SETTING_TEXT, .identity = true, .help = "The table's schema, made if missing. By default, `public`."},
    {"schema_column", SETTING_TEXT, .identity = true,
     .help = "With `tables`, a column for the source's schema. Tables of one name then share a table, with this column "
             "first in its key."},
    {"shape", SETTING_TEXT, .help = "A shape to map into, in place of a table."},
    {"condition", SETTING_TEXT, .identity = true,
     .help = "A PostgreSQL expression that a row must meet. The others are skipped."},
    {"projection", SETTING_PAIRS, .identity = true,
     .help = "The columns, each as a PostgreSQL expression over the row. `\"*\": \"*\"` keeps all the others."},
    {"transformer", SETTING_WORDS, .identity = true,
     .help = "Or a program, with its arguments, that turns each row into any number."},
    {"mode", SETTING_TEXT, .choices = SETTING_CHOICES("replace", "merge", "append", "create_only", "patch", "history"),
     .help = "How rows are applied. By default a source table's copy is a mirror, and so is the table of a stateless "
             "collection that made it. Other rows are merged with a key, and appended without. `history` keeps every "
             "version of each row."},
    {"key", SETTING_NAMES, .identity = true, .help = "The table's key, where it differs from the collection's."},
    {"missing", SETTING_TEXT, .choices = SETTING_CHOICES("keep", "delete", "mark"),
     .help = "What becomes of the rows that the source no longer has. A source table shows them on every run, and any "
             "other source on a complete read. By default a mirror deletes them, and other tables keep them."},
    {"deleted", SETTING_OBJECT, .help = "A match that makes a row a tombstone, which removes the row with its key."},
    {"scope", SETTING_PAIRS, .identity = true,
     .help = "Columns to fill with fixed values. They become part of the key, and confine deleting."},
    {"match", SETTING_OBJECT, .identity = true, .help = "A match that a row must meet. The others are skipped."},
    {"row", SETTING_TEXT, .identity = true, .help = "A path to the row inside each JSON record, as `data.object`."},
    {"unnest", SETTING_TEXT,
     .help = "An array in the table of the entry before, as `lines`. This table gets a row for each of its elements."},
    {"indexes", SETTING_BOOLEAN, .help = "Gives the table the secondary indexes of its PostgreSQL source."},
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

/* The settings of an entry that make a stage of its route. */
static const char *const TRANSFORM_SETTINGS[] = {"condition", "projection", "transformer", NULL};

/* The only settings of an entry that has `unnest`. The others are about a source, and a child table has none. */
static const char *const CHILD_SETTINGS[] = {"unnest", "table", "schema", "condition", "projection", NULL};

/* As fail_setting(), for a member of an entry of `into` or of a route. The error gets the entry's whole path. */
#define fail_entry(error, entry, member, ...)                                                                          \
    (error_set_setting((error), (member), __VA_ARGS__), error_nest_setting((error), json_text((entry), "setting")),    \
     false)

static json_t *parse_column(json_t *given, GError **error)
{
    json_auto_t *long_form = json_is_object(given) ? json_incref(given) : json_pack("{sO}", "type", given);
    json_auto_t *column = settings_parse(SETTING_TABLES(COLUMN_SETTINGS), long_form, error);
    if (!column)
        return NULL;

    if (json_string_length(json_get(column, "name")) > SQL_MAX_NAME_BYTES) {
        error_set_setting(error, "name", "is longer than PostgreSQL's %d bytes", SQL_MAX_NAME_BYTES);
        return NULL;
    }
    return g_steal_pointer(&column);
}

json_t *columns_parse(const json_t *given, GError **error)
{
    json_auto_t *columns = json_object();
    json_each_member (field, value, given) {
        json_t *column = parse_column(value, error);
        if (!column) {
            error_nest_setting(error, field);
            error_nest_setting(error, "columns");
            return NULL;
        }
        json_object_set_new(columns, field, column);
    }
    return g_steal_pointer(&columns);
}

static bool check_column_name(const char *name, const char *setting, GError **error)
{
    if (!sql_is_column_name(name))
        return fail_setting(error, setting, "has the column \"%s\", whose name is reserved or too long", name);
    return true;
}

static bool check_match(const json_t *entry, const char *setting, GError **error)
{
    g_autoptr(GPtrArray) conditions = match_parse(json_get(entry, setting), PATH_BARE, setting, error);
    return conditions != NULL;
}

static bool check_child_entry(const json_t *entry, GError **error)
{
    json_each_member (name, value, entry)
        if (!g_strv_contains(CHILD_SETTINGS, name))
            return fail_setting(error, name, "cannot stand beside unnest, whose table follows its parent");
    if (!json_get(entry, "table"))
        return fail_setting(error, "table", "is needed with unnest");

    g_autoptr(Path) path = path_parse(json_text(entry, "unnest"), PATH_BARE, "unnest", error);
    return path != NULL;
}

static bool check_entry(const json_t *entry, GError **error)
{
    const json_t *projection = json_get(entry, "projection");
    if (projection && json_get(entry, "transformer"))
        return fail_setting(error, "transformer", "cannot stand beside projection. Put a shape between the two");
    if (json_get(entry, "shape") && json_get(entry, "table"))
        return fail_setting(error, "shape", "cannot stand beside table. Remove one of the two");
    if (projection && !json_object_size(projection))
        return fail_setting(error, "projection", "has no column");
    json_each_member (name, expression, projection)
        if (!check_column_name(name, "projection", error))
            return false;

    const char *schema_column = json_text(entry, "schema_column");
    if (schema_column && !check_column_name(schema_column, "schema_column", error))
        return false;
    if (schema_column && json_get(json_get(entry, "scope"), schema_column))
        return fail_setting(error, "schema_column", "names a column that scope fills too. Choose another");

    if (json_get(entry, "unnest"))
        return check_child_entry(entry, error);
    if (!check_match(entry, "deleted", error))
        return false;
    if (!check_match(entry, "match", error))
        return false;
    if (!json_get(entry, "row"))
        return true;
    g_autoptr(Path) row = path_parse(json_text(entry, "row"), PATH_BARE, "row", error);
    return row != NULL;
}

/* Checks one entry of an `into`, which may be NULL, and adds it to `entries`. `path` is "into" or such as "into.2". The
 * entry gains `setting`, which is that path after `prefix`. */
static bool add_entry(json_t *entries, const json_t *given, const char *prefix, const char *path, GError **error)
{
    json_auto_t *entry = settings_parse(SETTING_TABLES(INTO_SETTINGS), json_is_null(given) ? NULL : given, error);
    if (!entry || !check_entry(entry, error)) {
        error_nest_setting(error, path);
        return false;
    }

    json_object_set_new(entry, "setting", json_sprintf("%s%s", prefix, path));
    json_array_append(entries, entry);
    return true;
}

/* Returns the entries of an `into`, which is one entry, a list of them, or NULL for one entry with nothing set. */
static json_t *parse_entries(const json_t *given, const char *prefix, GError **error)
{
    json_auto_t *entries = json_array();
    if (!json_is_array(given) && !add_entry(entries, given, prefix, "into", error))
        return NULL;
    json_each (item, given) {
        g_autofree char *path = g_strdup_printf("into.%zu", item_index + 1);
        if (!add_entry(entries, item, prefix, path, error))
            return NULL;
    }

    if (!json_array_size(entries)) {
        error_set_setting(error, "into", "is an empty list");
        return NULL;
    }
    return g_steal_pointer(&entries);
}

static bool check_shape(const json_t *columns, const json_t *entries, GError **error)
{
    json_each_member (name, column, columns) {
        if (!check_column_name(name, "columns", error))
            return false;
        if (!json_get(column, "type") || json_get(column, "name"))
            return fail_setting(error, "columns", "must give %s a type, and no other name", name);
    }

    json_each (entry, entries)
        if (json_get(entry, "match") || json_get(entry, "row") || json_get(entry, "deleted") ||
            json_get(entry, "unnest"))
            return fail_setting(error, "into",
                                "has match, row, deleted or unnest, which belong to the collection's into");
    return true;
}

/* Returns {columns, into}, with `into` as a list. */
static json_t *parse_shape(const char *name, const json_t *given, GError **error)
{
    json_auto_t *shape = settings_parse(SETTING_TABLES(SHAPE_SETTINGS), given, error);
    if (!shape)
        return NULL;
    json_auto_t *columns = columns_parse(json_get(shape, "columns"), error);
    if (!columns)
        return NULL;
    g_autofree char *prefix = g_strdup_printf("shapes.%s.", name);
    json_auto_t *entries = parse_entries(json_get(shape, "into"), prefix, error);
    if (!entries)
        return NULL;
    if (!check_shape(columns, entries, error))
        return NULL;

    /* An entry that names neither a table nor a shape loads a table of the shape's own name. */
    json_each (entry, entries)
        if (!json_get(entry, "shape") && !json_get(entry, "table"))
            json_object_set_new(entry, "table", json_string(name));
    return json_pack("{sO sO}", "columns", columns, "into", entries);
}

static char *suggest_member(const char *unknown, const json_t *object)
{
    json_auto_t *known = json_array();
    json_each_member (name, value, object)
        json_array_append_new(known, json_string(name));
    return suggest_known_name(unknown, known);
}

/* Checks that an entry fills exactly the `shape_columns`. One that it left out would be NULL, over what another source
 * has put there. The keys of `brought` are the columns that the entry brings, or it is NULL if only reading can tell.
 */
static bool check_fits_shape(const json_t *entry, const json_t *brought, const json_t *shape_columns, GError **error)
{
    const char *shape = json_text(entry, "shape");
    json_each_member (name, expression, json_get(entry, "projection")) {
        if (json_get(shape_columns, name) || strcmp(name, PROJECTION_OTHERS) == 0)
            continue;
        g_autofree char *hint = suggest_member(name, shape_columns);
        return fail_entry(error, entry, "projection", "has \"%s\", which the shape %s does not. %s", name, shape, hint);
    }
    if (!brought)
        return true;

    json_each_member (name, column, shape_columns)
        if (!json_get(brought, name) && !json_get(column, "default"))
            return fail_entry(error, entry, "projection", "must fill \"%s\" of the shape %s, if only with \"NULL\"",
                              name, shape);
    return true;
}

/* A depth-first search from an entry, through shapes, to tables. */
typedef struct {
    const json_t *shapes;
    json_t *routes; /* that have been found */
    Names *visited; /* the shapes on the way to where the search is */
} RouteSearch;

static RouteSearch route_search_new(const json_t *shapes)
{
    return (RouteSearch){.shapes = shapes, .routes = json_array(), .visited = json_array()};
}

static void route_search_clear(RouteSearch *search)
{
    json_decref(search->routes);
    json_decref(search->visited);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RouteSearch, route_search_clear)

/* Returns a copy of the route so far, which may be NULL, that has gone on through one more entry. `shape` is the one
 * that the entry leads to, or NULL. What an earlier entry has set stands, and scopes add up. */
static json_t *extend_route(const json_t *route, const json_t *entry, const json_t *shape)
{
    json_t *longer = route ? json_deep_copy(route) : json_pack("{s[]}", "stages");
    json_auto_t *stage = json_pack("{sO*}", "columns", json_get(shape, "columns"));
    json_each_member (name, value, entry) {
        if (g_strv_contains(TRANSFORM_SETTINGS, name))
            json_object_set(stage, name, value);
        else if (strcmp(name, "scope") == 0 && json_get(longer, name))
            json_object_update_missing(json_get(longer, name), value);
        else if (strcmp(name, "shape") != 0 && !json_get(longer, name))
            json_object_set_new(longer, name, json_deep_copy(value));
    }

    if (json_object_size(stage)) {
        json_object_set(stage, "setting", json_get(entry, "setting"));
        json_array_append(json_get(longer, "stages"), stage);
    }
    return longer;
}

/* Ends a route at the table of `entry`. `brought` is as for check_fits_shape(). */
static bool finish_route(const RouteSearch *search, json_t *route, const json_t *entry, const json_t *brought,
                         GError **error)
{
    json_each (key, json_get(route, "key"))
        if (brought && !json_get(brought, json_string_value(key)))
            return fail_entry(error, entry, "key", "names \"%s\", which is not among the table's columns",
                              json_string_value(key));
    if (json_array_size(search->routes) == MAX_ROUTES)
        return fail_entry(error, entry, "", "leads to more than %d tables", MAX_ROUTES);

    json_array_append(search->routes, route);
    return true;
}

/* Adds to the search every route that goes on from `route` through `entry`. The keys of `columns` are those that come
 * to the entry, or it is NULL if only reading can tell. */
static bool follow_entry(const RouteSearch *search, const json_t *route, const json_t *entry, const json_t *columns,
                         GError **error)
{
    const json_t *brought = json_get(entry, "projection") ?: columns;
    if (json_get(entry, "transformer") || projection_keeps_others(json_get(entry, "projection")))
        brought = NULL;

    const char *name = json_text(entry, "shape");
    const json_t *shape = name ? json_get(search->shapes, name) : NULL;
    json_auto_t *longer = extend_route(route, entry, shape);
    if (!name)
        return finish_route(search, longer, entry, brought, error);

    if (!shape) {
        g_autofree char *hint = suggest_member(name, search->shapes);
        return fail_entry(error, entry, "shape", "names no shape. %s", hint);
    }
    if (json_has_text(search->visited, name) || json_array_size(search->visited) == MAX_ROUTES)
        return fail_entry(error, entry, "shape", "leads round in a circle, through %s", name);
    if (!check_fits_shape(entry, brought, json_get(shape, "columns"), error))
        return false;

    json_add_text(search->visited, name);
    json_each (next, json_get(shape, "into"))
        if (!follow_entry(search, longer, next, json_get(shape, "columns"), error))
            return false;
    json_remove_text(search->visited, name);
    return true;
}

json_t *shapes_parse(const json_t *given, GError **error)
{
    json_auto_t *shapes = json_object();
    json_each_member (name, value, given) {
        json_t *shape = parse_shape(name, value, error);
        if (!shape) {
            error_nest_setting(error, name);
            error_nest_setting(error, "shapes");
            return NULL;
        }
        json_object_set_new(shapes, name, shape);
    }

    /* Each shape is followed once, so that a mistake is found even in one that no collection uses. */
    json_each_member (name, shape, shapes) {
        json_auto_t *entry = json_pack("{ss ss}", "shape", name, "setting", "shapes");
        g_auto(RouteSearch) search = route_search_new(shapes);
        if (!follow_entry(&search, NULL, entry, NULL, error))
            return NULL;
    }
    return g_steal_pointer(&shapes);
}

bool into_is_reserved_schema(const char *schema)
{
    return g_strv_contains(SETTING_CHOICES("tidemark", "tidemark_load"), schema) || g_str_has_prefix(schema, "pg_");
}

/* Fills in a route from the entry of `defaults`, and gives it its `schema` and its `table`. */
static bool resolve_table(json_t *route, const char *default_table, json_t *defaults, GError **error)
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

    json_object_update_missing(route, defaults);
    if (!schema)
        schema = g_strdup(json_text(route, "schema") ?: "public");
    if (strlen(schema) > SQL_MAX_NAME_BYTES || strlen(table) > SQL_MAX_NAME_BYTES)
        return fail_entry(error, route, "table", "has a name longer than PostgreSQL's %d bytes", SQL_MAX_NAME_BYTES);
    if (into_is_reserved_schema(schema))
        return fail_entry(error, route, "", "is in the schema %s, which is reserved. Choose another", schema);

    json_object_set_new(route, "schema", json_string(schema));
    json_object_set_new(route, "table", json_string(table));
    return true;
}

/* Checks that the settings of the route at `index` go together, and that no earlier route has its table. */
static bool check_route(const json_t *routes, size_t index, GError **error)
{
    const json_t *entry = json_array_get(routes, index);
    g_autoptr(Route) route = route_from_json(entry, error);
    if (!route)
        return false;

    if (route->mode == MODE_REPLACE && route->missing == MISSING_KEEP)
        return fail_entry(error, entry, "missing", "is keep, but replace removes such rows. Use mode: merge");
    if (route->mode == MODE_APPEND && route_removes_rows(route))
        return fail_entry(error, entry, "mode", "is append, which removes no row. Remove it, or missing and deleted");
    if (route->mode == MODE_HISTORY && route->missing == MISSING_MARK)
        return fail_entry(error, entry, "missing",
                          "is mark, but mode: history keeps deleted rows as closed versions. Remove it, or use delete");
    if (route->mode == MODE_PATCH && route->stages->len)
        return fail_entry(error, entry, "mode",
                          "is patch, whose records are too partial for a condition or a projection");

    for (size_t i = 0; i < index; i++) {
        const json_t *earlier = json_array_get(routes, i);
        if (json_text_is(earlier, "schema", route->schema) && json_text_is(earlier, "table", route->table))
            return fail_entry(error, entry, "", "leads to the table %s a second time", route->table);
    }
    return true;
}

bool into_check_modes(const json_t *settings, GError **error)
{
    const json_t *routes = json_get(settings, "into");
    json_each (route, routes) {
        if (!check_route(routes, route_index, error))
            return false;
        if (json_text_is(route, "mode", "replace") && json_array_size(json_get(settings, "watermark")))
            return fail_setting(error, "into.mode", "is replace, which needs a complete read. Remove it, or watermark");
    }
    return true;
}

/* Gives an entry each transform of `defaults` that it has none of. That must happen before it is made into a stage. */
static void inherit_transforms(json_t *entry, const json_t *defaults)
{
    for (const char *const *name = TRANSFORM_SETTINGS; *name; name++)
        if (!json_get(entry, *name) && json_get(defaults, *name))
            json_object_set(entry, *name, json_get(defaults, *name));
}

/* Returns a new list of the routes that have no `unnest`. Each of the others is among the `children` of the last such
 * route before it. */
static json_t *attach_children(const json_t *routes, GError **error)
{
    json_auto_t *parents = json_array();
    json_t *parent = NULL;
    json_each (route, routes) {
        if (!json_get(route, "unnest")) {
            parent = route;
            json_array_append(parents, parent);
            continue;
        }

        if (!parent) {
            error_set_setting(error, "unnest", "needs an entry before it, for the table that has the array");
            error_nest_setting(error, json_text(route, "setting"));
            return NULL;
        }
        if (!json_get(parent, "children"))
            json_object_set_new(parent, "children", json_array());
        json_array_append(json_get(parent, "children"), route);
    }
    return g_steal_pointer(&parents);
}

json_t *into_resolve(const char *default_table, const json_t *given, const json_t *defaults, const json_t *shapes,
                     GError **error)
{
    /* A map in `defaults` fills in each of the collection's entries. One that leads to a shape, or a list, is instead a
     * whole `into` for the collections that have none. */
    const json_t *filling = NULL;
    if (json_is_object(defaults) && !json_get(defaults, "shape"))
        filling = defaults;
    else if (!given)
        given = defaults;

    json_auto_t *entries = parse_entries(given, "", error);
    if (!entries)
        return NULL;
    json_auto_t *default_entries = parse_entries(filling, "", error);
    if (!default_entries)
        return NULL;
    json_t *default_entry = json_array_get(default_entries, 0);

    g_auto(RouteSearch) search = route_search_new(shapes);
    json_each (entry, entries) {
        if (!json_get(entry, "unnest"))
            inherit_transforms(entry, default_entry);
        if (!follow_entry(&search, NULL, entry, NULL, error))
            return NULL;
    }

    json_auto_t *child_defaults = json_pack("{sO*}", "schema", json_get(default_entry, "schema"));
    json_each (route, search.routes) {
        json_t *route_defaults = json_get(route, "unnest") ? child_defaults : default_entry;
        if (!resolve_table(route, default_table, route_defaults, error))
            return NULL;
        if (!check_route(search.routes, route_index, error))
            return NULL;
    }
    return attach_children(search.routes, error);
}

json_t *into_identity(const json_t *routes)
{
    const Setting *const *tables = SETTING_TABLES(INTO_SETTINGS);
    json_t *identity = json_array();
    json_each (route, routes) {
        json_array_append_new(identity, settings_identity(tables, route));
        json_each (stage, json_get(route, "stages")) {
            json_t *pair = json_pack("[oO?]", settings_identity(tables, stage), json_get(stage, "columns"));
            json_array_append_new(identity, pair);
        }
    }
    return identity;
}

bool route_deletes(const json_t *route)
{
    g_autoptr(Route) decoded = route_from_json(route, NULL);
    return decoded && route_removes_rows(decoded);
}

bool into_removes_missing(const json_t *settings)
{
    json_each (route, json_get(settings, "into")) {
        g_autoptr(Route) decoded = route_from_json(route, NULL);
        if (decoded && route_removes_missing(decoded))
            return true;
    }
    return false;
}
