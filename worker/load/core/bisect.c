#include "worker/load/core/bisect.h"

enum { PAGE_PLACES = 2048, LEAST_PART_PAGES = 32, MOST_PARTS = 64 };

bool bisect_begin_try(Db *db, GError **error)
{
    return db_script(db, "SAVEPOINT sift", error);
}

bool bisect_end_try(Db *db, GError **refusal, GError **error)
{
    if (*refusal && !error_is(*refusal, ERROR_DATA)) {
        g_propagate_error(error, g_steal_pointer(refusal));
        return false;
    }
    return db_script(db, *refusal ? "ROLLBACK TO sift; RELEASE sift" : "RELEASE sift", error);
}

bool bisect_try(Db *db, const char *sql, GError **refusal, GError **error)
{
    if (!bisect_begin_try(db, error))
        return false;
    db_exec(db, sql, NULL, refusal);
    return bisect_end_try(db, refusal, error);
}

static char *spell_range(int64_t from, int64_t to)
{
    return g_strdup_printf("ctid >= '(%" G_GINT64_FORMAT ",%d)' AND ctid < '(%" G_GINT64_FORMAT ",%d)'",
                           from / PAGE_PLACES, (int)(from % PAGE_PLACES), to / PAGE_PLACES, (int)(to % PAGE_PLACES));
}

/* Places count through the pages' rows. */
static bool sift_range(Db *db, const BisectOps *sieve, int64_t from, int64_t to, GError **error)
{
    g_autofree char *range = spell_range(from, to);
    g_autoptr(GError) problem = NULL;
    if (!bisect_begin_try(db, error))
        return false;
    sieve->attempt(sieve->context, range, &problem);
    if (!bisect_end_try(db, &problem, error))
        return false;
    if (!problem)
        return true;
    if (to == from + 1 && from % PAGE_PLACES == 0) { /* where no row can be, so the statement itself is at fault */
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    if (to == from + 1)
        return sieve->reject(sieve->context, range, problem, error);
    int64_t middle = (from + to) / 2;
    middle -= to - from > PAGE_PLACES ? middle % PAGE_PLACES : 0;
    return sift_range(db, sieve, from, middle, error) && sift_range(db, sieve, middle, to, error);
}

bool bisect_failing_rows(Db *db, const char *table, const BisectOps *sieve, GError **error)
{
    int64_t pages;
    if (!db_get_integer(db, "SELECT pg_relation_size($1::regclass) / current_setting('block_size')::integer",
                        DB_ARGS(table), &pages, error))
        return false;
    int64_t step = sieve->is_whole_first ? pages : MAX(pages / MOST_PARTS, LEAST_PART_PAGES);
    for (int64_t page = 0; page < pages; page += step)
        if (!sift_range(db, sieve, page * PAGE_PLACES, MIN(page + step, pages) * PAGE_PLACES, error))
            return false;
    return true;
}
