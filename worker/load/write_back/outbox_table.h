/* Pieces of SQL by which statements find a collection's entries in tidemark_load.outbox. outbox.sql describes that
 * table. Each is newly allocated. */
#pragma once

#include "worker/load/staging/rows.h"

/* The installation and the collection that own the entries, with a comma between. */
char *outbox_table_collection_sql(const TableLoad *load);

/* A condition for the collection's entries that are in the `queue`, which the index outbox_queue serves. */
char *outbox_table_queue_sql(const TableLoad *load, const char *queue);

/* Such a condition for those that have the `state`. Of the `waiting` ones it finds those that this run is to send,
 * which are all once it has filled the outbox. Of the `sent` ones it finds those that a run has yet to settle. */
char *outbox_table_state_sql(const TableLoad *load, const char *state);

/* The highest number of a batch that may still be sent, or 0. */
char *outbox_table_last_batch_sql(const TableLoad *load);

/* The most rows that a batch has. */
char *outbox_table_batch_size_sql(const TableLoad *load);

/* The column `earlier_records` for the entry that replaces the entry `o`. */
char *outbox_table_earlier_records_sql(const TableLoad *load);

/* The names and the types of the rows' key, as jsonb_to_record() wants them. */
char *outbox_table_define_key(const Rows *rows);
