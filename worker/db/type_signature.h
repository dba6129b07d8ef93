/* Tells apart two databases' user-defined types that have the same name.
 *
 * A source and a target may each have a domain public.amount, one over numeric(12,4) and the other over numeric(12,2).
 * The target would then round the source's values, with no error. A type's signature is a text that says what built-in
 * types it is made of. Staging uses the target's type only if it has the same signature as the source's. */
#pragma once

#include "common/db/db.h"

/* Returns {type: signature} for the types of `columns`, which is an array of objects that each have a list `types`.
 * Only types that are named with their schema, and that this session can use, are in the result. The caller releases
 * it. Fails only if the database does. */
json_t *type_signature_find_all(Db *db, const json_t *columns, GError **error);
