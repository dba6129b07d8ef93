#include "worker/load/replay.h"

#include "common/sql.h"
#include "worker/load/fields.h"
#include "worker/load/replay.sql.h"
#include "worker/load/staging.h"

json_t *replay_describe_source(const Load *load, GError **error)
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

bool replay_plan(const Load *load, Plan *plan, GError **error)
{
    json_auto_t *source = db_get_json(load->db, SQL_READ_SOURCE, DB_ARGS(load->installation, load->collection), error);
    if (json_is_null(source))
        return fail(error, ERROR_PERMANENT, "no run has loaded a table yet, so there is nothing to replay");
    plan->format = (RowFormat)json_int(source, "format");
    plan->incremental = true;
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
        g_autofree char *field = sql_literal(column->name);
        g_autofree char *value =
            sql_fill(SQL_EXACT_VALUE, "field", field, "type", column->base_type, "name", column->value);
        sql_append(values, ", ", "%s", value);
    }
    return g_string_free(values, false);
}

json_t *replay_read(const Load *load, GError **error)
{
    g_autoptr(GPtrArray) staged = staging_require(load, error) ? columns_of_table(load, load->staging, error) : NULL;
    if (!staged)
        return NULL;
    json_auto_t *names = columns_list_names(staged);
    bool is_json = load_is_json(load);
    g_autofree char *columns = is_json ? g_strdup(STAGING_RECORD) : sql_names(names);
    g_autofree char *values = is_json ? g_strdup("letter.record") : list_exact_values(staged);
    g_autofree char *sql = sql_fill(SQL_STAGE_LETTERS, "staging", load->staging, "columns", columns, "values", values);
    g_autoptr(PGresult) result =
        db_query(load->db, sql, DB_ARGS(load->installation, load->collection, json_int(load->order, "attempt")), error);
    json_t *seen = !result ? NULL : is_json ? fields_seen_in(load, load->staging, error) : json_array();
    return seen ? json_pack("{sI s{so} s[]}", "rows", (json_int_t)g_ascii_strtoll(PQcmdTuples(result), NULL, 10),
                            "accumulator", "columns", seen, "added")
                : NULL;
}
