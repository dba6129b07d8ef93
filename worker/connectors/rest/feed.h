/* Feeds: APIs that give the changes since a position, and not the rows themselves.
 *
 * With `resume`, the API says at the end of each read where the next is to begin, as an address or as a value. Some
 * feeds also have a request for their present position, which is `resume.initial`.
 *
 * A feed of events has no history, so it may name a `backfill`: another collection, which lists the rows into the same
 * table. The feed's first run then reads nothing. It notes the present position, and has the backfill run in its place.
 * Whatever changes during the backfill comes after that position, so the feed's next run reads it. The same is done
 * again if the feed has gone unread for longer than it keeps its events, which is `window.retention`. */
#pragma once

#include "worker/connectors/rest/settings.h"

/* Checks a collection's `resume`, `backfill` and `window.retention`. A failure is a config error about a setting. Adds
 * the secrets in the path of `resume.initial` to the array `secrets`. */
bool feed_check(const RestSettings *settings, json_t *secrets, GError **error);

/* Makes the request `resume.initial`. Returns the position that it gives, as a new value from source_seal(). Fails as
 * api_call() does, or with a config error if the response has no position. */
json_t *feed_fetch_initial_position(const ConnectorContext *source, const RestSettings *settings, GError **error);

/* Whether the feed may have dropped events between the run that was planned at `last_planned_ms`, which is 0 if that is
 * unknown, and the one that is planned at `planned_ms`. */
bool feed_has_dropped_events(const RestSettings *settings, int64_t last_planned_ms, int64_t planned_ms);

/* Makes `plan` one that has no batches, runs the backfill, and leaves the feed's present position as the checkpoint.
 * Fails only if the request `resume.initial` does. */
bool feed_plan_backfill(const ConnectorContext *source, const RestSettings *settings, int64_t planned_ms, Plan *plan,
                        GError **error);
