/* Turns the names and globs on a command line into the names of collections.
 *
 * `patterns` is a JSON array of names or globs. If it is empty or NULL, every collection matches. Each function returns
 * a new JSON array of names. Those that take an error return NULL, with ERROR_CONFIG, if a pattern matches nothing.
 *
 * A backfill is a collection that its feed runs at the right moment. So where collections are selected in order to run
 * them, a glob passes over backfills, and only a backfill's exact name selects it.
 *
 * A table set stands for its tables, so a table is left out if its set is selected too. */
#pragma once

#include "cli/invocation.h"

/* Selects among the collections that the coordinator has stored, backfills included. Also fails if the call does. */
json_t *selection_of_stored(Invocation *invocation, const json_t *patterns, GError **error);

/* Does as selection_of_stored(), but keeps every table that matches, even beside its set. */
json_t *selection_of_stored_with_tables(Invocation *invocation, const json_t *patterns, GError **error);

/* Does as selection_of_stored(), among the `collections` that collection.list has returned. */
json_t *selection_among(const json_t *stored, const json_t *patterns, GError **error);

/* Does as selection_of_stored(), for a single name or glob. */
json_t *selection_of_stored_matching(Invocation *invocation, const char *pattern, GError **error);

/* Selects stored collections in order to run them. Also fails if the call to the coordinator does. */
json_t *selection_of_stored_to_run(Invocation *invocation, const json_t *patterns, GError **error);

/* Selects collections of the file in order to run them. `config` is from invocation_load_file(). */
json_t *selection_of_file(const json_t *config, const json_t *patterns, GError **error);

/* Selects the collections of the file that --reload names. Without that option, it selects none. */
json_t *selection_to_reload(const Invocation *invocation, const json_t *config, GError **error);

/* Returns `names` without the collections that the others lead to, by `then` or `wait_for`. Such a follower is started
 * when those that it follows have succeeded. */
json_t *selection_without_followers(const json_t *config, const json_t *names);
