/* How long a server that throttles us wants us to wait. Servers say that in many ways, and none says which it uses. */
#pragma once

#include <stdint.h>

/* Reads the value of a Retry-After header, or whatever a response rule's `until` points at, as a wait in milliseconds.
 * Returns 0 for a time that has passed, and -1 if `text` is none of these:
 *
 *   30, 1.5                          seconds from now: any number up to 10^9
 *   1800000030                       a Unix time in seconds: a number up to 10^12
 *   1800000030000                    a Unix time in milliseconds: any greater number
 *   2027-01-15T08:00:30Z             a time in ISO 8601
 *   Fri, 15 Jan 2027 08:00:30 GMT    a time as HTTP writes it
 *
 * A time is measured from `server_date`, the response's Date header, so that it does not matter if our clock differs
 * from the server's. Our own clock is used if `server_date` is NULL or malformed. */
int64_t retry_after_parse_ms(const char *text, const char *server_date);
