#include "worker/load/staging/staging.h"

#include "common/base/clock.h"
#include "common/db/sql.h"
#include "worker/load/staging/kept_staging.h"
#include "worker/load/staging/set_part.h"
#include "worker/load/staging/staging.sql.h"

/* How long a kept table may go unused, before a run of its collection drops it. */
enum { KEPT_UNUSED_MS = 60 * MINUTE_MS };

/* Each table that a statement drops takes a few places in the server's lock table. */
enum { TABLES_PER_DROP = 100 };

/* Drops the tables of the tasks before `fence`, except those of the staging name `keep`, and adds to `*dropped`. */
static bool drop_older(Db *db, const Fence *fence, const char *keep, int64_t *dropped, GError **error)
{
    g_autoptr(PGresult) older =
        db_query(db, SQL_LIST_OLDER, DB_ARGS(fence->scope, fence->token, fence->task, keep), error);
    if (!older)
        return false;

    for (int first = 0; first < PQntuples(older); first += TABLES_PER_DROP) {
        g_autoptr(GString) tables = g_string_new(NULL);
        int end = MIN(first + TABLES_PER_DROP, PQntuples(older));
        for (int row = first; row < end; row++)
            sql_append(tables, ", ", "%s", PQgetvalue(older, row, 0));

        g_autofree char *drop = g_strconcat("DROP TABLE IF EXISTS ", tables->str, NULL);
        if (!db_exec(db, drop, NULL, error))
            return fail_while(error, "dropping old staging tables");
    }
    *dropped += PQntuples(older);
    return true;
}

bool staging_drop_older(const TargetSession *session, const char *keep, GError **error)
{
    if (session->run->collection->table_globs && !set_parts_remove_older(session, keep, error))
        return false;

    int64_t dropped = 0;
    if (!kept_staging_drop_older(session->db, &session->fence, keep, KEPT_UNUSED_MS, &dropped, error))
        return false;
    return drop_older(session->db, &session->fence, keep, &dropped, error);
}

bool staging_sweep(Db *db, const char *installation, int64_t token, const Names *active, int64_t *dropped,
                   GError **error)
{
    *dropped = 0;

    /* A scope is a hash, so it is matched to its collection by hashing the name of each that has a receipt. */
    json_auto_t *scopes = db_get_json(db, SQL_LIST_SCOPES, DB_ARGS("stage_"), error);
    if (!scopes)
        return false;
    json_auto_t *keeping_scopes = db_get_json(db, SQL_LIST_SCOPES, DB_ARGS("kept_"), error);
    if (!keeping_scopes)
        return false;
    if (!json_array_size(scopes) && !json_array_size(keeping_scopes))
        return true;
    json_auto_t *idle = db_get_json(db, SQL_LIST_IDLE, DB_ARGS(installation, active), error);
    if (!idle)
        return false;

    json_each (name, idle) {
        Fence fence = fence_for(installation, json_string_value(name), token);
        bool keeps_tables = json_has_text(keeping_scopes, fence.scope);
        if (!keeps_tables && !json_has_text(scopes, fence.scope))
            continue;
        if (!fence_end_older_sessions(&fence, "load", db, error))
            return false;
        if (!drop_older(db, &fence, NULL, dropped, error))
            return false;
        if (keeps_tables && !kept_staging_drop_older(db, &fence, NULL, 0, dropped, error))
            return false;
    }
    return true;
}

static bool check_exists(const Staging *staging, bool *exists, GError **error)
{
    const TargetSession *session = staging->session;
    if (session->run->plan->kept_staging)
        return kept_staging_check_loan(session, exists, error);
    return db_get_flag(session->db, "SELECT to_regclass($1) IS NOT NULL", DB_ARGS(staging->table), exists, error);
}

bool staging_require(const Staging *staging, GError **error)
{
    bool exists;
    if (!check_exists(staging, &exists, error))
        return false;
    if (!exists)
        return fail(error, ERROR_STALE_PLAN, "the staging table is gone from the target");
    return true;
}

/* The columns of SQL_COUNT_ATTEMPTS. */
enum { COLUMN_BATCH, COLUMN_ATTEMPT, COLUMN_ROWS };

/* What the winning attempt at one batch has staged, in all streams. */
typedef struct {
    const BatchResult *result;
    int64_t rows;
} Tally;

static int64_t read_integer(const PGresult *result, int row, int column)
{
    return g_ascii_strtoll(PQgetvalue(result, row, column), NULL, 10);
}

/* Counts what each attempt has put into a staging table, and adds that to `tallies`, which is {batch: Tally}. Adds to
 * `losers` the [batch, attempt] of each whose rows do not count. */
static bool count_attempts(Staging *staging, GHashTable *tallies, json_t *losers, GError **error)
{
    /* The lock comes first, or a stale attempt's rows could slip in between counting and applying. It lets readers in,
     * so that a dump of the target, which has locked a kept table, holds up no run. */
    if (!staging_require(staging, error))
        return false;
    if (!target_exec(staging->session, NULL, error, "LOCK {{staging}} IN EXCLUSIVE MODE", "staging", staging->table))
        return false;
    g_autofree char *sql = sql_template(SQL_COUNT_ATTEMPTS, "staging", staging->table);
    g_autoptr(PGresult) counts = db_query(staging->session->db, sql, NULL, error);
    if (!counts)
        return false;

    staging->rows = 0;
    staging->discarded_rows = 0;
    for (int row = 0; row < PQntuples(counts); row++) {
        int64_t batch = read_integer(counts, row, COLUMN_BATCH);
        int64_t attempt = read_integer(counts, row, COLUMN_ATTEMPT);
        int64_t rows = read_integer(counts, row, COLUMN_ROWS);
        Tally *tally = g_hash_table_lookup(tallies, &batch);
        bool has_won = tally && tally->result->attempt == attempt;

        if (has_won)
            tally->rows += rows;
        if (has_won && !tally->result->is_discarded) {
            staging->rows += rows;
            continue;
        }

        if (has_won)
            staging->discarded_rows += rows;
        json_array_append_new(losers, json_pack("[I I]", (json_int_t)batch, (json_int_t)attempt));
    }
    return true;
}

/* `losers` is [[batch, attempt]]. */
static bool delete_losers(const Staging *staging, const json_t *losers, GError **error)
{
    g_autofree char *sql = sql_template(SQL_DELETE_LOSERS, "staging", staging->table);
    return db_exec(staging->session->db, sql, DB_ARGS(losers), error);
}

/* Moves the rows that could not be parsed to a scratch table, from which each route makes dead letters of them. */
static bool take_parse_errors(Staging *staging, GError **error)
{
    staging->parse_errors = scratch_table_name(staging->session);
    if (!target_exec(staging->session, &staging->invalid_rows, error, SQL_TAKE_PARSE_ERRORS, "staging", staging->table,
                     "parse_errors", staging->parse_errors))
        return false;

    staging->rows -= staging->invalid_rows;
    return true;
}

bool staging_keep_winners(const TargetSession *session, GError **error)
{
    g_autoptr(GHashTable) tallies = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    list_each (BatchResult, result, session->outcome->batches)
        g_hash_table_insert(tallies, &result->batch, g_memdup2(&(Tally){.result = result}, sizeof(Tally)));

    list_each (Staging, staging, session->stagings) {
        json_auto_t *losers = json_array();
        if (!count_attempts(staging, tallies, losers, error))
            return false;
        if (json_array_size(losers) > 0 && !delete_losers(staging, losers, error))
            return false;
    }

    list_each (const BatchResult, result, session->outcome->batches) {
        const Tally *tally = g_hash_table_lookup(tallies, &result->batch);
        if (tally->rows != result->rows)
            return fail(error, ERROR_STALE_PLAN,
                        "staging does not hold the rows that batch %" G_GINT64_FORMAT " reported", result->batch);
    }

    /* Only the first stream can have invalid rows. */
    if (session->outcome->merged->has_parse_errors)
        return take_parse_errors(session->stagings->pdata[0], error);
    return true;
}
