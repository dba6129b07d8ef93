/* Creates and upgrades schema tidemark_load, where Tidemark keeps what must change together with a target's rows.
 *
 * The files of migrations/target/ are built in. Numbered ones run once each, in order, and tidemark_load.version has
 * the number of the last. Those in functions/ hold each function's current text, and are installed after any numbered
 * file has run. So a release that changes a function adds a numbered file too. */
#pragma once

#include "common/db/db.h"

/* Brings the schema up to date in a transaction of its own. Any number of processes may do so at once. Fails, naming
 * both versions, if the schema is newer than this program. */
bool schema_migrate(Db *db, GError **error);

/* As schema_migrate(), but in the caller's transaction, so that a preview can leave the target as it found it. */
bool schema_migrate_in_transaction(Db *db, GError **error);

/* Sets `*exists` if the target has the schema, in any version. */
bool schema_exists(Db *db, bool *exists, GError **error);
