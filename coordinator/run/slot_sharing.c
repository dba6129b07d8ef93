#include "coordinator/run/slot_sharing.h"

static int compare_runs(const void *a, const void *b, void *unused)
{
    return rank_compare(run_rank(a), run_rank(b));
}

void slot_sharing_hand_out(GQueue *runs, Fleet *fleet, RunAdvancer advance, void *context)
{
    /* Every run moves to `candidates`, and comes back to `runs` once it can do no more for now. */
    GQueue candidates = *runs;
    g_queue_init(runs);
    g_queue_sort(&candidates, compare_runs, NULL);

    const Run *best_waiting = NULL;
    while (!g_queue_is_empty(&candidates)) {
        Run *run = g_queue_pop_head(&candidates);
        RunProgress progress = advance(context, run);

        if (progress == RUN_MOVED) {
            /* With one more task in flight, the run may now rank below another. */
            g_queue_insert_sorted(&candidates, run, compare_runs, NULL);
        } else if (run_is_over(run)) {
            run_free(run);
        } else {
            g_queue_push_tail(runs, run);
            if (progress == RUN_WANTS_SLOT && !best_waiting)
                best_waiting = run;
        }
    }

    if (best_waiting) {
        Rank rank = run_rank(best_waiting);
        fleet_set_waiting_rank(fleet, &rank);
    } else {
        fleet_set_waiting_rank(fleet, NULL);
    }
}
