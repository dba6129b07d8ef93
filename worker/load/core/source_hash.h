/* Tells one source from another in the target, which may be shared by installations that name their sources alike. */
#pragma once

#include "worker/load/core/target_session.h"

/* Returns a hash of the address of the load's source. Passwords are left out, so that they can be rotated, and cannot
 * be guessed from the hash. Newly allocated. */
char *source_hash_compute(const TableLoad *load);
