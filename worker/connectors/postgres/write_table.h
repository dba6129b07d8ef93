/* The table that a live write changes, and the SQL that applies a page of rows to it. See write.h. */
#pragma once

#include "worker/format/json/record_outline.h"
#include "worker/interface/connector.h"

typedef struct {
    char *name; /* quoted */
    Names *columns;
    Names *key; /* the columns by which rows are matched; empty if every row is to be inserted */

    /* Something could tell one statement for many rows from a statement for each: a trigger, a rule, a view, a check
     * that calls a user's function, or a foreign key that points back at the table or changes other rows. */
    bool sees_order;

    /* A unique or exclusion constraint is on more than the key, so one row's update may free a value for another. */
    bool has_other_unique;

    /* Their defaults draw on a sequence or call a user's function, which a page that is rolled back may not undo. */
    Names *counting_columns;

    /* Their types may change a value without an error. */
    Names *rounding_columns;
    json_t *exact_decimals;     /* {column: how many digits after the point it surely keeps}, for a numeric */
    json_t *exact_digits;       /* {column: how many digits in all it surely keeps}, for a float */
    Names *microsecond_columns; /* they keep every time that is no finer than that */

    /* These only help to guess which rows will be refused. */
    Names *required_columns; /* are NOT NULL */
    Names *digit_columns;    /* are numbers, dates or times, which nearly always begin with a digit or a sign */
} WrittenTable;

/* Looks up the table that `write_settings` names, with its own key. The `exclude` or `query` of the collection plays no
 * part. The caller frees the result. */
WrittenTable *written_table_find(const ConnectorContext *source, const json_t *write_settings, GError **error);
void written_table_free(WrittenTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WrittenTable, written_table_free)

/* Fills in the members that follow `key`, which depend on the key and on whether rows are to be removed. */
bool written_table_describe(WrittenTable *table, Db *db, bool removes, GError **error);

/* Whether the spelling of `value` alone shows that `column`, one of the `rounding_columns`, will not change it. That
 * holds for most numbers, and spares the server a comparison that costs about as much as storing the row. */
bool written_table_surely_keeps(const WrittenTable *table, const char *column, const OutlineValue *value);

/* Returns a newly allocated SQL_PAGE_BRANCH that writes or removes rows with the named `fields`. It refuses a row if
 * the column would change the value of one of the `checked` fields. */
char *written_table_build_branch(const WrittenTable *table, unsigned shape, const Names *fields, const Names *checked,
                                 bool removes);
