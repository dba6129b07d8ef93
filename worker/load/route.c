#include "worker/load/route.h"

#include "common/match.h"
#include "common/sql.h"
#include "worker/connector.h"
#include "worker/load/layout.h"
#include "worker/load/route.sql.h"
#include "worker/load/staging.h"

static bool is_json(const Rows *rows)
{
    return json_int(rows->load->plan, "format") == ROWS_JSON;
}

static char *steps_to_sql(char *const *steps)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (; *steps; steps++) {
        g_autofree char *literal = sql_literal(*steps);
        sql_append(list, ", ", "%s", literal);
    }
    return g_strdup_printf("ARRAY[%s]::text[]", list->str);
}

/* SQL for the text at a path into a source's row. A field that no JSON record has is merely absent. */
static char *text_at(const Rows *rows, const Path *path, const char *setting, GError **error)
{
    const Column *column = is_json(rows) ? NULL : columns_require_field(rows->columns, path->steps[0], setting, error);
    if (!column && !is_json(rows))
        return NULL;
    g_autofree char *steps = steps_to_sql(path->steps + (column != NULL));
    return g_strdup_printf("(%s #>> %s)", column ? column->json : STAGING_RECORD, steps);
}

static char *condition_to_sql(const Condition *condition, const char *text)
{
    static const char *const TESTS[] = {
        [MATCH_ONE_OF] = "{{it}} IN ({{operand}})",
        [MATCH_PRESENT] = "{{it}} IS NOT NULL",
        [MATCH_ABSENT] = "{{it}} IS NULL",
        [MATCH_CONTAINS] = "strpos({{it}}, {{operand}}) > 0",
        [MATCH_ABOVE] = "substring({{it}} FROM '^-?\\d+(?:\\.\\d+)?$')::numeric > {{operand}}",
    };
    g_autoptr(GString) operand = g_string_new(NULL);
    json_each (value, condition->texts) {
        g_autofree char *literal = sql_literal(json_string_value(value));
        sql_append(operand, ", ", "%s", literal);
    }
    return sql_fill(TESTS[condition->test], "it", text, "operand", operand->str);
}

/* SQL that is true or false, for the match in into.NAME; `otherwise` if there is none. */
static char *match_to_sql(const Rows *rows, const char *name, const char *otherwise, GError **error)
{
    g_autofree char *setting = g_strconcat("into.", name, NULL);
    g_autoptr(GPtrArray) conditions = match_parse(json_get(rows->load->into, name), PATH_BARE, setting, error);
    g_autoptr(GString) all = g_string_new(NULL);
    for (unsigned i = 0; conditions && i < conditions->len; i++) {
        const Condition *condition = conditions->pdata[i];
        g_autofree char *text = text_at(rows, condition->path, setting, error);
        if (!text)
            return NULL;
        g_autofree char *test = condition_to_sql(condition, text);
        sql_append(all, " AND ", "%s", test);
    }
    return !conditions ? NULL : all->len ? g_strdup_printf("((%s) IS TRUE)", all->str) : g_strdup(otherwise);
}

/* A typed source has checked its own watermark, which need not be a column: xmin is not. */
static bool tag_versions(Rows *rows, GError **error)
{
    json_each (field, json_get(rows->load->settings, "watermark")) {
        bool must_exist = is_json(rows) && rows->count;
        const Column *column =
            columns_require_field(rows->columns, json_string_value(field), "watermark", must_exist ? error : NULL);
        if (!column && must_exist)
            return false;
        if (!column)
            continue;
        g_autofree char *tag = g_strdup_printf("_tidemark_version_%zu", field_index);
        json_object_set_new(rows->tags, tag, json_string(is_json(rows) ? column->text : column->value));
        json_object_set_new(rows->versions, tag, json_boolean(is_json(rows)));
        if (!json_get(rows->load->into, "row"))
            json_array_append_new(rows->watermark, json_string(column->name));
    }
    return true;
}

/* Each of the key's fields in `record`, as `pattern` has {{field}}. */
static char *each_key_field(const Rows *rows, const char *pattern)
{
    GString *list = g_string_new(NULL);
    json_each (field, load_key(rows->load)) {
        g_autofree char *literal = sql_literal(json_string_value(field));
        g_autofree char *item = sql_fill(pattern, "field", literal);
        sql_append(list, ", ", "%s", item);
    }
    return g_string_free(list, false);
}

static char *list_payload(const Rows *rows, const char *is_tombstone)
{
    const char *row = json_text(rows->load->into, "row");
    if (row) {
        g_autoptr(Path) path = path_parse(row, PATH_BARE, "into.row", NULL);
        g_autofree char *steps = steps_to_sql(path->steps);
        g_autofree char *inner = g_strdup_printf("(" STAGING_RECORD " #> %s)", steps);
        g_autofree char *key = each_key_field(rows, "{{field}}, " STAGING_RECORD "->{{field}}");
        return sql_fill(SQL_INNER_ROW, "row", inner, "is_tombstone", is_tombstone, "key", key);
    }
    GString *list = g_string_new(is_json(rows) ? STAGING_RECORD : NULL);
    for (unsigned i = 0; !is_json(rows) && i < rows->columns->len; i++)
        sql_append(list, ", ", "%s", ((Column *)rows->columns->pdata[i])->value);
    return g_string_free(list, false);
}

static bool select_rows(Rows *rows, GError **error)
{
    const json_t *into = rows->load->into;
    if (json_get(into, "row") && !is_json(rows))
        return fail_setting(error, "into.row", "needs a source of JSON records");
    if (!json_get(into, "row") && !json_get(into, "match") && !json_get(into, "deleted"))
        return true;
    g_autofree char *is_taken = match_to_sql(rows, "match", "true", error);
    g_autofree char *is_tombstone = is_taken ? match_to_sql(rows, "deleted", "false", error) : NULL;
    if (!is_tombstone)
        return false;
    if (json_get(into, "deleted"))
        json_object_set_new(rows->tags, ROWS_TOMBSTONE, json_string(is_tombstone));
    g_autofree char *payload = list_payload(rows, is_tombstone);
    rows_select(rows, payload, is_taken);

    int64_t before = rows->count;
    bool counted = !json_get(into, "match") ||
                   load_run(rows->load, &rows->count, error, "SELECT count(*) FROM {{rows}} s", "rows", rows->relation);
    rows->skipped = before - rows->count;
    return counted;
}

/* A source whose tombstones have no watermark can only mean its order to tell. */
static bool heed_bare_tombstones(Rows *rows, GError **error)
{
    const char *version = json_object_iter_key(json_object_iter(rows->versions));
    int64_t has_bare = 0;
    if (version && json_get(rows->tags, ROWS_TOMBSTONE) &&
        !load_run(rows->load, &has_bare, error, SQL_HAS_BARE_TOMBSTONE, "rows", rows->relation, "version", version))
        return false;
    if (has_bare)
        json_object_clear(rows->versions);
    return true;
}

static bool infer_inner_columns(Rows *rows, const Target *target, GError **error)
{
    g_autofree char *sql = sql_fill(SQL_INFER_FIELDS, "rows", rows->relation);
    json_auto_t *seen = db_get_json(rows->load->db, sql, NULL, error);
    if (seen && rows->count && !json_array_size(seen))
        return fail_setting(error, "into.row", "points at no object in any record");
    g_ptr_array_unref(rows->columns);
    rows->columns = seen ? columns_infer(rows->load, NULL, seen, target->fields, error) : NULL;
    return rows->columns != NULL;
}

/* A field such as @removed, which only tombstones have, would be a column of nothing but nulls. */
static void drop_tombstone_field(Rows *rows)
{
    g_autoptr(GPtrArray) conditions = match_parse(json_get(rows->load->into, "deleted"), PATH_BARE, "", NULL);
    const Condition *only = conditions->len == 1 ? conditions->pdata[0] : NULL;
    if (only && only->test == MATCH_PRESENT && !only->path->steps[1] && is_json(rows) &&
        !json_get(rows->load->into, "row"))
        g_ptr_array_remove(rows->columns, columns_find_field(rows->columns, only->path->steps[0]));
}

static void fold_patches(Rows *rows)
{
    g_autofree char *key = each_key_field(rows, STAGING_RECORD "->{{field}}");
    g_autofree char *newest_first = rows_newest_first(rows);
    g_autofree char *before = rows->relation;
    rows->relation = sql_fill(SQL_FOLD_PATCHES, "rows", before, "key", key, "newest_first", newest_first,
                              "is_tombstone", json_text(rows->tags, ROWS_TOMBSTONE) ?: "false");
    json_auto_t *tags = json_copy(rows->tags);
    json_each_member (tag, sql, tags)
        if (g_str_has_prefix(tag, "_tidemark_version_"))
            json_object_del(rows->tags, tag);
    json_object_clear(rows->versions);
    json_object_set_new(rows->tags, ROWS_FIELDS, json_string(ROWS_FIELDS));
}

static bool add_scope_and_key(Rows *rows, const Policy *policy, GError **error)
{
    json_each_member (name, value, json_get(rows->load->into, "scope")) {
        g_autofree char *usable = column_name_for_field(name);
        if (columns_find(rows->columns, name) || strcmp(usable, name) != 0)
            return fail_setting(error, "into.scope", "names \"%s\", which is the source's or reserved. Choose another",
                                name);
        columns_add_constant(rows->columns, name, json_string_value(value));
        if (policy->matching == BY_KEY)
            json_array_append_new(rows->key, json_string(name));
    }
    json_each (field, policy->matching == BY_KEY ? load_key(rows->load) : NULL) {
        const Column *column = columns_require_field(rows->columns, json_string_value(field), "key", error);
        if (!column)
            return false;
        if (!json_has_text(rows->key, column->name))
            json_array_append_new(rows->key, json_string(column->name));
    }
    return true;
}

bool route_rows(Rows *rows, const Target *target, const Policy *policy, GError **error)
{
    const Load *load = rows->load;
    bool is_inner = json_get(load->into, "row") != NULL;
    g_autoptr(Layout) layout = is_json(rows) ? layout_settle(load, NULL, error) : NULL;
    rows->staged = layout || !is_json(rows) ? columns_of_table(load, load->staging, error) : NULL;
    if (!rows->staged)
        return false;
    rows->columns = is_json(rows) ? columns_infer(load, rows->staged, json_get(load->order, "columns"),
                                                  is_inner ? NULL : target->fields, error)
                                  : columns_of_table(load, load->staging, error);
    if (!rows->columns || !tag_versions(rows, error) || !select_rows(rows, error) ||
        !heed_bare_tombstones(rows, error) || (is_inner && !infer_inner_columns(rows, target, error)))
        return false;
    if (rows->count && !rows->columns->len)
        return fail(error, ERROR_DATA, "the records have no fields");
    drop_tombstone_field(rows);
    if (policy->patches && is_json(rows))
        fold_patches(rows);
    return add_scope_and_key(rows, policy, error);
}
