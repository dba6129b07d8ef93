#include "worker/connectors/rest/plan.h"

#include "common/base/redact.h"
#include "common/base/watermark.h"
#include "common/config/route_settings.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/rest/items.h"
#include "worker/connectors/rest/listing.h"
#include "worker/connectors/rest/request.h"
#include "worker/connectors/rest/time_format.h"
#include "worker/connectors/rest/window.h"
#include "worker/http/api.h"

static const Setting INITIAL[] = {
    {"path", SETTING_TEXT, .required = true, .help = "A request that gives the first position, where the API has one."},
    {"query", SETTING_PAIRS, .help = "Its parameters."},
    {"value", SETTING_TEXT, .required = true, .help = "A path to the position in its body."},
    {},
};

const Setting RESUME_SETTINGS[] = {
    {"url", SETTING_TEXT, .identity = true, .help = "A path to the address at which the next run begins."},
    {"value", SETTING_TEXT, .identity = true, .help = "Or a path to the next run's `${resume}`."},
    {"start", SETTING_TEXT,
     .help = "The value of `${resume.start}`, which is set only in the first request of a read with no position."},
    {"initial", SETTING_GROUP, .members = INITIAL, .is_optional = true},
    {},
};

static bool check_resume(const json_t *collection, json_t *secrets, GError **error)
{
    const json_t *resume = json_get(collection, "resume"), *initial = json_get(resume, "initial");
    if (!json_get(resume, "url") == !json_get(resume, "value"))
        return fail_setting(error, "resume", "must have one of url and value");
    if (json_get(resume, "value") && !request_uses(collection, "resume"))
        return fail_setting(error, "resume.value", "needs \"${resume}\" in the request, or as page.first");
    if (request_uses(collection, "window.from") || request_uses(collection, "window.to"))
        return fail_setting(error, "resume", "cannot stand beside a window in the request. Remove one of the two");
    if (!initial)
        return true;
    http_collect_secrets(json_text(initial, "path"), secrets);
    g_autoptr(Path) value = path_parse(json_text(initial, "value"), PATH_BODY, "resume.initial.value", error);
    return value != NULL;
}

bool rest_plan_check(const json_t *collection, json_t *secrets, GError **error)
{
    const json_t *resume = json_get(collection, "resume");
    if (!items_check(collection, error))
        return false;
    if (resume && !check_resume(collection, secrets, error))
        return false;

    if (json_get(collection, "backfill") &&
        (resume ? !json_get(resume, "initial") : !json_get(collection, "watermark")))
        return fail_setting(error, "backfill",
                            "needs a position to fix first: a watermark of times, or resume.initial");
    if (json_get(collection, "backfill") && json_get(collection, "for_each"))
        return fail_setting(error, "backfill", "cannot stand beside for_each");
    if (json_get(json_get(collection, "window"), "retention") && !json_get(collection, "backfill"))
        return fail_setting(error, "window.retention", "needs a backfill, to run when it has been overrun");
    return true;
}

typedef struct {
    char *const *path;
    JsonValue found;
} Wanted;

static JsonStream *open_initial(void *context)
{
    Wanted *wanted = context;
    JsonStream *stream = json_stream_new(NULL, NULL);
    json_stream_watch(stream, wanted->path, &wanted->found);
    return stream;
}

static json_t *fetch_initial(const ConnectorContext *source, GError **error)
{
    const json_t *initial = json_get(json_get(source->settings, "resume"), "initial");
    g_autoptr(Path) path = path_parse(json_text(initial, "value"), PATH_BODY, "", NULL);
    g_autoptr(Api) api = api_new(source, REST_SILENCE_S);
    g_autofree char *base = api_base(api, error);
    g_auto(Request) request = {0};
    Wanted wanted = {path->steps};
    bool fetched = base && request_build(&request, initial, base, NULL, NULL, error) &&
                   api_call(api, &request.call, &(ApiReader){open_initial, &wanted}, error);
    g_auto(JsonValue) found = wanted.found;
    if (fetched && !(found.text && g_utf8_validate(found.text, -1, NULL)))
        fetched = fail_setting(error, "resume.initial.value", "points at no value in the answer");
    return fetched ? source_seal(source, found.text, false) : NULL;
}

static bool add_listing(const ConnectorContext *source, const Span *span, json_t *base, json_t *batches, GError **error)
{
    const json_t *resume = json_get(source->settings, "resume");
    if (!resume && json_get(source->settings, "watermark"))
        return window_plan(source->settings, span, base, batches, error);
    json_auto_t *kept = json_incref(json_get(span->position, "resume"));
    if (!kept && json_get(resume, "initial") && !(kept = fetch_initial(source, error)))
        return false;
    json_object_set(base, "resume", kept);
    return json_array_append(batches, base) == 0;
}

/* The position is fixed first, so that whatever happens during the backfill is still to come in the feed. */
static bool plan_backfill(const ConnectorContext *source, int64_t bound_ms, Plan *plan, GError **error)
{
    plan->runs_backfill = plan->ignores_checkpoint = true;
    plan->accumulator->is_partial = true;
    if (json_get(source->settings, "resume"))
        return json_object_set_new(plan->accumulator->state, "resume", fetch_initial(source, error)) == 0;
    g_autofree char *now = time_spell_position(bound_ms);
    json_each (field, json_get(source->settings, "watermark"))
        accumulator_raise_watermark(plan->accumulator, json_string_value(field), now);
    return true;
}

static int64_t find_read_to_ms(const json_t *checkpoint)
{
    g_autoptr(GDateTime) time = watermark_parse_time(json_text(checkpoint, "read_to") ?: "");
    return time ? g_date_time_to_unix(time) * SECOND_MS : 0;
}

static bool has_overrun(const json_t *collection, const Span *span, Plan *plan)
{
    const json_t *window = json_get(collection, "window");
    Lookback lookback;
    lookback_parse(json_text(window, "lookback"), &lookback, NULL);
    bool overrun = json_get(window, "retention") && span->read_to_ms &&
                   span->bound_ms - span->read_to_ms + MIN(lookback.duration_ms, json_int(window, "retention") / 2) >
                       json_int(window, "retention");
    if (overrun)
        json_array_append_new(
            plan->notices,
            json_string("The feed has dropped events since it was last read, so its backfill was run again."));
    return overrun;
}

static char *address_of(const ConnectorContext *source)
{
    const char *url = json_text(source->connection, "url");
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const uint8_t *)url, strcspn(url, "?"));
}

bool rest_plan_check_address(const ConnectorContext *source, const Batch *batch, GError **error)
{
    g_autofree char *address = address_of(source);
    return json_text_is(batch->context, "address", address) ||
           fail(error, ERROR_STALE_PLAN, "the address of %s has changed", source->name);
}

/* Where the way through the pages was wrong, or a field is new, the rows before the checkpoint are not all there. */
static bool restarts(const ConnectorContext *source, Plan *plan)
{
    const json_t *page = json_get(source->settings, "page");
    json_auto_t *parts = json_pack("[O O? O? O? O? O? O?]", json_get(plan->context, "address"), json_get(page, "next"),
                                   json_get(page, "url"), json_get(page, "count"), json_get(page, "more"),
                                   json_get(page, "done"), json_get(source->settings, "add"));
    g_autofree char *definition = json_dumps(parts, JSON_COMPACT | JSON_SORT_KEYS);
    return source_restart_if_changed(source, plan, definition,
                                     "The API's address, page or add has changed, so all rows were read.");
}

/* A row that changes during a complete read may leave the windows that are still to come. Before it is deleted for
 * being absent, a last window looks where it would have gone. */
static void add_closing_windows(const ConnectorContext *source, const json_t *items, int64_t bound_ms, Plan *plan)
{
    const json_t *first = json_array_get(plan->batches, 0);
    bool has_times = json_is_integer(json_get(first, "to"));
    plan->traits.may_miss_moved_rows =
        !has_times && (json_get(source->settings, "tree") || json_get(source->settings, "watermark"));
    if (!has_times || !source->must_be_whole)
        return;
    json_each (item, items)
        json_array_append_new(plan->batches, window_closing(source->settings, bound_ms, item));
    plan->closing_batches = (int)json_array_size(items);
}

/* An older release did not take a token in a path for a secret, and so stored an address with one in clear. Returns a
 * copy of `checkpoint` in which such a position is encrypted, and has the next checkpoint keep it so. */
static json_t *seal_resume(const ConnectorContext *source, const json_t *checkpoint, Plan *plan)
{
    json_t *copy = json_copy((json_t *)checkpoint);
    const char *resume = json_text(checkpoint, "resume");
    if (!resume)
        return copy;

    redact_add_path_tokens(json_text(source->connection, "url"));
    redact_add_path_tokens(json_text(json_get(source->settings, "request"), "path"));
    json_auto_t *kept = source_seal(source, resume, false);
    if (!json_is_string(kept)) {
        json_object_set(copy, "resume", kept);
        json_object_set(plan->accumulator->state, "resume", kept);
    }
    return copy;
}

static bool plan_listings(const ConnectorContext *source, const Span *whole, Plan *plan, GError **error)
{
    /* A checkpoint that an operator has set has no `source`, and stands for every item. */
    bool has_items = json_get(source->settings, "for_each") != NULL;
    bool items_have_positions = has_items && json_get(whole->position, "source");
    json_auto_t *positions = NULL;
    if (items_have_positions) {
        positions = source->read_positions(source, error);
        if (!positions)
            return false;
    }
    json_auto_t *items = items_list(source, positions, plan->notices, error);
    if (!items)
        return false;

    json_auto_t *checkpoint = seal_resume(source, whole->position, plan);
    json_each (item, items) {
        Span span = *whole;
        span.position = items_have_positions ? json_get(item, "position") : checkpoint;
        if (!span.position)
            span.read_to_ms = 0;
        if (has_items && !items_have_positions && checkpoint)
            json_object_set(item, "position", checkpoint);
        if (!add_listing(source, &span, item, plan->batches, error))
            return false;
    }

    if (json_get(json_get(source->settings, "resume"), "initial")) /* which leaves out all that came before */
        plan->accumulator->is_partial = true;
    if (!whole->position && !whole->range)
        add_closing_windows(source, items, whole->bound_ms, plan);
    return true;
}

bool rest_plan(ConnectorContext *source, Plan *plan, GError **error)
{
    const json_t *collection = source->settings, *tree = json_get(collection, "tree");
    if (source->range && json_get(collection, "resume"))
        return fail(error, ERROR_CONFIG,
                    "--from and --to need a window, and this collection resumes where the API says");
    if (json_get(source->range, "to") && (json_get(collection, "backfill") || into_any(collection, "row", NULL)))
        return fail(error, ERROR_CONFIG, "--to would put old events over newer ones. Give --from alone");
    g_autofree char *address = address_of(source);
    json_object_set_new(plan->context, "address", json_string(address));
    plan_stream(plan)->format = ROWS_JSON;
    plan->traits.batches_overlap = plan->is_incremental;
    plan->is_incremental |= json_get(collection, "resume") != NULL;
    plan->traits.newest_row_first = json_text_is(json_get(collection, "page"), "order", "newest_first");
    json_array_append(plan_stream(plan)->derived, json_get(tree, "parent_column"));
    json_array_append(plan_stream(plan)->derived, json_get(tree, "path_column"));
    json_each_member (name, path, json_get(collection, "add"))
        json_array_append_new(plan_stream(plan)->derived, json_string(name));

    Span span = {.range = source->range, .bound_ms = g_get_real_time() / 1000};
    if (plan->is_incremental) {
        span.position = restarts(source, plan) ? NULL : source->checkpoint;
        span.read_to_ms = find_read_to_ms(span.position);
        g_autofree char *now = time_spell_position(span.bound_ms);
        json_object_set_new(plan->accumulator->state, "read_to", json_string(now));
        window_bound(collection, plan->accumulator, span.bound_ms);
    }
    if (json_get(collection, "backfill") && !span.range && (!span.position || has_overrun(collection, &span, plan)))
        return plan_backfill(source, span.bound_ms, plan, error);
    return plan_listings(source, &span, plan, error);
}

json_t *rest_plan_sample(const ConnectorContext *source, GError **error)
{
    json_auto_t *items = items_list(source, NULL, NULL, error);
    json_auto_t *batches = json_array();
    int64_t now_ms = g_get_real_time() / 1000;
    if (json_array_size(items) && !add_listing(source, &(Span){.read_to_ms = now_ms, .bound_ms = now_ms},
                                               json_array_get(items, 0), batches, error))
        return NULL;
    return items ? json_incref(json_array_get(batches, 0)) ?: json_null() : NULL;
}
