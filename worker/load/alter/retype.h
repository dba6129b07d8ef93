/* Changes the types of the table's columns to follow the source. Only a column that Tidemark made is changed.
 *
 * Most changes make PostgreSQL write the table anew, in rows that belong to our transaction. A reader whose REPEATABLE
 * READ snapshot is older would then see no row at all. So at the end of the publish, the rows are copied out, and back
 * in with COPY FREEZE, which makes them visible to every snapshot. Where that cannot be done, the type stays. */
#pragma once

#include "worker/load/table/policy.h"

/* Changes the types that can be changed. A column that cannot, as under a view, gets Column.obstacle. That is no
 * failure so long as the run's values fit the old type. */
bool retype_columns(Table *table, const Rows *rows, const Policy *policy, GError **error);

/* Makes the column `name` a text, with its values cast, and reads Table.columns again. A column of a string type that
 * is not Tidemark's to change stays as it is. Fails with ERROR_PERMANENT if any other cannot be changed. */
bool retype_to_text(Table *table, const Rows *rows, const Policy *policy, const char *name, GError **error);

/* After the last change to the table's rows: makes them visible to older snapshots, if the table was written anew. */
bool retype_finish(Table *table, GError **error);
