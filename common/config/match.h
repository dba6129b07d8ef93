/* A match: conditions on the values in a response or a record, all of which must hold.
 *
 * Settings such as `into.deleted` and a response rule's `match` are written as a map from paths (path.h) to tests:
 *
 *   PATH: VALUE               the value is this one
 *   PATH: [VALUE, ...]        the value is one of these
 *   PATH: {present: true}     there is a value; with false, or as PATH: null, there is none
 *   PATH: {contains: TEXT}    the value has this text in it
 *   PATH: {above: NUMBER}     the value is a greater number
 *
 * Values are compared as text, so 1 matches "1". A null in the data counts as no value.
 *
 * This module parses a match, and tests a value that the caller has found. For rows in a target, the same conditions
 * are turned into SQL instead. */
#pragma once

#include "common/config/path.h"

typedef enum { MATCH_ONE_OF, MATCH_PRESENT, MATCH_ABSENT, MATCH_CONTAINS, MATCH_ABOVE } MatchTest;

typedef struct {
    Path *path;
    MatchTest test;
    /* An array of what the value is compared with: one or more texts for MATCH_ONE_OF, one for MATCH_CONTAINS and
     * MATCH_ABOVE, and none for the other tests. */
    json_t *texts;
} Condition;

/* Returns a new array that owns its Conditions, and is empty if `given` is NULL. `roots` is the set of roots that the
 * paths may have, as for path_parse(). Fails with a config error about `setting`, or about one of the paths in it. */
GPtrArray *match_parse(const json_t *given, unsigned roots, const char *setting, GError **error);

/* Whether `condition` holds for what the caller has found at its path. `is_present` says whether that was any value but
 * null. `text` is the value as text, or NULL if it is absent, an array or an object. */
bool match_condition_holds(const Condition *condition, bool is_present, const char *text);
