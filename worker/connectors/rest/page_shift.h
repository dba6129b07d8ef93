/* Noticing that counted pages have shifted.
 *
 * When a row leaves the part of a listing that has been read, all the rest moves up by one, and the row at the top
 * of the next page slips onto a page that is behind us. So each counted page must be shown to join the one before:
 * an offset by asking for one record of overlap, and a page's number by fetching the page before once more.
 *
 * A trail is the last few positions that were read, with digests of their records. It is a JSON object, so that
 * another batch can go on from it. */
#pragma once

#include "worker/connectors/rest/page.h"

typedef enum {
    JOIN_EXACT,    /* the page begins where the last one ended */
    JOIN_OVERLAPS, /* it begins among records that were read, so some come twice */
    JOIN_BROKEN,   /* there may be a gap */
} Join;

/* How the page at `position` joins the trail. May fetch a page. */
bool trail_check(const json_t *trail, Pages *pages, const json_t *position, const Page *page, Join *join,
                 GError **error);

void trail_extend(json_t *trail, json_t *position, const Page *page);

/* Takes the last position off, and returns it; NULL if there would be nothing left to check that against. */
json_t *trail_step_back(json_t *trail);
