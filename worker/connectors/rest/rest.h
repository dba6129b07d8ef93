/* The `rest` connector: reads pages of JSON over HTTP, and writes rows back.
 *
 * Its unit of work is a *listing*: one request, followed through all of its pages. A run has a listing for each item of
 * `for_each`, each time window and each folder of a `tree`, and reads them as parallel batches.
 *
 *   settings       settings.h, request.h, template.h
 *   planning       plan.h, which uses items.h, window.h and feed.h, and writes a listing_spec.h for each batch
 *   reading        read.h, which uses page_reader.h, page_shift.h, pager.h and page_failure.h for each page
 *   added fields   added_fields.h, tree_reader.h
 *   checkpoints    checkpoint.h, time_format.h
 *   writing        write.h, target_settings.h
 *
 * Credentials, rate limits, redirects and response rules are in worker/http/. */
#pragma once

#include "worker/interface/connector.h"

extern const Connector REST_CONNECTOR;
