#include "worker/connectors/rest/page.h"

#include "common/base/watermark.h"
#include "worker/connectors/rest/added_fields.h"
#include "worker/connectors/rest/request.h"
#include "worker/connectors/rest/window.h"

enum { KEPT_DIGESTS = 512 };

static const char *const CLUE_SETTINGS[CLUES][2] = {{"page", "next"}, {"page", "url"},   {"page", "more"},
                                                    {"page", "done"}, {"page", "total"}, {"resume", "value"},
                                                    {"resume", "url"}};

/* Where APIs usually say that there is more. They are looked at only if the settings find no second page. */
static const char *const USUAL_PLACES[] = {NULL,     "links",      "_links",           "meta",
                                           "paging", "pagination", "response_metadata"};
static const char *const USUAL_NAMES[] = {"next",          "next_page",      "next_cursor",     "next_url",
                                          "nextPageToken", "nextRecordsUrl", "@odata.nextLink", "has_more",
                                          "hasMore"};
enum { USUALS = G_N_ELEMENTS(USUAL_PLACES) * G_N_ELEMENTS(USUAL_NAMES) };

typedef struct {
    Path *records;
    Path *clues[CLUES];
} Paths;

struct Pages {
    const ConnectorContext *source;
    Api *api;
    Batch *batch;
    Paths paths;
    json_t *variables; /* all but `page` */
    JsonRecords *records;
    Additions *additions;
    bool is_ordered;

    /* Of the page that is arriving. */
    Page *page;
    bool is_first;
    GString *last;
    struct {
        const char *path[3];
        JsonValue found;
    } usuals[USUALS];
};

void page_clear(Page *page)
{
    for (Clue clue = 0; clue < CLUES; clue++)
        json_value_clear(&page->clues[clue]);
    g_free(page->address);
    g_free(page->overlooked);
    g_clear_pointer(&page->digests, g_array_unref);
    g_free(page->first_watermark);
    g_free(page->last_watermark);
}

uint64_t page_last(const Page *page)
{
    return page->count ? g_array_index(page->digests, uint64_t, page->digests->len - 1) : 0;
}

static void paths_clear(Paths *paths)
{
    g_clear_pointer(&paths->records, path_free);
    for (Clue clue = 0; clue < CLUES; clue++)
        g_clear_pointer(&paths->clues[clue], path_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Paths, paths_clear)

static bool parse_paths(Paths *paths, const json_t *collection, GError **error)
{
    paths->records = path_parse(json_text(collection, "records"), PATH_BODY, "records", error);
    for (Clue clue = 0; paths->records && clue < CLUES; clue++) {
        const char *text = json_text(json_get(collection, CLUE_SETTINGS[clue][0]), CLUE_SETTINGS[clue][1]);
        g_autofree char *setting = g_strconcat(CLUE_SETTINGS[clue][0], ".", CLUE_SETTINGS[clue][1], NULL);
        paths->clues[clue] = text ? path_parse(text, PATH_IN_RESPONSE, setting, error) : NULL;
        if (text && !paths->clues[clue])
            return false;
    }
    return paths->records != NULL;
}

bool pages_check(const json_t *collection, GError **error)
{
    g_auto(Paths) paths = {0};
    return parse_paths(&paths, collection, error);
}

static void note_watermark(Page *page, const char *watermark)
{
    if (!watermark)
        return;
    page->descends |= page->last_watermark && watermark_compare(watermark, page->last_watermark) < 0;
    page->first_watermark = page->first_watermark ?: g_strdup(watermark);
    g_free(page->last_watermark);
    page->last_watermark = g_strdup(watermark);
}

static bool inspect_record(void *context, const char *text, size_t size, bool *keeps, GError **error)
{
    Pages *pages = context;
    Page *page = pages->page;
    *keeps = !page->is_probe && page->count >= page->staged;
    if (!json_records_is_faulty(pages->records) &&
        !additions_apply(pages->additions, pages->records, text, size, *keeps ? pages->batch->added : NULL, error))
        return false;
    uint64_t digest = json_records_digest(pages->records, text, size);
    if (page->digests->len == 2 * KEPT_DIGESTS)
        g_array_remove_range(page->digests, 0, KEPT_DIGESTS);
    g_array_append_val(page->digests, digest);
    page->first = page->count++ ? page->first : digest;
    page->all = page->all * 31 + digest;
    page->of_staged = page->count <= page->staged ? page->all : page->of_staged;
    if (pages->is_ordered)
        note_watermark(page, json_records_watermark(pages->records));
    return true;
}

static void set_from_json(json_t *variables, const char *name, const char *json)
{
    g_auto(JsonValue) found = {0};
    json_value_pick(&found, json, strlen(json), (char *[]){NULL});
    json_object_set_new(variables, name, json_value_to_variable(&found));
}

static json_t *make_variables(const json_t *collection, const json_t *spec, const json_t *parent)
{
    json_t *variables = json_pack("{sO*}", "folder", json_get(json_get(collection, "tree"), "root"));
    window_set_variables(collection, spec, variables);
    if (json_get(spec, "folder"))
        set_from_json(variables, "folder", json_text(json_get(spec, "folder"), "id"));
    json_each_member (field, json, parent) {
        g_autofree char *name = g_strconcat("parent.", field, NULL);
        if (json_is_string(json))
            set_from_json(variables, name, json_string_value(json));
    }
    return variables;
}

Pages *pages_new(const ConnectorContext *source, Api *api, Batch *batch, const json_t *parent)
{
    const json_t *collection = source->settings;
    Pages *pages = g_new(Pages, 1);
    *pages = (Pages){source,
                     api,
                     batch,
                     .variables = make_variables(collection, batch->spec, parent),
                     .records = json_records_new(batch, json_get(collection, "watermark")),
                     .additions = additions_new(collection, batch->spec, parent, NULL),
                     .is_ordered = json_get(json_get(collection, "page"), "order"),
                     .last = g_string_new(NULL)};
    parse_paths(&pages->paths, collection, NULL);
    json_records_intercept(pages->records, json_get(collection, "key"), inspect_record, pages);
    for (size_t i = 0; i < USUALS; i++) {
        const char *place = USUAL_PLACES[i / G_N_ELEMENTS(USUAL_NAMES)];
        pages->usuals[i].path[0] = place;
        pages->usuals[i].path[place != NULL] = USUAL_NAMES[i % G_N_ELEMENTS(USUAL_NAMES)];
    }
    return pages;
}

void pages_free(Pages *pages)
{
    paths_clear(&pages->paths);
    json_decref(pages->variables);
    json_records_free(pages->records);
    additions_free(pages->additions);
    g_string_free(pages->last, true);
    for (size_t i = 0; i < USUALS; i++)
        json_value_clear(&pages->usuals[i].found);
    g_free(pages);
}

json_t *pages_first(Pages *pages, GError **error)
{
    const json_t *collection = pages->source->settings, *page = json_get(collection, "page"),
                 *resume = json_get(collection, "resume");
    const json_t *kept = json_get(pages->batch->spec, "resume");
    g_autofree char *resumed = kept ? source_unseal(pages->source, kept, error) : NULL;
    if (kept && !resumed)
        return NULL;
    if (resumed && json_get(resume, "url"))
        return json_pack("{ss}", "url", resumed);
    json_object_set_new(pages->variables, "resume", json_string(resumed));
    const char *first = json_text(page, "first");
    if (json_get(page, "count"))
        return json_pack("{sI}", "page",
                         first ? (json_int_t)g_ascii_strtoll(first, NULL, 10) : json_text_is(page, "count", "pages"));
    return json_pack("{so*}", "page", first ? request_fill(first, pages->variables) : NULL);
}

static bool build_request(Pages *pages, const json_t *position, Request *request, GError **error)
{
    const json_t *collection = pages->source->settings;
    json_auto_t *variables = json_copy(pages->variables);
    json_object_set(variables, "page", json_get(position, "page"));
    if (!json_int(position, "number") && !json_get(pages->batch->spec, "resume"))
        json_object_set(variables, "resume.start", json_get(json_get(collection, "resume"), "start"));
    g_autofree char *base = api_base(pages->api, error);
    return base &&
           request_build(request, json_get(collection, "request"), base, json_text(position, "url"), variables, error);
}

char *pages_describe(Pages *pages, const json_t *position, GError **error)
{
    g_auto(Request) request = {0};
    if (!build_request(pages, position, &request, error))
        return NULL;
    return g_strconcat(request.call.method, " ", request.url, request.body ? " " : NULL, request.body, NULL);
}

static JsonStream *open_body(void *context)
{
    Pages *pages = context;
    JsonStream *stream = json_stream_new(pages->paths.records->steps, pages->records);
    for (Clue clue = 0; clue < CLUES; clue++) {
        const Path *path = pages->paths.clues[clue];
        json_value_clear(&pages->page->clues[clue]);
        if (path && path->root == PATH_BODY)
            json_stream_watch(stream, path->steps, &pages->page->clues[clue]);
        if (path && path->root == PATH_LAST)
            json_stream_keep_last(stream, g_string_truncate(pages->last, 0));
    }
    for (size_t i = 0; pages->is_first && i < USUALS; i++) {
        json_value_clear(&pages->usuals[i].found);
        json_stream_watch(stream, (char *const *)pages->usuals[i].path, &pages->usuals[i].found);
    }
    return stream;
}

static bool finish_clue(const Pages *pages, Clue clue, GError **error)
{
    const Path *path = pages->paths.clues[clue];
    const Http *http = api_http(pages->api);
    JsonValue *found = &pages->page->clues[clue];
    g_autofree char *setting = g_strconcat(CLUE_SETTINGS[clue][0], ".", CLUE_SETTINGS[clue][1], NULL);
    rules_pick_from_headers(http, path, found);
    if (path->root == PATH_LAST && pages->last->len) {
        json_value_pick(found, pages->last->str, pages->last->len, path->steps);
        if (found->kind == KIND_NULL)
            return fail(error, ERROR_PERMANENT, "the last record has nothing where %s points", setting);
    }
    if (found->kind == KIND_NESTED)
        return fail_setting(error, setting, "points at a map or a list. Point it at the value inside");
    if (found->text && !g_utf8_validate(found->text, -1, NULL))
        return fail(error, ERROR_PERMANENT, "the value where %s points is not UTF-8", setting);
    if ((clue == CLUE_URL || clue == CLUE_RESUME_URL) && found->kind == KIND_STRING && *found->text) {
        g_autofree char *given = found->text;
        found->text = http_resolve(http, given);
        return found->text || fail(error, ERROR_PERMANENT, "the address where %s points is malformed", setting);
    }
    return true;
}

static char *find_overlooked(const Pages *pages)
{
    g_autofree char *link = http_link(api_http(pages->api), "next");
    if (link)
        return g_strdup("link.next");
    for (size_t i = 0; i < USUALS; i++) {
        const JsonValue *found = &pages->usuals[i].found;
        g_autofree char *path = found->kind ? g_strjoinv(".", (char **)pages->usuals[i].path) : NULL;
        if (found->kind == KIND_NESTED ||
            (found->text && !g_strv_contains(SETTING_CHOICES("", "false", "0"), found->text)))
            return g_strconcat("body.", path, NULL);
    }
    return NULL;
}

bool pages_fetch(Pages *pages, const json_t *position, Page *page, GError **error)
{
    page->digests = g_array_new(false, false, sizeof(uint64_t));
    pages->page = page;
    pages->is_first = !json_int(position, "number") && !page->is_probe;
    g_auto(Request) request = {0};
    if (!build_request(pages, position, &request, error) ||
        !api_call(pages->api, &request.call, &(ApiReader){open_body, pages, .is_patient = page->is_probe}, error))
        return false;
    for (Clue clue = 0; clue < CLUES; clue++) {
        if (pages->paths.clues[clue] && !finish_clue(pages, clue, error)) {
            http_explain(api_http(pages->api), true, error);
            return false;
        }
    }
    page->address = g_steal_pointer(&request.url);
    page->overlooked = pages->is_first ? find_overlooked(pages) : NULL;
    return true;
}

void pages_finish(const Pages *pages)
{
    json_records_finish(pages->records);
}
