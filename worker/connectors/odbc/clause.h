/* A piece of SQL for an ODBC database, with the values of its question marks. */
#pragma once

#include "worker/connectors/odbc/session.h"

typedef struct {
    GString *sql;
    json_t *values;
} Clause;

Clause *clause_new(const char *format, ...) G_GNUC_PRINTF(1, 2);
void clause_free(Clause *clause);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Clause, clause_free)

/* As a plan carries it. */
json_t *clause_to_json(const Clause *clause);
Clause *clause_from_json(const json_t *json);

void clause_add_sql(Clause *clause, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Appends `before`, and then `other` in parentheses. */
void clause_add(Clause *clause, const char *before, const Clause *other);
/* Appends `value` in the form that suits a comparison with `column`, which is from odbc_describe(). */
void clause_add_value(Clause *clause, Dialect dialect, const json_t *column, const char *value);

/* A condition that is true wherever `condition` is false or NULL. */
Clause *clause_negate(const Clause *condition);

/* Runs it as a statement, and collects the result. */
json_t *clause_query(const Clause *statement, Odbc *odbc, GError **error);
/* Counts the rows of `from` that meet `condition`. */
bool clause_count(const Clause *condition, Odbc *odbc, const char *from, int64_t *count, GError **error);
