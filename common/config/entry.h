/* Checks one entry of tidemark.yaml, which is a connection or a collection, and fills in its defaults.
 *
 * An error's setting is a path from the entry down. config.c puts the entry's own place in front. */
#pragma once

#include "common/config/connector_spec.h"

/* The rest of the file, which a collection refers to. */
typedef struct {
    const GPtrArray *specs;    /* of ConnectorSpec */
    const json_t *secrets;     /* see ConfigContext */
    const json_t *first_names; /* see ConfigContext */
    const json_t *defaults;    /* the section `defaults`, or NULL */
    const json_t *collections; /* the section `collections`, as it was given */
    const json_t *connections; /* those that have been parsed */
    const json_t *shapes;      /* from shapes_parse() */
} EntryContext;

/* Each returns a new entry, as config_parse() describes them. */
json_t *entry_parse_connection(const char *name, const json_t *given, const EntryContext *context, GError **error);
json_t *entry_parse_collection(const char *name, const json_t *given, const EntryContext *context, GError **error);
