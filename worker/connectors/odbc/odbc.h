/* The `odbc` connector: reads and writes a table or a query in any database that has a driver for unixODBC.
 *
 * ODBC promises little, so the connector uses the database's own SQL for MySQL, MariaDB, SQLite and PostgreSQL
 * (dialect.h), and standard SQL for the rest. A read passes through the files of this folder in this order:
 *
 *   plan.c           drives the planning, and writes down for the batches what it has found (context.h)
 *     catalog.c        describes the table or the query: its columns, its key and its identity
 *     window.c         chooses the rows to read, by their watermark
 *     digest.c         prepares the proof that no row has been committed behind the watermark
 *     pushdown.c       adds what the database can do of a live query
 *     paging.c         chooses how to cut the rows into statements or batches
 *   read.c           reads one batch
 *     pages.c          runs its statements, one for each page
 *     row_reader.c     turns each row into a line for COPY, and checks its values (value.h)
 *
 * set.c gives the tables of a set, which discover.c lists, one session and one snapshot. write.c writes rows.
 * All of these reach the driver through session.h. */
#pragma once

#include "worker/interface/connector.h"

extern const Connector ODBC_CONNECTOR;
