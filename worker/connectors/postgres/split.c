#include "worker/connectors/postgres/split.h"

#include "common/db/sql.h"
#include "worker/connectors/postgres/split.sql.h"

enum {
    MAX_ROWS_PER_PAGE = 291, /* of 8 KiB, with no columns */
    SAMPLED_PAGES = 1000,
    SAMPLED_ROWS_PER_BATCH = 2000,
};

static const char MOST_TABLE_PARTS[] = "50000";
/* Where no index serves its key, each part of a query runs all of it. */
static const char MOST_QUERY_PARTS[] = "32";

static void add_batch(Plan *plan, const char *where)
{
    json_array_append_new(plan->batches, json_pack("{ss}", "where", where));
}

static void add_range(Plan *plan, const char *columns, const char *guard, const char *from, const char *to)
{
    g_autoptr(GString) where = g_string_new(guard);
    if (from)
        sql_append(where, " AND ", "(%s) >= (%s)", columns, from);
    if (to)
        sql_append(where, " AND ", "(%s) < (%s)", columns, to);
    add_batch(plan, where->str);
}

static json_t *find_boundaries(const Relation *relation, const Plan *plan, const json_t *key, GError **error)
{
    double batch_rows = (double)json_int(relation->source->settings, "batch_rows");
    double share = 1;
    g_autofree char *sample = NULL;
    if (relation->has_tuple_ids) {
        share = MIN(MAX(SAMPLED_PAGES / (double)relation->pages, SAMPLED_ROWS_PER_BATCH / batch_rows), 1);
        int parts_per_million = (int)(share * 1e6) + 1;
        sample = g_strdup_printf("TABLESAMPLE SYSTEM (least(%d / 1e4, 100))", parts_per_million);
    }
    g_autofree char *rows_per_part = g_strdup_printf("%" G_GINT64_FORMAT, (int64_t)(batch_rows * share));
    g_autofree char *columns = sql_quote_idents(key);
    g_autofree char *literals = sql_join_template(key, "quote_literal({{name}})", ", ");
    g_autofree char *sql =
        sql_template(SQL_FIND_BOUNDARIES, "from", relation->from, "sample", sample ?: "", "filter",
                     json_text(plan->context, "filter"), "columns", columns, "literals", literals, "rows_per_part",
                     rows_per_part, "most_parts", relation->has_tuple_ids ? MOST_TABLE_PARTS : MOST_QUERY_PARTS);
    return db_get_json(relation->db, sql, NULL, error);
}

static bool is_worth_splitting(const Relation *relation, const Plan *plan)
{
    if (!json_get(plan->context, "snapshot") || relation->source->one_session)
        return false;
    if (relation->has_tuple_ids)
        return relation->pages * MAX_ROWS_PER_PAGE > json_int(relation->source->settings, "batch_rows");
    return json_array_size(relation_key(relation, plan)) > 0;
}

/* Each batch runs the query anew. Were its key computed, or its rows picked by a LIMIT, they could disagree
 * on which of them a row belongs to. */
static bool check_key_is_stable(const Relation *relation, const json_t *key, bool *stable, GError **error)
{
    g_autofree char *columns = sql_quote_idents(key);
    g_autofree char *explain =
        g_strdup_printf("EXPLAIN (VERBOSE, COSTS OFF, FORMAT JSON) SELECT %s FROM %s", columns, relation->from);
    g_autoptr(PGresult) plan = db_query(relation->db, explain, NULL, error);
    return plan && db_get_flag(relation->db, SQL_IS_PLAIN_PLAN, DB_ARGS(PQgetvalue(plan, 0, 0)), stable, error);
}

bool split_plan(const Relation *relation, Plan *plan, GError **error)
{
    json_auto_t *place = json_pack("[s]", "ctid");
    const json_t *key = relation->has_tuple_ids ? place : relation_key(relation, plan);
    bool splits = is_worth_splitting(relation, plan);
    if (splits && !relation->has_tuple_ids && !check_key_is_stable(relation, key, &splits, error))
        return false;
    json_auto_t *boundaries = splits ? find_boundaries(relation, plan, key, error) : json_null();
    if (!boundaries)
        return fail_while(error, "splitting the read of %s", relation->source->name);
    if (!json_array_size(boundaries)) {
        add_batch(plan, "true");
        return true;
    }

    /* A comparison with NULL puts a row in no range or, for a later part of its key, in one too many. */
    g_autofree char *columns = sql_quote_idents(key);
    g_autofree char *whole = relation->has_tuple_ids ? NULL : g_strdup_printf("num_nulls(%s) = 0", columns);
    const char *from = NULL;
    json_each (boundary, boundaries) {
        if (g_strcmp0(json_string_value(boundary), from) == 0)
            continue;
        add_range(plan, columns, whole, from, json_string_value(boundary));
        from = json_string_value(boundary);
    }
    add_range(plan, columns, whole, from, NULL);
    if (whole) {
        g_autofree char *any_null = sql_join_template(key, "{{name}} IS NOT DISTINCT FROM NULL", " OR ");
        add_batch(plan, any_null);
    }
    return true;
}
