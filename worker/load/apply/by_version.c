#include "worker/load/apply/by_version.h"

#include "common/db/sql.h"
#include "worker/interface/json_kind.h"
#include "worker/load/apply/by_version.sql.h"
#include "worker/load/transform/route_key.h"

char *by_version_close_sql(const TableLoad *load)
{
    g_autofree char *moment = load_moment_sql(load);
    return sql_template(SQL_CLOSE_HEAD, "table", load->table, "moment", moment);
}

/* Whether earlier runs have seen the column's field, but only as null. A JSON field gets no column until it has a
 * value. */
static bool has_been_null(const Change *change, const char *name)
{
    json_each (fields, change->table->record.fields) {
        json_each_member (field, kinds, fields) {
            g_autofree char *column = collection_column_name(change->load->collection, field);
            if (json_integer_value(kinds) == KIND_NULL && strcmp(column, name) == 0)
                return true;
        }
    }
    return false;
}

/* Returns a new list of the columns that may be updated, and that earlier runs have not seen. */
static Names *list_added_columns(const Change *change)
{
    Names *added = json_array();
    json_each (item, change->updated) {
        const char *name = json_string_value(item);
        if (!json_has_text(change->standing, name) && !has_been_null(change, name))
            json_array_append(added, item);
    }
    return added;
}

/* Returns SQL that is true if the version `t` differs from the row `s` only by lacking values among `added`. */
static char *only_gains_values_sql(const Change *change, const Names *added)
{
    if (json_array_size(added) == 0)
        return g_strdup("false");

    g_autofree char *lacks_or_has = sql_join_template(added, SQL_LACKS_OR_HAS_VALUE, " AND ");

    json_auto_t *others = json_copy(change->inserted);
    json_each (name, added)
        json_remove_text(others, json_string_value(name));
    g_autofree char *old = sql_join_template(others, "t.{{name}}", ", ");
    g_autofree char *new = sql_join_template(others, "s.{{name}}", ", ");
    return sql_template(SQL_ONLY_GAINS_VALUES, "lacks_or_has", lacks_or_has, "old", old, "new", new);
}

/* Returns the list of the columns that a new version is given values in. */
static char *list_version_columns(const Change *change)
{
    g_autofree char *columns = sql_quote_idents(change->inserted);
    return g_strconcat(columns, ", " TABLE_VALID_FROM, NULL);
}

/* Closes the current versions that have changed, and inserts their successors. */
static bool replace_versions(const Change *change, const char *changes, const char *only_gains_values, GError **error)
{
    const TableLoad *load = change->load;
    g_autofree char *moment = load_moment_sql(load);
    g_autofree char *select =
        sql_template(SQL_SELECT_CHANGED_VERSIONS, "rows", change->rows->relation, "table", load->table, "moment",
                     moment, "changes", changes, "only_gains_values", only_gains_values);

    g_autofree char *columns = list_version_columns(change);
    g_autofree char *tail =
        sql_template(SQL_REPLACE_TAIL, "table", load->table, "same_key", change->same_key, "columns", columns);
    return change_write(change, SQL_REPLACE_HEAD, select, tail, &change->applied->updated, error);
}

/* Gives the current versions that have not changed their values in the columns `added`. */
static bool fill_added_columns(const Change *change, const Names *added, const char *changes,
                               const char *only_gains_values, GError **error)
{
    if (json_array_size(added) == 0)
        return true;

    g_autofree char *assignments = sql_join_template(added, "{{name}} = s.{{name}}", ", ");
    g_autofree char *condition = g_strdup_printf("%s AND %s", changes, only_gains_values);
    return change_update(change, assignments, condition, error);
}

/* Inserts a version for each of the run's rows that has no current one. */
static bool open_versions(const Change *change, GError **error)
{
    const TableLoad *load = change->load;
    g_autofree char *moment = load_moment_sql(load);
    g_autofree char *of_key = route_key_join_condition(change->rows->key);
    g_autofree char *last_end = sql_template(SQL_LAST_END, "table", load->table, "of_key", of_key);
    g_autofree char *select =
        sql_template(SQL_SELECT_OPENED_VERSIONS, "rows", change->rows->relation, "table", load->table, "moment", moment,
                     "same_key", change->same_key, "last_end", last_end);

    g_autofree char *columns = list_version_columns(change);
    return change_insert_columns(change, columns, select, error);
}

bool by_version_write(const Change *change, const char *changes, GError **error)
{
    json_auto_t *added = list_added_columns(change);
    g_autofree char *only_gains_values = only_gains_values_sql(change, added);

    if (!replace_versions(change, changes, only_gains_values, error))
        return false;
    if (!fill_added_columns(change, added, changes, only_gains_values, error))
        return false;
    return open_versions(change, error);
}
