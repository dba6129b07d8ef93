#include "worker/load/rows.h"

#include "common/setting.h"
#include "common/sql.h"
#include "worker/load/cast.h"
#include "worker/load/rows.sql.h"

static bool fail_unknown_field(const char *setting, const char *field, const GPtrArray *incoming, GError **error)
{
    json_auto_t *known = json_array();
    for (unsigned i = 0; i < incoming->len; i++) {
        const Column *column = incoming->pdata[i];
        json_array_append_new(known, json_string(column->field ?: column->name));
    }
    g_autofree char *hint = settings_suggest(field, known);
    return fail_setting(error, setting, "names \"%s\", which no row has. %s", field, hint);
}

Rows *rows_new(const Load *load, const GPtrArray *incoming, int64_t count, bool by_key, GError **error)
{
    g_autoptr(Rows) rows = g_new(Rows, 1);
    *rows = (Rows){load, g_strdup(load->staging), count, json_array(), json_array()};
    json_each (field, by_key ? load_key(load) : NULL) {
        const Column *column = columns_find_field(incoming, json_string_value(field));
        if (!column) {
            fail_unknown_field("key", json_string_value(field), incoming, error);
            return NULL;
        }
        json_array_append_new(rows->key, json_string(column->name));
    }
    /* A typed source has checked its own watermark, which need not be a column: xmin is not. */
    bool inferred = json_get(load->order, "columns") != NULL;
    json_each (field, json_get(load->settings, "watermark")) {
        const Column *column = columns_find_field(incoming, json_string_value(field));
        if (column) {
            json_array_append_new(rows->watermark, json_string(column->name));
        } else if (inferred && count) {
            fail_unknown_field("watermark", json_string_value(field), incoming, error);
            return NULL;
        }
    }
    return g_steal_pointer(&rows);
}

void rows_free(Rows *rows)
{
    g_free(rows->relation);
    json_decref(rows->key);
    json_decref(rows->watermark);
    g_free(rows);
}

bool rows_cast(Rows *rows, const GPtrArray *incoming, const GPtrArray *columns, bool to_keep, GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);
    bool differs = false;
    for (unsigned i = 0; i < incoming->len; i++) {
        const Column *from = incoming->pdata[i], *to = columns_find(columns, from->name);
        g_autofree char *value = cast_expression(from, to);
        g_autofree char *name = sql_name(to->name);
        sql_append(list, ", ", "%s AS %s", value, name);
        differs |= strcmp(value, name) != 0;
    }
    if (!differs)
        return true;
    g_free(rows->relation);
    rows->relation = g_strdup_printf("tidemark_load.%s_typed", rows->load->name);
    return load_run(rows->load, NULL, error, SQL_COPY_TYPED, "persistence", to_keep ? "" : "UNLOGGED", "copy",
                    rows->relation, "columns", list->str);
}

bool rows_drop(const Rows *rows, GError **error)
{
    return strcmp(rows->relation, rows->load->staging) == 0 ||
           load_run(rows->load, NULL, error, "DROP TABLE {{rows}}", "rows", rows->relation);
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

/* An array literal that gives each batch's rank in the plan's order. */
static char *batch_ranks(const json_t *results)
{
    g_autofree size_t *ranks = g_new0(size_t, json_array_size(results) + 1);
    json_each (result, results)
        ranks[json_integer_value(json_array_get(result, 0))] = result_index;
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t batch = 1; batch <= json_array_size(results); batch++)
        sql_append(list, ",", "%zu", ranks[batch]);
    return g_strdup_printf("'{%s}'", list->str);
}

static bool delete_older_versions(const Rows *rows, const GPtrArray *incoming, int64_t *deleted, GError **error)
{
    g_autoptr(GString) newest_first = g_string_new(NULL);
    json_each (name, rows->watermark) {
        g_autofree char *column = sql_name(json_string_value(name));
        g_autofree char *text = g_strdup_printf("btrim(s.%s::text, '\"')", column);
        g_autofree char *value = columns_find(incoming, json_string_value(name))->field
                                     ? sql_fill(SQL_WATERMARK_OF_TEXT, "text", text)
                                     : g_strconcat("s.", column, NULL);
        g_string_append_printf(newest_first, "%s DESC NULLS LAST, ", value);
    }
    g_autofree char *names = sql_names(rows->key);
    g_autofree char *key = sql_each(rows->key, "s.{{name}}", ", ");
    g_autofree char *ranks = batch_ranks(json_get(rows->load->order, "results"));
    return check_key_is_whole(rows, names, error) &&
           load_run(rows->load, deleted, error, SQL_DELETE_OLDER_VERSIONS, "rows", rows->relation, "key", key,
                    "newest_first", newest_first->str, "ranks", ranks);
}

static bool delete_overlap(const Rows *rows, const GPtrArray *incoming, int64_t *deleted, GError **error)
{
    json_auto_t *names = json_array();
    for (unsigned i = 0; i < incoming->len; i++)
        json_array_append_new(names, json_string(((Column *)incoming->pdata[i])->name));
    g_autofree char *print = rows_fingerprint("s", names);
    return load_run(rows->load, deleted, error, SQL_DELETE_OVERLAP, "rows", rows->relation, "print", print);
}

bool rows_deduplicate(Rows *rows, const GPtrArray *incoming, int64_t *superseded, GError **error)
{
    const Load *load = rows->load;
    /* A cast can make equal what was not, as text "01" and "1" are as integers. */
    bool vouched_for = json_flag(load->plan, "key_is_unique") &&
                       json_equal(load_key(load), json_get(load->plan, "key")) &&
                       strcmp(rows->relation, load->staging) == 0;
    bool overlaps = json_flag(load->plan, "overlaps") && json_array_size(json_get(load->order, "results")) > 1;
    *superseded = 0;
    bool done = json_array_size(rows->key) ? vouched_for || delete_older_versions(rows, incoming, superseded, error)
                                           : !overlaps || delete_overlap(rows, incoming, superseded, error);
    rows->count -= *superseded;
    return done;
}
