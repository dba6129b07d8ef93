#include "worker/load/transform/convert.h"

#include "common/db/sql.h"
#include "common/db/sqlstate.h"
#include "worker/load/core/bisect.h"
#include "worker/load/table/cast.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/table/file_rows.h"
#include "worker/load/table/policy.h"
#include "worker/load/transform/convert.sql.h"

typedef struct {
    Rows *rows;
    const GPtrArray *wanted;
    const char *typed;
    json_t *values; /* {column: SQL} */
    int64_t converted, placeholders;
    const char *suspect; /* the column that failed last */
} Conversion;

bool staging_matches_table(const Rows *rows, const GPtrArray *wanted, bool *needless, GError **error)
{
    const TableLoad *load = rows->load;
    *needless = !rows->steps && !json_get(rows->tags, ROWS_TOMBSTONE) && rows->base == load->staging->table &&
                load->collection->routes->len == 1;
    if (!*needless)
        return true;
    g_autoptr(GPtrArray) staged = columns_of_table(load->db, load->staging->table, error);
    *needless = staged && staged->len == rows->columns->len;
    columns_each (column, rows->columns) {
        g_autofree char *value = cast_expression(column, columns_find(wanted, column->name));
        *needless = *needless && strcmp(value, ((Column *)staged->pdata[column_index])->value) == 0 &&
                    strcmp(column->name, ((Column *)staged->pdata[column_index])->name) == 0;
    }
    return staged != NULL;
}

static json_t *list_values(const Rows *rows, const GPtrArray *wanted)
{
    g_autofree char *key = sql_quote_idents(rows->key);
    g_autofree char *reason = g_strdup_printf("it has no value for its key (%s). Choose a key that every row has", key);
    g_autofree char *literal = sql_quote_literal(reason);
    json_t *values = json_object();
    columns_each (column, rows->columns) {
        const Column *to = columns_find(wanted, column->name);
        g_autofree char *cast = cast_checked(column, to);
        g_autofree char *required =
            json_has_text(rows->key, column->name)
                ? sql_template(SQL_REQUIRE_VALUE, "value", cast, "reason", literal, "type", to->type)
                : NULL;
        json_object_set_new(values, column->name, json_string(required ?: cast));
    }
    return values;
}

static bool insert_range(void *context, const char *range, GError **error)
{
    Conversion *conversion = context;
    g_autoptr(GString) values = g_string_new(NULL);
    json_each_member (name, value, conversion->values)
        g_string_append_printf(values, "%s, ", json_string_value(value));
    g_autofree char *tags = rows_list_tags(conversion->rows);
    g_autofree char *part = rows_within(conversion->rows, range);
    int64_t count = 0;
    bool inserted = table_exec(conversion->rows->load, &count, error, SQL_INSERT_TYPED, "typed", conversion->typed,
                               "values", values->str, "tags", tags, "rows", part);
    conversion->converted += count;
    return inserted;
}

/* Sets `*fails` if the value cannot be had for the one row in `part`. */
static bool try_value(const Conversion *conversion, const char *part, const char *value, bool *fails, GError **error)
{
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s s", value, part);
    g_autoptr(GError) refusal = NULL;
    bool tried = bisect_try(conversion->rows->load->db, sql, &refusal, error);
    *fails = refusal != NULL;
    return tried;
}

/* PostgreSQL's own messages name no column. */
static char *explain(Conversion *conversion, const char *part, const GError *cause, GError **error)
{
    bool fails = false;
    if (!try_value(conversion, part, "1", &fails, error))
        return NULL;
    if (fails)
        return g_strconcat("its condition cannot be told: ", cause->message, NULL);
    if (conversion->suspect &&
        !try_value(conversion, part, json_text(conversion->values, conversion->suspect), &fails, error))
        return NULL;
    json_each_member (name, value, fails ? NULL : conversion->values) {
        if (!fails && !try_value(conversion, part, json_string_value(value), &fails, error))
            return NULL;
        conversion->suspect = fails ? name : NULL;
        if (fails)
            break;
    }
    const Column *to = conversion->suspect ? columns_find(conversion->wanted, conversion->suspect) : NULL;
    bool is_named = !to || error_has_sqlstate(cause, SQLSTATE_ROW_REFUSED);
    GString *reason = g_string_new(NULL);
    if (to && to->obstacle)
        g_string_append_printf(reason, "%s: ", to->obstacle);
    if (!is_named)
        g_string_append_printf(reason, "column \"%s\" is %s: ", to->name, to->type);
    return g_string_free(g_string_append(reason, cause->message), false);
}

/* A row whose key can be told stays for now, with no other value, since a newer one may yet supersede it. */
static bool reject_row(void *context, const char *range, const GError *cause, GError **error)
{
    Conversion *conversion = context;
    Rows *rows = conversion->rows;
    g_autofree char *part = rows_within(rows, range);
    g_autofree char *reason = explain(conversion, part, cause, error);
    if (!reason)
        return false;
    if (!json_array_size(rows->key) || !dead_letters_have_room(rows, conversion->placeholders + 1))
        return dead_letters_reject(rows, rows->base, range, reason, false, error) &&
               dead_letters_check_limit(rows, conversion->placeholders, error);

    g_autoptr(GString) values = g_string_new(NULL);
    g_autoptr(GString) tag_names = g_string_new(NULL);
    json_each (name, rows->key)
        sql_append(values, ", ", "%s", json_text(conversion->values, json_string_value(name)));
    json_each_member (name, sql, rows->tags)
        sql_append(tag_names, ", ", "%s", name);
    g_autofree char *key = sql_quote_idents(rows->key);
    g_autofree char *tags = rows_list_tags(rows);
    g_autofree char *literal = sql_quote_literal(reason);
    g_autofree char *sql =
        sql_template(SQL_INSERT_PLACEHOLDER, "typed", conversion->typed, "key", key, "tag_names", tag_names->str,
                     "values", values->str, "tags", tags, "reason", literal, "rows", part);
    g_autoptr(GError) refusal = NULL;
    if (!bisect_try(rows->load->db, sql, &refusal, error))
        return false;
    conversion->placeholders += !refusal;
    return !refusal || dead_letters_reject(rows, rows->base, range, reason, false, error);
}

/* Sets `*has_placeholders` if any row has been left with only its key. */
static bool copy(Rows *rows, const GPtrArray *wanted, bool to_keep, bool *has_placeholders, GError **error)
{
    const TableLoad *load = rows->load;
    json_auto_t *values = list_values(rows, wanted);
    Conversion conversion = {rows, wanted, scratch_table_name(load->session), values};
    g_autoptr(GString) nulls = g_string_new(NULL);
    g_autoptr(GPtrArray) columns = columns_new();
    columns_each (column, rows->columns) {
        const Column *to = columns_find(wanted, column->name);
        Column *typed = columns_add(columns, column->name, to, sql_quote_ident(column->name));
        typed->field = g_strdup(column->field);
        g_string_append_printf(nulls, "NULL::%s AS %s, ", to->type, typed->value);
    }
    g_autofree char *tags = rows_list_tags(rows);
    int64_t rejected_before = rows->rejected;
    if (!table_exec(load, NULL, error, SQL_CREATE_TYPED, "persistence", to_keep ? "" : "UNLOGGED", "typed",
                    conversion.typed, "nulls", nulls->str, "tags", tags, "rows", rows->relation) ||
        !bisect_failing_rows(load->db, rows->base, &(BisectOps){insert_range, reject_row, &conversion}, error))
        return false;

    int64_t kept = conversion.converted + conversion.placeholders;
    rows->skipped += rows->count - kept - (rows->rejected - rejected_before);
    rows->count = kept;
    *has_placeholders = conversion.placeholders > 0;
    json_each_member (name, sql, rows->tags)
        json_string_set(sql, name);
    rows_rebase(rows, conversion.typed);
    return rows_set_columns(rows, g_steal_pointer(&columns));
}

bool convert_to_scratch(Rows *rows, GError **error)
{
    return copy(rows, rows->columns, false, &(bool){0}, error);
}

static bool keep_one_row_for_each_key(Rows *rows, GError **error)
{
    if (!policy_wants_unique_keys(rows->load))
        return rows_drop_older(rows, error);

    /* A projection may well give one row many times, as a customer for each of their orders. */
    bool may_be_equal = route_changes_columns(rows->load->route);
    if (!rows_check_unique_keys(rows, may_be_equal, error))
        return false;
    return may_be_equal ? rows_drop_older(rows, error) : true;
}

bool convert_rows(Rows *rows, const Table *target, bool to_keep, GError **error)
{
    const GPtrArray *wanted = target->columns ?: rows->columns;
    const TableLoad *load = rows->load;
    bool is_keyed = json_array_size(rows->key), needless, has_placeholders = false;
    if (!staging_matches_table(rows, wanted, &needless, error))
        return false;
    /* A cast can make equal what was not, as text "1.0" and "1" are as integers. */
    bool is_vouched_for =
        needless && is_keyed && load->stream->key_is_unique && json_equal(load_key(load), load->stream->key);
    g_autofree char *key = sql_quote_idents(rows->key);
    int64_t lacks_key = 0;
    if (needless && is_keyed && !is_vouched_for &&
        !table_exec(load, &lacks_key, error, SQL_HAS_NULL_KEY, "rows", rows->relation, "key", key))
        return false;
    if ((!needless || lacks_key) && !copy(rows, wanted, to_keep, &has_placeholders, error))
        return false;
    if (!file_rows_note(rows, target, error))
        return false;
    if (is_keyed) {
        if (!file_rows_drop_replaced(rows, target, error))
            return false;
        if (!is_vouched_for && !keep_one_row_for_each_key(rows, error))
            return false;
        return has_placeholders ? dead_letters_take_placeholders(rows, error) : true;
    }
    json_auto_t *names = columns_list_names(rows->columns);
    g_autofree char *print = rows_hash("s", names);
    return route_changes_columns(load->route) || rows_drop_overlap(rows, print, error); /* else see seen.h */
}

bool convert_for_comparison(Rows *rows, const Table *target, bool may_widen, GError **error)
{
    g_autoptr(GPtrArray) wanted = columns_new();
    columns_each (column, rows->columns) {
        const Column *own = target->columns ? columns_find(target->columns, column->name) : NULL;
        columns_add(wanted, column->name, own && !(may_widen && own->is_ours) ? own : column, NULL)->is_ours =
            !own || own->is_ours;
    }
    return convert_rows(rows, &(Table){rows->load, wanted}, false, error);
}
