/* The meaning of tidemark.yaml: its connections and collections, checked, and with their defaults filled in.
 *
 * The command line runs this so that it can point at a line. The coordinator runs it again on whatever RPC brings, and
 * stores the result. collection.h decodes that for a task. */
#pragma once

#include "common/config/common_settings.h"
#include "common/config/connector_spec.h"

typedef struct {
    const GPtrArray *specs;    /* of ConnectorSpec */
    const json_t *secrets;     /* an array of further values to treat as secret, as those from variables; or NULL */
    const json_t *first_names; /* what each stored collection was first called, by its name now; or NULL */
} ConfigContext;

/* Returns {connections: {NAME: entry}, collections: {NAME: entry}}, where an entry is {settings, secrets}. A
 * collection's entry also has `first_name` and `identity`, and its `into` is an array of routes; see route_settings.h.
 * references.h has added what depends on other collections. All secrets are registered for redaction.
 *
 * A mistake is a config error whose setting is a path from the top of the file, as "collections.orders.key". */
json_t *config_parse(const json_t *file, const ConfigContext *context, GError **error);

/* Returns the names among the array `known` that match the array `patterns`, which may be globs. With no pattern, that
 * is all of them. A pattern that matches nothing is an error. */
json_t *config_select(const json_t *known, const json_t *patterns, GError **error);
