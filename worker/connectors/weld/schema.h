/* A Weld connector's /schema, in the shapes that real ones give it. */
#pragma once

#include "worker/http/api.h"

/* {table: its description}. */
json_t *weld_fetch_tables(Api *api, GError **error);

/* Fills in a plan's `key` and `declared` from one description. */
void weld_describe_table(const json_t *table, Plan *plan);
