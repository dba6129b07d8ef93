/* Creates and upgrades schema tidemark from the files of migrations/, which are built in.
 *
 * Numbered files run once each, in order, and their checksums are kept. The files of functions/ hold
 * each function's current text, and are installed afresh whenever any of them differs. It all happens
 * in one transaction under a lock, so any number of processes may migrate at once.
 *
 * The schema's version is its last file's number, so a release that changes a function adds a file too. */
#pragma once

#include "common/db/db.h"

/* Sets `*applied` to the number of files that it ran. */
bool migrate(Db *db, int *applied, GError **error);

/* Fails, naming both versions, if the schema is newer than this program. */
bool migrate_check_version(Db *db, GError **error);
