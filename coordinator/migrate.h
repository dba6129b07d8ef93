/* Creates and upgrades schema tidemark from the files of migrations/, which are built in.
 *
 * Numbered files run once each, in order, and their checksums are kept. The files of functions/ hold
 * each function's current text, and are installed afresh whenever any of them differs. It all happens
 * in one transaction under a lock, so any number of processes may migrate at once. */
#pragma once

#include "common/db.h"

/* Sets `*applied` to the number of files that it ran. */
bool migrate(Db *db, int *applied, GError **error);
