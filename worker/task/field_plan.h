/* Fits a connector's plan to the settings `exclude` and `mask`, before any row is read.
 *
 * The plan then describes the rows as field_filter.h will pass them on: without the excluded columns, and with the
 * masked ones as text. It also notes what the filter must know of the rows as the connector gives them. */
#pragma once

#include "worker/interface/connector.h"

/* Whether the rows that the connector gives have values that must not be passed on. A database never reads an excluded
 * column, so for it only masks count. */
bool field_plan_is_needed(const ConnectorContext *source);

/* Changes a plan that the connector has filled in. Fails with a config error if an entry names a field that is needed
 * as it is, or no column of a typed source. */
bool field_plan_apply(const ConnectorContext *source, Plan *plan, GError **error);
