#include "worker/connectors/postgres/log/log_states.h"

#include "worker/connectors/postgres/log/log_follow.h"
#include "worker/format/copy/copy_line.h"

/* In place of the index of a column that the server has not sent. */
enum { NOT_SENT = -1 };

typedef struct {
    Batch *batch;
    const LogTable *table;
    const TableChanges *changes;
    bool may_be_rewritten;

    size_t column_count;
    bool *is_key;      /* for each column */
    GPtrArray *places; /* for each of TableChanges.relations, an int for each column: its index in a sent row */

    /* The present change, and the buffers that each change uses again. */
    int64_t change_number;
    unsigned next_truncate; /* the first of TableChanges.truncates that has not been listed */
    const int *place;
    PgoutputChange change;
    GString *line;
    char *gaps;
} States;

static void states_clear(States *states)
{
    g_free(states->is_key);
    g_ptr_array_unref(states->places);
    g_free(states->change.old_row);
    g_free(states->change.new_row);
    g_string_free(states->line, true);
    g_free(states->gaps);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(States, states_clear)

/* Adds to States.places where a form has each of `columns`. Returns false if it has them in another order, since they
 * have then swapped their names. */
static bool add_places(States *states, const PgoutputRelation *sent, const Names *columns)
{
    int *place = g_new(int, states->column_count);
    g_ptr_array_add(states->places, place);

    int last = NOT_SENT;
    json_each (column, columns) {
        place[column_index] = NOT_SENT;
        json_each (name, sent->columns)
            if (json_equal(name, column))
                place[column_index] = (int)name_index;

        if (place[column_index] != NOT_SENT && place[column_index] < last)
            return false;
        last = MAX(last, place[column_index]);
    }
    return true;
}

/* Works out how to read each form in which changes were sent. Returns false if one cannot be read. */
static bool describe_forms(States *states, const Names *columns)
{
    const Names *key = states->table->key;
    json_each (column, columns)
        states->is_key[column_index] = json_has_text(key, json_string_value(column));

    size_t widest = 0;
    list_each (const PgoutputRelation, sent, states->changes->relations) {
        if (!add_places(states, sent, columns) || !json_has_all_texts(sent->columns, key))
            return false;
        widest = MAX(widest, json_array_size(sent->columns));
    }

    states->change.old_row = g_new(PgoutputValue, widest);
    states->change.new_row = g_new(PgoutputValue, widest);
    return log_follow_check_identities(states->table, states->changes, key) == NULL;
}

static void append_value(GString *line, size_t column, const PgoutputValue *value)
{
    if (column > 0)
        g_string_append_c(line, '\t');

    if (value && value->kind == VALUE_TEXT)
        copy_line_append(line, value->text, value->size);
    else
        g_string_append(line, "\\N");
}

static bool emit_line(const States *states, RowState state, GError **error)
{
    state.row = (Row){.data = states->line->str, .size = states->line->len};
    return states->batch->emit_state(states->batch, &state, error);
}

/* Lists the truncates that came before the present change. */
static bool emit_truncates(States *states, GError **error)
{
    const GArray *truncates = states->changes->truncates;
    for (; states->next_truncate < truncates->len; states->next_truncate++) {
        const LoggedTruncate *truncate = &g_array_index(truncates, LoggedTruncate, states->next_truncate);
        if (truncate->changes_before > states->change_number)
            return true;

        g_string_truncate(states->line, 0);
        for (size_t i = 0; i < states->column_count; i++)
            append_value(states->line, i, NULL);

        RowState state = {
            .kind = STATE_TRUNCATED,
            .transaction = (int64_t)truncate->commit_lsn,
            .committed_at_us = truncate->committed_at_us,
        };
        if (!emit_line(states, state, error))
            return false;
    }
    return true;
}

/* Returns a column's value in the present change's new row, or NULL if the server has not sent the column. A large
 * value that has not changed may be in the old row. That has NULL for what it leaves out, which no large value is. */
static const PgoutputValue *find_new_value(const States *states, size_t column)
{
    const PgoutputChange *change = &states->change;
    int index = states->place[column];
    if (index == NOT_SENT)
        return NULL;

    bool is_in_old_row = change->has_old_row && change->old_row[index].kind == VALUE_TEXT;
    if (change->new_row[index].kind == VALUE_UNCHANGED && is_in_old_row)
        return &change->old_row[index];
    return &change->new_row[index];
}

/* Whether the present change, which has both rows, gives the row another key. */
static bool changes_key(const States *states)
{
    for (size_t i = 0; i < states->column_count; i++) {
        if (!states->is_key[i])
            continue;

        const PgoutputValue *old = &states->change.old_row[states->place[i]];
        const PgoutputValue *new = find_new_value(states, i);
        if (old->size != new->size || memcmp(old->text, new->text, old->size) != 0)
            return true;
    }
    return false;
}

static bool emit_old_key(States *states, RowState state, GError **error)
{
    g_string_truncate(states->line, 0);
    for (size_t i = 0; i < states->column_count; i++)
        append_value(states->line, i, states->is_key[i] ? &states->change.old_row[states->place[i]] : NULL);

    state.kind = STATE_DELETED;
    return emit_line(states, state, error);
}

static StateGap find_gap(const States *states, const PgoutputValue *value)
{
    if (!value)
        return GAP_UNSENT;
    if (value->kind != VALUE_UNCHANGED)
        return GAP_NONE;
    return states->may_be_rewritten ? GAP_LOST : GAP_UNCHANGED;
}

static bool emit_new_row(States *states, RowState state, GError **error)
{
    g_string_truncate(states->line, 0);
    for (size_t i = 0; i < states->column_count; i++) {
        const PgoutputValue *value = find_new_value(states, i);
        append_value(states->line, i, value);

        StateGap gap = find_gap(states, value);
        states->gaps[i] = (char)gap;
        if (gap != GAP_NONE)
            state.gaps = states->gaps;
    }
    return emit_line(states, state, error);
}

/* A ChangeReader. */
static bool emit_change(void *context, const LoggedChange *logged, GError **error)
{
    States *states = context;
    if (!emit_truncates(states, error))
        return false;
    states->change_number++;

    const PgoutputRelation *sent = states->changes->relations->pdata[logged->relation];
    states->place = states->places->pdata[logged->relation];
    if (!pgoutput_parse_change(logged->message, json_array_size(sent->columns), &states->change, error))
        return false;

    RowState state = {.transaction = (int64_t)logged->commit_lsn, .committed_at_us = logged->committed_at_us};
    if (!states->change.has_new_row)
        return emit_old_key(states, state, error);

    state.kind = pgoutput_kind(logged->message) == PGOUTPUT_INSERT ? STATE_INSERTED : STATE_UPDATED;
    if (states->change.has_old_row && changes_key(states)) {
        if (!emit_old_key(states, state, error))
            return false;
        state.kind = STATE_MOVED;
    }
    return emit_new_row(states, state, error);
}

bool log_states_emit(const Log *log, const LogTable *table, const Names *columns, bool may_be_rewritten, Batch *batch,
                     GError **error)
{
    const TableChanges *changes = log_find_changes(log, table);
    if (!changes)
        return true;

    size_t column_count = json_array_size(columns);
    g_auto(States) states = {
        .batch = batch,
        .table = table,
        .changes = changes,
        .may_be_rewritten = may_be_rewritten,
        .column_count = column_count,
        .is_key = g_new(bool, column_count),
        .places = g_ptr_array_new_with_free_func(g_free),
        .line = g_string_new(NULL),
        .gaps = g_malloc0(column_count + 1),
    };
    if (!describe_forms(&states, columns)) {
        g_autofree char *notice =
            g_strdup_printf("%s has had other columns or another replica identity for a time, so its history lacks "
                            "the states that rows had between the last run and this one.",
                            table->name);
        accumulator_add_notice(batch->accumulator, notice);
        return true;
    }

    if (!table_changes_replay(changes, emit_change, &states, error))
        return false;
    return emit_truncates(&states, error);
}
