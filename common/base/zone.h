/* Finds the time zones that settings name, as for a schedule or for a source whose times have no offset. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

/* Returns the zone that has this name in the time zone database, such as "Europe/Berlin". The caller releases it.
 * Fails with an ERROR_CONFIG about `setting` if there is none. */
GTimeZone *zone_new(const char *name, const char *setting, GError **error);

/* Returns how many seconds the zone's clocks are ahead of UTC at the Unix time `time_s`. */
int zone_offset_s(GTimeZone *zone, int64_t time_s);
