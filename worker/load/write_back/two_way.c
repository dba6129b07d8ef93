#include "worker/load/write_back/two_way.h"

#include "common/db/sql.h"
#include "worker/load/transform/expression.h"
#include "worker/load/transform/route_key.h"
#include "worker/load/transform/tombstone.h"
#include "worker/load/write_back/outbox_table.h"
#include "worker/load/write_back/two_way.sql.h"
#include "worker/load/write_back/two_way_ids.h"
#include "worker/load/write_back/two_way_pair.h"

/* Finds the word `source` where no column's name follows it, as in to_jsonb(source) or source.*. */
static const char WHOLE_ROW_PATTERN[] = "\\bsource\\b(?!\\.[\\w\"])";

bool two_way_is_active(const Rows *rows)
{
    return rows->load->route->two_way && json_array_size(rows->key) > 0;
}

/* Returns SQL for the remote image of the row `alias`, which is NULL if the row has none. */
static char *remote_image_of(const Rows *rows, const char *alias)
{
    g_autofree char *key = two_way_object_sql(alias, rows->key);
    return sql_template(SQL_REMOTE_IMAGE, "owner", rows->load->owner, "key", key);
}

/* Returns SQL for the text of the source's `field` in the row `s`, or for NULL if no column holds it. */
static char *text_of_field(const Rows *rows, const char *field)
{
    const Column *column = two_way_ids_find_column(rows, field);
    if (!column)
        return g_strdup("NULL::text");

    g_autofree char *name = sql_quote_ident(column->name);
    return g_strdup_printf("s.%s::text", name);
}

/* Makes the scratch table `new_images`, with the ctid, the key and the image of each of the run's rows. */
static bool create_new_images(const Policy *policy, const Rows *rows, const char *new_images, GError **error)
{
    json_auto_t *names = columns_list_names(rows->columns);
    g_autofree char *key = two_way_object_sql("s", rows->key);
    g_autofree char *image = two_way_object_sql("s", names);
    const TwoWayPartner *partner = rows->load->route->two_way;
    g_autofree char *remote_id = text_of_field(rows, partner->id_field);
    g_autofree char *remote_version = text_of_field(rows, partner->version_field);
    return table_exec(rows->load, NULL, error, SQL_CREATE_NEW_IMAGES, "remote_id", remote_id, "remote_version",
                      remote_version, "new_images", new_images, "rows", rows->relation, "key", key, "image", image,
                      "is_patch", sql_boolean(policy->patches), "is_tombstone", tombstone_condition(rows));
}

/* Drops those of the run's rows that would bring back a row whose removal the two-way partner has yet to send. They
 * count as unchanged. */
static bool spare_removals(Rows *rows, const char *new_images, GError **error)
{
    const TableLoad *load = rows->load;
    const TwoWayPartner *partner = load->route->two_way;
    if (!partner->removes)
        return true;

    g_autofree char *remote_image = sql_template(SQL_REMOTE_IMAGE, "owner", load->owner, "key", "n.key");
    g_autofree char *same_key = route_key_join_condition(rows->key);
    int64_t dropped;
    if (!table_exec(load, &dropped, error, SQL_SPARE_REMOVALS, "rows", rows->relation, "new_images", new_images,
                    "remote_image", remote_image, "same_key", same_key))
        return false;

    rows->count -= dropped;
    rows->unchanged += dropped;
    return true;
}

/* Keeps in tidemark_load.conflict each of the user's edits that the run's rows are about to overwrite. */
static bool keep_losing_values(const Policy *policy, const Table *table, const Rows *rows, GError **error)
{
    if (!policy->updates)
        return true;

    g_autoptr(GString) pairs = g_string_new(NULL);
    columns_each (column, rows->columns) {
        g_autofree char *name = sql_quote_ident(column->name);
        g_autofree char *literal = sql_quote_literal(column->name);
        g_autofree char *pair = sql_template(SQL_BOTH_VALUES, "name", name, "literal", literal);
        sql_append(pairs, ", ", "%s", pair);
    }

    const TableLoad *load = rows->load;
    g_autofree char *key = two_way_object_sql("s", rows->key);
    g_autofree char *remote_image = remote_image_of(rows, "s");
    g_autofree char *same_key = route_key_join_condition(rows->key);
    json_auto_t *names = columns_list_names(rows->columns);
    g_autofree char *differs = sql_join_template(names, "t.{{name}}::text IS DISTINCT FROM s.{{name}}::text", " OR ");
    g_autofree char *run_id = g_strdup_printf("%" G_GINT64_FORMAT, load->run->id);
    int64_t kept;
    if (!table_exec(load, &kept, error, SQL_KEEP_LOSING_VALUES, "rows", rows->relation, "pairs", pairs->str, "key", key,
                    "remote_image", remote_image, "same_key", same_key, "differs", differs, "run_id", run_id,
                    "is_patch", sql_boolean(policy->patches), "is_tombstone", tombstone_condition(rows), "lacks_images",
                    sql_boolean(two_way_ids_lack_images(table))))
        return false;

    if (kept > 0)
        json_array_append_new(load->session->notices,
                              json_sprintf("Values that both sides had changed: %" G_GINT64_FORMAT
                                           ". The other side's were loaded, and the table's are kept in "
                                           "tidemark_load.conflict.",
                                           kept));
    return true;
}

/* Makes the scratch table `edits`, with the user's unsent edits of the rows that the run may be about to remove. */
static bool list_edits_at_risk(const Policy *policy, const Table *table, const Rows *rows, const char *edits,
                               GError **error)
{
    g_autoptr(GString) values = g_string_new(NULL);
    columns_each (column, table->columns) {
        if (column->is_generated)
            continue;
        g_autofree char *name = sql_quote_ident(column->name);
        g_autofree char *literal = sql_quote_literal(column->name);
        const char *is_loaded = sql_boolean(columns_find(rows->columns, column->name) != NULL);
        g_autofree char *value = sql_template(SQL_OWN_VALUE, "name", name, "literal", literal, "is_loaded", is_loaded);
        sql_append(values, ", ", "%s", value);
    }

    g_autofree char *key = two_way_object_sql("t", rows->key);
    g_autofree char *remote_image = remote_image_of(rows, "t");
    g_autofree char *same_key = route_key_join_condition(rows->key);
    const char *may_be_absent = policy->suspects ?: sql_boolean(policy->removes_absent);
    return table_exec(rows->load, NULL, error, SQL_CREATE_EDITS_AT_RISK, "edits", edits, "rows", rows->relation,
                      "values", values->str, "key", key, "remote_image", remote_image, "same_key", same_key,
                      "may_be_absent", may_be_absent, "is_patch", sql_boolean(policy->patches), "is_tombstone",
                      tombstone_condition(rows));
}

/* Keeps in tidemark_load.conflict those of the `edits` whose rows the run has removed. */
static bool keep_edits_of_removed_rows(const Rows *rows, const char *edits, GError **error)
{
    const TableLoad *load = rows->load;
    g_autofree char *key_columns = outbox_table_define_key(rows);
    g_autofree char *same_key = route_key_join_condition(rows->key);
    g_autofree char *run_id = g_strdup_printf("%" G_GINT64_FORMAT, load->run->id);
    int64_t kept;
    if (!table_exec(load, &kept, error, SQL_KEEP_EDITS_OF_REMOVED_ROWS, "edits", edits, "key_columns", key_columns,
                    "same_key", same_key, "run_id", run_id))
        return false;

    if (kept > 0)
        json_array_append_new(load->session->notices,
                              json_sprintf("Values that were edited in rows which the other side has removed: "
                                           "%" G_GINT64_FORMAT ". The rows were removed from the table, and the values "
                                           "are kept in tidemark_load.conflict.",
                                           kept));
    return true;
}

/* Drops from `new_images` those of new rows that the table has not taken. They would seem removed by the user. */
static bool drop_images_of_refused_rows(const Rows *rows, const char *new_images, GError **error)
{
    g_autofree char *remote_image = sql_template(SQL_REMOTE_IMAGE, "owner", rows->load->owner, "key", "n.key");
    g_autofree char *key_columns = outbox_table_define_key(rows);
    g_autofree char *same_key = route_key_join_condition(rows->key);
    return table_exec(rows->load, NULL, error, SQL_DROP_IMAGES_OF_REFUSED_ROWS, "new_images", new_images,
                      "remote_image", remote_image, "key_columns", key_columns, "same_key", same_key);
}

/* Notes in `new_images` what the table has in the columns that are not loaded, if the partner may have to remove rows.
 */
static bool note_own_values(const Table *table, const Rows *rows, const char *new_images, GError **error)
{
    json_auto_t *own_names = json_array();
    columns_each (column, table->columns)
        if (!columns_find(rows->columns, column->name))
            json_array_append_new(own_names, json_string(column->name));
    if (json_array_size(own_names) == 0 || !rows->load->route->two_way->removes)
        return true;

    g_autofree char *own_values = two_way_object_sql("t", own_names);
    g_autofree char *key_columns = outbox_table_define_key(rows);
    g_autofree char *same_key = route_key_join_condition(rows->key);
    return table_exec(rows->load, NULL, error, SQL_NOTE_OWN_VALUES, "new_images", new_images, "own_values", own_values,
                      "key_columns", key_columns, "same_key", same_key);
}

/* Gives the run's rows the table's own value in each column that the other side has not changed. Applying them then
 * leaves the user's edits of those columns as they are. */
static bool spare_edits(const Rows *rows, GError **error)
{
    g_autoptr(GString) values = g_string_new(NULL);
    columns_each (column, rows->columns) {
        g_autofree char *name = sql_quote_ident(column->name);
        g_autofree char *literal = sql_quote_literal(column->name);
        g_autofree char *value = sql_template(SQL_MERGED_VALUE, "name", name, "literal", literal);
        sql_append(values, ", ", "%s", value);
    }

    json_auto_t *names = columns_list_names(rows->columns);
    g_autofree char *columns = sql_quote_idents(names);
    g_autofree char *remote_image = remote_image_of(rows, "s");
    g_autofree char *same_key = route_key_join_condition(rows->key);
    return table_exec(rows->load, NULL, error, SQL_SPARE_EDITS, "rows", rows->relation, "columns", columns, "values",
                      values->str, "remote_image", remote_image, "same_key", same_key);
}

/* Makes the images of the table `new_images` the remote images, and forgets those of the tombstones. If the run
 * `has_removed_absent` rows from the user's table, their images are forgotten too. */
static bool store_images(const TableLoad *load, const char *new_images, bool has_removed_absent, GError **error)
{
    if (!table_exec(load, NULL, error, SQL_FORGET_IMAGES_OF_TOMBSTONES, "new_images", new_images))
        return false;
    if (has_removed_absent &&
        !table_exec(load, NULL, error, SQL_FORGET_IMAGES_OF_ABSENT_ROWS, "new_images", new_images))
        return false;
    return table_exec(load, NULL, error, SQL_STORE_IMAGES, "new_images", new_images);
}

bool two_way_apply(const Policy *policy, const Table *table, Rows *rows, ApplyCounts *applied, GError **error)
{
    const TableLoad *load = rows->load;

    /* A complete read fills an empty table afresh. With the old images, every row would seem removed by the user. */
    const char *is_complete_read = sql_boolean(run_is_complete_read(load->run));
    if (!table_exec(load, NULL, error, SQL_FORGET_IMAGES_OF_EMPTY_TABLE, "is_complete_read", is_complete_read))
        return false;

    if (!two_way_ids_adopt(rows, error))
        return false;
    bool makes_first_images = two_way_ids_lack_images(table) && run_is_complete_read(load->run);
    if (makes_first_images && !two_way_ids_image_absent_rows(rows, error))
        return false;

    /* The new images are taken now, while the rows are still exactly as the other side has them. */
    const char *new_images = scratch_table_name(load->session);
    if (!create_new_images(policy, rows, new_images, error))
        return false;

    /* Removals go first, since `new_images` knows the rows by ctid, and sparing edits moves them. */
    if (!spare_removals(rows, new_images, error))
        return false;
    if (!keep_losing_values(policy, table, rows, error))
        return false;
    if (!spare_edits(rows, error))
        return false;
    const char *edits_at_risk = scratch_table_name(load->session);
    if (!list_edits_at_risk(policy, table, rows, edits_at_risk, error))
        return false;

    /* A row that the other side has never had is the user's own new one, and is not missing there. */
    g_autofree char *remote_image = remote_image_of(rows, "t");
    g_autofree char *has_remote_image = g_strconcat(remote_image, " IS NOT NULL", NULL);
    if (!apply_to_table(policy, table, rows, has_remote_image, applied, error))
        return false;

    if (!keep_edits_of_removed_rows(rows, edits_at_risk, error))
        return false;
    if (!drop_images_of_refused_rows(rows, new_images, error))
        return false;
    if (!note_own_values(table, rows, new_images, error))
        return false;
    bool has_removed_absent = policy->removes_absent && rows->rejected == 0 && !applied->wants_second_read;
    return store_images(load, new_images, has_removed_absent, error);
}

/* Returns the route's first stage, which is the one that reads the table's columns, or else one that does nothing. */
static const TransformStage *first_stage(const TableLoad *load)
{
    static const TransformStage NO_STAGE;
    if (load->route->stages->len == 0)
        return &NO_STAGE;
    return load->route->stages->pdata[0];
}

/* Returns a new list of those of the `staged` columns that a write-back's route may read. A change in any other column
 * is no reason to send a row. The list may have too many, which makes for a needless write at worst. */
static Names *list_columns_read_by_route(const TableLoad *load, const GPtrArray *staged)
{
    /* With no projection, all columns are sent. With `names` or `columns`, expressions may call them otherwise. */
    const TransformStage *stage = first_stage(load);
    bool may_rename = load->collection->naming != NAMES_AS_SOURCE || load->collection->declared_columns;
    if (!stage->projection || stage->keeps_others || may_rename)
        return columns_list_names(staged);

    g_autoptr(GString) expressions = g_string_new(stage->condition);
    json_each_member (field, expression, stage->projection)
        sql_append(expressions, " ", "%s", json_string_value(expression));
    if (g_regex_match_simple(WHOLE_ROW_PATTERN, expressions->str, G_REGEX_CASELESS, 0))
        return columns_list_names(staged);

    Names *names = json_array();
    columns_each (column, staged)
        if (expression_mentions(expressions->str, column->name))
            json_array_append_new(names, json_string(column->name));
    return names;
}

/* Returns a new list of the columns by which the remote images are keyed, which is the partner's key. This collection's
 * own may differ, and serves only if there is no image. */
static Names *list_image_key(const TableLoad *load, GError **error)
{
    g_autofree char *owner = two_way_partner_sql(load);
    g_autofree char *sql = sql_template(SQL_LIST_IMAGE_KEY, "owner", owner);
    json_auto_t *key = db_get_json(load->db, sql, NULL, error);
    if (!key || json_is_array(key))
        return g_steal_pointer(&key);
    return json_deep_copy(load_key(load)) ?: json_array();
}

bool two_way_list_unseen_removals(const TableLoad *load, const char *images, int64_t *count, GError **error)
{
    json_auto_t *key = list_image_key(load, error);
    if (!key)
        return false;

    g_autofree char *partner = two_way_partner_sql(load);
    g_autofree char *collection = outbox_table_collection_sql(load);
    g_autofree char *source = two_way_table_sql(load);
    g_autofree char *key_of_row = two_way_object_sql("t", key);
    return table_exec(load, count, error, SQL_LIST_UNSEEN_REMOVALS, "images", images, "partner", partner, "collection",
                      collection, "source", source, "key_of_row", key_of_row);
}

char *two_way_describe_origin(const TableLoad *load, GError **error)
{
    if (!load->collection->two_way)
        return g_strdup("NULL::jsonb");

    json_auto_t *key = list_image_key(load, error);
    if (!key)
        return NULL;
    g_autoptr(GPtrArray) staged = columns_of_table(load->db, load->staging->table, error);
    if (!staged)
        return NULL;
    json_auto_t *read_by_route = list_columns_read_by_route(load, staged);

    g_autofree char *key_columns = two_way_json_sql(key);
    g_autofree char *image_columns = two_way_json_sql(read_by_route);
    json_auto_t *own_key = load->collection->two_way->id_field ? json_deep_copy(load_key(load)) : NULL;
    g_autofree char *own_columns = own_key ? two_way_json_sql(own_key) : g_strdup("NULL");
    return sql_template(SQL_DESCRIBE_ORIGIN, "own_columns", own_columns, "key_columns", key_columns, "image_columns",
                        image_columns);
}

/* Whether the other side keeps its value for a field that a record lacks. A PATCH and an ODBC update do. Any other kind
 * of write, such as a PUT, replaces the whole row. */
static bool accepts_partial_records(const TableLoad *load)
{
    const json_t *request = json_get(load->collection->write_back.settings, "request");
    if (json_text_is(request, "method", "PATCH"))
        return true;
    return strcmp(load->run->write_back_target->type, "odbc") == 0;
}

/* Returns the name of the table's column that a record's `field` is a copy of. For a computed field, the result is the
 * text of its expression. No image has such a column, so that field is always sent. Newly allocated. */
static char *column_of_field(const TableLoad *load, const char *field)
{
    const char *expression = json_text(first_stage(load)->projection, field);
    if (!expression)
        expression = field;

    /* This takes the quotes off a name such as "Phone". */
    char *column = g_strdup(expression);
    g_strdelimit(column, "\"", ' ');
    return g_strstrip(column);
}

/* Returns a new {field: column} of the record's fields. It is empty where they cannot be traced: that is possible
 * through one projection, but not through several stages or a program. */
static json_t *trace_fields(const Rows *rows)
{
    json_t *traced = json_object();
    const Route *route = rows->load->route;
    if (!rows->columns || route->stages->len > 1 || route_has_transformer(route))
        return traced;

    columns_each (field, rows->columns) {
        g_autofree char *column = column_of_field(rows->load, field->name);
        json_object_set_new(traced, field->name, json_string(column));
    }
    return traced;
}

char *two_way_list_traced_fields(const Rows *rows)
{
    json_auto_t *traced = trace_fields(rows);
    return two_way_json_sql(traced);
}

char *two_way_loaded_record_sql(const Rows *rows, const char *omitted)
{
    const Collection *collection = rows->load->collection;
    if (!collection->two_way || !json_get(collection->write_back.settings, "remote_version"))
        return g_strdup("NULL::text");

    /* The key may be the table's own, and have the name of a field that means something else to the other side. */
    json_auto_t *traced = trace_fields(rows);
    json_each (field, rows->key)
        json_object_del(traced, json_string_value(field));

    g_autofree char *traced_fields = two_way_json_sql(traced);
    return sql_template(SQL_LOADED_RECORD, "traced_fields", traced_fields, "omitted", omitted);
}

char *two_way_list_optional_fields(const Rows *rows)
{
    if (!accepts_partial_records(rows->load))
        return sql_quote_literal("{}");

    g_autofree char *settings_text = json_format(rows->load->collection->write_back.settings);
    json_auto_t *traced = trace_fields(rows);
    json_auto_t *optional = json_object();
    json_each_member (field, column, traced) {
        /* The key is always needed, and so is a field that the settings use, as in the path /contacts/${row.email}. */
        g_autofree char *variable = g_strdup_printf("${row.%s}", field);
        if (!json_has_text(rows->key, field) && !strstr(settings_text, variable))
            json_object_set(optional, field, column);
    }
    return two_way_json_sql(optional);
}
