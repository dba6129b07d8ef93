#include "worker/connectors/postgres/write.h"

#include "common/db/db_error.h"
#include "common/db/sql.h"
#include "worker/connectors/postgres/write.sql.h"
#include "worker/connectors/postgres/write_table.h"
#include "worker/format/json/record_outline.h"

#include <string.h>

/* The limits of one Block. The server keeps a plan for each shape, and finds a page by counting rows from the first. */
enum { MAX_BLOCK_ROWS = 2000, MAX_BLOCK_SHAPES = 64 };

/* One call of postgres_write(). */
typedef struct {
    Db *db;
    const WrittenTable *table;
    bool removes;
} Writer;

/* The rows that one run of SQL_APPLY_PAGES applies. */
typedef struct {
    GPtrArray *rows;   /* of OutgoingRow, borrowed */
    GString *records;  /* their records, one to a line */
    GPtrArray *shapes; /* of GString: each different RecordOutline.names, at the index that is the shape's number */
    GString *branches; /* the SQL_PAGE_BRANCH of each shape */
    GString *runs;     /* "{shape,last row}," for each run of rows with one shape that has ended */
    unsigned last_shape;
} Block;

static void free_shape(void *shape)
{
    g_string_free(shape, true);
}

static Block block_make(void)
{
    return (Block){
        .rows = g_ptr_array_new(),
        .records = g_string_new(NULL),
        .shapes = g_ptr_array_new_with_free_func(free_shape),
        .branches = g_string_new(NULL),
        .runs = g_string_new(NULL),
    };
}

static void block_clear(Block *block)
{
    g_ptr_array_unref(block->rows);
    g_string_free(block->records, true);
    g_ptr_array_unref(block->shapes);
    g_string_free(block->branches, true);
    g_string_free(block->runs, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Block, block_clear)

/* Returns a new array of the fields in `names`, which is a RecordOutline.names. Fails with ERROR_DATA if the table has
 * no column for one of them, or if a row that is to be removed lacks a part of the key. */
static Names *list_fields(const Writer *writer, const GString *names, GError **error)
{
    json_auto_t *fields = json_array();
    for (const char *name = names->str; name < names->str + names->len; name += strlen(name) + 1) {
        if (!json_has_text(writer->table->columns, name)) {
            error_set(error, ERROR_DATA, "the table has no column \"%s\"", name);
            return NULL;
        }
        json_array_append_new(fields, json_string(name));
    }

    json_each (column, writer->table->key) {
        const char *name = json_string_value(column);
        if (writer->removes && !json_has_text(fields, name)) {
            error_set(error, ERROR_DATA, "it has no value for its key, %s", name);
            return NULL;
        }
    }
    return g_steal_pointer(&fields);
}

/* Sets `*shape` to the number of the shape `names`, which is added to the block if it is new there. Fails as
 * list_fields() does. */
static bool find_shape(const Writer *writer, Block *block, const GString *names, unsigned *shape, GError **error)
{
    if (g_ptr_array_find_with_equal_func(block->shapes, names, (GEqualFunc)g_string_equal, shape))
        return true;

    json_auto_t *fields = list_fields(writer, names, error);
    if (!fields)
        return false;

    *shape = block->shapes->len;
    g_ptr_array_add(block->shapes, g_string_new_len(names->str, (gssize)names->len));
    g_autofree char *branch = written_table_build_branch(writer->table, *shape, fields, writer->removes);
    g_string_append_printf(block->branches, "%s\n", branch);
    return true;
}

/* Adds a row to the block, or refuses it if its fields do not fit the table. `outline` is only a buffer. */
static void add_row(const Writer *writer, Block *block, RecordOutline *outline, OutgoingRow *row)
{
    if (!record_outline_parse(outline, row->record)) {
        row->refusal = g_strdup("it is no JSON object with fields");
        return;
    }

    g_autoptr(GError) problem = NULL;
    unsigned shape = 0;
    if (!find_shape(writer, block, outline->names, &shape, &problem)) {
        row->refusal = g_strdup(problem->message);
        return;
    }

    if (block->rows->len > 0) {
        g_string_append_c(block->records, '\n');
        if (shape != block->last_shape)
            g_string_append_printf(block->runs, "{%u,%u},", block->last_shape, block->rows->len);
    }
    block->last_shape = shape;
    g_ptr_array_add(block->rows, row);

    /* In JSON text, a line break can only be white space, so a blank can take its place. */
    size_t start = block->records->len;
    g_string_append(block->records, row->record);
    if (strchr(row->record, '\n'))
        g_strdelimit(block->records->str + start, "\n", ' ');
}

/* Returns the newly allocated reason for one of the refusals that SQL_APPLY_PAGES leaves. */
static char *describe_refusal(const json_t *refusal)
{
    if (!json_get(refusal, "sqlstate"))
        return g_strdup("a column cannot hold its value exactly");
    return db_error_describe_caught(json_text(refusal, "sqlstate"), json_text(refusal, "message"),
                                    json_text(refusal, "detail"), json_text(refusal, "hint"));
}

/* Applies the rows that send_block() has sent, and sets the `refusal` of those that the table does not take. */
static bool apply_block(const Writer *writer, const Block *block, GError **error)
{
    g_autofree char *body = sql_template(SQL_APPLY_PAGES, "branches", block->branches->str);
    g_autofree char *quoted_body = sql_quote_literal(body);
    g_autofree char *script = g_strconcat("RELEASE block; DO ", quoted_body, NULL);
    if (!db_script(writer->db, script, error))
        return false;

    json_auto_t *refusals = db_get_json(writer->db, SQL_GET_PAGE_REFUSALS, NULL, error);
    if (!refusals)
        return false;

    json_each (refusal, refusals) {
        OutgoingRow *row = block->rows->pdata[json_int(refusal, "row") - 1];
        row->refusal = describe_refusal(refusal);
    }
    return true;
}

/* Sets the savepoint `block`, and sends the block's rows. Fails with ERROR_DATA if one of them has a character that the
 * database's encoding lacks. */
static bool send_block(const Writer *writer, const Block *block, GError **error)
{
    if (!db_script(writer->db, "SAVEPOINT block", error))
        return false;

    g_autofree char *runs = g_strdup_printf("{%s{%u,%u}}", block->runs->str, block->last_shape, block->rows->len);
    return db_exec(writer->db, SQL_SET_PAGE_INPUT, DB_ARGS(block->records->str, runs), error);
}

/* Adds rows from the first of `count` on until the block is full, and returns how many it has added or refused. */
static size_t fill_block(const Writer *writer, Block *block, OutgoingRow *rows, size_t count)
{
    g_auto(RecordOutline) outline = record_outline_make();
    size_t taken = 0;
    for (; taken < count && block->rows->len < MAX_BLOCK_ROWS && block->shapes->len < MAX_BLOCK_SHAPES; taken++)
        if (!rows[taken].refusal)
            add_row(writer, block, &outline, &rows[taken]);
    return taken;
}

/* Applies or refuses each of `count` rows. */
static bool apply_rows(const Writer *writer, OutgoingRow *rows, size_t count, GError **error)
{
    size_t limit = count;
    while (count > 0) {
        g_auto(Block) block = block_make();
        size_t taken = fill_block(writer, &block, rows, MIN(count, limit));

        g_autoptr(GError) problem = NULL;
        if (block.rows->len > 0 && send_block(writer, &block, &problem) && !apply_block(writer, &block, error))
            return false;

        if (problem && !error_is(problem, ERROR_DATA)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }

        /* A row that cannot even be sent is found by halving the block. */
        if (problem) {
            if (!db_script(writer->db, "ROLLBACK TO block; RELEASE block", error))
                return false;
            limit = taken / 2;
            if (taken > 1)
                continue;
            rows->refusal = g_strdup(problem->message);
        }

        rows += taken;
        count -= taken;
        limit = 2 * taken;
    }
    return true;
}

/* Opens a session that may write. The caller releases it. */
static Session *connect_to_write(const ConnectorContext *source, GError **error)
{
    return fence_connect(&source->fence, "load", json_text(source->connection, "url"), error);
}

/* What the calls of postgres_write() in one task share, as ConnectorContext.state. */
typedef struct {
    WrittenTable *table;
    Session *db;
} WriteState;

static void write_state_free(void *data)
{
    WriteState *state = data;
    written_table_free(state->table);
    session_release(state->db);
    g_free(state);
}

/* Looks up the table and connects, and keeps both in `source` for the rest of the task. */
static bool begin_writing(ConnectorContext *source, const WriteRequest *request, GError **error)
{
    g_autoptr(WrittenTable) table = written_table_find(source, request->write_settings, error);
    if (!table)
        return false;

    if (request->key)
        json_replace(&table->key, json_deep_copy(request->key));
    if (request->removes && json_array_size(table->key) == 0)
        return fail_setting(error, "key", "is needed, to remove a row");

    g_autoptr(Session) db = connect_to_write(source, error);
    if (!db)
        return false;
    if (!written_table_describe(table, db, request->removes, error))
        return false;

    WriteState *state = g_new(WriteState, 1);
    *state = (WriteState){.table = g_steal_pointer(&table), .db = g_steal_pointer(&db)};
    source->state = state;
    source->free_state = write_state_free;
    return true;
}

bool postgres_write(ConnectorContext *source, WriteRequest *request, GError **error)
{
    if (!source->state && !begin_writing(source, request, error))
        return false;
    const WriteState *state = source->state;

    /* A deferred constraint would fail the commit, and with it every row, in place of the row that is at fault. */
    if (!db_script(state->db, "BEGIN; SET CONSTRAINTS ALL IMMEDIATE", error))
        return false;

    /* Pages are then planned once. The setting would reach the statements of users' triggers too. */
    if (!state->table->sees_order && !db_script(state->db, "SET LOCAL plan_cache_mode = force_generic_plan", error))
        return false;

    Writer writer = {.db = state->db, .table = state->table, .removes = request->removes};
    if (!apply_rows(&writer, request->rows, request->count, error))
        return false;
    return db_commit(state->db, error);
}

bool postgres_remove_all(ConnectorContext *source, const json_t *write_settings, GError **error)
{
    g_autoptr(WrittenTable) table = written_table_find(source, write_settings, error);
    if (!table)
        return false;

    g_autoptr(Session) db = connect_to_write(source, error);
    if (!db)
        return false;

    g_autofree char *sql = g_strconcat("DELETE FROM ", table->name, NULL);
    return db_exec(db, sql, NULL, error);
}
