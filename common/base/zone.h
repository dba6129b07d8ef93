/* Time zones, by their names in the time zone database. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

/* A failure is a config error about `setting`. */
GTimeZone *zone_find(const char *name, const char *setting, GError **error);

/* How far its clocks are ahead of UTC at a Unix time. */
int zone_offset_s(GTimeZone *zone, int64_t time_s);
