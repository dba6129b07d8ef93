/* Adds, renames and empties the columns of the user's table, so that it fits a run's rows. No column is dropped.
 *
 * ALTER TABLE locks readers out until its transaction ends. Adding or renaming a column takes no time, so it is done
 * in a short transaction of its own, by a detour, and readers do not wait for the rows. retype.h changes types. */
#pragma once

#include "worker/load/table/policy.h"

/* Adds and renames columns, drops each NOT NULL and index that the source has lost, and sets Table.added. Takes
 * DETOUR_ALTER instead, with Table.may_alter_apart. Fails if a new field would overwrite a column of the user's own. */
bool alter_fit_columns(Table *table, GPtrArray *incoming, GError **error);

/* Sets to NULL the columns that hold the source's values, but that the settings now leave out, or that a tenant
 * no longer has. */
bool alter_clear_abandoned(Table *table, const Rows *rows, const Policy *policy, GError **error);

/* Adds the column TABLE_DELETED_AT, if the route marks rows and the table lacks it. */
bool alter_ensure_deleted_at(Table *table, GError **error);
