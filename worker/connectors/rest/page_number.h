/* Recognises a page number or an offset that an API presents as an opaque token or as a link.
 *
 * A true cursor names a record, and stays right whatever happens to the records before it. Many tokens only look like
 * one, and hold a count. Pages that are found by counting can shift, and must be checked; see page_shift.h.
 *
 * A token is taken for a count if it has a number in it that fits the listing so far. After 2 pages with 20 records,
 * that is an offset from 19 to 21, or the page number 2 or 3, since APIs count from 0 or from 1:
 *
 *   3                              counted: the next page's number
 *   o:20                           counted: the offset
 *   YXJyYXljb25uZWN0aW9uOjE5       counted: base64 for "arrayconnection:19", as Relay makes it
 *   /items?page[offset]=500        counted: the parameter's name says so, whatever its value
 *   cus_9a20fk                     a cursor: its "20" is no word of its own
 *
 * A wrong "counted" only costs requests, whereas a wrong "cursor" may lose rows. So any doubt means "counted". */
#pragma once

#include "worker/connectors/rest/page_location.h"

/* Whether the token or the address in `next` seems to hold a count. `previous_url` is the address of the page that gave
 * it. Only those parts of an address that differ from `previous_url` are looked at. */
bool page_number_is_hidden_in(const PageLocation *next, const char *previous_url);
