#include "worker/load/verify/compare.h"

#include "common/db/sql.h"
#include "worker/load/staging/fields.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/transform/choose_policy.h"
#include "worker/load/transform/pipeline.h"
#include "worker/load/transform/route_key.h"
#include "worker/load/transform/transform.h"
#include "worker/load/verify/compare.sql.h"

static const char NO_REJECTS[] = "(SELECT NULL::text[] AS key WHERE false)";

bool compare_is_possible(const TableLoad *load)
{
    return load->route->mode != MODE_APPEND;
}

/* Returns the rows as they would land. A row with no key is reported by all of its values, which become its key. */
static PreparedRows *prepare_rows(PipelinePurpose purpose, const Table *target, GError **error)
{
    PreparedRows *prepared = pipeline_run(purpose, target, target->record.fields, error);
    if (prepared && prepared->rows->columns && prepared->policy.matching != MATCH_BY_KEY)
        json_replace(&prepared->rows->key, columns_list_names(prepared->rows->columns));
    return prepared;
}

static char *list_key_names(const json_t *key)
{
    g_autofree char *text = json_format(key);
    g_autofree char *literal = sql_quote_literal(text);
    return g_strdup_printf("ARRAY(SELECT jsonb_array_elements_text(%s))", literal);
}

/* A list with each column's name where the two differ in it, and otherwise NULL. */
static char *list_differing(const Rows *rows, const Table *target, const Policy *policy)
{
    GString *list = g_string_new("NULL::text");
    columns_each (column, rows->columns) {
        const Column *own = columns_find(target->columns, column->name);
        if (!policy->updates || (own && own->is_generated))
            continue;
        g_autofree char *quoted = sql_quote_ident(column->name);
        g_autofree char *old = own ? g_strconcat("t.", quoted, NULL) : g_strconcat("NULL::", column->type, NULL);
        g_autofree char *new = own ? rows_new_value(rows, column->name) : g_strconcat("s.", quoted, NULL);
        g_autofree char *name = sql_quote_literal(column->name);
        g_autofree char *test = sql_template(SQL_DIFFERS, "old", old, "new", new, "name", name);
        sql_append(list, ", ", "%s", test);
    }
    return g_string_free(list, false);
}

/* With no rows the run has no columns, so the key is taken to have the names that it would get. */
static void stand_in_for_rows(Rows *rows, const Table *target)
{
    json_auto_t *key = route_key_find(rows->load);
    json_each (field, key) {
        g_autofree char *name = collection_column_name(rows->load->collection, json_string_value(field));
        json_array_append_new(rows->key,
                              json_string(columns_find(target->columns, name) ? name : json_string_value(field)));
    }
    if (!json_array_size(key))
        json_replace(&rows->key, columns_list_names(target->columns));
    rows_set_columns(rows, columns_new());
    g_free(rows->relation);
    rows->relation = g_strdup_printf("(TABLE %s LIMIT 0)", rows->load->table);
}

/* A relation of the table's rows that are compared. It has a NULL for each of the run's columns that the table lacks.
 */
static char *find_ours(const Rows *rows, const Table *target, const char *filter)
{
    g_autoptr(GString) list = g_string_new("*");
    columns_each (column, rows->columns)
        if (!columns_find(target->columns, column->name))
            sql_append(list, ", ", "NULL::%s AS %s", column->type, column->value);

    g_autofree char *live = table_live_rows(target);
    return g_strdup_printf("(SELECT %s FROM %s t WHERE %s AND %s)", list->str, rows->load->table, live,
                           filter ?: "true");
}

/* Whether a row that only the table has is a difference. Tells the user if it is not. */
static bool looks_for_extra_rows(const Table *target)
{
    const TableLoad *load = target->load;
    if (target->other_writer)
        json_array_append_new(load->session->notices,
                              json_sprintf("The collection %s also writes %s, so extra rows were not looked for.",
                                           target->other_writer, load->label));

    const Accumulator *merged = load->session->outcome->merged;
    bool is_partial = merged->is_partial || merged->has_more;
    if (is_partial)
        json_array_append_new(load->session->notices,
                              json_string("Not all of the source could be read, so extra rows were not looked for."));
    return !target->other_writer && !is_partial;
}

static bool note_differences(const Rows *rows, const Table *target, const Policy *policy, const char *filter,
                             int64_t *found, GError **error)
{
    bool by_key = policy->matching == MATCH_BY_KEY;
    g_autoptr(GPtrArray) searches = g_ptr_array_new();
    g_ptr_array_add(searches, (void *)(by_key ? SQL_MISSING : SQL_MISSING_COPIES));
    if (by_key) {
        g_ptr_array_add(searches, (void *)SQL_DIFFERENT);
        g_ptr_array_add(searches, (void *)SQL_REPEATED);
    }
    if (looks_for_extra_rows(target))
        g_ptr_array_add(searches, (void *)(by_key ? SQL_EXTRA : SQL_EXTRA_COPIES));
    if (rows->rejects)
        g_ptr_array_add(searches, (void *)SQL_REJECTED);

    g_autofree char *ours = find_ours(rows, target, filter);
    g_autofree char *same_key = sql_join_template(rows->key, "t.{{name}} = s.{{name}}", " AND ");
    g_autofree char *key = dead_letters_key(rows);
    g_autofree char *names = list_key_names(rows->key);
    g_autofree char *differing = list_differing(rows, target, policy);
    for (unsigned i = 0; i < searches->len; i++) {
        g_autofree char *search =
            sql_template(searches->pdata[i], "rows", rows->relation, "ours", ours, "same_key", same_key, "key", key,
                         "differing", differing, "rejects", rows->rejects ?: NO_REJECTS);
        int64_t count;
        if (!table_exec(rows->load, &count, error, SQL_NOTE, "names", names, "found", search))
            return false;
        *found += count;
    }
    return true;
}

bool compare_find(const TableLoad *load, const char *filter, int64_t *found, GError **error)
{
    g_autoptr(Table) target = table_exec(load, NULL, error, SQL_FORGET) ? table_open(load, error) : NULL;
    if (!target)
        return false;
    g_autoptr(PreparedRows) prepared = prepare_rows(PIPELINE_COMPARE, target, error);
    if (!prepared)
        return false;
    Rows *rows = prepared->rows;
    if (rows->columns && !rows_drop_tombstones(rows, error))
        return false;
    if (!target->columns)
        return !rows->count ||
               fail(error, ERROR_PERMANENT, "there is no table %s. Run the collection first", load->label);
    if (!rows->columns)
        stand_in_for_rows(rows, target);
    return note_differences(rows, target, &prepared->policy, filter, found, error);
}

/* SQL that is true unless the table's own watermarks show that a run has been past the row. */
static char *find_unseen(const Rows *rows, const Table *target)
{
    g_autofree char *same_key = sql_join_template(rows->key, "t.{{name}} = s.{{name}}", " AND ");
    g_autoptr(GString) any = g_string_new(NULL);
    json_each (item, rows->watermark) {
        const Column *own = columns_find(target->columns, json_string_value(item));
        if (!own || strcmp(own->type, columns_find(rows->columns, own->name)->type) != 0 ||
            strcmp(own->type, "jsonb") == 0)
            return g_strdup("true");
        g_autofree char *name = sql_quote_ident(own->name);
        g_autofree char *test =
            sql_template(SQL_IS_UNSEEN, "name", name, "table", rows->load->table, "same_key", same_key);
        sql_append(any, " OR ", "%s", test);
    }
    return g_strdup(any->len ? any->str : "true");
}

bool compare_excuse(const TableLoad *load, GError **error)
{
    if (!load->staging->rows)
        return true;
    g_autoptr(Table) target = table_open(load, error);
    if (!target)
        return false;
    g_autoptr(PreparedRows) prepared = prepare_rows(PIPELINE_COMPARE_RECENT, target, error);
    if (!prepared)
        return false;
    const Rows *rows = prepared->rows;
    if (!rows->columns)
        return true;

    /* A read by watermark brings its lookback too. One by snapshot brings only what has changed. */
    const json_t *checkpoint = load->run->checkpoint;
    const json_t *positions = json_get(checkpoint, "snapshot") ? NULL : json_get(checkpoint, "watermark");
    g_autofree char *is_newer = positions ? rows_are_newer(rows, positions) : g_strdup("true");
    g_autofree char *is_unseen =
        positions && prepared->policy.matching == MATCH_BY_KEY ? find_unseen(rows, target) : g_strdup("true");
    g_autofree char *key = dead_letters_key(rows);
    g_autofree char *names = list_key_names(rows->key);
    return table_exec(load, NULL, error, SQL_EXCUSE, "names", names, "key", key, "rows", rows->relation, "is_newer",
                      is_newer, "is_unseen", is_unseen, "is_tombstone",
                      json_get(rows->tags, ROWS_TOMBSTONE) ? ROWS_TOMBSTONE : "false");
}

json_t *compare_take_findings(const TableLoad *load, int64_t limit, GError **error)
{
    g_autofree char *sql = sql_template(SQL_TAKE_FINDINGS, "owner", load->owner);
    json_t *findings = db_get_json(load->db, sql, DB_ARGS(limit), error);
    json_object_set_new(findings, "table", json_string(load->label));
    return findings;
}

json_t *compare_describe_equal(const TableLoad *load)
{
    return json_pack("{ss si si si si si s[]}", "table", load->label, "missing", 0, "extra", 0, "different", 0,
                     "rejected", 0, "changed", 0, "keys");
}

Spool *compare_save(const TableLoad *load, GError **error)
{
    g_autofree char *sql = sql_template(SQL_SAVE, "owner", load->owner);
    return spool_fill(load->db, sql, error);
}

bool compare_restore(const TableLoad *load, Spool *differences, GError **error)
{
    if (!table_exec(load, NULL, error, SQL_FORGET_ALL))
        return false;
    return spool_drain(differences, load->db, "COPY tidemark_load.difference FROM STDIN", error);
}
