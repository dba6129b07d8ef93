#include "worker/connectors/odbc/ranges.h"

#include "worker/connectors/odbc/value.h"

/* Returns, as odbc_collect() does, a row with the first value of each page but the first, in rising order. */
static json_t *find_boundaries(Odbc *odbc, const char *from, const Paging *paging, const Clause *filter, GError **error)
{
    const OdbcColumn *column = paging->range_column;
    g_autofree char *name = odbc_quote_name(odbc, column->name);

    /* MySQL sorts an ENUM by its place in the type's list, but compares it as text. So it is sorted as text too. */
    bool may_be_enum = odbc_dialect(odbc) == DIALECT_MYSQL && column->type == ODBC_TYPE_TEXT && !column->is_varchar;
    g_autofree char *sort_key = NULL;
    if (may_be_enum)
        sort_key = g_strdup_printf("CONCAT(%s, '')", name);
    else
        sort_key = g_strdup(name);

    g_autoptr(Clause) numbered = clause_new("SELECT %s AS tidemark_key, ROW_NUMBER() OVER (ORDER BY %s) AS "
                                            "tidemark_place FROM %s WHERE %s IS NOT NULL",
                                            name, sort_key, from, name);
    clause_add(numbered, " AND ", filter);

    g_autoptr(Clause) statement = clause_new("SELECT tidemark_key");
    clause_add(statement, " FROM ", numbered);
    clause_add_sql(statement, " numbered WHERE tidemark_place > 1 AND (tidemark_place - 1) %% %" G_GINT64_FORMAT " = 0",
                   paging->page_rows);
    clause_add_sql(statement, " ORDER BY tidemark_place");
    return clause_query(statement, odbc, error);
}

/* Whether `text`, a value of `column`, is safe to compare rows with. A comparison with a value that is not valid for
 * its type, such as 0000-00-00, may be neither true nor false. `text` is NULL for a value that is not UTF-8. */
static bool can_be_boundary(const OdbcColumn *column, const char *text)
{
    if (!text)
        return false;

    g_autoptr(GString) value = g_string_new(text);
    return value_check(value, column->type) == VALUE_FITS;
}

/* Returns a new condition for the rows whose `column` is from `lower` up to but not including `upper`. One of the two
 * may be NULL, which leaves that end open. */
static Clause *build_range(const Odbc *odbc, const OdbcColumn *column, const char *lower, const char *upper)
{
    g_autofree char *name = odbc_quote_name(odbc, column->name);
    Clause *range = clause_new_empty();

    if (lower) {
        clause_add_sql(range, "%s >= ", name);
        clause_add_value(range, odbc_dialect(odbc), column, lower);
    }
    if (lower && upper)
        clause_add_sql(range, " AND ");
    if (upper) {
        clause_add_sql(range, "%s < ", name);
        clause_add_value(range, odbc_dialect(odbc), column, upper);
    }
    return range;
}

/* Appends to `ranges` the conditions that `boundaries`, from find_boundaries(), cut `column` into. Appends none if
 * there is no boundary that can be used. */
static void add_ranges(GPtrArray *ranges, const Odbc *odbc, const OdbcColumn *column, const json_t *boundaries)
{
    const char *lower = NULL;
    json_each (cells, boundaries) {
        /* A value that many rows share may be given twice, which would make an empty range. */
        const char *upper = odbc_cell(cells, 0);
        if (!can_be_boundary(column, upper) || g_strcmp0(upper, lower) == 0)
            continue;

        g_ptr_array_add(ranges, build_range(odbc, column, lower, upper));
        lower = upper;
    }
    if (!lower)
        return;

    /* The last range has no end, and NULL is in no range at all. */
    g_autofree char *name = odbc_quote_name(odbc, column->name);
    g_ptr_array_add(ranges, build_range(odbc, column, lower, NULL));
    g_ptr_array_add(ranges, clause_new("%s IS NULL", name));
}

static void free_range(void *range)
{
    clause_free(range);
}

GPtrArray *odbc_ranges_list(Odbc *odbc, const char *from, const Paging *paging, const Clause *filter, GError **error)
{
    g_autoptr(GPtrArray) ranges = g_ptr_array_new_with_free_func(free_range);

    if (paging->range_column) {
        json_auto_t *boundaries = find_boundaries(odbc, from, paging, filter, error);
        if (!boundaries)
            return NULL;
        add_ranges(ranges, odbc, paging->range_column, boundaries);
    }

    if (ranges->len == 0)
        g_ptr_array_add(ranges, clause_new_true());
    return g_steal_pointer(&ranges);
}
