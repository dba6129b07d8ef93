#include "worker/load/staging/layout.h"

#include "common/db/sql.h"
#include "worker/format/copy/copy_line.h"
#include "worker/format/inferred_type.h"
#include "worker/format/text_value.h"
#include "worker/load/staging/layout.sql.h"
#include "worker/load/staging/parsed_times.h"
#include "worker/load/staging/staging.h"

/* A sample with more fields than this gets no typed columns. They could make a staged row too wide for a page, even
 * though the user's table takes only a few of them. */
enum { MAX_TYPED_FIELDS = 400 };

/* Typed columns are numbered from 1. These two stand in place of such a number. */
enum { COLUMN_NOT_LOOKED_UP = 0, COLUMN_NONE = -1 };

static const char COPY_NULL[] = "\\N";

struct Layout {
    char *column_list;   /* see layout_columns() */
    size_t width;        /* the number of typed columns */
    int *accepted_kinds; /* for each typed column, the JsonKind bits of the values that it can hold */
    int *parsed_kinds;   /* for each, the kind of time that the next column has of its values; or KIND_NULL */
    const char **values; /* for each typed column, the text of its value in the row that is being written, or NULL */

    json_t *column_by_name; /* {field: the number of its typed column} */
    GArray *column_by_cell; /* of int: the same numbers by Cell.number, which saves a lookup by name for each value */
};

/* Returns a cell's kind. With `tells_times`, that of a string is KIND_DATE or KIND_INSTANT if it spells one. */
static JsonKind classify_cell(const Row *row, const Cell *cell, bool tells_times)
{
    if (tells_times && cell->kind == KIND_STRING)
        return text_value_rfc3339_kind(row->texts->str + cell->start);
    return cell->kind;
}

/* Returns a new {field: JsonKind bits} for the rows of a sample, which may be NULL. */
static json_t *gather_sample_kinds(const GArray *sample, bool tells_times)
{
    json_t *kinds_by_field = json_object();
    if (!sample)
        return kinds_by_field;

    for (unsigned row_index = 0; row_index < sample->len; row_index++) {
        const Row *row = &g_array_index(sample, Row, row_index);
        for (unsigned i = 0; i < row->cells->len; i++) {
            const Cell *cell = &g_array_index(row->cells, Cell, i);
            JsonKind kind = classify_cell(row, cell, tells_times);
            json_t *kinds = json_get(kinds_by_field, cell->name);
            if (kinds)
                json_integer_set(kinds, json_integer_value(kinds) | kind);
            else
                json_object_set_new(kinds_by_field, cell->name, json_integer(kind));
        }
    }
    return kinds_by_field;
}

/* Returns the clauses of an ALTER TABLE that add a typed column for each field of a sample, and then STAGING_RECORD. */
static char *list_add_clauses(const GArray *sample)
{
    json_auto_t *kinds_by_field = gather_sample_kinds(sample, false);
    json_auto_t *time_kinds_by_field = gather_sample_kinds(sample, true);
    if (json_object_size(kinds_by_field) > MAX_TYPED_FIELDS)
        json_object_clear(kinds_by_field);

    GString *clauses = g_string_new(NULL);
    json_each_member (field, kinds, kinds_by_field) {
        if (!sql_is_column_name(field))
            continue;
        g_autofree char *name = sql_quote_ident(field);
        g_string_append_printf(clauses, "ADD %s %s, ", name, field_type_of((int)json_integer_value(kinds)));

        int time_kinds = (int)json_int(time_kinds_by_field, field);
        if (json_integer_value(kinds) == KIND_STRING && (time_kinds == KIND_DATE || time_kinds == KIND_INSTANT)) {
            g_autofree char *parsed_name = parsed_time_column_name(field);
            g_string_append_printf(clauses, "ADD %s %s, ", parsed_name, field_type_of(time_kinds));
        }
    }
    g_string_append(clauses, "ADD " STAGING_RECORD " jsonb");
    return g_string_free(clauses, false);
}

/* Adds the columns for a sample to staging, unless another batch has added its own in the meantime. */
static bool create_columns(const Staging *staging, const GArray *sample, GError **error)
{
    g_autofree char *table_literal = sql_quote_literal(staging->table);
    g_autofree char *add_clauses = list_add_clauses(sample);
    g_autofree char *body = sql_template(SQL_CREATE_LAYOUT, "table_literal", table_literal, "staging", staging->table,
                                         "add_clauses", add_clauses);

    g_autofree char *body_literal = sql_quote_literal(body);
    return target_exec(staging->session, NULL, error, "DO {{body}}", "body", body_literal);
}

/* Returns a new {column: type} of staging's typed columns and STAGING_RECORD, after creating them if need be. */
static json_t *get_or_create_columns(const Staging *staging, const GArray *sample, GError **error)
{
    Db *db = staging->session->db;
    json_auto_t *types = db_get_json(db, SQL_DESCRIBE_LAYOUT, DB_ARGS(staging->table), error);
    if (!types)
        return NULL;
    if (!json_is_null(types))
        return g_steal_pointer(&types);

    if (!create_columns(staging, sample, error))
        return NULL;
    return db_get_json(db, SQL_DESCRIBE_LAYOUT, DB_ARGS(staging->table), error);
}

/* Returns the JsonKind bits of the values that a typed column can hold. */
static int find_accepted_kinds(const char *type)
{
    /* KIND_SPELLED only says how a value came, so it never keeps one out of a column. */
    int accepted = KIND_SPELLED;
    for (int kind = KIND_BOOLEAN; kind <= KIND_LAST; kind <<= 1)
        if (strcmp(field_type_of(kind), type) == 0)
            accepted |= kind;

    if (accepted & KIND_DECIMAL)
        accepted |= KIND_INTEGER;
    return accepted;
}

Layout *layout_get_or_create(const Staging *staging, const GArray *sample, GError **error)
{
    json_auto_t *types = get_or_create_columns(staging, sample, error);
    if (!types)
        return NULL;

    /* The last column is STAGING_RECORD. Counting it for the arrays keeps them from being empty, and so NULL. */
    size_t column_count = json_object_size(types);
    Layout *layout = g_new(Layout, 1);
    *layout = (Layout){
        .width = column_count - 1,
        .accepted_kinds = g_new0(int, column_count),
        .parsed_kinds = g_new0(int, column_count),
        .values = g_new0(const char *, column_count),
        .column_by_name = json_object(),
        .column_by_cell = g_array_new(false, true, sizeof(int)),
    };

    json_auto_t *names = json_array();
    json_each_member (name, type, types) {
        size_t index = json_array_size(names);
        json_array_append_new(names, json_string(name));
        if (g_str_has_prefix(name, PARSED_TIME_PREFIX)) {
            layout->parsed_kinds[index - 1] = find_accepted_kinds(json_string_value(type)) & ~KIND_SPELLED;
        } else if (index < layout->width) {
            layout->accepted_kinds[index] = find_accepted_kinds(json_string_value(type));
            json_object_set_new(layout->column_by_name, name, json_integer((json_int_t)index + 1));
        }
    }
    layout->column_list = sql_quote_idents(names);
    return layout;
}

void layout_free(Layout *layout)
{
    g_free(layout->column_list);
    g_free(layout->accepted_kinds);
    g_free(layout->parsed_kinds);
    g_free((void *)layout->values);
    json_decref(layout->column_by_name);
    g_array_unref(layout->column_by_cell);
    g_free(layout);
}

const char *layout_columns(const Layout *layout)
{
    return layout->column_list;
}

/* Returns the number of the typed column for a cell's field, from 1, or COLUMN_NONE. */
static int find_column(Layout *layout, const Cell *cell)
{
    /* The array grows with zeros, which are COLUMN_NOT_LOOKED_UP. */
    if (cell->number >= layout->column_by_cell->len)
        g_array_set_size(layout->column_by_cell, cell->number + 1);

    int *column = &g_array_index(layout->column_by_cell, int, cell->number);
    if (*column == COLUMN_NOT_LOOKED_UP) {
        const json_t *number = json_get(layout->column_by_name, cell->name);
        *column = number ? (int)json_integer_value(number) : COLUMN_NONE;
    }
    return *column;
}

static bool column_accepts(int accepted_kinds, JsonKind kind)
{
    if (!(kind & ~accepted_kinds))
        return true;

    /* A text column holds any value that came as text, such as the CSV cell 12. */
    return (kind & KIND_SPELLED) && (accepted_kinds & KIND_STRING);
}

/* Gives the value of a cell to the column after its own too, if that has parsed times and this is one. */
static void fill_parsed_time(Layout *layout, const Cell *cell, int column, Names *misfit_fields)
{
    const char *value = layout->values[column - 1];
    int wanted_kind = layout->parsed_kinds[column - 1];
    if (wanted_kind == KIND_NULL || !value)
        return;

    if ((int)text_value_rfc3339_kind(value) == wanted_kind)
        layout->values[column] = value;
    else
        json_add_text(misfit_fields, cell->name);
}

/* Sorts a row's cells into Layout.values. Returns false if the row does not fit the typed columns. */
static bool sort_into_columns(Layout *layout, const Row *row, Names *misfit_fields)
{
    /* What marks a ROW_DELETE is in its record alone. */
    if (row->operation != ROW_UPSERT || layout->width == 0)
        return false;

    memset((void *)layout->values, 0, layout->width * sizeof *layout->values);
    for (unsigned i = 0; i < row->cells->len; i++) {
        const Cell *cell = &g_array_index(row->cells, Cell, i);
        int column = find_column(layout, cell);
        if (column == COLUMN_NONE || !column_accepts(layout->accepted_kinds[column - 1], cell->kind))
            return false;
        layout->values[column - 1] = cell->kind == KIND_NULL ? NULL : row->texts->str + cell->start;
        fill_parsed_time(layout, cell, column, misfit_fields);
    }
    return true;
}

/* Lengthens `line` by enough for a row whose values have `text_size` bytes in all, and returns where the row begins.
 * Escaping at most doubles a text, and each field may need a null and a tab. */
static char *reserve_row(const Layout *layout, GString *line, size_t text_size)
{
    size_t start = line->len;
    g_string_set_size(line, start + 2 * text_size + (layout->width + 1) * sizeof COPY_NULL);
    return line->str + start;
}

/* Appends Layout.values, and a null for STAGING_RECORD. */
static void append_typed_row(const Layout *layout, const Row *row, GString *line)
{
    /* A time is written twice. */
    char *end = reserve_row(layout, line, 2 * row->texts->len);
    for (size_t i = 0; i < layout->width; i++) {
        const char *value = layout->values[i];
        if (value)
            end = copy_line_escape(end, value, strlen(value));
        else
            end = stpcpy(end, COPY_NULL);
        *end++ = '\t';
    }
    end = stpcpy(end, COPY_NULL);
    g_string_truncate(line, (size_t)(end - line->str));
}

/* Appends a null for each typed column, and the JSON text `record` for STAGING_RECORD. */
static void append_whole_record(const Layout *layout, const char *record, size_t size, GString *line)
{
    char *end = reserve_row(layout, line, size);
    for (size_t i = 0; i < layout->width; i++) {
        end = stpcpy(end, COPY_NULL);
        *end++ = '\t';
    }
    end = copy_line_escape(end, record, size);
    g_string_truncate(line, (size_t)(end - line->str));
}

bool layout_append_row(Layout *layout, const Row *row, GString *line, Names *misfit_fields)
{
    if (sort_into_columns(layout, row, misfit_fields)) {
        append_typed_row(layout, row, line);
        return true;
    }

    if (row->data) {
        append_whole_record(layout, row->data, row->size, line);
    } else {
        /* The row came as cells alone, as one from a CSV file does. */
        g_autoptr(GString) record = copy_line_cells_to_json(row);
        append_whole_record(layout, record->str, record->len, line);
    }
    return false;
}
