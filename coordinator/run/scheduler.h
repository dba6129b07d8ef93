/* Starting the runs whose ticks have come. Every coordinator tries, and the database lets one through. */
#pragma once

#include "coordinator/store/store.h"

/* Takes their leases for `holder`. Sets `*more` if there were too many to start at once. */
bool scheduler_fire(Store *store, const char *holder, int lease_ms, bool *more, GError **error);
