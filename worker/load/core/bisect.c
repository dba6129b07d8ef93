#include "worker/load/core/bisect.h"

/* A ctid is a page and an offset within it. So that a range can be halved, the two are made into one number, a *place*:
 * page * PLACES_PER_PAGE + offset. No page has that many rows. Offsets count from 1, so the first place of each page
 * never has a row. */
enum { PLACES_PER_PAGE = 2048 };

/* A table is cut into about FIRST_RANGES ranges before anything has failed, so that a bad row undoes little work. */
enum { FIRST_RANGES = 64, MIN_FIRST_RANGE_PAGES = 32 };

bool bisect_begin_try(Db *db, GError **error)
{
    return db_script(db, "SAVEPOINT bisect", error);
}

bool bisect_end_try(Db *db, GError **refusal, GError **error)
{
    if (!*refusal)
        return db_script(db, "RELEASE bisect", error);

    if (!error_is(*refusal, ERROR_DATA)) {
        g_propagate_error(error, g_steal_pointer(refusal));
        return false;
    }
    return db_script(db, "ROLLBACK TO bisect; RELEASE bisect", error);
}

bool bisect_try(Db *db, const char *sql, GError **refusal, GError **error)
{
    if (!bisect_begin_try(db, error))
        return false;
    db_exec(db, sql, NULL, refusal);
    return bisect_end_try(db, refusal, error);
}

static char *place_to_ctid(int64_t place)
{
    int64_t page = place / PLACES_PER_PAGE;
    int offset = (int)(place % PLACES_PER_PAGE);
    return g_strdup_printf("'(%" G_GINT64_FORMAT ",%d)'", page, offset);
}

/* Returns a SQL condition for the rows from the place `start` up to, but not including, the place `end`. */
static char *range_to_sql(int64_t start, int64_t end)
{
    g_autofree char *start_ctid = place_to_ctid(start);
    g_autofree char *end_ctid = place_to_ctid(end);
    return g_strdup_printf("ctid >= %s AND ctid < %s", start_ctid, end_ctid);
}

/* Returns the place at which to halve a range. A range of several pages is cut between two pages. */
static int64_t find_middle(int64_t start, int64_t end)
{
    int64_t middle = (start + end) / 2;
    if (end - start > PLACES_PER_PAGE)
        middle -= middle % PLACES_PER_PAGE;
    return middle;
}

/* Attempts the rows from the place `start` up to `end`. If they fail, goes on with each half, down to single rows. */
static bool bisect_range(Db *db, const BisectOps *ops, int64_t start, int64_t end, GError **error)
{
    g_autofree char *range = range_to_sql(start, end);
    g_autoptr(GError) refusal = NULL;

    if (!bisect_begin_try(db, error))
        return false;
    ops->attempt(ops->context, range, &refusal);
    if (!bisect_end_try(db, &refusal, error))
        return false;
    if (!refusal)
        return true;

    if (end - start > 1) {
        int64_t middle = find_middle(start, end);
        if (!bisect_range(db, ops, start, middle, error))
            return false;
        return bisect_range(db, ops, middle, end, error);
    }

    /* No row can be at the first place of a page, so a failure there is the statement's own. */
    if (start % PLACES_PER_PAGE == 0) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return false;
    }
    return ops->reject(ops->context, range, refusal, error);
}

static bool count_pages(Db *db, const char *table, int64_t *pages, GError **error)
{
    return db_get_integer(db, "SELECT pg_relation_size($1::regclass) / current_setting('block_size')::integer",
                          DB_ARGS(table), pages, error);
}

bool bisect_failing_rows(Db *db, const char *table, const BisectOps *ops, GError **error)
{
    int64_t pages;
    if (!count_pages(db, table, &pages, error))
        return false;

    int64_t range_pages = MAX(pages / FIRST_RANGES, MIN_FIRST_RANGE_PAGES);
    if (ops->attempts_all_rows_first)
        range_pages = pages;

    for (int64_t start_page = 0; start_page < pages; start_page += range_pages) {
        int64_t end_page = MIN(start_page + range_pages, pages);
        if (!bisect_range(db, ops, start_page * PLACES_PER_PAGE, end_page * PLACES_PER_PAGE, error))
            return false;
    }
    return true;
}
