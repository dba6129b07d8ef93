/* What Singer's and Airbyte's streams have in common. `streams` is {name: the JSON text of its catalog entry}. */
#pragma once

#include "worker/interface/connector.h"

/* The collection's entry, as raw_json_split() gives it. */
json_t *streams_find_own(const ConnectorContext *source, const json_t *streams, GError **error);

/* For looking at only: no number in it is exact. */
json_t *stream_parse(const char *text);

/* Fills in a plan of one batch, whose key is known by now. `schema` is JSON Schema, and `deleted_at` the field that
 * makes a tombstone. */
void stream_plan(const ConnectorContext *source, const char *schema, const char *deleted_at, bool is_incremental,
                 Plan *plan);

/* The state that a read is to start from, newly allocated; empty if there is none. */
char *stream_recall_state(const ConnectorContext *source, const Batch *batch, GError **error);
bool stream_keep_state(const ConnectorContext *source, Batch *batch, const char *state, GError **error);

/* For a stream whose own key cannot be used, because it `has` some trait: fails if its rows would be doubled for that.
 */
bool stream_require_key(const ConnectorContext *source, const json_t *context, const char *has, GError **error);
