/* Notices that pages which are found by counting have shifted while they were read.
 *
 * An API that pages by offset or by page number counts from the start of the listing for every request. If a record
 * that has been read is then deleted, all the rest move up by one, and the record at the top of the next page slips
 * onto a page that is behind us. It would never be read, and might be deleted from the target for being absent. An
 * insert does the opposite, and has a record read twice. So each counted page must be shown to join the one before.
 *
 * An offset is checked by asking for one record of overlap. With the records A to H, the first page is A B C D, and the
 * second is asked for at offset 3, where D should be:
 *
 *   in between     second page  verdict
 *   nothing        D E F G      no shift
 *   X comes first  C D E F      repeats: C is known, so nothing can have been skipped
 *   A is deleted   E F G H      a gap: E is unknown, and nothing says how many records lie between D and E
 *
 * A page number cannot overlap. So after the second page, the first is fetched again, and should still end with D:
 *
 *   in between     second page  first page again  verdict
 *   nothing        E F G H      A B C D           no shift
 *   X comes first  D E F G      X A B C           repeats: C and D are known
 *   A is deleted   F G H        B C D E           a gap: E was never read
 *
 * If A is deleted before the second page is read, and X is inserted just after, the first page comes back as X B C D.
 * It ends with D, and yet E was skipped. So a page that is fetched again must match as a whole.
 *
 * Records are compared by their digests; see page.h. This module sends no request, and only gives verdicts. read.c acts
 * on them, by going back a page or by reading the listing again. */
#pragma once

#include "worker/connectors/rest/page.h"
#include "worker/connectors/rest/page_location.h"

typedef enum {
    PAGE_SHIFT_NONE,    /* the page begins where the page before it ended */
    PAGE_SHIFT_REPEATS, /* the page begins among records that have been read, so some come twice */
    PAGE_SHIFT_GAP,     /* records may have been skipped */
} PageShift;

/* The last few pages that were read of a listing, with digests of their records. */
typedef struct PageHistory PageHistory;

PageHistory *page_shift_history_new(void);
void page_shift_history_free(PageHistory *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PageHistory, page_shift_history_free)

/* The form in which a history is handed to a batch that continues the listing. Both return something new. */
json_t *page_shift_history_to_json(const PageHistory *history);
PageHistory *page_shift_history_from_json(const json_t *json);

/* Adds `page`, which was read at `location`, to the history, and forgets the oldest pages and digests. */
void page_shift_remember(PageHistory *history, const PageLocation *location, const Page *page);

/* Returns the page that must be fetched again in order to check the page at `location`, or NULL if none has to be. The
 * result is borrowed from the history. */
const PageLocation *page_shift_find_refetch(const PageHistory *history, const PageLocation *location);

/* Says how `page`, which was read at `location`, joins the history. `refetched` is the page that
 * page_shift_find_refetch() asked for, read after `page`; or NULL if it asked for none. */
PageShift page_shift_detect(const PageHistory *history, const PageLocation *location, const Page *page,
                            const Page *refetched);

/* Takes the latest page out of the history and returns its location, for the caller to read again and to free. Returns
 * NULL if the history does not reach far enough back to check that page in its turn. */
PageLocation *page_shift_step_back(PageHistory *history);

/* Whether a listing may go on after a shift, as opposed to being read again from its first page. `restarts` is how
 * often it has been read again already. */
bool page_shift_is_tolerable(bool has_key, bool has_watermark, int64_t restarts);
