/* Makes the fields of a row from datums. */
#pragma once

#include "worker/format/datum/datum.h"
#include "worker/format/json/json_records.h"

/* Adds `datum` to the open record as the field `name`. `scratch` is overwritten. A value that PostgreSQL cannot store
 * gives the record a parse error, unless the batch repairs bad characters and those are all that is wrong with it.
 * Fails as json_records_begin_field() does. */
bool datum_row_add_field(JsonRecords *records, const char *name, size_t name_size, const Datum *datum, GString *scratch,
                         GError **error);

/* Whether PostgreSQL can store the JSON text as jsonb, as far as its characters go. */
bool datum_row_is_storable_json(const GString *json);
