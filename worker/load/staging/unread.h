/* The list of the source's rows that a run's batches did not read, because they have not changed.
 *
 * A mirror needs the list to tell which rows have been deleted: those that are neither read nor listed. See
 * worker/load/mirror/mirror.h. The plan's `unread_detail` says whether there is a list. A read of the log knows the
 * deleted rows, and lists those here instead.
 *
 * The list is a table beside staging, with only the columns that identify a row, or a hash of them. Unlike staging it
 * is unlogged, and does not tell a losing attempt's rows from a winner's. Whoever uses it checks it against the count
 * that the batches reported, and the run is planned again if the list is too short or too long. */
#pragma once

#include "worker/interface/connector.h"
#include "worker/load/staging/list_writer.h"

/* The one column of a list with UNREAD_HASHED. */
#define UNREAD_HASH "_tidemark_hash"

/* Returns the list's name, ready for use in SQL. Newly allocated. */
char *unread_table(const TargetSession *session);

/* Returns the statement that creates the list, or "" if the plan asks for none. Staging must exist when it is run,
 * since the list takes its types from there. Newly allocated. */
char *unread_spell_creation(const TargetSession *session);

/* Returns a writer for rows that have the list's columns, in the format of the plan's first stream. */
ListWriter *unread_writer_new(const TargetSession *session);
