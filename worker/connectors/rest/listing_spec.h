/* The spec of a batch of the REST connector: which listing to read, and from where.
 *
 * A listing is one request followed through all of its pages. A run has one for each item of `for_each`, for each time
 * window, and for each folder of a `tree`. Planning writes specs, and so does a batch that finds more to read.
 *
 * Specs are stored in clear, and may be read by a later release, so their JSON keys must not change:
 *
 *   {"item": "shop=\"a\"", "parent": {"shop": "\"a\""}, "from": 1704067200000, "to": 1706659200000, "restarts": 1} */
#pragma once

#include "common/base/json.h"

typedef enum {
    WINDOW_EDGE_OPEN, /* the window has no limit on this side */
    WINDOW_EDGE_TIME,
    WINDOW_EDGE_COUNTER, /* the watermark is a plain number, such as an id */
} WindowEdgeKind;

typedef struct {
    WindowEdgeKind kind;
    int64_t time_ms;     /* a Unix time for WINDOW_EDGE_TIME; otherwise 0 */
    const char *counter; /* digits for WINDOW_EDGE_COUNTER, since an id may not fit 64 bits; otherwise NULL */
} WindowEdge;

/* A folder below the root of a `tree`. */
typedef struct {
    const char *id_json; /* its id as JSON text, which keeps a number apart from a string */
    const char *path;    /* as "/docs/2024" */
    json_t *ancestry;    /* the ids, as text, from the folder just below the root down to this folder itself */
} TreeFolder;

/* Every pointer is borrowed, and is NULL where it does not apply. A zeroed spec reads a collection's plain request. */
typedef struct {
    /* The item of `for_each`; see items.h. */
    const char *item_name;
    json_t *plain_fields;    /* {field: JSON text}, without the fields that may be secret */
    json_t *sealed_fields;   /* the fields that may be secret, encrypted */
    json_t *item_checkpoint; /* where the last run left this item */

    /* The range of watermarks to ask for; see window.h. */
    WindowEdge from;
    WindowEdge to;

    /* For a feed, the address or the value that the last run left to go on from, as source_seal() made it. */
    json_t *resume;

    /* The folder to list. Its `id_json` is NULL for the root of a tree, and where there is no tree. */
    TreeFolder folder;

    /* How often this listing has been begun again, because its pages shifted or expired. */
    int64_t restarts;

    /* For a batch that continues another, the other's ListingProgress as JSON text, as source_seal() made it. */
    json_t *progress;
} ListingSpec;

/* The result borrows from `json`. */
ListingSpec listing_spec_from_json(const json_t *json);

/* Returns a new object, which shares the spec's JSON members and copies its texts. */
json_t *listing_spec_to_json(const ListingSpec *spec);
