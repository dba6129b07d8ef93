#include "worker/load/apply/change.h"

#include "common/db/sql.h"
#include "worker/load/apply/change.sql.h"
#include "worker/load/core/bisect.h"
#include "worker/load/table/damage.h"
#include "worker/load/table/dead_letter.h"

void apply_counts_add_json(ApplyCounts *counts, const json_t *json)
{
    counts->deleted_by_tombstone += json_int(json, "buried");
    counts->deleted_as_missing += json_int(json, "absent");
    counts->updated += json_int(json, "updated");
    counts->inserted += json_int(json, "inserted");
}

void change_clear(Change *change)
{
    json_decref(change->inserted);
    json_decref(change->updated);
    json_decref(change->standing);
    g_free(change->own);
    g_free(change->expected);
    g_free(change->remove);
    g_free(change->same_key);
}

/* A statement on some of the run's rows, any of which the table may refuse. */
typedef struct {
    const Change *change;
    const char *before;  /* its text, up to the relation of those rows */
    const char *after;   /* and from there on */
    const char *pending; /* a table of all the rows that it is for */
    int64_t *count;      /* gains the number of rows that it writes */
} Write;

/* Runs the statement on the rows of the relation `part`. */
static bool write_part(const Write *write, const char *part, GError **error)
{
    int64_t count = 0;
    bool written = table_exec(write->change->load, &count, error, "{{before}}{{part}}{{after}}", "before",
                              write->before, "part", part, "after", write->after);
    *write->count += count;
    return written;
}

/* For BisectOps: runs the Write in `context` on those of its pending rows that meet the SQL `range`. */
static bool write_range(void *context, const char *range, GError **error)
{
    const Write *write = context;
    g_autofree char *part = g_strdup_printf("(SELECT *, ctid FROM %s WHERE %s)", write->pending, range);
    if (!write_part(write, part, error))
        return false;
    return damage_note_own_write(write->change->table, error);
}

/* For BisectOps: makes a dead letter of the one pending row that meets `range`. */
static bool reject_row(void *context, const char *range, const GError *cause, GError **error)
{
    const Write *write = context;
    Rows *rows = write->change->rows;
    rows->count--;
    if (!dead_letters_reject(rows, write->pending, range, cause->message, true, error))
        return false;
    return dead_letters_check_limit(rows, 0, error);
}

/* Sets aside the rows that `select` finds, and then writes them. No try at a part of them repeats the search, and the
 * table's triggers are planned as they would be in any other session. */
static bool write_in_two_steps(Write *write, const char *select, GError **error)
{
    const Change *change = write->change;
    const TableLoad *load = change->load;
    write->pending = scratch_table_name(load->session);
    if (!table_traits_forbid_joins(load->db, &change->traits, true, error))
        return false;
    if (!table_exec(load, NULL, error, "CREATE UNLOGGED TABLE {{pending}} AS {{select}}", "pending", write->pending,
                    "select", select))
        return false;
    if (!table_traits_forbid_joins(load->db, &change->traits, false, error))
        return false;

    if (!change->may_reject)
        return write_range(write, "true", error);
    BisectOps bisect = {write_range, reject_row, write, .attempts_all_rows_first = change->traits.refers_to_itself};
    return bisect_failing_rows(load->db, write->pending, &bisect, error);
}

bool change_may_have_cascaded(const Change *change)
{
    const ApplyCounts *applied = change->applied;
    if (change->policy->keeps_history)
        return false;

    bool has_deleted = !change->policy->marks && applied->deleted_by_tombstone + applied->deleted_as_missing > 0;
    return (has_deleted && change->traits.updates_itself_on_delete) ||
           (applied->updated > 0 && change->traits.updates_itself_on_update);
}

bool change_is_joint(const Change *change)
{
    /* A row that may have moved during the read is removed by statements of its own. */
    return joint_write_is_pending(change->table->joint) && !change->load->run->plan->traits.may_miss_moved_rows;
}

bool change_wait_for_joint(const Change *change, GError **error)
{
    if (!change_is_joint(change))
        return true;

    /* The other tables' statements are not to be planned by this one's traits. */
    if (!table_traits_forbid_joins(change->load->db, &change->traits, false, error))
        return false;
    return joint_write_wait(change->table->joint, error);
}

char *change_number_steps(const Change *change)
{
    return g_strdup_printf("%d", change_is_joint(change) ? change->table->joint->table_count : 0);
}

/* Returns the counts of the steps. */
static json_t *run_steps(const Change *change, const char *steps, GError **error)
{
    if (!change_is_joint(change)) {
        g_autofree char *sql = g_strdup_printf("WITH %s TABLE counts_0", steps);
        return db_get_json(change->load->db, sql, NULL, error);
    }

    JointWrite *joint = change->table->joint;
    int number = joint->table_count;
    joint_write_add(joint, steps, &change->traits);
    if (!change_wait_for_joint(change, error))
        return NULL;
    return json_incref(json_array_get(joint->counts, (size_t)number));
}

bool change_run_steps(const Change *change, const char *steps, GError **error)
{
    json_auto_t *counts = run_steps(change, steps, error);
    if (!counts)
        return false;

    apply_counts_add_json(change->applied, counts);
    return true;
}

bool change_write(const Change *change, const char *before, const char *select, const char *after, int64_t *count,
                  GError **error)
{
    Write write = {.change = change, .before = before, .after = after, .count = count};
    if (change->may_reject || (change->traits.has_triggers && change->traits.avoids_loops))
        return write_in_two_steps(&write, select, error);

    g_autofree char *part = g_strdup_printf("(%s)", select);
    return write_part(&write, part, error);
}

bool change_insert_columns(const Change *change, const char *columns, const char *select, GError **error)
{
    g_autofree char *head = sql_template(SQL_INSERT, "table", change->load->table, "columns", columns);
    return change_write(change, head, select, " s", &change->applied->inserted, error);
}

bool change_insert(const Change *change, const char *select, GError **error)
{
    g_autofree char *columns = sql_quote_idents(change->inserted);
    return change_insert_columns(change, columns, select, error);
}

bool change_update(const Change *change, const char *assignments, const char *changes, GError **error)
{
    const char *table = change->load->table;
    const char *rows = change->rows->relation;
    g_autofree char *head = sql_template(SQL_UPDATE_HEAD, "table", table, "assignments", assignments);
    g_autofree char *tail = sql_template(SQL_UPDATE_TAIL, "changes", changes);
    g_autofree char *counting_head = sql_template(SQL_COUNTING_HEAD, "head", head);
    g_autofree char *counting_tail = sql_template(SQL_COUNTING_TAIL, "tail", tail);

    /* Where each key is in the table once, the statement's own count will do, and costs no sort. */
    Write write = {
        .change = change,
        .before = change->traits.enforces_key ? head : counting_head,
        .after = change->traits.enforces_key ? tail : counting_tail,
        .count = &change->applied->updated,
    };
    if (!change->may_reject)
        return write_part(&write, rows, error);

    g_autofree char *select = sql_template(SQL_SELECT_CHANGED, "rows", rows, "table", table, "changes", changes);
    return write_in_two_steps(&write, select, error);
}
