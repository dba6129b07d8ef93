#include "worker/connectors/rest/pager.h"

#include "worker/connectors/rest/page_number.h"
#include "worker/connectors/rest/request.h"

enum { MAX_EMPTY_PAGES = 1000, MAX_SAME_PAGES = 3 };

const Setting PAGE_SETTINGS[] = {
    {"next", SETTING_TEXT, .help = "A path to the next value of `${page}`; `last.id` reads the page's last record."},
    {"url", SETTING_TEXT, .help = "A path to the next page's address; `link.next` reads the Link header."},
    {"count", SETTING_TEXT, .choices = SETTING_CHOICES("pages", "records"),
     .help = "`${page}` is a page's number, from 1, or an offset, from 0."},
    {"first", SETTING_TEXT, .help = "The value of `${page}` in the first request. It may be `${resume}`."},
    {"more", SETTING_TEXT, .help = "A path to a flag that is true while there are more pages."},
    {"done", SETTING_TEXT, .help = "A path to a flag that is true on the last page."},
    {"total", SETTING_TEXT, .help = "A path to the number of records in all pages. Ending short of it is an error."},
    {"order", SETTING_TEXT, .choices = SETTING_CHOICES("newest_first", "oldest_first"),
     .help = "How the records are sorted by their watermark, if they are."},
    {"verify", SETTING_BOOLEAN,
     .help = "Whether to make sure that the pages have not shifted. By default, where they seem to be counted."},
    {"max", SETTING_INTEGER, .default_value = "1000000", .min = 1, .help = "The most pages in one listing."},
    {},
};

bool pager_check(const json_t *collection, GError **error)
{
    const json_t *page = json_get(collection, "page");
    bool uses_page = request_uses(collection, "page");
    int ways = !!json_get(page, "next") + !!json_get(page, "url") + !!json_get(page, "count");
    if (ways > 1)
        return fail_setting(error, "page", "may have only one of next, url and count");
    if (json_get(page, "more") && json_get(page, "done"))
        return fail_setting(error, "page.done", "cannot stand beside page.more. Remove one of the two");
    if (json_get(page, "next") && !uses_page)
        return fail_setting(error, "page.next",
                            "needs \"${page}\" somewhere in the request. If it points at an address, use page.url");
    if (json_get(page, "count") && !uses_page)
        return fail_setting(error, "page.count", "needs \"${page}\" somewhere in the request");
    if (uses_page && !ways)
        return fail_setting(error, "page.next", "is missing, though the request uses ${page}");
    if (json_get(page, "count") &&
        !g_ascii_string_to_signed(json_text(page, "first") ?: "0", 10, 0, INT32_MAX, NULL, NULL))
        return fail_setting(error, "page.first", "must be a whole number, beside page.count");
    return true;
}

static int64_t count_up(json_t *state, const char *name, bool goes_on)
{
    int64_t count = goes_on ? json_int(state, name) + 1 : 0;
    json_object_set_new(state, name, json_integer(count));
    return count;
}

/* An API may mint a new token for every page and still never move. */
static bool check_fresh(const json_t *settings, json_t *state, const Page *page, GError **error)
{
    bool is_same = page->count && (page->count == 1 || page->first != page_last(page)) &&
                   (uint64_t)json_int(state, "digest") == page->all;
    json_object_set_new(state, "digest", json_integer((json_int_t)page->all));
    if (count_up(state, "same", is_same) >= MAX_SAME_PAGES)
        return fail(error, ERROR_PERMANENT,
                    "the pages have the same records, and would never end. Check where the request has ${page}, or set "
                    "page.total or page.more");
    if (count_up(state, "empty", !page->count) > MAX_EMPTY_PAGES)
        return fail(error, ERROR_PERMANENT, "%d pages in a row were empty, and they may never end", MAX_EMPTY_PAGES);
    if (json_int(json_get(state, "at"), "number") >= json_int(settings, "max"))
        return fail(error, ERROR_PERMANENT,
                    "there are more than %" G_GINT64_FORMAT " pages. If they do end, raise page.max",
                    json_int(settings, "max"));
    return true;
}

/* Brent's method finds any cycle of positions, and remembers just one of them. */
static bool check_advancing(json_t *state, const json_t *next, GError **error)
{
    json_t *way = json_get(next, "page") ?: json_get(next, "url");
    if (json_equal(way, json_get(state, "landmark")))
        return fail(error, ERROR_PERMANENT,
                    "the pages repeat, and would never end. If a flag marks the last one, set page.more or page.done");
    int64_t number = json_int(next, "number");
    if ((number & (number - 1)) == 0)
        json_object_set(state, "landmark", way);
    return true;
}

/* Sets `*total` to what this page declares, or -1. The state keeps the least, since a listing may shrink or grow. */
static bool read_total(const json_t *settings, json_t *state, const Page *page, int64_t *total, GError **error)
{
    if (!g_ascii_string_to_signed(page->clues[CLUE_TOTAL].text ?: "", 10, 0, INT64_MAX, total, NULL))
        *total = -1;
    else if (!json_get(state, "total") || *total < json_int(state, "total"))
        json_object_set_new(state, "total", json_integer(*total));
    return !json_get(settings, "total") || json_get(state, "total") ||
           fail(error, ERROR_TRANSIENT, "the answer has no number where page.total points");
}

/* Adds to `next` the way to it, unless the page gives none. */
static void find_way_on(const json_t *settings, const json_t *at, const Page *page, json_t *next)
{
    bool verifies = !json_is_false(json_get(settings, "verify"));
    const JsonValue *token = &page->clues[json_get(settings, "url") ? CLUE_URL : CLUE_NEXT];
    if (json_get(settings, "count")) {
        bool by_records = json_text_is(settings, "count", "records");
        bool overlaps = by_records && verifies && page->count > 1; /* of a page of one, nothing else would be left */
        json_object_set_new(next, "page",
                            json_integer(json_int(at, "page") + (by_records ? page->count - overlaps : 1)));
        json_object_update_new(next, json_pack("{sb sb}", "counted", verifies, "overlaps", overlaps));
    } else if (token->text && *token->text && strcmp(token->text, "false") != 0) {
        json_object_set_new(next, json_get(settings, "url") ? "url" : "page",
                            json_get(settings, "url") ? json_string(token->text) : json_value_to_variable(token));
        bool by_record = g_str_has_prefix(json_text(settings, "next") ?: "", "last");
        bool is_counted = json_flag(settings, "verify") || json_flag(at, "counted") ||
                          (verifies && !by_record && position_looks_counted(next, page->address));
        json_object_set_new(next, "counted", json_boolean(is_counted));
    }
}

/* A declared flag overrules the token, which some APIs go on sending. */
static bool heed_flag(const json_t *settings, const Page *page, bool has_way, bool *is_last, GError **error)
{
    bool is_more = json_get(settings, "more") != NULL;
    g_autofree char *said = g_ascii_strdown(page->clues[is_more ? CLUE_MORE : CLUE_DONE].text ?: "", -1);
    bool raised = g_strv_contains(SETTING_CHOICES("true", "1"), said);
    if (!raised && !g_strv_contains(SETTING_CHOICES("false", "0"), said))
        return fail(error, ERROR_TRANSIENT, "the answer has neither true nor false where page.%s points",
                    is_more ? "more" : "done");
    *is_last = raised != is_more;
    return *is_last || has_way ||
           fail(error, ERROR_TRANSIENT, "the answer says that there are more pages, but gives no way to the next");
}

bool pager_advance(const json_t *collection, json_t *state, const Page *page, GError **error)
{
    const json_t *settings = json_get(collection, "page"), *at = json_get(state, "at");
    int64_t fresh = MAX(page->count - json_flag(at, "overlaps"), 0), reached = json_int(at, "before") + fresh, total;
    if (!check_fresh(settings, state, page, error) || !read_total(settings, state, page, &total, error))
        return false;
    json_auto_t *next =
        json_pack("{sI sI}", "number", (json_int_t)json_int(at, "number") + 1, "before", (json_int_t)reached);
    find_way_on(settings, at, page, next);
    bool has_way = json_get(next, "page") || json_get(next, "url");
    /* A short page is not the last: an API may filter after it has cut the page. */
    bool is_last = json_get(settings, "count") ? !fresh || (total >= 0 && reached >= total) : !has_way;
    bool has_flag = json_get(settings, "more") || json_get(settings, "done");
    if (has_flag && !heed_flag(settings, page, has_way, &is_last, error))
        return false;
    /* A missing or misspelt `page` looks just like a last page, and would load page one and succeed. */
    if (!has_way && !has_flag && page->overlooked &&
        (page->count || !g_str_has_prefix(json_text(settings, "next") ?: "", "last")))
        return fail_setting(error, "page",
                            "finds no second page, but the first has a value at %s. Point page.next or page.url at the "
                            "way on, or page.more at a flag",
                            page->overlooked);
    if (is_last && reached < json_int(state, "total"))
        return fail(error, ERROR_TRANSIENT,
                    "the pages ended after %" G_GINT64_FORMAT " of the %" G_GINT64_FORMAT " records that were declared",
                    reached, json_int(state, "total"));
    if (!is_last && !check_advancing(state, next, error))
        return false;
    return (is_last ? json_object_del(state, "at") : json_object_set(state, "at", next)) == 0;
}

void pager_return(json_t *state, json_t *position)
{
    json_object_set(state, "at", position);
    json_object_del(state, "landmark");
    json_object_del(state, "digest");
}
