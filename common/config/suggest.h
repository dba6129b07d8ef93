/* The hint that follows an error about a name that is not known, such as a mistyped setting, column or method. */
#pragma once

#include <jansson.h>

/* Returns a newly allocated hint for `unknown`, given the array of texts `known`.
 *
 * If one of them is near enough to be what was meant, the hint is: Did you mean "NAME"? Near enough is at most two
 * edits away, or for a longer name at most half as many as it has bytes. Otherwise the hint is "Known here: " and a
 * list of the first 30. */
char *suggest_known_name(const char *unknown, const json_t *known);
