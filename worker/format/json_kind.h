/* The kinds of value that a JSON field has held, as bits. A union of them does not depend on order,
 * so neither does the column type that publishing infers from it. */
#pragma once

typedef enum {
    KIND_NULL = 0,
    KIND_BOOLEAN = 1 << 0,
    KIND_INTEGER = 1 << 1, /* fits a bigint */
    KIND_DECIMAL = 1 << 2, /* any other number */
    KIND_STRING = 1 << 3,
    KIND_NESTED = 1 << 4, /* an array or an object */
} JsonKind;

/* PostgreSQL allows 1,600 columns, and counts those that were dropped. */
enum { MAX_INFERRED_FIELDS = 1500 };
