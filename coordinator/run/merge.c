#include "coordinator/run/merge.h"

#include "coordinator/run/merge.sql.h"

/* The columns of SQL_LIST_BATCH_RESULTS. */
enum { COLUMN_RESULT, COLUMN_ACCUMULATOR };

/* Decodes one JSON value of a query's result into a new struct. */
static void *decode_value(const Codec *codec, const PGresult *rows, int row, int column, GError **error)
{
    json_auto_t *json = json_parse(PQgetvalue(rows, row, column), (size_t)PQgetlength(rows, row, column), error);
    if (!json)
        return NULL;
    return codec_decode(codec, json, error);
}

static bool merge_batch(MergedRead *merged, const PGresult *rows, int row, GError **error)
{
    g_autofree BatchResult *result = decode_value(&BATCH_RESULT_CODEC, rows, row, COLUMN_RESULT, error);
    if (!result)
        return false;
    g_autoptr(Accumulator) accumulator = decode_value(&ACCUMULATOR_CODEC, rows, row, COLUMN_ACCUMULATOR, error);
    if (!accumulator)
        return false;

    merged_read_add(merged, result, accumulator);
    return true;
}

MergedRead *merge_batch_results(Store *store, const RunContext *run, const Accumulator *planned, GError **error)
{
    g_autoptr(PGresult) rows = store_query(store, SQL_LIST_BATCH_RESULTS, DB_ARGS(run->id), error);
    if (!rows)
        return NULL;

    g_autoptr(MergedRead) merged = merged_read_new(run, planned);
    for (int row = 0; row < PQntuples(rows); row++)
        if (!merge_batch(merged, rows, row, error))
            return NULL;
    return g_steal_pointer(&merged);
}
