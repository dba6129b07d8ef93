/* The PostgreSQL expressions that a user writes in `condition` and `projection`.
 *
 * An expression is about one row, which is called `source`. Tidemark never parses it. To check it, or to learn its
 * type, PostgreSQL is asked to describe a query that has the expression over a row of NULLs, and that is never run:
 *
 *     SELECT FROM (SELECT NULL::bigint AS "id", NULL::text AS "email") source WHERE (lower(email)) IS NULL
 *
 * Before a JSON source has been read, its columns are not known. A mistake is still worth finding then, since the read
 * may take hours. So whenever PostgreSQL misses a column, one of type text is guessed, and the query is tried again.
 * `net + tax` ends in "operator does not exist: text + text", which other types would mend, so it passes for now.
 * `lowr(email)` names a function that exists for no type at all, so it fails at once. */
#pragma once

#include "worker/load/core/column.h"

/* The row that an expression is checked against. */
typedef struct {
    const GPtrArray *columns;
    bool is_complete; /* if not, the row may turn out to have more columns, as a JSON record that is yet to be read */
} ExpressionRow;

/* Each fails with a config error about `setting`, unless `expression` is valid and depends on no other row than the
 * one. A condition must also be a boolean. If the row is not complete, they fail only if no further columns could make
 * the expression right. Neither spoils an open transaction. */
bool expression_check_value(Db *db, ExpressionRow row, const char *expression, const char *setting, GError **error);
bool expression_check_condition(Db *db, ExpressionRow row, const char *expression, const char *setting, GError **error);

/* Returns `expression` in parentheses, such that a `--` comment in it does not reach further. Newly allocated. */
char *expression_enclose(const char *expression);

/* Returns a projection, which is {column: expression}, as a select list. Newly allocated. */
char *expression_list_projection(const json_t *projection);

/* Returns a new array of the Columns that a projection makes of a row with `columns`. */
GPtrArray *expression_describe_projection(Db *db, const GPtrArray *columns, const json_t *projection, GError **error);

/* Whether `expression` may use the column `name`. It errs towards yes: a word in a string or a comment counts too. */
bool expression_mentions(const char *expression, const char *name);

/* Whether `expression` is nothing but the column `name`, with or without quotes. */
bool expression_is_column(const char *expression, const char *name);
