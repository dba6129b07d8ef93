/* What the batches of a table set hand on to its publish. See worker/task/set/set.h for the whole flow.
 *
 * A set may have thousands of tables, each with a plan and an accumulator. These stay in the target, as rows of
 * tidemark_load.set_part, so that no process and no message has to hold them all. Like a staged row, a part is tagged
 * with its batch and its attempt, and counts only if that attempt has won. */
#pragma once

#include "common/config/set_table.h"
#include "worker/load/core/target_session.h"

/* What one attempt at one batch has done for one table. */
typedef struct {
    int64_t position; /* of the table in the set's plan */
    int64_t batch;
    int64_t attempt;

    /* Of the batch that has planned the table, and NULL in any other. */
    SetTable *table;
    json_t *run; /* the members in which the table's RunContext differs from the set's, its plan among them */

    /* Of a batch that has read rows of the table. */
    int64_t rows;
    Accumulator *accumulator; /* or NULL */

    json_t *failure; /* under `land: each`, why the table cannot land, from error_to_json(); or NULL */
} SetPart;

DECLARE_CODEC(SetPart, set_part, SET_PART_CODEC)

/* Each function takes the session of the set. */

/* Stores `parts`, an array of encoded SetParts, and waits until they and all that the session has staged are on disk.
 */
bool set_parts_store(const TargetSession *session, const json_t *parts, GError **error);

/* Returns the part that an attempt has left by planning the table at `position`. Fails with ERROR_STALE_PLAN if it is
 * gone. */
SetPart *set_parts_find_plan(const TargetSession *session, int64_t position, int64_t attempt, GError **error);

/* Returns a new array with the position of each table that has a part, in rising order. Fails with ERROR_STALE_PLAN
 * unless the winning attempts of TargetSession.outcome still have all the parts that they stored. */
json_t *set_parts_list_positions(const TargetSession *session, GError **error);

/* Adds to `parts` the SetParts that any attempt has stored for a table. Free them with codec_free_list(). */
bool set_parts_read(const TargetSession *session, int64_t position, GPtrArray *parts, GError **error);

/* Removes the parts that earlier tasks have stored, other than those under the staging name `keep`. */
bool set_parts_remove_older(const TargetSession *session, const char *keep, GError **error);
