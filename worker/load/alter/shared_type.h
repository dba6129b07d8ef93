/* Keeps one writer's enum or domain from refusing the rows of another.
 *
 * A table's first writer may have given a column a type that Tidemark made from its source's. A collection that joins
 * later knows nothing of those labels and checks. The column keeps the type for as long as the newcomer's values fit
 * it, and then falls back to text or to the domain's base type. */
#pragma once

#include "worker/load/staging/rows.h"

/* For a `column` of a table with several writers, sets `*type` to the newly allocated name of the type that it needs
 * for the values of `incoming`, which is a column of `rows`. It stays NULL if Tidemark has not made the present type.
 */
bool shared_type_choose(const Rows *rows, const Column *column, const Column *incoming, char **type, GError **error);
