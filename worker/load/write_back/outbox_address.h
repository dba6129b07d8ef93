/* Notices when the connection that a collection writes back to has been given another address.
 *
 * The outbox says what one system has, and what that system calls its rows. A new address may be another system, which
 * has none of the rows, or the same one that has moved. Guessing would either leave the first empty, or give the second
 * every row twice. So the receipt keeps a hash of the address, and a run that finds another fails until the user says
 * which it is: by changing `into.generation`, which empties the outbox, or by setting `into.moved_to`. */
#pragma once

#include "worker/load/core/target_session.h"

/* Notes `address`, which is from write_settings_hash_address(), in the receipt. Fails with ERROR_CONFIG instead if rows
 * are known to be at another. Call it once the outbox has been filled, and before any row is sent. */
bool outbox_address_check(const TableLoad *load, const char *address, GError **error);

/* The *place* is the connection's name and the path, topic or table, as WriteBack.destination has them. */

/* Whether `into.moved_to` says that the present place is the one that the rows were written to, under another name. */
bool outbox_address_is_same_place(const TableLoad *load, const char *address);

/* For entries that are about to be forgotten, since the place has changed or, unless it `has_same_key`, the key has.
 * Fails with ERROR_CONFIG if the other side has given ids to rows, which would then be created a second time. */
bool outbox_address_check_ids(const TableLoad *load, const char *address, bool has_same_key, GError **error);
