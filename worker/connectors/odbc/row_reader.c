#include "worker/connectors/odbc/row_reader.h"

#include "common/base/watermark.h"
#include "common/db/sql.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/odbc/value.h"
#include "worker/format/copy/copy_line.h"
#include "worker/format/utf8.h"

/* How COPY's text format spells NULL, and what it has before the hex of a bytea. */
static const char COPY_NULL[] = "\\N";
static const char COPY_BYTEA_PREFIX[] = "\\\\x";

/* One column, with its value in the current row. */
typedef struct {
    const char *name;
    OdbcType type;
    NarrowType narrow;
    bool must_fit;

    GString *value;
    bool is_null;
    bool fits; /* the value is valid for `type`; meaningless for a NULL */
} Field;

/* Its buffers are used again for each row. */
struct OdbcRowReader {
    Odbc *odbc;
    Batch *batch;
    RowReaderPurpose purpose;
    GPtrArray *fields; /* of Field */
    GString *select_list;
    GPtrArray *watermark_fields; /* for each watermark, one of `fields`, or NULL if it must not move */

    /* The current row. */
    GString *line;
    json_t *misfits;
    GPtrArray *watermarks; /* for each watermark, its text or NULL */
};

SelectedColumn *selected_column_new(const char *name, OdbcType type, NarrowType narrow, const char *sql)
{
    SelectedColumn *column = g_new(SelectedColumn, 1);
    *column = (SelectedColumn){.name = g_strdup(name), .type = type, .narrow = narrow, .sql = g_strdup(sql)};
    return column;
}

void selected_column_free(void *column)
{
    SelectedColumn *freed = column;
    g_free(freed->name);
    g_free(freed->sql);
    g_free(freed);
}

static void field_free(void *element)
{
    Field *field = element;
    g_string_free(field->value, true);
    g_free(field);
}

OdbcRowReader *odbc_row_reader_new(Odbc *odbc, Batch *batch, RowReaderPurpose purpose)
{
    OdbcRowReader *reader = g_new(OdbcRowReader, 1);
    *reader = (OdbcRowReader){
        .odbc = odbc,
        .batch = batch,
        .purpose = purpose,
        .fields = g_ptr_array_new_with_free_func(field_free),
        .select_list = g_string_new(NULL),
        .watermark_fields = g_ptr_array_new(),
        .line = g_string_new(NULL),
        .misfits = json_object(),
        .watermarks = g_ptr_array_new(),
    };
    return reader;
}

void odbc_row_reader_free(OdbcRowReader *reader)
{
    g_ptr_array_unref(reader->fields);
    g_string_free(reader->select_list, true);
    g_ptr_array_unref(reader->watermark_fields);
    g_string_free(reader->line, true);
    json_decref(reader->misfits);
    g_ptr_array_unref(reader->watermarks);
    g_free(reader);
}

void odbc_row_reader_add_column(OdbcRowReader *reader, const SelectedColumn *column, bool must_fit)
{
    Field *field = g_new(Field, 1);
    *field = (Field){
        .name = column->name,
        .type = column->type,
        .narrow = column->narrow,
        .must_fit = must_fit,
        .value = g_string_new(NULL),
    };
    g_ptr_array_add(reader->fields, field);

    sql_append(reader->select_list, ", ", "%s", column->sql);
}

/* Returns the reader's field of this name. NULL if there is none, or `name` is NULL. */
static Field *find_field(const OdbcRowReader *reader, const char *name)
{
    for (unsigned i = 0; i < reader->fields->len; i++) {
        Field *field = g_ptr_array_index(reader->fields, i);
        if (g_strcmp0(field->name, name) == 0)
            return field;
    }
    return NULL;
}

void odbc_row_reader_add_watermark(OdbcRowReader *reader, const char *name)
{
    g_ptr_array_add(reader->watermark_fields, find_field(reader, name));
    g_ptr_array_add(reader->watermarks, NULL);
}

const char *odbc_row_reader_select_list(const OdbcRowReader *reader)
{
    return reader->select_list->str;
}

/* Appends a field's value, which is not NULL, to `line` in COPY's text format. */
static void append_value(GString *line, const Field *field)
{
    if (field->type == ODBC_TYPE_BYTEA) {
        g_string_append(line, COPY_BYTEA_PREFIX);
        value_append_hex(line, field->value);
    } else {
        copy_line_append(line, field->value->str, field->value->len);
    }
}

/* Returns a new JSON value for Row.misfits: the value's text or, if it is no valid text, its bytes in hex. */
static json_t *describe_misfit(const GString *value, ValueFit fit)
{
    if (fit != VALUE_BAD_CHARACTERS)
        return json_string(value->str);

    g_autoptr(GString) hex = g_string_new(NULL);
    value_append_hex(hex, value);
    return json_pack("{ss}", MISFIT_BYTES, hex->str);
}

/* Deals with a value that does not fit, in a read that has no dead letters, as a live query has none. A value that is
 * merely doubtful is appended to `line`, for PostgreSQL to take or refuse. Any other fails with ERROR_DATA. */
static bool append_doubtful_or_fail(GString *line, const Field *field, ValueFit fit, GError **error)
{
    if (fit == VALUE_BAD_CHARACTERS)
        return fail(error, ERROR_DATA,
                    "column \"%s\" has a NUL character or bytes that are not UTF-8. Set bad_characters: replace",
                    field->name);
    if (fit == VALUE_EXCEEDS)
        return fail(error, ERROR_DATA,
                    "column \"%s\" is a %s, which cannot hold \"%.60s\". Cast it to text, in a query", field->name,
                    odbc_type_name(field->type), field->value->str);

    append_value(line, field);
    return true;
}

/* Returns how well a field's value fits its type, after replacing its bad characters if the collection asks for
 * that. */
static ValueFit check_and_repair(const OdbcRowReader *reader, Field *field)
{
    Batch *batch = reader->batch;
    ValueFit fit = value_check(field->value, field->type);
    if (fit != VALUE_BAD_CHARACTERS || !batch->repairs)
        return fit;

    /* A listed key is repaired so that it equals the one in the target. The user has been told of that one already. */
    int64_t repair_count = utf8_repair(field->value);
    if (reader->purpose == ROW_READER_READ)
        batch->accumulator->repairs += repair_count;

    return value_check(field->value, field->type);
}

/* Appends a field's current value to the reader's line. A misfit is appended as NULL, and added to its misfits. */
static bool append_field(OdbcRowReader *reader, Field *field, GError **error)
{
    if (field->is_null) {
        g_string_append(reader->line, COPY_NULL);
        return true;
    }

    value_restore(field->value, field->type, odbc_dialect(reader->odbc));
    ValueFit fit = check_and_repair(reader, field);
    field->fits = fit == VALUE_FITS;
    if (field->fits) {
        /* COPY would round such a value, or cut its trailing spaces, with no error. */
        if (!narrow_type_holds(field->narrow, field->value))
            return fail(error, ERROR_STALE_PLAN, "column \"%s\" has been widened since the read was planned",
                        field->name);
        append_value(reader->line, field);
        return true;
    }

    const Batch *batch = reader->batch;
    if (field->must_fit)
        return fail(error, ERROR_EXPIRED, "a row's key does not fit the type of \"%s\"", field->name);
    if (!batch->takes_misfits)
        return append_doubtful_or_fail(reader->line, field, fit, error);

    json_object_set_new(reader->misfits, field->name, describe_misfit(field->value, fit));
    g_string_append(reader->line, COPY_NULL);
    return true;
}

/* Sets the reader's line and misfits from the row that the session has fetched. */
static bool build_line(OdbcRowReader *reader, GError **error)
{
    g_string_truncate(reader->line, 0);
    if (json_object_size(reader->misfits) > 0)
        json_object_clear(reader->misfits);

    for (unsigned i = 0; i < reader->fields->len; i++) {
        Field *field = g_ptr_array_index(reader->fields, i);
        bool as_bytes = field->type == ODBC_TYPE_BYTEA;
        if (!odbc_get(reader->odbc, i, as_bytes, field->value, &field->is_null, error))
            return false;

        if (i > 0)
            g_string_append_c(reader->line, '\t');
        if (!append_field(reader, field, error))
            return false;
    }
    return true;
}

/* Whether a field's current value may move the checkpoint, which it may only if it is a number or a time. */
static bool is_usable_watermark(const Field *field)
{
    if (field->is_null)
        return false;

    /* A number that does not fit its type, such as 1.5 among SQLite's integers, can still be compared. */
    if (field->type != ODBC_TYPE_TEXT) {
        if (field->fits || watermark_kind(field->value->str) == WATERMARK_NUMBER)
            return true;
    }

    /* A time can be compared even if its column is of text, or it has more than its type holds, such as an offset. */
    ValueFit as_time = value_check(field->value, ODBC_TYPE_TIMESTAMP);
    return as_time == VALUE_FITS || as_time == VALUE_EXCEEDS;
}

/* Sets the reader's watermarks from the current values of its fields. */
static void pick_watermarks(OdbcRowReader *reader)
{
    for (unsigned i = 0; i < reader->watermark_fields->len; i++) {
        const Field *field = g_ptr_array_index(reader->watermark_fields, i);
        if (field && is_usable_watermark(field))
            reader->watermarks->pdata[i] = field->value->str;
        else
            reader->watermarks->pdata[i] = NULL;
    }
}

bool odbc_row_reader_emit(void *context, GError **error)
{
    OdbcRowReader *reader = context;
    if (!build_line(reader, error))
        return false;

    Row row = {.data = reader->line->str, .size = reader->line->len};
    if (json_object_size(reader->misfits) > 0)
        row.misfits = reader->misfits;

    Batch *batch = reader->batch;
    if (reader->purpose == ROW_READER_UNREAD)
        return batch->unread.emit(&batch->unread, &row, error);

    pick_watermarks(reader);
    row.watermarks = (const char *const *)reader->watermarks->pdata;
    return batch->emit(batch, &row, error);
}
