/* Whether the source's rows may have changed without being written, because what defines their values has.
 *
 * The checkpoint keeps hashes of those definitions: `source`, `derivation`, `rewrite` and `labels`. */
#pragma once

#include "worker/connectors/postgres/relation.h"

/* Sets Plan.restarts, and gives a notice, unless the hashes prove that nothing of the kind has happened. Puts the new
 * hashes into the plan's accumulator.
 *
 * Unless changes are found `by_xmin`, appends to `attached` the ids of the partitions that have been attached since the
 * last run, and so may have old watermarks. One that was created in place began empty, and is not among them. */
bool definition_check(const Relation *relation, bool by_xmin, Plan *plan, json_t *attached, GError **error);
