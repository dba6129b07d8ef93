/* Checks the settings that make a collection a table set, or that only a set may have. Only entry.c uses this. */
#pragma once

#include "common/config/setting.h"

/* `given` is a collection as the file has it, `merged` is that over the section `defaults`, and `tables` describe its
 * settings. A set is given the table "*" in `merged`, so that its connector checks it as it would one of its tables. */
bool set_settings_check(const json_t *given, json_t *merged, const Setting *const *tables, GError **error);

/* Completes the parsed `settings`. A collection that is no set loses those settings of a set that `defaults` gave it.
 * The route of a set notes whether `merged` has named its schema. */
void set_settings_finish(json_t *settings, const json_t *merged);

/* Returns a new copy of a set's unparsed `settings`, as they are for any table that the override `glob` matches. So
 * each earlier one of `overrides` that matches all such tables is applied too. */
json_t *set_settings_with_override(const json_t *settings, const json_t *overrides, const char *glob);
