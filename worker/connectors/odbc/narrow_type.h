/* A type that is narrower than a column's OdbcType, and still holds every value that the column can have.
 *
 * The connector reads and compares values by their OdbcType, such as bigint or text. A narrow type, such as smallint or
 * varchar(20), is only offered for the copy's column; see Stream.has_narrow_types. It is taken from a source that
 * enforces it, so SQLite has none, and nor has a view or a query. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    NARROW_NONE,
    NARROW_SMALLINT,
    NARROW_INTEGER,
    NARROW_BOOLEAN, /* for a driver that gives booleans as texts */
    NARROW_VARCHAR,
    NARROW_NUMERIC,
} NarrowKind;

typedef struct {
    NarrowKind kind;
    int size;  /* a varchar's characters, or all of a numeric's digits */
    int scale; /* a numeric's digits after the point */
} NarrowType;

/* Returns the type that PostgreSQL's format_type() spells as `name`. Its kind is NARROW_NONE if `name` is NULL, or is
 * any other type, or has a modifier that not every version of PostgreSQL takes. */
NarrowType narrow_type_parse(const char *name);

/* Returns the type's name as format_type() spells it, newly allocated. NULL for NARROW_NONE. */
char *narrow_type_name(NarrowType type);

/* Whether the type holds `value` exactly. That must be valid for the column's OdbcType; see value_check(). */
bool narrow_type_holds(NarrowType type, const GString *value);
