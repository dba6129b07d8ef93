/* What is done about `watermark: log` outside runs: checking a source, and measuring or dropping a slot. */
#pragma once

#include "worker/interface/connector.h"

extern const LogOps POSTGRES_LOG_OPS;
