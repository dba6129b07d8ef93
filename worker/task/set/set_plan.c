#include "worker/task/set/set_plan.h"

#include "common/config/set_overrides.h"
#include "worker/load/staging/staging_tables.h"
#include "worker/task/set/set.h"
#include "worker/task/set/set_survey.h"
#include "worker/task/set/table_match.h"
#include "worker/task/set/table_runs.h"

enum {
    MAX_TABLES = 20000,
    SHARED_BATCH_BYTES = 16 << 20, /* tables share a batch until they are this large together */
};

/* Returns all tables of the source, as the `discover` hook lists them. */
static json_t *open_source(Task *task, Plan *plan, GError **error)
{
    const Connector *connector = task->connector;
    if (connector->set)
        return connector->set->open(&task->source, plan, error);

    if (!connector_has_capability(&connector->spec, CAN_DISCOVER)) {
        error_set_setting(error, "tables", "needs a connector that can list them");
        return NULL;
    }
    return connector->inspect->discover(&task->source, error);
}

/* A table must be in the log before the run's moment is fixed, so the tables are matched once for this, and then again
 * as of that moment. One that is made in between is polled until the next run. */
static bool prepare_log(Task *task, const json_t *known, GError **error)
{
    const Collection *set = task->run->collection;
    json_auto_t *listed = task->connector->inspect->discover(&task->source, error);
    if (!listed)
        return false;
    json_auto_t *early_notices = json_array();
    g_autoptr(GArray) matches = table_match_all(set, listed, known, early_notices, error);
    if (!matches)
        return false;

    json_auto_t *followers = table_match_list_log_settings(set, matches);
    json_auto_t *tables = json_array();
    json_each (settings, followers)
        json_array_append(tables, json_get(settings, "table"));
    return task->connector->set->prepare_log(&task->source, tables, task->run->plan, error);
}

/* Opens the source, and returns a new array of TableMatch. Sets `*listed` to all tables of the source. */
static GArray *find_tables(Task *task, json_t **listed, GError **error)
{
    const Collection *set = task->run->collection;
    Plan *plan = task->run->plan;
    json_auto_t *watermarks = set_overrides_collect(set->settings, "watermark");
    plan->is_incremental = json_array_size(watermarks) > 0 && !run_goes_by_table(task->run);

    json_auto_t *known = set_ask(task, "known", json_object(), error);
    if (!known)
        return NULL;
    bool follows_log = task->connector->log && plan->is_incremental && set_overrides_may_follow_log(set->settings);
    if (follows_log && !prepare_log(task, known, error))
        return NULL;

    *listed = open_source(task, plan, error);
    if (!*listed)
        return NULL;
    return table_match_all(set, *listed, known, plan->notices, error);
}

static bool is_small(const TableMatch *match)
{
    return match->bytes >= 0 && match->bytes < SHARED_BATCH_BYTES;
}

/* Small tables come first. A table that is truncated after the snapshot, and before it is read, costs a new plan, and
 * most tables that are truncated often are small. */
static int put_small_first(const void *a, const void *b)
{
    return (int)is_small(b) - (int)is_small(a);
}

static void add_batches(Plan *plan, const Collection *set, const GArray *matches, bool is_one_batch)
{
    Names *tables = NULL; /* of the last batch */
    int64_t bytes = 0;
    for (unsigned position = 0; position < matches->len; position++) {
        const TableMatch *match = &g_array_index(matches, TableMatch, position);
        bytes += match->bytes;

        bool has_room = is_small(match) && bytes <= SHARED_BATCH_BYTES && json_array_size(tables) < TABLES_PER_SURVEY;
        if (!tables || (!has_room && !is_one_batch)) {
            json_t *batch = json_pack("{si s[]}", "position", position, "tables");
            json_array_append_new(plan->batches, batch);
            tables = json_get(batch, "tables");
            bytes = match->bytes;
        }

        g_autofree char *first_name = set_table_collection_name(set->first_name, match->table);
        json_array_append_new(tables, json_string(first_name));
    }
}

bool set_plan(Task *task, GPtrArray *matched, GError **error)
{
    RunContext *run = task->run;
    plan_free(run->plan);
    run->plan = source_new_plan(&task->source);
    json_auto_t *tables = NULL;
    g_autoptr(GArray) matches = find_tables(task, &tables, error);
    if (!matches)
        return false;
    if (matches->len > MAX_TABLES)
        return fail_setting(error, "tables", "matches %u tables, over the limit of %d. Divide them among several sets",
                            matches->len, MAX_TABLES);

    /* With nobody to hold a snapshot, only one session can see all tables as of one moment. */
    bool lacks_holder = task->connector->set && !run->plan->needs_snapshot_holder;
    bool is_one_batch = lacks_holder || run->plan->needs_one_batch;
    g_array_sort(matches, put_small_first);
    if (!run_goes_by_table(run))
        add_batches(run->plan, run->collection, matches, is_one_batch);
    else if (!table_runs_plan(task, tables, matches, error))
        return false;
    for (unsigned i = 0; i < matches->len; i++)
        g_ptr_array_add(matched, g_steal_pointer(&g_array_index(matches, TableMatch, i).table));

    /* The set has a checkpoint too, so that a change of settings which spoils those of its tables needs --reload. */
    json_object_set_new(run->plan->accumulator->state, "tables", json_integer(matched->len));
    staging_name_run(run, &task->source.fence);
    return true;
}
