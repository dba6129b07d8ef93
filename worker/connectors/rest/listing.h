/* Reading one batch: a listing's pages, from its first or from where another batch left off.
 *
 * Beside a window, a spec may have
 *
 *   item          the name of an item of `for_each`
 *   parent        {field: JSON text} of that item, without the fields that may be secret
 *   sealed_fields those fields, encrypted; see items.h
 *   position      that item's checkpoint
 *   resume        what the last run left to go on from
 *   folder        {id, path, line} in a tree, where the line is the ids below the root
 *   restarts      how often this listing has been begun again
 *   paging        for a remainder, the pager's state */
#pragma once

#include "worker/interface/connector.h"

/* How long an API may say nothing in the middle of a request. */
enum { REST_SILENCE_S = 60 };

/* As Connector.read. */
bool listing_read(ConnectorContext *source, Batch *batch, GError **error);

/* Fetches the first page of a spec, stages nothing, and says what it found. Newly allocated. */
char *listing_probe(const ConnectorContext *source, const json_t *spec, GError **error);
