/* Follows a source's fields through a route's transforms, to tell which of them make the table's key. */
#pragma once

#include "worker/load/core/target_session.h"

/* The table's column that is the source's `field` as it is, or NULL if there is none. Newly allocated. */
char *route_follow_field(const TableLoad *load, const char *field);
/* The key of the route in hand, as a new array of its table's columns or of the source's fields. */
json_t *route_key_find(const TableLoad *load);
