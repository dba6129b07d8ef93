#include "worker/load/twin.h"

#include "common/json.h"
#include "common/sql.h"
#include "worker/load/expression.h"
#include "worker/load/transform.h"
#include "worker/load/twin.sql.h"

#include <string.h>

/* SQL for an object of those columns of `alias`. */
static char *pick(const char *alias, const json_t *names)
{
    g_autofree char *pattern = g_strconcat(alias, ".{{name}}", NULL);
    g_autofree char *columns = sql_each(names, pattern, ", ");
    return g_strdup_printf("(SELECT to_jsonb(picked.*) FROM (SELECT %s) picked)", columns);
}

static bool has_twin(const Rows *rows)
{
    return json_get(rows->load->into, "twin") && json_array_size(rows->key);
}

char *twin_find_known(const Rows *rows)
{
    g_autofree char *key = pick("t", rows->key);
    return has_twin(rows) ? sql_fill(SQL_IS_KNOWN, "owner", rows->load->owner, "key", key) : g_strdup("true");
}

static bool spare_local_changes(Rows *rows, const Target *target, const char *fresh, GError **error)
{
    const Load *load = rows->load;
    g_autoptr(GString) assignments = g_string_new(NULL);
    columns_each (column, rows->columns) {
        g_autofree char *name = sql_name(column->name);
        g_autofree char *literal = sql_literal(column->name);
        g_autofree char *assignment = sql_fill(SQL_SPARE_COLUMN, "name", name, "literal", literal);
        sql_append(assignments, ", ", "%s", assignment);
    }
    g_autofree char *key = pick("s", rows->key);
    g_autofree char *same_key = sql_each(rows->key, "t.{{name}} = s.{{name}}", " AND ");
    g_autofree char *writer = sql_literal(json_text(json_get(load->into, "twin"), "collection"));
    int64_t dropped = 0;
    bool done = (!json_flag(json_get(load->into, "twin"), "removes") ||
                 load_run(load, &dropped, error, SQL_SPARE_REMOVALS, "rows", rows->relation, "fresh", fresh, "key", key,
                          "same_key", same_key, "writer", writer)) &&
                load_run(load, NULL, error, SQL_SPARE_EDITS, "rows", rows->relation, "assignments", assignments->str,
                         "key", key, "same_key", same_key);
    rows->count -= dropped;
    rows->unchanged += dropped;
    return done;
}

bool twin_apply(const Policy *policy, const Target *target, Rows *rows, Applied *applied, GError **error)
{
    const Load *load = rows->load;
    if (!has_twin(rows))
        return apply(policy, target, rows, applied, error);
    json_auto_t *names = columns_list_names(rows->columns);
    g_autofree char *key = pick("s", rows->key);
    g_autofree char *image = pick("s", names);
    const char *fresh = load_name_scratch(load);
    if (!load_run(load, NULL, error, SQL_FORGET_IF_EMPTY, "is_full", sql_boolean(load_is_full(load))) ||
        !load_run(load, NULL, error, SQL_LIST_FRESH, "fresh", fresh, "key", key, "image", image, "rows", rows->relation,
                  "is_patch", sql_boolean(policy->patches), "is_tombstone",
                  json_get(rows->tags, ROWS_TOMBSTONE) ? ROWS_TOMBSTONE : "false") ||
        !spare_local_changes(rows, target, fresh, error) || !apply(policy, target, rows, applied, error))
        return false;
    bool is_complete = policy->removes_absent && !rows->rejected && !applied->wants_second_read;
    return load_run(load, NULL, error, SQL_KEEP_IMAGES, "fresh", fresh, "is_complete", sql_boolean(is_complete));
}

char *twin_find_owner(const Load *load)
{
    const json_t *twin = json_get(load->settings, "twin");
    g_autofree char *installation = sql_literal(load->installation);
    g_autofree char *collection = sql_literal(json_text(twin, "collection") ?: "");
    g_autofree char *table = sql_literal(json_text(twin, "table") ?: "");
    return g_strdup_printf("%s::uuid, %s::text, %s::text", installation, collection, table);
}

/* A name that only looks like a column's makes for a needless write at worst. */
static json_t *list_used(const Load *load, const GPtrArray *staged)
{
    const json_t *stage = json_array_get(json_get(load->into, "stages"), 0),
                 *projection = json_get(stage, "projection");
    g_autoptr(GString) expressions = g_string_new(json_text(stage, "condition"));
    json_each_member (name, text, projection)
        sql_append(expressions, " ", "%s", json_string_value(text));
    bool uses_all = !projection || json_get(load->settings, "names") || json_get(load->settings, "columns") ||
                    g_regex_match_simple("\\bsource\\b(?!\\.[\\w\"])", expressions->str, G_REGEX_CASELESS, 0);
    json_t *used = json_array();
    columns_each (column, staged)
        if (uses_all || expression_mentions(expressions->str, column->name))
            json_array_append_new(used, json_string(column->name));
    return used;
}

char *twin_describe_origin(const Load *load, GError **error)
{
    if (!json_get(load->settings, "twin"))
        return g_strdup("NULL::jsonb");
    g_autofree char *owner = twin_find_owner(load);
    g_autofree char *sql = sql_fill(SQL_LIST_KEY, "owner", owner);
    json_auto_t *key = db_get_json(load->db, sql, NULL, error);
    g_autoptr(GPtrArray) staged = key ? columns_of_table(load, load->staging, error) : NULL;
    if (!staged)
        return NULL;
    json_auto_t *used = list_used(load, staged);
    g_autofree char *key_text = json_format(json_is_array(key) ? key : load_key(load));
    g_autofree char *used_text = json_format(used);
    g_autofree char *key_names = sql_literal(key_text);
    g_autofree char *used_names = sql_literal(used_text);
    return sql_fill(SQL_DESCRIBE_ORIGIN, "key", key_names, "used", used_names);
}

/* A PUT is of a whole row. */
char *twin_list_optional(const Rows *rows)
{
    const Load *load = rows->load;
    const json_t *outlet = json_get(load->settings, "outlet"), *stages = json_get(load->into, "stages"),
                 *projection = json_get(json_array_get(stages, 0), "projection");
    bool takes_part = json_text_is(json_get(outlet, "request"), "method", "PATCH") ||
                      json_text_is(json_get(load->order, "sink"), "type", "odbc");
    g_autofree char *requests = json_format(outlet);
    json_auto_t *optional = json_object();
    for (unsigned i = 0; takes_part && rows->columns && json_array_size(stages) <= 1 && !transform_has_program(load) &&
                         i < rows->columns->len;
         i++) {
        const char *name = ((Column *)rows->columns->pdata[i])->name;
        g_autofree char *variable = g_strdup_printf("${row.%s}", name);
        g_autofree char *column = g_strstrip(g_strdelimit(g_strdup(json_text(projection, name) ?: name), "\"", ' '));
        if (!json_has_text(rows->key, name) && !strstr(requests, variable))
            json_object_set_new(optional, name, json_string(column));
    }
    g_autofree char *text = json_format(optional);
    return sql_literal(text);
}
