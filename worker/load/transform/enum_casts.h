/* Lets a user's expression treat an enum as text wherever it could not treat it as an enum.
 *
 * An enum must compare by the order of its labels. But PostgreSQL has few functions for one, and a user who writes
 * upper(rating) plainly means its text. So each mention of an enum column is cast to text if it must be, and only then:
 *
 *     rating <= 'PG-13' AND rating LIKE 'P%'     becomes     rating <= 'PG-13' AND (rating::text) LIKE 'P%'
 *
 * The expression is not parsed. If PostgreSQL refuses it, all mentions are cast, and then each cast is taken back if
 * PostgreSQL accepts the expression without it. */
#pragma once

#include "worker/load/core/column.h"

/* Returns `expression` with the casts that it needs in a row of `columns`. Newly allocated. One that is wrong for some
 * other reason stays wrong, and is left for expression.h to report. Fails only if the database does. */
char *enum_casts_add(Db *db, const GPtrArray *columns, const char *expression, GError **error);
