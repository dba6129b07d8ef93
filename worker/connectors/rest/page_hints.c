#include "worker/connectors/rest/page_hints.h"

#include <string.h>

/* Each of the names is looked for in each of the maps. NULL stands for the top level of the body. */
static const char *const USUAL_MAPS[] = {NULL, "links", "_links", "meta", "paging", "pagination", "response_metadata"};
static const char *const USUAL_NAMES[] = {"next",          "next_page",      "next_cursor",     "next_url",
                                          "nextPageToken", "nextRecordsUrl", "@odata.nextLink", "has_more",
                                          "hasMore"};
enum { PLACE_COUNT = G_N_ELEMENTS(USUAL_MAPS) * G_N_ELEMENTS(USUAL_NAMES) };

/* One place in a body where a hint may be. */
typedef struct {
    const char *path[3]; /* one or two steps, and then NULL */
    JsonValue found;
} HintPlace;

struct PageHints {
    HintPlace places[PLACE_COUNT];
};

PageHints *page_hints_new(void)
{
    PageHints *hints = g_new(PageHints, 1);
    HintPlace *place = hints->places;
    for (size_t map = 0; map < G_N_ELEMENTS(USUAL_MAPS); map++) {
        for (size_t name = 0; name < G_N_ELEMENTS(USUAL_NAMES); name++) {
            if (USUAL_MAPS[map])
                *place = (HintPlace){.path = {USUAL_MAPS[map], USUAL_NAMES[name], NULL}};
            else
                *place = (HintPlace){.path = {USUAL_NAMES[name], NULL}};
            place++;
        }
    }
    return hints;
}

void page_hints_free(PageHints *hints)
{
    for (size_t i = 0; i < PLACE_COUNT; i++)
        json_value_clear(&hints->places[i].found);
    g_free(hints);
}

void page_hints_watch(PageHints *hints, JsonStream *stream)
{
    for (size_t i = 0; i < PLACE_COUNT; i++) {
        HintPlace *place = &hints->places[i];
        json_value_clear(&place->found);
        json_stream_watch(stream, (char *const *)place->path, &place->found);
    }
}

/* Whether a value says that there is more. A last page usually has null, "", false or 0 in its place. */
static bool suggests_more(const JsonValue *value)
{
    if (value->kind == KIND_NESTED)
        return true;
    if (!value->text)
        return false;
    return strcmp(value->text, "") != 0 && strcmp(value->text, "false") != 0 && strcmp(value->text, "0") != 0;
}

char *page_hints_find(const PageHints *hints, const Http *http)
{
    g_autofree char *link = http_link(http, "next");
    if (link)
        return g_strdup("link.next");

    for (size_t i = 0; i < PLACE_COUNT; i++) {
        const HintPlace *place = &hints->places[i];
        if (suggests_more(&place->found)) {
            g_autofree char *steps = g_strjoinv(".", (char **)place->path);
            return g_strconcat("body.", steps, NULL);
        }
    }
    return NULL;
}
