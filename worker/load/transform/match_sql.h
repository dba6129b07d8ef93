/* Turns a match, such as `into.match` or `into.deleted`, into a SQL condition on the source's rows in staging.
 *
 * common/config/match.h says what a match means. For JSON records, {type: [a, b], owner.id: {present: true}} becomes:
 *
 *     (((_tidemark_record #>> ARRAY['type']::text[]) IN ('a', 'b')
 *       AND (_tidemark_record #>> ARRAY['owner', 'id']::text[]) IS NOT NULL) IS TRUE)
 *
 * For a source with columns of its own, the first step of a path names a column, and any others lead into its JSON. */
#pragma once

#include "worker/load/staging/rows.h"

typedef struct {
    const json_t *match;     /* may be NULL, which is a match with no conditions */
    const char *setting;     /* that gave the match, for messages */
    bool value_if_empty;     /* the answer for every row, if the match has no conditions */
    bool empty_text_is_null; /* a field that is "" counts as absent */

    /* SQL that is true for a JSON record of which only some fields are known, or NULL. Such a record meets every
     * condition on a field that it lacks. */
    const char *is_partial;
} MatchSql;

/* Returns SQL that is true or false, and never NULL, for a row of `rows`, which must still have the source's columns.
 * Newly allocated. Fails with a config error if the match is malformed, or names a column that the source lacks. */
char *match_sql_condition(const Rows *rows, const MatchSql *request, GError **error);

/* Returns the steps of a Path as a text array for the operators #> and #>>. Newly allocated. */
char *match_sql_steps(char *const *steps);
