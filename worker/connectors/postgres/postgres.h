/* The `postgres` connector: reads a table, a view or a query by COPY, with all batches under one snapshot.
 *
 * A read passes through the files of this folder in this order:
 *
 *   plan.c         drives the planning, and writes down for the batches what it has found (context.h)
 *     relation.c     locks what is to be read, and describes its columns, key and storage
 *     changes.c      chooses the rows to read: by xmin (xmin_scan.c) or by watermark (watermark_scan.c), once
 *                    definition.c and history.c have shown that the checkpoint can be trusted
 *     split.c        cuts those rows into batches
 *   read.c         reads one batch
 *     snapshot.c     joins the plan's snapshot, and proves that the table is still as it was planned
 *     copy_out.c     passes COPY's rows to the runner
 *
 * write.c serves live writes. A run's rows reach a PostgreSQL target through worker/load/, and not through here. */
#pragma once

#include "worker/interface/connector.h"

extern const Connector POSTGRES_CONNECTOR;
