#include "worker/connectors/rest/page_shift.h"

enum {
    REMEMBERED_PAGES = 8,
    REMEMBERED_DIGESTS = 1000,

    /* How often a listing with a key and no watermark is read again in the hope of a read with no shift at all. */
    RESTARTS_BEFORE_TOLERATING = 3,
};

typedef struct {
    PageLocation *location;
    uint64_t last_digest; /* of its last record */
    uint64_t digest;      /* of all its records together */
} RememberedPage;

struct PageHistory {
    GArray *pages;          /* of RememberedPage, oldest first */
    GArray *record_digests; /* of uint64_t, newest first */
};

static void remembered_page_clear(void *data)
{
    RememberedPage *page = data;
    page_location_free(page->location);
}

PageHistory *page_shift_history_new(void)
{
    PageHistory *history = g_new(PageHistory, 1);
    history->pages = g_array_new(false, false, sizeof(RememberedPage));
    g_array_set_clear_func(history->pages, remembered_page_clear);
    history->record_digests = g_array_new(false, false, sizeof(uint64_t));
    return history;
}

void page_shift_history_free(PageHistory *history)
{
    g_array_unref(history->pages);
    g_array_unref(history->record_digests);
    g_free(history);
}

/* JSON's integers are signed, so a digest is stored as the signed number that has the same bits. */
static json_t *digest_to_json(uint64_t digest)
{
    return json_integer((json_int_t)digest);
}

json_t *page_shift_history_to_json(const PageHistory *history)
{
    json_t *pages = json_array();
    for (unsigned i = 0; i < history->pages->len; i++) {
        const RememberedPage *page = &g_array_index(history->pages, RememberedPage, i);
        json_t *entry = json_object();
        json_object_set_new(entry, "position", page_location_to_json(page->location));
        json_object_set_new(entry, "last", digest_to_json(page->last_digest));
        json_object_set_new(entry, "all", digest_to_json(page->digest));
        json_array_append_new(pages, entry);
    }

    json_t *digests = json_array();
    for (unsigned i = 0; i < history->record_digests->len; i++)
        json_array_append_new(digests, digest_to_json(g_array_index(history->record_digests, uint64_t, i)));

    json_t *json = json_object();
    json_object_set_new(json, "steps", pages);
    json_object_set_new(json, "digests", digests);
    return json;
}

PageHistory *page_shift_history_from_json(const json_t *json)
{
    PageHistory *history = page_shift_history_new();
    json_each (entry, json_get(json, "steps")) {
        RememberedPage page = {
            .location = page_location_from_json(json_get(entry, "position")),
            .last_digest = (uint64_t)json_int(entry, "last"),
            .digest = (uint64_t)json_int(entry, "all"),
        };
        g_array_append_val(history->pages, page);
    }

    json_each (entry, json_get(json, "digests")) {
        uint64_t digest = (uint64_t)json_integer_value(entry);
        g_array_append_val(history->record_digests, digest);
    }
    return history;
}

/* Puts the digests of a page's records in front of the history's. All of the page's are kept, and as many older ones as
 * there is room for. */
static void remember_digests(PageHistory *history, const Page *page)
{
    GArray *digests = g_array_new(false, false, sizeof(uint64_t));
    for (unsigned count = page->recent_digests->len; count > 0; count--)
        g_array_append_val(digests, g_array_index(page->recent_digests, uint64_t, count - 1));

    GArray *older = history->record_digests;
    for (unsigned i = 0; i < older->len && digests->len < REMEMBERED_DIGESTS; i++)
        g_array_append_val(digests, g_array_index(older, uint64_t, i));

    g_array_unref(older);
    history->record_digests = digests;
}

void page_shift_remember(PageHistory *history, const PageLocation *location, const Page *page)
{
    RememberedPage remembered = {
        .location = page_location_copy(location),
        .last_digest = page_last_digest(page),
        .digest = page->digest,
    };
    g_array_append_val(history->pages, remembered);
    if (history->pages->len > REMEMBERED_PAGES)
        g_array_remove_index(history->pages, 0);

    remember_digests(history, page);
}

/* Returns the page that was remembered last, or NULL if there is none. */
static const RememberedPage *latest_page(const PageHistory *history)
{
    if (history->pages->len == 0)
        return NULL;
    return &g_array_index(history->pages, RememberedPage, history->pages->len - 1);
}

/* Whether a record is among the last that were read. */
static bool was_read_recently(const PageHistory *history, uint64_t record_digest)
{
    for (unsigned i = 0; i < history->record_digests->len; i++) {
        if (g_array_index(history->record_digests, uint64_t, i) == record_digest)
            return true;
    }
    return false;
}

const PageLocation *page_shift_find_refetch(const PageHistory *history, const PageLocation *location)
{
    const RememberedPage *previous = latest_page(history);
    if (!previous || !location->is_counted || location->overlaps)
        return NULL;
    return previous->location;
}

PageShift page_shift_detect(const PageHistory *history, const PageLocation *location, const Page *page,
                            const Page *refetched)
{
    const RememberedPage *previous = latest_page(history);
    if (!previous || !location->is_counted)
        return PAGE_SHIFT_NONE;

    /* This is the record that now stands where the previous page ended. */
    uint64_t boundary_digest = location->overlaps ? page->first_digest : page_last_digest(refetched);

    if (boundary_digest != previous->last_digest) {
        /* If a record at the boundary has been read, the listing has moved down, and nothing was skipped. */
        if (was_read_recently(history, boundary_digest) || was_read_recently(history, page->first_digest))
            return PAGE_SHIFT_REPEATS;
        return PAGE_SHIFT_GAP;
    }

    /* The boundary is where it was, but one shift may have undone another between the two requests. */
    if (!location->overlaps && refetched->digest != previous->digest)
        return PAGE_SHIFT_GAP;
    return PAGE_SHIFT_NONE;
}

PageLocation *page_shift_step_back(PageHistory *history)
{
    const RememberedPage *latest = latest_page(history);
    if (!latest)
        return NULL;

    /* A page that is read again is checked against the one before it. Only a listing's first page needs none. */
    if (history->pages->len == 1 && latest->location->pages_before > 0)
        return NULL;

    PageLocation *location = page_location_copy(latest->location);
    g_array_remove_index(history->pages, history->pages->len - 1);
    return location;
}

bool page_shift_is_tolerable(bool has_key, bool has_watermark, int64_t restarts)
{
    /* Going on after a shift reads some records twice, and only a key makes one row of the two. */
    if (!has_key)
        return false;

    /* The shift may come from a record that has itself moved to a page that is behind us. With a watermark, the next
     * run finds that record. With none, only a whole new read does, so a few of those are tried first. */
    return has_watermark || restarts >= RESTARTS_BEFORE_TOLERATING;
}
