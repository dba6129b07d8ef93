#include "worker/task/query_local.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/db/sql.h"
#include "worker/format/copy/copy_line.h"
#include "worker/load/staging/fields.h"
#include "worker/query/select.h"
#include "worker/task/query_local.sql.h"

#include <string.h>

enum { CHUNK_BYTES = 512 * 1024, CHUNK_MS = 200 };

typedef struct {
    SerialRead walk;
    Db *db;
    Reply *reply;
    Selection selection; /* of the chunk */
    GString *rows;       /* in COPY's format */
    json_t *kinds;       /* {field: JsonKind bits} */
    GArray *by_number;   /* the same for the batch in hand, which saves looking most up */
    bool keeps, is_satisfied;
    int64_t read, passed, flushed_ms;
} Local;

static const char *find_declared(const json_t *query, const Plan *plan, const char *field)
{
    const char *type = json_text(json_get(query, "types"), field);
    const DeclaredField *declared = stream_find_declared(plan_stream(plan), field);
    if (!type && declared)
        return declared->type;
    return type;
}

/* With no `kinds`, a field that is not declared has no type. */
static json_t *describe_records(const json_t *query, const Plan *plan, const json_t *kinds)
{
    json_t *columns = json_object();
    json_auto_t *fields = json_array();
    json_each_member (field, bits, kinds)
        json_array_append_new(fields, json_string(field));
    json_array_extend(fields, json_get(query, "named"));
    json_each (name, fields) {
        const char *field = json_string_value(name), *declared = find_declared(query, plan, field);
        const char *type = declared ?: kinds ? field_type_of((int)json_int(kinds, field)) : NULL;
        g_autofree char *literal = sql_quote_literal(field);
        bool is_json = !type || strcmp(type, "jsonb") == 0, is_text = g_strcmp0(type, "text") == 0;
        g_autofree char *value = sql_template(is_json   ? "nullif(record->{{field}}, 'null')"
                                              : is_text ? "(record->>{{field}})"
                                                        : "nullif(record->>{{field}}, '')",
                                              "field", literal);
        g_autofree char *sql = is_json || is_text ? g_strdup(value) : select_cast(value, type);
        json_object_set_new(columns, field, json_pack("{ss ss*}", "sql", sql, "type", type));
    }
    return columns;
}

static bool copy_chunk(const Local *local, GError **error)
{
    RowFormat format = plan_stream(local->walk.plan)->format;
    g_autoptr(GString) whole = g_string_new(NULL);
    if (format == ROWS_COPY_BINARY)
        copy_line_append_binary_header(whole);
    g_string_append_len(whole, local->rows->str, (gssize)local->rows->len);
    return db_exec(local->db,
                   format == ROWS_COPY_BINARY ? "COPY chunk FROM STDIN (FORMAT binary)" : "COPY chunk FROM STDIN", NULL,
                   error) &&
           db_copy_write(local->db, whole->str, whole->len, error) && db_copy_finish(local->db, error) &&
           (!local->walk.plan->traits.batches_overlap ||
            db_exec(local->db, SQL_DROP_OVERLAP, DB_ARGS(local->walk.chain), error));
}

static bool keep_chunk(Local *local, GError **error)
{
    g_autofree char *filter = select_filter(&local->selection);
    g_autofree char *sql = g_strconcat("INSERT INTO kept SELECT * FROM chunk WHERE ", filter, NULL);
    g_autoptr(PGresult) result = db_query(local->db, sql, NULL, error);
    local->passed += g_ascii_strtoll(PQcmdTuples(result), NULL, 10);
    return result != NULL;
}

/* Fails, to stop the read, also once the limit has been reached. */
static bool flush(Local *local, GError **error)
{
    const json_t *query = local->selection.query;
    if (local->rows->len && !(copy_chunk(local, error) &&
                              (local->keeps ? keep_chunk(local, error)
                                            : select_send_rows(local->db, &local->selection, local->reply, error)) &&
                              db_script(local->db, "TRUNCATE chunk", error) && reply_flush(local->reply, error)))
        return false;
    g_string_truncate(local->rows, 0);
    local->flushed_ms = clock_now_ms();
    local->is_satisfied = json_get(query, "limit") && !json_get(query, "order") && !json_get(query, "measures") &&
                          MAX(local->passed, reply_count(local->reply)) >= json_int(query, "limit");
    return !local->is_satisfied || fail(error, ERROR_STOPPED, "the query has all the rows that it needs");
}

static void note_kinds(const Local *local, const Row *row)
{
    for (unsigned i = 0; i < row->cells->len; i++) {
        const Cell *cell = &g_array_index(row->cells, Cell, i);
        int *known = &g_array_index(g_array_set_size(local->by_number, MAX(local->by_number->len, cell->number + 1)),
                                    int, cell->number);
        if (!*known || cell->kind & ~*known)
            json_object_set_new(local->kinds, cell->name,
                                json_integer(json_int(local->kinds, cell->name) | cell->kind));
        *known |= (int)cell->kind;
    }
}

static bool take(void *context, const Row *row, GError **error)
{
    Local *local = context;
    const SerialRead *walk = &local->walk;
    if (row->fault)
        return fail(error, ERROR_DATA, "%s", row->fault);
    if (plan_stream(walk->plan)->format == ROWS_JSON) {
        g_autoptr(GString) spelled = row->data ? NULL : copy_line_spell_record(row);
        for (const char *end = "\t\n"; *end; end++) /* once to keep as it is, and once to look into */
            g_string_append_c(
                copy_line_append(local->rows, row->data ?: spelled->str, row->data ? row->size : spelled->len), *end);
        note_kinds(local, row);
    } else {
        bool is_binary = plan_stream(walk->plan)->format == ROWS_COPY_BINARY;
        g_string_append_len(local->rows, (char *)&(int16_t){GINT16_TO_BE(plan_stream(walk->plan)->columns->len)},
                            is_binary ? sizeof(int16_t) : 0);
        g_string_append(g_string_append_len(local->rows, row->data, (gssize)row->size), is_binary ? "" : "\n");
    }
    bool is_due = ++local->read == json_int(local->selection.query, "limit") || local->rows->len > CHUNK_BYTES ||
                  clock_now_ms() - local->flushed_ms > CHUNK_MS;
    return !is_due || flush(local, error);
}

bool local_check_whole(const Accumulator *accumulator, GError **error)
{
    if (!accumulator->has_more && !accumulator->is_partial)
        return true;

    const char *reason = json_string_value(json_array_get(accumulator->notices, 0));
    return fail(error, ERROR_TRANSIENT, "the source could not be read whole. %s",
                reason ?: "It takes more than one run");
}

static bool end_batch(void *context, const Accumulator *accumulator, GError **error)
{
    Local *local = context;
    g_array_set_size(local->by_number, 0);
    if (accumulator->discards_rows)
        return fail(error, ERROR_TRANSIENT,
                    "the listing changed, or was cut short, while it was read. Ask again, or for less");
    if (!flush(local, error))
        return false;
    return local_check_whole(accumulator, error);
}

static bool create_tables(Db *db, const Plan *plan, const json_t *columns, GError **error)
{
    g_autoptr(GString) list = g_string_new(plan_stream(plan)->format == ROWS_JSON ? "text text, record jsonb" : NULL);
    json_each_member (field, column, plan_stream(plan)->format == ROWS_JSON ? NULL : columns) {
        g_autofree char *name = sql_quote_ident(field);
        sql_append(list, ", ", "%s %s", name, json_text(column, "stored"));
    }
    g_autofree char *sql = sql_template(SQL_CREATE_TABLES, "columns", list->str);
    return db_script(db, sql, error);
}

static bool read_all(Local *local, GError **error)
{
    g_autoptr(GError) problem = NULL;
    serial_read_plan(&local->walk, &problem);
    if (problem && !local->is_satisfied) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    /* A slip of the pen would otherwise pass for a field that is null. */
    json_each (field, plan_stream(local->walk.plan)->format == ROWS_JSON && local->read && !local->is_satisfied
                          ? json_get(local->selection.query, "named")
                          : NULL)
        if (!json_get(local->kinds, json_string_value(field)) &&
            !find_declared(local->selection.query, local->walk.plan, json_string_value(field)))
            return fail(error, ERROR_CONFIG, "no row has a field \"%s\". If that is right, give it a type in columns",
                        json_string_value(field));
    return true;
}

static bool are_all_typed(const json_t *query, const json_t *columns)
{
    bool are_typed = json_get(query, "select") != NULL;
    json_each (part, json_get(query, "select"))
        are_typed &= json_get(json_get(columns, json_text(part, "field")), "type") != NULL;
    return are_typed;
}

bool local_answer(ConnectorContext *source, const Plan *plan, const char *url, bool is_typed, Reply *reply,
                  GError **error)
{
    const json_t *query = source->query;
    bool is_json = plan_stream(plan)->format == ROWS_JSON;
    g_autoptr(Session) db = local_check_whole(plan->accumulator, error)
                                ? session_acquire(url, (DbUse){"tidemark query", .writes = true}, error)
                                : NULL;
    json_auto_t *typed = stream_encode_columns(plan_stream(plan));
    json_auto_t *columns = is_json ? describe_records(query, plan, NULL) : select_describe_typed(query, typed);
    json_auto_t *kinds = json_object();
    g_autoptr(GString) rows = g_string_new(NULL);
    g_autoptr(GArray) by_number = g_array_new(false, true, sizeof(int));
    bool has_types = !is_json || are_all_typed(query, columns);
    Local local = {{source, plan, take, end_batch},
                   db,
                   reply,
                   {query, columns, "chunk", true, is_json ? "text" : NULL},
                   rows,
                   kinds,
                   by_number,
                   .keeps = json_get(query, "order") || json_get(query, "measures") || (is_typed && !has_types),
                   .flushed_ms = clock_now_ms()};
    local.walk.context = &local;
    if (!db || !select_check(db, &local.selection, error) || !create_tables(db, plan, columns, error) ||
        (has_types && !local.keeps && !select_send_columns(db, &local.selection, reply, error)) ||
        !read_all(&local, error))
        return false;
    json_auto_t *inferred = is_json ? describe_records(query, plan, kinds) : json_incref(columns);
    Selection kept = {query, inferred, "kept"};
    return !local.keeps || (select_send_columns(db, &kept, reply, error) && select_send_rows(db, &kept, reply, error));
}
