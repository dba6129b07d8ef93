#include "worker/connectors/rest/page_shift.h"

#include "tests/unit/unit.h"

/* Makes a page with a record for each letter, or returns NULL for NULL. */
static Page *make_page(const char *letters)
{
    if (!letters)
        return NULL;

    Page *page = page_new();
    for (const char *letter = letters; *letter; letter++)
        page_add_record(page, (uint64_t)*letter);
    return page;
}

/* Returns a history of `page_count` pages that all have the records A B C D, after it has been stored and loaded. */
static PageHistory *make_history(int page_count)
{
    g_autoptr(PageHistory) history = page_shift_history_new();
    g_autoptr(Page) page = make_page("ABCD");
    for (int i = 0; i < page_count; i++)
        page_shift_remember(history, &(PageLocation){.pages_before = i}, page);

    json_auto_t *stored = page_shift_history_to_json(history);
    return page_shift_history_from_json(stored);
}

static const PageLocation BY_OFFSET = {.pages_before = 1, .is_counted = true, .overlaps = true};
static const PageLocation BY_NUMBER = {.pages_before = 1, .is_counted = true};
static const PageLocation BY_CURSOR = {.pages_before = 1};

static const struct {
    const PageLocation *location;
    const char *second_page;
    const char *first_page_again; /* NULL where it must not be asked for */
    PageShift expected;
} SHIFTS[] = {
    {&BY_OFFSET, "DEFG", NULL, PAGE_SHIFT_NONE},
    {&BY_OFFSET, "CDEF", NULL, PAGE_SHIFT_REPEATS}, /* a record is new at the front */
    {&BY_OFFSET, "EFGH", NULL, PAGE_SHIFT_GAP},     /* A is deleted */
    {&BY_OFFSET, "EFGA", NULL, PAGE_SHIFT_GAP},     /* A has moved to the end */
    {&BY_OFFSET, "", NULL, PAGE_SHIFT_GAP},         /* the listing has shrunk to less than the offset */

    {&BY_NUMBER, "EFGH", "ABCD", PAGE_SHIFT_NONE},
    {&BY_NUMBER, "", "ABCD", PAGE_SHIFT_NONE},
    {&BY_NUMBER, "DEFG", "XABC", PAGE_SHIFT_REPEATS}, /* X is new at the front */
    {&BY_NUMBER, "ABCD", "WXYZ", PAGE_SHIFT_REPEATS}, /* a whole page is */
    {&BY_NUMBER, "FGH", "BCDE", PAGE_SHIFT_GAP},      /* A is deleted */
    {&BY_NUMBER, "FGH", "XBCD", PAGE_SHIFT_GAP},      /* A is deleted, and then X undoes the shift */

    {&BY_CURSOR, "FGH", NULL, PAGE_SHIFT_NONE},
};

TEST_EACH(a_second_page_is_checked_against_the_first, SHIFTS)
{
    g_autoptr(PageHistory) history = make_history(1);
    const PageLocation *refetch = page_shift_find_refetch(history, row->location);
    ck_assert_int_eq(refetch != NULL, row->first_page_again != NULL);

    g_autoptr(Page) page = make_page(row->second_page);
    g_autoptr(Page) refetched = make_page(row->first_page_again);
    ck_assert_int_eq(page_shift_detect(history, row->location, page, refetched), row->expected);
}

TEST(a_page_with_none_before_it_has_not_shifted)
{
    g_autoptr(PageHistory) history = make_history(0);
    g_autoptr(Page) page = make_page("ABCD");
    ck_assert(!page_shift_find_refetch(history, &BY_NUMBER));
    ck_assert_int_eq(page_shift_detect(history, &BY_NUMBER, page, NULL), PAGE_SHIFT_NONE);
}

static const struct {
    int page_count;
    const char *steps; /* the pages that can be gone back to, counted from 0 */
} STEPS_BACK[] = {
    {0, "[]"},
    {3, "[2, 1, 0]"},
    {8, "[7, 6, 5, 4, 3, 2, 1, 0]"},
    /* The oldest of the eight pages that are remembered could not be checked in its turn. */
    {10, "[9, 8, 7, 6, 5, 4, 3]"},
};

TEST_EACH(a_listing_steps_back_only_to_pages_that_can_be_checked, STEPS_BACK)
{
    g_autoptr(PageHistory) history = make_history(row->page_count);
    json_auto_t *steps = json_array();
    while (true) {
        g_autoptr(PageLocation) location = page_shift_step_back(history);
        if (!location)
            break;
        json_array_append_new(steps, json_integer(location->pages_before));
    }
    assert_json(steps, row->steps);
}

static const struct {
    bool has_key;
    bool has_watermark;
    int restarts;
    bool is_tolerable;
} TOLERANCES[] = {
    {.has_key = false, .has_watermark = true, .restarts = 6, .is_tolerable = false},
    {.has_key = true, .has_watermark = true, .restarts = 0, .is_tolerable = true},
    {.has_key = true, .has_watermark = false, .restarts = 2, .is_tolerable = false},
    {.has_key = true, .has_watermark = false, .restarts = 3, .is_tolerable = true},
};

TEST_EACH(only_a_listing_with_a_key_goes_on_after_a_shift, TOLERANCES)
{
    ck_assert_int_eq(page_shift_is_tolerable(row->has_key, row->has_watermark, row->restarts), row->is_tolerable);
}
