/* GET /metrics, in Prometheus's text format. The figures come from the database, so any coordinator has them all. */
#pragma once

#include "coordinator/dispatch/fleet.h"
#include "coordinator/store/store.h"

typedef struct {
    const char *name; /* after "tidemark_"; one that ends in _total is a counter, and any other a gauge */
    const char *help;
} Metric;

/* Ends with an empty row. */
extern const Metric METRICS[];

/* Newly allocated. */
char *metrics_render(Store *store, const Fleet *fleet, GError **error);
