/* Fetches the pages of one listing.
 *
 * The reader builds the request for a page's location, and streams the response. Each record gets its added fields and
 * goes straight to the batch. What the response says about the rest of the listing is kept in a Page, for the pager. */
#pragma once

#include "worker/connectors/rest/listing_spec.h"
#include "worker/connectors/rest/page.h"
#include "worker/connectors/rest/page_location.h"
#include "worker/connectors/rest/settings.h"

/* Checks the paths in a collection's `records`, `page` and `resume`. A failure is a config error about a setting. */
bool page_reader_check(const RestSettings *settings, GError **error);

typedef struct PageReader PageReader;

/* Makes a reader for the listing that `spec` describes, whose records go to `batch`. It borrows the first four
 * arguments, and the settings must have been checked.
 *
 * `item_fields` is from items_open_fields(). `resume` is the spec's `resume` in clear, or NULL if it has none. */
PageReader *page_reader_new(const RestSettings *settings, const ListingSpec *spec, Api *api, Batch *batch,
                            const json_t *item_fields, const char *resume);

/* Also puts the names and kinds of the fields that were seen in the batch's accumulator. */
void page_reader_free(PageReader *reader);

/* Returns the location of the listing's first page, which the caller frees. */
PageLocation *page_reader_first_location(const PageReader *reader);

/* Requests the page at `location`, emits its records to the batch, and fills in `page`, which is from page_new().
 *
 * Fails as api_call() does, and if a value that a setting points at is of no use. Records may have been emitted before
 * a failure, and `page` then counts them. */
bool page_reader_fetch(PageReader *reader, const PageLocation *location, Page *page, GError **error);

/* Returns the request for `location` as a person would read it, newly allocated: its method, address and body. Fails if
 * the request cannot be built. */
char *page_reader_describe_request(const PageReader *reader, const PageLocation *location, GError **error);

/* Puts the names and kinds of the fields that were seen so far in the batch's accumulator. */
void page_reader_report_fields(const PageReader *reader);
