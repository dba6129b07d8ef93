#include "cli/selection.h"

#include "common/config/config.h"

/* Returns a new array with an object for each stored collection, as collection.list describes it. */
static json_t *list_stored(Invocation *invocation, GError **error)
{
    json_auto_t *listed = invocation_call(invocation, "collection.list", json_object(), error);
    if (!listed)
        return NULL;
    return json_incref(json_get(listed, "collections"));
}

/* Selects among the names `candidates`, and leaves out each table whose set is selected too. `stored` describes them.
 */
static json_t *select_without_doubling(const json_t *stored, const json_t *candidates, const json_t *patterns,
                                       GError **error)
{
    json_auto_t *matched = config_select(candidates, patterns, error);
    if (!matched)
        return NULL;

    json_auto_t *set_of_table = json_object();
    json_each (collection, stored)
        if (json_get(collection, "table_set"))
            json_object_set(set_of_table, json_text(collection, "collection"), json_get(collection, "table_set"));

    json_t *selected = json_array();
    json_each (name, matched) {
        const char *set = json_text(set_of_table, json_string_value(name));
        if (!set || !json_has_text(matched, set))
            json_array_append(selected, name);
    }
    return selected;
}

static json_t *list_names(const json_t *stored)
{
    json_t *names = json_array();
    json_each (collection, stored)
        json_array_append(names, json_get(collection, "collection"));
    return names;
}

json_t *selection_among(const json_t *stored, const json_t *patterns, GError **error)
{
    json_auto_t *candidates = list_names(stored);
    return select_without_doubling(stored, candidates, patterns, error);
}

json_t *selection_of_stored(Invocation *invocation, const json_t *patterns, GError **error)
{
    json_auto_t *stored = list_stored(invocation, error);
    if (!stored)
        return NULL;
    return selection_among(stored, patterns, error);
}

json_t *selection_of_stored_with_tables(Invocation *invocation, const json_t *patterns, GError **error)
{
    json_auto_t *stored = list_stored(invocation, error);
    if (!stored)
        return NULL;

    json_auto_t *candidates = list_names(stored);
    return config_select(candidates, patterns, error);
}

json_t *selection_of_stored_matching(Invocation *invocation, const char *pattern, GError **error)
{
    json_auto_t *patterns = json_pack("[s]", pattern);
    return selection_of_stored(invocation, patterns, error);
}

/* Whether `patterns` may select the collection `name` for a run. A backfill must be named exactly, since otherwise its
 * feed runs it. `collection` is any object that has the collection's `backfill_of`. */
static bool may_select_to_run(const char *name, const json_t *collection, const json_t *patterns)
{
    bool is_backfill = json_get(collection, "backfill_of") != NULL;
    return !is_backfill || json_has_text(patterns, name);
}

json_t *selection_of_stored_to_run(Invocation *invocation, const json_t *patterns, GError **error)
{
    json_auto_t *stored = list_stored(invocation, error);
    if (!stored)
        return NULL;

    json_auto_t *candidates = json_array();
    json_each (collection, stored) {
        const char *name = json_text(collection, "collection");
        if (may_select_to_run(name, collection, patterns))
            json_array_append_new(candidates, json_string(name));
    }

    return select_without_doubling(stored, candidates, patterns, error);
}

json_t *selection_of_file(const json_t *config, const json_t *patterns, GError **error)
{
    json_auto_t *candidates = json_array();
    json_each_member (name, collection, json_get(config, "collections"))
        if (may_select_to_run(name, json_get(collection, "settings"), patterns))
            json_array_append_new(candidates, json_string(name));

    return config_select(candidates, patterns, error);
}

json_t *selection_to_reload(const Invocation *invocation, const json_t *config, GError **error)
{
    const json_t *patterns = json_get(invocation->options, "reload");
    if (!patterns)
        return json_array();
    return selection_of_file(config, patterns, error);
}

/* Returns a new list of the collections that a sync of `names` starts by `then` or `wait_for`, directly or not. */
static json_t *list_followers(const json_t *collections, const json_t *names)
{
    json_t *followers = json_array();
    json_auto_t *running = json_copy((json_t *)names);
    for (size_t known = 0; known < json_array_size(running);) {
        known = json_array_size(running);
        json_each_member (name, collection, collections) {
            const json_t *settings = json_get(collection, "settings");
            const json_t *awaited = json_get(settings, "wait_for");
            if (json_array_size(awaited) > 0 && json_has_all_texts(running, awaited))
                json_add_text(followers, name);

            if (json_has_text(running, name))
                json_each (follower, json_get(settings, "then"))
                    json_add_text(followers, json_string_value(follower));
        }

        json_each (follower, followers)
            json_add_text(running, json_string_value(follower));
    }
    return followers;
}

json_t *selection_without_followers(const json_t *config, const json_t *names)
{
    json_auto_t *followers = list_followers(json_get(config, "collections"), names);
    json_t *remaining = json_array();
    json_each (name, names)
        if (!json_has_text(followers, json_string_value(name)))
            json_array_append(remaining, name);
    return remaining;
}
