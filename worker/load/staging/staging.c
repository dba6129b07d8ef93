#include "worker/load/staging/staging.h"

#include "common/base/clock.h"
#include "common/db/sql.h"
#include "worker/load/staging/kept_staging.h"
#include "worker/load/staging/set_part.h"
#include "worker/load/staging/source_types.h"
#include "worker/load/staging/staging.sql.h"
#include "worker/load/staging/unread.h"

/* How long a kept table may go unused, before a run of its collection drops it. */
enum { KEPT_UNUSED_MS = 60 * MINUTE_MS };

/* Each table that a statement drops takes a few places in the server's lock table. */
enum { TABLES_PER_DROP = 100 };

/* A table that is its own source would be replaced by a part of itself, or grow without end. */
static bool check_not_own_source(const TableLoad *load, GError **error)
{
    if (!load->stream->source_table_id)
        return true;

    g_autofree char *table_id = NULL;
    if (!fence_identify_table(load->db, load->table, &table_id, error))
        return false;
    if (g_strcmp0(table_id, load->stream->source_table_id) == 0)
        return fail_setting(error, load->route->setting_path, "must name a table other than the source: both are %s",
                            load->label);
    return true;
}

static bool has_route(const Staging *staging)
{
    list_each (const TableLoad, load, staging->session->loads)
        if (load->staging == staging)
            return true;
    return false;
}

static bool check_stream(const Staging *staging, GError **error)
{
    const Stream *stream = staging->stream;
    const Plan *plan = staging->session->run->plan;
    if (plan->streams->len > 1 && !has_route(staging))
        return fail_setting(error, "into", "has no entry for the source's table %s", stream->name);

    /* A batch's accumulator has one list of inferred fields. */
    if (stream != plan_stream(plan) && stream->format == ROWS_JSON)
        return fail(error, ERROR_PERMANENT, "the stream %s has JSON rows, which only a plan's first may", stream->name);

    list_each (const SourceColumn, column, stream->columns)
        if (g_str_has_prefix(column->name, SQL_OWN_PREFIX))
            return fail_setting(error, "exclude", "must list %s, since names that begin with %s are reserved",
                                column->name, SQL_OWN_PREFIX);
    return true;
}

/* Returns the stream's columns for CREATE TABLE, each with a comma after it. */
static char *define_columns(const Staging *staging, Stream *stream, GError **error)
{
    json_auto_t *types = source_types_choose(staging, stream, error);
    if (!types)
        return NULL;

    GString *definitions = g_string_new(NULL);
    list_each (const SourceColumn, column, stream->columns) {
        g_autofree char *name = sql_quote_ident(column->name);
        g_string_append_printf(definitions, "%s %s, ", name, json_text(types, column->name));
    }
    return g_string_free(definitions, false);
}

/* Whether any of {name: {type, default}} has a default. */
static bool has_default(const json_t *columns)
{
    json_each_member (name, column, columns)
        if (json_get(column, "default"))
            return true;
    return false;
}

static bool route_needs_whole_records(const Route *route)
{
    list_each (const TransformStage, stage, route->stages)
        if (has_default(stage->shape_columns))
            return true;
    return route->mode == MODE_PATCH || route->row_path || route->match || route->tombstones;
}

/* Whether JSON rows must be staged whole, and not in typed columns. Those have no paths for a match to follow, and
 * cannot tell an absent field from a null, as a default or a patch must. */
static bool needs_whole_records(const Staging *staging)
{
    const TargetSession *session = staging->session;
    const Collection *collection = session->run->collection;

    list_each (const DeclaredField, field, staging->stream->declared)
        if (field->default_json)
            return true;
    list_each (const Route, route, collection->routes)
        if (route_needs_whole_records(route))
            return true;

    /* One event is filled in from the record of another. */
    if (staging->stream->has_change_events)
        return true;

    bool has_tombstone_paths = staging->stream->tombstones && !staging->stream->tombstone_field;
    return has_default(collection->declared_columns) || has_tombstone_paths || run_is_replay(session->run) ||
           session->is_preview;
}

/* Returns the columns of a staging table for spell_table(). It may have to make their types. */
static char *choose_columns(const Staging *staging, Stream *stream, GError **error)
{
    if (!check_stream(staging, error))
        return NULL;

    char *columns = define_columns(staging, stream, error);
    if (!columns)
        error_add_context(error, "creating a staging table");
    return columns;
}

/* Returns the statement that makes a staging table. */
static char *spell_table(const Staging *staging, const char *columns, const char *persistence)
{
    /* JSON rows that may be typed get their columns later, from the first batch; see layout.h. */
    bool has_record = staging->stream->may_have_misfits;
    if (staging->stream->format == ROWS_JSON)
        has_record = needs_whole_records(staging);

    const char *sent_at = staging->stream->has_send_times ? ", " STAGING_SENT_AT " bigint" : "";
    const char *record = has_record ? ", " STAGING_RECORD " jsonb" : "";
    const char *options = staging->session->run->plan->kept_staging ? STAGING_KEPT_OPTIONS : "";
    return sql_template(SQL_CREATE_STAGING, "persistence", persistence, "staging", staging->table, "columns", columns,
                        "sent_at", sent_at, "record", record, "options", options);
}

/* Returns the statements that make all of the plan's tables. `columns` has a result of choose_columns() for each. */
static char *spell_tables(const TargetSession *session, const GPtrArray *columns, const char *persistence)
{
    GString *script = g_string_new(NULL);
    list_each (const Staging, staging, session->stagings) {
        g_autofree char *table = spell_table(staging, columns->pdata[staging_index], persistence);
        g_string_append_printf(script, "%s; ", table);
    }

    g_autofree char *list = unread_spell_creation(session);
    g_string_append(script, list);
    return g_string_free(script, false);
}

/* Sets Plan.kept_staging if the plan is of the kind that borrows its table, and has been lent it. */
static bool try_borrowing(TargetSession *session, const GPtrArray *columns, GError **error)
{
    Plan *plan = session->run->plan;
    plan->kept_staging = kept_staging_choose(session);
    if (!plan->kept_staging)
        return true;

    target_session_follow_plan(session);
    g_autofree char *script = spell_tables(session, columns, "");
    bool is_borrowed;
    if (!kept_staging_borrow(session, script, &is_borrowed, error))
        return false;

    if (!is_borrowed) {
        g_clear_pointer(&plan->kept_staging, g_free);
        target_session_follow_plan(session);
    }
    return true;
}

static bool provide_tables(TargetSession *session, const GPtrArray *columns, GError **error)
{
    if (!try_borrowing(session, columns, error))
        return false;
    if (session->run->plan->kept_staging)
        return true;

    bool would_be_published;
    if (!db_get_flag(session->db, SQL_PUBLISHES_ALL_TABLES, DB_NO_ARGS, &would_be_published, error))
        return false;
    g_autofree char *script = spell_tables(session, columns, would_be_published ? "UNLOGGED" : "");
    return db_script(session->db, script, error);
}

void staging_name_run(RunContext *run, const Fence *fence)
{
    g_free(run->staging_name);
    run->staging_name =
        g_strdup_printf("stage_%s_%" G_GINT64_FORMAT "_%" G_GINT64_FORMAT, fence->scope, fence->token, fence->task);
}

bool staging_create(TargetSession *session, GError **error)
{
    /* A table of a set has been given a name, which begins with that of its set. */
    if (!session->set)
        staging_name_run(session->run, &session->fence);
    target_session_follow_plan(session);

    list_each (const TableLoad, load, session->loads)
        if (!check_not_own_source(load, error))
            return false;

    g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(g_free);
    list_each (const Staging, staging, session->stagings) {
        char *chosen = choose_columns(staging, session->run->plan->streams->pdata[staging_index], error);
        if (!chosen)
            return false;
        g_ptr_array_add(columns, chosen);
    }

    if (!provide_tables(session, columns, error))
        return fail_while(error, "creating a staging table");
    return true;
}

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
