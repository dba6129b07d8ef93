/* Plans a run of the files connector: which files it reads, in what order, and in which batches.
 *
 * A run reads each selected file that is whole, and whose identity is not the one in its position. A complete read
 * takes every file that is whole.
 *
 * The order matters, because of two rows with one key the later wins. Files are ordered by when their name was first
 * read, and files that arrived together by name. Suppose that z.csv was read on Monday and a.csv on Tuesday, and that
 * both have key 1. The table has the row of a.csv. A complete read in order of name would bring back the row of z.csv,
 * but in order of arrival it gives what the earlier runs gave. */
#pragma once

#include "worker/interface/connector.h"

/* The connector's `batches` hook. batch_spec.h describes the specs. It may sleep for as long as the setting `settle`.
 * Fails if the store or the target cannot be read, and with a config error for a run with --from or --to. */
bool files_plan_batches(ConnectorContext *source, Plan *plan, GError **error);
