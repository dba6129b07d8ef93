#include "coordinator/run/merge.h"

#include "common/protocol/accumulator.h"
#include "coordinator/run/merge.sql.h"

json_t *merge_results(Store *store, int64_t run, const json_t *base, const json_t *plan, GError **error)
{
    g_autoptr(PGresult) rows = store_query(store, SQL_LIST_RESULTS, DB_ARGS(run), error);
    if (!rows)
        return NULL;

    json_auto_t *merged = accumulator_from_checkpoint(json_flag(plan, "restarts") ? NULL : base);
    accumulator_merge(merged, json_get(plan, "accumulator"));
    json_auto_t *results = json_array();
    json_auto_t *states = json_flag(plan, "merges") ? json_pack("[o]", json_copy(accumulator_state(merged))) : NULL;
    for (int i = 0; i < PQntuples(rows); i++) {
        json_auto_t *accumulator = json_parse(PQgetvalue(rows, i, 1), (size_t)PQgetlength(rows, i, 1), error);
        if (!accumulator)
            return NULL;
        accumulator_merge(merged, accumulator);
        json_array_append_new(results, json_loads(PQgetvalue(rows, i, 0), 0, NULL));
        if (states)
            json_array_append(states, accumulator_state(accumulator));
    }
    return json_pack("{sO sO sO*}", "accumulator", merged, "results", results, "states", states);
}
