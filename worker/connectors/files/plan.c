#include "worker/connectors/files/plan.h"

#include "common/config/route_settings.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/files/file_selection.h"
#include "worker/connectors/files/reader.h"
#include "worker/format/csv/csv_dialect.h"

enum { MAX_FILES_IN_RUN = 10000, MAX_FILES_IN_BATCH = 100, PEEKED_HEADERS = 50 };

static json_t *index_by_name(const json_t *files)
{
    json_t *index = json_object();
    json_each (file, files)
        json_object_set(index, json_text(file, "name"), file);
    return index;
}

static bool is_as_known(const json_t *file, const json_t *known)
{
    return json_equal(json_get(file, "identity"), json_get(json_get(known, json_text(file, "name")), "identity"));
}

static void leave_waiting(const json_t *file, Plan *plan)
{
    g_autofree char *notice =
        g_strdup_printf("%s is empty or still being written, and is left for a later run.", json_text(file, "name"));
    accumulator_add_notice(plan->accumulator, notice);
    plan->accumulator->is_partial = true;
}

/* A file that was written just now is watched for the rest of `settle`, so that the run after a copy finds it. */
static json_t *select_new(FileStore *shelf, const json_t *settings, const json_t *files, const json_t *positions,
                          Plan *plan, GError **error)
{
    int64_t settle_ms = json_int(settings, "settle"), wait_ms = 0;
    json_each (file, files)
        if (!is_as_known(file, positions) && json_int(file, "age_ms") < settle_ms)
            wait_ms = MAX(wait_ms, settle_ms - MAX(json_int(file, "age_ms"), 0));
    g_usleep((gulong)wait_ms * G_TIME_SPAN_MILLISECOND);
    json_auto_t *again = wait_ms ? inventory_list(shelf, settings, error) : json_incref((json_t *)files);
    json_auto_t *now = index_by_name(again);
    json_t *selected = again ? json_array() : NULL;
    json_each (file, again ? files : NULL) {
        if (is_as_known(file, positions))
            continue;
        if (!json_int(file, "size") || !is_as_known(file, now) ||
            (shelf->is_open && shelf->is_open(shelf, json_text(file, "name"))))
            leave_waiting(file, plan);
        else
            json_array_append(selected, file);
    }
    return selected;
}

static int compare_arrivals(const void *a, const void *b)
{
    int64_t first = json_int(*(json_t *const *)a, "arrived"), second = json_int(*(json_t *const *)b, "arrived");
    return (first > second) - (first < second);
}

/* So that a complete read gives each key the value that the runs before it did. Files of one run stay in name order. */
static json_t *sort_by_arrival(const json_t *files, const json_t *known)
{
    int64_t now_ms = g_get_real_time() / 1000;
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    json_each (file, files) {
        json_object_set_new(file, "arrived",
                            json_integer(json_int(json_get(known, json_text(file, "name")), "arrived") ?: now_ms));
        g_ptr_array_add(all, file);
    }
    g_ptr_array_sort(all, compare_arrivals);
    json_t *sorted = json_array();
    for (unsigned i = 0; i < all->len; i++)
        json_array_append(sorted, all->pdata[i]);
    return sorted;
}

static void add_spellings(json_t *spellings, const json_t *names)
{
    json_each (name, names) {
        g_autofree char *folded = csv_fold_name(json_string_value(name));
        if (!json_get(spellings, folded))
            json_object_set(spellings, folded, name);
    }
}

static void list_words(const char *sql, json_t *names)
{
    g_autoptr(GRegex) token = g_regex_new("'[^']*'|\"([^\"]+)\"|([\\w]+)", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(token, sql ?: "", 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_auto(GStrv) groups = g_match_info_fetch_all(match);
        g_autofree char *word = groups[1] && groups[2] ? g_ascii_strdown(groups[2], -1) : g_strdup(groups[1]);
        json_array_append_new(names, json_string(word));
    }
}

/* A header's names are spelled as the settings have them, or else as the target does, or else as the first file does.
 * A column whose type is settled there is read as if it were declared. */
static bool gather_names(const ConnectorContext *source, FileStore *shelf, const json_t *files, json_t *context,
                         GError **error)
{
    const json_t *settings = source->settings;
    json_auto_t *names = json_array();
    json_each_member (field, declared, json_get(settings, "columns"))
        json_array_append_new(names, json_string(field));
    json_array_extend(names, (json_t *)into_source_key(settings));
    json_array_extend(names, json_get(settings, "watermark"));
    json_auto_t *known = source->read_names(source, error);
    json_t *types = json_object(), *spellings = json_object();
    json_object_update_new(context, json_pack("{so so}", "types", types, "spellings", spellings));
    json_each (field, known) {
        json_array_append(names, json_get(field, "name"));
        if (json_text(field, "type") && !json_text_is(types, json_text(field, "name"), "text"))
            json_object_set(types, json_text(field, "name"), json_get(field, "type"));
    }
    json_each (route, json_get(settings, "names") ? NULL : json_get(settings, "into")) {
        const json_t *stage = json_array_get(json_get(route, "stages"), 0);
        list_words(json_text(stage, "condition"), names);
        json_each_member (column, text, json_get(stage, "projection"))
            list_words(json_string_value(text), names);
    }
    add_spellings(spellings, names);
    for (size_t i = 0; i < MIN(json_array_size(files), PEEKED_HEADERS); i++) {
        json_auto_t *header = reader_peek_names(shelf, settings, json_array_get(files, i));
        add_spellings(spellings, header);
    }
    return known != NULL;
}

/* A name that comes again after its file was put away is another file's, and replaces nothing. */
static void add_batches(const ConnectorContext *source, const json_t *files, Plan *plan)
{
    const json_t *settings = source->settings;
    bool is_put_away = json_get(settings, "archive") || json_flag(settings, "remove");
    int64_t room = 0;
    json_each (file, files) {
        if (file_index == MAX_FILES_IN_RUN && !source->must_be_whole) {
            plan->accumulator->has_more = true;
            return;
        }
        const char *name = json_text(file, "name");
        json_object_del(file, "age_ms");
        json_object_set_new(file, "part", json_integer((json_int_t)file_index + 1));
        json_object_update_new(
            accumulator_item(plan->accumulator, name)->state,
            json_pack("{sO sO sO so*}", "arrived", json_get(file, "arrived"), "identity", json_get(file, "identity"),
                      "part", json_get(file, "part"), "ledger",
                      is_put_away ? json_sprintf("%s %s", name, json_text(file, "identity")) : NULL));
        json_t *batch = json_array_get(plan->batches, json_array_size(plan->batches) - 1);
        if (json_int(file, "size") > room || json_array_size(batch) == MAX_FILES_IN_BATCH) {
            json_array_append_new(plan->batches, batch = json_array());
            room = json_int(settings, "batch_kb") * 1024;
        }
        room -= json_int(file, "size");
        json_array_append(batch, file);
    }
}

static void forget_gone(const json_t *files, const json_t *positions, Plan *plan)
{
    json_auto_t *present = index_by_name(files);
    int count = 0;
    json_each_member (name, position, positions)
        if (!json_get(present, name) && count++ < MAX_FILES_IN_RUN)
            json_object_set_new(accumulator_item(plan->accumulator, name)->state, "gone", json_true());
}

bool files_plan(ConnectorContext *source, Plan *plan, GError **error)
{
    const json_t *settings = source->settings;
    if (source->range)
        return fail(error, ERROR_CONFIG, "files have no range. Use --full");
    plan_stream(plan)->format = ROWS_JSON;
    plan->is_incremental = plan_stream(plan)->has_files = true;
    source_restart_if_changed(source, plan, json_text(source->connection, "url"),
                              "The files' address has changed, so all of them were read.");
    plan->ignores_checkpoint |= into_any(settings, "mode", "replace");
    g_autoptr(FileStore) shelf = inventory_open_shelf(source->connection, error);
    json_auto_t *files = shelf ? inventory_list(shelf, settings, error) : NULL;
    bool goes_on = source->checkpoint && !plan->ignores_checkpoint, is_run = source->fence.token != 0;
    json_auto_t *known = files && (goes_on || is_run) ? source->read_positions(source, error) : json_object();
    json_auto_t *positions = goes_on ? json_incref(known) : json_object();
    json_auto_t *fresh = files && known ? select_new(shelf, settings, files, positions, plan, error) : NULL;
    json_auto_t *selected = fresh ? sort_by_arrival(fresh, known) : NULL;
    if (!selected || (json_array_size(selected) && !gather_names(source, shelf, selected, plan->context, error)))
        return false;
    if (!json_array_size(files) && !source->checkpoint)
        json_array_append_new(plan->notices, json_sprintf("No file matches %s.", json_text(settings, "files")));
    add_batches(source, selected, plan);
    forget_gone(files, positions, plan);
    return true;
}
