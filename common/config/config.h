/* The meaning of tidemark.yaml: connections and collections, checked and with defaults filled in.
 *
 * The CLI runs this to point at a line, and the coordinator runs it again on whatever RPC brings. */
#pragma once

#include "common/config/setting.h"

/* What can be said about a connector without running it. `check` functions judge what no single row
 * can, and touch nothing outside their arguments. */
typedef struct {
    const char *name;
    const char *help;
    const Setting *connection_settings;
    const Setting *collection_settings;
    /* Both also add to the array `secrets` any that are only part of a value, such as a URL's password. */
    bool (*check_connection)(const json_t *connection, json_t *secrets, GError **error);
    bool (*check_collection)(const json_t *collection, json_t *secrets, GError **error);
    /* Whether even trying the connection changes something that a coordinator must store. May be NULL. */
    bool (*needs_coordinator)(const json_t *connection);
    const char *capabilities;       /* with spaces between; see CAPABILITIES in description.h */
    const Setting *target_settings; /* of an `into` that writes to it; may be NULL */
    bool (*check_target)(const json_t *outlet, json_t *secrets, GError **error);
    json_t *description; /* what it said of itself, if it is not built in */
} ConnectorSpec;

bool connector_has_capability(const ConnectorSpec *spec, const char *capability);

/* Fails, naming the capability, and about `setting` unless that is NULL. */
bool connector_require_capability(const ConnectorSpec *spec, const char *capability, const char *setting,
                                  GError **error);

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

/* An order that belongs to no run, about `connection`, and `collection` unless that is NULL. */
json_t *config_order(const json_t *config, const char *kind, const char *connection, const char *collection,
                     GError **error);

/* The names among the array `known` that match the array `patterns`, which may be globs, or all of
 * them if there is no pattern. A pattern that matches nothing is an error. */
json_t *config_select(const json_t *known, const json_t *patterns, GError **error);
