#include "worker/rest/plan.h"

#include "common/accumulator.h"
#include "common/into.h"
#include "common/watermark.h"
#include "worker/http/api.h"
#include "worker/rest/additions.h"
#include "worker/rest/listing.h"
#include "worker/rest/request.h"
#include "worker/rest/time_format.h"
#include "worker/rest/window.h"

enum { MAX_ITEM_NAME_BYTES = 200 };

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

/* The fields of a parent that the request uses, and with `additions` those that they do too. */
static json_t *list_parent_fields(const json_t *collection, const Additions *additions)
{
    json_auto_t *variables = request_list_variables(collection);
    json_t *fields = json_array();
    json_each (name, variables)
        if (g_str_has_prefix(json_string_value(name), "parent."))
            json_array_append_new(fields, json_string(json_string_value(name) + strlen("parent.")));
    if (additions)
        additions_list_parent_fields(additions, fields);
    return fields;
}

static bool check_for_each(const json_t *collection, GError **error)
{
    const json_t *items = json_get(collection, "for_each");
    g_autoptr(Additions) additions = additions_new(collection, NULL, error);
    if (!additions || !items)
        return additions != NULL;
    json_auto_t *used = list_parent_fields(collection, NULL);
    json_auto_t *needed = list_parent_fields(collection, additions);
    if (!json_is_string(items) && !json_array_size(items))
        return fail_setting(error, "for_each", "must be a collection's name, or a list of maps");
    if (!json_array_size(used))
        return fail_setting(error, "for_each", "needs \"${parent.NAME}\" somewhere in the request");
    json_each (item, items)
        json_each (field, needed)
            if (!json_get(item, json_string_value(field)))
                return fail_setting(error, "for_each", "has no \"%s\" in its item %zu", json_string_value(field),
                                    item_index + 1);
    return true;
}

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
    if (!check_for_each(collection, error) || (resume && !check_resume(collection, secrets, error)))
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

/* [{field: JSON text}], with the fields that are needed. */
static json_t *list_parents(const Source *source, GError **error)
{
    const json_t *given = json_get(source->settings, "for_each");
    g_autoptr(Additions) additions = additions_new(source->settings, NULL, NULL);
    json_auto_t *fields = list_parent_fields(source->settings, additions);
    if (json_is_string(given))
        return source->read_parents(source, fields, error);
    json_t *parents = json_array();
    json_each (item, given) {
        json_t *parent = json_object();
        json_each (field, fields) {
            g_autofree char *json = json_format(json_get(item, json_string_value(field)));
            json_object_set_new(parent, json_string_value(field), json_string(json));
        }
        json_array_append_new(parents, parent);
    }
    return parents;
}

/* An item is known by all of its values, so that one that changes is read afresh. NULL if it lacks one that
 * the request uses, which would otherwise be left out and so ask for everything. */
static char *name_item(const json_t *parent, const json_t *used)
{
    json_each (field, used)
        if (g_strcmp0(json_text(parent, json_string_value(field)) ?: "null", "null") == 0)
            return NULL;
    g_autoptr(GString) name = g_string_new(NULL);
    json_each_member (field, json, parent)
        g_string_append_printf(name, "%s%s=%s", name->len ? " " : "", field, json_string_value(json) ?: "null");
    return name->len > MAX_ITEM_NAME_BYTES ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, name->str, -1)
                                           : g_strdup(name->str);
}

/* The start of a spec for each listing. */
static json_t *list_items(const Source *source, GError **error)
{
    if (!json_get(source->settings, "for_each"))
        return json_pack("[{}]");
    json_auto_t *parents = list_parents(source, error);
    json_auto_t *used = list_parent_fields(source->settings, NULL);
    json_auto_t *seen = json_object();
    json_t *items = parents ? json_array() : NULL;
    json_each (parent, parents) {
        g_autofree char *name = name_item(parent, used);
        if (name && !json_get(seen, name) && json_object_set_new(seen, name, json_true()) == 0)
            json_array_append_new(items, json_pack("{ss sO}", "item", name, "parent", parent));
    }
    return items;
}

typedef struct {
    char *const *path;
    Found found;
} Wanted;

static JsonStream *open_initial(void *context)
{
    Wanted *wanted = context;
    JsonStream *stream = json_stream_new(NULL, NULL);
    json_stream_watch(stream, wanted->path, &wanted->found);
    return stream;
}

static json_t *fetch_initial(const Source *source, GError **error)
{
    const json_t *initial = json_get(json_get(source->settings, "resume"), "initial");
    g_autoptr(Path) path = path_parse(json_text(initial, "value"), PATH_BODY, "", NULL);
    g_autoptr(Api) api = api_new(source, REST_SILENCE_S);
    g_autofree char *base = api_base(api, error);
    g_auto(Request) request = {0};
    Wanted wanted = {path->steps};
    bool fetched = base && request_build(&request, initial, base, NULL, NULL, error) &&
                   api_call(api, &request.call, &(ApiReader){open_initial, &wanted}, error);
    g_auto(Found) found = wanted.found;
    if (fetched && !(found.text && g_utf8_validate(found.text, -1, NULL)))
        fetched = fail_setting(error, "resume.initial.value", "points at no value in the answer");
    return fetched ? source_seal(source, found.text, false) : NULL;
}

static bool add_listing(const Source *source, const Span *span, json_t *base, json_t *batches, GError **error)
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
static bool plan_backfill(const Source *source, int64_t bound_ms, Plan *plan, GError **error)
{
    plan->backfill = plan->restarts = true;
    accumulator_raise_flag(plan->accumulator, "partial");
    if (json_get(source->settings, "resume"))
        return json_object_set_new(accumulator_state(plan->accumulator), "resume", fetch_initial(source, error)) == 0;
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

static char *address_of(const Source *source)
{
    const char *url = json_text(source->connection, "url");
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const uint8_t *)url, strcspn(url, "?"));
}

bool rest_plan_check_address(const Source *source, const Batch *batch, GError **error)
{
    g_autofree char *address = address_of(source);
    return json_text_is(batch->context, "address", address) ||
           fail(error, ERROR_STALE_PLAN, "the address of %s has changed", source->name);
}

/* Where the way through the pages was wrong, or a field is new, the rows before the checkpoint are not all there. */
static bool restarts(const Source *source, Plan *plan)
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
static void add_closing_windows(const Source *source, const json_t *items, int64_t bound_ms, Plan *plan)
{
    const json_t *first = json_array_get(plan->batches, 0);
    bool has_times = json_is_integer(json_get(first, "to"));
    plan->misses_moves = !has_times && (json_get(source->settings, "tree") || json_get(source->settings, "watermark"));
    if (!has_times || !source->must_be_whole)
        return;
    json_each (item, items)
        json_array_append_new(plan->batches, window_closing(source->settings, bound_ms, item));
    plan->closing = (int)json_array_size(items);
}

static bool plan_listings(const Source *source, const Span *whole, Plan *plan, GError **error)
{
    json_auto_t *items = list_items(source, error);
    /* A checkpoint that an operator has set has no `source`, and stands for every item. */
    bool has_own = json_get(source->settings, "for_each") && json_get(whole->position, "source");
    json_auto_t *positions = items && has_own ? source->read_positions(source, error) : NULL;
    if (!items || (has_own && !positions))
        return false;
    json_each (item, items) {
        Span span = *whole;
        if (has_own) {
            span.position = json_get(positions, json_text(item, "item"));
            span.read_to_ms = span.position ? span.read_to_ms : 0;
        }
        if (json_get(item, "item"))
            json_object_set(item, "position", (json_t *)span.position);
        if (!add_listing(source, &span, item, plan->batches, error))
            return false;
    }
    if (json_get(json_get(source->settings, "resume"), "initial")) /* which leaves out all that came before */
        accumulator_raise_flag(plan->accumulator, "partial");
    if (!whole->position && !whole->range)
        add_closing_windows(source, items, whole->bound_ms, plan);
    return true;
}

bool rest_plan(Source *source, Plan *plan, GError **error)
{
    const json_t *collection = source->settings, *tree = json_get(collection, "tree");
    if (source->range && json_get(collection, "resume"))
        return fail(error, ERROR_CONFIG,
                    "--from and --to need a window, and this collection resumes where the API says");
    if (json_get(source->range, "to") && (json_get(collection, "backfill") || into_any(collection, "row", NULL)))
        return fail(error, ERROR_CONFIG, "--to would put old events over newer ones. Give --from alone");
    g_autofree char *address = address_of(source);
    json_object_set_new(plan->context, "address", json_string(address));
    plan->format = ROWS_JSON;
    plan->overlaps = plan->incremental;
    plan->incremental |= json_get(collection, "resume") != NULL;
    plan->newest_first = json_text_is(json_get(collection, "page"), "order", "newest_first");
    json_array_append(plan->derived, json_get(tree, "parent_column"));
    json_array_append(plan->derived, json_get(tree, "path_column"));
    json_each_member (name, path, json_get(collection, "add"))
        json_array_append_new(plan->derived, json_string(name));

    Span span = {.range = source->range, .bound_ms = g_get_real_time() / 1000};
    if (plan->incremental) {
        span.position = restarts(source, plan) ? NULL : source->checkpoint;
        span.read_to_ms = find_read_to_ms(span.position);
        g_autofree char *now = time_spell_position(span.bound_ms);
        json_object_set_new(accumulator_state(plan->accumulator), "read_to", json_string(now));
        window_bound(collection, plan->accumulator, span.bound_ms);
    }
    if (json_get(collection, "backfill") && !span.range && (!span.position || has_overrun(collection, &span, plan)))
        return plan_backfill(source, span.bound_ms, plan, error);
    return plan_listings(source, &span, plan, error);
}

json_t *rest_plan_sample(const Source *source, GError **error)
{
    json_auto_t *items = list_items(source, error);
    json_auto_t *batches = json_array();
    int64_t now_ms = g_get_real_time() / 1000;
    if (json_array_size(items) && !add_listing(source, &(Span){.read_to_ms = now_ms, .bound_ms = now_ms},
                                               json_array_get(items, 0), batches, error))
        return NULL;
    return items ? json_incref(json_array_get(batches, 0)) ?: json_null() : NULL;
}
