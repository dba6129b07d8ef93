#include "coordinator/background/sweep.h"

#include "common/base/log.h"
#include "coordinator/background/sweep.sql.h"

enum { SWEEP_TIMEOUT_MS = 10 * 60 * 1000 };

json_t *sweep_list_targets(Store *store, GError **error)
{
    return store_get_json(store, SQL_LIST_TARGETS, NULL, error);
}

static void log_outcome(void *unused, const json_t *order, const json_t *result, const GError *error)
{
    const char *target = json_text(json_get(order, "source"), "name");
    if (error)
        log_warn("could not look for orphaned staging in %s: %s", target, error->message);
    else if (json_int(result, "dropped"))
        log_info("dropped %" G_GINT64_FORMAT " orphaned staging tables in %s", json_int(result, "dropped"), target);
}

void sweep_targets(Store *store, OneOffTasks *errands, const json_t *targets)
{
    json_each (target, targets) {
        json_auto_t *order = json_pack("{ss so s[]}", "kind", "sweep", "source", json_copy(target), "secrets");
        g_autoptr(GError) error = NULL;
        json_auto_t *terms = store_get_json(store, "SELECT tidemark.history_sweep_terms()", NULL, &error);
        if (terms && store_unseal(store, json_get(order, "source"), json_get(order, "secrets"), &error)) {
            json_object_update(order, terms);
            one_off_tasks_add(errands, g_steal_pointer(&order), SWEEP_TIMEOUT_MS, log_outcome, NULL);
        } else {
            log_outcome(NULL, order, NULL, error);
        }
    }
}
