/* Turns connections and collections into the rows that tidemark.config_apply() and tidemark.table_set_store() take.
 *
 * A row has the whole of the settings sealed, as store_seal() gives them. Beside that it has, in the clear, the few
 * settings that SQL must act on, such as a schedule or a priority. None of those can hold a credential.
 *
 * Each function returns a new JSON object, and cannot fail. */
#pragma once

#include "common/config/set_table.h"
#include "coordinator/store/store.h"

/* In both, `entry` is one of those that config_parse() returns. */
json_t *config_row_for_connection(const Store *store, const char *name, const json_t *entry);
json_t *config_row_for_collection(const Store *store, const char *name, const json_t *entry);

/* Returns the row of the collection for `table`, which `run`, a run of its table set, has found while planning. */
json_t *config_row_for_set_table(const Store *store, const RunContext *run, const SetTable *table);
