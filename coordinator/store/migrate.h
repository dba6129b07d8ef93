/* Creates and upgrades schema tidemark from the files of migrations/, by means of common/db/migrate.h.
 *
 * The table tidemark.migration has the name and the checksum of each file that has run. A numbered file runs once, and
 * must never change afterwards. The files of functions/ hold each function's current text. Whenever any file is new or
 * has changed, all the functions are dropped and installed afresh.
 *
 * The schema's version is its last numbered file's number, and a program refuses only a schema of a newer version. So a
 * release that changes what a function does adds a numbered file too. */
#pragma once

#include "common/db/db.h"

/* Brings the schema up to date in a transaction of its own, and sets `*applied` to the number of files that it ran. Any
 * number of processes may do so at once. Fails with ERROR_PERMANENT if the schema is newer than this program, or was
 * made from numbered files that differ from this program's. */
bool migrate(Db *db, int *applied, GError **error);

/* Fails with ERROR_PERMANENT, naming both versions, if the schema is newer than this program. */
bool migrate_check_version(Db *db, GError **error);
