/* Finds out whether the source's rows may have changed without being written, because what defines their values has.
 *
 * Replacing a view, renaming an enum's label or swapping one table for another changes what a SELECT returns, and
 * leaves every xmin and watermark as it was. No filter would find those rows. So the checkpoint keeps hashes of the
 * definitions, under the keys `source`, `derivation`, `rewrite` and `labels`, and a run that finds other hashes reads
 * everything. */
#pragma once

#include "worker/connectors/postgres/checkpoint.h"
#include "worker/connectors/postgres/relation.h"

/* Sets Plan.ignores_checkpoint, and gives a notice, unless the hashes prove that no definition has changed since
 * `checkpoint`. Puts the new hashes into the plan's accumulator. Fails only if the database does.
 *
 * Unless changes are found `by_xmin`, appends to the array `attached` the oids, as text, of the partitions that have
 * been attached since the last run, and so may have old watermarks. A partition that was created in place began empty,
 * and is not among them. */
bool definition_check(const Relation *relation, const PostgresCheckpoint *checkpoint, bool by_xmin, Plan *plan,
                      json_t *attached, GError **error);
