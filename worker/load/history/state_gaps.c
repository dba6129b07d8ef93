#include "worker/load/history/state_gaps.h"

#include "common/db/sql.h"
#include "worker/interface/row_state.h"
#include "worker/load/history/state_gaps.sql.h"
#include "worker/load/transform/route_key.h"

/* One field that has gaps. */
typedef struct {
    const StateRows *states;
    const Column *staged;
    const char *place;    /* of its letter in RowState.gaps, from 1 */
    const char *lineages; /* the table that SQL_TRACE_LINEAGES has made */
    bool trusts_table;    /* the current versions are the states that the rows had at the last run */
} GappedField;

/* Returns the result of SQL_LIST_GAPS. */
static json_t *list_gaps(const StateRows *states, const char *relation, GError **error)
{
    g_autofree char *sql = sql_template(SQL_LIST_GAPS, "relation", relation);
    return db_get_json(states->load->db, sql, NULL, error);
}

static const Column *find_staged_column(const StateRows *states, const char *place)
{
    return states->staged->pdata[g_ascii_strtoll(place, NULL, 10) - 1];
}

/* Whether anything in the table may depend on `field`. A whole row, as in to_jsonb(source), has it too. */
static bool is_used(const TableLoad *load, const char *field)
{
    g_autofree char *column = route_key_follow_field(load, field);
    if (column || load->route->match || load->route->tombstones)
        return true;

    g_autofree char *name = collection_column_name(load->collection, field);
    return route_mentions(load->route, name) || route_mentions(load->route, "source") || load->route->stages->len > 1;
}

/* Sets `*trusts` unless a current version may be older than its row's last state, or have been changed by someone. */
static bool check_table_is_trusted(const StateRows *states, bool *trusts, GError **error)
{
    const Table *table = states->table;
    int64_t has_dead_letters;
    if (!table_exec(states->load, &has_dead_letters, error, SQL_HAS_DEAD_LETTERS))
        return false;

    *trusts = states->policy->follows_deletes && !has_dead_letters && !table->record.lost_rows && !table->has_new_masks;
    return true;
}

/* Returns SQL for the text of the field in the current version of the row that the list's row `first` is about. It is
 * NULL unless the table has the field just as the source had it. */
static char *stored_value_sql(const GappedField *field)
{
    const StateRows *states = field->states;
    g_autofree char *name = route_key_follow_field(states->load, field->staged->name);
    const Column *column = name ? columns_find(states->table->columns, name) : NULL;
    if (!field->trusts_table || !column || column->is_generated || strcmp(column->type, field->staged->type) != 0)
        return g_strdup("NULL::text");

    g_autoptr(GString) same_key = g_string_new(NULL);
    json_each (key, states->rows->key) {
        g_autofree char *quoted = sql_quote_ident(json_string_value(key));
        g_autofree char *value = state_rows_key_sql(states, "first", json_string_value(key));
        sql_append(same_key, " AND ", "t.%s = %s", quoted, value);
    }
    return sql_template(SQL_STORED_VALUE, "column", column->value, "table", states->load->table, "same_key",
                        same_key->str);
}

/* Returns SQL that is true if the row `f` of staging has the key of the list's row `last`. */
static char *is_final_row_sql(const StateRows *states)
{
    GString *condition = g_string_new(NULL);
    json_each (item, states->load->stream->change_key) {
        const char *field = json_string_value(item);
        g_autofree char *value = state_rows_staged_sql(states, "last", field);
        sql_append(condition, " AND ", "f.%s = %s", columns_find(states->staged, field)->value, value);
    }
    return g_string_free(condition, false);
}

/* Lets the NULL stand wherever the field has one of the gaps `letters`. */
static bool accept_gaps(const GappedField *field, const char *letters, GError **error)
{
    g_autofree char *literal = sql_quote_literal(letters);
    return table_exec(field->states->load, NULL, error, SQL_ACCEPT_GAPS, "list", field->states->list, "place",
                      field->place, "letters", literal);
}

static bool fill_field(const GappedField *field, GError **error)
{
    const StateRows *states = field->states;
    const TableLoad *load = states->load;
    if (!is_used(load, field->staged->name))
        return accept_gaps(field, (const char[]){GAP_UNCHANGED, GAP_UNSENT, GAP_LOST, '\0'}, error);

    g_autofree char *column = route_key_follow_field(load, field->staged->name);
    bool is_new = column && json_has_text(states->table->added, column);

    /* After an ALTER TABLE, the run's own row may have what no logged state had. */
    bool trusts_final = !run_is_complete_read(load->run);
    g_autofree char *stored = stored_value_sql(field);
    g_autofree char *is_final_row = is_final_row_sql(states);
    if (!table_exec(load, NULL, error, SQL_FILL_GAPS, "list", states->list, "lineages", field->lineages, "field",
                    field->staged->value, "place", field->place, "stored", stored, "is_final_row", is_final_row,
                    "trusts_final", sql_boolean(trusts_final)))
        return false;

    if (is_new)
        return accept_gaps(field, (const char[]){GAP_UNSENT, '\0'}, error);
    return true;
}

/* Gives the route a list of its own, unless it is the only one. What fills a gap for one may not do so for another. */
static bool copy_list(StateRows *states, GError **error)
{
    const TableLoad *load = states->load;
    if (load->collection->routes->len == 1)
        return true;

    g_autofree char *shared = g_steal_pointer(&states->list);
    states->list = g_strdup(scratch_table_name(load->session));
    return table_exec(load, NULL, error, "CREATE UNLOGGED TABLE {{copy}} AS TABLE {{list}}", "copy", states->list,
                      "list", shared);
}

bool state_gaps_fill(StateRows *states, GError **error)
{
    const TableLoad *load = states->load;
    json_auto_t *gaps = list_gaps(states, states->list, error);
    if (!gaps)
        return false;
    if (json_object_size(gaps) == 0)
        return true;
    states->has_gaps = true;
    if (!copy_list(states, error))
        return false;

    /* None of these tables has an index or statistics. */
    if (!db_script(load->db, "SET LOCAL enable_nestloop = off", error))
        return false;

    GappedField field = {.states = states, .lineages = scratch_table_name(load->session)};
    g_autofree char *key = sql_quote_idents(load->stream->change_key);
    if (!table_exec(load, NULL, error, SQL_TRACE_LINEAGES, "lineages", field.lineages, "list", states->list, "key",
                    key))
        return false;
    if (!check_table_is_trusted(states, &field.trusts_table, error))
        return false;

    json_each_member (place, letters, gaps) {
        field.place = place;
        field.staged = find_staged_column(states, place);
        if (!fill_field(&field, error))
            return false;
    }
    return db_script(load->db, "SET LOCAL enable_nestloop TO DEFAULT", error);
}

bool state_gaps_report(const StateRows *states, const char *relation, GError **error)
{
    const TableLoad *load = states->load;
    json_auto_t *gaps = list_gaps(states, relation, error);
    if (!gaps)
        return false;

    json_each_member (place, letters, gaps) {
        const char *field = find_staged_column(states, place)->name;
        json_t *notice;
        if (strchr(json_string_value(letters), GAP_UNSENT))
            notice = json_sprintf("%s lacks some states that rows had between two runs, because the log does not have "
                                  "the column \"%s\" for them. If it is generated, exclude it to keep such states.",
                                  load->label, field);
        else
            notice = json_sprintf("%s lacks some states that rows had between two runs, because the log does not have "
                                  "their large values in \"%s\". To keep such states, run this at the source: ALTER "
                                  "TABLE %s REPLICA IDENTITY FULL.",
                                  load->label, field, json_text(load->collection->settings, "table"));
        json_array_append_new(load->session->notices, notice);
    }
    return true;
}
