#include "worker/connectors/postgres/survey.h"

#include "common/db/sql.h"
#include "worker/connectors/postgres/log/log_follow.h"
#include "worker/connectors/postgres/set_session.h"
#include "worker/connectors/postgres/survey.sql.h"
#include "worker/connectors/postgres/xmin_scan.h"

/* The columns of SQL_SURVEY. */
enum { COLUMN_INDEX, COLUMN_OUTLINE, COLUMN_WRITES, COLUMN_ROWS, COLUMN_HAS_NO_NEW_ROW };

/* Adds a table to `wanted`, the first parameter of SQL_SURVEY, and a scan of it to `scans` if it could be skipped. A
 * table that follows the log needs no scan. */
static void add_table(const TableSurvey *survey, unsigned index, json_t *wanted, GString *scans)
{
    g_autofree char *schema = NULL;
    g_autofree char *name = NULL;
    const char *table = json_text(survey->table->settings, "table");
    if (!sql_split_table(table, &schema, &name))
        return;

    PostgresCheckpoint checkpoint = postgres_checkpoint_from_json(survey->table->checkpoint);
    json_array_append_new(wanted, json_pack("{si ss ss ss ss*}", "index", index, "schema", schema, "name", name,
                                            "settings", survey->settings_hash, "previous", checkpoint.snapshot));
    if (!survey->may_be_skipped || !checkpoint.outline || checkpoint.log_table)
        return;

    g_autofree char *quoted_schema = sql_quote_ident(schema);
    g_autofree char *quoted_name = sql_quote_ident(name);
    g_autofree char *quoted = g_strconcat(quoted_schema, ".", quoted_name, NULL);
    g_autofree char *literal = sql_quote_literal(quoted);
    g_autofree char *number = g_strdup_printf("%u", index);
    g_autofree char *scan = sql_template(SQL_SCAN, "index", number, "name", literal, "table", quoted);
    sql_append(scans, "\nUNION ALL\n", "%s", scan);

    /* A table that has changed is scanned by its batches, and need not be scanned here too. */
    if (checkpoint.writes > 0) {
        g_autofree char *known = g_strdup_printf("%" G_GINT64_FORMAT, checkpoint.writes);
        g_autofree char *gate =
            sql_template(SQL_IF_QUIET, "writes", SQL_WRITES, "name", literal, "known_writes", known);
        g_string_append_printf(scans, " %s", gate);
    }
}

static PGresult *run_survey(const SetSession *session, const json_t *wanted, const char *scans, GError **error)
{
    const Server *server = session->server;
    g_autofree char *life =
        g_strjoin(" ", server->started, server->recovered, server->system_id ?: "", server->timeline ?: "", NULL);
    g_autofree char *first_new_xid = xmin_scan_first_new_xid_sql("previous");
    g_autofree char *sql = sql_template(SQL_SURVEY, "scans", scans, "writes", SQL_WRITES, "is_recent", SQL_IS_RECENT,
                                        "first_new_xid", first_new_xid);
    return db_query(session->db, sql, DB_ARGS(wanted, life), error);
}

/* Runs the survey with its scans or, if they fail, without them. A table that is locked or may not be read spoils the
 * statement. All tables are then planned, which waits for that one, or says what is wrong with it. */
static PGresult *try_survey(SetSession *session, const json_t *wanted, const char *scans, GError **error)
{
    if (!session->is_unused) {
        if (!db_script(session->db, "ROLLBACK TO before_table; SET LOCAL lock_timeout = '500ms'", error))
            return NULL;
    }
    session->is_unused = false;

    if (*scans) {
        PGresult *surveyed = run_survey(session, wanted, scans, NULL);
        if (surveyed)
            return surveyed;
        if (!set_session_next_table(session, error))
            return NULL;
    }
    return run_survey(session, wanted, SQL_NO_SCAN, error);
}

static void judge_table(const Log *log, const PGresult *surveyed, int row, TableSurvey *survey)
{
    const char *outline = PQgetvalue(surveyed, row, COLUMN_OUTLINE);
    json_int_t writes = g_ascii_strtoll(PQgetvalue(surveyed, row, COLUMN_WRITES), NULL, 10);
    survey->outline = json_pack("{ss sI}", "hash", outline, "writes", writes);

    PostgresCheckpoint checkpoint = postgres_checkpoint_from_json(survey->table->checkpoint);
    bool has_same_outline = g_strcmp0(checkpoint.outline, outline) == 0;

    /* A table that has been polled so far must be planned, in order to join the log. */
    const LogTable *logged = log_find_table(log, json_text(survey->table->settings, "table"));
    if (logged) {
        survey->is_unchanged =
            survey->may_be_skipped && has_same_outline && log_follow_is_unchanged(log, logged, checkpoint.log_table);
        return;
    }
    if (PQgetisnull(surveyed, row, COLUMN_ROWS))
        return;

    int64_t rows = g_ascii_strtoll(PQgetvalue(surveyed, row, COLUMN_ROWS), NULL, 10);
    bool has_same_count = survey->known_rows < 0 || rows == survey->known_rows;
    bool has_no_new_row = *PQgetvalue(surveyed, row, COLUMN_HAS_NO_NEW_ROW) == 't';

    survey->has_lost_rows = rows < survey->known_rows;
    survey->is_unchanged = has_same_outline && has_no_new_row && has_same_count;
}

bool postgres_survey(ConnectorContext *set, GPtrArray *surveys, GError **error)
{
    if (!set_session_read_log(set, error))
        return false;

    /* A server that hides its crashes is read whole by every run. */
    SetSession *session = set->state;
    if (!session->server->recovered)
        return true;

    json_auto_t *wanted = json_array();
    g_autoptr(GString) scans = g_string_new(NULL);
    list_each (const TableSurvey, survey, surveys)
        if (survey->table->collection->watermark)
            add_table(survey, survey_index, wanted, scans);
    if (json_array_size(wanted) == 0)
        return true;

    g_autoptr(PGresult) surveyed = try_survey(session, wanted, scans->str, error);
    if (!surveyed)
        return fail_while(error, "looking for changed tables in %s", set->name);

    for (int row = 0; row < PQntuples(surveyed); row++) {
        int64_t index = g_ascii_strtoll(PQgetvalue(surveyed, row, COLUMN_INDEX), NULL, 10);
        judge_table(session->log, surveyed, row, surveys->pdata[index]);
    }
    return true;
}
