/* Which page of a listing to ask for, and how far into the listing it is.
 *
 * The pager makes a location from each page for the next, and page_reader.h turns it into a request. */
#pragma once

#include "common/base/json.h"

typedef struct {
    /* A location has one of these two. That of a listing's first page may have neither. */
    json_t *value; /* of ${page}: a token, a page number or an offset */
    char *url;     /* the page's whole address, as the API gave it */

    int64_t pages_before;   /* 0 for the first page */
    int64_t records_before; /* on those pages */

    /* The API finds this page by counting from the start of the listing, so a record that is added or removed before
     * the page shifts it. Such a page is checked against the one before; see page_shift.h. */
    bool is_counted;

    /* The page is asked to begin with the last record of the page before, for the sake of that check. */
    bool overlaps;
} PageLocation;

/* Returns the location of a first page, with neither a value nor an address. */
PageLocation *page_location_new(void);
PageLocation *page_location_copy(const PageLocation *location);
void page_location_free(PageLocation *location);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PageLocation, page_location_free)

/* The form that is stored in a batch's spec: {page or url, number, before, counted, overlaps}. Both return something
 * new, which the caller frees. */
json_t *page_location_to_json(const PageLocation *location);
PageLocation *page_location_from_json(const json_t *json);
