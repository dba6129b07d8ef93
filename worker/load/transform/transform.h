/* A route's stages: conditions, projections, transformers and shapes. */
#pragma once

#include "worker/load/staging/rows.h"

bool transform_is_wanted(const TargetSession *load);
bool transform_has_program(const TargetSession *load);
bool transform_may_skip(const TargetSession *load);
/* The table's column that is the source's `field` as it is, or NULL if there is none. Newly allocated. */
char *transform_follow_field(const TargetSession *load, const char *field);
/* The key of the route in hand, as a new array of its table's columns or of the source's fields. */
json_t *transform_find_key(const TargetSession *load);

/* Before any row is read, finds what mistakes can be found. */
bool transform_check(const TargetSession *load, GError **error);
/* Adds the stages as steps. See route_rows(). */
bool transform_rows(Rows *rows, GError **error);
