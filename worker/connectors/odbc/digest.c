#include "worker/connectors/odbc/digest.h"

#include "common/db/sql.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/odbc/value.h"

/* The name of the digest in a checkpoint and in a plan's context. */
static const char DIGEST[] = "unread";

/* The columns that a digest covers: the keys and the watermarks, or all if there is no key. */
static json_t *choose_columns(const ConnectorContext *source, const OdbcRelation *relation, const Plan *plan)
{
    const json_t *own_key = collection_source_key(source->collection);
    bool has_key = json_array_size(plan_stream(plan)->key) || json_array_size(own_key);

    json_t *columns = json_array();
    json_each (planned, plan_stream(plan)->columns) {
        const char *name = json_text(planned, "name");
        if (!has_key || json_has_text(plan_stream(plan)->key, name) || json_has_text(own_key, name) ||
            json_has_text(json_get(source->settings, "watermark"), name))
            json_array_append(columns, (json_t *)catalog_find_column(relation->columns, name));
    }
    return columns;
}

/* SQL for a row's hash in MySQL. A CRC is linear, so the changes of two rows could cancel in a sum. A second CRC, over
 * the first one's digits, is not, and the two cost a quarter of an MD5. */
static char *spell_mysql_hash(const Odbc *odbc, const json_t *columns)
{
    g_autoptr(GString) values = g_string_new(NULL);
    json_each (column, columns) {
        g_autofree char *value = value_select_exactly(odbc, column);
        bool is_string = json_text_is(column, "type", "text") || json_text_is(column, "type", "bytea");
        if (is_string)
            sql_append(values, ", ", "IFNULL(CRC32(%s), 'n')", value);
        else
            sql_append(values, ", ", "IFNULL(%s, 'n')", value);
    }
    return g_strdup_printf("CRC32(CRC32(CONCAT_WS(',', %s)))", values->str);
}

/* SQLite has no hash function, so this is a list of the values, which are hashed here. */
static char *spell_sqlite_values(const Odbc *odbc, const json_t *columns)
{
    GString *values = g_string_new(NULL);
    json_each (column, columns) {
        bool has_fraction = value_kind_of(json_text(column, "type")) == VALUE_NUMBER;
        g_autofree char *value =
            has_fraction ? value_select_exactly(odbc, column) : odbc_quote_name(odbc, json_text(column, "name"));
        sql_append(values, ", ", "%s", value);
    }
    return g_string_free(values, false);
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

bool digest_plan(const ConnectorContext *source, Odbc *odbc, const OdbcRelation *relation, const Clause *filter,
                 const Clause *next_filter, Plan *plan, GError **error)
{
    /* A run that takes no digest must not pass on the last one. */
    const json_t *last = json_get(source->checkpoint, DIGEST);
    if (last)
        json_object_set_new(plan->accumulator->state, DIGEST, json_null());

    plan->traits.may_miss_late_rows = plan->traits.is_table && filter && !source->range;
    if (!source->mirrors || !plan->traits.is_table || !plan->traits.is_snapshot || source->range || !next_filter)
        return true;

    json_auto_t *columns = choose_columns(source, relation, plan);
    g_autofree char *hash =
        odbc_dialect(odbc) == DIALECT_MYSQL ? spell_mysql_hash(odbc, columns) : spell_sqlite_values(odbc, columns);
    bool holds = false;
    if (filter && !may_hold(last, odbc, relation, filter, hash, &holds, error))
        return false;
    if (holds)
        plan->traits.may_miss_late_rows = false;

    json_t *terms = json_pack("{ss ss sI so so sO*}", "from", relation->from, "hash", hash, "width",
                              (json_int_t)json_array_size(columns), "next_filter", clause_to_json(next_filter),
                              "next_scope", name_scope(next_filter, hash), "claim", holds ? last : NULL);
    json_object_set_new(plan->context, DIGEST, terms);
    return true;
}

/* A count of rows, and the sum of their hashes. */
typedef struct {
    int64_t count;
    int64_t digest;
} Sum;

typedef struct {
    Sum unread;
    Sum gain;     /* what the next run's unread rows have over this run's, which may be negative */
    int64_t read; /* how many rows this run is to read, or -1 if they were not counted */
} Sums;

/* SQL that is 1 for a row that `filter` leaves unread, and else 0. */
static Clause *spell_is_unread(const json_t *filter)
{
    if (!filter)
        return clause_new("0");

    g_autoptr(Clause) condition = clause_from_json(filter);
    Clause *is_unread = clause_new("CASE");
    clause_add(is_unread, " WHEN ", condition);
    clause_add_sql(is_unread, " THEN 0 ELSE 1 END");
    return is_unread;
}

/* SQL that is 1 for a row that only the next run leaves unread, -1 for one that only this run does, and else 0. NULL if
 * the two have one filter. */
static Clause *spell_gain(const json_t *filter, const json_t *next_filter)
{
    if (json_equal(filter, next_filter))
        return NULL;

    g_autoptr(Clause) is_unread = spell_is_unread(filter);
    Clause *gain = spell_is_unread(next_filter);
    clause_add(gain, " - ", is_unread);
    return gain;
}

static int64_t get_integer(const json_t *row, size_t cell)
{
    return g_ascii_strtoll(odbc_cell(row, cell) ?: "0", NULL, 10);
}

/* One scan gives both sums, and hashes nearly every row only once. */
static bool sum_in_mysql(Odbc *odbc, const json_t *terms, const json_t *filter, Sums *sums, GError **error)
{
    enum { ROWS, UNREAD_COUNT, UNREAD_DIGEST, GAINED_COUNT, GAINED_DIGEST };
    const char *hash = json_text(terms, "hash");
    g_autoptr(Clause) is_unread = spell_is_unread(filter);
    g_autoptr(Clause) gain = spell_gain(filter, json_get(terms, "next_filter"));

    g_autoptr(Clause) statement = clause_new("SELECT COUNT(*)");
    clause_add(statement, ", SUM", is_unread);
    clause_add(statement, ", SUM(IF(", is_unread);
    clause_add_sql(statement, ", %s, 0))", hash);
    if (gain) {
        clause_add(statement, ", SUM", gain);
        clause_add(statement, ", SUM(CASE ", gain);
        clause_add_sql(statement, " WHEN 0 THEN 0 WHEN 1 THEN %s ELSE -%s END)", hash, hash);
    }
    clause_add_sql(statement, " FROM %s", json_text(terms, "from"));

    json_auto_t *rows = clause_query(statement, odbc, error);
    if (!rows)
        return false;
    const json_t *row = json_array_get(rows, 0);
    sums->unread = (Sum){.count = get_integer(row, UNREAD_COUNT), .digest = get_integer(row, UNREAD_DIGEST)};
    sums->gain = (Sum){.count = get_integer(row, GAINED_COUNT), .digest = get_integer(row, GAINED_DIGEST)};
    sums->read = get_integer(row, ROWS) - sums->unread.count;
    return true;
}

/* FNV-1a over the current row's values. Its result is stirred, so that every byte moves the 32 bits that are kept. */
static bool hash_fetched_row(Odbc *odbc, size_t width, GString *value, int64_t *hash, GError **error)
{
    const uint64_t prime = 0x100000001b3;
    uint64_t state = 0xcbf29ce484222325;
    for (size_t column = 0; column < width; column++) {
        bool is_null;
        if (!odbc_get(odbc, column, false, value, &is_null, error))
            return false;
        state = (state ^ (is_null ? UINT64_MAX : value->len)) * prime;
        for (size_t i = 0; i < value->len; i++)
            state = (state ^ (unsigned char)value->str[i]) * prime;
    }
    *hash = (int64_t)(((state ^ state >> 29) * 0x9e3779b97f4a7c15) >> 32);
    return true;
}

/* Adds to `sum` the rows for which `weight` is `sign`, times that sign. */
static bool add_sqlite_rows(Odbc *odbc, const json_t *terms, const Clause *weight, int sign, Sum *sum, GError **error)
{
    g_autoptr(Clause) statement = clause_new("SELECT %s FROM %s", json_text(terms, "hash"), json_text(terms, "from"));
    clause_add(statement, " WHERE ", weight);
    clause_add_sql(statement, " = %d", sign);
    if (!odbc_run(odbc, statement->sql->str, statement->values, error))
        return false;

    size_t width = (size_t)json_int(terms, "width");
    g_autoptr(GString) value = g_string_new(NULL);
    for (;;) {
        bool has_row;
        if (!odbc_fetch(odbc, &has_row, error))
            return false;
        if (!has_row)
            return true;

        int64_t hash;
        if (!hash_fetched_row(odbc, width, value, &hash, error))
            return false;
        sum->count += sign;
        sum->digest += sign * hash;
    }
}

static bool sum_in_sqlite(Odbc *odbc, const json_t *terms, const json_t *filter, Sums *sums, GError **error)
{
    *sums = (Sums){.read = -1};
    g_autoptr(Clause) is_unread = spell_is_unread(filter);
    if (filter && !add_sqlite_rows(odbc, terms, is_unread, 1, &sums->unread, error))
        return false;

    g_autoptr(Clause) gain = spell_gain(filter, json_get(terms, "next_filter"));
    if (gain && !add_sqlite_rows(odbc, terms, gain, 1, &sums->gain, error))
        return false;
    return !gain || !filter || add_sqlite_rows(odbc, terms, gain, -1, &sums->gain, error);
}

bool digest_take(Odbc *odbc, Batch *batch, Tally *tally, GError **error)
{
    const json_t *terms = json_get(batch->context, DIGEST);
    const json_t *claim = json_get(terms, "claim");
    const json_t *filter = json_get(batch->context, "filter");
    *tally = (Tally){.read = -1, .unread = -1};

    /* A digest may vouch only for rows that are read, or proven, or listed for the runner to check. */
    if (!terms || (filter && !claim && batch->unread.detail != UNREAD_LISTED))
        return true;

    Sums sums;
    bool is_summed = odbc_dialect(odbc) == DIALECT_MYSQL ? sum_in_mysql(odbc, terms, filter, &sums, error)
                                                         : sum_in_sqlite(odbc, terms, filter, &sums, error);
    if (!is_summed)
        return false;
    *tally = (Tally){.read = sums.read, .unread = sums.unread.count};

    g_autofree char *digest = g_strdup_printf("%" G_GINT64_FORMAT, sums.unread.digest);
    if (claim && sums.unread.count != json_int(claim, "count"))
        return fail(error, ERROR_STALE_PLAN, "old rows have changed since the read was planned");
    if (claim && !json_text_is(claim, "digest", digest))
        return fail(error, ERROR_EXPIRED, "a row has been committed behind the watermark");

    /* The digest is text, because it may have more digits than a JSON number keeps in every reader. */
    json_t *next = json_pack("{sO sI so}", "scope", json_get(terms, "next_scope"), "count",
                             (json_int_t)sums.unread.count + sums.gain.count, "digest",
                             json_sprintf("%" G_GINT64_FORMAT, sums.unread.digest + sums.gain.digest));
    json_object_set_new(batch->accumulator->state, DIGEST, next);
    return true;
}
