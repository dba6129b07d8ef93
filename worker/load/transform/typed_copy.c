#include "worker/load/transform/typed_copy.h"

#include "common/db/sql.h"
#include "common/db/sqlstate.h"
#include "worker/load/core/bisect.h"
#include "worker/load/table/cast.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/transform/typed_copy.sql.h"

static const char *const PERSISTENCE_KEYWORDS[] = {[COPY_UNLOGGED] = "UNLOGGED", [COPY_LOGGED] = ""};

typedef struct {
    Rows *rows;
    const GPtrArray *wanted; /* the Columns whose types the copy has */
    const char *table;       /* the copy */
    const json_t *values;    /* {column: SQL for its value in the wanted type} */

    int64_t copied_count;
    int64_t placeholder_count;
    const char *failing_column; /* of the last bad row; NULL if that is not known */
} TypedCopy;

/* Returns SQL that gives `value`, which is of `type`, and rejects the row if that is NULL. */
static char *require_key_value(const Rows *rows, const char *value, const char *type)
{
    g_autofree char *key = sql_quote_idents(rows->key);
    g_autofree char *reason = g_strdup_printf("it has no value for its key (%s). Choose a key that every row has", key);
    g_autofree char *literal = sql_quote_literal(reason);
    return sql_template(SQL_REQUIRE_VALUE, "value", value, "reason", literal, "type", type);
}

/* Returns a new {column: SQL}. The SQL gives the column's value in the type that `wanted` has for it. It raises a data
 * error if the cast would change the value, or if a column of the key is NULL. */
static json_t *list_values(const Rows *rows, const GPtrArray *wanted)
{
    json_t *values = json_object();
    columns_each (column, rows->columns) {
        const Column *to = columns_find(wanted, column->name);
        g_autofree char *value = cast_checked(column, to);

        if (json_has_text(rows->key, column->name)) {
            g_autofree char *required = require_key_value(rows, value, to->type);
            json_object_set_new(values, column->name, json_string(required));
        } else {
            json_object_set_new(values, column->name, json_string(value));
        }
    }
    return values;
}

/* Returns a new array of the Columns that the rows have in the copy. */
static GPtrArray *list_copied_columns(const Rows *rows, const GPtrArray *wanted)
{
    GPtrArray *columns = columns_new();
    columns_each (column, rows->columns) {
        const Column *to = columns_find(wanted, column->name);
        Column *copied = columns_add(columns, column->name, to, sql_quote_ident(column->name));
        copied->field = g_strdup(column->field);
    }
    return columns;
}

/* Makes the copy's table, empty, with `columns`, the rows' tags and ROWS_REASON. */
static bool create_table(const TypedCopy *copy, const GPtrArray *columns, CopyPersistence persistence, GError **error)
{
    g_autoptr(GString) nulls = g_string_new(NULL);
    columns_each (column, columns)
        g_string_append_printf(nulls, "NULL::%s AS %s, ", column->type, column->value);

    const Rows *rows = copy->rows;
    g_autofree char *tags = rows_list_tags(rows);
    return table_exec(rows->load, NULL, error, SQL_CREATE_COPY, "persistence", PERSISTENCE_KEYWORDS[persistence],
                      "copy", copy->table, "nulls", nulls->str, "tags", tags, "rows", rows->relation);
}

/* BisectOps.attempt: copies the rows of Rows.base that meet the condition `range`. */
static bool copy_range(void *context, const char *range, GError **error)
{
    TypedCopy *copy = context;

    g_autoptr(GString) values = g_string_new(NULL);
    json_each_member (name, value, copy->values)
        g_string_append_printf(values, "%s, ", json_string_value(value));

    g_autofree char *tags = rows_list_tags(copy->rows);
    g_autofree char *rows_in_range = rows_within(copy->rows, range);
    int64_t count;
    if (!table_exec(copy->rows->load, &count, error, SQL_INSERT_ROWS, "copy", copy->table, "values", values->str,
                    "tags", tags, "rows", rows_in_range))
        return false;

    copy->copied_count += count;
    return true;
}

/* Selects the SQL `value` from `bad_row`, which is a relation of one row. Sets `*fails` if that raises a data error. */
static bool try_value(const TypedCopy *copy, const char *bad_row, const char *value, bool *fails, GError **error)
{
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s s", value, bad_row);
    g_autoptr(GError) refusal = NULL;
    if (!bisect_try(copy->rows->load->db, sql, &refusal, error))
        return false;

    *fails = refusal != NULL;
    return true;
}

/* Sets TypedCopy.failing_column to a column whose value cannot be had for `bad_row`, or to NULL if all can. */
static bool find_failing_column(TypedCopy *copy, const char *bad_row, GError **error)
{
    /* Bad rows tend to fail in the same column, so that of the last one is tried first. */
    bool fails;
    if (copy->failing_column) {
        if (!try_value(copy, bad_row, json_text(copy->values, copy->failing_column), &fails, error))
            return false;
        if (fails)
            return true;
    }

    json_each_member (name, value, copy->values) {
        if (!try_value(copy, bad_row, json_string_value(value), &fails, error))
            return false;
        if (fails) {
            copy->failing_column = name;
            return true;
        }
    }

    copy->failing_column = NULL;
    return true;
}

/* Returns a new sentence that says why a row's value for `column` has failed with `cause`. */
static char *describe_failed_cast(const Column *column, const GError *cause)
{
    GString *reason = g_string_new(NULL);
    if (column->obstacle)
        g_string_append_printf(reason, "%s: ", column->obstacle);

    /* Tidemark's own checks name the column. PostgreSQL's messages do not. */
    if (!error_has_sqlstate(cause, SQLSTATE_ROW_REFUSED))
        g_string_append_printf(reason, "column \"%s\" is %s: ", column->name, column->type);

    g_string_append(reason, cause->message);
    return g_string_free(reason, false);
}

/* Returns the reason to reject `bad_row`, which has failed to be copied with `cause`. Newly allocated. */
static char *explain_failure(TypedCopy *copy, const char *bad_row, const GError *cause, GError **error)
{
    /* Selecting a constant evaluates none of the row's values, but all of the conditions on it. */
    bool condition_fails;
    if (!try_value(copy, bad_row, "1", &condition_fails, error))
        return NULL;
    if (condition_fails)
        return g_strconcat("its condition cannot be evaluated: ", cause->message, NULL);

    if (!find_failing_column(copy, bad_row, error))
        return NULL;
    if (!copy->failing_column)
        return g_strdup(cause->message);
    return describe_failed_cast(columns_find(copy->wanted, copy->failing_column), cause);
}

/* Tries to add a placeholder for `bad_row` to the copy. Sets `*is_added`, unless the row's key is bad too. */
static bool try_placeholder(const TypedCopy *copy, const char *bad_row, const char *reason, bool *is_added,
                            GError **error)
{
    const Rows *rows = copy->rows;

    g_autoptr(GString) key_values = g_string_new(NULL);
    json_each (name, rows->key)
        sql_append(key_values, ", ", "%s", json_text(copy->values, json_string_value(name)));

    g_autoptr(GString) tag_names = g_string_new(NULL);
    json_each_member (name, value, rows->tags)
        sql_append(tag_names, ", ", "%s", name);

    g_autofree char *key = sql_quote_idents(rows->key);
    g_autofree char *tags = rows_list_tags(rows);
    g_autofree char *literal = sql_quote_literal(reason);
    g_autofree char *sql =
        sql_template(SQL_INSERT_PLACEHOLDER, "copy", copy->table, "key", key, "tag_names", tag_names->str, "key_values",
                     key_values->str, "tags", tags, "reason", literal, "rows", bad_row);

    g_autoptr(GError) refusal = NULL;
    if (!bisect_try(rows->load->db, sql, &refusal, error))
        return false;
    *is_added = refusal == NULL;
    return true;
}

/* BisectOps.reject: deals with the one row in `range`, which has failed to be copied with `cause`. The row becomes a
 * placeholder if it can, since a newer version may yet supersede it. Otherwise it is rejected now. */
static bool reject_row(void *context, const char *range, const GError *cause, GError **error)
{
    TypedCopy *copy = context;
    Rows *rows = copy->rows;

    g_autofree char *bad_row = rows_within(rows, range);
    g_autofree char *reason = explain_failure(copy, bad_row, cause, error);
    if (!reason)
        return false;

    /* Placeholders count against `max_rejected`, so that a run full of bad rows fails early, and names one. */
    bool has_key = json_array_size(rows->key) > 0;
    if (!has_key || !dead_letters_have_room(rows, copy->placeholder_count + 1)) {
        if (!dead_letters_reject(rows, rows->base, range, reason, false, error))
            return false;
        return dead_letters_check_limit(rows, copy->placeholder_count, error);
    }

    bool is_added;
    if (!try_placeholder(copy, bad_row, reason, &is_added, error))
        return false;
    if (!is_added)
        return dead_letters_reject(rows, rows->base, range, reason, false, error);

    copy->placeholder_count++;
    return true;
}

bool typed_copy_make(Rows *rows, const GPtrArray *wanted, CopyPersistence persistence, bool *has_placeholders,
                     GError **error)
{
    json_auto_t *values = list_values(rows, wanted);
    TypedCopy copy = {
        .rows = rows,
        .wanted = wanted,
        .table = scratch_table_name(rows->load->session),
        .values = values,
    };
    g_autoptr(GPtrArray) columns = list_copied_columns(rows, wanted);
    if (!create_table(&copy, columns, persistence, error))
        return false;

    int64_t rejected_before = rows->rejected;
    BisectOps ops = {.attempt = copy_range, .reject = reject_row, .context = &copy};
    if (!bisect_failing_rows(rows->load->db, rows->base, &ops, error))
        return false;

    /* A row that was neither kept nor rejected has been left out by a match or a condition. */
    int64_t kept = copy.copied_count + copy.placeholder_count;
    int64_t rejected = rows->rejected - rejected_before;
    rows->skipped += rows->count - kept - rejected;
    rows->count = kept;
    *has_placeholders = copy.placeholder_count > 0;

    /* In the copy, each tag is a column of its own name. */
    json_each_member (name, sql, rows->tags)
        json_string_set(sql, name);
    rows_rebase(rows, copy.table);
    rows_set_columns(rows, g_steal_pointer(&columns));
    return true;
}
