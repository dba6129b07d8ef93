/* Looks for signs of a second page in the places where APIs usually put them.
 *
 * If the `page` setting is missing or misspelt, the first page looks like the last, and a run would load that page
 * alone and succeed. So the first response of each listing is also searched for members such as `next` and
 * `meta.has_more`. A hint is never followed. The pager only uses it to fail, if the settings find no second page. */
#pragma once

#include "worker/format/json/json_stream.h"
#include "worker/http/http.h"

typedef struct PageHints PageHints;

PageHints *page_hints_new(void);
void page_hints_free(PageHints *hints);

/* Forgets what was found before, and has `stream` pick out the value at each of the usual places. */
void page_hints_watch(PageHints *hints, JsonStream *stream);

/* Once the body of the last response of `http` has been through that stream: returns the path of the first hint in it,
 * such as "link.next" or "body.meta.has_more", newly allocated. Returns NULL if there is none. */
char *page_hints_find(const PageHints *hints, const Http *http);
