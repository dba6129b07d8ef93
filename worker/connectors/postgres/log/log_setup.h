/* Gets the source ready for a run that follows its log, and decides where that run starts. See log.h.
 *
 * The checkpoint's position is used only if the slot surely still has every change since. Otherwise the run begins a
 * new *era*: it reads all tables whole, and tells the user why. A gap is never passed over.
 *
 * Whenever a table is new to the publication, or an era begins, the run waits for the open writers twice:
 *
 *     make or alter the publication and the slot, wait, note the LSN, wait again, take the snapshot
 *
 * After the first wait, no transaction is left whose changes the log might lack, and all of those have committed before
 * the LSN. After the second, the snapshot sees every transaction that has committed before the LSN. */
#pragma once

#include "worker/connectors/postgres/log/log.h"
#include "worker/connectors/postgres/log/publication.h"

/* Returns the name of the collection's slot, which by default is its publication's too. Newly allocated. */
char *log_setup_name(const ConnectorContext *source);

/* Describes the collection's publication, which need not exist. */
Publication *log_setup_describe_publication(const ConnectorContext *source, Db *db, GError **error);

/* Call this before the run's snapshot is taken. `tables` are values of the setting `table`. Puts a LogPlan into the
 * plan's context, adds a notice for each table that is polled, and sets `*log`, which the caller frees. If no table can
 * be followed, it sets that to NULL, and leaves no slot at the source.
 *
 * Fails with a config error that says what to change if the server or the role does not allow it. */
bool log_setup_prepare(const ConnectorContext *source, const Names *tables, Plan *plan, Log **log, GError **error);

/* Lets the source forget its log up to a checkpoint that has been committed. It does nothing if that has no `log`. */
bool log_setup_confirm(Db *db, const json_t *checkpoint, GError **error);

/* Drops the slot `name`, and the publication of that name if Tidemark manages it. Neither need exist. */
bool log_setup_remove(Db *db, const char *name, GError **error);
