/* Throughout this file, `collections` is {name: entry}, where an entry is {settings, first_name, ...}. A collection's
 * *first name* is the one that it had before any rename, and is what a target knows it by. */
#include "common/config/references.h"

#include "common/base/json.h"
#include "common/config/route_settings.h"
#include "common/config/setting.h"
#include "common/config/two_way_link.h"

/* The settings of the collection `name`, borrowed; or NULL if there is no such collection. */
static json_t *find_settings(const json_t *collections, const char *name)
{
    const json_t *entry = json_get(collections, name);
    return json_get(entry, "settings");
}

/* The first name of the collection `name`, as a borrowed JSON string. */
static json_t *find_first_name(const json_t *collections, const char *name)
{
    const json_t *entry = json_get(collections, name);
    return json_get(entry, "first_name");
}

/* The first route of a collection's `into`. Every collection has at least one. */
static const json_t *first_route(const json_t *settings)
{
    return json_array_get(json_get(settings, "into"), 0);
}

/* A newly allocated text that is equal for two routes if they load the same table through the same connection. */
static char *make_table_key(const json_t *settings, const json_t *route)
{
    return g_strdup_printf("%s\n%s\n%s", json_text(settings, "target"), json_text(route, "schema"),
                           json_text(route, "table"));
}

/* The settings of the collection that is named by `setting` of the collection `name`. Fails, about that setting, unless
 * it names another collection with the same target. */
static json_t *find_referenced_settings(const json_t *collections, const char *name, const char *setting,
                                        GError **error)
{
    const json_t *own = find_settings(collections, name);
    const char *target = json_text(own, "target");
    const char *referenced_name = json_text(own, setting);

    json_auto_t *allowed_names = json_array();
    json_each_member (other_name, entry, collections) {
        json_t *other = json_get(entry, "settings");
        if (other == own || !json_text_is(other, "target", target))
            continue;
        if (strcmp(other_name, referenced_name) == 0)
            return other;
        json_array_append_new(allowed_names, json_string(other_name));
    }

    g_autofree char *hint = suggest_known_name(referenced_name, allowed_names);
    error_set_setting(error, setting, "must name another collection of this file, with the same target. %s", hint);
    return NULL;
}

/* If the `for_each` of the collection `name` names another collection, records under `parent` where that one's rows
 * are, so that a task can read them from the target. */
static bool link_parent(const json_t *collections, const char *name, GError **error)
{
    /* A `for_each` may also be a list of items, which refers to nothing. */
    json_t *child = find_settings(collections, name);
    const char *parent_name = json_text(child, "for_each");
    if (!parent_name)
        return true;

    const json_t *parent = find_referenced_settings(collections, name, "for_each", error);
    if (!parent)
        return false;

    const json_t *route = first_route(parent);
    json_t *link = json_pack("{ss sO sO sO* sb sb}", "collection", parent_name, "schema", json_get(route, "schema"),
                             "table", json_get(route, "table"), "scope", json_get(route, "scope"), "marks",
                             json_text_is(route, "missing", "mark"), "history", json_text_is(route, "mode", "history"));
    json_object_set_new(child, "parent", link);
    return true;
}

/* Fails unless the collection with the settings `backfill` can serve as the backfill of the one with `feed`. */
static bool check_backfill(const json_t *feed, const json_t *backfill, GError **error)
{
    g_autofree char *feed_table = make_table_key(feed, first_route(feed));
    g_autofree char *backfill_table = make_table_key(backfill, first_route(backfill));
    if (strcmp(feed_table, backfill_table) != 0)
        return fail_setting(error, "backfill", "must load the same table as this collection. Set into.table");

    bool is_feed = json_get(backfill, "backfill") != NULL;
    bool is_taken = json_get(backfill, "partner") != NULL;
    if (is_feed || is_taken)
        return fail_setting(error, "backfill",
                            "names a collection that has a backfill itself, or is already the backfill of another. "
                            "Give this collection a backfill of its own");
    return true;
}

/* A feed is a collection that reads only changes, and its `backfill` is one that reads what was there before them. If
 * the collection `name` is a feed, records in the settings of both that they are partners. */
static bool link_backfill(const json_t *collections, const char *name, GError **error)
{
    json_t *feed = find_settings(collections, name);
    const char *backfill_name = json_text(feed, "backfill");
    if (!backfill_name)
        return true;

    json_t *backfill = find_referenced_settings(collections, name, "backfill", error);
    if (!backfill)
        return false;
    if (!check_backfill(feed, backfill, error))
        return false;

    json_object_set(feed, "partner", find_first_name(collections, backfill_name));
    json_object_set(backfill, "partner", find_first_name(collections, name));
    json_object_set_new(backfill, "backfill_of", json_string(name));

    /* A backfill runs only when its feed asks for it, but the file's `defaults` may have given it times of its own. */
    json_object_del(backfill, "schedule");
    json_object_del(backfill, "full_schedule");
    json_object_del(backfill, "stale_after");
    return true;
}

/* Adds the routes of the collection `name` to `writers`, which is {table key: {collection's name: route}}. */
static void register_writer(json_t *writers, const char *name, const json_t *settings)
{
    /* A collection with `tables` stands for others, whose tables are not known until it runs. */
    if (json_get(settings, "tables"))
        return;

    json_each (route, json_get(settings, "into")) {
        g_autofree char *table_key = make_table_key(settings, route);
        if (!json_get(writers, table_key))
            json_object_set_new(writers, table_key, json_object());
        json_object_set(json_get(writers, table_key), name, route);
    }
}

/* Whether no row can belong to both routes, because their scopes give one column different values. */
static bool have_disjoint_scopes(const json_t *route, const json_t *other_route)
{
    const json_t *other_scope = json_get(other_route, "scope");
    json_each_member (column, value, json_get(route, "scope")) {
        const json_t *other_value = json_get(other_scope, column);
        if (other_value && !json_equal(value, other_value))
            return true;
    }
    return false;
}

/* The name of a collection with another route that may write the same rows as `route`, which belongs to the collection
 * with these `settings`. Returns NULL if there is none. `writers` is from register_writer(). */
static const char *find_other_writer(const json_t *collections, const json_t *writers, const json_t *settings,
                                     const json_t *route)
{
    g_autofree char *table_key = make_table_key(settings, route);
    json_each_member (other_name, other_route, json_get(writers, table_key)) {
        if (other_route == route || have_disjoint_scopes(route, other_route))
            continue;

        /* A feed and its backfill write their table as one. */
        bool is_partner = json_equal(json_get(settings, "partner"), find_first_name(collections, other_name));
        if (!is_partner)
            return other_name;
    }
    return NULL;
}

/* Sets `is_shared` in each route of the collection `name` that may write the same rows as another. Fails if such a
 * route deletes rows, since it would delete the other's too. `writers` is from register_writer(). */
static bool mark_shared_routes(const json_t *collections, const char *name, const json_t *writers, GError **error)
{
    const json_t *settings = find_settings(collections, name);
    json_each (route, json_get(settings, "into")) {
        const char *other_writer = find_other_writer(collections, writers, settings, route);
        if (!other_writer)
            continue;

        if (route_deletes(route))
            return fail_setting(error, json_text(route, "setting"),
                                "deletes rows, but the collection %s writes the same table. "
                                "Give each an into.scope with another value for one column",
                                other_writer);
        json_object_set_new(route, "is_shared", json_true());
    }
    return true;
}

/* Checks the collection's `wait_for`. A backfill neither waits nor is waited for, since only its feed may run it. */
static bool check_awaited(const json_t *collections, const char *name, GError **error)
{
    const json_t *settings = find_settings(collections, name);
    json_each (item, json_get(settings, "wait_for")) {
        const json_t *awaited = find_settings(collections, json_string_value(item));
        if (!awaited || json_get(awaited, "backfill_of"))
            return fail_setting(error, "wait_for",
                                "names \"%s\", which is no collection of this file, or is a backfill",
                                json_string_value(item));
        if (json_get(settings, "backfill_of"))
            return fail_setting(error, "wait_for", "cannot start a backfill. Put it on the feed");
    }
    return true;
}

/* Checks the collections that `name` starts through its `then` or their `wait_for`, those that they start, and so on.
 * Each must exist and be able to run by itself, and none may lead back to an earlier one.
 *
 * This is a depth-first search. `visited` is {name: whether its check has ended}, and is kept from call to call. To
 * meet a collection whose check has begun but not ended is to have gone round a circle. For example, with a: then b,
 * and b: then a, the search enters a, enters b, and meets a while that is still false. */
static bool check_followers(const json_t *collections, const char *name, json_t *visited, GError **error)
{
    const json_t *has_ended = json_get(visited, name);
    if (json_is_true(has_ended))
        return true;

    const json_t *settings = find_settings(collections, name);
    if (json_is_false(has_ended))
        return fail_setting(error, json_get(settings, "wait_for") ? "wait_for" : "then",
                            "leads round in a circle, through %s", name);

    json_object_set_new(visited, name, json_false());
    json_each_member (other, entry, collections) {
        bool waits = json_has_text(json_get(json_get(entry, "settings"), "wait_for"), name);
        if (waits && !check_followers(collections, other, visited, error))
            return false;
    }

    json_each (item, json_get(settings, "then")) {
        const char *follower_name = json_string_value(item);
        const json_t *follower = find_settings(collections, follower_name);
        if (!follower || json_get(follower, "backfill_of"))
            return fail_setting(error, "then", "leads to \"%s\", which is no collection of this file, or is a backfill",
                                follower_name);
        if (!check_followers(collections, follower_name, visited, error))
            return false;
    }

    json_object_set_new(visited, name, json_true());
    return true;
}

/* Adds the entry of the collection `name` to the object `ordered`, after those of its `for_each` ancestors, which are
 * added too. Any that `ordered` already has stays where it is. Fails if a collection is its own ancestor. */
static bool add_after_ancestors(const json_t *collections, const char *name, json_t *ordered, GError **error)
{
    /* The walk goes up from child to parent, and puts each name in front, so that the oldest ancestor comes first. */
    json_auto_t *missing_names = json_array();
    const char *current = name;
    while (current && !json_get(ordered, current)) {
        if (json_has_text(missing_names, current))
            return fail_setting(error, "for_each", "leads round in a circle, through %s", current);

        json_array_insert_new(missing_names, 0, json_string(current));
        current = json_text(find_settings(collections, current), "for_each");
    }

    json_each (item, missing_names) {
        const char *missing_name = json_string_value(item);
        json_object_set(ordered, missing_name, json_get(collections, missing_name));
    }
    return true;
}

/* Makes an error about a setting of the collection `name` one about collections.NAME.SETTING, and returns NULL. */
static json_t *fail_in_collection(const char *name, GError **error)
{
    error_nest_setting(error, name);
    error_nest_setting(error, "collections");
    return NULL;
}

json_t *references_resolve(const json_t *collections, GError **error)
{
    /* The first pass makes the links. A two-way link may change a collection's target, so that comes before its routes
     * are registered under their target. */
    json_auto_t *writers = json_object();
    json_each_member (name, entry, collections) {
        if (!link_parent(collections, name, error))
            return fail_in_collection(name, error);
        if (!link_backfill(collections, name, error))
            return fail_in_collection(name, error);
        if (!two_way_link_partner(collections, entry, error))
            return fail_in_collection(name, error);

        register_writer(writers, name, json_get(entry, "settings"));
    }

    /* The second pass needs the links and the writers of every collection, including those further down the file. */
    json_auto_t *visited = json_object();
    json_auto_t *ordered = json_object();
    json_each_member (name, entry, collections) {
        if (!mark_shared_routes(collections, name, writers, error))
            return fail_in_collection(name, error);
        if (!check_awaited(collections, name, error))
            return fail_in_collection(name, error);
        if (!check_followers(collections, name, visited, error))
            return fail_in_collection(name, error);
        if (!add_after_ancestors(collections, name, ordered, error))
            return fail_in_collection(name, error);
    }
    return g_steal_pointer(&ordered);
}
