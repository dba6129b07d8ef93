#include "worker/connectors/odbc/pages.h"

#include "common/base/error.h"
#include "common/db/sql.h"
#include "worker/connectors/odbc/value.h"

/* Each page by offset costs a scan of all that lies before it, so those pages are larger. */
enum { OFFSET_PAGE_FACTOR = 10 };

typedef enum {
    PAGING_NONE,      /* the driver streams, or there is nothing to cut by */
    PAGING_BY_RANGES, /* of one column, whose boundaries are found first */
    PAGING_BY_KEY,    /* along a unique index of MySQL's */
    PAGING_BY_OFFSET, /* through a table of MySQL's that has no useful index */
} PagingMethod;

static PagingMethod choose_method(Dialect dialect, const OdbcRelation *relation, const json_t *column)
{
    if (dialect == DIALECT_SQLITE)
        return PAGING_NONE;
    if (relation->key_index)
        return PAGING_BY_KEY;

    bool is_indexed = column && json_has_text(relation->indexed, json_text(column, "name"));
    if (dialect == DIALECT_MYSQL && relation->is_table && relation->has_snapshots && !is_indexed)
        return PAGING_BY_OFFSET;
    return column ? PAGING_BY_RANGES : PAGING_NONE;
}

json_t *pages_choose(const Odbc *odbc, const OdbcRelation *relation, const json_t *column, int64_t rows)
{
    PagingMethod method = choose_method(odbc_dialect(odbc), relation, column);
    return json_pack("{si sI sO* ss* sO sO}", "method", method, "rows", (json_int_t)rows, "column", column, "index",
                     relation->key_index, "key", relation->unique_key, "sort_by_code", relation->sort_by_code);
}

static json_t *find_boundaries(Odbc *odbc, const char *from, const json_t *paging, const Clause *filter, GError **error)
{
    const json_t *column = json_get(paging, "column");
    g_autofree char *name = odbc_quote_name(odbc, json_text(column, "name"));

    /* An ENUM is sorted by its place, and compared as text. */
    bool may_be_enum =
        odbc_dialect(odbc) == DIALECT_MYSQL && json_text_is(column, "type", "text") && !json_flag(column, "is_varchar");
    g_autofree char *order = may_be_enum ? g_strdup_printf("CONCAT(%s, '')", name) : g_strdup(name);

    g_autoptr(Clause) statement = clause_new("SELECT tidemark_key FROM (SELECT %s AS tidemark_key, ROW_NUMBER() OVER "
                                             "(ORDER BY %s) AS tidemark_place FROM %s WHERE %s IS NOT NULL",
                                             name, order, from, name);
    clause_add(statement, " AND ", filter);
    clause_add_sql(statement,
                   ") numbered WHERE tidemark_place > 1 AND (tidemark_place - 1) %% %" G_GINT64_FORMAT
                   " = 0 ORDER BY tidemark_place",
                   json_int(paging, "rows"));
    return clause_query(statement, odbc, error);
}

/* Either end may be NULL. */
static json_t *describe_range(const Odbc *odbc, const json_t *column, const char *from, const char *to)
{
    g_autofree char *name = odbc_quote_name(odbc, json_text(column, "name"));
    g_autoptr(Clause) range = clause_new("%s", name);
    if (!from && !to)
        clause_add_sql(range, " IS NULL");
    if (from) {
        clause_add_sql(range, " >= ");
        clause_add_value(range, odbc_dialect(odbc), column, from);
    }
    if (from && to)
        clause_add_sql(range, " AND %s", name);
    if (to) {
        clause_add_sql(range, " < ");
        clause_add_value(range, odbc_dialect(odbc), column, to);
    }
    return clause_to_json(range);
}

/* A comparison with a value such as 0000-00-00 may be neither true nor false. */
static bool can_be_boundary(const json_t *column, const char *text)
{
    g_autoptr(GString) value = g_string_new(text);
    return text && value_check(value, value_kind_of(json_text(column, "type"))) == VALUE_FITS;
}

/* The ranges are half-open and the outer two unbounded, so each row is in one, wherever the boundaries fall. */
json_t *pages_list_ranges(Odbc *odbc, const char *from, const json_t *paging, const Clause *filter, GError **error)
{
    const json_t *column = json_get(paging, "column");
    json_auto_t *boundaries = column ? find_boundaries(odbc, from, paging, filter, error) : json_array();
    if (!boundaries)
        return NULL;

    json_t *ranges = json_array();
    const char *lower = NULL;
    json_each (row, boundaries) {
        const char *to = odbc_cell(row, 0);
        if (!can_be_boundary(column, to) || g_strcmp0(to, lower) == 0)
            continue;
        json_array_append_new(ranges, describe_range(odbc, column, lower, to));
        lower = to;
    }

    if (lower) {
        json_array_append_new(ranges, describe_range(odbc, column, lower, NULL));
        json_array_append_new(ranges, describe_range(odbc, column, NULL, NULL));
    } else {
        g_autoptr(Clause) everything = clause_new("1 = 1");
        json_array_append_new(ranges, clause_to_json(everything));
    }
    return ranges;
}

/* `hint` follows the table's name. */
static Clause *begin_select(const Scan *scan, const char *list, const char *hint)
{
    Clause *statement = clause_new("SELECT %s FROM %s %s", list, scan->from, hint);
    clause_add(statement, " WHERE ", scan->filter);
    return statement;
}

/* Sets `*count` to the rows that there were. */
static bool read_page(const Scan *scan, const Clause *statement, int64_t *count, GError **error)
{
    if (!odbc_run(scan->odbc, statement->sql->str, statement->values, error))
        return false;

    for (*count = 0;; ++*count) {
        bool has_row;
        if (!odbc_fetch(scan->odbc, &has_row, error))
            return false;
        if (!has_row)
            return true;
        if (!scan->take_row(scan->context, error))
            return false;
    }
}

static bool scan_whole(const Scan *scan, GError **error)
{
    g_autoptr(Clause) statement = begin_select(scan, scan->list, "");
    return read_page(scan, statement, &(int64_t){0}, error);
}

static bool scan_by_ranges(const Scan *scan, GError **error)
{
    json_auto_t *ranges = pages_list_ranges(scan->odbc, scan->from, scan->paging, scan->filter, error);
    if (!ranges)
        return false;

    json_each (json, ranges) {
        g_autoptr(Clause) range = clause_from_json(json);
        g_autoptr(Clause) statement = begin_select(scan, scan->list, "");
        clause_add(statement, " AND ", range);
        if (!read_page(scan, statement, &(int64_t){0}, error))
            return false;
    }
    return true;
}

/* With no index to choose from, every statement goes through the snapshot's rows in the order of their storage. */
static bool scan_by_offset(const Scan *scan, int64_t page_rows, GError **error)
{
    int64_t count = page_rows;
    for (int64_t offset = 0; count == page_rows; offset += page_rows) {
        g_autoptr(Clause) statement = begin_select(scan, scan->list, "USE INDEX ()");
        clause_add_sql(statement, " LIMIT %" G_GINT64_FORMAT " OFFSET %" G_GINT64_FORMAT, page_rows, offset);
        if (!read_page(scan, statement, &count, error))
            return false;
    }
    return true;
}

/* The SQL for walking along a unique index. A page runs from the key in the variables @tidemark_from_N up to that in
 * @tidemark_to_N. The keys stay in the server, so nothing depends on how a driver spells them. */
typedef struct {
    GString *hint;
    GString *order;
    GString *values;    /* the key, as it is compared */
    GString *variables; /* that receive it */
    GString *advance;   /* the statement that goes on to the next page */
    GString *is_from;
    GString *is_before;
} KeyWalk;

static void key_walk_clear(KeyWalk *walk)
{
    GString *all[] = {walk->hint,    walk->order,   walk->values,   walk->variables,
                      walk->advance, walk->is_from, walk->is_before};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        g_string_free(all[i], true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KeyWalk, key_walk_clear)

static KeyWalk key_walk_new(const Scan *scan)
{
    KeyWalk walk = {.hint = g_string_new(NULL),
                    .order = g_string_new(NULL),
                    .values = g_string_new(NULL),
                    .variables = g_string_new(NULL),
                    .advance = g_string_new("SET @tidemark_found = NULL"),
                    .is_from = g_string_new(NULL),
                    .is_before = g_string_new(NULL)};
    g_autofree char *index = odbc_quote_name(scan->odbc, json_text(scan->paging, "index"));
    g_string_printf(walk.hint, "FORCE INDEX (%s)", index);

    /* An index serves `a > x OR a = x AND b >= y`, but not `(a, b) >= (x, y)`. */
    const json_t *key = json_get(scan->paging, "key");
    g_autoptr(GString) ties_from = g_string_new(NULL);
    g_autoptr(GString) ties_to = g_string_new(NULL);
    json_each (part, key) {
        g_autofree char *name = odbc_quote_name(scan->odbc, json_string_value(part));
        bool sorts_by_code = json_has_text(json_get(scan->paging, "sort_by_code"), json_string_value(part));
        bool is_last = part_index + 1 == json_array_size(key);

        sql_append(walk.order, ", ", "%s", name);
        sql_append(walk.values, ", ", "%s%s", name, sorts_by_code ? " + 0" : "");
        sql_append(walk.variables, ", ", "@tidemark_to_%zu", part_index);
        sql_append(walk.advance, ", ", "@tidemark_from_%zu = @tidemark_to_%zu", part_index, part_index);
        sql_append(walk.is_from, " OR ", "%s%s %s @tidemark_from_%zu", ties_from->str, name, is_last ? ">=" : ">",
                   part_index);
        sql_append(walk.is_before, " OR ", "%s%s < @tidemark_to_%zu", ties_to->str, name, part_index);
        g_string_append_printf(ties_from, "%s = @tidemark_from_%zu AND ", name, part_index);
        g_string_append_printf(ties_to, "%s = @tidemark_to_%zu AND ", name, part_index);
    }
    return walk;
}

/* Finds the key at which the next page is to begin, or else sets `*is_last`. */
static bool find_page_end(const Scan *scan, const KeyWalk *walk, bool is_first, bool *is_last, GError **error)
{
    if (!odbc_run(scan->odbc, walk->advance->str, NULL, error))
        return false;

    g_autofree char *list = g_strdup_printf("1, %s INTO @tidemark_found, %s", walk->values->str, walk->variables->str);
    g_autoptr(Clause) statement = begin_select(scan, list, walk->hint->str);
    if (!is_first)
        clause_add_sql(statement, " AND (%s)", walk->is_from->str);
    clause_add_sql(statement, " ORDER BY %s LIMIT 1 OFFSET %" G_GINT64_FORMAT, walk->order->str,
                   json_int(scan->paging, "rows"));
    if (!odbc_run(scan->odbc, statement->sql->str, statement->values, error))
        return false;

    json_auto_t *found = odbc_query(scan->odbc, "SELECT @tidemark_found", NULL, error);
    *is_last = !odbc_cell(json_array_get(found, 0), 0);
    return found != NULL;
}

static bool scan_by_key(const Scan *scan, GError **error)
{
    /* A key such as 2024-02-31 must still be a date when it comes back from its variable. */
    static const char TAKE_ANY_DATE[] = "SET sql_mode = CONCAT(REPLACE(REPLACE(REPLACE(@@sql_mode, 'TRADITIONAL', ''), "
                                        "'NO_ZERO_DATE', ''), 'NO_ZERO_IN_DATE', ''), ',ALLOW_INVALID_DATES')";
    if (!odbc_run(scan->odbc, TAKE_ANY_DATE, NULL, error))
        return false;

    g_auto(KeyWalk) walk = key_walk_new(scan);
    for (bool is_first = true, is_last = false; !is_last; is_first = false) {
        if (!find_page_end(scan, &walk, is_first, &is_last, error))
            return false;

        g_autoptr(Clause) statement = begin_select(scan, scan->list, walk.hint->str);
        if (!is_first)
            clause_add_sql(statement, " AND (%s)", walk.is_from->str);
        if (!is_last)
            clause_add_sql(statement, " AND (%s)", walk.is_before->str);
        int64_t count;
        if (!read_page(scan, statement, &count, error))
            return false;

        /* The page's size is known, which proves that the key is compared as it is sorted. */
        bool is_as_expected = is_last ? count > 0 || is_first : count == json_int(scan->paging, "rows");
        if (scan->is_snapshot && !is_as_expected)
            return fail(error, ERROR_PERMANENT,
                        "the index %s does not give the rows in the order of their key. Check the table, or read it "
                        "with a query",
                        json_text(scan->paging, "index"));
    }
    return true;
}

/* Paging forces its own way through the table, but a few new rows are best left to whatever index finds them. */
static bool fits_one_page(const Scan *scan, int64_t page_rows, bool *fits, GError **error)
{
    g_autoptr(Clause) statement = begin_select(scan, "1", "");
    clause_add_sql(statement, " LIMIT 1 OFFSET %" G_GINT64_FORMAT, page_rows);
    json_auto_t *beyond = clause_query(statement, scan->odbc, error);
    *fits = json_array_size(beyond) == 0;
    return beyond != NULL;
}

bool pages_scan(const Scan *scan, GError **error)
{
    PagingMethod method = (PagingMethod)json_int(scan->paging, "method");
    if (method == PAGING_NONE || scan->is_small)
        return scan_whole(scan, error);
    if (method == PAGING_BY_RANGES)
        return scan_by_ranges(scan, error);

    int64_t page_rows = MIN(json_int(scan->paging, "rows"), INT32_MAX);
    if (method == PAGING_BY_OFFSET)
        page_rows *= OFFSET_PAGE_FACTOR;
    bool fits;
    if (!fits_one_page(scan, page_rows, &fits, error))
        return false;
    if (fits)
        return scan_whole(scan, error);
    return method == PAGING_BY_KEY ? scan_by_key(scan, error) : scan_by_offset(scan, page_rows, error);
}
