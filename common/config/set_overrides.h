/* The setting `overrides` of a table set, which changes settings for the tables that a glob matches.
 *
 * Only a worker that has listed the tables knows which overrides meet in one of them, and it has no means of parsing
 * settings. So each override is checked beforehand, as a whole collection, and kept as a *patch*: the parsed values of
 * just the settings that it gives, with null for one that it removes. A table's settings are the set's, with the
 * patches that match applied in the order of the file.
 *
 * A patch has the shape that the file has. Its `into` is one map, and not a list of routes with stages.
 *
 * The settings that give a checkpoint its meaning are patched in the same way, apart from the others. So the parsed
 * setting is:
 *
 *     {identity: the set's, patches: {glob: {settings: a patch, identity: a patch}}} */
#pragma once

#include "common/base/codec.h"
#include "common/config/setting.h"

/* Fails unless `given`, which is the override `glob` as the file has it, has only settings that may differ between
 * tables. */
bool set_overrides_check(const char *glob, const json_t *given, GError **error);

/* Returns a new parsed `overrides`, with no patch yet, for the parsed settings `set`. `tables` describe those. */
json_t *set_overrides_new(const Setting *const *tables, const json_t *set);

/* Adds the patch for the override `given`. `parsed` are the set's settings as they would be with that override. */
void set_overrides_add(json_t *overrides, const char *glob, const json_t *given, const Setting *const *tables,
                       const json_t *parsed);

/* The functions below take the parsed settings of a set, which need not have `overrides`. */

/* Returns a new list of the overrides' globs, in the order of the file. */
Names *set_overrides_list_globs(const json_t *set);

/* Returns a new list of the names that `setting` has in the set or in any override: the texts of a list, or the keys of
 * a map. */
Names *set_overrides_collect(const json_t *set, const char *setting);

/* Returns a new copy of the set's settings, without `overrides`, but with those of these `globs` applied. */
json_t *set_overrides_apply(const json_t *set, const Names *globs);

/* Whether any of the overrides with these `globs` gives the member `setting` of `into`. */
bool set_overrides_give_into(const json_t *set, const Names *globs, const char *setting);

/* Returns a newly allocated hash of a table's identity under the overrides with these `globs`, or NULL if they leave
 * it as the set's. */
char *set_overrides_hash_identity(const json_t *set, const Names *globs);

/* Whether a collection asks for its source's log, for itself or in any override. It need not be a table set. */
bool set_overrides_may_follow_log(const json_t *settings);
