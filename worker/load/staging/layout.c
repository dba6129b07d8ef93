#include "worker/load/staging/layout.h"

#include "common/db/sql.h"
#include "worker/format/copy/copy_line.h"
#include "worker/load/staging/fields.h"
#include "worker/load/staging/layout.sql.h"
#include "worker/load/staging/staging.h"

/* More could make a row too wide for a page, though the table takes only a few of them. */
enum { MAX_TYPED_FIELDS = 400 };
enum { UNSEEN = 0, UNPLACED = -1 };

struct Layout {
    json_t *places; /* {name: its place, from 1} */
    char *columns;
    size_t width;
    int *accepted;       /* the kinds that each column holds */
    const char **values; /* of the row in hand */
    GArray *by_number;   /* the place of each of the batch's fields */
};

static char *list_additions(const GArray *sample)
{
    json_auto_t *kinds = json_object();
    for (unsigned r = 0; sample && r < sample->len; r++) {
        const GArray *cells = g_array_index(sample, Row, r).cells;
        for (unsigned c = 0; c < cells->len; c++) {
            const Cell *cell = &g_array_index(cells, Cell, c);
            if (!json_get(kinds, cell->name) || cell->kind & ~json_int(kinds, cell->name))
                json_object_set_new(kinds, cell->name, json_integer(json_int(kinds, cell->name) | cell->kind));
        }
    }
    GString *additions = g_string_new(NULL);
    json_each_member (field, bits, json_object_size(kinds) <= MAX_TYPED_FIELDS ? kinds : NULL) {
        g_autofree char *name = sql_quote_ident(field);
        if (sql_is_column_name(field))
            g_string_append_printf(additions, "ADD %s %s, ", name, field_type_of((int)json_integer_value(bits)));
    }
    return g_string_free(g_string_append(additions, "ADD " STAGING_RECORD " jsonb"), false);
}

static json_t *find_or_make(const Staging *staging, const GArray *sample, GError **error)
{
    json_t *types = db_get_json(staging->session->db, SQL_DESCRIBE_LAYOUT, DB_ARGS(staging->table), error);
    if (!json_is_null(types))
        return types;
    g_autofree char *name = sql_quote_literal(staging->table);
    g_autofree char *additions = list_additions(sample);
    g_autofree char *body =
        sql_template(SQL_SETTLE_LAYOUT, "name", name, "staging", staging->table, "additions", additions);
    g_autofree char *literal = sql_quote_literal(body);
    return target_exec(staging->session, NULL, error, "DO {{body}}", "body", literal)
               ? db_get_json(staging->session->db, SQL_DESCRIBE_LAYOUT, DB_ARGS(staging->table), error)
               : NULL;
}

static int accepted_kinds(const char *type)
{
    int accepted = KIND_SPELLED;
    for (int kind = KIND_BOOLEAN; kind < KIND_SPELLED; kind <<= 1)
        accepted |= strcmp(field_type_of(kind), type) == 0 ? kind : 0;
    return accepted & KIND_DECIMAL ? accepted | KIND_INTEGER : accepted;
}

Layout *layout_get_or_create(const Staging *staging, const GArray *sample, GError **error)
{
    json_auto_t *types = find_or_make(staging, sample, error);
    if (!types)
        return NULL;
    size_t width = json_object_size(types) - 1;
    Layout *layout = g_new(Layout, 1);
    *layout = (Layout){json_object(),
                       NULL,
                       width,
                       g_new0(int, width + 1),
                       g_new0(const char *, width + 1),
                       g_array_new(false, true, sizeof(int))};
    json_auto_t *names = json_array();
    json_each_member (name, type, types) {
        layout->accepted[json_array_size(names)] = accepted_kinds(json_string_value(type));
        json_array_append_new(names, json_string(name));
        if (json_array_size(names) <= width)
            json_object_set_new(layout->places, name, json_integer((json_int_t)json_array_size(names)));
    }
    layout->columns = sql_quote_idents(names);
    return layout;
}

void layout_free(Layout *layout)
{
    json_decref(layout->places);
    g_free(layout->columns);
    g_free(layout->accepted);
    g_free((void *)layout->values);
    g_array_unref(layout->by_number);
    g_free(layout);
}

const char *layout_columns(const Layout *layout)
{
    return layout->columns;
}

static int place_of(const Layout *layout, const Cell *cell)
{
    if (cell->number >= layout->by_number->len)
        g_array_set_size(layout->by_number, cell->number + 1);
    int *place = &g_array_index(layout->by_number, int, cell->number);
    if (*place == UNSEEN)
        *place = (int)json_int(layout->places, cell->name) ?: UNPLACED;
    return *place;
}

static bool place_values(const Layout *layout, const Row *row)
{
    for (unsigned i = 0; i < row->cells->len; i++) {
        const Cell *cell = &g_array_index(row->cells, Cell, i);
        int place = place_of(layout, cell);
        int accepted = place == UNPLACED ? 0 : layout->accepted[place - 1];
        if (!accepted || (cell->kind & ~accepted && !(cell->kind & KIND_SPELLED && accepted & KIND_STRING)))
            return false;
        layout->values[place - 1] = cell->kind ? row->texts->str + cell->start : NULL;
    }
    return layout->width > 0;
}

bool layout_append_row(Layout *layout, const Row *row, GString *line)
{
    static const char NULL_TEXT[] = "\\N";
    memset((void *)layout->values, 0, layout->width * sizeof *layout->values);
    bool fits = !row->fault && place_values(layout, row);
    g_autoptr(GString) spelled = fits || row->data ? NULL : copy_line_spell_record(row);
    const char *record = spelled ? spelled->str : row->data;
    size_t start = line->len, size = spelled ? spelled->len : row->size;
    g_string_set_size(line, start + 2 * (fits ? row->texts->len : size) + (layout->width + 1) * sizeof NULL_TEXT);

    char *to = line->str + start;
    for (size_t i = 0; i < layout->width; i++) {
        const char *value = fits ? layout->values[i] : NULL;
        to = value ? copy_line_escape(to, value, strlen(value)) : stpcpy(to, NULL_TEXT);
        *to++ = '\t';
    }
    to = fits ? stpcpy(to, NULL_TEXT) : copy_line_escape(to, record, size);
    g_string_truncate(line, (size_t)(to - line->str));
    return fits;
}
