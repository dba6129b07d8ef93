#include "worker/load/table/file_rows.h"

#include "common/db/sql.h"
#include "worker/load/table/file_rows.sql.h"

bool file_rows_list_files(const TargetSession *session, GError **error)
{
    /* The items of an accumulator are the files of the first stream. */
    Staging *staging = session->stagings->pdata[0];
    if (!staging->stream->has_files)
        return true;

    g_autofree char *text = json_format(session->outcome->positions);
    g_autofree char *positions = sql_quote_literal(text);
    staging->files = scratch_table_name(session);
    if (!target_exec(session, NULL, error, SQL_CREATE_PARTS, "parts", staging->files, "positions", positions))
        return false;

    /* Each piece of the ledger, and each dead letter, looks its file up by number. */
    return target_exec(session, NULL, error, SQL_INDEX_PARTS, "parts", staging->files);
}

static json_t *list_printed(const Rows *rows, const Table *target)
{
    return json_array_size(rows->key) ? json_incref(rows->key) : table_list_loaded(target, rows);
}

static char *print_names(const Rows *rows, const json_t *names, const char *alias)
{
    g_autofree char *pattern = g_strconcat(alias, ".{{name}}", NULL);
    g_autofree char *values = sql_join_template(names, pattern, ", ");
    return json_array_size(rows->key) == 1 ? g_strdup_printf("hashtextextended(%s::text, 0)", values)
                                           : sql_template(SQL_PRINT, "values", values);
}

static char *print_of(const Rows *rows, const Table *target, const char *alias)
{
    json_auto_t *names = list_printed(rows, target);
    return print_names(rows, names, alias);
}

static char *own_entries(const TableLoad *load)
{
    return sql_template(SQL_OWN, "owner", load->owner);
}

/* SQL for a relation of the route's entries: (tid, part, prints, first_run, is_reread). */
static char *list_entries(const TableLoad *load)
{
    g_autofree char *own = own_entries(load);
    return sql_template(SQL_ENTRIES, "own", own, "parts", load->staging->files);
}

bool file_rows_note(Rows *rows, const Table *target, GError **error)
{
    const TableLoad *load = rows->load;
    if (!load->staging->files)
        return true;
    g_autofree char *own = own_entries(load);
    g_autofree char *is_empty =
        target->columns ? g_strdup_printf("NOT EXISTS (SELECT FROM %s)", load->table) : g_strdup("true");
    g_autofree char *print = print_of(rows, target, "s");
    rows->given = scratch_table_name(load->session);
    return table_exec(load, NULL, error, SQL_FORGET_IF_EMPTY, "own", own, "is_empty", is_empty) &&
           table_exec(load, NULL, error, load_is_replay(load) ? SQL_NOTE_REPLAYED : SQL_NOTE_GIVEN, "given",
                      rows->given, "print", print, "rows", rows->relation, "parts", load->staging->files, "is_live",
                      json_get(rows->tags, ROWS_TOMBSTONE) ? "NOT " ROWS_TOMBSTONE : "true");
}

/* Sets `*before` to a relation of prints, or to NULL if these parts gave none. */
static bool find_before(const Rows *rows, char **before, GError **error)
{
    *before = NULL;
    if (!rows->given)
        return true;

    g_autofree char *entries = list_entries(rows->load);
    g_autofree char *relation = sql_template(SQL_BEFORE, "entries", entries);
    int64_t has_before;
    if (!table_exec(rows->load, &has_before, error, SQL_HAS_BEFORE, "before", relation))
        return false;

    if (has_before)
        *before = g_steal_pointer(&relation);
    return true;
}

bool file_rows_drop_replaced(Rows *rows, const Table *target, GError **error)
{
    const TableLoad *load = rows->load;
    if (!target->columns || load_is_replay(load))
        return true;

    g_autofree char *before = NULL;
    if (!find_before(rows, &before, error))
        return false;
    if (!before)
        return true;

    g_autofree char *entries = list_entries(load);
    g_autofree char *print = print_of(rows, target, "s");
    g_autofree char *same_key = sql_join_template(rows->key, "t.{{name}} = s.{{name}}", " AND ");
    g_autofree char *stamps = sql_join_template(rows->watermark, "s.{{name}} > t.{{name}}", " OR ");
    g_autofree char *is_newer = g_strdup_printf("EXISTS (SELECT FROM %s t WHERE %s AND (%s))", load->table, same_key,
                                                *stamps ? stamps : "false");
    int64_t dropped;
    if (!table_exec(load, &dropped, error, SQL_DROP_OUTRANKED, "rows", rows->relation, "parts", load->staging->files,
                    "entries", entries, "print", print, "is_newer", is_newer))
        return false;

    rows->count -= dropped;
    rows->superseded += dropped;
    return true;
}

bool file_rows_rehash(const Rows *rows, const Table *target, const char *column, const char *value, GError **error)
{
    json_auto_t *printed = list_printed(rows, target);
    if (!rows->load->staging->files || !json_has_text(printed, column))
        return true;
    json_auto_t *names = json_array();
    g_autoptr(GString) values = g_string_new(NULL);
    json_each (item, printed) {
        g_autofree char *name = sql_quote_ident(json_string_value(item));
        if (columns_find(target->columns, json_string_value(item)) && json_array_append(names, item) == 0)
            sql_append(values, ", ", "%s AS %s", strcmp(json_string_value(item), column) == 0 ? value : name, name);
    }
    g_autofree char *own = own_entries(rows->load);
    g_autofree char *old = print_names(rows, names, "t");
    g_autofree char *new = print_names(rows, names, "s");
    return table_exec(rows->load, NULL, error, SQL_RESPELL, "own", own, "old", old, "new", new, "values", values->str);
}

bool file_rows_drop_known(Rows *rows, const Table *target, GError **error)
{
    g_autofree char *before = NULL;
    if (!find_before(rows, &before, error))
        return false;
    g_autofree char *print = before ? print_of(rows, target, "s") : NULL;
    int64_t dropped = 0;
    bool done = !before || table_exec(rows->load, &dropped, error, SQL_DROP_KNOWN, "rows", rows->relation, "print",
                                      print, "before", before);
    rows->count -= dropped;
    rows->unchanged += dropped;
    return done;
}

char *file_rows_find_withdrawn(const Rows *rows, const Table *target, const char *own, bool *uncovers, GError **error)
{
    const TableLoad *load = rows->load;
    g_autofree char *before = NULL;
    if (!find_before(rows, &before, error))
        return NULL;
    if (!before)
        return g_strdup("");

    bool is_keyed = json_array_size(rows->key);
    const char *withdrawn = scratch_table_name(load->session);
    int64_t count;
    if (!table_exec(load, &count, error, SQL_LIST_WITHDRAWN, "withdrawn", withdrawn, "before", before, "all",
                    is_keyed ? "" : "ALL", "given", rows->given))
        return NULL;

    int64_t spared = 0;
    if (count && is_keyed) {
        g_autofree char *entries = list_entries(load);
        if (!table_exec(load, &spared, error, SQL_SPARE_OTHERS, "withdrawn", withdrawn, "entries", entries))
            return NULL;
    }
    *uncovers = spared > 0;
    if (!count)
        return g_strdup("");

    g_autofree char *print = print_of(rows, target, "t");
    return sql_template(SQL_IS_WITHDRAWN, "table", load->table, "withdrawn", withdrawn, "print", print, "own", own);
}

bool file_rows_write(const Rows *rows, bool withdrawn, GError **error)
{
    if (!rows->given)
        return true;

    g_autofree char *entries = list_entries(rows->load);
    g_autofree char *run = g_strdup_printf("%" G_GINT64_FORMAT, rows->load->run->id);
    return table_exec(rows->load, NULL, error, SQL_WRITE_LEDGER, "entries", entries, "run", run, "given", rows->given,
                      "keeps", sql_boolean(!withdrawn));
}
