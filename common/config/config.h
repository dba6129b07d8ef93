/* The meaning of tidemark.yaml: connections and collections, checked and with defaults filled in.
 *
 * The CLI runs this to point at a line, and the coordinator runs it again on whatever RPC brings. */
#pragma once

#include "common/config/connector_spec.h"

/* The settings that every connection and every collection has, beside its connector's. */
extern const Setting CONNECTION_SETTINGS[];
extern const Setting COLLECTION_SETTINGS[];

typedef struct {
    const GPtrArray *specs;    /* of ConnectorSpec */
    const json_t *secrets;     /* an array of further values to treat as secret, or NULL */
    const json_t *first_names; /* what each stored collection was first called, by its name now; or NULL */
} ConfigContext;

/* Returns {connections: {NAME: entry}, collections: {NAME: entry}}, where an entry is {settings, secrets},
 * and a collection's also has `identity` and `first_name`. A collection's `into` is an array of routes; see into.h. All
 * secrets are registered for redaction. Then config_resolve_references() has its turn. */
json_t *config_parse(const json_t *file, const ConfigContext *context, GError **error);

/* The names among the array `known` that match the array `patterns`, which may be globs, or all of
 * them if there is no pattern. A pattern that matches nothing is an error. */
json_t *config_select(const json_t *known, const json_t *patterns, GError **error);
