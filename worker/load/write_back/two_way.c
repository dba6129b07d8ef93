#include "worker/load/write_back/two_way.h"

#include "common/base/json.h"
#include "common/db/sql.h"
#include "worker/load/transform/expression.h"
#include "worker/load/transform/transform.h"
#include "worker/load/write_back/two_way.sql.h"

#include <string.h>

/* SQL for an object of those columns of `alias`. */
static char *pick(const char *alias, const json_t *names)
{
    g_autofree char *pattern = g_strconcat(alias, ".{{name}}", NULL);
    g_autofree char *columns = sql_join_template(names, pattern, ", ");
    return g_strdup_printf("(SELECT to_jsonb(picked.*) FROM (SELECT %s) picked)", columns);
}

bool two_way_is_active(const Rows *rows)
{
    return rows->load->route->two_way && json_array_size(rows->key);
}

/* SQL for what was heard of the row of `alias`, which is NULL if nothing was. */
static char *find_heard_image(const Rows *rows, const char *alias)
{
    g_autofree char *key = pick(alias, rows->key);
    return sql_template(SQL_IMAGE_OF, "owner", rows->load->owner, "key", key);
}

/* Makes the scratch table `fresh`: the key and the image of each of the run's rows. A tombstone has no image. */
static bool list_fresh(const Policy *policy, const Rows *rows, const char *fresh, GError **error)
{
    json_auto_t *names = columns_list_names(rows->columns);
    g_autofree char *key = pick("s", rows->key);
    g_autofree char *image = pick("s", names);
    const char *is_tombstone = json_get(rows->tags, ROWS_TOMBSTONE) ? ROWS_TOMBSTONE : "false";
    return table_exec(rows->load, NULL, error, SQL_LIST_FRESH, "fresh", fresh, "key", key, "image", image, "rows",
                      rows->relation, "is_patch", sql_boolean(policy->patches), "is_tombstone", is_tombstone);
}

/* Drops those of the run's rows that would bring back a row whose removal the twin has yet to send. */
static bool spare_removals(Rows *rows, const char *fresh, GError **error)
{
    const TableLoad *load = rows->load;
    const TwoWayPartner *twin = load->route->two_way;
    if (!twin->removes)
        return true;

    g_autofree char *heard_image = sql_template(SQL_IMAGE_OF, "owner", load->owner, "key", "f.key");
    g_autofree char *same_key = sql_join_template(rows->key, "t.{{name}} = s.{{name}}", " AND ");
    g_autofree char *installation = sql_quote_literal(load->session->installation);
    g_autofree char *writer = sql_quote_literal(twin->collection);
    int64_t dropped;
    if (!table_exec(load, &dropped, error, SQL_SPARE_REMOVALS, "rows", rows->relation, "fresh", fresh, "heard_image",
                    heard_image, "same_key", same_key, "installation", installation, "writer", writer))
        return false;

    rows->count -= dropped;
    rows->unchanged += dropped;
    return true;
}

/* Gives the run's rows the table's own value in each column that the other side has not changed. */
static bool spare_edits(const Rows *rows, GError **error)
{
    g_autoptr(GString) values = g_string_new(NULL);
    columns_each (column, rows->columns) {
        g_autofree char *name = sql_quote_ident(column->name);
        g_autofree char *literal = sql_quote_literal(column->name);
        g_autofree char *value = sql_template(SQL_SPARE_COLUMN, "name", name, "literal", literal);
        sql_append(values, ", ", "%s", value);
    }

    json_auto_t *names = columns_list_names(rows->columns);
    g_autofree char *columns = sql_quote_idents(names);
    g_autofree char *heard_image = find_heard_image(rows, "s");
    g_autofree char *same_key = sql_join_template(rows->key, "t.{{name}} = s.{{name}}", " AND ");
    return table_exec(rows->load, NULL, error, SQL_SPARE_EDITS, "rows", rows->relation, "columns", columns, "values",
                      values->str, "heard_image", heard_image, "same_key", same_key);
}

/* After a complete read, the images of the rows that it did not bring are forgotten too. */
static bool update_images(const TableLoad *load, const char *fresh, bool is_complete, GError **error)
{
    if (!table_exec(load, NULL, error, SQL_FORGET_BURIED, "fresh", fresh))
        return false;
    if (is_complete && !table_exec(load, NULL, error, SQL_FORGET_ABSENT, "fresh", fresh))
        return false;
    return table_exec(load, NULL, error, SQL_KEEP_IMAGES, "fresh", fresh);
}

bool two_way_apply(const Policy *policy, const Table *target, Rows *rows, ApplyCounts *applied, GError **error)
{
    const TableLoad *load = rows->load;
    const char *fresh = scratch_table_name(load->session);
    if (!table_exec(load, NULL, error, SQL_FORGET_IF_EMPTY, "is_full", sql_boolean(run_is_complete_read(load->run))))
        return false;
    if (!list_fresh(policy, rows, fresh, error))
        return false;

    /* Removals go first, since `fresh` knows the rows by ctid, and sparing edits moves them. */
    if (!spare_removals(rows, fresh, error))
        return false;
    if (!spare_edits(rows, error))
        return false;

    /* A row that the other side has never had is the user's own new one, and is not missing there. */
    g_autofree char *image = find_heard_image(rows, "t");
    g_autofree char *known = g_strconcat(image, " IS NOT NULL", NULL);
    if (!apply_to_table(policy, target, rows, known, applied, error))
        return false;

    bool is_complete = policy->removes_absent && !rows->rejected && !applied->wants_second_read;
    return update_images(load, fresh, is_complete, error);
}

char *two_way_find_owner(const TableLoad *load)
{
    const TwoWayPartner *twin = load->collection->two_way;
    g_autofree char *installation = sql_quote_literal(load->session->installation);
    g_autofree char *collection = sql_quote_literal(twin ? twin->collection : "");
    g_autofree char *table = sql_quote_literal(twin ? twin->table : "");
    return g_strdup_printf("%s::uuid, %s::text, %s::text", installation, collection, table);
}

/* The route's first stage, or one that does nothing if it has none. */
static const TransformStage *find_first_stage(const TableLoad *load)
{
    static const TransformStage NO_STAGE;
    return load->route->stages->len ? load->route->stages->pdata[0] : &NO_STAGE;
}

/* A name that only looks like a column's makes for a needless write at worst. */
static json_t *list_used(const TableLoad *load, const GPtrArray *staged)
{
    const TransformStage *stage = find_first_stage(load);
    const json_t *projection = stage->projection;
    g_autoptr(GString) expressions = g_string_new(stage->condition);
    json_each_member (name, text, projection)
        sql_append(expressions, " ", "%s", json_string_value(text));
    bool uses_all = !projection || load->collection->naming || load->collection->declared_columns ||
                    g_regex_match_simple("\\bsource\\b(?!\\.[\\w\"])", expressions->str, G_REGEX_CASELESS, 0);
    json_t *used = json_array();
    columns_each (column, staged)
        if (uses_all || expression_mentions(expressions->str, column->name))
            json_array_append_new(used, json_string(column->name));
    return used;
}

char *two_way_describe_origin(const TableLoad *load, GError **error)
{
    if (!load->collection->two_way)
        return g_strdup("NULL::jsonb");
    g_autofree char *owner = two_way_find_owner(load);
    g_autofree char *sql = sql_template(SQL_LIST_KEY, "owner", owner);
    json_auto_t *key = db_get_json(load->db, sql, NULL, error);
    g_autoptr(GPtrArray) staged = key ? columns_of_table(load->db, load->staging->table, error) : NULL;
    if (!staged)
        return NULL;
    json_auto_t *used = list_used(load, staged);
    g_autofree char *key_text = json_format(json_is_array(key) ? key : load_key(load));
    g_autofree char *used_text = json_format(used);
    g_autofree char *key_names = sql_quote_literal(key_text);
    g_autofree char *used_names = sql_quote_literal(used_text);
    return sql_template(SQL_DESCRIBE_ORIGIN, "key", key_names, "used", used_names);
}

/* A PUT is of a whole row. */
char *two_way_list_optional(const Rows *rows)
{
    const TableLoad *load = rows->load;
    const json_t *outlet = load->collection->write_back.settings;
    const json_t *projection = find_first_stage(load)->projection;
    bool takes_part = json_text_is(json_get(outlet, "request"), "method", "PATCH") ||
                      strcmp(load->run->write_back_target->type, "odbc") == 0;
    g_autofree char *requests = json_format(outlet);
    json_auto_t *optional = json_object();
    for (unsigned i = 0; takes_part && rows->columns && load->route->stages->len <= 1 &&
                         !route_has_transformer(load->route) && i < rows->columns->len;
         i++) {
        const char *name = ((Column *)rows->columns->pdata[i])->name;
        g_autofree char *variable = g_strdup_printf("${row.%s}", name);
        g_autofree char *column = g_strstrip(g_strdelimit(g_strdup(json_text(projection, name) ?: name), "\"", ' '));
        if (!json_has_text(rows->key, name) && !strstr(requests, variable))
            json_object_set_new(optional, name, json_string(column));
    }
    g_autofree char *text = json_format(optional);
    return sql_quote_literal(text);
}
