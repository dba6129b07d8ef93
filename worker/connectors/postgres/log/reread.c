#include "worker/connectors/postgres/log/reread.h"

#include "common/db/sql.h"
#include "worker/connectors/postgres/copy_out.h"

enum { KEYS_PER_STATEMENT = 2000 };

struct Reread {
    Db *db;
    const Log *log;
    const LogTable *table;
    const Names *columns;
    Batch *batch;

    GString *keys; /* those that are due, as the rows of a VALUES list */
    int64_t key_count;
};

Reread *reread_new(Db *db, const Log *log, const LogTable *table, const Names *columns, Batch *batch)
{
    Reread *reread = g_new(Reread, 1);
    *reread = (Reread){
        .db = db,
        .log = log,
        .table = table,
        .columns = columns,
        .batch = batch,
        .keys = g_string_new(NULL),
    };
    return reread;
}

void reread_free(Reread *reread)
{
    g_string_free(reread->keys, true);
    g_free(reread);
}

bool reread_add(Reread *reread, const PgoutputValue *key, GError **error)
{
    if (!log_require_snapshot(reread->log, error))
        return false;

    g_autoptr(GString) values = g_string_new(NULL);
    json_each (type, reread->table->key_types) {
        g_autofree char *text = g_strndup(key[type_index].text, key[type_index].size);
        g_autofree char *literal = sql_quote_literal(text);
        sql_append(values, ", ", "%s::%s", literal, json_string_value(type));
    }
    sql_append(reread->keys, ", ", "(%s)", values->str);

    reread->key_count++;
    if (reread->key_count < KEYS_PER_STATEMENT)
        return true;
    return reread_flush(reread, error);
}

/* Returns the SELECT for the keys that are due, newly allocated. */
static char *spell_select(const Reread *reread)
{
    const LogTable *table = reread->table;
    g_autoptr(GString) same_key = g_string_new(NULL);
    json_each (name, table->key) {
        g_autofree char *column = sql_quote_ident(json_string_value(name));
        const char *equals = json_string_value(json_array_get(table->key_operators, name_index));
        sql_append(same_key, " AND ", "t.%s %s due.%s", column, equals, column);
    }

    g_autofree char *columns = sql_quote_idents(reread->columns);
    g_autofree char *key = sql_quote_idents(table->key);
    return g_strdup_printf("SELECT %s FROM %s t WHERE EXISTS (SELECT FROM (VALUES %s) AS due (%s) WHERE %s)", columns,
                           table->name, reread->keys->str, key, same_key->str);
}

bool reread_flush(Reread *reread, GError **error)
{
    if (reread->key_count == 0)
        return true;

    g_autofree char *select = spell_select(reread);
    int64_t row_count;
    if (!copy_out_emit_rows(reread->db, &(CopyOut){.select = select}, reread->batch, &row_count, error))
        return false;
    if (row_count != reread->key_count)
        return fail(error, ERROR_EXPIRED, "the table does not have the rows that its log has");

    g_string_truncate(reread->keys, 0);
    reread->key_count = 0;
    return true;
}
