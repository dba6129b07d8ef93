#include "worker/rest/pager.h"

#include "worker/format/json_stream.h"
#include "worker/rest/http.h"
#include "worker/rest/path.h"
#include "worker/rest/request.h"
#include "worker/rest/window.h"

/* What a page can say about the rest, by the setting under `page` that points at it. */
typedef enum { NEXT, URL, MORE, DONE, TOTAL, CLUES } Clue;
static const char *const CLUE_SETTINGS[CLUES] = {"next", "url", "more", "done", "total"};

/* Where APIs usually say that there is more. They are looked at only if the settings find no next page. */
static const char *const USUAL_CLUES[] = {"next",          "next_page",       "next_cursor",
                                          "nextPageToken", "@odata.nextLink", "has_more"};

typedef struct {
    const Source *source;
    Path *records_path;
    Path *paths[CLUES];
    char *clues[CLUES]; /* of the last page */
    char *usual[G_N_ELEMENTS(USUAL_CLUES)];
    int64_t total; /* the least that any page declared, since a listing may shrink as we read it; or -1 */

    /* Brent's method finds any cycle of pages, and remembers just one of them. */
    char *landmark;
    int64_t pages;
} Pager;

static void forget_page(Pager *pager)
{
    for (Clue clue = 0; clue < CLUES; clue++)
        g_clear_pointer(&pager->clues[clue], g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(USUAL_CLUES); i++)
        g_clear_pointer(&pager->usual[i], g_free);
}

static void pager_clear(Pager *pager)
{
    forget_page(pager);
    g_clear_pointer(&pager->records_path, path_free);
    for (Clue clue = 0; clue < CLUES; clue++)
        g_clear_pointer(&pager->paths[clue], path_free);
    g_free(pager->landmark);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pager, pager_clear)

static bool parse_paths(Pager *pager, const json_t *collection, GError **error)
{
    pager->records_path = path_parse(json_text(collection, "records"), "records", error);
    if (!pager->records_path)
        return false;
    if (pager->records_path->root != PATH_BODY)
        return fail_setting(error, "records", "must be a path into the body, as body.items");
    for (Clue clue = 0; clue < CLUES; clue++) {
        const char *text = json_text(json_get(collection, "page"), CLUE_SETTINGS[clue]);
        g_autofree char *setting = g_strconcat("page.", CLUE_SETTINGS[clue], NULL);
        pager->paths[clue] = text ? path_parse(text, setting, error) : NULL;
        if (text && !pager->paths[clue])
            return false;
    }
    return true;
}

bool pager_check(const json_t *collection, GError **error)
{
    g_auto(Pager) pager = {0};
    if (!parse_paths(&pager, collection, error))
        return false;
    bool uses_page = request_uses(collection, "page");
    if (pager.paths[NEXT] && pager.paths[URL])
        return fail_setting(error, "page.url", "cannot stand beside page.next. Remove one of the two");
    if (pager.paths[MORE] && pager.paths[DONE])
        return fail_setting(error, "page.done", "cannot stand beside page.more. Remove one of the two");
    if (pager.paths[NEXT] && !uses_page)
        return fail_setting(error, "page.next",
                            "needs \"${page}\" somewhere in the request. If it points at an address, use page.url");
    if (uses_page && !pager.paths[NEXT] && !pager.paths[URL])
        return fail_setting(error, "page.next", "is missing, though the request uses ${page}");
    return true;
}

static bool feed(void *stream, const char *data, size_t size, GError **error)
{
    return json_stream_feed(stream, data, size, error);
}

static char *find_in_record(const GString *record, const Path *path)
{
    char *value = NULL;
    g_autoptr(JsonStream) stream = json_stream_new(NULL, NULL);
    json_stream_watch(stream, path->steps, &value);
    if (json_stream_feed(stream, record->str, record->len, NULL))
        json_stream_finish(stream, NULL);
    return value;
}

static bool read_page(Pager *pager, Http *http, const char *url, const json_t *variables, JsonRecords *records,
                      GError **error)
{
    forget_page(pager);
    g_autoptr(GString) last = g_string_new(NULL);
    g_autoptr(JsonStream) stream = json_stream_new(pager->records_path->steps, records);
    for (Clue clue = 0; clue < CLUES; clue++) {
        if (pager->paths[clue] && pager->paths[clue]->root == PATH_BODY)
            json_stream_watch(stream, pager->paths[clue]->steps, &pager->clues[clue]);
        if (pager->paths[clue] && pager->paths[clue]->root == PATH_LAST)
            json_stream_keep_last(stream, last);
    }
    char *usual_paths[G_N_ELEMENTS(USUAL_CLUES)][2] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(USUAL_CLUES); i++) {
        usual_paths[i][0] = (char *)USUAL_CLUES[i];
        json_stream_watch(stream, usual_paths[i], &pager->usual[i]);
    }

    json_auto_t *headers = request_headers(pager->source->settings, variables, error);
    if (!headers || !http_get(http, url, headers, feed, stream, error) || !json_stream_finish(stream, error))
        return false;

    for (Clue clue = 0; clue < CLUES; clue++) {
        const Path *path = pager->paths[clue];
        if (path && path->root == PATH_HEADER)
            pager->clues[clue] = http_header(http, path->steps[0]);
        else if (path && path->root == PATH_LINK)
            pager->clues[clue] = http_link(http, path->steps[0]);
        else if (path && path->root == PATH_LAST)
            pager->clues[clue] = find_in_record(last, path);
        if (path && path->root == PATH_LAST && last->len && !pager->clues[clue])
            return fail(error, ERROR_PERMANENT, "the last record has nothing where page.%s points",
                        CLUE_SETTINGS[clue]);
    }
    return true;
}

static bool is_set(const char *value)
{
    return value && *value && strcmp(value, "false") != 0;
}

/* A missing or misspelt `page` looks just like a last page, and would load page one and succeed. */
static bool check_nothing_overlooked(const Pager *pager, const Http *http, GError **error)
{
    g_autofree char *link = http_link(http, "next");
    if (link)
        return fail_setting(error, "page", "finds no second page, but the Link header has one. Set {url: link.next}");
    for (size_t i = 0; i < G_N_ELEMENTS(USUAL_CLUES); i++)
        if (is_set(pager->usual[i]) && strcmp(pager->usual[i], "0") != 0)
            return fail_setting(error, "page",
                                "finds no second page, but the first has a value in \"%s\". "
                                "Point page.next or page.url at the way on, or page.more at a flag",
                                USUAL_CLUES[i]);
    return true;
}

static bool read_total(Pager *pager, GError **error)
{
    int64_t total;
    if (pager->clues[TOTAL] && g_ascii_string_to_signed(pager->clues[TOTAL], 10, 0, INT64_MAX, &total, NULL))
        pager->total = pager->total < 0 ? total : MIN(total, pager->total);
    if (pager->paths[TOTAL] && pager->total < 0)
        return fail(error, ERROR_TRANSIENT, "the answer has no number where page.total points");
    return true;
}

/* Sets `*onward` to the next token or address, or to NULL after the last page. A declared flag
 * overrules the token, which some APIs go on sending. */
static bool find_way_on(Pager *pager, const Http *http, const char **onward, GError **error)
{
    const char *token = pager->clues[NEXT] ?: pager->clues[URL];
    *onward = is_set(token) ? token : NULL;
    Clue flag = pager->paths[MORE] ? MORE : DONE;
    if (!pager->paths[flag])
        return *onward || pager->pages > 1 || check_nothing_overlooked(pager, http, error);

    g_autofree char *said = g_ascii_strdown(pager->clues[flag] ?: "", -1);
    bool raised = g_strv_contains(SETTING_CHOICES("true", "1"), said);
    if (!raised && !g_strv_contains(SETTING_CHOICES("false", "0"), said))
        return fail(error, ERROR_TRANSIENT, "the answer has neither true nor false where page.%s points",
                    CLUE_SETTINGS[flag]);
    if (raised == (flag == DONE))
        *onward = NULL;
    else if (!*onward)
        return fail(error, ERROR_TRANSIENT, "the answer says that there are more pages, but gives no way to the next");
    return true;
}

static bool check_advancing(Pager *pager, const char *onward, GError **error)
{
    if (!g_utf8_validate(onward, -1, NULL))
        return fail(error, ERROR_PERMANENT, "the way to the next page is not UTF-8");
    if (g_strcmp0(onward, pager->landmark) == 0)
        return fail(error, ERROR_PERMANENT,
                    "the pages repeat, and would never end. If a flag marks the last one, set page.more or page.done");
    if ((pager->pages & (pager->pages - 1)) == 0) {
        g_free(pager->landmark);
        pager->landmark = g_strdup(onward);
    }
    return true;
}

static bool read_pages(Pager *pager, Http *http, Batch *batch, JsonRecords *records, GError **error)
{
    const Source *source = pager->source;
    json_auto_t *variables = json_deep_copy(batch->spec);
    json_object_set(variables, "page", json_get(json_get(source->settings, "page"), "first"));
    for (const char *onward = NULL;;) {
        g_autofree char *url = onward && pager->paths[URL]
                                   ? g_strdup(onward)
                                   : request_url(source->connection, source->settings, variables);
        if (!url)
            return fail_setting(error, "request.path", "uses a variable that has no value");
        pager->pages++;
        if (!read_page(pager, http, url, variables, records, error) || !read_total(pager, error) ||
            !find_way_on(pager, http, &onward, error))
            return false;
        if (pager->pages == 1) {
            g_autofree char *date = http_header(http, "Date");
            window_heed_clock(source->settings, batch->accumulator, date);
        }
        if (!onward)
            return true;
        if (!check_advancing(pager, onward, error))
            return false;
        json_object_set_new(variables, "page", json_string(onward));
    }
}

bool pager_read(const Source *source, Batch *batch, GError **error)
{
    g_auto(Pager) pager = {.source = source, .total = -1};
    g_autoptr(Http) http = http_new(source->connection);
    g_autoptr(JsonRecords) records = json_records_new(batch, json_get(source->settings, "watermark"));
    if (!parse_paths(&pager, source->settings, error))
        return false;
    if (!read_pages(&pager, http, batch, records, error)) {
        http_explain(http, error);
        return false;
    }
    if (json_records_count(records) < pager.total)
        return fail(error, ERROR_TRANSIENT,
                    "the pages of %s ended after %" G_GINT64_FORMAT " of the %" G_GINT64_FORMAT
                    " records that it declared",
                    source->name, json_records_count(records), pager.total);
    json_records_finish(records);
    return true;
}
