/* Pieces of SQL for what the two collections of a two-way sync share: their table, and its remote images. two_way.h
 * describes those. Each is newly allocated. */
#pragma once

#include "worker/load/core/target_session.h"

/* The first three are for the collection that writes back. */

/* Returns the installation, the collection and the table under which the partner keeps its remote images, with commas
 * between. With no partner, they match no image. */
char *two_way_partner_sql(const TableLoad *load);

/* Returns the quoted name of the table. The collection must have a partner. */
char *two_way_table_sql(const TableLoad *load);

/* Returns a literal for TwoWayPartner.id_field, or NULL as SQL. */
char *two_way_id_field_sql(const TableLoad *load);

/* Returns a jsonb object with the columns `names` of the row `alias`, which is the form of an image and of its key. */
char *two_way_object_sql(const char *alias, const Names *names);

/* Returns `json` as a string literal. */
char *two_way_json_sql(const json_t *json);
