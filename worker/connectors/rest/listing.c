#include "worker/connectors/rest/listing.h"

#include "common/base/watermark.h"
#include "common/config/route_settings.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/rest/items.h"
#include "worker/connectors/rest/page_shift.h"
#include "worker/connectors/rest/pager.h"
#include "worker/connectors/rest/request.h"
#include "worker/connectors/rest/window.h"

enum {
    MAX_RESTARTS = 6,
    EXACT_TRIES = 3, /* at a listing with no shift, before one with a key settles for having no gap */
    MAX_STEPS_BACK = 1000,
    MAX_ADDED = 1000,
};

typedef struct {
    const ConnectorContext *source;
    const json_t *collection;
    Batch *batch;
    Api *api;
    Pages *pages;
    json_t *state; /* the pager's, with our `trail`, `staged`, `resume` and `reached` in it */
    bool is_keyed;
    bool has_progress;
    int steps_back;
} Listing;

static void listing_clear(Listing *listing)
{
    g_clear_pointer(&listing->pages, pages_free);
    g_clear_pointer(&listing->api, api_free);
    json_decref(listing->state);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Listing, listing_clear)

static bool listing_open(Listing *listing, const ConnectorContext *source, Batch *batch, GError **error)
{
    const json_t *collection = source->settings;
    *listing = (Listing){.source = source,
                         .collection = collection,
                         .batch = batch,
                         .api = api_new(source, REST_SILENCE_S),
                         .is_keyed = into_is_keyed(collection, false)};
    json_auto_t *parent = items_open(source, batch->spec, error);
    if (!parent)
        return false;

    listing->pages = pages_new(source, listing->api, batch, parent);
    json_auto_t *first = pages_first(listing->pages, error);
    if (!first)
        return false;

    const json_t *paging = json_get(batch->spec, "paging");
    if (!paging) {
        listing->state = json_pack("{sO s{}}", "at", first, "trail");
        return true;
    }

    g_autofree char *saved = source_unseal(source, paging, error);
    if (!saved)
        return false;
    listing->state = json_parse(saved, strlen(saved), error);
    return listing->state != NULL;
}

/* This batch's spec, as for its first page. */
static json_t *fresh_spec(const Listing *listing)
{
    json_t *spec = json_copy((json_t *)listing->batch->spec);
    json_object_del(spec, "paging");
    return spec;
}

static bool leave_remainder(Listing *listing)
{
    g_autofree char *state = json_format(listing->state);
    listing->batch->remainder = fresh_spec(listing);
    return json_object_set_new(listing->batch->remainder, "paging", source_seal(listing->source, state, false)) == 0;
}

static bool start_over(Listing *listing, const char *reason, GError **error)
{
    int64_t restarts = json_int(listing->batch->spec, "restarts");
    if (restarts >= MAX_RESTARTS)
        return fail(error, ERROR_PERMANENT, "the listing was read %d times, and %s each time", MAX_RESTARTS + 1,
                    reason);
    json_t *spec = fresh_spec(listing);
    json_object_set_new(spec, "restarts", json_integer(restarts + 1));
    json_array_clear(listing->batch->added);
    listing->batch->voids = true;
    return json_array_append_new(listing->batch->added, spec) == 0;
}

static bool split(Listing *listing, GError **error)
{
    bool ascends = json_text_is(json_get(listing->collection, "page"), "order", "oldest_first") &&
                   !json_flag(listing->state, "descends");
    const char *reached = ascends ? json_text(listing->state, "reached") : NULL;
    json_auto_t *spec = fresh_spec(listing);
    listing->batch->voids = !reached;
    return window_split(listing->collection, spec, reached, listing->batch->added, error);
}

static Accumulator *own_accumulator(const Listing *listing)
{
    const char *item = json_text(listing->batch->spec, "item");
    return item ? accumulator_item(listing->batch->accumulator, item) : listing->batch->accumulator;
}

/* Its other windows must not carry the position past this one. */
static bool skip(Listing *listing, const GError *cause)
{
    json_auto_t *redacted = error_to_json(cause);
    g_autofree char *notice = g_strdup_printf("A listing was skipped, so no row is deleted for being absent. %s",
                                              json_text(redacted, "message"));
    listing->batch->accumulator->is_partial = true;
    accumulator_add_notice(listing->batch->accumulator, notice);
    if (json_get(listing->collection, "watermark"))
        window_bound(listing->collection, own_accumulator(listing), json_int(listing->batch->spec, "from"));
    return true;
}

/* What has been read is kept wherever that is safe. The remainder meets the same error, and counts it, if it lasts. */
static bool handle_refusal(Listing *listing, const Page *page, GError *problem, GError **error)
{
    const json_t *at = json_get(listing->state, "at");
    bool is_first = !json_int(at, "number");
    if (api_action(listing->api) == DO_SKIP && is_first && !page->count)
        return skip(listing, problem);
    if (api_action(listing->api) == DO_SPLIT)
        return split(listing, error) || fail_while(error, "%s", problem->message);
    if (error_is(problem, ERROR_EXPIRED) && json_get(json_get(listing->collection, "resume"), "initial") &&
        !json_get(listing->collection, "backfill"))
        return fail(error, ERROR_PERMANENT,
                    "the position has expired, and with no backfill the changes since are lost. Add one or, to go on "
                    "without them, run with --full (%s)",
                    problem->message);
    if (error_is(problem, ERROR_EXPIRED) && !is_first && !listing->source->checkpoint)
        return start_over(listing, "its position expired", error);
    bool has_shrunk = api_action(listing->api) == DO_FAIL && error_is(problem, ERROR_PERMANENT) &&
                      http_status(api_http(listing->api)) == 404 && json_flag(at, "counted") &&
                      (json_get(listing->state, "total") || json_get(at, "url"));
    if (has_shrunk)
        return start_over(listing, "a page was gone (HTTP 404)", error);
    if (listing->has_progress && (error_is(problem, ERROR_RATE_LIMITED) || error_is(problem, ERROR_TRANSIENT))) {
        if (!listing->is_keyed && page->count > page->staged)
            json_object_update_new(listing->state, json_pack("{sI sI}", "staged", (json_int_t)page->count, "of_staged",
                                                             (json_int_t)page->all));
        return leave_remainder(listing);
    }
    g_propagate_error(error, g_error_copy(problem));
    return false;
}

/* Rows that come twice are harmless with a key. And a watermark finds a row that itself moved behind us, which
 * otherwise only a whole new read does. */
static bool needs_exact_pages(const Listing *listing)
{
    return !listing->is_keyed ||
           (!json_get(listing->collection, "watermark") && json_int(listing->batch->spec, "restarts") < EXACT_TRIES);
}

/* Sets `*goes_on` unless the listing has to be begun again. */
static void handle_shift(Listing *listing, Join join, bool *goes_on)
{
    if (needs_exact_pages(listing) || ++listing->steps_back > MAX_STEPS_BACK)
        return;
    json_auto_t *before = join == JOIN_BROKEN ? trail_step_back(json_get(listing->state, "trail")) : NULL;
    if (before)
        pager_return(listing->state, before);
    *goes_on = before || join == JOIN_OVERLAPS;
    if (*goes_on && !json_get(listing->collection, "watermark")) {
        listing->batch->accumulator->is_partial = true;
        accumulator_add_notice(listing->batch->accumulator,
                               "The listing kept changing while it was read, so no row is deleted for being absent.");
    }
}

static void note_order(const Listing *listing, const Page *page)
{
    const char *reached = json_text(listing->state, "reached");
    if (page->descends || (reached && page->first_watermark && !listing->steps_back &&
                           !json_flag(json_get(listing->state, "at"), "overlaps") &&
                           watermark_compare(page->first_watermark, reached) < 0))
        json_object_set_new(listing->state, "descends", json_true());
    json_object_set_new(listing->state, "reached", json_string(page->last_watermark));
}

static bool accept_page(Listing *listing, const Page *page, GError **error)
{
    json_t *state = listing->state;
    json_auto_t *at = json_incref(json_get(state, "at"));
    const char *resume = page->clues[CLUE_RESUME_URL].text ?: page->clues[CLUE_RESUME_VALUE].text;
    if (resume && *resume)
        json_object_set_new(state, "resume", json_string(resume));
    if (page->count)
        json_object_set_new(state, "has_rows", json_true());
    json_object_del(state, "staged");
    note_order(listing, page);
    if (!pager_advance(listing->collection, state, page, error)) {
        http_explain(api_http(listing->api), true, error);
        return false;
    }
    if (json_flag(json_get(state, "at"), "counted"))
        trail_extend(json_get(state, "trail"), at, page);
    listing->has_progress = true;
    if (json_text_is(json_get(listing->collection, "page"), "order", "newest_first") && page->last_watermark &&
        !request_uses(listing->collection, "window.from") &&
        window_is_past(listing->collection, listing->batch->spec, page->last_watermark))
        json_object_del(state, "at");
    return true;
}

/* With no rows and no new position, the old one stands. */
static bool keep_resume(const Listing *listing, GError **error)
{
    const char *resume = json_text(listing->state, "resume");
    if (resume)
        json_object_set_new(own_accumulator(listing)->state, "resume", source_seal(listing->source, resume, false));
    return resume || !json_get(listing->collection, "resume") || !json_flag(listing->state, "has_rows") ||
           fail_setting(error, "resume", "finds no value on any page, so the next run could not go on from this one");
}

/* Reads the page at `at`. Sets `*goes_on` unless this batch has nothing more to do. */
static bool take_step(Listing *listing, bool *goes_on, GError **error)
{
    json_auto_t *at = json_incref(json_get(listing->state, "at"));
    int64_t staged = json_int(listing->state, "staged");
    g_auto(Page) page = {.staged = staged ?: json_flag(at, "overlaps")};
    g_autoptr(GError) problem = NULL;
    Join join;
    *goes_on = false;
    if (!pages_fetch(listing->pages, at, &page, &problem))
        return handle_refusal(listing, &page, problem, error);
    if (!listing->has_progress) {
        g_autofree char *date = http_header(api_http(listing->api), "Date");
        window_heed_clock(listing->collection, listing->batch->accumulator, date);
    }
    if (!trail_check(json_get(listing->state, "trail"), listing->pages, at, &page, &join, &problem))
        return handle_refusal(listing, &page, problem, error);
    if (staged && page.of_staged != (uint64_t)json_int(listing->state, "of_staged"))
        join = JOIN_BROKEN;
    if (join != JOIN_EXACT) {
        handle_shift(listing, join, goes_on);
        if (!*goes_on)
            return start_over(listing,
                              listing->is_keyed ? "its pages shifted"
                                                : "its pages shifted, which a key would let it ride out",
                              error);
        if (join == JOIN_BROKEN)
            return true;
    }
    if (!accept_page(listing, &page, error))
        return false;
    *goes_on = json_get(listing->state, "at") != NULL;
    return *goes_on || keep_resume(listing, error);
}

/* A long listing is read as a series of batches, so that none meets its deadline and a crash costs little. */
static bool read_pages(Listing *listing, GError **error)
{
    int64_t deadline_ms = clock_now_ms() + MIN(json_int(listing->collection, "timeout") / 4, 5 * MINUTE_MS);
    for (bool goes_on = true; goes_on;) {
        if (listing->has_progress &&
            (clock_now_ms() > deadline_ms || json_array_size(listing->batch->added) > MAX_ADDED))
            return leave_remainder(listing);
        if (!take_step(listing, &goes_on, error))
            return false;
    }
    return true;
}

bool listing_read(ConnectorContext *source, Batch *batch, GError **error)
{
    g_auto(Listing) listing = {0};
    if (!listing_open(&listing, source, batch, error))
        return false;
    batch->listing = json_text(batch->spec, "item");
    bool has_position =
        batch->listing && (json_get(source->settings, "watermark") || json_get(source->settings, "resume"));
    if (has_position) {
        g_autoptr(Accumulator) before = accumulator_from_checkpoint(json_get(batch->spec, "position"));
        accumulator_merge(own_accumulator(&listing), before);
    }
    if (!read_pages(&listing, error) || !window_close(source->settings, batch->accumulator, error))
        return false;
    json_each_member (field, highest, has_position ? batch->accumulator->watermarks : NULL)
        accumulator_raise_watermark(own_accumulator(&listing), field, json_string_value(highest));
    return true;
}

char *listing_probe(const ConnectorContext *source, const json_t *spec, GError **error)
{
    g_autoptr(Accumulator) accumulator = accumulator_new();
    json_auto_t *added = json_array();
    Batch batch = {spec, NULL, accumulator, added, .emit = connector_drop_row};
    g_auto(Listing) listing = {0};
    g_auto(Page) page = {0};
    g_autofree char *request = listing_open(&listing, source, &batch, error)
                                   ? pages_describe(listing.pages, json_get(listing.state, "at"), error)
                                   : NULL;
    if (!request || !pages_fetch(listing.pages, json_get(listing.state, "at"), &page, error) ||
        !accept_page(&listing, &page, error))
        return NULL;
    const json_t *at = json_get(listing.state, "at");
    g_autofree char *next = at ? pages_describe(listing.pages, at, error) : g_strdup("none");
    pages_finish(listing.pages);
    json_auto_t *names = json_array();
    json_each (column, accumulator->field_kinds)
        json_array_append(names, json_array_get(column, 0));
    g_autofree char *fields = json_join(names, ", ");
    return next ? g_strdup_printf("request:   %s\nstatus:    %ld\nrecords:   %" G_GINT64_FORMAT
                                  "\nfields:    %s\nnext page: %s",
                                  request, http_status(api_http(listing.api)), page.count, fields, next)
                : NULL;
}
