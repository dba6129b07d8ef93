/* Columns, on both sides of a publish: those that a run brings, and those that a table has. */
#pragma once

#include "worker/load/load.h"

typedef struct {
    char *name;
    char *type;      /* as format_type() spells it */
    char *base_type; /* with no domain and no modifier */
    bool is_string;

    /* Of a table's column. */
    bool is_generated;
    bool is_identity;
    bool is_ours; /* Tidemark made it, and nobody has changed its type since */

    /* Of an inferred column. `field` is NULL for any other. */
    char *field;
    int kinds; /* JsonKind bits; 0 if this run saw nothing but nulls */
} Column;

/* Each of these returns an array that owns its Columns. */

/* The columns of `relation`, which is quoted, without staging's own. */
GPtrArray *columns_of_table(const Load *load, const char *relation, GError **error);

/* The columns for the JSON fields that the run saw, and for `known`, those that earlier runs saw: a
 * field that is absent clears its column, whether or not another row of the same run has it. */
GPtrArray *columns_infer(const Load *load, const json_t *known, GError **error);

/* By its name in the table, or by its name in the source. NULL if there is none. */
Column *columns_find(const GPtrArray *columns, const char *name);
Column *columns_find_field(const GPtrArray *columns, const char *field);

/* The name that a field gets in a table. One that PostgreSQL would cut or refuse ends in a hash. */
char *column_name_for_field(const char *field);

/* The narrowest inferred type that holds every value of two others. */
const char *column_type_join(const char *a, const char *b);
