/* Parses the conditions that `tidemark query` takes with --where, into the form that the `query` methods take. */
#pragma once

#include "common/base/error.h"

/* Returns one condition as a new object:
 *
 *     total >= 100       {"field": "total", "op": ">=", "value": "100"}
 *     paid_at is null    {"field": "paid_at", "op": "is null"}
 *
 * The value is all the text after the operator and at most one space, so it needs no quotes and may be empty. `==` and
 * `<>` are taken for `=` and `!=`. Fails with ERROR_CONFIG if `text` has neither form. */
json_t *where_parse(const char *text, GError **error);
