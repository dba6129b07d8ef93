#include "worker/connectors/odbc/pages.h"

#include "worker/connectors/odbc/key_pages.h"
#include "worker/connectors/odbc/ranges.h"

/* Each page by offset costs a scan of all that lies before it, so those pages are this many times larger. */
enum { OFFSET_PAGE_FACTOR = 10 };

static bool scan_in_one_statement(const OdbcScan *scan, GError **error)
{
    g_autoptr(Clause) statement = odbc_scan_select(scan, scan->select_list, "");
    return odbc_scan_read_page(scan, statement, NULL, error);
}

/* Reads a page for each range of the paging's column. */
static bool scan_by_ranges(const OdbcScan *scan, GError **error)
{
    g_autoptr(GPtrArray) ranges = odbc_ranges_list(scan->odbc, scan->from, scan->paging, scan->filter, error);
    if (!ranges)
        return false;

    for (unsigned i = 0; i < ranges->len; i++) {
        /* The statement needs no index hint. It ends with its WHERE clause, which the range's condition joins. */
        g_autoptr(Clause) statement = odbc_scan_select(scan, scan->select_list, "");
        clause_add(statement, " AND ", g_ptr_array_index(ranges, i));
        if (!odbc_scan_read_page(scan, statement, NULL, error))
            return false;
    }
    return true;
}

/* Fetches pages from a cursor of PostgreSQL's, until one is not full. */
static bool scan_by_cursor(const OdbcScan *scan, GError **error)
{
    g_autoptr(Clause) query = odbc_scan_select(scan, scan->select_list, "");
    g_autoptr(Clause) declaration = clause_new("DECLARE tidemark_rows NO SCROLL CURSOR");
    clause_add(declaration, " FOR ", query);
    if (!clause_run(declaration, scan->odbc, error))
        return false;

    int64_t page_rows = MIN(scan->paging->page_rows, INT32_MAX);
    g_autoptr(Clause) fetch = clause_new("FETCH %" G_GINT64_FORMAT " FROM tidemark_rows", page_rows);
    int64_t row_count = page_rows;
    while (row_count == page_rows)
        if (!odbc_scan_read_page(scan, fetch, &row_count, error))
            return false;

    return odbc_run(scan->odbc, "CLOSE tidemark_rows", NULL, error);
}

/* Reads a table of MySQL's with LIMIT and OFFSET, until a page is not full. */
static bool scan_by_offset(const OdbcScan *scan, int64_t page_rows, GError **error)
{
    for (int64_t offset = 0;; offset += page_rows) {
        /* There is no ORDER BY, which would sort the table for each page. With no index to choose from, every statement
         * goes through the snapshot's rows in the order of their storage. */
        g_autoptr(Clause) statement = odbc_scan_select(scan, scan->select_list, "USE INDEX ()");
        clause_add_sql(statement, " LIMIT %" G_GINT64_FORMAT " OFFSET %" G_GINT64_FORMAT, page_rows, offset);

        int64_t row_count;
        if (!odbc_scan_read_page(scan, statement, &row_count, error))
            return false;
        if (row_count != page_rows)
            return true;
    }
}

/* Sets `*fits` to whether a scan of a MySQL table has no more than `page_rows` rows. */
static bool check_fits_one_page(const OdbcScan *scan, int64_t page_rows, bool *fits, GError **error)
{
    g_autoptr(Clause) statement = odbc_scan_select(scan, "1", "");
    clause_add_sql(statement, " LIMIT 1 OFFSET %" G_GINT64_FORMAT, page_rows);

    json_auto_t *rows_beyond_page = clause_query(statement, scan->odbc, error);
    if (!rows_beyond_page)
        return false;

    *fits = json_array_size(rows_beyond_page) == 0;
    return true;
}

/* Reads a table of MySQL's by PAGING_BY_KEY or PAGING_BY_OFFSET. */
static bool scan_mysql_table(const OdbcScan *scan, GError **error)
{
    /* The limit keeps the multiplication from overflowing. */
    bool by_offset = scan->paging->method == PAGING_BY_OFFSET;
    int64_t page_rows = MIN(scan->paging->page_rows, INT32_MAX);
    if (by_offset)
        page_rows *= OFFSET_PAGE_FACTOR;

    /* Both methods force their own way through the table, but a few new rows are best left to whatever index finds
     * them. */
    bool fits_one_page;
    if (!check_fits_one_page(scan, page_rows, &fits_one_page, error))
        return false;
    if (fits_one_page)
        return scan_in_one_statement(scan, error);

    if (by_offset)
        return scan_by_offset(scan, page_rows, error);
    return key_pages_scan(scan, error);
}

bool pages_scan(const OdbcScan *scan, GError **error)
{
    PagingMethod method = scan->paging->method;
    if (method == PAGING_NONE || scan->is_small)
        return scan_in_one_statement(scan, error);
    if (method == PAGING_BY_RANGES)
        return scan_by_ranges(scan, error);
    if (method == PAGING_BY_CURSOR)
        return scan_by_cursor(scan, error);
    return scan_mysql_table(scan, error);
}
