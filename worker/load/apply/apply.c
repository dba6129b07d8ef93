#include "worker/load/apply/apply.h"

#include "worker/load/apply/apply_internal.h"

#include "common/db/sql.h"
#include "common/db/sqlstate.h"
#include "worker/load/apply/apply.sql.h"
#include "worker/load/core/bisect.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/table/file_rows.h"

enum { SHRINK_GUARD_ROWS = 100 };

static void change_clear(Change *change)
{
    json_decref(change->inserted);
    json_decref(change->updated);
    json_decref(change->standing);
    g_free(change->own);
    g_free(change->expected);
    g_free(change->remove);
    g_free(change->same_key);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Change, change_clear)

/* Finds out about a table whose rows are to be matched with `row_count` others. */
static bool find_traits(const TableLoad *load, const json_t *key, int64_t row_count, TableTraits *traits,
                        GError **error)
{
    json_auto_t *found = db_get_json(load->db, SQL_FIND_TRAITS, DB_ARGS(load->table, key), error);
    if (!found)
        return false;

    /* Hashing a page of the table costs about as much as three looks into its index. So where the rows are more than
     * that, a hash join is no loss, and the planner need not be trusted. */
    enum { PROBES_PER_PAGE = 3, FEW_ROWS = 50 };
    bool can_probe = json_flag(found, "has_key_index") && json_flag(found, "has_sound_statistics");
    bool is_worth_probing = can_probe && row_count <= PROBES_PER_PAGE * json_int(found, "pages");

    *traits = (TableTraits){
        .has_key_index = json_flag(found, "has_key_index"),
        .has_other_unique = json_flag(found, "has_other_unique"),
        .refers_to_itself = json_flag(found, "refers_to_itself"),
        .has_delete_actions = json_flag(found, "has_delete_actions"),
        .updates_itself_on_delete = json_flag(found, "updates_itself_on_delete"),
        .updates_itself_on_update = json_flag(found, "updates_itself_on_update"),
        .has_triggers = json_flag(found, "has_triggers"),
        .avoids_loops = row_count > FEW_ROWS && !is_worth_probing,
    };
    return true;
}

/* Keeps the planner from nested loops, if the table's traits ask for that, or lets it use them again.
 *
 * A table that was analyzed while it was empty or small looks cheap to scan once for each of the run's rows. But it is
 * the table that those rows are filling. */
static bool forbid_loops(const TableLoad *load, const TableTraits *traits, bool forbids, GError **error)
{
    if (!traits->avoids_loops)
        return true;
    return db_script(load->db, forbids ? "SET LOCAL enable_nestloop = off" : "SET LOCAL enable_nestloop TO DEFAULT",
                     error);
}

bool apply_count_known(const Table *target, const Rows *rows, const char *condition, int64_t *count, GError **error)
{
    const TableLoad *load = target->load;
    TableTraits traits;
    if (!find_traits(load, rows->key, rows->count, &traits, error))
        return false;

    g_autofree char *same_key = sql_join_template(rows->key, "t.{{name}} = s.{{name}}", " AND ");
    if (!forbid_loops(load, &traits, true, error))
        return false;
    if (!table_exec(load, count, error, SQL_COUNT_KNOWN, "rows", rows->relation, "same_key", same_key, "condition",
                    condition))
        return false;
    return forbid_loops(load, &traits, false, error);
}

/* A statement on some of the run's rows, any of which the table may refuse. */
typedef struct {
    const Change *change;
    const char *before, *after; /* its text, around the relation of those rows */
    const char *pending;        /* a table of all the rows that it is for */
    int64_t *count;
} Write;

static bool write_part(const Write *write, const char *part, GError **error)
{
    int64_t count = 0;
    bool written = table_exec(write->change->load, &count, error, "{{before}}{{part}}{{after}}", "before",
                              write->before, "part", part, "after", write->after);
    *write->count += count;
    return written;
}

static bool write_range(void *write, const char *range, GError **error)
{
    g_autofree char *part = g_strdup_printf("(SELECT *, ctid FROM %s WHERE %s)", ((Write *)write)->pending, range);
    return write_part(write, part, error);
}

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
    if (!forbid_loops(load, &change->traits, true, error))
        return false;
    if (!table_exec(load, NULL, error, "CREATE UNLOGGED TABLE {{pending}} AS {{select}}", "pending", write->pending,
                    "select", select))
        return false;
    if (!forbid_loops(load, &change->traits, false, error))
        return false;

    if (!change->may_reject)
        return write_range(write, "true", error);
    BisectOps sieve = {write_range, reject_row, write, .is_whole_first = change->traits.refers_to_itself};
    return bisect_failing_rows(load->db, write->pending, &sieve, error);
}

bool change_may_have_cascaded(const Change *change)
{
    const ApplyCounts *applied = change->applied;
    bool has_deleted = !change->policy->marks && applied->deleted_by_tombstone + applied->deleted_as_missing > 0;
    return (has_deleted && change->traits.updates_itself_on_delete) ||
           (applied->updated > 0 && change->traits.updates_itself_on_update);
}

bool change_insert(const Change *change, const char *select, GError **error)
{
    g_autofree char *columns = sql_quote_idents(change->inserted);
    g_autofree char *head = sql_template(SQL_INSERT, "table", change->load->table, "columns", columns);
    Write write = {change, head, " s", .count = &change->applied->inserted};
    if (change->may_reject || (change->traits.has_triggers && change->traits.avoids_loops))
        return write_in_two_steps(&write, select, error);

    g_autofree char *part = g_strdup_printf("(%s)", select);
    return write_part(&write, part, error);
}

bool change_update(const Change *change, const char *assignments, const char *changes, GError **error)
{
    const char *table = change->load->table;
    const char *rows = change->rows->relation;
    g_autofree char *head = sql_template(SQL_UPDATE_HEAD, "table", table, "assignments", assignments);
    g_autofree char *tail = sql_template(SQL_UPDATE_TAIL, "changes", changes);
    Write write = {change, head, tail, .count = &change->applied->updated};
    if (!change->may_reject)
        return write_part(&write, rows, error);

    g_autofree char *select = sql_template(SQL_SELECT_CHANGED, "rows", rows, "table", table, "changes", changes);
    return write_in_two_steps(&write, select, error);
}

bool apply_check_shrinking(const TableLoad *load, int64_t lost, int64_t left, GError **error)
{
    bool is_allowed = load->run->allow_shrink || load->collection->allow_shrink || load->route->allow_shrink;
    bool loses_most = left + lost > SHRINK_GUARD_ROWS && left < lost;

    /* A small table may well be emptied. Any other source that gives nothing has more likely gone wrong. */
    bool is_emptied = left == 0 && !load->run->plan->traits.is_table;
    if (lost > 0 && !is_allowed && (loses_most || is_emptied))
        return fail(error, ERROR_PERMANENT,
                    "the table would shrink from %" G_GINT64_FORMAT " rows to %" G_GINT64_FORMAT
                    ". If that is right, pass --allow-shrink, or set allow_shrink: true",
                    left + lost, left);
    return true;
}

static bool guard_against_shrinking(const Change *change, GError **error)
{
    const ApplyCounts *applied = change->applied;
    int64_t lost = applied->deleted_by_tombstone + applied->deleted_as_missing - applied->inserted;
    if (lost <= 0)
        return true;

    /* Counting can stop once as many rows are left as were lost. */
    g_autofree char *enough = g_strdup_printf("%" G_GINT64_FORMAT, lost);
    int64_t left;
    if (!change_run(change, &left, error, SQL_COUNT_OWN, "enough", enough))
        return false;
    return apply_check_shrinking(change->load, lost, left, error);
}

static bool guard_unproven_table(const Change *change, GError **error)
{
    int64_t absent = change->applied->deleted_as_missing;
    if (!change->policy->asks_before_deleting || !absent)
        return true;

    const char *remedy = "They may be wanted. Set it to delete, mark or keep";
    if (change->target->other_writer)
        remedy = "Another installation has written the table under this collection's name. Set it to keep or, if that "
                 "installation is gone, delete its row from tidemark_load.writer";
    return fail_setting(error, "into.missing",
                        "is needed, because %s has rows that the source lacks, %" G_GINT64_FORMAT " in all. %s",
                        change->load->label, absent, remedy);
}

/* Removes the rows that a corrected file no longer gives. */
static bool withdraw(const Change *change, GError **error)
{
    if (change->rows->rejected || change->spares_all || change->removes_absent)
        return true;

    g_autofree char *is_withdrawn =
        file_rows_find_withdrawn(change->rows, change->target, change->own, &change->applied->wants_second_read, error);
    if (!is_withdrawn)
        return false;
    if (!*is_withdrawn)
        return true;
    return change_run(change, &change->applied->deleted_as_missing, error, "{{remove}} WHERE {{it}}", "it",
                      is_withdrawn);
}

static bool apply_rows(const Change *change, GError **error)
{
    Rows *rows = change->rows;
    if (!withdraw(change, error))
        return false;
    if (change->policy->matching == MATCH_NONE && !file_rows_drop_known(rows, change->target, error))
        return false;

    if (!rows->count) {
        if (!change->removes_absent)
            return true;
        return change_run(change, &change->applied->deleted_as_missing, error, "{{remove}} WHERE {{expected}}");
    }
    if (change->policy->matching == MATCH_BY_KEY)
        return apply_by_key(change, error);
    if (change->policy->matching == MATCH_BY_COUNT)
        return apply_by_count(change, error);

    g_autofree char *select = g_strconcat("TABLE ", rows->relation, NULL);
    return change_insert(change, select, error);
}

/* Unless the source is a table, a read that rejects a row deletes none for absence. But the rejection may come only
 * after the deleting, which is then undone. */
static bool apply_with_rejections(Change *change, GError **error)
{
    Rows *rows = change->rows;
    const Rows before = *rows;
    Db *db = change->load->db;
    if (!db_script(db, "SET CONSTRAINTS ALL IMMEDIATE; SAVEPOINT deleting", error))
        return false;
    if (!apply_rows(change, error))
        return false;
    if (!rows->rejected || !change->applied->deleted_as_missing || change->policy->follows_deletes)
        return true;

    *rows = before;
    *change->applied = (ApplyCounts){0};
    change->removes_absent = false;
    change->spares_all = true;
    if (!db_script(db, "ROLLBACK TO deleting", error))
        return false;
    return apply_rows(change, error);
}

/* Applies the rows where none may be rejected. The error for a check or not-null violation does not say which row is
 * at fault, so the rows are then tried again in parts, to fail with that row's key. */
static bool apply_all_or_none(Change *change, GError **error)
{
    Db *db = change->load->db;
    const Rows before = *change->rows;
    if (!db_script(db, "SAVEPOINT applying", error))
        return false;

    g_autoptr(GError) refusal = NULL;
    if (apply_rows(change, &refusal))
        return db_script(db, "RELEASE applying", error);

    bool lacks_key = error_has_sqlstate(refusal, SQLSTATE_NOT_NULL_VIOLATION) ||
                     error_has_sqlstate(refusal, SQLSTATE_CHECK_VIOLATION);
    if (lacks_key && db_script(db, "ROLLBACK TO applying", NULL)) {
        *change->rows = before;
        *change->applied = (ApplyCounts){0};
        change->may_reject = true;

        g_autoptr(GError) with_key = NULL;
        if (!apply_rows(change, &with_key) && error_is(with_key, ERROR_DATA)) {
            error_set_summary(&with_key, error_summary(refusal));
            g_propagate_error(error, g_steal_pointer(&with_key));
            return false;
        }
    }

    g_propagate_error(error, g_steal_pointer(&refusal));
    return false;
}

/* SQL for Change.expected. A row whose new version was rejected is still in the source, and keeps its old one. */
static char *find_expected(const Change *change, const char *known)
{
    const Rows *rows = change->rows;
    GString *expected = g_string_new(change->own);
    sql_append(expected, " AND ", "%s AND (%s)", known, change->policy->suspects ?: "true");

    if (rows->rejects && json_array_size(rows->key)) {
        g_autofree char *key = sql_join_template(rows->key, "t.{{name}}::text", ", ");
        g_autofree char *is_not_rejected = sql_template(SQL_IS_NOT_REJECTED, "rejects", rows->rejects, "key", key);
        sql_append(expected, " AND ", "%s", is_not_rejected);
    }
    return g_string_free(expected, false);
}

static void sort_columns(Change *change)
{
    if (!change->rows->columns)
        return;

    columns_each (incoming, change->rows->columns) {
        const Column *column = columns_find(change->target->columns, incoming->name);
        if (column->is_generated)
            continue;
        json_array_append_new(change->inserted, json_string(column->name));
        if (!column->is_identity)
            json_array_append_new(change->updated, json_string(column->name));
        if (!json_has_text(change->target->added, column->name))
            json_array_append_new(change->standing, json_string(column->name));
    }
}

bool apply_to_table(const Policy *policy, const Table *target, Rows *rows, const char *known, ApplyCounts *applied,
                    GError **error)
{
    const TableLoad *load = target->load;
    bool has_seen_every_row = !rows->rejected || policy->follows_deletes;
    g_auto(Change) change = {
        .load = load,
        .policy = policy,
        .target = target,
        .rows = rows,
        .applied = applied,
        .removes_absent = (policy->removes_absent && has_seen_every_row) || policy->suspects,
        .may_reject = load_is_replay(load) || collection_max_rejected(load->collection, ROW_COUNT_UNKNOWN),
        .inserted = json_array(),
        .updated = json_array(),
        .standing = json_array(),
        .own = table_own_rows(load->route->scope, policy->marks),
        .remove = sql_template(policy->marks ? SQL_MARK_HEAD : SQL_DELETE_HEAD, "table", load->table),
        .same_key = sql_join_template(rows->key, "t.{{name}} = s.{{name}}", " AND "),
    };
    change.expected = find_expected(&change, known);
    sort_columns(&change);

    int64_t row_count = rows->count + policy->suspect_count;
    if (row_count && !find_traits(load, rows->key, row_count, &change.traits, error))
        return false;

    /* The statements of the user's triggers may need nested loops. */
    if (!change.traits.has_triggers && !forbid_loops(load, &change.traits, true, error))
        return false;
    if (!(change.may_reject ? apply_with_rejections(&change, error) : apply_all_or_none(&change, error)))
        return false;
    if (!forbid_loops(load, &change.traits, false, error))
        return false;

    applied->may_have_changed_others = change_may_have_cascaded(&change);
    if (!guard_unproven_table(&change, error))
        return false;
    return guard_against_shrinking(&change, error);
}
