#include "worker/connectors/odbc/scan.h"

Clause *odbc_scan_select(const OdbcScan *scan, const char *select_list, const char *index_hint)
{
    Clause *statement = clause_new("SELECT %s FROM %s %s", select_list, scan->from, index_hint);
    clause_add(statement, " WHERE ", scan->filter);
    return statement;
}

bool odbc_scan_read_page(const OdbcScan *scan, const Clause *statement, int64_t *row_count, GError **error)
{
    if (!clause_run(statement, scan->odbc, error))
        return false;

    int64_t count = 0;
    for (;;) {
        bool has_row;
        if (!odbc_fetch(scan->odbc, &has_row, error))
            return false;
        if (!has_row)
            break;

        if (!scan->take_row(scan->context, error))
            return false;
        count++;
    }

    if (row_count)
        *row_count = count;
    return true;
}
