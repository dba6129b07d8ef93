/* A route's stages: conditions, projections, transformers and shapes. */
#pragma once

#include "worker/load/staging/rows.h"

bool transform_is_wanted(const TableLoad *load);

/* Before any row is read, finds what mistakes can be found. */
bool transform_check(const TableLoad *load, GError **error);
/* Adds the stages as steps. See select_rows_for_route(). */
bool transform_rows(Rows *rows, GError **error);
