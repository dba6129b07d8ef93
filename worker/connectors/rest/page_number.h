/* Telling a page's number or an offset from a cursor, where an API presents either as a token or an address. */
#pragma once

#include "common/base/json.h"

/* Whether a position, as in pager.h, was found by counting. `address` is that of the page which gave it. A wrong yes
 * costs requests, and a wrong no may cost rows. */
bool position_looks_counted(const json_t *position, const char *address);
