/* Reads one batch of the files connector, by handing each of its files to the file's format.
 *
 * A file that is much larger than a batch should be is not read here, if its format can split it. Each of its ranges
 * then becomes a new batch, so that several workers share the file. */
#pragma once

#include "worker/interface/connector.h"

/* The connector's `read` hook. batch_spec.h describes the batch's spec. The message of an error names the file that was
 * being read. */
bool files_reader_read_batch(ConnectorContext *source, Batch *batch, GError **error);
