#include "worker/load/staging/replay.h"

#include "common/db/sql.h"
#include "worker/load/staging/fields.h"
#include "worker/load/staging/replay.sql.h"
#include "worker/load/staging/staging.h"

/* The members of a stream that a replay takes over. The others are about the source, and not about the rows. */
static const char *const KEPT_MEMBERS[] = {"format",     "key",       "declared",    "derived",
                                           "tombstones", "has_parts", "is_filtered", "has_change_events"};

json_t *replay_describe_source(const TargetSession *session, GError **error)
{
    const Staging *staging = session->stagings->pdata[0];
    json_auto_t *whole = codec_encode(&STREAM_CODEC, staging->stream);
    json_auto_t *source = json_pack("{s[] sb}", "columns", "has_more_streams", session->stagings->len > 1);
    for (size_t i = 0; i < G_N_ELEMENTS(KEPT_MEMBERS); i++)
        json_object_set(source, KEPT_MEMBERS[i], json_get(whole, KEPT_MEMBERS[i]));
    if (staging->stream->format == ROWS_JSON)
        return g_steal_pointer(&source);

    /* The source offered several types for a column. A replay must have the one that staging took. */
    g_autoptr(GPtrArray) staged = columns_of_table(session->db, staging->table, error);
    if (!staged)
        return NULL;
    columns_each (column, staged)
        json_array_append_new(json_get(source, "columns"),
                              json_pack("{ss s[s]}", "name", column->name, "types", column->type));
    return g_steal_pointer(&source);
}

bool replay_plan(const TargetSession *session, Plan *plan, GError **error)
{
    json_auto_t *source =
        db_get_json(session->db, SQL_READ_SOURCE, DB_ARGS(session->installation, session->first_name), error);
    if (!source)
        return false;
    if (json_is_null(source))
        return fail(error, ERROR_PERMANENT, "no run has loaded a table yet, so there is nothing to replay");
    if (json_flag(source, "has_more_streams"))
        return fail(error, ERROR_CONFIG, "unsupported: the source has several streams, so it cannot be replayed");

    Stream *stream = plan_stream(plan);
    if (!codec_read(&STREAM_CODEC, stream, source, error))
        return false;

    /* A typed row may have become a dead letter because of a value that is not of its column's type. */
    stream->may_have_misfits = stream->format != ROWS_JSON;
    plan->is_incremental = true;
    json_array_append_new(plan->batches, json_object());
    return true;
}

/* A select list that gives each staged column its value from a dead letter. The cast is to the base type, which cuts
 * nothing, and leaves a value's length to be checked by the column. */
static char *list_exact_values(const GPtrArray *staged)
{
    GString *values = g_string_new(NULL);
    columns_each (column, staged) {
        g_autofree char *field = sql_quote_literal(column->name);
        g_autofree char *value =
            sql_template(SQL_EXACT_VALUE, "field", field, "type", column->base_type, "name", column->value);
        sql_append(values, ", ", "%s", value);
    }
    return g_string_free(values, false);
}

/* Returns the statement that copies the dead letters into staging. */
static char *build_insert(const Staging *staging, GError **error)
{
    if (staging->stream->format == ROWS_JSON)
        return sql_template(SQL_STAGE_LETTERS, "staging", staging->table, "columns", STAGING_RECORD, "values",
                            "letter.record");

    g_autoptr(GPtrArray) staged = columns_of_table(staging->session->db, staging->table, error);
    if (!staged)
        return NULL;

    json_auto_t *names = columns_list_names(staged);
    g_autofree char *typed_columns = sql_quote_idents(names);
    g_autofree char *typed_values = list_exact_values(staged);
    g_autofree char *columns = g_strconcat(typed_columns, ", " STAGING_RECORD, NULL);
    g_autofree char *values = g_strconcat(typed_values, ", spelled.misfits", NULL);
    return sql_template(SQL_STAGE_LETTERS, "staging", staging->table, "columns", columns, "values", values);
}

/* Notes in the accumulator what a connector's read of the staged rows would have: their fields, or their misfits. */
static bool describe_staged_rows(const Staging *staging, Accumulator *accumulator, GError **error)
{
    Db *db = staging->session->db;
    if (staging->stream->format == ROWS_JSON) {
        accumulator->field_kinds = fields_list_kinds(db, staging->table, error);
        return accumulator->field_kinds != NULL;
    }

    g_autofree char *sql = sql_template(SQL_LIST_MISFITS, "staging", staging->table);
    json_auto_t *fields = db_get_json(db, sql, NULL, error);
    if (!fields)
        return false;
    json_array_extend(accumulator->misfit_fields, fields);
    return true;
}

bool replay_read(const TargetSession *session, const BatchAttempt *attempt, ReadResult *result, GError **error)
{
    const Staging *staging = session->stagings->pdata[0];
    if (!staging_require(staging, error))
        return false;

    g_autofree char *insert = build_insert(staging, error);
    if (!insert)
        return false;
    g_autoptr(PGresult) inserted =
        db_query(session->db, insert, DB_ARGS(session->installation, session->first_name, attempt->attempt), error);
    if (!inserted)
        return false;

    result->rows = g_ascii_strtoll(PQcmdTuples(inserted), NULL, 10);
    return describe_staged_rows(staging, result->accumulator, error);
}
