#include "common/config/references.h"

#include "common/base/json.h"
#include "common/config/route_settings.h"
#include "common/config/setting.h"
#include "common/db/sql.h"

static json_t *settings_of(const json_t *collections, const char *name)
{
    return json_get(json_get(collections, name), "settings");
}

static char *table_of(const json_t *settings, const json_t *route)
{
    return g_strdup_printf("%s\n%s\n%s", json_text(settings, "target"), json_text(route, "schema"),
                           json_text(route, "table"));
}

static const json_t *first_route(const json_t *settings)
{
    return json_array_get(json_get(settings, "into"), 0);
}

/* The settings of the other collection that `setting` names. */
static json_t *follow(const json_t *collections, const char *name, const char *setting, GError **error)
{
    const json_t *own = settings_of(collections, name);
    json_t *other = settings_of(collections, json_text(own, setting));
    if (other && other != own && json_equal(json_get(own, "target"), json_get(other, "target")))
        return other;
    json_auto_t *known = json_array();
    json_each_member (candidate, entry, collections)
        if (strcmp(candidate, name) != 0 &&
            json_text_is(json_get(entry, "settings"), "target", json_text(own, "target")))
            json_array_append_new(known, json_string(candidate));
    g_autofree char *hint = settings_suggest(json_text(own, setting), known);
    error_set_setting(error, setting, "must name another collection of this file, with the same target. %s", hint);
    return NULL;
}

static bool link_parent(const json_t *collections, const char *name, GError **error)
{
    json_t *settings = settings_of(collections, name);
    if (!json_text(settings, "for_each"))
        return true;
    const json_t *into = first_route(follow(collections, name, "for_each", error));
    if (into)
        json_object_set_new(settings, "parent",
                            json_pack("{sO sO sO sO* sb}", "collection", json_get(settings, "for_each"), "schema",
                                      json_get(into, "schema"), "table", json_get(into, "table"), "scope",
                                      json_get(into, "scope"), "marks", json_text_is(into, "missing", "mark")));
    return into != NULL;
}

static bool link_backfill(const json_t *collections, const char *name, GError **error)
{
    json_t *feed = settings_of(collections, name);
    if (!json_text(feed, "backfill"))
        return true;
    json_t *backfill = follow(collections, name, "backfill", error);
    if (!backfill)
        return false;
    g_autofree char *own_table = table_of(feed, first_route(feed));
    g_autofree char *other_table = table_of(backfill, first_route(backfill));
    if (strcmp(own_table, other_table) != 0)
        return fail_setting(error, "backfill", "must load the same table as this collection. Set into.table");
    if (json_get(backfill, "backfill") || json_get(backfill, "partner"))
        return fail_setting(error, "backfill", "names a collection that is a feed itself, or serves another");
    json_object_set(feed, "partner", json_get(json_get(collections, json_text(feed, "backfill")), "first_name"));
    json_object_update_new(
        backfill,
        json_pack("{sO ss}", "partner", json_get(json_get(collections, name), "first_name"), "backfill_of", name));
    for (const char *const *timing = SETTING_CHOICES("schedule", "full_schedule", "stale_after"); *timing; timing++)
        json_object_del(backfill, *timing); /* which `defaults` may have given it */
    return true;
}

static bool reads_route(const json_t *push, const json_t *route)
{
    g_autofree char *schema = NULL;
    g_autofree char *table = NULL;
    return json_text(push, "table") && sql_split_table(json_text(push, "table"), &schema, &table) &&
           json_text_is(route, "table", table) && json_text_is(route, "schema", schema ?: "public");
}

/* A request's path up to its first variable, between slashes. */
static char *find_resource(const json_t *settings)
{
    const char *path = json_text(json_get(settings, "request"), "path") ?: "";
    g_autofree char *fixed = g_strndup(path, strcspn(path, "$?"));
    return g_build_path("/", "/", fixed, "/", NULL);
}

static bool is_same_resource(const json_t *pull, const json_t *outlet)
{
    if (json_get(outlet, "two_way"))
        return json_flag(outlet, "two_way");
    if (json_get(outlet, "request")) {
        g_autofree char *read = find_resource(pull);
        g_autofree char *written = find_resource(outlet);
        return strcmp(read, written) == 0;
    }
    const char *setting = json_get(outlet, "topic") ? "topic" : "table";
    return json_equal(json_get(pull, setting), json_get(outlet, setting));
}

/* What the two know of the other side is kept beside their table, so that it changes with the rows. */
static void link_twin(const json_t *collections, json_t *push, json_t *first_name)
{
    json_each_member (name, entry, json_get(push, "sink") ? collections : NULL) {
        const json_t *pull = json_get(entry, "settings");
        bool is_opposite = json_equal(json_get(pull, "source"), json_get(push, "sink")) &&
                           json_equal(json_get(pull, "target"), json_get(push, "source")) && !json_get(pull, "sink") &&
                           is_same_resource(pull, json_get(push, "outlet"));
        json_each (route, is_opposite ? json_get(pull, "into") : NULL) {
            if (!reads_route(push, route) || json_get(push, "twin"))
                continue;
            json_object_set_new(route, "twin",
                                json_pack("{sO sO}", "removes", json_get(push, "removes"), "collection", first_name));
            json_object_update_new(
                push, json_pack("{sO s{sO so}}", "target", json_get(push, "source"), "twin", "collection",
                                json_get(entry, "first_name"), "table",
                                json_sprintf("%s.%s", json_text(route, "schema"), json_text(route, "table"))));
        }
    }
}

static bool are_apart(const json_t *a, const json_t *b)
{
    json_each_member (column, value, json_get(a, "scope"))
        if (json_get(json_get(b, "scope"), column) && !json_equal(value, json_get(json_get(b, "scope"), column)))
            return true;
    return false;
}

/* `writers` is {table: {collection: route}}. */
static bool check_sharing(const json_t *collections, const char *name, const json_t *writers, GError **error)
{
    const json_t *settings = settings_of(collections, name);
    json_each (route, json_get(settings, "into")) {
        g_autofree char *table = table_of(settings, route);
        json_each_member (writer, other, json_get(writers, table)) {
            if (other == route || are_apart(route, other) ||
                json_equal(json_get(settings, "partner"), json_get(json_get(collections, writer), "first_name")))
                continue;
            if (route_deletes(route))
                return fail_setting(error, json_text(route, "setting"),
                                    "deletes rows, but the collection %s writes the same table. "
                                    "Give each an into.scope with another value for one column",
                                    writer);
            json_object_set_new(route, "is_shared", json_true());
            break;
        }
    }
    return true;
}

/* `marks` has false for the collections on the way here, and true for those that are known to be sound. */
static bool check_followers(const json_t *collections, const char *name, json_t *marks, GError **error)
{
    if (json_get(marks, name))
        return json_flag(marks, name) || fail_setting(error, "then", "leads round in a circle, through %s", name);
    json_object_set_new(marks, name, json_false());
    json_each (follower, json_get(settings_of(collections, name), "then")) {
        const json_t *settings = settings_of(collections, json_string_value(follower));
        if (!settings || json_get(settings, "backfill_of"))
            return fail_setting(error, "then", "leads to \"%s\", which is no collection of this file, or is a backfill",
                                json_string_value(follower));
        if (!check_followers(collections, json_string_value(follower), marks, error))
            return false;
    }
    return json_object_set_new(marks, name, json_true()) == 0;
}

static bool add_after_parents(const json_t *collections, const char *name, json_t *ordered, GError **error)
{
    json_auto_t *line = json_array();
    for (; name && !json_get(ordered, name); name = json_text(settings_of(collections, name), "for_each")) {
        if (json_has_text(line, name))
            return fail_setting(error, "for_each", "leads round in a circle, through %s", name);
        json_array_insert_new(line, 0, json_string(name));
    }
    json_each (member, line)
        json_object_set(ordered, json_string_value(member), json_get(collections, json_string_value(member)));
    return true;
}

static json_t *fail_at(const char *name, GError **error)
{
    error_nest_setting(error, name);
    error_nest_setting(error, "collections");
    return NULL;
}

json_t *config_resolve_references(const json_t *collections, GError **error)
{
    json_auto_t *writers = json_object();
    json_each_member (name, entry, collections) {
        if (!link_parent(collections, name, error) || !link_backfill(collections, name, error))
            return fail_at(name, error);
        json_t *settings = json_get(entry, "settings");
        link_twin(collections, settings, json_get(entry, "first_name"));
        json_each (route, json_get(settings, "tables") ? NULL : json_get(settings, "into")) {
            g_autofree char *table = table_of(settings, route);
            if (!json_get(writers, table))
                json_object_set_new(writers, table, json_object());
            json_object_set(json_get(writers, table), name, route);
        }
    }
    json_auto_t *ordered = json_object();
    json_auto_t *marks = json_object();
    json_each_member (name, entry, collections)
        if (!check_sharing(collections, name, writers, error) || !check_followers(collections, name, marks, error) ||
            !add_after_parents(collections, name, ordered, error))
            return fail_at(name, error);
    return g_steal_pointer(&ordered);
}
