#include "worker/task/set/table_runs.h"

#include "worker/load/table/dead_letter.h"
#include "worker/task/set/table_match.h"

static void add_table(const RunContext *run, const SetTable *table)
{
    g_autofree char *first_name = set_table_collection_name(run->collection->first_name, table);
    json_array_append_new(run->plan->batches, json_string(first_name));
}

/* The coordinator passes over the collections that are not tables of the set. */
static bool plan_replay(Task *task, GError **error)
{
    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return false;

    json_auto_t *first_names = dead_letters_list_collections(session, error);
    if (!first_names)
        return false;
    json_array_extend(task->run->plan->batches, first_names);
    return true;
}

/* Returns a new {the setting `table`: its columns}, for those of the source's tables whose columns are listed. */
static json_t *index_fields(const json_t *listed)
{
    json_t *fields = json_object();
    json_each (table, listed)
        if (json_get(table, "fields"))
            json_object_set(fields, json_text(json_get(table, "settings"), "table"), json_get(table, "fields"));
    return fields;
}

/* Whether a range can be read of a table. `fields` are its columns, or NULL if the source does not list them. */
static bool has_range_column(const Collection *table, const Names *fields, const RunRange *range)
{
    if (!fields)
        return true;
    if (range->column)
        return json_has_text(fields, range->column);

    json_each (name, table->watermark)
        if (json_has_text(fields, json_string_value(name)))
            return true;
    return false;
}

static bool plan_range(const RunContext *run, const json_t *listed, const GArray *matches, GError **error)
{
    json_auto_t *fields = index_fields(listed);
    for (unsigned i = 0; i < matches->len; i++) {
        const SetTable *table = g_array_index(matches, TableMatch, i).table;
        json_auto_t *derived = set_table_derive_collection(run->collection, table);
        g_autoptr(Collection) collection = collection_from_json(derived, error);
        if (!collection)
            return false;
        if (has_range_column(collection, json_get(fields, table->table), run->range))
            add_table(run, table);
    }

    const char *column = run->range->column;
    size_t left_out = matches->len - json_array_size(run->plan->batches);
    if (left_out == matches->len && column)
        return fail(error, ERROR_CONFIG, "--column names \"%s\", which none of the tables has", column);
    if (left_out == matches->len)
        return fail(error, ERROR_CONFIG, "no table has a watermark that is a column. Name one with --column");

    if (left_out > 0)
        json_array_append_new(run->plan->notices,
                              json_sprintf("The range left out %zu of the %u tables, for lack of the column %s.",
                                           left_out, matches->len, column ?: "of a watermark"));
    return true;
}

bool table_runs_plan(Task *task, const json_t *listed, const GArray *matches, GError **error)
{
    const RunContext *run = task->run;
    task_release_source(task);
    run->plan->needs_snapshot_holder = false;

    if (run_is_replay(run))
        return plan_replay(task, error);
    if (run->range)
        return plan_range(run, listed, matches, error);

    for (unsigned i = 0; i < matches->len; i++)
        add_table(run, g_array_index(matches, TableMatch, i).table);
    return true;
}
