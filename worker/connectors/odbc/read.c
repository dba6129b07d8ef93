#include "worker/connectors/odbc/read.h"

#include "common/base/breakpoint.h"
#include "common/base/watermark.h"
#include "common/db/sql.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/odbc/digest.h"
#include "worker/connectors/odbc/pages.h"
#include "worker/connectors/odbc/value.h"
#include "worker/format/copy/copy_line.h"

typedef struct {
    const char *name;
    const char *type;
    ValueKind kind;
    GString *value; /* in the current row */
    bool is_null;
    bool fits;
    bool must_fit; /* or else the listing is of no use */
} Field;

/* Turns the rows of a result into lines of COPY's text format. */
typedef struct {
    Odbc *odbc;
    Batch *batch;
    bool lists_unread;
    GArray *fields;
    GString *list; /* SQL that selects them */
    GString *line;
    json_t *misfits;             /* of the current row */
    GPtrArray *watermark_fields; /* for each watermark, its Field, or NULL if it must not move */
    GPtrArray *watermarks;       /* and its value in the current row */
} Reader;

static void field_clear(void *field)
{
    g_string_free(((Field *)field)->value, true);
}

static void reader_clear(Reader *reader)
{
    g_array_unref(reader->fields);
    g_string_free(reader->list, true);
    g_string_free(reader->line, true);
    json_decref(reader->misfits);
    g_ptr_array_unref(reader->watermark_fields);
    g_ptr_array_unref(reader->watermarks);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

/* `columns` are some of the context's. */
static Reader reader_new(Odbc *odbc, Batch *batch, const json_t *columns)
{
    Reader reader = {.odbc = odbc,
                     .batch = batch,
                     .fields = g_array_new(false, false, sizeof(Field)),
                     .list = g_string_new(NULL),
                     .line = g_string_new(NULL),
                     .misfits = json_object(),
                     .watermark_fields = g_ptr_array_new(),
                     .watermarks = g_ptr_array_new()};
    g_array_set_clear_func(reader.fields, field_clear);

    json_each (column, columns) {
        Field field = {.name = json_text(column, "name"),
                       .type = json_text(column, "type"),
                       .kind = value_kind_of(json_text(column, "type")),
                       .value = g_string_new(NULL)};
        g_array_append_val(reader.fields, field);
        sql_append(reader.list, ", ", "%s", json_text(column, "sql"));
    }
    return reader;
}

static void reader_follow_watermarks(Reader *reader, const json_t *names)
{
    json_each (name, names) {
        Field *found = NULL;
        for (unsigned i = 0; i < reader->fields->len; i++) {
            Field *field = &g_array_index(reader->fields, Field, i);
            if (g_strcmp0(field->name, json_string_value(name)) == 0)
                found = field;
        }
        g_ptr_array_add(reader->watermark_fields, found);
        g_ptr_array_add(reader->watermarks, NULL);
    }
}

static void append_value(GString *line, const Field *field)
{
    if (field->kind == VALUE_BYTES)
        value_append_hex(g_string_append(line, "\\\\x"), field->value);
    else
        copy_line_append(line, field->value->str, field->value->len);
}

static json_t *describe_misfit(const GString *value, ValueFit fit)
{
    if (fit != VALUE_BAD_CHARACTERS)
        return json_string(value->str);

    g_autoptr(GString) hex = g_string_new(NULL);
    value_append_hex(hex, value);
    return json_pack("{ss}", MISFIT_BYTES, hex->str);
}

/* A live read has no dead letters. PostgreSQL judges its doubtful values, and the other misfits fail here. */
static bool append_live_misfit(const Reader *reader, const Field *field, ValueFit fit, GError **error)
{
    if (fit == VALUE_BAD_CHARACTERS)
        return fail(error, ERROR_DATA,
                    "column \"%s\" has a NUL character or bytes that are not UTF-8. Set bad_characters: replace",
                    field->name);
    if (fit == VALUE_EXCEEDS)
        return fail(error, ERROR_DATA,
                    "column \"%s\" is a %s, which cannot hold \"%.60s\". Cast it to text, in a query", field->name,
                    field->type, field->value->str);
    append_value(reader->line, field);
    return true;
}

static bool append_field(Reader *reader, Field *field, GError **error)
{
    if (field->is_null) {
        g_string_append(reader->line, "\\N");
        return true;
    }

    value_restore(field->value, field->kind, odbc_dialect(reader->odbc));
    ValueFit fit = value_check(field->value, field->kind);
    if (fit == VALUE_BAD_CHARACTERS && reader->batch->repairs) {
        int64_t repairs = value_repair(field->value);
        reader->batch->accumulator->repairs += reader->lists_unread ? 0 : repairs;
        fit = value_check(field->value, field->kind);
    }

    field->fits = fit == VALUE_FITS;
    if (field->fits) {
        append_value(reader->line, field);
        return true;
    }
    if (field->must_fit)
        return fail(error, ERROR_EXPIRED, "a row's key does not fit the type of \"%s\"", field->name);
    if (!reader->batch->takes_misfits)
        return append_live_misfit(reader, field, fit, error);

    json_object_set_new(reader->misfits, field->name, describe_misfit(field->value, fit));
    g_string_append(reader->line, "\\N");
    return true;
}

/* A value that is neither a number nor a time must not become the checkpoint. */
static const char *get_watermark(const Field *field)
{
    if (!field || field->is_null)
        return NULL;
    const char *value = field->value->str;
    if (field->fits && field->kind != VALUE_TEXT)
        return value;
    if (field->kind != VALUE_TEXT && watermark_kind(value) == WATERMARK_NUMBER)
        return value;

    ValueFit as_time = value_check(field->value, VALUE_TIMESTAMP);
    return as_time == VALUE_FITS || as_time == VALUE_EXCEEDS ? value : NULL;
}

/* As Scan.take_row. */
static bool emit_row(void *context, GError **error)
{
    Reader *reader = context;
    g_string_truncate(reader->line, 0);
    if (json_object_size(reader->misfits))
        json_object_clear(reader->misfits);

    for (unsigned i = 0; i < reader->fields->len; i++) {
        Field *field = &g_array_index(reader->fields, Field, i);
        if (!odbc_get(reader->odbc, i, field->kind == VALUE_BYTES, field->value, &field->is_null, error))
            return false;
        if (i)
            g_string_append_c(reader->line, '\t');
        if (!append_field(reader, field, error))
            return false;
    }

    Batch *batch = reader->batch;
    Row row = {.data = reader->line->str,
               .size = reader->line->len,
               .misfits = json_object_size(reader->misfits) ? reader->misfits : NULL};
    if (reader->lists_unread)
        return batch->unread.emit(&batch->unread, &row, error);

    for (unsigned i = 0; i < reader->watermarks->len; i++)
        reader->watermarks->pdata[i] = (void *)get_watermark(reader->watermark_fields->pdata[i]);
    row.watermarks = (const char *const *)reader->watermarks->pdata;
    return batch->emit(batch, &row, error);
}

/* SQL for the table or the query, after FROM. Newly allocated. */
static char *spell_relation(const ConnectorContext *source, const Batch *batch)
{
    const char *query = json_text(source->settings, "query");
    if (query)
        return catalog_query_as_relation(query);
    return g_strdup(json_text(batch->context, "table"));
}

static bool scan_rows(const ConnectorContext *source, Reader *reader, const Clause *filter, bool is_small,
                      GError **error)
{
    const json_t *context = reader->batch->context;
    g_autofree char *from = spell_relation(source, reader->batch);
    Scan scan = {.odbc = reader->odbc,
                 .from = from,
                 .paging = json_get(context, "paging"),
                 .list = reader->list->str,
                 .filter = filter,
                 .is_small = is_small,
                 .is_snapshot = json_flag(context, "is_snapshot"),
                 .take_row = emit_row,
                 .context = reader};
    return pages_scan(&scan, error);
}

static bool is_only_watermark(const ConnectorContext *source, const json_t *context, const char *name)
{
    return json_has_text(json_get(source->settings, "watermark"), name) &&
           !json_has_text(json_get(context, "key"), name) &&
           !json_has_text(collection_source_key(source->collection), name);
}

static bool list_unread(const ConnectorContext *source, Odbc *odbc, Batch *batch, const Clause *unread, GError **error)
{
    json_auto_t *columns = json_array();
    json_each (name, batch->unread.columns) {
        const json_t *column = catalog_find_column(json_get(batch->context, "columns"), json_string_value(name));
        if (!column)
            return fail(error, ERROR_STALE_PLAN, "the plan has no column \"%s\"", json_string_value(name));
        json_array_append(columns, (json_t *)column);
    }

    g_auto(Reader) reader = reader_new(odbc, batch, columns);
    reader.lists_unread = true;

    /* A misfit is listed as NULL. If the target has such a key, its row would seem to be deleted. */
    for (unsigned i = 0; i < reader.fields->len; i++) {
        Field *field = &g_array_index(reader.fields, Field, i);
        field->must_fit = !is_only_watermark(source, batch->context, field->name);
    }
    return scan_rows(source, &reader, unread, false, error);
}

static bool report_unread(const ConnectorContext *source, Odbc *odbc, Batch *batch, const Tally *tally, GError **error)
{
    if (batch->unread.detail == UNREAD_IGNORED || !json_get(batch->context, "filter"))
        return true;

    g_autoptr(Clause) range = clause_from_json(batch->spec);
    g_autoptr(Clause) filter = clause_from_json(json_get(batch->context, "filter"));
    g_autoptr(Clause) unread = clause_negate(filter);
    clause_add(unread, " AND ", range);
    if (batch->unread.detail == UNREAD_LISTED)
        return list_unread(source, odbc, batch, unread, error);

    if (tally->unread >= 0) {
        batch->unread.count = tally->unread;
        return true;
    }
    g_autofree char *from = spell_relation(source, batch);
    return clause_count(unread, odbc, from, &batch->unread.count, error);
}

static bool read_rows(const ConnectorContext *source, Odbc *odbc, Batch *batch, const Tally *tally, GError **error)
{
    const json_t *context = batch->context;
    g_autoptr(Clause) range = clause_from_json(batch->spec);
    g_autoptr(Clause) wanted = clause_new("%s", "");
    clause_add(wanted, "", range);
    if (json_get(context, "filter")) {
        g_autoptr(Clause) filter = clause_from_json(json_get(context, "filter"));
        clause_add(wanted, " AND ", filter);
    }

    g_auto(Reader) reader = reader_new(odbc, batch, json_get(context, "columns"));
    reader_follow_watermarks(&reader, json_get(context, "watermarks"));
    bool are_few = tally->read >= 0 && tally->read <= json_int(json_get(context, "paging"), "rows");
    return scan_rows(source, &reader, wanted, are_few || json_flag(context, "is_split"), error);
}

static bool read_batch(const ConnectorContext *source, Batch *batch, GError **error)
{
    if (!json_get(batch->context, "paging"))
        return fail(error, ERROR_STALE_PLAN, "the read was planned by another version of Tidemark");

    breakpoint("odbc.planned");
    g_autoptr(Odbc) odbc = odbc_open(json_text(source->connection, "url"), error);
    if (!odbc)
        return false;
    bool is_snapshot = json_flag(batch->context, "is_snapshot");
    if (is_snapshot && !odbc_begin_snapshot(odbc, json_int(source->settings, "timeout"), error))
        return false;

    /* With no snapshot, a row that changes between these two steps is reported twice, and never left out. */
    Tally tally;
    if (!digest_take(odbc, batch, &tally, error))
        return false;
    if (!report_unread(source, odbc, batch, &tally, error))
        return false;
    if (!read_rows(source, odbc, batch, &tally, error))
        return false;

    return !is_snapshot || odbc_end_snapshot(odbc, error);
}

bool odbc_read(ConnectorContext *source, Batch *batch, GError **error)
{
    if (!read_batch(source, batch, error))
        return fail_while(error, "reading from %s", source->name);
    return true;
}
