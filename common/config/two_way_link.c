/* A collection that writes back has two settings that the user does not write: `sink` names the connection that it
 * writes to, and `outlet` holds its write settings. Its `target` is then only the database in which it stages rows. */
#include "common/config/two_way_link.h"

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/db/sql.h"

/* The path of `request`, up to its first variable or its query, with one slash at each end. So both
 * "contacts?all=1" and "/contacts/${id}" give "/contacts/". Newly allocated. */
static char *find_resource_path(const json_t *request)
{
    const char *path = json_text(request, "path");
    if (!path)
        path = "";

    g_autofree char *fixed_part = g_strndup(path, strcspn(path, "$?"));
    return g_build_path("/", "/", fixed_part, "/", NULL);
}

/* Whether the collection `pull` reads the same path, topic or table that a push with `write_settings` writes to. */
static bool is_same_resource(const json_t *pull, const json_t *write_settings)
{
    /* The user may know better, as when an API is read at one path and written at another. */
    if (json_get(write_settings, "two_way"))
        return json_flag(write_settings, "two_way");

    if (json_get(write_settings, "request")) {
        const json_t *create = json_get(write_settings, "create");
        g_autofree char *read_path = find_resource_path(json_get(pull, "request"));
        g_autofree char *updated_path = find_resource_path(json_get(write_settings, "request"));
        g_autofree char *created_path = create ? find_resource_path(create) : NULL;
        return strcmp(read_path, updated_path) == 0 || g_strcmp0(read_path, created_path) == 0;
    }

    if (json_get(write_settings, "topic"))
        return json_equal(json_get(pull, "topic"), json_get(write_settings, "topic"));
    return json_equal(json_get(pull, "table"), json_get(write_settings, "table"));
}

/* Whether the collection `pull` reads the connection that `push` writes to, and loads the one that `push` reads. Both
 * arguments are settings. */
static bool runs_opposite_way(const json_t *pull, const json_t *push)
{
    bool pull_writes_back = json_get(pull, "sink") != NULL;
    if (pull_writes_back)
        return false;

    return json_equal(json_get(pull, "source"), json_get(push, "sink")) &&
           json_equal(json_get(pull, "target"), json_get(push, "source"));
}

/* The first route of the collection `pull` that loads the table which `push` reads, or NULL. Both arguments are
 * settings, and the result is borrowed from `pull`. */
static json_t *find_route_read_by_push(const json_t *pull, const json_t *push)
{
    /* A push that reads a query, and not a table, can have no partner. */
    const char *qualified_name = json_text(push, "table");
    if (!qualified_name)
        return NULL;

    g_autofree char *schema = NULL;
    g_autofree char *table = NULL;
    if (!sql_split_table(qualified_name, &schema, &table))
        return NULL;
    if (!schema)
        schema = g_strdup("public");

    json_each (route, json_get(pull, "into"))
        if (json_text_is(route, "schema", schema) && json_text_is(route, "table", table))
            return route;
    return NULL;
}

/* Sets `member` of `about` to the field that has a row's id or version in the records that the pull reads. `name` is
 * the push's setting for its path in an answer, whose last step is taken for that field: "body.issue.number" gives
 * "number". The push's `lookup` reads such records too, and may say better. A header gives `default_field`, which may
 * be NULL. */
static void name_field(json_t *about, const char *member, const json_t *push, const char *name,
                       const char *default_field)
{
    const json_t *write_settings = json_get(push, "outlet");
    const char *path = json_text(json_get(write_settings, "lookup"), name) ?: json_text(write_settings, name);
    if (path && g_str_has_prefix(path, "header."))
        path = default_field;
    if (!path)
        return;

    const char *last_dot = strrchr(path, '.');
    json_object_set_new(about, member, json_string(last_dot ? last_dot + 1 : path));
}

/* Records in the settings of two collections that they are partners. `route` is the pull's route for their table. */
static void link_partners(const json_t *push_entry, const json_t *pull_entry, json_t *route)
{
    json_t *push = json_get(push_entry, "settings");
    json_t *about_push =
        json_pack("{sO sO}", "removes", json_get(push, "removes"), "collection", json_get(push_entry, "first_name"));
    name_field(about_push, "id_field", push, "remote_id", "id");
    name_field(about_push, "version_field", push, "remote_version", NULL);
    json_object_set_new(route, "twin", about_push);

    /* What the partners know of the other side is kept beside their table, so that it changes in one transaction with
     * the rows. So the push must stage its rows in that database, which is its source. */
    json_object_set(push, "target", json_get(push, "source"));

    g_autofree char *table = g_strdup_printf("%s.%s", json_text(route, "schema"), json_text(route, "table"));
    json_t *about_pull = json_pack("{sO ss}", "collection", json_get(pull_entry, "first_name"), "table", table);
    name_field(about_pull, "id_field", push, "remote_id", "id");
    json_object_set_new(push, "twin", about_pull);
}

bool two_way_link_partner(const json_t *collections, const json_t *entry, GError **error)
{
    const json_t *push = json_get(entry, "settings");
    bool writes_back = json_get(push, "sink") != NULL;
    if (!writes_back)
        return true;

    const json_t *write_settings = json_get(push, "outlet");
    const char *possible_partner = NULL;
    json_each_member (name, pull_entry, collections) {
        const json_t *pull = json_get(pull_entry, "settings");
        if (!runs_opposite_way(pull, push))
            continue;
        json_t *route = find_route_read_by_push(pull, push);
        if (!route)
            continue;

        if (is_same_resource(pull, write_settings)) {
            if (json_text_is(route, "mode", "history"))
                return fail_setting(error, "table",
                                    "is loaded by %s with mode: history, so it cannot be written back. Give that "
                                    "collection a second table, for the two-way sync",
                                    name);
            link_partners(entry, pull_entry, route);
            return true;
        }
        possible_partner = name;
    }

    /* If the two paths lead to the same rows after all, each round of the two runs would double those. */
    if (possible_partner && json_get(write_settings, "create") && !json_get(write_settings, "two_way"))
        return fail_setting(error, "into.two_way",
                            "is needed, since %s loads this table from another path of the same API. Set it to true "
                            "if that path gives the rows that this collection creates, and otherwise to false",
                            possible_partner);
    return true;
}
