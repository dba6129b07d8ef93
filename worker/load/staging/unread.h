/* The list of the rows that a run's batches did not read, because they have not changed. See mirror.h.
 *
 * It is a table beside staging, with only the columns that identify a row. Unlike staging it is unlogged, and does not
 * tell a losing attempt's rows from a winner's. Whoever uses it checks it against the count that the batches reported,
 * and the run is planned again if the list is short or long. */
#pragma once

#include "worker/interface/connector.h"
#include "worker/load/core/target_session.h"

/* The one column of a list with UNREAD_HASHED. */
#define UNREAD_HASH "_tidemark_hash"

/* The list's quoted name. Newly allocated. */
char *unread_table(const TargetSession *session);

/* Makes the list, if the plan asks for one. Staging must exist. */
bool unread_create(const TargetSession *session, GError **error);

/* Copies one attempt's rows into the list. No other COPY may be open in the load's session between the first row and
 * unread_writer_commit(), which does nothing if there has been no row since it was last called. */
typedef struct UnreadWriter UnreadWriter;
UnreadWriter *unread_writer_new(const TargetSession *session);
bool unread_writer_add(UnreadWriter *writer, const Row *row, GError **error);
bool unread_writer_commit(UnreadWriter *writer, GError **error);
void unread_writer_free(UnreadWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UnreadWriter, unread_writer_free)
