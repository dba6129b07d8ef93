#include "worker/load/write_back/outbox_table.h"

#include "common/db/sql.h"
#include "worker/load/write_back/outbox_table.sql.h"

/* A *group* is the rows of one request, as `batch_rows` sets it. A batch has as many whole groups as these allow. */
enum { MAX_GROUPS_IN_BATCH = 200, MAX_ROWS_IN_BATCH = 20000 };

char *outbox_table_collection_sql(const TableLoad *load)
{
    g_autofree char *installation = sql_quote_literal(load->session->installation);
    g_autofree char *collection = sql_quote_literal(load->session->first_name);
    return g_strdup_printf("%s::uuid, %s::text", installation, collection);
}

char *outbox_table_queue_sql(const TableLoad *load, const char *queue)
{
    const TargetSession *session = load->session;
    g_autofree char *value = g_strconcat(session->installation, session->first_name, " ", queue, NULL);
    g_autofree char *literal = sql_quote_literal(value);
    return sql_template(SQL_IS_IN_QUEUE, "literal", literal);
}

char *outbox_table_state_sql(const TableLoad *load, const char *state)
{
    if (strcmp(state, "waiting") != 0)
        return outbox_table_queue_sql(load, state);

    g_autofree char *is_in_queue_of_run = outbox_table_queue_sql(load, load->run->staging_name);
    return sql_template(SQL_IS_WAITING, "is_in_queue_of_run", is_in_queue_of_run);
}

char *outbox_table_last_batch_sql(const TableLoad *load)
{
    static const char *const UNSENT_STATES[] = {"waiting", "refused", "unknown"};

    g_autoptr(GString) batches = g_string_new("0");
    for (size_t i = 0; i < G_N_ELEMENTS(UNSENT_STATES); i++) {
        g_autofree char *has_state = outbox_table_state_sql(load, UNSENT_STATES[i]);
        g_autofree char *batch = sql_template(SQL_LAST_BATCH, "has_state", has_state);
        sql_append(batches, ", ", "%s", batch);
    }
    return g_strdup_printf("greatest(%s)", batches->str);
}

char *outbox_table_batch_size_sql(const TableLoad *load)
{
    int64_t rows_in_group = json_int(load->collection->write_back.settings, "batch_rows");
    int64_t groups_in_batch = CLAMP(MAX_ROWS_IN_BATCH / rows_in_group, 1, MAX_GROUPS_IN_BATCH);
    return g_strdup_printf("%" G_GINT64_FORMAT, rows_in_group * groups_in_batch);
}

char *outbox_table_earlier_records_sql(const TableLoad *load)
{
    bool has_versions = json_get(load->collection->write_back.settings, "remote_version") != NULL;
    return sql_template(SQL_EARLIER_RECORDS, "has_versions", sql_boolean(has_versions));
}

char *outbox_table_define_key(const Rows *rows)
{
    GString *definitions = g_string_new(NULL);
    json_each (item, rows->key) {
        const Column *column = columns_find(rows->columns, json_string_value(item));
        g_autofree char *name = sql_quote_ident(column->name);
        sql_append(definitions, ", ", "%s %s", name, column->base_type);
    }
    return g_string_free(definitions, false);
}
