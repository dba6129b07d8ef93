/* What a type that users define is made of, so that two databases' types of one name can be told apart.
 * A domain over numeric(12,2) would round, with no error, what one over numeric(12,4) holds. */
#pragma once

#include "common/db/db.h"

/* Given [{types}], returns {type: signature} for each of those types that is named with its schema, and that
 * this session can use. */
json_t *signature_find_all(Db *db, const json_t *columns, GError **error);
