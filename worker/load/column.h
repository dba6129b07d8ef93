/* Columns, on both sides of a publish: those that a run brings, and those that a table has. */
#pragma once

#include "worker/load/load.h"

typedef struct {
    char *name;
    char *type;      /* as format_type() spells it */
    char *base_type; /* with no domain and no modifier */
    bool is_string;

    /* SQL for its value, in a row of its relation. */
    char *value; /* in its own type; NULL where a JSON field must be read through the other two */
    char *text;
    char *json;

    /* Of a table's column. */
    bool is_generated;
    bool is_identity;
    bool is_ours; /* Tidemark made it, and nobody has changed its type since */

    /* Of a JSON field. `field` is NULL for any other. */
    char *field;
    bool is_inferred; /* and not declared */
    int kinds;        /* JsonKind bits; 0 if this run saw nothing but nulls */
} Column;

/* Each of these returns an array that owns its Columns. */

/* The columns of `relation`, which is quoted, without Tidemark's own. */
GPtrArray *columns_of_table(const Load *load, const char *relation, GError **error);

/* The columns for JSON rows, in staging's typed columns, `staged`, or whole: those that the plan declares, those in
 * `seen`, as [[name, kinds]], and those in `known`, which earlier runs saw: a field that is absent clears its column,
 * whether or not another row of the same run has it. */
GPtrArray *columns_infer(const Load *load, const GPtrArray *staged, const json_t *seen, const json_t *known,
                         GError **error);

/* Adds a column of text that has one value in every row. */
void columns_add_constant(GPtrArray *columns, const char *name, const char *value);

/* By its name in the table, or by its name in the source. NULL if there is none. */
Column *columns_find(const GPtrArray *columns, const char *name);
Column *columns_find_field(const GPtrArray *columns, const char *field);

/* As the latter, but a field that is not there is a mistake in `setting`. */
Column *columns_require_field(const GPtrArray *columns, const char *field, const char *setting, GError **error);

/* The name that a field gets in a table. One that PostgreSQL would cut or refuse ends in a hash. */
char *column_name_for_field(const char *field);

/* The type that is inferred from JsonKind bits. */
const char *column_type_of(int kinds);
/* The narrowest inferred type that holds every value of two others. */
const char *column_type_join(const char *a, const char *b);
