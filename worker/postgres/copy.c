/* Each row is selected with its watermarks in front, as text. Those are taken off here for the
 * accumulator, and the rest of the row goes to staging byte for byte. */
#include "worker/postgres/copy.h"

#include "common/sql.h"
#include "worker/postgres/relation.h"

enum { BINARY_HEADER_BYTES = 19 };

typedef struct {
    Batch *batch;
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

static bool emit(const Reader *reader, const char *start, const char *end, GError **error)
{
    Row row = {start, (size_t)(end - start), reader->watermark_count ? reader->watermarks : NULL};
    return reader->batch->emit(reader->batch, &row, error);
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
    const Reader *reader = context;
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

/* The wait for the lock is short, because it may be behind DDL that is itself waiting for our
 * snapshot's holder, with the source's own users queued behind that. Planning again lets it through. */
static bool join_plan(Db *db, const char *from, const json_t *context, GError **error)
{
    const json_t *snapshot = json_get(context, "snapshot");
    g_autofree char *id = sql_literal(json_text(snapshot, "id") ?: "");
    g_autofree char *begin = snapshot ? g_strdup_printf("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "
                                                        "SET TRANSACTION SNAPSHOT %s; SET LOCAL lock_timeout = '2s'",
                                                        id)
                                      : g_strdup("BEGIN READ ONLY");
    g_autofree char *shape =
        db_script(db, begin, error) ? relation_lock(db, from, json_get(context, "columns"), error) : NULL;
    if (!shape)
        return false;
    if (!json_text_is(context, "shape", shape))
        return fail(error, ERROR_STALE_PLAN, "its columns have changed");

    /* Only if the holder outlasted our wait for the lock can no TRUNCATE have come between. */
    bool held = true;
    if (snapshot && !db_get_flag(db, "SELECT EXISTS (SELECT FROM pg_locks WHERE virtualtransaction = $1)",
                                 DB_ARGS(json_text(snapshot, "holder")), &held, error))
        return false;
    return held || fail(error, ERROR_STALE_PLAN, "its holder is gone");
}

static char *copy_statement(const char *from, const Batch *batch)
{
    const char *checksums = json_text(batch->context, "checksums");
    g_autofree char *watermarks = json_join(json_get(batch->context, "watermarks"), ", ");
    g_autofree char *columns = sql_names(json_get(batch->context, "columns"));
    return g_strdup_printf("COPY (SELECT %s%s%s FROM %s WHERE (%s) AND (%s)%s) TO STDOUT (FORMAT %s)", watermarks,
                           *watermarks ? ", " : "", checksums ?: columns, from, json_text(batch->context, "filter"),
                           json_text(batch->spec, "where"), checksums ? " GROUP BY 1" : "",
                           json_flag(batch->context, "binary") ? "binary" : "text");
}

static void free_buffer(void *buffer)
{
    g_string_free(buffer, true);
}

bool copy_batch(Source *source, Batch *batch, GError **error)
{
    g_autoptr(Session) db = relation_connect(source, error);
    if (!db)
        return false;
    g_autofree char *from = relation_from(source, batch->context);
    g_autoptr(GError) problem = NULL;
    if (!join_plan(db, from, batch->context, &problem))
        return fail(error, db_is_lost(db) ? ERROR_TRANSIENT : ERROR_STALE_PLAN, "joining the read of %s: %s",
                    source->name, problem->message);

    size_t count = json_array_size(json_get(batch->context, "watermarks"));
    g_autoptr(GPtrArray) buffers = g_ptr_array_new_with_free_func(free_buffer);
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(buffers, g_string_new(NULL));
    g_autofree const char **watermarks = g_new0(const char *, count);
    Reader reader = {.batch = batch, .watermark_count = count, .buffers = buffers, .watermarks = watermarks};

    g_autofree char *sql = copy_statement(from, batch);
    return db_copy_read(db, sql, json_flag(batch->context, "binary") ? read_binary_row : read_text_row, &reader,
                        error) ||
           fail_while(error, "reading from %s", source->name);
}
