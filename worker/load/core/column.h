/* Columns, on both sides of a publish: those that a run brings, and those that a table has. */
#pragma once

#include "worker/load/core/target_session.h"

typedef struct {
    char *name;
    char *type;      /* as format_type() spells it */
    char *base_type; /* with no domain and no modifier */
    bool is_string;

    /* SQL for its value, in a row of its relation. */
    char *value; /* in its own type; NULL where it must be cast from one of the other two */
    char *text;
    char *json;

    /* Of a table's column. */
    bool is_generated;
    bool is_identity;
    bool has_loose_collation; /* by which different strings may be equal */
    bool is_ours;             /* Tidemark made it, and nobody has changed its type since */
    char *obstacle;           /* why it could not be given the type that the source has now */

    /* Of a source's. */
    char *field;
    bool is_json;
    bool is_declared, is_inferred;
    int kinds; /* JsonKind bits; 0 if nothing but nulls was seen */
} Column;

/* An array that owns its Columns, as are those below. */
GPtrArray *columns_new(void);
#define columns_each(column, columns)                                                                                  \
    for (unsigned column##_index = 0, column##_more = 1; column##_more; column##_more = 0)                             \
        for (Column * column; column##_index < (columns)->len && (column = (columns)->pdata[column##_index]);          \
             column##_index++)

/* Adds one of the type of `like`, or with NULL of text. `value` is SQL, or NULL; it is taken over. */
Column *columns_add(GPtrArray *columns, const char *name, const Column *like, char *value);
void column_set_type(Column *column, const Column *like);

/* The columns of `relation`, which is quoted, without Tidemark's own. */
GPtrArray *columns_of_table(Db *db, const char *relation, GError **error);
/* Those that a statement would return. It is not run. */
GPtrArray *columns_of_query(Db *db, const char *sql, GError **error);
/* Those of `declared`, as from columns_parse(), that have a type. A failure is about `setting`. */
GPtrArray *columns_of_declaration(Db *db, const json_t *declared, const char *setting, GError **error);

/* By its name in the table, or by its name in the source. NULL if there is none. */
Column *columns_find(const GPtrArray *columns, const char *name);
Column *columns_find_field(const GPtrArray *columns, const char *field);
/* By either, and one that is not there is a mistake in `setting`. */
Column *columns_require(const GPtrArray *columns, const char *field, const char *setting, GError **error);
/* Their names, as a new array. */
json_t *columns_list_names(const GPtrArray *columns);
