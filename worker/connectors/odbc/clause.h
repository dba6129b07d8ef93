/* A piece of SQL for an ODBC database, together with the parameters of its question marks.
 *
 * Statements are put together from conditions that are built in several places, and some are stored with the plan.
 * Keeping each text with its parameters means that they stay in the same order, however the pieces are joined. */
#pragma once

#include "worker/connectors/odbc/column.h"
#include "worker/connectors/odbc/session.h"

typedef struct {
    GString *sql;
    json_t *parameters; /* one for each question mark; see parameter.h */
} Clause;

/* Each of these returns a clause that has no parameters yet, and that the caller frees. */
Clause *clause_new(const char *format, ...) G_GNUC_PRINTF(1, 2);
Clause *clause_new_empty(void);
Clause *clause_new_true(void); /* a condition that every row meets */

/* Returns a copy, which the caller frees. */
Clause *clause_copy(const Clause *clause);
void clause_free(Clause *clause);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Clause, clause_free)

/* Whether two clauses have the same SQL and the same parameters. */
bool clause_equal(const Clause *a, const Clause *b);

/* Convert to and from {sql, values}, the form in which a plan carries a clause. The caller frees each result. */
json_t *clause_to_json(const Clause *clause);
Clause *clause_from_json(const json_t *json);

/* Appends SQL that has no question marks. */
void clause_add_sql(Clause *clause, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Appends the SQL `before`, and then `other` in parentheses. */
void clause_add(Clause *clause, const char *before, const Clause *other);

/* Appends `value` for a comparison with `column`: as a literal or as a parameter, whichever this database needs. */
void clause_add_value(Clause *clause, Dialect dialect, const OdbcColumn *column, const char *value);

/* Returns a new expression that is 0 where `condition` is true, and 1 where it is false or NULL. */
Clause *clause_one_unless(const Clause *condition);

/* Returns a new condition that is true wherever `condition` is false or NULL. SQL's NOT would leave out the NULLs. */
Clause *clause_negate(const Clause *condition);

/* Runs `statement` as odbc_run() does. */
bool clause_run(const Clause *statement, Odbc *odbc, GError **error);

/* Runs `statement`, and returns its result as odbc_collect() does. */
json_t *clause_query(const Clause *statement, Odbc *odbc, GError **error);

/* Sets `*count` to the number of rows that meet `condition` in `from`, which is SQL for a table or a query. */
bool clause_count(const Clause *condition, Odbc *odbc, const char *from, int64_t *count, GError **error);
