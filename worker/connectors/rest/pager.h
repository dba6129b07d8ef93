/* From one page to the next, until the API itself says that there are no more.
 *
 * Its state is a JSON object, so that another batch can go on from it. `at` in it is the position to read next. Beside
 * what page.h says, a position has
 *
 *   number    of the pages before it
 *   before    the records on those
 *   counted   it is found by counting from the start, so rows that come or go before it shift it
 *   overlaps  it begins with the last record of the page before */
#pragma once

#include "worker/connectors/rest/page.h"

extern const Setting PAGE_SETTINGS[];

/* Checks a collection's `page`. */
bool pager_check(const json_t *collection, GError **error);

/* Takes in the page at `at`, and moves that on, or after the last page removes it. */
bool pager_advance(const json_t *collection, json_t *state, const Page *page, GError **error);

/* Goes back to a position that was read before. */
void pager_return(json_t *state, json_t *position);
