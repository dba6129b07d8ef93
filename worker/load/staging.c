#include "worker/load/staging.h"

#include "common/sql.h"
#include "worker/load/staging.sql.h"
#include "worker/signature.h"

enum { FLUSH_BYTES = 64 * 1024, TAG_FIELDS = 3, JSONB_VERSION = 1 };

static const char BINARY_HEADER[] = "PGCOPY\n\377\r\n\0"
                                    "\0\0\0\0"  /* flags */
                                    "\0\0\0\0"; /* length of the extension area */

struct StagingWriter {
    const Load *load;
    RowFormat format;
    int16_t fields;
    int32_t batch, attempt;
    int64_t rows;
    GString *buffer;
};

/* A table that is its own source would be replaced by a part of itself, or grow without end. */
static bool check_not_source(const Load *load, const Plan *plan, GError **error)
{
    g_autofree char *identity = NULL;
    if (plan->origin && !fence_identify_table(load->db, load->table, &identity, error))
        return false;
    if (identity && strcmp(identity, plan->origin) == 0)
        return fail_setting(error, "into", "must name a table other than the source: both are %s", load->label);
    return true;
}

static bool check_names(const Plan *plan, GError **error)
{
    json_each (column, plan->columns)
        if (g_str_has_prefix(json_text(column, "name"), STAGING_PREFIX))
            return fail_setting(error, "exclude", "must list %s, since names that begin with %s are reserved",
                                json_text(column, "name"), STAGING_PREFIX);
    return true;
}

/* Each column gets the first of its types that is built in, or that the target defines as the source does. */
static char *define_columns(const Load *load, const Plan *plan, GError **error)
{
    json_auto_t *ours = plan->signatures ? signature_find_all(load->db, plan->columns, error) : json_object();
    if (!ours)
        return NULL;
    GString *definitions = g_string_new(NULL);
    json_each (column, plan->columns) {
        const char *chosen = NULL;
        json_each (candidate, json_get(column, "types")) {
            const char *type = json_string_value(candidate);
            bool is_built_in = strcspn(type, ".") >= strcspn(type, "(");
            if (!chosen && (is_built_in || json_equal(json_get(ours, type), json_get(plan->signatures, type))))
                chosen = type;
        }
        g_autofree char *name = sql_name(json_text(column, "name"));
        sql_append(definitions, ", ", "%s %s", name, chosen);
    }
    return g_string_free(definitions, false);
}

bool staging_create(Load *load, const Plan *plan, GError **error)
{
    if (!check_not_source(load, plan, error) || !check_names(plan, error))
        return false;
    g_autofree char *name = g_strdup_printf("stage_%s_%" G_GINT64_FORMAT "_%" G_GINT64_FORMAT, load->fence.scope,
                                            load->fence.token, load->fence.task);
    load_set_name(load, name);

    g_autofree char *columns = plan->format == ROWS_JSON ? g_strdup("record jsonb") : define_columns(load, plan, error);
    if (!columns || !load_run(load, NULL, error, SQL_CREATE_STAGING, "columns", columns))
        return fail_while(error, "creating a staging table");
    return true;
}

static bool drop_older(Db *db, const Fence *fence, const char *keep, int *dropped, GError **error)
{
    g_autoptr(PGresult) older =
        db_query(db, SQL_LIST_OLDER, DB_ARGS(fence->scope, fence->token, fence->task, keep), error);
    for (int i = 0; i < PQntuples(older); i++, ++*dropped) {
        g_autofree char *drop = g_strconcat("DROP TABLE IF EXISTS ", PQgetvalue(older, i, 0), NULL);
        if (!db_exec(db, drop, NULL, error))
            return fail_while(error, "dropping an old staging table");
    }
    return older != NULL;
}

bool staging_drop_older(const Load *load, const char *keep, GError **error)
{
    return drop_older(load->db, &load->fence, keep, &(int){0}, error);
}

bool staging_sweep(Db *db, const json_t *terms, int *dropped, GError **error)
{
    *dropped = 0;
    json_auto_t *scopes = db_get_json(db, SQL_LIST_SCOPES, NULL, error);
    if (!json_array_size(scopes))
        return scopes != NULL;
    const char *installation = json_text(terms, "installation");
    json_auto_t *idle = db_get_json(db, SQL_LIST_IDLE, DB_ARGS(installation, json_get(terms, "keep")), error);
    json_each (name, idle) {
        Fence fence = fence_for(installation, json_string_value(name), json_int(terms, "token"));
        if (json_has_text(scopes, fence.scope) &&
            (!fence_end_older_sessions(&fence, "load", db, error) || !drop_older(db, &fence, NULL, dropped, error)))
            return false;
    }
    return idle != NULL;
}

static bool require_staging(const Load *load, GError **error)
{
    bool exists;
    if (!db_get_flag(load->db, "SELECT to_regclass($1) IS NOT NULL", DB_ARGS(load->staging), &exists, error))
        return false;
    return exists || fail(error, ERROR_STALE_PLAN, "the staging table is gone from the target");
}

bool staging_verify(const Load *load, int64_t *rows, int64_t *voided, GError **error)
{
    /* The lock comes first, or a stale attempt's rows could slip in between counting and applying. */
    if (!require_staging(load, error) || !load_run(load, NULL, error, "LOCK {{staging}}"))
        return false;
    g_autofree char *count = sql_fill(SQL_TALLY, "staging", load->staging);
    json_auto_t *tally = db_get_json(load->db, count, DB_ARGS(json_get(load->order, "results")), error);
    if (!tally)
        return false;
    if (json_get(tally, "miscounted"))
        return fail(error, ERROR_STALE_PLAN, "staging does not hold the rows that batch %" G_GINT64_FORMAT " reported",
                    json_int(tally, "miscounted"));
    *rows = json_int(tally, "rows");
    *voided = json_int(tally, "voided");
    g_autofree char *delete = sql_fill(SQL_DELETE_LOSERS, "staging", load->staging);
    return !json_get(tally, "losers") || db_exec(load->db, delete, DB_ARGS(json_get(tally, "losers")), error);
}

StagingWriter *staging_writer_new(const Load *load)
{
    StagingWriter *writer = g_new(StagingWriter, 1);
    RowFormat format = (RowFormat)json_int(load->plan, "format");
    *writer = (StagingWriter){
        .load = load,
        .format = format,
        .fields = (int16_t)((format == ROWS_JSON ? 1 : json_int(load->plan, "width")) + TAG_FIELDS),
        .batch = (int32_t)json_int(load->order, "batch"),
        .attempt = (int32_t)json_int(load->order, "attempt"),
        .buffer = g_string_sized_new(2 * (size_t)FLUSH_BYTES),
    };
    return writer;
}

void staging_writer_free(StagingWriter *writer)
{
    g_string_free(writer->buffer, true);
    g_free(writer);
}

static void append(GString *buffer, const void *bytes, size_t size)
{
    g_string_append_len(buffer, bytes, (gssize)size);
}

static void append_binary_row(const StagingWriter *writer, const Row *row)
{
    append(writer->buffer, &(int16_t){GINT16_TO_BE(writer->fields)}, sizeof(int16_t));
    if (writer->format == ROWS_JSON) {
        append(writer->buffer, &(int32_t){GINT32_TO_BE((int32_t)row->size + 1)}, sizeof(int32_t));
        g_string_append_c(writer->buffer, JSONB_VERSION);
    }
    append(writer->buffer, row->data, row->size);

    struct __attribute__((packed)) {
        int32_t batch_size, batch, attempt_size, attempt, row_size;
        int64_t row;
    } tag = {GINT32_TO_BE(4), GINT32_TO_BE(writer->batch), GINT32_TO_BE(4), GINT32_TO_BE(writer->attempt),
             GINT32_TO_BE(8), GINT64_TO_BE(writer->rows)};
    append(writer->buffer, &tag, sizeof tag);
}

static void append_text_row(const StagingWriter *writer, const Row *row)
{
    char tag[sizeof "\t2147483647\t2147483647\t9223372036854775807\n"];
    append(writer->buffer, row->data, row->size);
    append(writer->buffer, tag,
           (size_t)g_snprintf(tag, sizeof tag, "\t%d\t%d\t%" G_GINT64_FORMAT "\n", writer->batch, writer->attempt,
                              writer->rows));
}

/* Not before the first row, so that an empty batch costs nothing and a slow source holds no lock. */
static bool begin_copy(const StagingWriter *writer, GError **error)
{
    bool binary = writer->format != ROWS_COPY_TEXT;
    if (binary)
        append(writer->buffer, BINARY_HEADER, sizeof BINARY_HEADER - 1);
    return require_staging(writer->load, error) &&
           load_run(writer->load, NULL, error, "COPY {{staging}} FROM STDIN (FORMAT {{format}})", "format",
                    binary ? "binary" : "text");
}

static bool flush(const StagingWriter *writer, GError **error)
{
    bool written = db_copy_write(writer->load->db, writer->buffer->str, writer->buffer->len, error);
    g_string_truncate(writer->buffer, 0);
    return written;
}

bool staging_writer_add(StagingWriter *writer, const Row *row, GError **error)
{
    if (++writer->rows == 1 && !begin_copy(writer, error))
        return fail_while(error, "staging rows");
    if (writer->format == ROWS_COPY_TEXT)
        append_text_row(writer, row);
    else
        append_binary_row(writer, row);
    return writer->buffer->len < FLUSH_BYTES || flush(writer, error) || fail_while(error, "staging rows");
}

bool staging_writer_commit(StagingWriter *writer, GError **error)
{
    if (!writer->rows)
        return true;
    if (writer->format != ROWS_COPY_TEXT)
        append(writer->buffer, &(int16_t){-1}, sizeof(int16_t));
    return (flush(writer, error) && db_copy_finish(writer->load->db, error)) || fail_while(error, "staging rows");
}
