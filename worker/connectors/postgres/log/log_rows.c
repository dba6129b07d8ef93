#include "worker/connectors/postgres/log/log_rows.h"

#include "worker/connectors/postgres/log/log_follow.h"
#include "worker/connectors/postgres/log/net_changes.h"
#include "worker/connectors/postgres/log/reread.h"
#include "worker/format/copy/copy_line.h"

/* In place of the index of a column that the server has not sent. */
enum { NOT_SENT = -1 };

/* A change has two numbers for its events: the first for its old row, and the second for its new one. */
enum { EVENTS_PER_CHANGE = 2 };

/* Where the values of some columns are in a sent row. */
typedef struct {
    int *indexes;
    size_t count;
} Places;

/* How to read the rows that were sent in one form, which is an element of TableChanges.relations. */
typedef struct {
    size_t width;
    bool trusts_old_row; /* all of its values are real, and not only those of the key */
    Places row;          /* the columns that are read */
    Places identity;     /* the key or, with none, as `row` */
    Places listed;       /* the columns that the list of deleted rows has */
} Form;

typedef struct {
    Batch *batch;
    bool has_key;
    bool doubts_values; /* every row is read again */
    GArray *forms;      /* of Form */
    NetChanges *net;    /* NULL if every change is left, as when all are inserts */
    Reread *reread;
    int64_t deleted_count; /* of the old rows that are left */

    /* The present change, and the buffers that each change uses again. */
    int64_t change_number;
    const Form *form;
    PgoutputChange change;
    PgoutputValue *key;
    GString *line;
} Rows;

static void rows_clear(Rows *rows)
{
    g_array_unref(rows->forms);
    g_clear_pointer(&rows->net, net_changes_free);
    reread_free(rows->reread);
    g_free(rows->change.old_row);
    g_free(rows->change.new_row);
    g_free(rows->key);
    g_string_free(rows->line, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rows, rows_clear)

static void form_clear(void *data)
{
    Form *form = data;
    g_free(form->row.indexes);
    g_free(form->identity.indexes);
    g_free(form->listed.indexes);
}

static Places find_places(const PgoutputRelation *sent, const Names *columns)
{
    Places places = {.indexes = g_new(int, json_array_size(columns)), .count = json_array_size(columns)};
    json_each (column, columns) {
        places.indexes[column_index] = NOT_SENT;
        json_each (name, sent->columns)
            if (json_equal(name, column))
                places.indexes[column_index] = (int)name_index;
    }
    return places;
}

/* Fills in Rows.forms, and gives the buffers room for the widest. */
static void describe_forms(Rows *rows, const LogTable *table, const TableChanges *changes, const Names *columns,
                           const Names *key)
{
    g_array_set_clear_func(rows->forms, form_clear);
    size_t widest = 0;
    list_each (const PgoutputRelation, sent, changes->relations) {
        /* The root of a partitioned table says FULL even if the partition that had the row sent only its key. */
        Form form = {
            .width = json_array_size(sent->columns),
            .trusts_old_row = sent->sends_whole_row && !table->is_partitioned,
            .row = find_places(sent, columns),
            .identity = find_places(sent, rows->has_key ? key : columns),
            .listed = find_places(sent, rows->batch->unread.columns),
        };
        g_array_append_val(rows->forms, form);
        widest = MAX(widest, form.width);
    }

    rows->change.old_row = g_new(PgoutputValue, widest);
    rows->change.new_row = g_new(PgoutputValue, widest);
    rows->key = g_new(PgoutputValue, json_array_size(key));
}

/* Gives the new row of an update the unchanged large values that its old row has. A large value is never NULL, so a
 * NULL in the old row means that it was not sent there either. */
static void fill_from_old_row(Rows *rows)
{
    const PgoutputValue *old_row = rows->change.old_row;
    PgoutputValue *new_row = rows->change.new_row;
    const Places *trusted = rows->form->trusts_old_row ? &rows->form->row : &rows->form->identity;

    for (size_t i = 0; i < trusted->count; i++) {
        int index = trusted->indexes[i];
        if (index != NOT_SENT && new_row[index].kind == VALUE_UNCHANGED && old_row[index].kind == VALUE_TEXT)
            new_row[index] = old_row[index];
    }
}

/* Makes `logged` the present change. */
static bool parse_change(Rows *rows, const LoggedChange *logged, GError **error)
{
    rows->form = &g_array_index(rows->forms, Form, logged->relation);
    if (!pgoutput_parse_change(logged->message, rows->form->width, &rows->change, error))
        return false;

    if (rows->change.has_old_row && rows->change.has_new_row)
        fill_from_old_row(rows);
    return true;
}

/* Sets Rows.line to some values of `row`, in COPY's text format. Returns false if one of them has not been sent. */
static bool spell_line(Rows *rows, const PgoutputValue *row, const Places *places)
{
    GString *line = g_string_truncate(rows->line, 0);
    for (size_t i = 0; i < places->count; i++) {
        int index = places->indexes[i];
        if (index == NOT_SENT || row[index].kind == VALUE_UNCHANGED)
            return false;

        if (i > 0)
            g_string_append_c(line, '\t');
        if (row[index].kind == VALUE_NULL)
            g_string_append(line, "\\N");
        else
            copy_line_append(line, row[index].text, row[index].size);
    }
    return true;
}

static bool fail_without_identity(GError **error)
{
    return fail(error, ERROR_EXPIRED, "its log does not say which row a change was made to");
}

static int64_t number_event(const Rows *rows, EventSign sign)
{
    return rows->change_number * EVENTS_PER_CHANGE + (sign == EVENT_ADDS);
}

static bool add_event(Rows *rows, EventSign sign, const PgoutputValue *row, GError **error)
{
    if (!spell_line(rows, row, &rows->form->identity))
        return fail_without_identity(error);
    return net_changes_add(rows->net, number_event(rows, sign), sign, rows->line, error);
}

/* The ChangeReader of the first pass. An update that keeps its key removes it and adds it again, if it has an old row.
 */
static bool note_events(void *context, const LoggedChange *logged, GError **error)
{
    Rows *rows = context;
    if (!parse_change(rows, logged, error))
        return false;

    const PgoutputChange *change = &rows->change;
    if (change->has_old_row && !add_event(rows, EVENT_REMOVES, change->old_row, error))
        return false;
    if (change->has_new_row && !add_event(rows, EVENT_ADDS, change->new_row, error))
        return false;

    rows->change_number++;
    return true;
}

/* Sets `*is_left` to whether the present change's event of that sign is left. */
static bool look_up_event(const Rows *rows, EventSign sign, bool *is_left, GError **error)
{
    if (rows->net)
        return net_changes_look_up(rows->net, number_event(rows, sign), is_left, error);

    *is_left = sign == EVENT_ADDS;
    return true;
}

static bool read_new_row_again(Rows *rows, GError **error)
{
    if (!rows->has_key)
        return fail_without_identity(error);

    const Places *key = &rows->form->identity;
    for (size_t i = 0; i < key->count; i++)
        rows->key[i] = rows->change.new_row[key->indexes[i]];
    return reread_add(rows->reread, rows->key, error);
}

/* The ChangeReader of the second pass. */
static bool emit_new_row(void *context, const LoggedChange *logged, GError **error)
{
    Rows *rows = context;
    bool deletes, is_wanted;
    if (!look_up_event(rows, EVENT_REMOVES, &deletes, error))
        return false;
    if (!look_up_event(rows, EVENT_ADDS, &is_wanted, error))
        return false;
    rows->deleted_count += deletes;
    rows->change_number++;
    if (!is_wanted)
        return true;

    if (!parse_change(rows, logged, error))
        return false;
    if (rows->doubts_values || !spell_line(rows, rows->change.new_row, &rows->form->row))
        return read_new_row_again(rows, error);

    Row row = {.data = rows->line->str, .size = rows->line->len};
    return rows->batch->emit(rows->batch, &row, error);
}

/* The ChangeReader of the third pass. */
static bool list_old_row(void *context, const LoggedChange *logged, GError **error)
{
    Rows *rows = context;
    bool is_wanted;
    if (!look_up_event(rows, EVENT_REMOVES, &is_wanted, error))
        return false;
    rows->change_number++;
    if (!is_wanted)
        return true;

    if (!parse_change(rows, logged, error))
        return false;
    if (!spell_line(rows, rows->change.old_row, &rows->form->listed))
        return fail_without_identity(error);

    UnreadRows *list = &rows->batch->unread;
    Row row = {.data = rows->line->str, .size = rows->line->len};
    return list->emit(list, &row, error);
}

static bool run_pass(Rows *rows, const TableChanges *changes, ChangeReader reader, GError **error)
{
    rows->change_number = 0;
    return table_changes_replay(changes, reader, rows, error);
}

static bool find_net_changes(Rows *rows, const TableChanges *changes, GError **error)
{
    NetRule rule = rows->has_key ? NET_BY_KEY : NET_BY_COUNT;
    rows->net = net_changes_new(rule, changes->count * EVENTS_PER_CHANGE, NET_CHANGES_ROOM);
    if (!run_pass(rows, changes, note_events, error))
        return false;
    return net_changes_finish(rows->net, error);
}

bool log_rows_emit(Db *db, const Log *log, const LogTable *table, const Names *columns, Batch *batch, GError **error)
{
    const TableChanges *changes = log_find_changes(log, table);
    if (!changes)
        return true;

    json_auto_t *key = log_table_choose_key(table, columns);
    const char *obstacle = log_follow_check_changes(log, table, columns, key);
    if (obstacle)
        return fail(error, ERROR_EXPIRED, "%s", obstacle);

    g_auto(Rows) rows = {
        .batch = batch,
        .has_key = json_array_size(key) > 0,
        .doubts_values = log_follow_doubts_values(log, table),
        .forms = g_array_new(false, false, sizeof(Form)),
        .reread = reread_new(db, log, table, columns, batch),
        .line = g_string_new(NULL),
    };
    describe_forms(&rows, table, changes, columns, key);

    batch->accumulator->growth = changes->growth;
    batch->accumulator->expects_new_keys = changes->has_only_inserts;
    if (!changes->has_only_inserts && !find_net_changes(&rows, changes, error))
        return false;
    if (!run_pass(&rows, changes, emit_new_row, error))
        return false;
    if (!reread_flush(rows.reread, error))
        return false;

    if (rows.deleted_count == 0 || batch->unread.detail != UNREAD_DELETED)
        return true;
    return run_pass(&rows, changes, list_old_row, error);
}
