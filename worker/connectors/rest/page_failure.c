#include "worker/connectors/rest/page_failure.h"

#include "common/protocol/accumulator.h"
#include "worker/connectors/rest/checkpoint.h"
#include "worker/connectors/rest/window.h"

enum { STATUS_NOT_FOUND = 404 };

/* Ends the batch as if its listing were empty, and marks the read as partial, so that no row is deleted for absence. */
static void skip_listing(Listing *listing, const GError *cause)
{
    Batch *batch = listing->batch;
    json_auto_t *redacted_cause = error_to_json(cause);
    g_autofree char *notice = g_strdup_printf("A listing was skipped, so no row is deleted for being absent. %s",
                                              json_text(redacted_cause, "message"));
    batch->accumulator->is_partial = true;
    accumulator_add_notice(batch->accumulator, notice);

    /* Later windows must not carry the checkpoint past the skipped one, or its rows would never be read. */
    if (listing->settings.watermark)
        rest_checkpoint_cap(&listing->settings, listing_accumulator(listing), listing->spec.from.time_ms);
    listing->is_batch_ended = true;
}

/* Ends the batch, and adds batches for narrower windows, because the API gives only so many records for one query. */
static bool split_listing(Listing *listing, const GError *cause, GError **error)
{
    /* If the records came oldest first, everything before the last one has been read, and can be kept. */
    const ListingProgress *progress = &listing->progress;
    const char *reached = NULL;
    if (listing->settings.page.order == PAGE_ORDER_OLDEST_FIRST && !progress->watermarks_descend)
        reached = progress->last_watermark;

    Batch *batch = listing->batch;
    batch->discards_rows = reached == NULL;

    ListingSpec from_first_page = listing->spec;
    from_first_page.progress = NULL;
    if (!window_split(&listing->settings, &from_first_page, reached, batch->added, error))
        return fail_while(error, "%s", cause->message);

    listing->is_batch_ended = true;
    return true;
}

/* Whether the last request failed because the listing has become too short to have the page. A 404 means that only for
 * a counted page which the API had promised, by a total or by a link, and only if no rule says otherwise. */
static bool has_listing_shrunk(const Listing *listing, const GError *cause)
{
    if (api_action(listing->api) != DO_FAIL || !error_is(cause, ERROR_PERMANENT))
        return false;
    if (http_status(api_http(listing->api)) != STATUS_NOT_FOUND)
        return false;

    const Pager *pager = &listing->progress.pager;
    bool was_promised = pager->lowest_total != PAGER_NO_TOTAL || pager->next->url;
    return pager->next->is_counted && was_promised;
}

/* Ends the batch with the rows that it has, and leaves a remainder that begins with the page that failed. */
static void keep_rows_and_leave_remainder(Listing *listing, const Page *page)
{
    /* With no key, the records of the failed page that were staged would be doubled if they were staged again. */
    if (!listing->has_key && page->record_count > page->skip_count) {
        listing->progress.staged_count = page->record_count;
        listing->progress.staged_digest = page->digest;
    }
    listing_leave_remainder(listing);
}

bool page_failure_handle(Listing *listing, const Page *page, const GError *cause, GError **error)
{
    const ConnectorContext *source = listing->source;
    const RestSettings *settings = &listing->settings;
    bool is_first_page = listing->progress.pager.next->pages_before == 0;

    Action action = api_action(listing->api);
    if (action == DO_SKIP && is_first_page && page->record_count == 0) {
        skip_listing(listing, cause);
        return true;
    }
    if (action == DO_SPLIT)
        return split_listing(listing, cause, error);

    if (error_is(cause, ERROR_EXPIRED)) {
        /* The runner answers ERROR_EXPIRED with a complete read. For a feed with `resume.initial`, that would only
         * begin at the present, and silently skip the changes in between. */
        if (settings->resume.has_initial && !settings->has_backfill)
            return fail(error, ERROR_PERMANENT,
                        "the position has expired, and with no backfill the changes since are lost. Add one or, to go "
                        "on without them, run with --full (%s)",
                        cause->message);

        /* A run with no checkpoint is a complete read already, so what has expired is the token of a page. */
        if (!is_first_page && !source->checkpoint)
            return listing_start_over(listing, RESTART_TOKEN_EXPIRED, error);
    }

    if (has_listing_shrunk(listing, cause))
        return listing_start_over(listing, RESTART_PAGE_GONE, error);

    /* If the trouble lasts, the remainder meets it on its first page, and so fails and is counted as a retry. */
    bool may_pass = error_is(cause, ERROR_RATE_LIMITED) || error_is(cause, ERROR_TRANSIENT);
    if (may_pass && listing->has_accepted_page) {
        keep_rows_and_leave_remainder(listing, page);
        return true;
    }

    g_propagate_error(error, g_error_copy(cause));
    return false;
}
