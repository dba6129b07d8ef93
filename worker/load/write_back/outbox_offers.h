/* Turns a run's rows into *offers*: the entries that they would be in the outbox. outbox_entries.h judges them.
 *
 * An offer has the columns id, copy, key, print, record, letter, heard and field_hashes, which outbox.sql describes,
 * and the tags _tidemark_batch and _tidemark_row, which give its order.
 *
 * With a key, an offer's identity is a hash of the key. With none, it is a hash of the row, together with the number of
 * its copy. Say that the outbox has sent the row x twice, as the copies 1 and 2, and that a run brings x three times:
 *
 *   if the run reads everything       the offers are the copies 1, 2 and 3, so x is sent once more
 *   if it reads only what is new      the offers are the copies 3, 4 and 5, so x is sent three times more
 *
 * The rows must have been converted. Each function returns newly allocated SQL for a FROM clause. */
#pragma once

#include "worker/load/table/policy.h"

typedef enum {
    OFFERS_ALL,
    OFFERS_IN_ORDER, /* all, in the order in which they were read */
    OFFERS_CHANGED,  /* those may be left out that have been sent just as they are */
} OfferChoice;

/* For rows with a key, a query for their offers. For others, a scratch table with all of them, since their numbers
 * depend on the outbox as it is now. Fails only if the database does. */
char *outbox_offers_list(const Rows *rows, const Policy *policy, OfferChoice choice, GError **error);

/* A query for the `id` of each row. The rows must have a key, or be none. */
char *outbox_offers_list_ids(const Rows *rows);

/* As outbox_offers_list_ids(), for the table `keys`, which has the columns of the rows' key. */
char *outbox_offers_list_ids_of(const Rows *rows, const char *keys);
