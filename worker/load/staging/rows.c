#include "worker/load/staging/rows.h"

#include "common/db/sql.h"
#include "worker/load/staging/rows.sql.h"
#include "worker/load/staging/staging.h"

/* What a row's batch can be told by. */
typedef enum { BATCH_RANK, BATCH_CHAIN, BATCH_OVERLAP_GROUP } BatchProperty;

Rows *rows_new(const TableLoad *load, int64_t count, const json_t *fields)
{
    Rows *rows = g_new(Rows, 1);
    *rows = (Rows){load,
                   load->staging->table,
                   .tags = json_object(),
                   .versions = json_object(),
                   .key = json_array(),
                   .watermark = json_array(),
                   .fields = json_deep_copy(fields) ?: json_array(),
                   .count = count};
    rows_rebase(rows, load->staging->table);
    const char *const tags[] = {"_tidemark_batch", "_tidemark_attempt", "_tidemark_row"};
    for (size_t i = 0; i < G_N_ELEMENTS(tags); i++)
        json_object_set_new(rows->tags, tags[i], json_string(tags[i]));
    return rows;
}

void rows_free(Rows *rows)
{
    g_free(rows->steps);
    g_free(rows->relation);
    g_clear_pointer(&rows->columns, g_ptr_array_unref);
    json_decref(rows->tags);
    json_decref(rows->versions);
    json_decref(rows->key);
    json_decref(rows->watermark);
    json_decref(rows->fields);
    g_free(rows);
}

bool rows_set_columns(Rows *rows, GPtrArray *columns)
{
    g_clear_pointer(&rows->columns, g_ptr_array_unref);
    rows->columns = columns;
    return columns != NULL;
}

json_t *rows_next_fields(Rows *rows)
{
    if (rows->inferences == json_array_size(rows->fields))
        json_array_append_new(rows->fields, json_object());
    return json_array_get(rows->fields, rows->inferences++);
}

char *rows_within(const Rows *rows, const char *range)
{
    return sql_template(SQL_WITHIN, "base", rows->base, "range", range, "steps", rows->steps ?: "_tidemark_base");
}

/* OFFSET keeps a later step's expressions from being tried on rows that this one leaves out. */
static void add_step(Rows *rows, const char *list, const char *condition)
{
    g_autofree char *before = rows->steps;
    rows->steps =
        g_strdup_printf("(SELECT %s FROM %s source WHERE %s OFFSET 0)", list, before ?: "_tidemark_base", condition);
    g_free(rows->relation);
    rows->relation = rows_within(rows, "true");
}

char *rows_list_tags(const Rows *rows)
{
    GString *list = g_string_new(NULL);
    json_each_member (name, sql, rows->tags)
        sql_append(list, ", ", "%s AS %s", json_string_value(sql), name);
    return g_string_free(list, false);
}

void rows_select(Rows *rows, const char *list)
{
    g_autofree char *tags = rows_list_tags(rows);
    g_autofree char *all = g_strconcat(list, *list ? ", " : "", tags, NULL);
    json_each_member (name, sql, rows->tags)
        json_string_set(sql, name);
    add_step(rows, all, "true");
}

void rows_filter(Rows *rows, const char *condition)
{
    add_step(rows, "*", condition);
}

void rows_rebase(Rows *rows, const char *table)
{
    rows->base = table;
    g_clear_pointer(&rows->steps, g_free);
    g_free(rows->relation);
    rows->relation = g_strdup(table);
}

/* SQL for a property of a row's batch. The rank is the batch's place in source order. */
static char *of_batch(const Rows *rows, BatchProperty property)
{
    const GPtrArray *results = rows->load->session->outcome->batches;
    g_autofree int64_t *values = g_new0(int64_t, results->len + 1);
    list_each (const BatchResult, result, results) {
        const int64_t properties[] = {
            [BATCH_RANK] = result_index,
            [BATCH_CHAIN] = result->chain,
            [BATCH_OVERLAP_GROUP] = result->overlap_group,
        };
        values[result->batch] = properties[property];
    }
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t batch = 1; batch <= results->len; batch++)
        sql_append(list, ",", "%" G_GINT64_FORMAT, values[batch]);
    return g_strdup_printf("('{%s}'::integer[])[_tidemark_batch]", list->str);
}

char *rows_newest_first(const Rows *rows)
{
    GString *order = g_string_new(NULL);
    json_each_member (tag, is_text, rows->versions) {
        const char *sql = json_text(rows->tags, tag);
        g_autofree char *value =
            json_is_true(is_text) ? sql_template(SQL_WATERMARK_OF_TEXT, "text", sql) : g_strdup(sql);
        g_string_append_printf(order, "%s DESC NULLS LAST, ", value);
    }
    bool reversed = rows->load->run->plan->traits.newest_row_first;
    g_autofree char *place = of_batch(rows, reversed ? BATCH_CHAIN : BATCH_RANK);
    g_string_append_printf(order, "%s DESC, %s", place,
                           reversed ? "_tidemark_batch, _tidemark_row" : "_tidemark_row DESC");
    if (json_get(rows->tags, ROWS_OUTPUT))
        g_string_append(order, ", " ROWS_OUTPUT " DESC");
    return g_string_free(order, false);
}

char *rows_are_newer(const Rows *rows, const json_t *positions)
{
    g_autoptr(GString) any = g_string_new(NULL);
    bool is_json = load_is_json(rows->load);
    json_each (field, rows->load->collection->watermark) {
        g_autofree char *tag = g_strdup_printf(ROWS_VERSION "%zu", field_index);
        g_autofree char *position = json_scalar_text(json_get(positions, json_string_value(field)));
        if (!json_get(rows->tags, tag))
            continue;
        g_autofree char *literal = sql_quote_literal(position ?: "");
        g_autofree char *text = g_strconcat(literal, is_json ? "::text" : "", NULL);
        g_autofree char *own =
            sql_template(is_json ? SQL_WATERMARK_OF_TEXT : "{{text}}", "text", json_text(rows->tags, tag));
        g_autofree char *last = sql_template(is_json ? SQL_WATERMARK_OF_TEXT : "{{text}}", "text", text);
        if (position)
            sql_append(any, " OR ", "(%s) > (%s)", own, last);
        else
            sql_append(any, " OR ", "(%s) IS NOT NULL", own);
    }
    return g_strdup(any->len ? any->str : "true");
}

char *rows_new_value(const Rows *rows, const char *name)
{
    g_autofree char *quoted = sql_quote_ident(name);
    const char *field = columns_find(rows->columns, name)->field;
    if (!field || !json_get(rows->tags, ROWS_FIELDS))
        return g_strconcat("s.", quoted, NULL);
    g_autofree char *literal = sql_quote_literal(field);
    return sql_template(SQL_PATCHED_VALUE, "name", quoted, "field", literal);
}

char *rows_chain(const Rows *rows)
{
    return rows->load->run->plan->traits.batches_overlap ? of_batch(rows, BATCH_CHAIN) : g_strdup("0::integer");
}

bool rows_drop_tombstones(Rows *rows, GError **error)
{
    if (!json_get(rows->tags, ROWS_TOMBSTONE))
        return true;
    return table_exec(rows->load, &rows->tombstones, error, "DELETE FROM {{rows}} WHERE " ROWS_TOMBSTONE, "rows",
                      rows->relation);
}

bool rows_drop_tags(const Rows *rows, GError **error)
{
    g_autoptr(GString) drops = g_string_new("DROP IF EXISTS " STAGING_RECORD ", DROP IF EXISTS " ROWS_REASON);
    json_each_member (name, sql, rows->tags)
        if (json_text_is(rows->tags, name, name))
            sql_append(drops, ", ", "DROP %s", name);
    return table_exec(rows->load, NULL, error, "ALTER TABLE {{rows}} {{drops}}", "rows", rows->relation, "drops",
                      drops->str);
}

char *rows_hash(const char *alias, const json_t *columns)
{
    g_autofree char *pattern = g_strconcat(alias, ".{{name}}", NULL);
    g_autofree char *values = sql_join_template(columns, pattern, ", ");
    return g_strdup_printf("sha256(textsend(ROW(%s)::text))", values);
}

static bool count_superseded(Rows *rows, int64_t deleted)
{
    rows->count -= deleted;
    rows->superseded += deleted;
    return true;
}

bool rows_check_unique_keys(const Rows *rows, bool may_be_equal, GError **error)
{
    json_auto_t *names = columns_list_names(rows->columns);
    g_autofree char *print = rows_hash("s", names);
    g_autofree char *key = sql_quote_idents(rows->key);
    g_autofree char *sql = sql_template(may_be_equal ? SQL_FIND_CONFLICTING_KEY : SQL_FIND_REPEATED_KEY, "rows",
                                        rows->relation, "key", key, "print", print);
    json_auto_t *repeated = db_get_json(rows->load->db, sql, NULL, error);
    if (!json_is_string(repeated))
        return repeated != NULL;

    return fail(error, ERROR_DATA,
                "two rows of the source have the key (%s) = %s, and one would be lost. Set a key that tells them apart "
                "or, if they are versions of one row, set into.mode: merge",
                key, json_string_value(repeated));
}

bool rows_drop_older(Rows *rows, GError **error)
{
    g_autofree char *newest_first = rows_newest_first(rows);
    g_autofree char *key = sql_join_template(rows->key, "s.{{name}}", ", ");
    int64_t deleted;
    return table_exec(rows->load, &deleted, error, SQL_DELETE_OLDER_VERSIONS, "rows", rows->relation, "key", key,
                      "newest_first", newest_first) &&
           count_superseded(rows, deleted);
}

bool rows_drop_overlap(Rows *rows, const char *print, GError **error)
{
    if (!rows->load->run->plan->traits.batches_overlap || rows->load->session->outcome->batches->len < 2)
        return true;
    g_autofree char *series = rows_chain(rows);
    g_autofree char *listing = of_batch(rows, BATCH_OVERLAP_GROUP);
    int64_t deleted;
    return table_exec(rows->load, &deleted, error, SQL_DELETE_OVERLAP, "rows", rows->relation, "print", print, "series",
                      series, "listing", listing) &&
           count_superseded(rows, deleted);
}
