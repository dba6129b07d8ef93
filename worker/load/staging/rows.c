#include "worker/load/staging/rows.h"

#include "common/db/sql.h"
#include "worker/load/staging/rows.sql.h"
#include "worker/load/staging/staging.h"

/* The numbers that each batch has, and that SQL can look up for a row. */
typedef enum {
    BATCH_RANK,          /* its place among all batches, in source order */
    BATCH_CHAIN,         /* BatchResult.chain */
    BATCH_OVERLAP_GROUP, /* BatchResult.overlap_group */
} BatchProperty;

Rows *rows_new(const TableLoad *load, int64_t count, const json_t *fields)
{
    Rows *rows = g_new(Rows, 1);
    *rows = (Rows){
        .load = load,
        .origin = load->staging->table,
        .tags = json_object(),
        .versions = json_object(),
        .key = json_array(),
        .watermark = json_array(),
        .traced_watermark = json_array(),
        .fields = fields ? json_deep_copy(fields) : json_array(),
        .count = count,
    };
    rows_rebase(rows, load->staging->table);

    /* These tags are columns of staging, so the SQL for each is its name. */
    const char *const staged_tags[] = {"_tidemark_batch", "_tidemark_attempt", "_tidemark_row"};
    for (size_t i = 0; i < G_N_ELEMENTS(staged_tags); i++)
        json_object_set_new(rows->tags, staged_tags[i], json_string(staged_tags[i]));
    if (load->stream->has_send_times)
        json_object_set_new(rows->tags, STAGING_SENT_AT, json_string(STAGING_SENT_AT));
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
    json_decref(rows->traced_watermark);
    json_decref(rows->fields);
    g_free(rows);
}

bool rows_set_columns(Rows *rows, GPtrArray *columns)
{
    g_clear_pointer(&rows->columns, g_ptr_array_unref);
    rows->columns = columns;
    return columns != NULL;
}

json_t *rows_advance_fields(Rows *rows)
{
    size_t index = rows->next_fields_index++;

    /* No earlier run has inferred fields at this place. */
    if (index == json_array_size(rows->fields))
        json_array_append_new(rows->fields, json_object());
    return json_array_get(rows->fields, index);
}

/* What to select from to get the outcome of the steps so far, within a query that defines _tidemark_base. */
static const char *last_step(const Rows *rows)
{
    return rows->steps ?: "_tidemark_base";
}

char *rows_within(const Rows *rows, const char *range)
{
    return sql_template(SQL_STEPS_WITHIN_RANGE, "base", rows->base, "range", range, "steps", last_step(rows));
}

/* Wraps the steps so far in one more, which selects `list` from the rows that meet `condition`. */
static void add_step(Rows *rows, const char *list, const char *condition)
{
    /* OFFSET 0 keeps the planner from merging the steps. It might otherwise try a later step's expressions on rows that
     * this step leaves out, and fail on them. */
    char *steps = g_strdup_printf("(SELECT %s FROM %s source WHERE %s OFFSET 0)", list, last_step(rows), condition);
    g_free(rows->steps);
    rows->steps = steps;

    g_free(rows->relation);
    rows->relation = rows_within(rows, "true");
}

char *rows_list_tags(const Rows *rows)
{
    GString *list = g_string_new(NULL);
    json_each_member (tag, sql, rows->tags)
        sql_append(list, ", ", "%s AS %s", json_string_value(sql), tag);
    return g_string_free(list, false);
}

void rows_select(Rows *rows, const char *list)
{
    g_autofree char *tags = rows_list_tags(rows);
    g_autoptr(GString) list_with_tags = g_string_new(list);
    sql_append(list_with_tags, ", ", "%s", tags);
    add_step(rows, list_with_tags->str, "true");

    /* After this step each tag is a column, whatever expression it was before. */
    json_each_member (tag, sql, rows->tags)
        json_string_set(sql, tag);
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

/* Returns SQL for a property of a row's batch: an array with an entry for each batch, indexed by the row's tag. */
static char *batch_property_sql(const Rows *rows, BatchProperty property)
{
    /* A table of a set has only some of its run's batches, so their numbers may begin anywhere, and have gaps. */
    const GPtrArray *results = rows->load->session->outcome->batches;
    int64_t highest = 1;
    list_each (const BatchResult, result, results)
        highest = MAX(highest, result->batch);
    int64_t lowest = highest;
    list_each (const BatchResult, result, results)
        lowest = MIN(lowest, result->batch);

    /* The results are in source order, and the array must be in the order of the batches' numbers. */
    size_t count = (size_t)(highest - lowest + 1);
    g_autofree int64_t *value_by_batch = g_new0(int64_t, count);
    list_each (const BatchResult, result, results) {
        const int64_t properties[] = {
            [BATCH_RANK] = result_index,
            [BATCH_CHAIN] = result->chain,
            [BATCH_OVERLAP_GROUP] = result->overlap_group,
        };
        value_by_batch[result->batch - lowest] = properties[property];
    }

    g_autoptr(GString) values = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        sql_append(values, ",", "%" G_GINT64_FORMAT, value_by_batch[i]);
    return g_strdup_printf("('{%s}'::integer[])[_tidemark_batch - %" G_GINT64_FORMAT "]", values->str, lowest - 1);
}

char *rows_comparable_text_sql(const char *text)
{
    return sql_template(SQL_WATERMARK_OF_TEXT, "text", text);
}

/* Returns SQL by which a watermark can be compared. A typed one is so already, but text from JSON is made a number. */
static char *comparable_watermark(const char *watermark, bool is_json_text)
{
    if (is_json_text)
        return rows_comparable_text_sql(watermark);
    return g_strdup(watermark);
}

char *rows_newest_first_sql(const Rows *rows)
{
    GString *order = g_string_new(NULL);
    json_each_member (tag, is_json_text, rows->versions) {
        g_autofree char *watermark = comparable_watermark(json_text(rows->tags, tag), json_is_true(is_json_text));
        g_string_append_printf(order, "%s DESC NULLS LAST, ", watermark);
    }

    if (rows->load->run->plan->traits.newest_row_first) {
        /* A later chain is still the newer one, but within a chain the rows go back in time. */
        g_autofree char *chain = batch_property_sql(rows, BATCH_CHAIN);
        g_string_append_printf(order, "%s DESC, _tidemark_batch, _tidemark_row", chain);
    } else {
        g_autofree char *rank = batch_property_sql(rows, BATCH_RANK);
        g_string_append_printf(order, "%s DESC, _tidemark_row DESC", rank);
    }

    /* Of the rows that a transformer has made from one, the last wins. */
    if (json_get(rows->tags, ROWS_OUTPUT))
        g_string_append(order, ", " ROWS_OUTPUT " DESC");
    return g_string_free(order, false);
}

/* Returns a condition that the SQL `watermark` is above `position`. Any value is above a NULL position. */
static char *watermark_is_above(const char *watermark, const char *position, bool is_json_text)
{
    g_autofree char *row_value = comparable_watermark(watermark, is_json_text);
    if (!position)
        return g_strdup_printf("(%s) IS NOT NULL", row_value);

    /* Beside a typed watermark the literal has no cast, and so takes the watermark's type. */
    g_autofree char *literal = sql_quote_literal(position);
    g_autofree char *constant = g_strconcat(literal, is_json_text ? "::text" : "", NULL);
    g_autofree char *position_value = comparable_watermark(constant, is_json_text);
    return g_strdup_printf("(%s) > (%s)", row_value, position_value);
}

char *rows_are_newer_sql(const Rows *rows, const json_t *positions)
{
    g_autoptr(GString) any_is_above = g_string_new(NULL);
    json_each (field, rows->load->collection->watermark) {
        /* A watermark that is no column of the rows, such as xmin, has no tag. */
        g_autofree char *tag = g_strdup_printf(ROWS_VERSION "%zu", field_index);
        const char *watermark = json_text(rows->tags, tag);
        if (!watermark)
            continue;

        g_autofree char *position = json_scalar_text(json_get(positions, json_string_value(field)));
        bool is_spelled = load_watermark_is_spelled(rows->load, json_string_value(field));
        g_autofree char *is_above = watermark_is_above(watermark, position, is_spelled);
        sql_append(any_is_above, " OR ", "%s", is_above);
    }

    if (any_is_above->len == 0)
        return g_strdup("true");
    return g_strdup(any_is_above->str);
}

char *rows_new_value_sql(const Rows *rows, const char *name)
{
    g_autofree char *quoted_name = sql_quote_ident(name);

    /* A patch can lack only a field of the source, and not a column that the route adds, such as one of its scope. */
    const char *field = columns_find(rows->columns, name)->field;
    if (!field || !json_get(rows->tags, ROWS_FIELDS))
        return g_strconcat("s.", quoted_name, NULL);

    g_autofree char *field_literal = sql_quote_literal(field);
    return sql_template(SQL_PATCHED_VALUE, "name", quoted_name, "field", field_literal);
}

char *rows_chain_sql(const Rows *rows)
{
    if (!rows->load->run->plan->traits.batches_overlap)
        return g_strdup("0::integer");
    return batch_property_sql(rows, BATCH_CHAIN);
}

char *rows_hash_sql(const char *alias, const Names *columns)
{
    g_autofree char *pattern = g_strconcat(alias, ".{{name}}", NULL);
    g_autofree char *values = sql_join_template(columns, pattern, ", ");
    return g_strdup_printf("sha256(textsend(ROW(%s)::text))", values);
}

static void count_as_superseded(Rows *rows, int64_t deleted)
{
    rows->count -= deleted;
    rows->superseded += deleted;
}

bool rows_drop_older(Rows *rows, GError **error)
{
    g_autofree char *newest_first = rows_newest_first_sql(rows);
    g_autofree char *key = sql_join_template(rows->key, "s.{{name}}", ", ");
    int64_t deleted;
    if (!table_exec(rows->load, &deleted, error, SQL_DELETE_OLDER_VERSIONS, "rows", rows->relation, "key", key,
                    "newest_first", newest_first))
        return false;

    count_as_superseded(rows, deleted);
    return true;
}

bool rows_drop_overlap(Rows *rows, const char *row_hash, GError **error)
{
    const TableLoad *load = rows->load;
    if (!load->run->plan->traits.batches_overlap || load->session->outcome->batches->len < 2)
        return true;

    g_autofree char *chain = rows_chain_sql(rows);
    g_autofree char *overlap_group = batch_property_sql(rows, BATCH_OVERLAP_GROUP);
    int64_t deleted;
    if (!table_exec(load, &deleted, error, SQL_DELETE_OVERLAP, "rows", rows->relation, "row_hash", row_hash, "chain",
                    chain, "overlap_group", overlap_group))
        return false;

    count_as_superseded(rows, deleted);
    return true;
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
    g_string_append(drops, ", DROP IF EXISTS " STAGING_SENT_AT);
    json_each_member (tag, sql, rows->tags) {
        /* A tag that is still an expression has no column to drop. */
        bool is_column = strcmp(json_string_value(sql), tag) == 0;
        if (is_column)
            sql_append(drops, ", ", "DROP %s", tag);
    }

    return table_exec(rows->load, NULL, error, "ALTER TABLE {{rows}} {{drops}}", "rows", rows->relation, "drops",
                      drops->str);
}

bool rows_check_unique_keys(const Rows *rows, bool may_be_equal, GError **error)
{
    json_auto_t *names = columns_list_names(rows->columns);
    g_autofree char *row_hash = rows_hash_sql("s", names);
    g_autofree char *key = sql_quote_idents(rows->key);
    const char *pattern = may_be_equal ? SQL_FIND_CONFLICTING_KEY : SQL_FIND_REPEATED_KEY;
    g_autofree char *sql = sql_template(pattern, "rows", rows->relation, "key", key, "row_hash", row_hash);

    json_auto_t *repeated_key = db_get_json(rows->load->db, sql, NULL, error);
    if (!repeated_key)
        return false;
    if (json_is_null(repeated_key))
        return true;

    return fail(error, ERROR_DATA,
                "two rows of the source have the key (%s) = %s, and one would be lost. Set a key that tells them apart "
                "or, if they are versions of one row, set into.mode: merge",
                key, json_string_value(repeated_key));
}

/* Whether the run's batches have read more than one item of `for_each`. */
static bool has_several_items(const Rows *rows)
{
    int64_t first_group = 0;
    list_each (const BatchResult, result, rows->load->session->outcome->batches) {
        /* A batch whose rows were discarded has the group 0. */
        if (first_group == 0)
            first_group = result->overlap_group;
        else if (result->overlap_group != 0 && result->overlap_group != first_group)
            return true;
    }
    return false;
}

bool rows_check_items_agree(const Rows *rows, const char *key, const char *row_hash, GError **error)
{
    if (!has_several_items(rows))
        return true;

    g_autofree char *item = batch_property_sql(rows, BATCH_OVERLAP_GROUP);
    g_autofree char *newest_first = rows_newest_first_sql(rows);
    const char *is_tombstone = json_text(rows->tags, ROWS_TOMBSTONE) ?: "false";
    g_autofree char *sql =
        sql_template(SQL_FIND_KEY_OF_SEVERAL_ITEMS, "rows", rows->relation, "key", key, "row_hash", row_hash, "item",
                     item, "newest_first", newest_first, "is_tombstone", is_tombstone);

    json_auto_t *shared_key = db_get_json(rows->load->db, sql, NULL, error);
    if (!shared_key)
        return false;
    if (json_is_null(shared_key))
        return true;

    return fail(error, ERROR_DATA,
                "two items of for_each have different rows with the key %s, and one would be lost. Put a field of the "
                "item in the key, as with add: {shop: parent.shop} and key: [shop, id]. If they are versions of one "
                "row, set into.mode: merge",
                json_string_value(shared_key));
}
