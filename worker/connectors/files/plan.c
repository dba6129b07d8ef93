#include "worker/connectors/files/plan.h"

#include "common/protocol/accumulator.h"
#include "worker/connectors/files/column_context.h"
#include "worker/connectors/files/file_position.h"
#include "worker/connectors/files/file_selection.h"
#include "worker/connectors/files/store_factory.h"

enum { MAX_FILES_IN_RUN = 10000, MAX_FILES_IN_BATCH = 100 };

/* What a plan is made from. */
typedef struct {
    FilesSettings settings;
    FileStore *store;
    GPtrArray *listed; /* of FileInfo: all the collection's files, in order of name */

    /* The positions that earlier runs left, or NULL if they were not needed. */
    json_t *stored_positions;

    /* The positions that decide what is new: `stored_positions`, or NULL in a complete read. */
    const json_t *positions;
} FilesPlanner;

static void planner_clear(FilesPlanner *planner)
{
    g_clear_pointer(&planner->store, file_store_free);
    g_clear_pointer(&planner->listed, g_ptr_array_unref);
    json_decref(planner->stored_positions);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FilesPlanner, planner_clear)

/* Sets what is true of every plan for files, and decides whether this one is a complete read. */
static void describe_read(const ConnectorContext *source, Plan *plan)
{
    plan_stream(plan)->format = ROWS_JSON;
    plan->is_incremental = true;
    plan_stream(plan)->has_files = true;

    FilesConnection connection = files_settings_decode_connection(source->connection);
    source_restart_if_changed(source, plan, connection.url,
                              "The files' address has changed, so all of them were read.");

    /* A table that is replaced needs the rows of every file. */
    if (collection_replaces_table(source->collection))
        plan->ignores_checkpoint = true;
}

/* Reads the files' positions into the planner, if this plan has a use for them. A position says which version of a file
 * was last read, and when a file of that name was first read; see file_position.h. */
static bool read_positions(FilesPlanner *planner, const ConnectorContext *source, const Plan *plan, GError **error)
{
    /* Even a complete read needs them, since files are loaded in the order in which they first came. A read that is
     * part of no run, such as a live query, has no fencing token, and does without. */
    bool uses_checkpoint = source->checkpoint && !plan->ignores_checkpoint;
    bool is_part_of_run = source->fence.token != 0;
    if (!uses_checkpoint && !is_part_of_run)
        return true;

    planner->stored_positions = source->read_positions(source, error);
    if (!planner->stored_positions)
        return false;

    if (uses_checkpoint)
        planner->positions = planner->stored_positions;
    return true;
}

/* Whether this run should read the file, provided that it is whole. */
static bool is_new(const FilesPlanner *planner, const FileInfo *file)
{
    return !file_position_is_current(planner->positions, file);
}

/* Returns how long it will be until every new file has been unchanged for the setting `settle`. */
static int64_t time_until_settled_ms(const FilesPlanner *planner)
{
    int64_t settle_ms = planner->settings.settle_ms;
    int64_t wait_ms = 0;

    for (unsigned i = 0; i < planner->listed->len; i++) {
        const FileInfo *file = planner->listed->pdata[i];
        if (!is_new(planner, file))
            continue;

        /* A file whose time is in the future counts as written just now. */
        int64_t age_ms = MAX(file->age_ms, 0);
        wait_ms = MAX(wait_ms, settle_ms - age_ms);
    }
    return wait_ms;
}

/* Waits until the new files have had time to settle, and returns a reference to a listing from then. Waiting lets a run
 * that is started right after a copy read the file, in place of leaving it for the next run. */
static GPtrArray *list_when_settled(const FilesPlanner *planner, GError **error)
{
    int64_t wait_ms = time_until_settled_ms(planner);
    if (wait_ms == 0)
        return g_ptr_array_ref(planner->listed);

    g_usleep((gulong)wait_ms * G_TIME_SPAN_MILLISECOND);
    return file_selection_list(planner->store, &planner->settings, error);
}

/* Whether a file's writer seems to be done with it, given a listing that was made once it had had time to settle. */
static bool is_whole(const FilesPlanner *planner, const FileInfo *file, const GPtrArray *settled_listing)
{
    const FileInfo *later = file_selection_find(settled_listing, file->name);
    if (!later || strcmp(later->identity, file->identity) != 0)
        return false;
    return !file_store_is_unfinished(planner->store, file);
}

/* Tells the user that a file is not read yet, and keeps the run from taking its rows for deleted. */
static void leave_for_later(const FileInfo *file, Plan *plan)
{
    g_autofree char *notice =
        g_strdup_printf("%s is empty or still being written, and is left for a later run.", file->name);
    accumulator_add_notice(plan->accumulator, notice);
    plan->accumulator->is_partial = true;
}

static int compare_arrivals(const void *first, const void *second)
{
    const BatchFile *first_file = first;
    const BatchFile *second_file = second;
    if (first_file->arrived_ms < second_file->arrived_ms)
        return -1;
    return first_file->arrived_ms > second_file->arrived_ms;
}

/* Returns a new array of a BatchFile for each file that is new and whole, in order of arrival, and not yet numbered.
 * Its elements borrow from the planner's listing. Notes in the plan each new file that is not whole. */
static GArray *choose_files(const FilesPlanner *planner, Plan *plan, GError **error)
{
    g_autoptr(GPtrArray) settled_listing = list_when_settled(planner, error);
    if (!settled_listing)
        return NULL;

    GArray *chosen = g_array_new(false, false, sizeof(BatchFile));
    int64_t now_ms = g_get_real_time() / G_TIME_SPAN_MILLISECOND;

    for (unsigned i = 0; i < planner->listed->len; i++) {
        const FileInfo *info = planner->listed->pdata[i];
        if (!is_new(planner, info))
            continue;
        if (!is_whole(planner, info, settled_listing)) {
            leave_for_later(info, plan);
            continue;
        }

        BatchFile file = {.info = *info, .arrived_ms = file_position_arrived_ms(planner->stored_positions, info->name)};
        if (file.arrived_ms == 0)
            file.arrived_ms = now_ms;
        g_array_append_val(chosen, file);
    }

    /* The sort is stable, so files that arrived together stay in order of name. */
    g_array_sort(chosen, compare_arrivals);
    return chosen;
}

/* Drops the files beyond what one run may have, and asks for another run to follow at once if there were any. */
static void limit_run(const ConnectorContext *source, GArray *files, Plan *plan)
{
    if (files->len <= MAX_FILES_IN_RUN || source->must_be_whole)
        return;

    g_array_set_size(files, MAX_FILES_IN_RUN);
    plan->accumulator->has_more = true;
}

/* Numbers the files, records their new positions, and packs them into batches in their order. A file that is larger
 * than a batch should be gets one to itself, which may then split it. */
static void add_batches(const FilesSettings *settings, GArray *files, Plan *plan)
{
    json_t *spec = NULL;
    int64_t room_bytes = 0;

    for (unsigned i = 0; i < files->len; i++) {
        BatchFile *file = &g_array_index(files, BatchFile, i);
        file->number = i + 1;
        file_position_record(plan, file, settings->disposal);

        if (!spec || file->info.size > room_bytes || json_array_size(spec) == MAX_FILES_IN_BATCH) {
            spec = json_array();
            json_array_append_new(plan->batches, spec);
            room_bytes = settings->batch_bytes;
        }

        json_array_append_new(spec, batch_spec_encode_file(file));
        room_bytes -= file->info.size;
    }
}

/* Has the positions of files that are no longer there removed. If there are very many, later runs remove the rest. */
static void forget_gone_files(const FilesPlanner *planner, Plan *plan)
{
    int count = 0;
    json_each_member (name, position, planner->positions) {
        if (file_selection_find(planner->listed, name))
            continue;

        file_position_forget(plan, name);
        count++;
        if (count == MAX_FILES_IN_RUN)
            return;
    }
}

bool files_plan_batches(ConnectorContext *source, Plan *plan, GError **error)
{
    if (source->range)
        return fail(error, ERROR_CONFIG, "files have no range. Use --full");
    describe_read(source, plan);

    g_auto(FilesPlanner) planner = {.settings = files_settings_decode_collection(source->settings)};
    planner.store = store_factory_open(source->connection, error);
    if (!planner.store)
        return false;
    planner.listed = file_selection_list(planner.store, &planner.settings, error);
    if (!planner.listed)
        return false;
    if (!read_positions(&planner, source, plan, error))
        return false;

    g_autoptr(GArray) files = choose_files(&planner, plan, error);
    if (!files)
        return false;
    if (files->len > 0) {
        if (!column_context_gather(source, planner.store, &planner.settings, files, plan, error))
            return false;
    }

    /* On a first run, no match is more likely a mistake in the glob than an inbox that has been emptied. */
    if (planner.listed->len == 0 && !source->checkpoint)
        json_array_append_new(plan->notices, json_sprintf("No file matches %s.", planner.settings.glob));

    limit_run(source, files, plan);
    add_batches(&planner.settings, files, plan);
    forget_gone_files(&planner, plan);
    return true;
}
