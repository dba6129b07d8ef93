#include "worker/connectors/odbc/catalog_postgresql.h"

#include "worker/connectors/odbc/catalog_postgresql.sql.h"
#include "worker/connectors/odbc/catalog_standard.h"

bool catalog_postgresql_describe_table(Odbc *odbc, OdbcRelation *relation, GError **error)
{
    if (!catalog_standard_describe_table(odbc, relation, error))
        return false;

    enum { CELL_NAME, CELL_TYPE, CELL_IS_TABLE };
    json_auto_t *parameters = json_pack("[s]", relation->from);
    json_auto_t *rows = odbc_query(odbc, SQL_LIST_COLUMNS, parameters, error);
    if (!rows)
        return false;

    json_each (cells, rows)
        odbc_column_narrow(relation->columns, odbc_cell(cells, CELL_NAME), odbc_cell(cells, CELL_TYPE));

    /* The driver takes a name for a pattern, and so does not find one that has a backslash. */
    relation->is_table |= odbc_cell_is_true(json_array_get(rows, 0), CELL_IS_TABLE);
    return true;
}
