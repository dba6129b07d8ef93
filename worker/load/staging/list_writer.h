/* Copies one attempt's rows into a list that stands beside staging; see unread.h and state_list.h. */
#pragma once

#include "worker/interface/row.h"
#include "worker/load/core/target_session.h"

typedef struct ListWriter ListWriter;

/* Borrows the session and `activity`, which says in an error what was being done. Takes over `table`, which is quoted.
 * `field_count` is needed only for the binary format. */
ListWriter *list_writer_new(const TargetSession *session, char *table, RowFormat format, size_t field_count,
                            const char *activity);
void list_writer_free(ListWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ListWriter, list_writer_free)

/* Adds a row, which has the list's columns. The first row opens a COPY, so the session can do nothing else until
 * list_writer_commit(). Fails with ERROR_STALE_PLAN if staging is gone. */
bool list_writer_add(ListWriter *writer, const Row *row, GError **error);

/* Ends the COPY. Does nothing if no row has been added since it was last called. */
bool list_writer_commit(ListWriter *writer, GError **error);
