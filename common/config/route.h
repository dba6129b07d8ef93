/* A route says how a collection's rows reach one table.
 *
 * It is one entry of the collection's `into`, after the shapes that the entry leads through have been resolved. A
 * collection has one route for each table that it loads. route_settings.h checks and resolves the settings, and this
 * is their decoded form. */
#pragma once

#include "common/base/codec.h"

/* The setting `mode`. With MODE_DEFAULT, the source and the table's history decide. */
typedef enum {
    MODE_DEFAULT,
    MODE_REPLACE,
    MODE_MERGE,
    MODE_APPEND,
    MODE_CREATE_ONLY,
    MODE_PATCH,
    MODE_HISTORY
} WriteMode;

/* The setting `missing`: what becomes of the rows that the source no longer has. */
typedef enum { MISSING_DEFAULT, MISSING_KEEP, MISSING_DELETE, MISSING_MARK } MissingRows;

/* In the setting `projection`, the member {"*": "*"} stands for all columns that the others do not name. */
#define PROJECTION_OTHERS "*"

/* Whether the setting `projection`, which may be NULL, has that member. */
bool projection_keeps_others(const json_t *projection);

/* One step between the source's rows and the table's. Its parts apply in this order, and any may be NULL. */
typedef struct {
    char *setting_path;    /* of the entry that gave it, as "shapes.contact.into", for messages */
    char *condition;       /* SQL that a row must meet */
    json_t *projection;    /* {column: SQL} */
    bool keeps_others;     /* the projection also passes on every column that it does not name */
    Names *transformer;    /* in place of a projection, a program and its arguments */
    json_t *shape_columns; /* {column: {type, default}} of the shape that the rows then take */
} TransformStage;

/* The other collection of a two-way sync. */
typedef struct {
    char *collection; /* its first name */
    char *table;      /* schema.table, given to the collection that writes back */
    bool removes;     /* the write-back removes rows, given to the route that loads the table */

    /* The fields of the other side's records that the write-back takes for a row's id and its version, or NULL. */
    char *id_field;
    char *version_field;
} TwoWayPartner;

typedef struct {
    char *setting_path; /* of the collection's own entry, as "into.2", for messages */
    char *schema;
    char *table;
    WriteMode mode;
    MissingRows missing;
    Names *key;             /* NULL unless the table's key differs from the collection's */
    json_t *match;          /* what a row must meet, as match.h reads it; or NULL */
    json_t *tombstones;     /* the setting `deleted`, which is a match too; or NULL */
    char *row_path;         /* to the row inside each JSON record; or NULL */
    json_t *scope;          /* {column: value}; or NULL */
    GPtrArray *stages;      /* of TransformStage */
    TwoWayPartner *two_way; /* NULL unless another collection writes this table back */
    bool is_shared;         /* another collection of the same file writes the table, within the same scope */
    bool allow_shrink;
    bool copies_indexes; /* the setting `indexes` */

    /* For a table of a table set. */
    bool is_of_set;
    char *schema_column; /* the first column of `scope`, which has the name of the source's schema; or NULL */

    /* An entry with `unnest` is no route of the collection, but a child of the route before it. */
    GPtrArray *children; /* of Route; see worker/load/child/child_load.h */
    char *unnest;        /* for a child, the path to its array in a row of the parent's table; else NULL */
} Route;

DECLARE_CODEC(Route, route, ROUTE_CODEC)
extern const Codec TWO_WAY_PARTNER_CODEC;

/* Whether the table has a row for each version of the source's rows: `mode: history`. */
bool route_keeps_history(const Route *route);

/* Whether the settings ask for the rows that the source lacks to be deleted or marked. */
bool route_removes_missing(const Route *route);

/* Whether the settings ask for any rows to be removed: missing ones, or those of tombstones. */
bool route_removes_rows(const Route *route);

/* Whether the table's columns are other than the source's, because of a projection, a transformer or a shape. */
bool route_changes_columns(const Route *route);

/* Whether the table's column `name` is one that the route's settings name, and not one that it merely passes on. */
bool route_names_column(const Route *route, const char *name);

/* Whether any condition or projection of the route may refer to the column `name`. */
bool route_mentions(const Route *route, const char *name);

bool route_has_transformer(const Route *route);

/* Whether a condition or a transformer may leave out some of the source's rows. */
bool route_may_skip_rows(const Route *route);
