#include "worker/load/transform/select_rows.h"

#include "common/config/match.h"
#include "common/db/sql.h"
#include "worker/interface/connector.h"
#include "worker/load/staging/fields.h"
#include "worker/load/staging/layout.h"
#include "worker/load/staging/staging.h"
#include "worker/load/transform/route_key.h"
#include "worker/load/transform/select_rows.sql.h"
#include "worker/load/transform/transform.h"

static char *steps_to_sql(char *const *steps)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (; *steps; steps++) {
        g_autofree char *literal = sql_quote_literal(*steps);
        sql_append(list, ", ", "%s", literal);
    }
    return g_strdup_printf("ARRAY[%s]::text[]", list->str);
}

/* SQL for the text at a path into a source's row. A field that no JSON record has is merely absent. */
static char *text_at(const Rows *rows, const Path *path, const char *setting, GError **error)
{
    const Column *column =
        load_is_json(rows->load) ? NULL : columns_require(rows->columns, path->steps[0], setting, error);
    if (!column && !load_is_json(rows->load))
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
        g_autofree char *literal = sql_quote_literal(json_string_value(value));
        sql_append(operand, ", ", "%s", literal);
    }
    return sql_template(TESTS[condition->test], "it", text, "operand", operand->str);
}

/* SQL that is true or false, for the match in into.NAME; `otherwise` if there is none. */
static char *match_to_sql(const Rows *rows, const json_t *match, const char *name, const char *otherwise,
                          GError **error)
{
    g_autofree char *setting = g_strconcat("into.", name, NULL);
    g_autoptr(GPtrArray) conditions = match_parse(match, PATH_BARE, setting, error);
    g_autoptr(GString) all = g_string_new(NULL);
    for (unsigned i = 0; conditions && i < conditions->len; i++) {
        const Condition *condition = conditions->pdata[i];
        g_autofree char *text = text_at(rows, condition->path, setting, error);
        if (!text)
            return NULL;
        /* A source's own mark of a tombstone is a time, which may be empty in place of null. */
        g_autofree char *value =
            sql_template(match == rows->load->stream->tombstones ? "nullif({{it}}, '')" : "{{it}}", "it", text);
        g_autofree char *test = condition_to_sql(condition, value);
        sql_append(all, " AND ", "%s", test);
    }
    return !conditions ? NULL : all->len ? g_strdup_printf("((%s) IS TRUE)", all->str) : g_strdup(otherwise);
}

/* A typed source has checked its own watermark, which need not be a column: xmin is not. */
static bool tag_versions(Rows *rows, GError **error)
{
    json_each (field, rows->load->collection->watermark) {
        bool must_exist = load_is_json(rows->load) && rows->count;
        const Column *column =
            columns_require(rows->columns, json_string_value(field), "watermark", must_exist ? error : NULL);
        if (!column && must_exist)
            return false;
        if (!column)
            continue;
        g_autofree char *quoted = sql_quote_ident(column->field);
        g_autofree char *tag = g_strdup_printf(ROWS_VERSION "%zu", field_index);
        json_object_set_new(rows->tags, tag, json_string(load_is_json(rows->load) ? column->text : quoted));
        json_object_set_new(rows->versions, tag, json_boolean(load_is_json(rows->load)));
        if (!rows->load->route->row_path && !route_changes_columns(rows->load->route))
            json_array_append_new(rows->watermark, json_string(column->name));
    }
    return true;
}

/* Each of the key's fields in `record`, as `pattern` has {{field}}. */
static char *each_key_field(const Rows *rows, const char *pattern)
{
    GString *list = g_string_new(NULL);
    json_each (field, load_key(rows->load)) {
        g_autofree char *literal = sql_quote_literal(json_string_value(field));
        g_autofree char *item = sql_template(pattern, "field", literal);
        sql_append(list, ", ", "%s", item);
    }
    return g_string_free(list, false);
}

static void select_inner_rows(Rows *rows, const char *is_tombstone)
{
    g_autoptr(Path) path = path_parse(rows->load->route->row_path, PATH_BARE, "into.row", NULL);
    g_autofree char *steps = steps_to_sql(path->steps);
    g_autofree char *inner = g_strdup_printf("(" STAGING_RECORD " #> %s)", steps);
    g_autofree char *key = each_key_field(rows, "{{field}}, " STAGING_RECORD "->{{field}}");
    g_autofree char *record = sql_template(SQL_INNER_ROW, "row", inner, "is_tombstone", is_tombstone, "key", key);
    rows_select(rows, record);
}

static bool select_rows(Rows *rows, GError **error)
{
    const TableLoad *load = rows->load;
    if (load->route->row_path && !load_is_json(load))
        return fail_setting(error, "into.row", "needs a source of JSON records");
    g_autofree char *is_taken = match_to_sql(rows, load->route->match, "match", "true", error);
    g_autofree char *is_tombstone =
        is_taken ? match_to_sql(rows, load_tombstones(load), "deleted", "false", error) : NULL;
    if (!is_tombstone)
        return false;
    if (load_is_replay(load)) {
        g_autofree char *is_own = sql_template(SQL_IS_OWN_LETTER, "owner", load->owner);
        rows_filter(rows, is_own);
    }
    if (load->route->match)
        rows_filter(rows, is_taken);
    if (load_tombstones(load))
        json_object_set_new(rows->tags, ROWS_TOMBSTONE, json_string(is_tombstone));
    if (load->route->row_path)
        select_inner_rows(rows, is_tombstone);
    return true;
}

/* A source whose tombstones have no watermark can only mean its order to tell. */
static bool ignore_watermarks_if_tombstones_lack_them(Rows *rows, GError **error)
{
    const char *version = json_object_iter_key(json_object_iter(rows->versions));
    int64_t has_bare = 0;
    if (version && json_get(rows->tags, ROWS_TOMBSTONE) &&
        !table_exec(rows->load, &has_bare, error, SQL_HAS_BARE_TOMBSTONE, "rows", rows->relation, "version",
                    json_text(rows->tags, version), "is_tombstone", json_text(rows->tags, ROWS_TOMBSTONE)))
        return false;
    if (has_bare)
        json_object_clear(rows->versions);
    return true;
}

static bool infer_inner_columns(Rows *rows, GError **error)
{
    const TableLoad *load = rows->load;
    json_auto_t *seen = fields_seen_in(load->db, rows->relation, error);
    int64_t has_rows = 0;
    if (!seen || (!json_array_size(seen) && !table_exec(load, &has_rows, error, SQL_HAS_ROWS, "rows", rows->relation)))
        return false;
    if (has_rows)
        return fail_setting(error, "into.row", "points at no object in any record");
    Records records = {NULL, seen, rows_next_fields(rows), .is_sources = true,
                       .keeps_types = transform_is_wanted(load)};
    return rows_set_columns(rows, fields_of_records(load, &records, error));
}

/* A field such as @removed, which only tombstones have, would be a column of nothing but nulls. */
static void drop_tombstone_field(Rows *rows)
{
    g_autoptr(GPtrArray) conditions = match_parse(load_tombstones(rows->load), PATH_BARE, "", NULL);
    const Condition *only = conditions->len == 1 ? conditions->pdata[0] : NULL;
    if (only && only->test == MATCH_PRESENT && !only->path->steps[1] && load_is_json(rows->load) &&
        !rows->load->route->row_path)
        g_ptr_array_remove(rows->columns, columns_find_field(rows->columns, only->path->steps[0]));
}

static bool fold_patches(Rows *rows, GError **error)
{
    const TableLoad *load = rows->load;
    g_autofree char *key = each_key_field(rows, STAGING_RECORD "->{{field}}");
    g_autofree char *newest_first = rows_newest_first(rows);
    g_autofree char *query =
        sql_template(SQL_FOLD_PATCHES, "rows", rows->relation, "key", key, "newest_first", newest_first, "is_tombstone",
                     json_text(rows->tags, ROWS_TOMBSTONE) ?: "false");
    const char *folded = scratch_table_name(load->session);
    int64_t taken, left;
    if (!table_exec(load, &taken, error, "SELECT count(*) FROM {{rows}} s", "rows", rows->relation) ||
        !table_exec(load, &left, error, "CREATE UNLOGGED TABLE {{folded}} AS {{query}}", "folded", folded, "query",
                    query))
        return false;
    rows->skipped += rows->count - taken;
    rows->superseded += taken - left;
    rows->count = left;
    rows_rebase(rows, folded);
    rows->origin = load->route->row_path ? rows->origin : folded;

    json_auto_t *tags = json_copy(rows->tags);
    json_each_member (tag, sql, tags)
        if (g_str_has_prefix(tag, ROWS_VERSION))
            json_object_del(rows->tags, tag);
        else
            json_object_set_new(rows->tags, tag, json_string(tag));
    json_object_clear(rows->versions);
    return json_object_set_new(rows->tags, ROWS_FIELDS, json_string(ROWS_FIELDS)) == 0;
}

/* A transform that leaves out the newest version of a row must not let an older one through in its place. */
static bool drop_older_versions_before_transform(Rows *rows, const Policy *policy, GError **error)
{
    const TableLoad *load = rows->load;
    bool has_source_key = !route_changes_columns(load->route) || !load->route->key;
    if (policy->matching != MATCH_BY_KEY || !route_may_skip_rows(load->route) || !has_source_key || !rows->count ||
        load_is_replay(load) || policy_wants_unique_keys(load) ||
        (load->stream->key_is_unique && json_equal(load_key(load), load->stream->key)))
        return true;
    g_autoptr(GString) key = g_string_new(NULL);
    json_each (field, load_key(load)) {
        const Column *column = columns_require(rows->columns, json_string_value(field), "key", NULL);
        sql_append(key, ", ", "%s", column ? column->text : "NULL::text");
    }
    const char *older = scratch_table_name(load->session);
    g_autofree char *newest_first = rows_newest_first(rows);
    g_autofree char *is_newest = sql_template(SQL_IS_NOT_OLDER, "older", older);
    int64_t count;
    if (!table_exec(load, &count, error, SQL_LIST_OLDER, "older", older, "rows", rows->relation, "key", key->str,
                    "newest_first", newest_first))
        return false;
    if (count)
        rows_filter(rows, is_newest);
    rows->count -= count;
    rows->superseded += count;
    return true;
}

static bool add_scope_and_key(Rows *rows, const Policy *policy, GError **error)
{
    json_each_member (name, value, rows->load->route->scope) {
        if (columns_find(rows->columns, name) || !sql_is_column_name(name))
            return fail_setting(error, "into.scope", "names \"%s\", which is the source's or reserved. Choose another",
                                name);
        g_autofree char *literal = sql_quote_literal(json_string_value(value));
        columns_add(rows->columns, name, NULL, g_strdup_printf("%s::text", literal));
        if (policy->matching == MATCH_BY_KEY)
            json_array_append_new(rows->key, json_string(name));
    }
    json_auto_t *key = policy->matching == MATCH_BY_KEY ? route_key_find(rows->load) : NULL;
    json_each (name, key) {
        const Column *column =
            columns_require(rows->columns, json_string_value(name), rows->load->route->key ? "into.key" : "key", error);
        if (!column)
            return false;
        if (!json_has_text(rows->key, column->name))
            json_array_append_new(rows->key, json_string(column->name));
    }
    return true;
}

static GPtrArray *list_source_columns(Rows *rows, GError **error)
{
    const TableLoad *load = rows->load;
    if (!load_is_json(load))
        return fields_of_staging(load, error);
    g_autoptr(Layout) layout = layout_get_or_create(load->staging, NULL, error);
    g_autoptr(GPtrArray) staged = layout ? columns_of_table(load->db, load->staging->table, error) : NULL;
    bool is_inner = load->route->row_path != NULL;
    Records records = {staged, load->session->outcome->merged->field_kinds, rows_next_fields(rows),
                       .is_sources = !is_inner, .keeps_types = transform_is_wanted(load)};
    return staged ? fields_of_records(load, &records, error) : NULL;
}

bool select_rows_for_route(Rows *rows, const Policy *policy, GError **error)
{
    const TableLoad *load = rows->load;
    if (!rows_set_columns(rows, list_source_columns(rows, error)) || !tag_versions(rows, error) ||
        !select_rows(rows, error) || !ignore_watermarks_if_tombstones_lack_them(rows, error) ||
        (load->route->row_path && !infer_inner_columns(rows, error)))
        return false;
    if (rows->count && !rows->columns->len && !rows->steps)
        return fail(error, ERROR_DATA, "the records have no fields");
    drop_tombstone_field(rows);
    if ((policy->patches && load_is_json(load) && !fold_patches(rows, error)) ||
        !drop_older_versions_before_transform(rows, policy, error) || !transform_rows(rows, error))
        return false;
    return !rows->columns || add_scope_and_key(rows, policy, error);
}
