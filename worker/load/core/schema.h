/* Creates and upgrades schema tidemark_load, where Tidemark keeps what must change together with a target's rows.
 *
 * The files of migrations/target/ are built in, and common/db/migrate.h runs them. Numbered files run once each, in
 * order, and the table tidemark_load.version has the number of the last. The files of functions/ hold each function's
 * current text, and are installed only after a numbered file has run. So a release that changes what a function does
 * adds a numbered file too. */
#pragma once

#include "common/db/db.h"

/* Brings the schema up to date in a transaction of its own. Any number of processes may do so at once. Fails with
 * ERROR_PERMANENT, naming both versions, if the schema is newer than this program. */
bool schema_migrate(Db *db, GError **error);

/* Works as schema_migrate() does, but in the caller's transaction, so that a preview can roll back and leave the target
 * as it found it. */
bool schema_migrate_in_transaction(Db *db, GError **error);

/* Sets `*exists` to whether the target has the schema, in any version. */
bool schema_exists(Db *db, bool *exists, GError **error);
