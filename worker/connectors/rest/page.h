/* Fetching one page: its records go to the batch, and what it says about the rest is kept.
 *
 * A position says which page, as {page: the variable's value} or {url}. The first may have neither. */
#pragma once

#include "worker/http/api.h"

/* What a page can say, by the setting that points at it. */
typedef enum { CLUE_NEXT, CLUE_URL, CLUE_MORE, CLUE_DONE, CLUE_TOTAL, CLUE_RESUME_VALUE, CLUE_RESUME_URL, CLUES } Clue;

typedef struct {
    /* The caller's. */
    bool is_probe;  /* it is read only to be compared, and none of its records is staged */
    int64_t staged; /* how many of its first records have been staged before */

    JsonValue clues[CLUES]; /* addresses are made whole */
    char *address;
    char *overlooked; /* on a first page, where it seems to speak of a second; else NULL */
    int64_t count;
    GArray *digests;                        /* of its last few hundred records */
    uint64_t first;                         /* that of its first */
    uint64_t all, of_staged;                /* of all its records, and of the first `staged` */
    char *first_watermark, *last_watermark; /* with `page.order` */
    bool descends;                          /* somewhere, by those */
} Page;

void page_clear(Page *page);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Page, page_clear)

/* The digest of its last record, or 0. */
uint64_t page_last(const Page *page);

/* Checks the paths in a collection's `records`, `page` and `resume`. */
bool pages_check(const json_t *collection, GError **error);

typedef struct Pages Pages;

/* `parent` is from items_open(). Borrows the other arguments. */
Pages *pages_new(const ConnectorContext *source, Api *api, Batch *batch, const json_t *parent);
void pages_free(Pages *pages);

/* `page` is filled in as far as it got, even if this fails. */
bool pages_fetch(Pages *pages, const json_t *position, Page *page, GError **error);

/* The request for a position, as lines for a person. Newly allocated. */
char *pages_describe(Pages *pages, const json_t *position, GError **error);

/* The position of the listing's first page, newly made. */
json_t *pages_first(Pages *pages, GError **error);

/* Puts the fields that were seen in the batch's accumulator. */
void pages_finish(const Pages *pages);
