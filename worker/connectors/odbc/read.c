#include "worker/connectors/odbc/read.h"

#include "common/base/breakpoint.h"
#include "worker/connectors/odbc/context.h"
#include "worker/connectors/odbc/pages.h"
#include "worker/connectors/odbc/set.h"
#include "worker/connectors/odbc/snapshot.h"

/* What the steps of reading one batch have in common. */
typedef struct {
    Odbc *odbc;
    const OdbcSettings *settings;
    const OdbcContext *context;
    const char *from;    /* SQL for the table or the query, to put after FROM */
    const Clause *share; /* the condition of the batch's share of the rows, whether they have changed or not */
} BatchRows;

/* Gives each row that meets `condition` to `reader`. `is_small` says that they are known to be no more than a page. */
static bool scan_rows(const BatchRows *rows, const Clause *condition, bool is_small, OdbcRowReader *reader,
                      GError **error)
{
    OdbcScan scan = {
        .odbc = rows->odbc,
        .from = rows->from,
        .select_list = odbc_row_reader_select_list(reader),
        .filter = condition,
        .paging = rows->context->paging,
        .is_small = is_small,
        .is_snapshot = rows->context->is_snapshot,
        .take_row = odbc_row_reader_emit,
        .context = reader,
    };
    return pages_scan(&scan, error);
}

/* Returns the plan's column of this name, or NULL. */
static const SelectedColumn *find_column(const OdbcContext *context, const char *name)
{
    for (unsigned i = 0; i < context->columns->len; i++) {
        const SelectedColumn *column = g_ptr_array_index(context->columns, i);
        if (strcmp(column->name, name) == 0)
            return column;
    }
    return NULL;
}

/* Whether the column `name` is a watermark, and is part of neither the source's key nor the collection's. */
static bool is_only_watermark(const BatchRows *rows, const char *name)
{
    bool is_in_key = json_has_text(rows->context->key, name) || json_has_text(rows->settings->key, name);
    return json_has_text(rows->settings->watermarks, name) && !is_in_key;
}

/* Emits the columns that the runner asks for, of each row that meets the condition `is_unread`. */
static bool list_unread_rows(const BatchRows *rows, const Clause *is_unread, Batch *batch, GError **error)
{
    g_autoptr(OdbcRowReader) reader = odbc_row_reader_new(rows->odbc, batch, ROW_READER_UNREAD);
    json_each (listed, batch->unread.columns) {
        const char *name = json_string_value(listed);
        const SelectedColumn *column = find_column(rows->context, name);
        if (!column)
            return fail(error, ERROR_STALE_PLAN, "the plan has no column \"%s\"", name);

        /* A misfit is listed as NULL. If it is part of a key that the target has, that row would seem to be deleted. */
        bool must_fit = !is_only_watermark(rows, name);
        odbc_row_reader_add_column(reader, column, must_fit);
    }

    return scan_rows(rows, is_unread, false, reader, error);
}

/* Lists or counts the batch's rows that do not pass the run's filter, as the runner asks. */
static bool report_unread_rows(const BatchRows *rows, const DigestCounts *counts, Batch *batch, GError **error)
{
    const Clause *filter = rows->context->filter;
    if (batch->unread.detail == UNREAD_IGNORED || !filter)
        return true;

    g_autoptr(Clause) is_unread = clause_negate(filter);
    clause_add(is_unread, " AND ", rows->share);
    if (batch->unread.detail == UNREAD_LISTED)
        return list_unread_rows(rows, is_unread, batch, error);

    if (counts->has_unread_count) {
        batch->unread.count = counts->unread_count;
        return true;
    }
    return clause_count(is_unread, rows->odbc, rows->from, &batch->unread.count, error);
}

/* Emits the batch's rows that pass the run's filter. */
static bool emit_changed_rows(const BatchRows *rows, const DigestCounts *counts, Batch *batch, GError **error)
{
    const OdbcContext *context = rows->context;

    g_autoptr(Clause) wanted = clause_new_empty();
    clause_add(wanted, "", rows->share);
    if (context->filter)
        clause_add(wanted, " AND ", context->filter);

    g_autoptr(OdbcRowReader) reader = odbc_row_reader_new(rows->odbc, batch, ROW_READER_READ);
    for (unsigned i = 0; i < context->columns->len; i++)
        odbc_row_reader_add_column(reader, g_ptr_array_index(context->columns, i), false);
    json_each (name, context->watermarks)
        odbc_row_reader_add_watermark(reader, json_string_value(name));

    bool was_counted_small = counts->has_read_count && counts->read_count <= context->paging->page_rows;
    bool is_small = was_counted_small || context->is_split;
    return scan_rows(rows, wanted, is_small, reader, error);
}

/* Runs the statements of a batch. */
static bool read_rows(const BatchRows *rows, Batch *batch, GError **error)
{
    const OdbcContext *context = rows->context;
    DigestCounts counts;
    if (!digest_take(rows->odbc, context->digest, context->filter, batch, &counts, error))
        return false;

    /* The unread rows come first. With no snapshot, a row that changes between these two steps is then reported twice,
     * and never left out. */
    if (!report_unread_rows(rows, &counts, batch, error))
        return false;
    return emit_changed_rows(rows, &counts, batch, error);
}

static bool read_in_own_snapshot(const BatchRows *rows, Batch *batch, GError **error)
{
    if (!odbc_snapshot_begin(rows->odbc, SNAPSHOT_AT_FIRST_READ, rows->settings->timeout_ms, error))
        return false;
    if (!read_rows(rows, batch, error))
        return false;
    return odbc_snapshot_end(rows->odbc, error);
}

static bool read_in_snapshot_of_set(const ConnectorContext *source, const BatchRows *rows, Batch *batch, GError **error)
{
    if (!read_rows(rows, batch, error))
        return false;
    return odbc_set_finish_table(source, rows->from, error);
}

/* Does the work of odbc_read(), but for saying in an error which source it is about. */
static bool connect_and_read(const ConnectorContext *source, Batch *batch, GError **error)
{
    g_auto(OdbcContext) context = odbc_context_from_json(batch->context);
    if (!context.paging)
        return fail(error, ERROR_STALE_PLAN, "the read was planned by another version of Tidemark");

    breakpoint("odbc.planned");
    g_autoptr(Odbc) own_session = NULL;
    Odbc *odbc = odbc_connect(source, &own_session, error);
    if (!odbc)
        return false;

    OdbcSettings settings = odbc_settings_from_collection(source->collection);
    g_autofree char *from = NULL;
    if (settings.query)
        from = odbc_relation_wrap_query(settings.query);
    else
        from = g_strdup(context.table);

    g_autoptr(Clause) share = clause_from_json(batch->spec);
    BatchRows rows = {.odbc = odbc, .settings = &settings, .context = &context, .from = from, .share = share};
    if (!context.is_snapshot)
        return read_rows(&rows, batch, error);
    if (source->set)
        return read_in_snapshot_of_set(source, &rows, batch, error);
    return read_in_own_snapshot(&rows, batch, error);
}

bool odbc_read(ConnectorContext *source, Batch *batch, GError **error)
{
    if (!connect_and_read(source, batch, error))
        return fail_while(error, "reading from %s", source->name);
    return true;
}
