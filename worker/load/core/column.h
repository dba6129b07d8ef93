/* Describes columns on both sides of a publish: those that a run's rows have, and those of the user's table.
 *
 * Rows never leave the database during a publish, so a Column holds no values. It has a name, a type, and SQL
 * expressions that give its value in a row of the table or query that it belongs to. Statements are built from those.
 *
 * A list of columns is a GPtrArray that owns them. Each function here that returns a list returns a new one, or NULL if
 * it fails. */
#pragma once

#include "worker/load/core/target_session.h"

typedef struct {
    char *name;
    char *type;      /* as format_type() spells it, such as numeric(5,2) */
    char *base_type; /* with no domain and no modifier, such as numeric */
    bool is_string;  /* the base type is one of PostgreSQL's string types, such as text or varchar */
    bool is_enum;    /* the type is an enum, or an array of one */

    /* SQL for the column's value, in three forms. */
    char *value; /* in its own type. NULL if the value must first be cast from `text` or `json`; see cast.h */
    char *text;  /* as text */
    char *json;  /* as jsonb */

    /* Only for a column of a table. */
    bool is_generated;
    bool is_not_null;
    bool needs_value;         /* it is NOT NULL, has no default of any kind, and is not of the primary key */
    bool is_identity;         /* GENERATED ALWAYS AS IDENTITY */
    bool has_loose_collation; /* different strings may compare as equal */
    bool is_ours;             /* Tidemark made it, and nobody has changed its type since */
    char *obstacle;           /* why it could not be given the type that the source has now, or NULL */

    /* Only for a column that a source or a transformer gives. */
    char *field;      /* its name there, which the settings may have changed into `name` */
    bool is_json;     /* it is a field of JSON records */
    bool is_declared; /* the settings or a JSON source have stated its type */
    bool is_inferred; /* its type follows from `kinds` */
    bool is_key;      /* it is a JSON field of a key, in which the number 1 and the string "1" are one value */
    int kinds;        /* the JsonKind bits of its values; 0 if nothing but nulls was seen */

    bool has_json_strings; /* its values are the strings of a JSON field, unchanged, and no type is declared */
    bool holds_all_values; /* every value has been found to fit `type` exactly */
    char *parsed_type;     /* that staging has all of its values in, too; see worker/load/staging/parsed_times.h */
} Column;

/* Returns an empty list. */
GPtrArray *columns_new(void);

/* Declares `column`, and sets it to each Column of a list in turn. Its index is `column_index`. */
#define columns_each(column, columns) list_each (Column, column, columns)

/* Adds a column to a list, and returns it. It has the type of `like`, or text if that is NULL. `value` is SQL for its
 * value, and is taken over. If `value` is NULL, the caller must fill in `text` and `json`. */
Column *columns_add(GPtrArray *columns, const char *name, const Column *like, char *value);

/* Sets all three forms of a column's SQL from `value`, which is taken over. */
void column_set_value(Column *column, char *value);

/* Gives a column the type of `like`, or text if that is NULL. Its SQL stays as it is. */
void column_set_type(Column *column, const Column *like);

/* Lists the columns of the table whose quoted name is `relation`, except for those that begin with _tidemark_. */
GPtrArray *columns_of_table(Db *db, const char *relation, GError **error);

/* Lists the columns that a statement would return. The statement is not run. */
GPtrArray *columns_of_query(Db *db, const char *sql, GError **error);

/* Lists the entries of `declared` that have a type. It is {field: {type, default, name}}, as columns_parse() gives it,
 * and may be NULL. A type that the target does not know is a config error about `setting`.FIELD. */
GPtrArray *columns_of_declaration(Db *db, const json_t *declared, const char *setting, GError **error);

/* Each finds a column, by its name in the table or by its name in the source. They return NULL if there is none. */
Column *columns_find(const GPtrArray *columns, const char *name);
Column *columns_find_field(const GPtrArray *columns, const char *field);

/* Finds the column that a setting names, by its name in the source or else by its name in the table. If there is none,
 * fails with a config error about `setting` that suggests a similar name. */
Column *columns_require(const GPtrArray *columns, const char *field, const char *setting, GError **error);

/* Returns the columns' names, as a new list. */
Names *columns_list_names(const GPtrArray *columns);
