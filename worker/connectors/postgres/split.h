/* Cutting a read into batches of about equal size.
 *
 * A table is cut by where its rows lie on disk, which is even for any key or none, and lets each batch
 * read only its own pages. A view or a query is
 * cut by its key if that is stored, and is else one batch.
 * The ranges are half-open and the outer two unbounded, so the sample decides only how even the
 * batches are, and never which rows are read. */
#pragma once

#include "worker/connectors/postgres/relation.h"

/* Fills in the plan's batches, each as {where: SQL}. The context must have its `filter`. */
bool split_plan(const Relation *relation, Plan *plan, GError **error);
