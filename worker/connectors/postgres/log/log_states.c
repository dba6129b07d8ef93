#include "worker/connectors/postgres/log/log_states.h"

#include "worker/connectors/postgres/log/log_follow.h"
#include "worker/connectors/postgres/log/log_states.sql.h"
#include "worker/format/copy/copy_line.h"

/* In place of the index of a column that the server has not sent. */
enum { NOT_SENT = -1 };

/* How to read the rows that were sent after one Relation message. */
typedef struct {
    int *place;      /* for each column, its index in a sent row */
    int found_count; /* of the columns that were sent; or -1 if they were in another order, and so are other columns */
    char *types;     /* for RowState.types */
} Form;

static void form_free(Form *form)
{
    g_free(form->place);
    g_free(form->types);
    g_free(form);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Form, form_free)

typedef struct {
    Batch *batch;
    const LogTable *table;
    const TableChanges *changes;
    const TablePast *past;
    json_t *defaults; /* from SQL_FIND_DEFAULTS, if the table has gained a column; else NULL */

    const Names *columns;
    size_t column_count;
    bool *is_key;     /* for each column */
    GPtrArray *forms; /* a Form for each of TableChanges.relations */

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
    json_decref(states->defaults);
    g_ptr_array_unref(states->forms);
    g_free(states->change.old_row);
    g_free(states->change.new_row);
    g_string_free(states->line, true);
    g_free(states->gaps);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(States, states_clear)

/* Returns a new form that looks for the columns under these `names`. A name may be null. */
static Form *match_names(const PgoutputRelation *sent, const json_t *names)
{
    Form *form = g_new0(Form, 1);
    form->place = g_new0(int, json_array_size(names));

    int last = NOT_SENT;
    json_each (name, names) {
        int place = NOT_SENT;
        json_each (sent_name, sent->columns)
            if (json_equal(sent_name, name))
                place = (int)sent_name_index;

        form->place[name_index] = place;
        if (place == NOT_SENT)
            continue;
        if (place < last) {
            form->found_count = -1;
            break;
        }
        form->found_count++;
        last = place;
    }
    return form;
}

/* Returns a new form for `sent`. That may be from before a column was renamed, so the former names are tried too. */
static Form *choose_form(const States *states, const PgoutputRelation *sent)
{
    g_autoptr(Form) present = match_names(sent, states->columns);
    if (!states->past->former_names)
        return g_steal_pointer(&present);

    g_autoptr(Form) former = match_names(sent, states->past->former_names);
    if (former->found_count >= present->found_count)
        return g_steal_pointer(&former);
    return g_steal_pointer(&present);
}

static char *spell_types(const States *states, const Form *form, const PgoutputRelation *sent)
{
    GString *types = g_string_new("{");
    for (size_t i = 0; i < states->column_count; i++) {
        if (i > 0)
            g_string_append_c(types, ',');

        if (form->place[i] == NOT_SENT) {
            g_string_append(types, "NULL");
        } else {
            json_int_t type = json_integer_value(json_array_get(sent->types, (size_t)form->place[i]));
            g_string_append_printf(types, "%" JSON_INTEGER_FORMAT, type);
        }
    }
    g_string_append_c(types, '}');
    return g_string_free(types, false);
}

static bool has_key(const States *states, const Form *form)
{
    for (size_t i = 0; i < states->column_count; i++)
        if (states->is_key[i] && form->place[i] == NOT_SENT)
            return false;
    return true;
}

/* Works out how to read each form in which changes were sent. Returns false if one cannot be read. */
static bool describe_forms(States *states)
{
    const Names *key = states->table->key;
    json_each (column, states->columns)
        states->is_key[column_index] = json_has_text(key, json_string_value(column));

    size_t widest = 0;
    list_each (const PgoutputRelation, sent, states->changes->relations) {
        Form *form = choose_form(states, sent);
        g_ptr_array_add(states->forms, form);
        if (form->found_count < 0 || !has_key(states, form))
            return false;

        if (states->past->may_be_rewritten)
            form->types = spell_types(states, form, sent);
        widest = MAX(widest, json_array_size(sent->columns));
    }

    states->change.old_row = g_new(PgoutputValue, widest);
    states->change.new_row = g_new(PgoutputValue, widest);
    return log_follow_check_identities(states->table, states->changes, key) == NULL;
}

static bool is_new_column(const States *states, size_t column)
{
    return json_is_null(json_array_get(states->past->former_names, column));
}

/* Sets States.defaults, if the table has gained a column. */
static bool find_defaults(States *states, Db *db, GError **error)
{
    for (size_t i = 0; i < states->column_count; i++) {
        if (is_new_column(states, i)) {
            states->defaults = db_get_json(db, SQL_FIND_DEFAULTS, DB_ARGS(states->table->files), error);
            return states->defaults != NULL;
        }
    }
    return true;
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
    return states->past->may_be_rewritten ? GAP_LOST : GAP_UNCHANGED;
}

/* Whether a new column's `value` is what ADD COLUMN gave it. It is NULL if the column did not exist yet. */
static bool is_default(const States *states, size_t column, const PgoutputValue *value)
{
    if (!value)
        return true;

    const char *given = json_text(states->defaults, json_string_value(json_array_get(states->columns, column)));
    if (!given)
        return value->kind == VALUE_NULL;
    return value->kind == VALUE_TEXT && value->size == strlen(given) && memcmp(value->text, given, value->size) == 0;
}

static bool emit_new_row(States *states, RowState state, GError **error)
{
    state.has_defaults = states->defaults != NULL;
    g_string_truncate(states->line, 0);
    for (size_t i = 0; i < states->column_count; i++) {
        const PgoutputValue *value = find_new_value(states, i);
        append_value(states->line, i, value);
        if (state.has_defaults && is_new_column(states, i))
            state.has_defaults = is_default(states, i, value);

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
    const Form *form = states->forms->pdata[logged->relation];
    states->place = form->place;
    if (!pgoutput_parse_change(logged->message, json_array_size(sent->columns), &states->change, error))
        return false;

    RowState state = {
        .transaction = (int64_t)logged->commit_lsn,
        .committed_at_us = logged->committed_at_us,
        .types = form->types,
    };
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

bool log_states_emit(Db *db, const Log *log, const LogTable *table, const Names *columns, const TablePast *past,
                     Batch *batch, GError **error)
{
    const TableChanges *changes = log_find_changes(log, table);
    if (!changes)
        return true;

    size_t column_count = json_array_size(columns);
    g_auto(States) states = {
        .batch = batch,
        .table = table,
        .changes = changes,
        .past = past,
        .columns = columns,
        .column_count = column_count,
        .is_key = g_new0(bool, column_count),
        .forms = g_ptr_array_new_with_free_func((GDestroyNotify)form_free),
        .line = g_string_new(NULL),
        .gaps = g_malloc0(column_count + 1),
    };
    if (!describe_forms(&states)) {
        g_autofree char *notice =
            g_strdup_printf("%s has had other columns or another replica identity for a time, so its history lacks "
                            "the states that rows had between the last run and this one.",
                            table->name);
        accumulator_add_notice(batch->accumulator, notice);
        return true;
    }

    if (!find_defaults(&states, db, error))
        return false;
    if (!table_changes_replay(changes, emit_change, &states, error))
        return false;
    return emit_truncates(&states, error);
}
