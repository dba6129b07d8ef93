#include "worker/load/history/logged_states.h"

#include "common/db/sql.h"
#include "worker/load/core/bisect.h"
#include "worker/load/history/logged_states.sql.h"
#include "worker/load/history/state_gaps.h"
#include "worker/load/history/state_types.h"
#include "worker/load/staging/state_list.h"
#include "worker/load/table/damage.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/transform/convert.h"
#include "worker/load/transform/route_key.h"
#include "worker/load/transform/select_rows.h"
#include "worker/load/transform/tombstone.h"
#include "worker/load/transform/typed_copy.h"

/* Returns a new StateRows.key, or NULL unless the table tells its rows apart by just the fields that the log does. */
static json_t *trace_key(const TableLoad *load, const Rows *rows)
{
    json_auto_t *key = json_object();
    json_each (field, load->stream->change_key) {
        g_autofree char *column = route_key_follow_field(load, json_string_value(field));
        if (!column || !json_has_text(rows->key, column))
            return NULL;
        json_object_set(key, column, field);
    }

    size_t field_count = json_array_size(rows->key) - json_object_size(load->route->scope);
    if (json_object_size(key) != field_count)
        return NULL;
    return g_steal_pointer(&key);
}

/* Tells the user that the history lacks the states since the last run. `reason` can follow "because". */
static void notice_lost_states(const TableLoad *load, const char *reason)
{
    json_array_append_new(
        load->session->notices,
        json_sprintf("%s lacks any states that rows had between the last run and this one, because %s.", load->label,
                     reason));
}

/* Whether the table's keys were masked in a way that may no longer hold, so that no state would find its row. */
static bool has_remasked_key(const Table *table)
{
    if (!table->has_new_masks)
        return false;

    json_each (field, table->load->stream->change_key)
        if (json_get(table->record.masks, json_string_value(field)))
            return true;
    return false;
}

static void notice_other_key(Table *table)
{
    g_autofree char *notice = g_strdup_printf(
        "%s gets only the state that each row has at a run, because its key is not the source's replica identity. To "
        "keep every state, make that a primary key or a unique index with the same columns.",
        table->load->label);
    table_notice_once(table, notice);
}

/* Makes `typed`, a table like staging with the committed states that are whole, and sets its count of rows. */
static bool stage_states(const StateRows *states, Staging *typed, GError **error)
{
    const TableLoad *load = states->load;
    g_autofree char *key = sql_quote_idents(load->stream->change_key);
    g_autofree char *committed = sql_template(SQL_COMMITTED_STATES, "list", states->list, "key", key);
    if (states->has_gaps && !state_gaps_report(states, committed, error))
        return false;

    g_autoptr(GString) columns = g_string_new(NULL);
    g_autoptr(GString) values = g_string_new(NULL);
    columns_each (staged, states->staged) {
        g_autofree char *value = state_rows_staged_sql(states, "l", staged->name);
        sql_append(columns, ", ", "%s", staged->value);
        sql_append(values, ", ", "%s", value);
    }

    if (!table_exec(load, NULL, error, "CREATE UNLOGGED TABLE {{typed}} (LIKE {{staging}})", "typed", typed->table))
        return false;
    return table_exec(load, &typed->rows, error, SQL_STAGE_STATES, "typed", typed->table, "columns", columns->str,
                      "values", values->str, "committed", committed, "has_gap", STATE_HAS_GAP);
}

/* Takes staged states through the route, as pipeline.h does rows, but keeps all that have one key. Those that are
 * rejected become no dead letters, since a replay could not put them in their place. */
static bool convert_states(const StateRows *states, Rows *converted, GError **error)
{
    if (!select_rows_for_route(converted, states->table, states->policy, error))
        return false;

    bool is_typed;
    if (!staging_matches_table(converted, states->table->columns, &is_typed, error))
        return false;
    if (is_typed)
        return true;

    bool has_placeholders;
    if (!typed_copy_make(converted, states->table->columns, COPY_UNLOGGED, &has_placeholders, error))
        return false;
    if (has_placeholders && !dead_letters_take_placeholders(converted, error))
        return false;

    if (converted->rejected > 0)
        json_array_append_new(states->load->session->notices,
                              json_sprintf("%s lacks the states of rows that were rejected (%" G_GINT64_FORMAT ").",
                                           states->load->label, converted->rejected));
    return true;
}

/* Returns a select list with the table's key, for the list's row `l`. */
static char *list_key_values(const StateRows *states)
{
    GString *values = g_string_new(NULL);
    json_each (name, states->rows->key) {
        g_autofree char *value = state_rows_key_sql(states, "l", json_string_value(name));
        g_autofree char *quoted = sql_quote_ident(json_string_value(name));
        sql_append(values, ", ", "%s AS %s", value, quoted);
    }
    return g_string_free(values, false);
}

static char *spell_write(const StateRows *states, const Rows *converted)
{
    /* A deleted row has no converted one, so its key is taken from the list. */
    const Names *key = states->rows->key;
    g_autoptr(GString) columns = g_string_new(NULL);
    g_autoptr(GString) standing = g_string_new(NULL);
    g_autoptr(GString) state_values = g_string_new(NULL);
    columns_each (incoming, converted->columns) {
        const Column *column = columns_find(states->table->columns, incoming->name);
        if (column->is_generated)
            continue;
        sql_append(columns, ", ", "%s", column->value);
        if (!json_has_text(states->table->added, column->name))
            sql_append(standing, ", ", "%s", column->value);
        sql_append(state_values, ", ", "%s.%s", json_has_text(key, column->name) ? "c" : "s", column->value);
    }

    g_autofree char *key_columns = sql_quote_idents(key);
    g_autofree char *key_values = list_key_values(states);
    g_autofree char *same_key = route_key_join_condition(key);
    g_autofree char *is_live = table_live_rows_sql(states->table);
    g_autofree char *is_rejected =
        converted->rejects ? sql_template(SQL_IS_REJECTED, "rejects", converted->rejects) : g_strdup("false");
    return sql_template(SQL_WRITE_VERSIONS, "table", states->load->table, "list", states->list, "converted",
                        converted->relation, "key", key_columns, "key_values", key_values, "same_key", same_key,
                        "columns", columns->str, "standing", standing->str, "state_values", state_values->str,
                        "is_live", is_live, "has_gap", STATE_HAS_GAP, "is_rejected", is_rejected, "is_tombstone",
                        tombstone_condition(converted), "follows_deletes",
                        sql_boolean(states->policy->follows_deletes));
}

/* Sets the record's `lost_rows` if someone else has written a version that a state is about to close. */
static bool look_for_damage(const StateRows *states, GError **error)
{
    g_autofree char *key = sql_join_template(states->rows->key, "t.{{name}}", ", ");
    g_autofree char *key_values = list_key_values(states);
    g_autofree char *has_state = g_strdup_printf("(%s) IN (SELECT %s FROM %s l)", key, key_values, states->list);

    bool is_damaged;
    if (!damage_check_affected(states->table, states->rows, has_state, &is_damaged, error))
        return false;
    states->table->record.lost_rows |= is_damaged;
    return true;
}

static bool write_states(StateRows *states, ApplyCounts *counts, GError **error)
{
    const TableLoad *load = states->load;
    if (!state_types_respell(states, error))
        return false;
    if (!state_gaps_fill(states, error))
        return false;
    if (!look_for_damage(states, error))
        return false;

    /* To the route's steps, the states look like the staged rows of another run. */
    g_autofree char *typed_table = g_strdup(scratch_table_name(load->session));
    Staging typed = {.session = load->session, .stream = load->stream, .table = typed_table};
    if (!stage_states(states, &typed, error))
        return false;
    TableLoad typed_load = *load;
    typed_load.staging = &typed;
    g_autoptr(Rows) converted = rows_new(&typed_load, typed.rows, NULL);
    if (!convert_states(states, converted, error))
        return false;

    g_autofree char *sql = spell_write(states, converted);
    json_auto_t *written = db_get_json(load->db, sql, NULL, error);
    if (!written)
        return false;

    apply_counts_add_json(counts, written);
    return damage_note_own_write(states->table, error);
}

/* Writes the states or, if one is refused and that may be, none of them. */
static bool try_writing_states(StateRows *states, ApplyCounts *counts, GError **error)
{
    const TableLoad *load = states->load;
    if (!bisect_begin_try(load->db, error))
        return false;
    g_autoptr(GError) refusal = NULL;
    bool is_written = write_states(states, counts, &refusal);
    if (!bisect_end_try(load->db, &refusal, error))
        return false;
    if (is_written)
        return true;

    /* A table is read whole because it has been altered, so its old states may well not fit. */
    if (run_is_complete_read(load->run) || collection_max_rejected(load->collection, ROW_COUNT_UNKNOWN) > 0) {
        notice_lost_states(load, "some of them could not be stored");
        return true;
    }

    g_propagate_error(error, g_steal_pointer(&refusal));
    return fail_while(error, "storing a state that a row had between two runs, which max_rejected would leave out");
}

bool logged_states_apply(Table *table, const Rows *rows, const Policy *policy, ApplyCounts *counts, GError **error)
{
    const TableLoad *load = table->load;
    const Plan *plan = load->run->plan;
    if (!policy->keeps_history || !plan->traits.has_log || !table->existed)
        return true;

    g_auto(StateRows) states = {.load = load, .table = table, .policy = policy, .rows = rows};
    states.key = trace_key(load, rows);
    if (!states.key) {
        notice_other_key(table);
        return true;
    }

    /* From before the table kept history, a range may have landed rows that are newer than some of the states. */
    bool may_be_ahead = policy->follows_deletes && table->record.source_rows == ROWS_UNKNOWN;
    if (!plan->traits.lists_states || may_be_ahead || has_remasked_key(table)) {
        if (!table->was_empty)
            notice_lost_states(load, "the source's table was read in place of its log");
        return true;
    }
    if (load->session->outcome->merged->states == 0)
        return true;

    if (!state_list_check(load->session, error))
        return false;
    states.list = state_list_table(load->session);
    states.staged = columns_of_table(load->db, load->staging->table, error);
    if (!states.staged)
        return false;
    return try_writing_states(&states, counts, error);
}
