#include "worker/load/rows.h"

#include "common/sql.h"
#include "worker/load/cast.h"
#include "worker/load/rows.sql.h"
#include "worker/load/staging.h"

/* The members of each of an order's `results`. */
enum { RESULT_BATCH = 0, RESULT_SERIES = 3, RESULT_LISTING = 4, RESULT_RANK = -1 };

Rows *rows_new(const Load *load)
{
    Rows *rows = g_new(Rows, 1);
    *rows = (Rows){load, g_strdup(load->staging), NULL, json_object(), json_object(), json_array(), json_array()};
    const char *const tags[] = {"_tidemark_batch", "_tidemark_attempt", "_tidemark_row"};
    for (size_t i = 0; i < G_N_ELEMENTS(tags); i++)
        json_object_set_new(rows->tags, tags[i], json_string(tags[i]));
    return rows;
}

void rows_free(Rows *rows)
{
    g_free(rows->relation);
    g_clear_pointer(&rows->columns, g_ptr_array_unref);
    g_clear_pointer(&rows->staged, g_ptr_array_unref);
    json_decref(rows->tags);
    json_decref(rows->versions);
    json_decref(rows->key);
    json_decref(rows->watermark);
    g_free(rows);
}

void rows_select(Rows *rows, const char *list, const char *where)
{
    g_autoptr(GString) all = g_string_new(list);
    json_each_member (name, sql, rows->tags) {
        sql_append(all, ", ", "%s AS %s", json_string_value(sql), name);
        json_string_set(sql, name);
    }
    g_autofree char *before = rows->relation;
    rows->relation = g_strdup_printf("(SELECT %s FROM %s s WHERE %s)", all->str, before, where);
}

/* SQL for one member of the result of a row's batch. */
static char *of_batch(const Rows *rows, int member)
{
    const json_t *results = json_get(rows->load->order, "results");
    g_autofree int64_t *values = g_new0(int64_t, json_array_size(results) + 1);
    json_each (result, results)
        values[json_integer_value(json_array_get(result, RESULT_BATCH))] =
            member == RESULT_RANK ? (int64_t)result_index : json_integer_value(json_array_get(result, member));
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t batch = 1; batch <= json_array_size(results); batch++)
        sql_append(list, ",", "%" G_GINT64_FORMAT, values[batch]);
    return g_strdup_printf("('{%s}'::integer[])[_tidemark_batch]", list->str);
}

char *rows_newest_first(const Rows *rows)
{
    GString *order = g_string_new(NULL);
    json_each_member (tag, is_text, rows->versions) {
        const char *sql = json_text(rows->tags, tag);
        g_autofree char *value = json_is_true(is_text) ? sql_fill(SQL_WATERMARK_OF_TEXT, "text", sql) : g_strdup(sql);
        g_string_append_printf(order, "%s DESC NULLS LAST, ", value);
    }
    bool reversed = json_flag(rows->load->plan, "newest_first");
    g_autofree char *place = of_batch(rows, reversed ? RESULT_SERIES : RESULT_RANK);
    g_string_append_printf(order, "%s DESC, %s", place,
                           reversed ? "_tidemark_batch, _tidemark_row" : "_tidemark_row DESC");
    return g_string_free(order, false);
}

static bool is_staging(const Rows *rows)
{
    return strcmp(rows->relation, rows->load->staging) == 0;
}

bool rows_cast(Rows *rows, const GPtrArray *columns, bool to_keep, GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);
    bool differs = !is_staging(rows) || rows->staged->len != rows->columns->len;
    for (unsigned i = 0; i < rows->columns->len; i++) {
        const Column *from = rows->columns->pdata[i], *to = columns_find(columns, from->name);
        if (!cast_check(rows->load, rows->relation, from, to, error))
            return false;
        g_autofree char *value = cast_expression(from, to);
        g_autofree char *name = sql_name(to->name);
        sql_append(list, ", ", "%s AS %s", value, name);
        differs =
            differs || strcmp(value, name) != 0 || strcmp(to->name, ((Column *)rows->staged->pdata[i])->name) != 0;
    }
    if (!differs)
        return true;
    rows_select(rows, list->str, "true");
    g_autofree char *query = rows->relation;
    rows->relation = g_strdup_printf("tidemark_load.%s_typed", rows->load->name);
    int64_t before = rows->count;
    bool copied = load_run(rows->load, &rows->count, error, "CREATE {{persistence}} TABLE {{copy}} AS {{query}}",
                           "persistence", to_keep ? "" : "UNLOGGED", "copy", rows->relation, "query", query);
    rows->superseded += before - rows->count; /* as patches that were folded into one */
    return copied;
}

bool rows_drop(const Rows *rows, GError **error)
{
    return is_staging(rows) || load_run(rows->load, NULL, error, "DROP TABLE {{rows}}", "rows", rows->relation);
}

bool rows_drop_tombstones(const Rows *rows, GError **error)
{
    return !json_get(rows->tags, ROWS_TOMBSTONE) ||
           load_run(rows->load, NULL, error, "DELETE FROM {{rows}} WHERE " ROWS_TOMBSTONE, "rows", rows->relation);
}

bool rows_drop_tags(const Rows *rows, GError **error)
{
    g_autoptr(GString) drops = g_string_new("DROP IF EXISTS " STAGING_RECORD);
    json_each_member (name, sql, rows->tags)
        if (json_text_is(rows->tags, name, name))
            sql_append(drops, ", ", "DROP %s", name);
    return load_run(rows->load, NULL, error, "ALTER TABLE {{rows}} {{drops}}", "rows", rows->relation, "drops",
                    drops->str);
}

char *rows_fingerprint(const char *alias, const json_t *columns)
{
    g_autofree char *pattern = g_strconcat(alias, ".{{name}}", NULL);
    g_autofree char *values = sql_each(columns, pattern, ", ");
    return g_strdup_printf("sha256(textsend(ROW(%s)::text))", values);
}

static bool check_key_is_whole(const Rows *rows, const char *key, GError **error)
{
    g_autofree char *sql = sql_fill(SQL_FIND_NULL_KEY, "rows", rows->relation, "key", key);
    g_autoptr(PGresult) found = db_query(rows->load->db, sql, NULL, error);
    if (PQntuples(found))
        return fail(error, ERROR_DATA, "%s has no value for its key (%s). Choose a key that every row has",
                    PQgetvalue(found, 0, 0), key);
    return found != NULL;
}

static bool delete_older_versions(const Rows *rows, int64_t *deleted, GError **error)
{
    g_autofree char *newest_first = rows_newest_first(rows);
    g_autofree char *names = sql_names(rows->key);
    g_autofree char *key = sql_each(rows->key, "s.{{name}}", ", ");
    return check_key_is_whole(rows, names, error) &&
           load_run(rows->load, deleted, error, SQL_DELETE_OLDER_VERSIONS, "rows", rows->relation, "key", key,
                    "newest_first", newest_first);
}

static bool delete_overlap(const Rows *rows, int64_t *deleted, GError **error)
{
    json_auto_t *names = json_array();
    for (unsigned i = 0; i < rows->columns->len; i++)
        json_array_append_new(names, json_string(((Column *)rows->columns->pdata[i])->name));
    g_autofree char *print = rows_fingerprint("s", names);
    g_autofree char *series = of_batch(rows, RESULT_SERIES);
    g_autofree char *listing = of_batch(rows, RESULT_LISTING);
    return load_run(rows->load, deleted, error, SQL_DELETE_OVERLAP, "rows", rows->relation, "print", print, "series",
                    series, "listing", listing);
}

bool rows_deduplicate(Rows *rows, GError **error)
{
    const Load *load = rows->load;
    /* A cast can make equal what was not, as text "1.0" and "1" are as integers. */
    bool vouched_for = json_flag(load->plan, "key_is_unique") &&
                       json_equal(load_key(load), json_get(load->plan, "key")) && is_staging(rows);
    bool overlaps = json_flag(load->plan, "overlaps") && json_array_size(json_get(load->order, "results")) > 1;
    int64_t deleted = 0;
    bool done = json_array_size(rows->key) ? vouched_for || delete_older_versions(rows, &deleted, error)
                                           : !overlaps || delete_overlap(rows, &deleted, error);
    rows->count -= deleted;
    rows->superseded += deleted;
    return done;
}
