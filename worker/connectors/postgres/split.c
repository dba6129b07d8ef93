#include "worker/connectors/postgres/split.h"

#include "common/config/mask.h"
#include "common/db/sql.h"
#include "worker/connectors/postgres/split.sql.h"

enum {
    MAX_ROWS_PER_PAGE = 291, /* of 8 KiB, with no columns */

    /* A table's sample is large enough for both of these. */
    MIN_SAMPLED_PAGES = 1000,
    MIN_SAMPLED_ROWS_PER_BATCH = 2000,

    MAX_CTID_RANGES = 50000,
    /* Where no index serves its key, each batch of a query runs all of it. */
    MAX_KEY_RANGES = 32,
};

/* What a relation is cut by. */
typedef struct {
    const Relation *relation;
    bool by_ctid;
    const json_t *columns; /* the names of the columns to take ranges of: ["ctid"], or the key, which may be empty */
} Splitter;

/* Sets `*is_stable` to whether the key of a view or a query is made of stored values alone.
 *
 * Each batch runs the query anew. Were its key computed, or its rows picked by a LIMIT, two batches could disagree on
 * which of them a row belongs to. */
static bool check_key_is_stable(const Splitter *splitter, bool *is_stable, GError **error)
{
    const Relation *relation = splitter->relation;
    g_autofree char *column_list = sql_quote_idents(splitter->columns);
    g_autofree char *explain =
        g_strdup_printf("EXPLAIN (VERBOSE, COSTS OFF, FORMAT JSON) SELECT %s FROM %s", column_list, relation->from);
    g_autoptr(PGresult) explained = db_query(relation->db, explain, NULL, error);
    if (!explained)
        return false;

    const char *query_plan = PQgetvalue(explained, 0, 0);
    return db_get_flag(relation->db, SQL_IS_PLAIN_PLAN, DB_ARGS(query_plan), is_stable, error);
}

/* Sets `*should_split` to whether the read can be cut safely, and may be large enough for that to help. */
static bool decide_to_split(const Splitter *splitter, const Changes *changes, bool *should_split, GError **error)
{
    const Relation *relation = splitter->relation;
    const ConnectorContext *source = relation->source;
    *should_split = false;

    /* Several batches need an exported snapshot, which a standby does not give, and a session to hold it. */
    if (!changes->snapshot.id || source->has_one_session)
        return true;

    if (splitter->by_ctid) {
        *should_split = relation->pages * MAX_ROWS_PER_PAGE > relation->settings.batch_rows;
        return true;
    }

    if (json_array_size(splitter->columns) == 0)
        return true;
    return check_key_is_stable(splitter, should_split, error);
}

/* Returns the share of a table's pages to sample, which is more than 0 and at most 1. */
static double choose_sampled_share(const Relation *relation)
{
    double for_enough_pages = MIN_SAMPLED_PAGES / (double)relation->pages;
    double for_enough_rows = MIN_SAMPLED_ROWS_PER_BATCH / (double)relation->settings.batch_rows;
    double share = MAX(for_enough_pages, for_enough_rows);
    return MIN(share, 1);
}

/* Returns a newly allocated TABLESAMPLE clause for at least `share` of a table's pages. */
static char *build_sample_clause(double share)
{
    /* The share is written as an integer, in millionths and rounded up. The server turns it into a percentage. */
    int millionths = (int)(share * 1e6) + 1;
    return g_strdup_printf("TABLESAMPLE SYSTEM (least(%d / 1e4, 100))", millionths);
}

/* Returns a new array of the values at which each range but the first begins, in rising order, or JSON null if the rows
 * that pass `filter` fit one batch. Each boundary is a list of SQL literals, one for each of the splitter's columns. */
static json_t *find_boundaries(const Splitter *splitter, const char *filter, GError **error)
{
    const Relation *relation = splitter->relation;

    /* Only a table can be sampled. */
    double sampled_share = 1;
    int max_ranges = MAX_KEY_RANGES;
    g_autofree char *sample_clause = NULL;
    if (splitter->by_ctid) {
        sampled_share = choose_sampled_share(relation);
        max_ranges = MAX_CTID_RANGES;
        sample_clause = build_sample_clause(sampled_share);
    } else {
        sample_clause = g_strdup("");
    }
    int64_t sampled_rows_per_batch = (int64_t)((double)relation->settings.batch_rows * sampled_share);

    g_autofree char *rows_per_part = g_strdup_printf("%" G_GINT64_FORMAT, sampled_rows_per_batch);
    g_autofree char *most_parts = g_strdup_printf("%d", max_ranges);
    g_autofree char *column_list = sql_quote_idents(splitter->columns);
    g_autofree char *literals = sql_join_template(splitter->columns, "quote_literal({{name}})", ", ");
    g_autofree char *sql =
        sql_template(SQL_FIND_BOUNDARIES, "from", relation->from, "sample", sample_clause, "filter", filter, "columns",
                     column_list, "literals", literals, "rows_per_part", rows_per_part, "most_parts", most_parts);
    return db_get_json(relation->db, sql, NULL, error);
}

/* Returns, as a new JSON string, the condition for the rows from the boundary `lower` up to but not including `upper`.
 * A boundary that is NULL leaves that end open. */
static json_t *build_range(const Splitter *splitter, const char *lower, const char *upper)
{
    g_autofree char *column_list = sql_quote_idents(splitter->columns);
    g_autoptr(GString) condition = g_string_new(NULL);

    /* A comparison with NULL puts a row in no range or, if the NULL is in a later column of the key, in a range as well
     * as in the batch for NULLs. A ctid is never NULL. */
    if (!splitter->by_ctid)
        sql_append(condition, " AND ", "num_nulls(%s) = 0", column_list);

    if (lower)
        sql_append(condition, " AND ", "(%s) >= (%s)", column_list, lower);
    if (upper)
        sql_append(condition, " AND ", "(%s) < (%s)", column_list, upper);
    return json_string(condition->str);
}

/* Returns a new array of conditions that together cover all rows, given at least one boundary. */
static json_t *list_ranges(const Splitter *splitter, const json_t *boundaries)
{
    json_t *conditions = json_array();
    const char *lower = NULL;
    json_each (boundary, boundaries) {
        /* A value that many rows share may be given as a boundary twice, which would make an empty range. */
        const char *upper = json_string_value(boundary);
        if (g_strcmp0(upper, lower) == 0)
            continue;

        json_array_append_new(conditions, build_range(splitter, lower, upper));
        lower = upper;
    }
    json_array_append_new(conditions, build_range(splitter, lower, NULL));

    if (!splitter->by_ctid) {
        g_autofree char *any_null = sql_join_template(splitter->columns, "{{name}} IS NOT DISTINCT FROM NULL", " OR ");
        json_array_append_new(conditions, json_string(any_null));
    }
    return conditions;
}

/* Returns the conditions of a read that is not cut. */
static json_t *list_single_batch(void)
{
    return json_pack("[s]", "true");
}

json_t *split_list_conditions(const Relation *relation, const Plan *plan, const Changes *changes, GError **error)
{
    const ConnectorContext *source = relation->source;
    json_auto_t *ctid = json_pack("[s]", "ctid");

    /* Nobody holds a live query's snapshot, and without one only a key keeps an updated row in its batch. */
    bool is_live = source->query != NULL;
    Splitter splitter = {.relation = relation, .by_ctid = relation->has_tuple_ids && !is_live};
    if (splitter.by_ctid)
        splitter.columns = ctid;
    else
        splitter.columns = collection_source_key(source->collection) ?: plan_stream(plan)->key;

    /* A run stores its batches' boundaries, so those must not be raw values of a masked column. */
    json_each (column, splitter.columns)
        if (!is_live && collection_find_mask(source->collection, json_string_value(column)) != MASK_NONE)
            return list_single_batch();

    bool should_split;
    if (!decide_to_split(&splitter, changes, &should_split, error))
        return NULL;
    if (!should_split)
        return list_single_batch();

    json_auto_t *boundaries = find_boundaries(&splitter, changes->filter, error);
    if (!boundaries) {
        error_add_context(error, "splitting the read of %s", source->name);
        return NULL;
    }
    if (json_array_size(boundaries) == 0)
        return list_single_batch();
    return list_ranges(&splitter, boundaries);
}
