/* Reading one batch: page after page, until the API itself says that there are no more. */
#pragma once

#include "worker/connector.h"

/* Checks a collection's `records` and `page`. */
bool pager_check(const json_t *collection, GError **error);

/* The batch's spec is an object of request variables. */
bool pager_read(const Source *source, Batch *batch, GError **error);
