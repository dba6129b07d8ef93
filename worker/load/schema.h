/* Schema tidemark_load: what Tidemark keeps in a target, so that it changes with the rows. */
#pragma once

#include "common/db.h"

/* Creates it, if need be. */
bool schema_ensure(Db *db, GError **error);
bool schema_exists(Db *db, bool *exists, GError **error);
