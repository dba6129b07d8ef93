/* Reads one batch of a REST collection: the pages of one listing.
 *
 * Each page goes through the same steps:
 *
 * 1. page_reader.h fetches it, and stages its records as they arrive. If that fails, page_failure.h decides what to do.
 * 2. page_shift.h says whether it joins the page before. If not, the listing goes on, steps back or starts over.
 * 3. pager.h finds the next page, or the end.
 *
 * A long listing is read as a series of batches, each of which leaves the next as its remainder. No batch then meets
 * its deadline, and a crash costs only a few minutes of reading. */
#pragma once

#include "worker/interface/connector.h"

/* Emits the records of the listing in the batch's spec, which is a ListingSpec. Returns true if the listing has ended,
 * or if the batch has left the rest of it to other batches. */
bool rest_read_batch(const ConnectorContext *source, Batch *batch, GError **error);

/* For `tidemark check`: fetches the first page of the listing in `spec`, and stages nothing. Returns lines for a person
 * about the request, the records and the next page, newly allocated. Fails wherever a run would fail on that page. */
char *rest_read_first_page(const ConnectorContext *source, const json_t *spec, GError **error);
