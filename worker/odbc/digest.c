#include "worker/odbc/digest.h"

#include "common/accumulator.h"
#include "common/into.h"
#include "common/sql.h"

/* The name of the digest in a checkpoint and in a plan's context. */
static const char DIGEST[] = "unread";

/* SQL for a hash of a row's keys and watermarks, or of all of it if it has no key. A CRC is linear, so the changes of
 * two rows could cancel in a sum. A second CRC, over the first one's digits, is not, and is far cheaper than MD5. */
static char *hash_row(const Source *source, const Odbc *odbc, const OdbcRelation *relation, const Plan *plan)
{
    const json_t *own_key = into_source_key(source->settings);
    bool has_key = json_array_size(plan->key) || json_array_size(own_key);

    g_autoptr(GString) values = g_string_new(NULL);
    json_each (planned, plan->columns) {
        const char *field = json_text(planned, "name");
        if (has_key && !json_has_text(plan->key, field) && !json_has_text(own_key, field) &&
            !json_has_text(json_get(source->settings, "watermark"), field))
            continue;

        const json_t *column = catalog_find_column(relation->columns, field);
        g_autofree char *name = odbc_quote_name(odbc, field);
        bool is_string = json_text_is(column, "type", "text") || json_text_is(column, "type", "bytea");
        if (is_string)
            sql_append(values, ", ", "CRC32(%s)", name);
        else
            sql_append(values, ", ", "%s%s", name, json_text_is(column, "type", "real") ? " + 0e0" : "");
        sql_append(values, ", ", "','");
    }
    return g_strdup_printf("CRC32(CRC32(CONCAT_WS('', %s)))", values->str);
}

/* A short name for the rows that a digest is of, and for how it was made. */
static json_t *name_scope(const Clause *filter, const char *hash)
{
    enum { KEPT_LENGTH = 16 };
    g_autofree char *values = json_format(filter->values);
    g_autofree char *whole = g_strconcat(filter->sql->str, values, hash, NULL);
    g_autofree char *checksum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
    return json_stringn(checksum, KEPT_LENGTH);
}

/* Whether the last run's digest is of this run's unread rows, and they are still as many. */
static bool may_hold(const json_t *last, Odbc *odbc, const OdbcRelation *relation, const Clause *filter,
                     const char *hash, bool *holds, GError **error)
{
    json_auto_t *scope = name_scope(filter, hash);
    *holds = json_equal(scope, json_get(last, "scope"));
    if (!*holds)
        return true;

    g_autoptr(Clause) unread = clause_negate(filter);
    int64_t count;
    if (!clause_count(unread, odbc, relation->from, &count, error))
        return false;
    *holds = count == json_int(last, "count");
    return true;
}

bool digest_plan(const Source *source, Odbc *odbc, const OdbcRelation *relation, const Clause *filter,
                 const Clause *next_filter, Plan *plan, GError **error)
{
    /* A run that takes no digest must not pass on the last one. */
    const json_t *last = json_get(source->checkpoint, DIGEST);
    if (last)
        json_object_set_new(accumulator_state(plan->accumulator), DIGEST, json_null());

    plan->may_miss_late_rows = plan->is_table && filter && !source->range;
    if (odbc_dialect(odbc) != DIALECT_MYSQL || !plan->is_table || !plan->is_snapshot || source->range || !next_filter)
        return true;

    g_autofree char *hash = hash_row(source, odbc, relation, plan);
    bool holds = false;
    if (filter && !may_hold(last, odbc, relation, filter, hash, &holds, error))
        return false;
    if (holds)
        plan->may_miss_late_rows = false;

    json_t *terms =
        json_pack("{ss ss so so sO*}", "from", relation->from, "hash", hash, "next_filter", clause_to_json(next_filter),
                  "next_scope", name_scope(next_filter, hash), "claim", holds ? last : NULL);
    json_object_set_new(plan->context, DIGEST, terms);
    return true;
}

/* The cells of sum_rows(). The gains are what the next run's unread rows have over this run's, and may be negative. */
enum { SUM_ROWS, SUM_UNREAD, SUM_DIGEST, SUM_GAINED_ROWS, SUM_GAINED_DIGEST };

/* Appends SQL that is 1 for a row that `filter` leaves unread, and else 0. */
static void add_is_unread(Clause *statement, const char *before, const json_t *filter)
{
    if (!filter) {
        clause_add_sql(statement, "%s0", before);
        return;
    }
    g_autoptr(Clause) condition = clause_from_json(filter);
    clause_add_sql(statement, "%sIF(", before);
    clause_add(statement, "", condition);
    clause_add_sql(statement, ", 0, 1)");
}

/* One scan gives both digests, and hashes nearly every row only once. */
static json_t *sum_rows(Odbc *odbc, const json_t *terms, const json_t *filter, GError **error)
{
    const char *hash = json_text(terms, "hash");
    const json_t *next_filter = json_get(terms, "next_filter");

    g_autoptr(Clause) statement = clause_new("SELECT COUNT(*)");
    add_is_unread(statement, ", SUM(", filter);
    add_is_unread(statement, "), SUM(IF(", filter);
    clause_add_sql(statement, ", %s, 0))", hash);
    if (!json_equal(filter, next_filter)) {
        add_is_unread(statement, ", SUM(", next_filter);
        add_is_unread(statement, " - ", filter);
        add_is_unread(statement, "), SUM(CASE ", next_filter);
        add_is_unread(statement, " - ", filter);
        clause_add_sql(statement, " WHEN 0 THEN 0 WHEN 1 THEN %s ELSE -%s END)", hash, hash);
    }
    clause_add_sql(statement, " FROM %s", json_text(terms, "from"));
    return clause_query(statement, odbc, error);
}

static int64_t get_sum(const json_t *sums, size_t cell)
{
    return g_ascii_strtoll(odbc_cell(json_array_get(sums, 0), cell) ?: "0", NULL, 10);
}

bool digest_take(Odbc *odbc, Batch *batch, Tally *tally, GError **error)
{
    const json_t *terms = json_get(batch->context, DIGEST);
    const json_t *claim = json_get(terms, "claim");
    const json_t *filter = json_get(batch->context, "filter");

    /* A digest may vouch only for rows that are read, or proven, or listed for the runner to check. */
    if (!terms || (filter && !claim && batch->unread.detail != UNREAD_LISTED))
        return true;

    json_auto_t *sums = sum_rows(odbc, terms, filter, error);
    if (!sums)
        return false;
    *tally = (Tally){.is_known = true, .rows = get_sum(sums, SUM_ROWS), .unread = get_sum(sums, SUM_UNREAD)};
    int64_t digest = get_sum(sums, SUM_DIGEST);

    g_autofree char *spelled = g_strdup_printf("%" G_GINT64_FORMAT, digest);
    if (claim && tally->unread != json_int(claim, "count"))
        return fail(error, ERROR_STALE_PLAN, "old rows have changed since the read was planned");
    if (claim && !json_text_is(claim, "digest", spelled))
        return fail(error, ERROR_EXPIRED, "a row has been committed behind the watermark");

    /* The digest is text, because it may have more digits than a JSON number keeps in every reader. */
    json_t *next = json_pack("{sO sI so}", "scope", json_get(terms, "next_scope"), "count",
                             (json_int_t)tally->unread + get_sum(sums, SUM_GAINED_ROWS), "digest",
                             json_sprintf("%" G_GINT64_FORMAT, digest + get_sum(sums, SUM_GAINED_DIGEST)));
    json_object_set_new(accumulator_state(batch->accumulator), DIGEST, next);
    return true;
}
