/* A match: conditions on values, all of which must hold.
 *
 *   {PATH: VALUE}  {PATH: [VALUE, ...]}  {PATH: {present: true}}  {PATH: {contains: TEXT}}  {PATH: {above: NUMBER}}
 *
 * Values are compared as text. A null counts as absent. */
#pragma once

#include "common/config/path.h"

typedef struct {
    Path *path;
    enum { MATCH_ONE_OF, MATCH_PRESENT, MATCH_ABSENT, MATCH_CONTAINS, MATCH_ABOVE } test;
    json_t *texts; /* what it is compared with */
} Condition;

/* An array that owns its Conditions, and is empty if `given` is NULL. `roots` and `setting` are as for path_parse(). */
GPtrArray *match_parse(const json_t *given, unsigned roots, const char *setting, GError **error);

/* `text` is NULL for an array or an object. */
bool condition_holds(const Condition *condition, bool is_present, const char *text);
