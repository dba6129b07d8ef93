#include "worker/connectors/postgres/read.h"

#include "common/db/sql.h"
#include "worker/connectors/postgres/copy_out.h"
#include "worker/connectors/postgres/history.h"
#include "worker/connectors/postgres/log/log_rows.h"
#include "worker/connectors/postgres/log/log_states.h"
#include "worker/connectors/postgres/snapshot.h"

/* What the statements of one batch have in common. */
typedef struct {
    Db *db;
    const PostgresContext *context;
    /* SQL, "FROM ... WHERE ...", for all rows in the batch's share of the relation, whether they have changed or not */
    const char *all_rows;
} BatchRows;

/* Returns a newly allocated condition that leaves for the next run any partition that is attached after the snapshot
 * was taken. It is "true" where there can be none, or the role may not read tableoid. */
static char *limit_to_planned_tables(const PostgresContext *context)
{
    const TableStorage *storage = &context->storage;
    if (!storage->may_have_children || context->may_gain_partitions)
        return g_strdup("true");

    g_autoptr(GString) ids = g_string_new(NULL);
    g_string_printf(ids, "%" G_GINT64_FORMAT, storage->id);
    if (json_array_size(storage->partitions) == 0)
        return g_strdup_printf("tableoid = '%s'", ids->str);

    json_each (id, storage->partitions)
        g_string_append_printf(ids, ",%" JSON_INTEGER_FORMAT, json_integer_value(id));

    /* A join is planned once. A plain list would be planned and hashed anew for each partition. */
    return g_strdup_printf("tableoid IN (SELECT unnest('{%s}'::oid[]))", ids->str);
}

/* Emits the batch's rows that pass the run's filter, or for `verify` their checksums. Sets `*count` to how many. */
static bool emit_changed_rows(const BatchRows *rows, Batch *batch, int64_t *count, GError **error)
{
    const PostgresContext *context = rows->context;

    /* The watermarks go in front, where copy_out_emit_rows() takes them off again. */
    g_autoptr(GString) select = g_string_new("SELECT ");
    json_each (expression, context->watermarks)
        g_string_append_printf(select, "%s, ", json_string_value(expression));

    if (context->checksums) {
        g_string_append_printf(select, "%s %s AND (%s) GROUP BY 1", context->checksums, rows->all_rows,
                               context->filter);
    } else {
        g_autofree char *column_list = sql_quote_idents(context->columns);
        g_string_append_printf(select, "%s %s AND (%s)", column_list, rows->all_rows, context->filter);
    }

    CopyOut copy = {
        .select = select->str,
        .is_binary = context->is_binary,
        .watermark_count = json_array_size(context->watermarks),
    };
    return copy_out_emit_rows(rows->db, &copy, batch, count, error);
}

/* Tells the runner how many of the batch's rows did not pass the filter, given that `changed_count` did. */
static bool count_unread_rows(const BatchRows *rows, Batch *batch, int64_t changed_count, GError **error)
{
    /* Counting all rows and subtracting is cheaper than testing the filter on each row a second time. */
    g_autofree char *sql = g_strconcat("SELECT count(*) ", rows->all_rows, NULL);
    int64_t total;
    if (!db_get_integer(rows->db, sql, NULL, &total, error))
        return false;

    batch->unread.count = total - changed_count;
    return true;
}

/* Emits, for each of the batch's rows that does not pass the filter, the columns that the runner asks for, or a hash of
 * them. */
static bool list_unread_rows(const BatchRows *rows, Batch *batch, GError **error)
{
    g_autofree char *column_list = sql_quote_idents(batch->unread.columns);
    g_autoptr(GString) select = g_string_new("SELECT ");
    if (batch->unread.detail == UNREAD_HASHED)
        g_string_append_printf(select, "hashtextextended(ROW(%s)::text, 0)", column_list);
    else
        g_string_append(select, column_list);

    /* A row for which the filter is NULL was not read either. */
    g_string_append_printf(select, " %s AND (%s) IS NOT TRUE", rows->all_rows, rows->context->filter);

    CopyOut copy = {.select = select->str, .is_binary = rows->context->is_binary, .lists_unread = true};
    int64_t count;
    return copy_out_emit_rows(rows->db, &copy, batch, &count, error);
}

/* Emits the batch's changed rows, and reports what the runner wants to know of the others. */
static bool read_rows(const BatchRows *rows, Batch *batch, GError **error)
{
    int64_t changed_count;
    if (!emit_changed_rows(rows, batch, &changed_count, error))
        return false;

    bool has_read_all = strcmp(rows->context->filter, "true") == 0;
    if (has_read_all || batch->unread.detail == UNREAD_IGNORED)
        return true;

    if (batch->unread.detail == UNREAD_COUNTED)
        return count_unread_rows(rows, batch, changed_count, error);
    return list_unread_rows(rows, batch, error);
}

/* Emits the batch's rows, from the table or from `log`, whose slot has been read. Then lists any states. */
static bool read_beside_log(const Log *log, const BatchRows *rows, Batch *batch, GError **error)
{
    const PostgresContext *context = rows->context;
    const LogTable *table = log_find_table(log, context->table);

    bool is_read;
    if (context->reads_log)
        is_read = log_rows_emit(rows->db, log, table, context->columns, batch, error);
    else
        is_read = read_rows(rows, batch, error);
    if (!is_read)
        return false;

    PostgresBatchSpec spec = postgres_batch_spec_from_json(batch->spec);
    if (!spec.lists_states)
        return true;
    TablePast past = {.may_be_rewritten = spec.may_be_rewritten, .former_names = spec.former_names};
    return log_states_emit(rows->db, log, table, context->columns, &past, batch, error);
}

/* If the error asks for a complete read, makes its message the summary, which the run gives the user as the reason. */
static void keep_reason_for_expiry(GError **error)
{
    if (error && error_is(*error, ERROR_EXPIRED)) {
        g_autofree char *reason = g_strdup((*error)->message);
        error_set_summary(error, reason);
    }
}

/* Reads the first batch of a table that stands alone and has a slot. Its snapshot may be a later one than the plan's,
 * so the batch says which position the run reaches. */
static bool read_with_own_log(const ConnectorContext *source, const BatchRows *rows, Batch *batch, GError **error)
{
    const PostgresContext *context = rows->context;
    g_autoptr(Log) log = log_join(rows->db, context->log_plan, error);
    if (!log)
        return false;
    const LogTable *table = log_find_table(log, context->table);
    if (!table)
        return fail(error, ERROR_STALE_PLAN, "it has been replaced or renamed during the run");
    log_note_landing(log, table, postgres_checkpoint_from_json(source->checkpoint).log_table);

    /* Even if the rows come from the table, only the slot can tell how far it may be advanced. */
    if (!log_read(log, source, rows->db, error))
        return false;
    if (!read_beside_log(log, rows, batch, error))
        return false;

    log_conclude(log, batch->accumulator);
    json_object_set_new(batch->accumulator->state, "snapshot", json_string(log_landed_snapshot(log)));
    return true;
}

/* Emits the batch's rows, from the table or from the log. */
static bool read_table_or_log(const ConnectorContext *source, const BatchRows *rows, Batch *batch, GError **error)
{
    PostgresBatchSpec spec = postgres_batch_spec_from_json(batch->spec);
    if (spec.reads_slot)
        return read_with_own_log(source, rows, batch, error);
    if (rows->context->reads_log || spec.lists_states)
        return read_beside_log(set_session_of(source)->log, rows, batch, error);
    return read_rows(rows, batch, error);
}

/* Calls snapshot_join(), and gives its failure a new class. Whatever stops a working session from joining, such as a
 * dropped table, is for a new plan to judge. */
static bool join_plan(Db *db, SetSession *set, const PostgresContext *context, const char *from, const char *where,
                      GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (snapshot_join(db, set, context, from, where, &problem))
        return true;

    ErrorClass class = ERROR_STALE_PLAN;
    if (error_is(problem, ERROR_BUSY))
        class = ERROR_BUSY;
    else if (db_is_lost(db))
        class = ERROR_TRANSIENT;

    error_set(error, class, "%s", problem->message);
    error_set_summary(error, error_summary(problem));
    if (error_sqlstate(problem))
        error_set_sqlstate(error, error_sqlstate(problem));
    return false;
}

/* Ends the batch's transaction, and leaves a mark in the server's commit log, which takes transactions of its own. */
static bool commit_and_leave_mark(Db *db, Batch *batch, GError **error)
{
    if (!db_commit(db, error))
        return false;
    return history_leave_mark(db, batch->accumulator, error);
}

bool postgres_read(ConnectorContext *source, Batch *batch, GError **error)
{
    PostgresSettings settings = postgres_settings_from_json(source->settings);
    PostgresContext context = postgres_context_from_json(batch->context);
    PostgresBatchSpec spec = postgres_batch_spec_from_json(batch->spec);

    SetSession *set = set_session_of(source);
    g_autoptr(Session) own_session = set ? NULL : relation_connect(source, error);
    Db *db = set ? set->db : own_session;
    if (!db)
        return false;

    g_autofree char *from = relation_from_sql(context.table, settings.query);
    if (!join_plan(db, set, &context, from, spec.where, error))
        return fail_while(error, "joining the read of %s", source->name);

    g_autofree char *planned_tables = limit_to_planned_tables(&context);
    g_autofree char *all_rows = g_strdup_printf("FROM %s WHERE (%s) AND %s", from, spec.where, planned_tables);
    BatchRows rows = {.db = db, .context = &context, .all_rows = all_rows};
    if (!read_table_or_log(source, &rows, batch, error)) {
        keep_reason_for_expiry(error);
        return fail_while(error, "reading from %s", source->name);
    }
    if (!snapshot_confirm(db, &context, error))
        return fail_while(error, "reading from %s", source->name);

    if (spec.leaves_mark) {
        if (!commit_and_leave_mark(db, batch, error))
            return fail_while(error, "marking the history of %s", source->name);
    }
    return true;
}
