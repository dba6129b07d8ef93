/* Planning a read of files: those whose identity is not the one that their position has, and that are whole. */
#pragma once

#include "worker/interface/connector.h"

/* As Strategy.batches. See reader.h for the specs. */
bool files_plan(ConnectorContext *source, Plan *plan, GError **error);
