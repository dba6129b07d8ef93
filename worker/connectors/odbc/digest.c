#include "worker/connectors/odbc/digest.h"

#include "worker/connectors/odbc/digest_sums.h"

void digest_plan_free(DigestPlan *digest)
{
    g_free(digest->from);
    g_free(digest->hash_sql);
    clause_free(digest->next_filter);
    g_free(digest->next_scope);
    g_free(digest);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DigestPlan, digest_plan_free)

json_t *digest_plan_to_json(const DigestPlan *digest)
{
    json_t *json = json_object();
    json_object_set_new(json, "from", json_string(digest->from));
    json_object_set_new(json, "hash", json_string(digest->hash_sql));
    json_object_set_new(json, "width", json_integer((json_int_t)digest->column_count));
    json_object_set_new(json, "next_filter", clause_to_json(digest->next_filter));
    json_object_set_new(json, "next_scope", json_string(digest->next_scope));
    if (digest->has_claim)
        json_object_set_new(json, "claim", odbc_checkpoint_unread_to_json(&digest->claim));
    return json;
}

DigestPlan *digest_plan_from_json(const json_t *json)
{
    const json_t *claim = json_get(json, "claim");
    DigestPlan *digest = g_new(DigestPlan, 1);
    *digest = (DigestPlan){
        .from = g_strdup(json_text(json, "from")),
        .hash_sql = g_strdup(json_text(json, "hash")),
        .column_count = (size_t)json_int(json, "width"),
        .next_filter = clause_from_json(json_get(json, "next_filter")),
        .next_scope = g_strdup(json_text(json, "next_scope")),
        .has_claim = claim != NULL,
        .claim = odbc_checkpoint_unread_from_json(claim),
    };
    return digest;
}

/* Returns a new array of the columns that a digest covers: those of the source's key, of the collection's key and of
 * the watermarks, or all columns if there is no key. It borrows its elements from the planner. */
static GPtrArray *choose_hashed_columns(const OdbcPlanner *planner)
{
    const Plan *plan = planner->plan;
    const OdbcSettings *settings = &planner->settings;
    bool has_key = json_array_size(plan_stream(plan)->key) > 0 || json_array_size(settings->key) > 0;

    GPtrArray *columns = g_ptr_array_new();
    for (unsigned i = 0; i < planner->columns->len; i++) {
        OdbcColumn *column = g_ptr_array_index(planner->columns, i);
        bool is_in_key =
            json_has_text(plan_stream(plan)->key, column->name) || json_has_text(settings->key, column->name);
        bool is_watermark = json_has_text(settings->watermarks, column->name);
        if (is_in_key || is_watermark || !has_key)
            g_ptr_array_add(columns, column);
    }
    return columns;
}

/* Returns the scope of a digest, newly allocated: a hash of the filter whose unread rows it covers, and of the SQL that
 * hashes them. Two digests can be compared only if their scopes are equal. */
static char *hash_scope(const Clause *filter, const char *hash_sql)
{
    g_autofree char *parameters = json_format(filter->parameters);
    g_autofree char *description = g_strconcat(filter->sql->str, parameters, hash_sql, NULL);
    return odbc_checkpoint_hash(description);
}

/* Returns a plan, with no claim yet, for a digest of the rows that `next_filter` leaves unread. */
static DigestPlan *digest_plan_new(const OdbcPlanner *planner, const Clause *next_filter)
{
    g_autoptr(GPtrArray) columns = choose_hashed_columns(planner);
    char *hash_sql = digest_sums_build_hash_sql(planner->odbc, columns);

    DigestPlan *digest = g_new(DigestPlan, 1);
    *digest = (DigestPlan){
        .from = g_strdup(planner->relation->from),
        .hash_sql = hash_sql,
        .column_count = columns->len,
        .next_filter = clause_copy(next_filter),
        .next_scope = hash_scope(next_filter, hash_sql),
    };
    return digest;
}

/* Makes the last run's digest the claim of `digest`, if it covers the rows that `filter` leaves unread, and those are
 * still as many. */
static bool claim_if_count_is_equal(const OdbcPlanner *planner, const Clause *filter, DigestPlan *digest,
                                    GError **error)
{
    const UnreadDigest *last = &planner->checkpoint.unread;
    g_autofree char *scope = hash_scope(filter, digest->hash_sql);
    if (g_strcmp0(scope, last->scope) != 0)
        return true;

    g_autoptr(Clause) is_unread = clause_negate(filter);
    int64_t unread_count;
    if (!clause_count(is_unread, planner->odbc, digest->from, &unread_count, error))
        return false;

    if (unread_count == last->count) {
        digest->has_claim = true;
        digest->claim = *last;
    }
    return true;
}

bool digest_prepare(const OdbcPlanner *planner, const Clause *filter, const Clause *next_filter, DigestPlan **digest,
                    GError **error)
{
    const ConnectorContext *source = planner->source;
    Plan *plan = planner->plan;
    *digest = NULL;

    /* A run that takes no digest must not pass on the last one. If the batch takes one, that replaces this. */
    if (planner->checkpoint.has_unread)
        odbc_checkpoint_put_unread(plan->accumulator, NULL);

    /* Without the proof, any incremental read of a table may miss a row that is committed late. */
    bool follows_table = plan->traits.is_table && !source->range;
    plan->traits.may_miss_late_rows = follows_table && filter;

    /* Only a mirror looks at unread rows, and the next run has none if it reads everything. */
    bool can_take_digest = plan->traits.is_snapshot && odbc_dialect(planner->odbc) != DIALECT_POSTGRESQL;
    bool takes_digest = follows_table && source->mirrors && can_take_digest && next_filter;
    if (!takes_digest)
        return true;

    g_autoptr(DigestPlan) prepared = digest_plan_new(planner, next_filter);
    if (filter) {
        if (!claim_if_count_is_equal(planner, filter, prepared, error))
            return false;
    }
    if (prepared->has_claim)
        plan->traits.may_miss_late_rows = false;

    *digest = g_steal_pointer(&prepared);
    return true;
}

/* Fails unless the rows that are `unread` in the batch's snapshot are the ones that the plan has claimed. */
static bool check_claim(const UnreadDigest *claim, const RowSum *unread, GError **error)
{
    if (unread->count != claim->count)
        return fail(error, ERROR_STALE_PLAN, "old rows have changed since the read was planned");

    g_autofree char *found_digest = g_strdup_printf("%" G_GINT64_FORMAT, unread->digest);
    if (g_strcmp0(found_digest, claim->digest) != 0)
        return fail(error, ERROR_EXPIRED, "a row has been committed behind the watermark");
    return true;
}

/* Puts the digest of the rows that the next run will leave unread into the batch's accumulator. */
static void save_for_next_run(const DigestPlan *digest, const DigestSums *sums, Batch *batch)
{
    g_autofree char *next_digest = g_strdup_printf("%" G_GINT64_FORMAT, sums->unread.digest + sums->gain.digest);
    UnreadDigest next = {
        .scope = digest->next_scope,
        .count = sums->unread.count + sums->gain.count,
        .digest = next_digest,
    };
    odbc_checkpoint_put_unread(batch->accumulator, &next);
}

bool digest_take(Odbc *odbc, const DigestPlan *digest, const Clause *filter, Batch *batch, DigestCounts *counts,
                 GError **error)
{
    *counts = (DigestCounts){.has_read_count = false, .has_unread_count = false};
    if (!digest)
        return true;

    /* A digest tells the next run that all its rows are in the target. So it may be taken only if this run reads every
     * row, or proves that the unread ones are there, or lists them for the runner to check. */
    bool accounts_for_all_rows = !filter || digest->has_claim || batch->unread.detail == UNREAD_LISTED;
    if (!accounts_for_all_rows)
        return true;

    DigestSumsQuery query = {
        .from = digest->from,
        .hash_sql = digest->hash_sql,
        .column_count = digest->column_count,
        .filter = filter,
        .next_filter = digest->next_filter,
    };
    DigestSums sums;
    if (!digest_sums_compute(odbc, &query, &sums, error))
        return false;

    *counts = (DigestCounts){
        .has_read_count = sums.has_row_count,
        .read_count = sums.row_count - sums.unread.count,
        .has_unread_count = true,
        .unread_count = sums.unread.count,
    };

    if (digest->has_claim) {
        if (!check_claim(&digest->claim, &sums.unread, error))
            return false;
    }
    save_for_next_run(digest, &sums, batch);
    return true;
}
