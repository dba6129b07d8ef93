#include "worker/load/apply/shrink_guard.h"

enum { SHRINK_GUARD_ROWS = 100 };

bool shrink_guard_check(const TableLoad *load, int64_t lost, int64_t left, GError **error)
{
    bool is_allowed = load->run->allow_shrink || load->collection->allow_shrink || load->route->allow_shrink;
    bool loses_most = left + lost > SHRINK_GUARD_ROWS && left < lost;

    /* A small table may well be emptied. Any other source that gives nothing has more likely gone wrong. */
    bool is_emptied = left == 0 && !load->run->plan->traits.is_table;
    if (lost > 0 && !is_allowed && (loses_most || is_emptied))
        return fail(error, ERROR_PERMANENT,
                    "the table would shrink from %" G_GINT64_FORMAT " rows to %" G_GINT64_FORMAT
                    ". If that is right, pass --allow-shrink, or set allow_shrink: true",
                    left + lost, left);
    return true;
}
