/* Reading one batch: joins the plan's snapshot, and passes COPY's rows on without decoding them. */
#pragma once

#include "worker/interface/connector.h"

bool copy_batch(ConnectorContext *source, Batch *batch, GError **error);
