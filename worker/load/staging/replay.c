#include "worker/load/staging/replay.h"

#include "common/db/sql.h"
#include "worker/load/staging/fields.h"
#include "worker/load/staging/misfit.h"
#include "worker/load/staging/replay.sql.h"
#include "worker/load/staging/staging.h"

json_t *replay_describe_source(const TargetSession *load, GError **error)
{
    g_autoptr(GPtrArray) staged = load_is_json(load) ? columns_new() : columns_of_table(load, load->staging, error);
    if (!staged)
        return NULL;
    json_t *columns = json_array();
    columns_each (column, staged)
        json_array_append_new(columns, json_pack("{ss s[s]}", "name", column->name, "types", column->type));
    const json_t *plan = load->plan;
    return json_pack("{sO* sO* sO so sO sO sO}", "has_parts", json_get(plan, "has_parts"), "tombstones",
                     json_get(plan, "tombstones"), "format", json_get(plan, "format"), "columns", columns, "key",
                     json_get(plan, "key"), "declared", json_get(plan, "declared"), "derived",
                     json_get(plan, "derived"));
}

bool replay_plan(const TargetSession *load, Plan *plan, GError **error)
{
    json_auto_t *source = db_get_json(load->db, SQL_READ_SOURCE, DB_ARGS(load->installation, load->collection), error);
    if (json_is_null(source))
        return fail(error, ERROR_PERMANENT, "no run has loaded a table yet, so there is nothing to replay");
    plan->format = (RowFormat)json_int(source, "format");
    plan->incremental = true;
    plan->may_have_misfits = plan->format != ROWS_JSON;
    plan->has_parts = json_flag(source, "has_parts");
    plan->tombstones = json_incref(json_get(source, "tombstones"));
    json_array_extend(plan->columns, json_get(source, "columns"));
    json_array_extend(plan->key, json_get(source, "key"));
    json_array_extend(plan->declared, json_get(source, "declared"));
    json_array_extend(plan->derived, json_get(source, "derived"));
    return source && json_array_append_new(plan->batches, json_object()) == 0;
}

/* A cast to the base type cuts nothing, and leaves the length to be checked by the column. */
static char *list_exact_values(const GPtrArray *staged)
{
    GString *values = g_string_new(NULL);
    columns_each (column, staged) {
        g_autofree char *field = sql_quote_literal(column->name);
        g_autofree char *value =
            sql_template(SQL_EXACT_VALUE, "field", field, "type", column->base_type, "name", column->value);
        sql_append(values, ", ", "%s", value);
    }
    return g_string_free(values, false);
}

static bool stage_letters(const TargetSession *load, int64_t *count, GError **error)
{
    g_autoptr(GPtrArray) staged = columns_of_table(load, load->staging, error);
    if (!staged)
        return false;

    g_autofree char *columns = NULL;
    g_autofree char *values = NULL;
    if (load_is_json(load)) {
        columns = g_strdup(STAGING_RECORD);
        values = g_strdup("letter.record");
    } else {
        json_auto_t *names = columns_list_names(staged);
        g_autofree char *typed_columns = sql_quote_idents(names);
        g_autofree char *typed_values = list_exact_values(staged);
        columns = g_strconcat(typed_columns, ", " STAGING_RECORD, NULL);
        values = g_strconcat(typed_values, ", spelled.misfits", NULL);
    }

    g_autofree char *sql =
        sql_template(SQL_STAGE_LETTERS, "staging", load->staging, "columns", columns, "values", values);
    g_autoptr(PGresult) result =
        db_query(load->db, sql, DB_ARGS(load->installation, load->collection, json_int(load->order, "attempt")), error);
    if (!result)
        return false;
    *count = g_ascii_strtoll(PQcmdTuples(result), NULL, 10);
    return true;
}

/* The accumulator that a connector's read of the staged rows would have left. */
static json_t *accumulate(const TargetSession *load, GError **error)
{
    if (load_is_json(load)) {
        json_t *seen = fields_seen_in(load, load->staging, error);
        return seen ? json_pack("{so}", "columns", seen) : NULL;
    }

    g_autofree char *sql = sql_template(SQL_LIST_MISFITS, "staging", load->staging);
    json_auto_t *misfits = db_get_json(load->db, sql, NULL, error);
    if (!misfits)
        return NULL;
    json_t *accumulator = json_pack("{s[]}", "columns");
    misfits_raise_flags(accumulator, misfits);
    return accumulator;
}

json_t *replay_read(const TargetSession *load, GError **error)
{
    if (!staging_require(load, error))
        return NULL;
    int64_t count;
    if (!stage_letters(load, &count, error))
        return NULL;

    json_t *accumulator = accumulate(load, error);
    if (!accumulator)
        return NULL;
    return json_pack("{sI so s[]}", "rows", (json_int_t)count, "accumulator", accumulator, "added");
}
