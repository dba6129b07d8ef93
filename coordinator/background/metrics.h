/* The page /metrics, in Prometheus's text format.
 *
 * The figures about collections come from the database, so any coordinator has them all. Those about workers count the
 * workers that this coordinator hears from. */
#pragma once

#include "coordinator/dispatch/fleet.h"
#include "coordinator/store/store.h"

typedef struct {
    const char *name; /* after "tidemark_"; one that ends in _total is a counter, and any other a gauge */
    const char *help;
} Metric;

/* Every metric, in the page's order. Ends with an empty row. docs/monitoring.md is made from it too. */
extern const Metric METRICS[];

/* Returns the page as new text. Fails only if the database does. */
char *metrics_render(Store *store, const Fleet *fleet, GError **error);
