/* From the entries of config_parse() to what the SQL functions that store them take, with their settings sealed. */
#pragma once

#include "coordinator/store/store.h"

json_t *entry_for_connection(const Store *store, const char *name, const json_t *entry);
json_t *entry_for_collection(const Store *store, const char *name, const json_t *entry);
/* For one of the `members` of a plan. `brief` is what its run's orders carry. */
json_t *entry_for_member(const Store *store, const json_t *brief, const json_t *member);
