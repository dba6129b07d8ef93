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
 * partition at a time fits in memory. The result is one bit for each event, with which the caller goes through its
 * changes again, in their own order. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { NET_BY_KEY, NET_BY_COUNT } NetRule;
typedef enum { EVENT_REMOVES = -1, EVENT_ADDS = 1 } EventSign;

typedef struct NetChanges NetChanges;

/* Events have rising numbers that are below `event_limit`. Not every number need be used. */
NetChanges *net_changes_new(NetRule rule, int64_t event_limit);
void net_changes_free(NetChanges *net);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NetChanges, net_changes_free)

/* These two fail only if the temporary file does. */
bool net_changes_add(NetChanges *net, int64_t number, EventSign sign, const GString *identity, GError **error);
bool net_changes_finish(NetChanges *net, GError **error);

/* After net_changes_finish(): whether the event is left. */
bool net_changes_keeps(const NetChanges *net, int64_t number);
