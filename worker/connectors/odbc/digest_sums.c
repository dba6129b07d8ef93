#include "worker/connectors/odbc/digest_sums.h"

#include "common/db/sql.h"
#include "worker/connectors/odbc/value.h"

/* The constants of the 64-bit FNV-1a hash. */
static const uint64_t FNV_OFFSET_BASIS = 0xcbf29ce484222325;
static const uint64_t FNV_PRIME = 0x100000001b3;

/* For stirring a hash: 2^64 divided by the golden ratio, and how far the high bits are moved down first. */
static const uint64_t STIRRING_FACTOR = 0x9e3779b97f4a7c15;
enum { STIRRING_SHIFT = 29 };

/* A row's hash has only 32 bits, so that the sum of a whole table's fits into 64. */
enum { DROPPED_HASH_BITS = 32 };

/* Returns a newly allocated expression for a row's hash in MySQL. */
static char *build_mysql_hash(const Odbc *odbc, const GPtrArray *columns)
{
    g_autoptr(GString) values = g_string_new(NULL);
    for (unsigned i = 0; i < columns->len; i++) {
        const OdbcColumn *column = g_ptr_array_index(columns, i);
        g_autofree char *value = value_select_exactly(odbc, column);

        /* CONCAT_WS would skip a NULL, so it is spelled n. A string is hashed by itself first, so that it cannot be
         * mistaken for that or for several values. */
        bool is_string = column->type == ODBC_TYPE_TEXT || column->type == ODBC_TYPE_BYTEA;
        if (is_string)
            sql_append(values, ", ", "IFNULL(CRC32(%s), 'n')", value);
        else
            sql_append(values, ", ", "IFNULL(%s, 'n')", value);
    }

    /* A CRC is linear, so the changes of two rows could cancel in a sum. A second CRC, over the first one's digits, is
     * not, and the two cost a quarter of an MD5. */
    return g_strdup_printf("CRC32(CRC32(CONCAT_WS(',', %s)))", values->str);
}

/* Returns a newly allocated select list of the values that are hashed for a row of SQLite's. */
static char *build_sqlite_values(const Odbc *odbc, const GPtrArray *columns)
{
    GString *values = g_string_new(NULL);
    for (unsigned i = 0; i < columns->len; i++) {
        const OdbcColumn *column = g_ptr_array_index(columns, i);

        /* The driver would round a float, so that two keys could have one hash. */
        OdbcType type = column->type;
        bool may_be_float = type == ODBC_TYPE_NUMERIC || type == ODBC_TYPE_REAL || type == ODBC_TYPE_DOUBLE;
        g_autofree char *value = NULL;
        if (may_be_float)
            value = value_select_exactly(odbc, column);
        else
            value = odbc_quote_name(odbc, column->name);

        sql_append(values, ", ", "%s", value);
    }
    return g_string_free(values, false);
}

char *digest_sums_build_hash_sql(const Odbc *odbc, const GPtrArray *columns)
{
    if (odbc_dialect(odbc) == DIALECT_MYSQL)
        return build_mysql_hash(odbc, columns);
    return build_sqlite_values(odbc, columns);
}

/* Returns a new expression that is 1 for a row that `filter` leaves unread, and otherwise 0. `filter` may be NULL. */
static Clause *build_is_unread(const Clause *filter)
{
    if (!filter)
        return clause_new("0");
    return clause_one_unless(filter);
}

/* Returns a new expression that is 1 for a row that only the next run leaves unread, -1 for one that only this run
 * does, and otherwise 0. Returns NULL if the two runs have the same filter, so that it would be 0 for every row. */
static Clause *build_gain(const DigestSumsQuery *query)
{
    if (query->filter && clause_equal(query->filter, query->next_filter))
        return NULL;

    g_autoptr(Clause) is_unread_now = build_is_unread(query->filter);
    Clause *gain = build_is_unread(query->next_filter);
    clause_add(gain, " - ", is_unread_now);
    return gain;
}

/* Returns one of the `cells` of a collected row as an integer. A sum of no rows is NULL, and that counts as 0, as does
 * a cell that was not selected. */
static int64_t read_sum(const json_t *cells, size_t column)
{
    const char *text = odbc_cell(cells, column);
    if (!text)
        return 0;
    return g_ascii_strtoll(text, NULL, 10);
}

/* Works out all sums in one scan of a MySQL table, which hashes nearly every row only once. */
static bool sum_in_mysql(Odbc *odbc, const DigestSumsQuery *query, DigestSums *sums, GError **error)
{
    enum { CELL_ROW_COUNT, CELL_UNREAD_COUNT, CELL_UNREAD_DIGEST, CELL_GAINED_COUNT, CELL_GAINED_DIGEST };
    const char *hash = query->hash_sql;
    g_autoptr(Clause) statement = clause_new("SELECT COUNT(*)");

    g_autoptr(Clause) is_unread = build_is_unread(query->filter);
    clause_add(statement, ", SUM", is_unread);
    clause_add(statement, ", SUM(IF(", is_unread);
    clause_add_sql(statement, ", %s, 0))", hash);

    g_autoptr(Clause) gain = build_gain(query);
    if (gain) {
        clause_add(statement, ", SUM", gain);
        clause_add(statement, ", SUM(CASE ", gain);
        clause_add_sql(statement, " WHEN 0 THEN 0 WHEN 1 THEN %s ELSE -%s END)", hash, hash);
    }

    clause_add_sql(statement, " FROM %s", query->from);
    json_auto_t *rows = clause_query(statement, odbc, error);
    if (!rows)
        return false;

    const json_t *cells = json_array_get(rows, 0);
    *sums = (DigestSums){
        .unread = {.count = read_sum(cells, CELL_UNREAD_COUNT), .digest = read_sum(cells, CELL_UNREAD_DIGEST)},
        .gain = {.count = read_sum(cells, CELL_GAINED_COUNT), .digest = read_sum(cells, CELL_GAINED_DIGEST)},
        .has_row_count = true,
        .row_count = read_sum(cells, CELL_ROW_COUNT),
    };
    return true;
}

/* Sets `*hash` to a 32-bit hash of the values in the row that has been fetched. `value` is scratch space. */
static bool hash_fetched_row(Odbc *odbc, size_t column_count, GString *value, int64_t *hash, GError **error)
{
    uint64_t state = FNV_OFFSET_BASIS;
    for (size_t column = 0; column < column_count; column++) {
        bool is_null;
        if (!odbc_get(odbc, column, false, value, &is_null, error))
            return false;

        /* Each value's length goes first, which tells ("ab", "c") from ("a", "bc"), and NULL from an empty text. */
        uint64_t length = is_null ? UINT64_MAX : value->len;
        state = (state ^ length) * FNV_PRIME;
        for (size_t i = 0; i < value->len; i++)
            state = (state ^ (unsigned char)value->str[i]) * FNV_PRIME;
    }

    /* The state is stirred, so that every byte moves the high bits, which are the ones that are kept. */
    state ^= state >> STIRRING_SHIFT;
    state *= STIRRING_FACTOR;
    *hash = (int64_t)(state >> DROPPED_HASH_BITS);
    return true;
}

/* Fetches the rows of SQLite's for which the expression `weight` equals `sign`. Adds them to `sum` if that is 1, and
 * subtracts them if it is -1. */
static bool add_sqlite_rows(Odbc *odbc, const DigestSumsQuery *query, const Clause *weight, int sign, RowSum *sum,
                            GError **error)
{
    g_autoptr(Clause) statement = clause_new("SELECT %s FROM %s", query->hash_sql, query->from);
    clause_add(statement, " WHERE ", weight);
    clause_add_sql(statement, " = %d", sign);
    if (!clause_run(statement, odbc, error))
        return false;

    g_autoptr(GString) value = g_string_new(NULL);
    for (;;) {
        bool has_row;
        if (!odbc_fetch(odbc, &has_row, error))
            return false;
        if (!has_row)
            return true;

        int64_t hash;
        if (!hash_fetched_row(odbc, query->column_count, value, &hash, error))
            return false;
        sum->count += sign;
        sum->digest += sign * hash;
    }
}

/* Works out the sums of a SQLite table, with a statement for each set of rows that can have any. */
static bool sum_in_sqlite(Odbc *odbc, const DigestSumsQuery *query, DigestSums *sums, GError **error)
{
    *sums = (DigestSums){.has_row_count = false};

    if (query->filter) {
        g_autoptr(Clause) is_unread = build_is_unread(query->filter);
        if (!add_sqlite_rows(odbc, query, is_unread, +1, &sums->unread, error))
            return false;
    }

    g_autoptr(Clause) gain = build_gain(query);
    if (!gain)
        return true;
    if (!add_sqlite_rows(odbc, query, gain, +1, &sums->gain, error))
        return false;

    /* A run that reads every row leaves none unread that the next run could read. */
    if (!query->filter)
        return true;
    return add_sqlite_rows(odbc, query, gain, -1, &sums->gain, error);
}

bool digest_sums_compute(Odbc *odbc, const DigestSumsQuery *query, DigestSums *sums, GError **error)
{
    if (odbc_dialect(odbc) == DIALECT_MYSQL)
        return sum_in_mysql(odbc, query, sums, error);
    return sum_in_sqlite(odbc, query, sums, error);
}
