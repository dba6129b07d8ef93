#include "worker/task/query_local.h"

#include "common/base/clock.h"
#include "common/db/sql.h"
#include "worker/db/session.h"
#include "worker/format/copy/copy_line.h"
#include "worker/format/inferred_type.h"
#include "worker/query/select.h"
#include "worker/task/field_filter.h"
#include "worker/task/query_local.sql.h"

/* A chunk ends at this size, or after this time, so that the first rows of a slow source are not held back. */
enum { CHUNK_BYTES = 512 * 1024, CHUNK_MS = 200 };

typedef struct {
    const Query *query;
    const Stream *stream;
    Db *db;
    Reply *reply;
    SerialRead read;
    FieldFilter *filter; /* or NULL */
    Selection chunk_selection;
    bool keeps_rows; /* the query runs once, on the table `kept`, and not on each chunk */

    GString *chunk; /* the rows that are not yet in the table of that name, in COPY's format */
    int64_t flushed_ms;
    int64_t read_count;
    int64_t kept_count;
    bool has_enough_rows;

    json_t *kinds;       /* {field: JsonKind bits} of all JSON rows so far */
    GArray *batch_kinds; /* those of the present batch by Cell.number, which saves most looks into `kinds` */
} LocalQuery;

/* Copies the gathered rows into the table `chunk`. */
static bool copy_chunk(const LocalQuery *local, GError **error)
{
    const char *statement = "COPY chunk FROM STDIN";
    g_autoptr(GString) data = g_string_new(NULL);
    if (local->stream->format == ROWS_COPY_BINARY) {
        statement = "COPY chunk FROM STDIN (FORMAT binary)";
        copy_line_append_binary_header(data);
    }
    g_string_append_len(data, local->chunk->str, (gssize)local->chunk->len);

    if (!db_exec(local->db, statement, NULL, error))
        return false;
    if (!db_copy_write(local->db, data->str, data->len, error))
        return false;
    if (!db_copy_finish(local->db, error))
        return false;

    if (!local->read.plan->traits.batches_overlap)
        return true;
    return db_exec(local->db, SQL_DROP_OVERLAP, DB_ARGS(local->read.chain), error);
}

/* Adds the rows of the table `chunk` that meet the query's conditions to the table `kept`. */
static bool keep_chunk(LocalQuery *local, GError **error)
{
    g_autofree char *filter = select_filter(&local->chunk_selection);
    g_autofree char *sql = g_strconcat("INSERT INTO kept SELECT * FROM chunk WHERE ", filter, NULL);
    g_autoptr(PGresult) result = db_query(local->db, sql, NULL, error);
    if (!result)
        return false;

    local->kept_count += g_ascii_strtoll(PQcmdTuples(result), NULL, 10);
    return true;
}

/* Takes the gathered rows through the table `chunk`, and on to the client or to the table `kept`. */
static bool process_chunk(LocalQuery *local, GError **error)
{
    if (!copy_chunk(local, error))
        return false;

    if (local->keeps_rows) {
        if (!keep_chunk(local, error))
            return false;
    } else if (!select_send_rows(local->db, &local->chunk_selection, local->reply, error)) {
        return false;
    }

    if (!db_script(local->db, "TRUNCATE chunk", error))
        return false;
    return reply_flush(local->reply, error);
}

/* Whether no further row could change the answer. */
static bool has_reached_limit(const LocalQuery *local)
{
    const Query *query = local->query;
    if (!query->has_limit || query->order->len > 0 || query->is_grouped)
        return false;
    return local->kept_count >= query->limit || reply_count(local->reply) >= query->limit;
}

/* Ends the chunk. Once the query has enough rows, this fails with ERROR_STOPPED, which ends the read. */
static bool flush_chunk(LocalQuery *local, GError **error)
{
    if (local->chunk->len > 0 && !process_chunk(local, error))
        return false;
    g_string_truncate(local->chunk, 0);
    local->flushed_ms = clock_now_ms();

    local->has_enough_rows = has_reached_limit(local);
    if (local->has_enough_rows)
        return fail(error, ERROR_STOPPED, "the query has all the rows that it needs");
    return true;
}

/* Adds the kinds of a JSON row's values to those that its fields have had. */
static void note_kinds(const LocalQuery *local, const Row *row)
{
    for (unsigned i = 0; i < row->cells->len; i++) {
        const Cell *cell = &g_array_index(row->cells, Cell, i);
        if (cell->number >= local->batch_kinds->len)
            g_array_set_size(local->batch_kinds, cell->number + 1);

        /* A field that has had only nulls has no bits, and must be listed all the same. */
        unsigned *known = &g_array_index(local->batch_kinds, unsigned, cell->number);
        bool is_news = *known == KIND_NULL || (cell->kind & ~*known) != 0;
        if (!is_news)
            continue;

        *known |= cell->kind;
        json_int_t united = json_int(local->kinds, cell->name) | cell->kind;
        json_object_set_new(local->kinds, cell->name, json_integer(united));
    }
}

/* Appends a JSON row to the chunk twice: as text, which is sent as it is, and as jsonb, which the query looks into. */
static void append_record(const LocalQuery *local, const Row *row)
{
    const char *text = row->data;
    size_t size = row->size;

    /* A row of a CSV file has only its cells. */
    g_autoptr(GString) spelled = NULL;
    if (!text) {
        spelled = copy_line_cells_to_json(row);
        text = spelled->str;
        size = spelled->len;
    }

    copy_line_append(local->chunk, text, size);
    g_string_append_c(local->chunk, '\t');
    copy_line_append(local->chunk, text, size);
    g_string_append_c(local->chunk, '\n');
}

static void append_row(const LocalQuery *local, const Row *row)
{
    if (local->stream->format == ROWS_JSON) {
        append_record(local, row);
        note_kinds(local, row);
    } else if (local->stream->format == ROWS_COPY_BINARY) {
        int16_t field_count = GINT16_TO_BE(local->stream->columns->len);
        g_string_append_len(local->chunk, (const char *)&field_count, sizeof field_count);
        g_string_append_len(local->chunk, row->data, (gssize)row->size);
    } else {
        g_string_append_len(local->chunk, row->data, (gssize)row->size);
        g_string_append_c(local->chunk, '\n');
    }
}

/* SerialRead.take_row for a LocalQuery. */
static bool take_row(void *context, const Row *row, GError **error)
{
    LocalQuery *local = context;
    row = field_filter_apply(local->filter, row);
    if (row->operation == ROW_INVALID)
        return fail(error, ERROR_DATA, "%s", row->parse_error);

    append_row(local, row);
    local->read_count++;

    /* If every row so far meets the conditions, then as many rows as the limit are enough, and the read can end. */
    bool may_be_enough = local->query->has_limit && local->read_count == local->query->limit;
    bool is_due = local->chunk->len > CHUNK_BYTES || clock_now_ms() - local->flushed_ms > CHUNK_MS;
    if (may_be_enough || is_due)
        return flush_chunk(local, error);
    return true;
}

bool query_local_check_whole(const Accumulator *accumulator, GError **error)
{
    if (!accumulator->has_more && !accumulator->is_partial)
        return true;

    const char *reason = json_string_value(json_array_get(accumulator->notices, 0));
    return fail(error, ERROR_TRANSIENT, "the source could not be read whole. %s",
                reason ?: "It takes more than one run");
}

/* SerialRead.end_batch for a LocalQuery. */
static bool end_batch(void *context, const Accumulator *accumulator, GError **error)
{
    LocalQuery *local = context;
    g_array_set_size(local->batch_kinds, 0);

    /* A run would leave this batch's rows out, but here the client may have some of them already. */
    if (accumulator->discards_rows)
        return fail(error, ERROR_TRANSIENT,
                    "the listing changed, or was cut short, while it was read. Ask again, or for less");

    if (!flush_chunk(local, error))
        return false;
    return query_local_check_whole(accumulator, error);
}

static bool create_tables(const LocalQuery *local, GError **error)
{
    g_autoptr(GString) columns = g_string_new(NULL);
    if (local->stream->format == ROWS_JSON) {
        g_string_append(columns, "text text, record jsonb");
    } else {
        list_each (const SourceColumn, column, local->stream->columns) {
            g_autofree char *name = sql_quote_ident(column->name);
            sql_append(columns, ", ", "%s %s", name, query_fields_built_in_type(column));
        }
    }

    g_autofree char *sql = sql_template(SQL_CREATE_TABLES, "columns", columns->str);
    return db_script(local->db, sql, error);
}

/* Fails if the query names a field that no JSON row has had. A misspelled name would otherwise pass for a null. */
static bool check_fields_were_seen(const LocalQuery *local, GError **error)
{
    json_each (entry, local->query->named_fields) {
        const char *name = json_string_value(entry);
        if (!json_get(local->kinds, name) && !query_fields_declared_type(local->query, local->stream, name))
            return fail(error, ERROR_CONFIG, "no row has a field \"%s\". If that is right, give it a type in columns",
                        name);
    }
    return true;
}

/* Reads until the source has no more rows, or the query has enough. */
static bool read_source(LocalQuery *local, GError **error)
{
    g_autoptr(GError) problem = NULL;
    serial_read_plan(&local->read, &problem);
    if (local->has_enough_rows)
        return true;
    if (problem) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return field_filter_hide_quotes(local->read.source->collection, error);
    }

    if (local->stream->format == ROWS_JSON && local->read_count > 0)
        return check_fields_were_seen(local, error);
    return true;
}

/* Whether the types of the result's columns are known before any row has been read. */
static bool knows_result_types(const LocalQuery *local)
{
    if (local->stream->format != ROWS_JSON)
        return true;
    if (local->query->wants_all_fields)
        return false;

    list_each (const QueryColumn, column, local->query->select) {
        const QueryField *field = query_fields_find(local->chunk_selection.fields, column->field);
        if (!field->type)
            return false;
    }
    return true;
}

/* Returns a new list of QueryField. `inferred_types` is as for query_fields_of_records(). */
static GPtrArray *list_fields(const Query *query, const Stream *stream, const json_t *inferred_types)
{
    if (stream->format == ROWS_JSON)
        return query_fields_of_records(query, stream, inferred_types);
    return query_fields_of_columns(query, stream);
}

/* Runs the query on the table `kept`, with the types that all the rows have shown. */
static bool answer_from_kept_rows(const LocalQuery *local, GError **error)
{
    /* A field that the query names has a type too, also if there was no row. */
    json_auto_t *inferred_types = json_object();
    json_each_member (field, kinds, local->kinds)
        json_object_set_new(inferred_types, field, json_string(field_type_of((int)json_integer_value(kinds))));
    json_each (field, local->query->named_fields)
        if (!json_get(inferred_types, json_string_value(field)))
            json_object_set_new(inferred_types, json_string_value(field), json_string(field_type_of(KIND_NULL)));

    g_autoptr(GPtrArray) fields = list_fields(local->query, local->stream, inferred_types);
    Selection selection = {.query = local->query, .fields = fields, .from = "kept", .is_filtered = true};
    if (!select_send_columns(local->db, &selection, local->reply, error))
        return false;
    return select_send_rows(local->db, &selection, local->reply, error);
}

static bool answer(LocalQuery *local, bool wants_types, GError **error)
{
    if (!select_check(local->db, &local->chunk_selection, error))
        return false;
    if (!create_tables(local, error))
        return false;

    bool knows_types = knows_result_types(local);
    bool needs_all_rows = local->query->order->len > 0 || local->query->is_grouped;
    local->keeps_rows = needs_all_rows || (wants_types && !knows_types);
    if (local->keeps_rows) {
        if (!read_source(local, error))
            return false;
        return answer_from_kept_rows(local, error);
    }

    if (knows_types && !select_send_columns(local->db, &local->chunk_selection, local->reply, error))
        return false;
    return read_source(local, error);
}

bool query_local_answer(ConnectorContext *source, const Plan *plan, const char *url, bool wants_types, Reply *reply,
                        GError **error)
{
    if (!query_local_check_whole(plan->accumulator, error))
        return false;
    g_autoptr(Session) db = session_acquire(url, (DbUse){"tidemark query", .writes = true}, error);
    if (!db)
        return false;

    const Stream *stream = plan_stream(plan);
    g_autoptr(GPtrArray) fields = list_fields(source->query, stream, NULL);
    g_autoptr(GString) chunk = g_string_new(NULL);
    json_auto_t *kinds = json_object();
    g_autoptr(GArray) batch_kinds = g_array_new(false, true, sizeof(unsigned));
    g_autoptr(FieldFilter) filter = field_filter_new(source->collection, plan);

    LocalQuery local = {
        .query = source->query,
        .stream = stream,
        .db = db,
        .reply = reply,
        .read = {.source = source, .plan = plan, .take_row = take_row, .end_batch = end_batch, .context = &local},
        .filter = filter,
        .chunk_selection = {.query = source->query, .fields = fields, .from = "chunk"},
        .chunk = chunk,
        .flushed_ms = clock_now_ms(),
        .kinds = kinds,
        .batch_kinds = batch_kinds,
    };
    if (stream->format == ROWS_JSON)
        local.chunk_selection.whole_record = "text";
    return answer(&local, wants_types, error);
}
