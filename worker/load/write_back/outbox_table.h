/* Pieces of SQL by which statements find a collection's entries in tidemark_load.outbox. outbox.sql describes that
 * table. Each is newly allocated. */
#pragma once

#include "worker/load/staging/rows.h"

/* The installation and the collection that own the entries, with a comma between. */
char *outbox_table_collection_sql(const TableLoad *load);

/* A condition for the collection's entries that have the `state`, which the index outbox_open serves. Of those that are
 * `sent`, it finds only the ones that still belong to a run. */
char *outbox_table_state_sql(const TableLoad *load, const char *state);

/* The highest number of a batch that may still be sent, or 0. */
char *outbox_table_last_batch_sql(const TableLoad *load);

/* The most rows that a batch has. */
char *outbox_table_batch_size_sql(const TableLoad *load);

/* The column `earlier_records` for the entry that replaces the entry `o`. */
char *outbox_table_earlier_records_sql(const TableLoad *load);

/* The names and the types of the rows' key, as jsonb_to_record() wants them. */
char *outbox_table_define_key(const Rows *rows);
