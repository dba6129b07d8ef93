/* Finds the pairs of collections that sync in both directions.
 *
 * Suppose that one collection loads a CRM's contacts into the table `contacts`, and another writes that table back to
 * the CRM. Left to themselves, each would take the other's writes for new changes, and rows would echo for ever. So the
 * two are linked as *two-way partners*, and their tasks then keep track of what the other side already has.
 *
 * A user does not have to name the partners. Here they are called the *pull* and the *push*, and they pair up if
 *
 *   - the push writes to the connection that the pull reads, and to the same table, topic or path there; and
 *   - the push reads, from the pull's target, a table that one of the pull's routes loads.
 *
 * The push's `into.two_way` overrides the comparison of tables, topics or paths. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* If `entry` is a push, and one of `collections` is a pull that pairs with it, links it to the first such. Both are as
 * config_parse() makes them: an entry is {settings, first_name, ...}, and `collections` is {name: entry}.
 *
 * The link is stored under the key `twin`. The push's settings get {collection, table}, and the pull's route gets
 * {collection, removes}, where `collection` is the first name of the other. The push's `target` also changes, to the
 * database that has the table. If the push keeps ids, both also get the fields that TwoWayPartner has for them.
 *
 * Fails with ERROR_CONFIG if the push creates rows, and only its path keeps it from pairing with a pull. */
bool two_way_link_partner(const json_t *collections, const json_t *entry, GError **error);
