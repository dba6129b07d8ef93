#include "worker/connectors/odbc/key_pages.h"

#include "common/base/error.h"
#include "common/db/sql.h"

/* Has the session accept any date, because a key such as 2024-02-31 must still be one when it comes back from its
 * variable. */
static const char ACCEPT_ANY_DATE[] = "SET sql_mode = CONCAT(REPLACE(REPLACE(REPLACE(@@sql_mode, 'TRADITIONAL', ''), "
                                      "'NO_ZERO_DATE', ''), 'NO_ZERO_IN_DATE', ''), ',ALLOW_INVALID_DATES')";

/* The pieces of SQL that are the same for every page. The examples are for the key (a, b). */
typedef struct {
    char *index_hint;    /* FORCE INDEX (...) */
    char *sort_order;    /* a, b */
    char *start_page;    /* a statement that makes the last page's end the new page's start */
    char *store_end;     /* a select list that stores a row's key as the page's end */
    char *is_from_start; /* a condition: the key is at or after the page's start */
    char *is_before_end; /* a condition: the key is before the page's end */
} PageSql;

static void page_sql_clear(PageSql *sql)
{
    g_free(sql->index_hint);
    g_free(sql->sort_order);
    g_free(sql->start_page);
    g_free(sql->store_end);
    g_free(sql->is_from_start);
    g_free(sql->is_before_end);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PageSql, page_sql_clear)

/* Returns the key's quoted columns with commas between, newly allocated. */
static char *build_sort_order(const OdbcScan *scan)
{
    GString *columns = g_string_new(NULL);
    json_each (column, scan->paging->key) {
        g_autofree char *name = odbc_quote_name(scan->odbc, json_string_value(column));
        sql_append(columns, ", ", "%s", name);
    }
    return g_string_free(columns, false);
}

/* Returns a newly allocated statement that copies the variables of a page's end into those of its start, and notes that
 * no new end has been found yet. */
static char *build_start_page(const OdbcScan *scan)
{
    GString *statement = g_string_new("SET @tidemark_found = NULL");
    for (size_t i = 0; i < json_array_size(scan->paging->key); i++)
        g_string_append_printf(statement, ", @tidemark_from_%zu = @tidemark_to_%zu", i, i);
    return g_string_free(statement, false);
}

/* Returns a newly allocated select list that stores a row's key in the variables of a page's end, and notes that an end
 * has been found: "1, a, b INTO @tidemark_found, @tidemark_to_0, @tidemark_to_1". */
static char *build_store_end(const OdbcScan *scan)
{
    g_autoptr(GString) values = g_string_new("1");
    g_autoptr(GString) variables = g_string_new("@tidemark_found");
    json_each (column, scan->paging->key) {
        g_autofree char *name = odbc_quote_name(scan->odbc, json_string_value(column));
        g_string_append_printf(values, ", %s", name);
        g_string_append_printf(variables, ", @tidemark_to_%zu", column_index);

        /* An ENUM is compared as it is sorted only if it is compared with its number. */
        if (json_has_text(scan->paging->sorted_by_code, json_string_value(column)))
            g_string_append(values, " + 0");
    }
    return g_strdup_printf("%s INTO %s", values->str, variables->str);
}

/* Returns a newly allocated condition that compares the key with the variables `prefix`_0, `prefix`_1 and so on. The
 * key's last column is compared by `last_comparison`, and the others by `strict_comparison`.
 *
 * It is spelled out as `a > x OR a = x AND b >= y`, because no index would serve `(a, b) >= (x, y)`. */
static char *build_key_comparison(const OdbcScan *scan, const char *prefix, const char *strict_comparison,
                                  const char *last_comparison)
{
    const json_t *key = scan->paging->key;
    GString *condition = g_string_new(NULL);
    g_autoptr(GString) earlier_are_equal = g_string_new(NULL);

    json_each (column, key) {
        g_autofree char *name = odbc_quote_name(scan->odbc, json_string_value(column));
        g_autofree char *variable = g_strdup_printf("%s_%zu", prefix, column_index);
        bool is_last = column_index + 1 == json_array_size(key);
        const char *comparison = is_last ? last_comparison : strict_comparison;

        sql_append(condition, " OR ", "%s%s %s %s", earlier_are_equal->str, name, comparison, variable);
        g_string_append_printf(earlier_are_equal, "%s = %s AND ", name, variable);
    }
    return g_string_free(condition, false);
}

/* Returns the SQL for the scan's pages, which the caller clears. */
static PageSql page_sql_new(const OdbcScan *scan)
{
    g_autofree char *index = odbc_quote_name(scan->odbc, scan->paging->key_index);
    return (PageSql){
        .index_hint = g_strdup_printf("FORCE INDEX (%s)", index),
        .sort_order = build_sort_order(scan),
        .start_page = build_start_page(scan),
        .store_end = build_store_end(scan),
        .is_from_start = build_key_comparison(scan, "@tidemark_from", ">", ">="),
        .is_before_end = build_key_comparison(scan, "@tidemark_to", "<", "<"),
    };
}

/* Where a page stands among the others. The first has no start, and the last no end. */
typedef struct {
    bool is_first;
    bool is_last;
} PagePlace;

/* Returns a new statement that selects `select_list` from the scan's rows, from the page's start on. */
static Clause *select_from_start(const OdbcScan *scan, const PageSql *sql, const PagePlace *page,
                                 const char *select_list)
{
    Clause *statement = odbc_scan_select(scan, select_list, sql->index_hint);
    if (!page->is_first)
        clause_add_sql(statement, " AND (%s)", sql->is_from_start);
    return statement;
}

/* Sets the session's variables to the start and the end of the next page, and sets `page->is_last` if it has no end. */
static bool find_page_limits(const OdbcScan *scan, const PageSql *sql, PagePlace *page, GError **error)
{
    if (!odbc_run(scan->odbc, sql->start_page, NULL, error))
        return false;

    g_autoptr(Clause) statement = select_from_start(scan, sql, page, sql->store_end);
    clause_add_sql(statement, " ORDER BY %s LIMIT 1 OFFSET %" G_GINT64_FORMAT, sql->sort_order,
                   scan->paging->page_rows);
    if (!clause_run(statement, scan->odbc, error))
        return false;

    /* A SELECT ... INTO that finds no row leaves its variables as they were, so this one is then still NULL. */
    g_autofree char *found = NULL;
    if (!odbc_query_value(scan->odbc, "SELECT @tidemark_found", NULL, &found, error))
        return false;

    page->is_last = found == NULL;
    return true;
}

/* Whether a page has as many rows as it must, if the table has kept still. */
static bool has_expected_size(const OdbcScan *scan, const PagePlace *page, int64_t row_count)
{
    if (!page->is_last)
        return row_count == scan->paging->page_rows;

    /* A last page that follows another has at least the row whose key is its start. */
    return page->is_first || row_count > 0;
}

/* Reads the rows between the limits that find_page_limits() has set. */
static bool read_page(const OdbcScan *scan, const PageSql *sql, const PagePlace *page, GError **error)
{
    g_autoptr(Clause) statement = select_from_start(scan, sql, page, scan->select_list);
    if (!page->is_last)
        clause_add_sql(statement, " AND (%s)", sql->is_before_end);

    int64_t row_count;
    if (!odbc_scan_read_page(scan, statement, &row_count, error))
        return false;

    /* The page's end was found by sorting, and its rows by comparing. Its size proves that the two agree. */
    if (scan->is_snapshot && !has_expected_size(scan, page, row_count))
        return fail(error, ERROR_PERMANENT,
                    "the index %s does not give the rows in the order of their key. Check the table, or read it with a "
                    "query",
                    scan->paging->key_index);
    return true;
}

bool key_pages_scan(const OdbcScan *scan, GError **error)
{
    if (!odbc_run(scan->odbc, ACCEPT_ANY_DATE, NULL, error))
        return false;

    g_auto(PageSql) sql = page_sql_new(scan);
    PagePlace page = {.is_first = true, .is_last = false};
    while (!page.is_last) {
        if (!find_page_limits(scan, &sql, &page, error))
            return false;
        if (!read_page(scan, &sql, &page, error))
            return false;
        page.is_first = false;
    }
    return true;
}
