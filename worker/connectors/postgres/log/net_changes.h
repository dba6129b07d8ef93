/* Finds which of a table's changes are left once those that later ones undo or replace have been taken out.
 *
 * An *event* adds a row or removes one, and an update is at most one of each. Events are about the same row if they
 * have the same *identity*, which is the row's key or, if it has none, all of its values:
 *
 *     rule          events                        what is left
 *     NET_BY_KEY    +a  +b  -a  +a  -b            the last for each key: the second +a, and -b
 *     NET_BY_COUNT  +a  +a  -a  -b  -b  +c  -c    the balance for each row: one +a, and both -b
 *
 * Only a 128-bit hash of each identity is kept. The hashes are dealt into partitions in a temporary file, so that one
 * partition at a time fits in memory. One that has too many identities for that is dealt out again, by other bits of
 * the hash.
 *
 * The result is one bit for each event, with which the caller goes through its changes again, in their own order. Those
 * bits are in memory for one *page* of consecutive events at a time. So memory is flat, however many events come. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { NET_BY_KEY, NET_BY_COUNT } NetRule;
typedef enum { EVENT_REMOVES = -1, EVENT_ADDS = 1 } EventSign;

typedef struct NetChanges NetChanges;

/* A `room` that takes under 2 MiB, and needs a second dealing only beyond two million identities. */
enum { NET_CHANGES_ROOM = 32 * 1024 };

/* Events have rising numbers that are below `event_limit`. Not every number need be used. `room` is how many identities
 * are in memory at a time. */
NetChanges *net_changes_new(NetRule rule, int64_t event_limit, size_t room);
void net_changes_free(NetChanges *net);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NetChanges, net_changes_free)

/* The rest fail only if a temporary file does. */
bool net_changes_add(NetChanges *net, int64_t number, EventSign sign, const GString *identity, GError **error);
bool net_changes_finish(NetChanges *net, GError **error);

/* After net_changes_finish(), sets `*is_left` for an event. It is quick so long as the numbers rise. */
bool net_changes_look_up(NetChanges *net, int64_t number, bool *is_left, GError **error);
