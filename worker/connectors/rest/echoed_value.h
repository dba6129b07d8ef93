/* Tells whether a value that an API shows is one that we sent it.
 *
 * An API seldom repeats a value letter for letter. It may spell 0.10 as 0.1 or as "0.10", move a time to another zone,
 * or put the members of an object in another order. */
#pragma once

#include <stdbool.h>

/* Whether the JSON texts `sent` and `shown` stand for one value. Either may be NULL, which is equal to nothing. */
bool echoed_value_is_same(const char *sent, const char *shown);

/* Whether the JSON object `shown` has each member of the object `sent`, with the same value. It may have more, and may
 * lack those that are null. */
bool echoed_value_has_fields(const char *sent, const char *shown);
