/* Each row is selected with its watermarks in front, as text. Those are taken off here for the
 * accumulator, and the rest of the row goes to staging byte for byte. */
#include "worker/connectors/postgres/copy.h"

#include "common/db/sql.h"
#include "worker/connectors/postgres/history.h"
#include "worker/connectors/postgres/snapshot.h"

enum { BINARY_HEADER_BYTES = 19 };

typedef struct {
    Batch *batch;
    bool lists_unread; /* the rows go to Batch.unread */
    int64_t row_count;
    bool past_header;
    size_t watermark_count;
    GPtrArray *buffers; /* a GString for each watermark */
    const char **watermarks;
} Reader;

static void set_watermark(const Reader *reader, size_t index, const char *text, size_t size)
{
    GString *buffer = g_string_truncate(reader->buffers->pdata[index], 0);
    reader->watermarks[index] = text ? g_string_append_len(buffer, text, (gssize)size)->str : NULL;
}

static bool emit(Reader *reader, const char *start, const char *end, GError **error)
{
    Batch *batch = reader->batch;
    Row row = {start, (size_t)(end - start), reader->watermark_count ? reader->watermarks : NULL};
    reader->row_count++;
    if (reader->lists_unread)
        return batch->unread.emit(&batch->unread, &row, error);
    return batch->emit(batch, &row, error);
}

static bool fail_malformed(GError **error)
{
    return fail(error, ERROR_PERMANENT, "the server sent a malformed row");
}

static bool read_binary_row(void *context, const char *data, size_t size, GError **error)
{
    Reader *reader = context;
    const char *end = data + size;
    if (!reader->past_header)
        data += MIN(size, BINARY_HEADER_BYTES);
    reader->past_header = true;
    if (end - data <= (ptrdiff_t)sizeof(int16_t))
        return true; /* the trailer */
    data += sizeof(int16_t);

    for (size_t i = 0; i < reader->watermark_count; i++) {
        int32_t length;
        if (end - data < (ptrdiff_t)sizeof length)
            return fail_malformed(error);
        memcpy(&length, data, sizeof length);
        length = GINT32_FROM_BE(length);
        data += sizeof length;
        if (end - data < length)
            return fail_malformed(error);
        set_watermark(reader, i, length < 0 ? NULL : data, (size_t)length);
        data += MAX(length, 0);
    }
    return emit(reader, data, end, error);
}

static bool read_text_row(void *context, const char *data, size_t size, GError **error)
{
    Reader *reader = context;
    const char *end = data + size - 1;
    for (size_t i = 0; i < reader->watermark_count; i++) {
        const char *tab = memchr(data, '\t', (size_t)(end - data));
        if (!tab)
            return fail_malformed(error);
        /* NULL is \N. Any other escape is in text, and passing that over only holds the checkpoint back. */
        size_t length = (size_t)(tab - data);
        set_watermark(reader, i, memchr(data, '\\', length) ? NULL : data, length);
        data = tab + 1;
    }
    return emit(reader, data, end, error);
}

/* Passes the rows of `select` to the reader, in the plan's format. */
static bool copy_rows(Db *db, const char *select, Reader *reader, GError **error)
{
    bool is_binary = json_flag(reader->batch->context, "binary");
    g_autofree char *sql = g_strdup_printf("COPY (%s) TO STDOUT (FORMAT %s)", select, is_binary ? "binary" : "text");
    return db_copy_read(db, sql, is_binary ? read_binary_row : read_text_row, reader, error);
}

/* A condition that leaves for the next run any partition that is attached after the snapshot was taken. */
static char *limit_to_planned_tables(const json_t *context)
{
    const json_t *storage = json_get(context, "storage");
    if (!json_flag(storage, "may_have_children") || json_flag(context, "may_gain_partitions"))
        return g_strdup("true");

    g_autoptr(GString) ids = g_string_new(NULL);
    g_string_printf(ids, "%" G_GINT64_FORMAT, json_int(storage, "id"));
    const json_t *partitions = json_get(storage, "partitions");
    if (!json_array_size(partitions))
        return g_strdup_printf("tableoid = '%s'", ids->str);

    /* A join is planned once. A plain list would be planned and hashed anew for each partition. */
    json_each (id, partitions)
        g_string_append_printf(ids, ",%lld", json_integer_value(id));
    return g_strdup_printf("tableoid IN (SELECT unnest('{%s}'::oid[]))", ids->str);
}

/* The FROM and WHERE clauses for all rows of the batch's part of the relation, changed or not. */
static char *describe_part(const char *from, const Batch *batch)
{
    g_autofree char *planned = limit_to_planned_tables(batch->context);
    return g_strdup_printf("FROM %s WHERE (%s) AND %s", from, json_text(batch->spec, "where"), planned);
}

static void free_buffer(void *buffer)
{
    g_string_free(buffer, true);
}

static bool read_changed_rows(Db *db, const char *part, Batch *batch, int64_t *row_count, GError **error)
{
    const json_t *expressions = json_get(batch->context, "watermarks");
    size_t count = json_array_size(expressions);
    g_autoptr(GPtrArray) buffers = g_ptr_array_new_with_free_func(free_buffer);
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(buffers, g_string_new(NULL));
    g_autofree const char **watermarks = g_new0(const char *, count);
    Reader reader = {.batch = batch, .watermark_count = count, .buffers = buffers, .watermarks = watermarks};

    const char *checksums = json_text(batch->context, "checksums");
    g_autofree char *columns = sql_quote_idents(json_get(batch->context, "columns"));
    g_autoptr(GString) select = g_string_new("SELECT ");
    json_each (expression, expressions)
        g_string_append_printf(select, "%s, ", json_string_value(expression));
    g_string_append_printf(select, "%s %s AND (%s)", checksums ?: columns, part, json_text(batch->context, "filter"));
    if (checksums)
        g_string_append(select, " GROUP BY 1");

    if (!copy_rows(db, select->str, &reader, error))
        return false;
    *row_count = reader.row_count;
    return true;
}

/* Counting all rows and subtracting is cheaper than testing the filter on each row a second time. */
static bool count_unread_rows(Db *db, const char *part, Batch *batch, int64_t read_count, GError **error)
{
    g_autofree char *sql = g_strconcat("SELECT count(*) ", part, NULL);
    int64_t total;
    if (!db_get_integer(db, sql, NULL, &total, error))
        return false;
    batch->unread.count = total - read_count;
    return true;
}

static bool list_unread_rows(Db *db, const char *part, Batch *batch, GError **error)
{
    g_autofree char *columns = sql_quote_idents(batch->unread.columns);
    g_autofree char *hash = g_strdup_printf("hashtextextended(ROW(%s)::text, 0)", columns);
    const char *output = batch->unread.detail == UNREAD_HASHED ? hash : columns;
    g_autofree char *select =
        g_strdup_printf("SELECT %s %s AND (%s) IS NOT TRUE", output, part, json_text(batch->context, "filter"));

    Reader reader = {.batch = batch, .lists_unread = true};
    return copy_rows(db, select, &reader, error);
}

static bool read_part(Db *db, const char *from, Batch *batch, GError **error)
{
    g_autofree char *part = describe_part(from, batch);
    int64_t read_count;
    if (!read_changed_rows(db, part, batch, &read_count, error))
        return false;

    bool has_read_all = json_text_is(batch->context, "filter", "true");
    if (has_read_all || batch->unread.detail == UNREAD_IGNORED)
        return true;
    if (batch->unread.detail == UNREAD_COUNTED)
        return count_unread_rows(db, part, batch, read_count, error);
    return list_unread_rows(db, part, batch, error);
}

/* Whatever stops a live session from joining, such as a dropped table, is for a new plan to judge. */
static bool join_plan(Db *db, const char *from, const Batch *batch, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (snapshot_join(db, from, batch, &problem))
        return true;

    ErrorClass class = ERROR_STALE_PLAN;
    if (error_is(problem, ERROR_BUSY))
        class = ERROR_BUSY;
    else if (db_is_lost(db))
        class = ERROR_TRANSIENT;

    error_set(error, class, "%s", problem->message);
    if (error_sqlstate(problem))
        error_set_sqlstate(error, error_sqlstate(problem));
    return false;
}

static bool leave_mark(Db *db, Batch *batch, GError **error)
{
    if (!db_commit(db, error))
        return false;
    return history_leave_mark(db, batch->accumulator, error);
}

bool copy_batch(ConnectorContext *source, Batch *batch, GError **error)
{
    g_autoptr(Session) db = relation_connect(source, error);
    if (!db)
        return false;
    g_autofree char *from = relation_from(source, batch->context);
    if (!join_plan(db, from, batch, error))
        return fail_while(error, "joining the read of %s", source->name);

    if (!read_part(db, from, batch, error))
        return fail_while(error, "reading from %s", source->name);
    if (!snapshot_confirm(db, batch, error))
        return fail_while(error, "reading from %s", source->name);

    if (json_flag(batch->spec, "leaves_mark") && !leave_mark(db, batch, error))
        return fail_while(error, "marking the history of %s", source->name);
    return true;
}
