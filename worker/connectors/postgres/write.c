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

/* What a field's column leads one to expect of its values. */
typedef struct {
    bool is_required;
    bool begins_with_digit;
} Expectation;

/* A list of fields that some of a block's rows have. */
typedef struct {
    GString *names; /* as in RecordOutline */
    Names *fields;
    Names *checked;    /* the fields of which the server must find out whether their columns change them */
    GArray *unchecked; /* of unsigned: the indexes of the fields that could be changed, but have needed no check yet */
    Expectation *expectations; /* for each field */
} Shape;

/* The rows that one run of SQL_APPLY_PAGES applies. */
typedef struct {
    GPtrArray *rows;   /* of OutgoingRow, borrowed */
    GString *records;  /* their records, one to a line */
    GPtrArray *shapes; /* of Shape, each at the index that is its number */
    GString *runs;     /* "{shape,last row}," for each run of rows with one shape that has ended */
    unsigned last_shape;
    bool last_stands_alone; /* the last row is to be a run by itself */
} Block;

static void free_shape(void *data)
{
    Shape *shape = data;
    g_string_free(shape->names, true);
    json_decref(shape->fields);
    json_decref(shape->checked);
    g_array_unref(shape->unchecked);
    g_free(shape->expectations);
    g_free(shape);
}

static Block block_make(void)
{
    return (Block){
        .rows = g_ptr_array_new(),
        .records = g_string_new(NULL),
        .shapes = g_ptr_array_new_with_free_func(free_shape),
        .runs = g_string_new(NULL),
    };
}

static void block_clear(Block *block)
{
    g_ptr_array_unref(block->rows);
    g_string_free(block->records, true);
    g_ptr_array_unref(block->shapes);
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

/* Returns a new Shape for `names`. Fails as list_fields() does. */
static Shape *shape_new(const Writer *writer, const GString *names, GError **error)
{
    Names *fields = list_fields(writer, names, error);
    if (!fields)
        return NULL;

    Shape *shape = g_new(Shape, 1);
    *shape = (Shape){
        .names = g_string_new_len(names->str, (gssize)names->len),
        .fields = fields,
        .checked = json_array(),
        .unchecked = g_array_new(false, false, sizeof(unsigned)),
        .expectations = g_new(Expectation, json_array_size(fields)),
    };

    for (unsigned i = 0; i < json_array_size(fields); i++) {
        const char *name = json_string_value(json_array_get(fields, i));
        shape->expectations[i] = (Expectation){
            .is_required = !writer->removes && json_has_text(writer->table->required_columns, name),
            .begins_with_digit = json_has_text(writer->table->digit_columns, name),
        };

        /* A removal uses only the key. If that were rounded, it would remove another row. */
        bool is_used = !writer->removes || json_has_text(writer->table->key, name);
        if (is_used && json_has_text(writer->table->rounding_columns, name))
            g_array_append_val(shape->unchecked, i);
    }
    return shape;
}

static gboolean shape_has_names(const void *shape, const void *names)
{
    return g_string_equal(((const Shape *)shape)->names, names);
}

/* Sets `*number` to that of the shape with `names`, which is added to the block if it is new there. Fails as
 * list_fields() does. */
static bool find_shape(const Writer *writer, Block *block, const GString *names, unsigned *number, GError **error)
{
    if (g_ptr_array_find_with_equal_func(block->shapes, names, shape_has_names, number))
        return true;

    Shape *shape = shape_new(writer, names, error);
    if (!shape)
        return false;

    *number = block->shapes->len;
    g_ptr_array_add(block->shapes, shape);
    return true;
}

/* Has the server check each field whose value in the row `outline` might be changed by its column. */
static void note_doubtful_values(const Writer *writer, Shape *shape, const RecordOutline *outline)
{
    for (unsigned i = shape->unchecked->len; i > 0; i--) {
        unsigned index = g_array_index(shape->unchecked, unsigned, i - 1);
        json_t *field = json_array_get(shape->fields, index);
        const OutlineValue *value = &g_array_index(outline->values, OutlineValue, index);
        if (written_table_surely_keeps(writer->table, json_string_value(field), value))
            continue;

        json_array_append(shape->checked, field);
        g_array_remove_index(shape->unchecked, i - 1);
    }
}

/* Guesses whether the row `outline` will be refused. A wrong guess only costs time. */
static bool looks_bad(const Shape *shape, const RecordOutline *outline)
{
    for (unsigned i = 0; i < outline->values->len; i++) {
        const Expectation *expected = &shape->expectations[i];
        const char *text = g_array_index(outline->values, OutlineValue, i).start;
        if (text[0] == 'n') { /* null */
            if (expected->is_required)
                return true;
            continue;
        }

        char first = text[text[0] == '"'];
        if (expected->begins_with_digit && !g_ascii_isdigit(first) && first != '-')
            return true;
    }
    return false;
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

    note_doubtful_values(writer, block->shapes->pdata[shape], outline);
    bool stands_alone = looks_bad(block->shapes->pdata[shape], outline);

    if (block->rows->len > 0) {
        g_string_append_c(block->records, '\n');
        if (shape != block->last_shape || stands_alone || block->last_stands_alone)
            g_string_append_printf(block->runs, "{%u,%u},", block->last_shape, block->rows->len);
    }
    block->last_shape = shape;
    block->last_stands_alone = stands_alone;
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

/* Applies a block's rows, and sets the `refusal` of those that the table does not take. Fails with ERROR_DATA if the
 * server cannot even read one of them, as when the database's encoding lacks one of its characters. */
static bool apply_block(const Writer *writer, const Block *block, GError **error)
{
    g_autofree char *runs = g_strdup_printf("{%s{%u,%u}}", block->runs->str, block->last_shape, block->rows->len);
    if (!db_exec(writer->db, SQL_SET_PAGE_INPUT, DB_ARGS(block->records->str, runs), error))
        return false;

    g_autoptr(GString) branches = g_string_new(NULL);
    for (unsigned i = 0; i < block->shapes->len; i++) {
        const Shape *shape = block->shapes->pdata[i];
        g_autofree char *branch =
            written_table_build_branch(writer->table, i, shape->fields, shape->checked, writer->removes);
        sql_append(branches, "\n", "%s", branch);
    }

    g_autofree char *body = sql_template(SQL_APPLY_PAGES, "branches", branches->str);
    g_autofree char *quoted_body = sql_quote_literal(body);
    g_autofree char *script = g_strconcat("DO ", quoted_body, "; RELEASE block; SAVEPOINT block", NULL);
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

/* Applies or refuses each of `count` rows. The savepoint `block` must be set, and is moved on after each block. */
static bool apply_rows(const Writer *writer, OutgoingRow *rows, size_t count, GError **error)
{
    size_t limit = count;
    while (count > 0) {
        g_auto(Block) block = block_make();
        size_t taken = fill_block(writer, &block, rows, MIN(count, limit));

        g_autoptr(GError) problem = NULL;
        if (block.rows->len > 0)
            apply_block(writer, &block, &problem);
        if (problem && !error_is(problem, ERROR_DATA)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }

        /* A row that cannot even be read is found by halving the block. */
        if (problem) {
            if (!db_script(writer->db, "ROLLBACK TO block", error))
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

    /* A deferred constraint would fail the commit, and with it every row, in place of the row that is at fault. With
     * generic plans, a shape is planned only once. That setting would also reach the statements of users' triggers. */
    const char *plans = state->table->sees_order ? "" : "SET LOCAL plan_cache_mode = force_generic_plan;";
    g_autofree char *begin = g_strconcat("BEGIN; SET CONSTRAINTS ALL IMMEDIATE;", plans, "SAVEPOINT block", NULL);
    if (!db_script(state->db, begin, error))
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
